---
minor_changes:
  - >-
    The new playbook ``upgrade`` moves a fleet to the package version in the new variable ``valkey_server_version``, or
    to the build in ``valkey_server_bin_dir``. It tries the new program first, restarts one instance at a time, takes
    an instance back if that does not come up, and keeps a snapshot before a change of the data format. It has a job
    template in AWX.
  - >-
    ``site`` and ``audit`` report a fleet that runs different versions (``versions-differ``), and an installed version
    that is not running (``upgrade-pending``). ``valkey_info`` returns ``program``.
  - >-
    ``site`` and ``restart`` leave a change of the data format, as from Valkey 8 to 9, to ``upgrade``. They do not
    switch over a primary whose replicas have another format.
