---
minor_changes:
  - >-
    The ACL roles of Valkey 9.2 are understood. ``role=`` may be used in rules, ``role`` lines are kept, and the audit
    counts a role's rights as its users'. No Valkey 9.2 has been run.
  - The summary of ``site`` says when a server is newer than the last version that the collection was tested with.
  - "``rdbcompression: lz4`` is accepted if the server takes it."
security_fixes:
  - On Valkey 9.2, ``ACL SETROLE``, ``ACL DELROLE`` and a role that grants admin rights need ``allow_admin``.
  - The value of ``tls-alt-key-file-pass``, a directive of Valkey 9.2, is hidden like the other passphrases.
