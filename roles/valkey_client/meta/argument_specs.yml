---
# The roles parse these values themselves, in more forms than Ansible would admit: hence raw, and no choices.
# They are not under `main`, since Ansible's check of that entry point prints values, passwords too, when it fails.
# After a change, run `make docs`.
argument_specs:
  variables:
    short_description: Give applications their certificates, passwords and endpoints
    description: Give applications their certificates, passwords and endpoints.
    options:
      valkey_clients:
        type: raw
        description: A list of applications, each a mapping. Set it for the fleet's group, not for the applications'
          hosts.
        options:
          hosts:
            type: raw
            required: true
            description: The application's hosts, as a pattern or a list of patterns.
          user:
            type: str
            required: true
            description: The user of C(valkey_acl_users) that it logs in as.
          path:
            type: str
            required: true
            description: A directory of their own for its files, as an absolute path. It is created if it is missing.
          owner:
            type: str
            default: root
            description: The account that owns the files. It must exist.
          group:
            type: str
            description: A group that may read the key and the password too. Without one, only the owner may.
          services:
            type: raw
            default: []
            description: systemd services to restart when a file has changed, one host at a time. Stopped ones are
              started.
          tasks:
            type: str
            description: A task file on the controller, which runs on the host before those restarts. It finds
              C(host), C(user) and C(path) in C(valkey_delivery).
          revocable:
            type: bool
            description:
              - With C(false), it gets an ordinary certificate, for a library that sends only a file's first.
              - "Default: C(valkey_tls_revocable_clients)"
      valkey_client_drain_seconds:
        type: int
        default: 30
        description: After a rotation has restarted the applications, it waits up to this many seconds (0 to 3600) for
          their earlier connections to end.
