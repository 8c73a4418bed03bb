minor_changes:
  - Nodes need no client library. The modules use ``valkey`` or ``redis`` where one is installed, and a built-in client
    elsewhere. ``site`` installs ``python3-redis`` only together with a package that it needs.
  - Before it changes anything, ``site`` asks the package manager which versions it would install. It refuses a Valkey
    before 8.0 or a missing package, and names the way out. Check mode does the same.
  - On the Red Hat family, ``site`` needs only the base repositories, labels ports and directories for SELinux, and
    links ``keyfleet-cli`` into ``/usr/bin``. The sockets of Sentinels and named instances are below ``/run/valkey``
    there; existing ones move at their next restart by a playbook. None of this has run on such a host.
bugfixes:
  - A file that is replaced keeps its SELinux label.
  - A stopped or newly installed Valkey 7.2 is refused before the first change, and in check mode.
  - A mirror that is down no longer fails a run on a host that has the packages, or can get them from another source.
  - With the ``redis`` library, a server that does not answer in time is reported as busy.
