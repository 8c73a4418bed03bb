---
# The roles parse these values themselves, in more forms than Ansible would admit: hence raw, and no choices.
# They are not under `main`, since Ansible's check of that entry point prints values, passwords too, when it fails.
# After a change, run `make docs`.
argument_specs:
  variables:
    short_description: Install, configure and start Valkey
    description: Install, configure and start Valkey.
    options:
      valkey_server_install:
        type: bool
        default: true
        description: Install Valkey from the distribution's packages. With C(false), it must be in
          C(valkey_server_bin_dir) already.
      valkey_server_version:
        type: raw
        description:
          - The version of the packages, in full or only its beginning, such as C(8.1) for the newest 8.1. C(site)
            installs it on a new host, and C(upgrade) moves a running one to it. Put it in quotes.
          - "Default: the one that the package manager prefers"
      valkey_server_instance:
        type: str
        description: A name for one of several instances on a machine, each of which is an inventory host. Up to 40
          letters, digits, C(.), C(_) and C(-); not C(default). It changes the default paths and service.
      valkey_server_address:
        type: str
        description:
          - The DNS name or IP address that peers and clients dial. It is always in the certificate.
          - "Default: C(ansible_host), else the inventory name"
      valkey_server_bind:
        type: raw
        default: ["*", "-::*"]
        description: A list of IP addresses to listen on; C(*) is all IPv4 ones and C(::*) all IPv6 ones. A leading
          C(-) makes one optional.
      valkey_server_settings:
        type: raw
        default: {}
        description: A mapping of valkey.conf directives. Those that the roles own, such as C(port), C(tls-*),
          C(aclfile) and C(requirepass), are refused with the variable to set instead.
      valkey_server_extra_settings:
        type: raw
        default: {}
        description: More directives, merged over C(valkey_server_settings), as for one group or host.
      valkey_server_modules:
        type: raw
        default: []
        description: A list of the modules that the data servers load, in this order. Others that they have stay.
        options:
          path:
            type: str
            required: true
            description: The module's file on the node, as an absolute path. You install it.
          args:
            type: raw
            default: []
            description: A list of its arguments. They are never shown.
      valkey_server_adopt:
        type: bool
        default: false
        description: Consent to managing a server in service that the collection did not set up. It keeps its
          addresses and paths where their variables are not set.
      valkey_server_login_user:
        type: str
        description:
          - The user to log in as on a server that is not adopted yet. It needs all rights.
          - "Default: C(default)"
      valkey_server_login_password:
        type: raw
        description:
          - Its password.
          - "Default: the configuration file's C(requirepass)"
      valkey_server_allow_restart:
        type: bool
        default: false
        description: Restart a data server that is in service when a change needs it. Otherwise the restart is
          reported as pending.
      valkey_server_allow_data_loss:
        type: bool
        default: false
        description: Consent to restarting a server that would lose its keys, because it has neither persistence nor a
          primary to copy them from.
      valkey_server_bin_dir:
        type: str
        default: /usr/bin
        description: >-
          The directory of C(valkey-server). Another one needs C(valkey_server_install) set to C(false).
          At first it must be the one that an existing service uses. C(upgrade) moves a server to another.
      valkey_server_config_file:
        type: str
        description:
          - The configuration file. Like the four paths below, it is absolute, has no spaces, quotes, C(%) or C($),
            and lies outside C(/home), C(/root) and C(/tmp).
          - "Default: C(/etc/valkey/valkey[-<instance>].conf)"
      valkey_server_acl_file:
        type: str
        description:
          - The file in which the server keeps its users.
          - "Default: C(/etc/valkey/users[-<instance>].acl)"
      valkey_server_data_dir:
        type: str
        description:
          - The directory of snapshots and append-only files.
          - "Default: C(/var/lib/valkey[/server-<instance>])"
      valkey_server_log_file:
        type: str
        description:
          - The server's log.
          - "Default: C(/var/log/valkey/valkey-server[-<instance>].log)"
      valkey_server_unix_socket:
        type: str
        description:
          - The socket over which the roles manage the server.
          - On the Red Hat family, a named instance's default is C(/run/valkey/valkey-<instance>/valkey.sock).
          - "Default: C(/run/valkey[-<instance>]/valkey.sock)"
      valkey_server_service:
        type: str
        description:
          - The data server's systemd service. If it does not exist, the role writes it. It cannot be changed later.
          - "Default: the package's, or C(valkey-server@<instance>)"
      valkey_server_user:
        type: str
        default: valkey
        description: The system account that the server runs as.
      valkey_server_group:
        type: str
        default: valkey
        description: That account's group.
