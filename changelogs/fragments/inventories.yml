---
minor_changes:
  - Variables may use facts, also those of other hosts. A run gathers facts only if its variables use them.
  - The tags ``valkey_server``, ``valkey_tls``, ``valkey_acl`` and ``valkey_topology`` select the roles. A playbook says
    so if the tags select nothing of it.
bugfixes:
  - Values without quotes count as they were typed. ``0042`` as a name was the user ``34``, ``0300`` as a setting was 192,
    and a password that looks like a time was rewritten. ``1:30`` is refused where a number is wanted. After the next
    ``site``, check for users that were created under the wrong name. Clients that use a rewritten password need the
    typed one, or the rewritten one declared in quotes.
  - A variable that evaluates to ``omit`` counts as not set, instead of being refused.
  - A fact with a ``default`` filter has the host's value, instead of always the default.
security_fixes:
  - A warning from Ansible about one of the collection's variables no longer quotes the lines around that variable,
    which could hold a password.
  - With ``display_args_to_stdout`` on and ``display_skipped_hosts`` off, task headers and ansible-runner's events showed
    the replication password, users' hashes and other secret options. Rotate the passwords if such logs were kept.
  - With the same settings, the ACME example showed the account's key. Copy ``examples/acme/tasks/sign.yml`` again.
