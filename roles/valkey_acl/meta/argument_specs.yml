---
# The roles parse these values themselves, in more forms than Ansible would admit: hence raw, and no choices.
# They are not under `main`, since Ansible's check of that entry point prints values, passwords too, when it fails.
# After a change, run `make docs`.
argument_specs:
  variables:
    short_description: Keep ACL users and their passwords as declared
    description: Keep ACL users and their passwords as declared.
    options:
      valkey_acl_users:
        type: raw
        default: []
        description: A list of users, each a mapping. An enabled one needs C(passwords), C(password_hashes) or
          C(generate_password).
        options:
          name:
            type: str
            required: true
            description: Up to 128 bytes, without spaces or quotes. C(default) and C(keyfleet-*) are reserved.
          state:
            type: str
            default: present
            description: C(present), or C(absent) to delete the user and close its connections.
          enabled:
            type: bool
            default: true
            description: Whether the user may log in. Disabling it closes its connections.
          rules:
            type: raw
            description: What the user may do, starting from nothing, as a text or list in the syntax of
              C(ACL SETUSER). Passwords, C(on), C(off), C(nopass), C(reset) and quotes are refused.
          profile:
            type: str
            description: Ready rules, applied before C(rules). One of C(celery), C(rq) and C(bullmq) (that library's
              commands, keys and channels; set C(client) too), C(exporter) (metrics, also of the Sentinels, without
              C(CONFIG GET)), C(probe) (C(PING) alone) and C(replica) (a replica outside the fleet; it can copy all
              data).
          client:
            type: bool
            default: false
            description: Add, after C(rules), the commands that client libraries need to connect in this topology. It
              grants no key or channel. In the mode C(sentinel) it implies C(sentinel_discovery).
          passwords:
            type: raw
            description: A password, or a list of them. Each logs the user in, so declare two during an overlap.
          password_hashes:
            type: raw
            description: A list of more passwords, as SHA-256 hashes in hexadecimal.
          generate_password:
            type: bool
            default: false
            description: Generate the password and keep it in the store, instead of declaring one.
          certificate_only:
            type: bool
            default: false
            description: The user has no password, and logs in by a certificate that names it. See
              C(valkey_tls_certificate_user).
          can:
            type: raw
            description: A list of commands, such as C(SET app:1 x), that the rules must allow. They are tested
              with C(ACL DRYRUN), which executes nothing.
          cannot:
            type: raw
            description: A list of commands that the rules must deny, tested in the same way.
          allow_admin:
            type: bool
            default: false
            description: Consent to rules with which the user could take over the server, such as C(+@all).
          allow_cutover:
            type: bool
            description:
              - Consent to replacing all of this user's passwords at once.
              - "Default: C(valkey_acl_allow_cutover)"
          disconnect:
            type: bool
            default: false
            description: Close the user's connections whenever it changes. Otherwise they stay logged in.
          sentinel_discovery:
            type: bool
            default: false
            description: In the mode C(sentinel), also let the user log in to the Sentinels to find the servers.
              Setting it to C(false) keeps even a user with C(client) or the profile C(exporter) off the Sentinels.
      valkey_acl_default_user:
        type: str
        default: locked
        description: What becomes of the user C(default). One of C(locked) (no login), C(password) (all rights, with
          C(valkey_acl_default_passwords)), C(open) (no password; no C(ACL), C(FLUSHALL), C(FLUSHDB), C(KEYS) or admin
          commands; refused with C(appendonly)) and C(unmanaged) (left as it is).
      valkey_acl_default_passwords:
        type: raw
        default: []
        description: A password, or a list of them, for C(default). Only with the choice C(password).
      valkey_acl_purge:
        type: bool
        default: false
        description: Delete users that are not declared, except C(default) and C(keyfleet-*). Otherwise they are
          reported.
      valkey_acl_allow_cutover:
        type: bool
        default: false
        description: Consent to replacing all of a user's passwords at once, which locks out clients with an old one.
      valkey_acl_min_password_length:
        type: int
        default: 12
        description: The fewest characters that a declared password may have (1 to 1024).
      valkey_acl_watch_seconds:
        type: int
        default: 10
        description: Before a password is removed for good, it is removed on trial for this many seconds (0 to 3600),
          and put back if a login fails. With C(0), C(site) makes no such trial.
      valkey_acl_max_password_days:
        type: raw
        description: The age at which C(audit) reports a generated password, and C(valkey_acl_only_due) rotates it.
      valkey_acl_replication_passwords:
        type: raw
        default: []
        description: A password, or a list of them, for the account that replicas log in as. Without one, it is
          generated. Not in the mode C(standalone).
      valkey_acl_sentinel_passwords:
        type: raw
        default: []
        description: A password, or a list of them, for the account that Sentinels log in as. Without one, it is
          generated. Only in the mode C(sentinel).
