---
ancestor: null
releases:
  0.1.0:
    changes:
      major_changes:
        - Certificates come from the fleet's own CA, an intermediate, ready files
          or an outside signer.
        - The directory ``awx`` defines job templates, credential types, workflows
          and schedules for AWX.
        - The playbook ``audit`` reports what is insecure or will expire, as JSON,
          HTML and metrics.
        - The playbook ``issue_client`` issues clients' certificates, and ``revoke``
          locks a user out.
        - The playbook ``restart`` restarts a fleet one instance at a time.
        - The playbook ``site`` sets up standalone servers, replication, Sentinel
          or a cluster, and renews certificates.
        - The playbooks ``rotate_password``, ``rotate_ca`` and ``enable_tls`` change
          a fleet in steps while it serves.
      release_summary: The first release. Mutual TLS under one CA and least-privilege
        users for Valkey.
    release_date: '2026-12-25'
  0.2.0:
    changes:
      breaking_changes:
        - '``valkey_clients``, ``valkey_client_name``, ``valkey_client_serial``, ``valkey_client_cert``,
          ``valkey_client_revocable``, ``valkey_client_drain_seconds``, ``valkey_output_owner``,
          ``valkey_output_group`` and ``valkey_access_sample_seconds`` are now the
          collection''s. Rename any variable of your own that has one of these names.'
        - '``valkey_member``, ``valkey_successor``, and the documented names that
          start with ``valkey_firewall_`` or ``valkey_backup_`` are now the collection''s.
          Rename any variable of your own that has one of these names.'
      bugfixes:
        - A change of ``appendonly`` is stored only once the server has written its
          append-only file, or a snapshot on the way back. Before, a crash or a full
          disk could leave the next start empty. ``site`` waits up to ``valkey_fleet_timeout``
          for that.
        - A cluster with too many hosts on one machine is no longer advised to have
          fewer replicas, which rarely helped.
        - A data directory that holds other files than Valkey's is no longer handed
          over to the server's account.
        - A fact with a ``default`` filter has the host's value, instead of always
          the default.
        - A failed installation no longer leaves its systemd preset behind.
        - A file that is replaced keeps its SELinux label.
        - A mirror that is down no longer fails a run on a host that has the packages,
          or can get them from another source.
        - A removed ``requirepass`` goes from the running server too, so it no longer
          returns as drift after a failover.
        - A second service for a server's configuration file is refused. It failed
          for ever beside the first one, and removed the management socket.
        - A server that cannot be asked because it runs from another file is told
          of ``valkey_server_config_file``.
        - A server that could not save, and so refused to stop, is reported by ``site``,
          and stopped by the next ``restart``.
        - A server that is busy with a script is reported as such, not as a login
          that lacks rights. A renamed command is named.
        - A stopped or newly installed Valkey 7.2 is refused before the first change,
          and in check mode.
        - A stopped server's data is found when ``dir`` is relative, or the change
          is refused. Before, ``appendonly`` could be turned on over its snapshot.
          ``dir`` and ``dbfilename`` are never changed live.
        - A store that needs scrypt on a host without it gives the cause and the way
          out, not ``UnsupportedAlgorithm``.
        - A variable that evaluates to ``omit`` counts as not set, instead of being
          refused.
        - AWX - ``apply.yml`` no longer fails if another organisation has an inventory
          or a credential of the same name.
        - AWX - ``apply.yml`` refuses to take over the templates of another inventory
          or group, unless ``keyfleet_take_over`` is set.
        - AWX - ``readmit`` fails if a store that is committed to the project still
          has the revocation.
        - AWX - a value in ``keyfleet_template_vars`` becomes the default of its question
          in the survey, which used to override it. Before you apply again, check
          that setting for consent that you no longer mean to give. A value that would
          still be ignored is refused.
        - AWX - messages name the template, the survey's answer or the artifact instead
          of ``-e`` flags and paths in the job's directory. A job without a store
          is told to set ``valkey_fleet_store_host``.
        - After a failover on Valkey 9.1, ``restart`` could wait in vain for Sentinels
          that were healthy.
        - Every password that goes from beside another has a trial, also when some
          nodes never had it. So ``site`` needs a whole run to take it away, even
          from one host that missed the removal.
        - First contact describes a server with only a unix socket, a large CA bundle
          and a Sentinel's own service correctly, and names a ``requirepass`` in an
          included file at once. The summary names the CA that the nodes are under.
        - First contact uses the given first login on a server whose ``default`` is
          open but may not manage it.
        - Obsolete directives that Valkey ignores, such as ``list-max-ziplist-entries``,
          give a warning instead of a refusal.
        - The documented application rules include what client libraries send by themselves,
          such as ``INFO`` and ``ROLE``. If you copied the earlier ones, see "What
          libraries need" in ``docs/clients.md``.
        - The refusal of ``pause_writes`` for a login with too few rights names ``CLIENT
          LIST`` too.
        - The refusal of a Vault address without TLS says that only the module takes
          ``allow_http``.
        - The refusal of a certificate under a second root no longer advises a ``rotate_ca``
          that would be refused too.
        - The refusal of a new host in a rotation from an outside CA says how ``rotate_ca``
          goes on without that host.
        - The refusal to restart a server without persistence says that ``site`` has
          to apply ``save`` or ``appendonly``.
        - The refusals about an encrypted store name the variable that holds the passphrase,
          beside the module's option.
        - Values without quotes count as they were typed. ``0042`` as a name was the
          user ``34``, ``0300`` as a setting was 192, and a password that looks like
          a time was rewritten. ``1:30`` is refused where a number is wanted. After
          the next ``site``, check for users that were created under the wrong name.
          Clients that use a rewritten password need the typed one, or the rewritten
          one declared in quotes.
        - With the ``redis`` library, a server that does not answer in time is reported
          as busy.
        - '``audit`` no longer advises taking the replication user''s rights away
          when the servers that use it are stopped or busy.'
        - '``restart``, and a ``site`` that restarts servers, end by spreading a cluster''s
          primaries. An interrupted restart could leave most of them on one machine.'
        - '``rotate_password`` and ``revoke`` leave a user''s rules as they are, and
          ``rotate_ca`` leaves unrelated directives. The rotations report what else
          differs from the inventory.'
        - '``sentinel_discovery`` allows the subscriptions and connection commands
          of the Go, Java, Node and .NET clients, which could miss a failover. Run
          ``site`` to update the Sentinels'' users.'
        - '``site`` has a cluster forget the old id of a rebuilt host, instead of
          waiting out its timeout. It names a failed node that is no host of the fleet,
          and restarts nothing until that is forgotten.'
        - '``site`` refuses a ``valkey_server_user`` or ``valkey_server_group`` that
          the running server does not have, and a declared ``appendonly`` or ``save``
          that the service''s command line overrules.'
        - restart - with one of three Sentinels in ``valkey_fleet_absent``, it restarts
          the data servers and leaves the Sentinels running, where it refused to restart
          anything.
        - site - a ``valkey_topology_primary`` that is in ``valkey_fleet_absent``
          is no longer said to be outside the fleet.
        - site - a directive that waits for a restart is no longer lost when Sentinel
          rewrites the former primary's file.
        - site - after restarting a primary under Sentinel, it waits for every Sentinel,
          where it could end with "Still to do".
        - systemd no longer kills a server whose load or final save outlasts its timeouts.
        - valkey_tls - applied alone to a new Sentinel set, the role no longer fails
          on the Sentinels that are still to be started.
        - valkey_tls_vault - retry HTTP 412, 429, 502, 503 and 504, a dropped connection
          and a cluster without an active node, and honour ``Retry-After``. A login
          that may have used up its secret ID is not repeated.
      minor_changes:
        - A long wait, as for a server that loads its data or a replica that syncs,
          prints its progress every 15 seconds.
        - A run shows its plan once, before the first change, and lists hosts with
          the same steps together.
        - 'A user''s ``client: true`` adds the commands that client libraries need
          to connect in the fleet''s topology. In the mode ``sentinel`` it implies
          ``sentinel_discovery``.'
        - AWX - add the setting ``keyfleet_name_prefix``, which starts each name.
          It defaults to the fleet's group, as before.
        - AWX - an approval expires after ``keyfleet_approval_hours``, a week by default.
          Set 0 to wait for ever, as before.
        - AWX gains the templates ``clients``, ``rotate_due`` and ``revoke_certificate``,
          and daily schedules for the first two.
        - Add example programs for redis-py, GLIDE, ioredis, node-redis and Celery
          in ``examples/clients``, and Prometheus alert rules in ``examples/prometheus``.
        - Add the profiles ``celery``, ``rq`` and ``bullmq``, with each library's
          commands, keys and channels.
        - At ``maxclients``, the modules and ``keyfleet-cli`` keep trying for a connection
          that is freed.
        - Before it changes anything, ``site`` asks the package manager which versions
          it would install. It refuses a Valkey before 8.0 or a missing package, and
          names the way out. Check mode does the same.
        - Each service gets the drop-in ``keyfleet-startup.conf``, which turns off
          systemd's start and stop timeouts. The next ``site`` writes it and reports
          a change, but restarts nothing for it.
        - First contact lists the obstacles to adoption together, and knows more of
          them, such as ``tls-ca-cert-dir``, forwarded ports and a client in ``ExecStartPost``.
          See "Obstacles" in ``docs/adopting.md``.
        - 'In the mode ``sentinel``, the next ``site`` also creates a user with the
          profile ``exporter`` on the Sentinels, where it can read their state. Run
          it before you rotate that user''s password. Set ``sentinel_discovery: false``
          to keep the user off the Sentinels.'
        - Nodes need no client library. The modules use ``valkey`` or ``redis`` where
          one is installed, and a built-in client elsewhere. ``site`` installs ``python3-redis``
          only together with a package that it needs.
        - On the Red Hat family, ``site`` needs only the base repositories, labels
          ports and directories for SELinux, and links ``keyfleet-cli`` into ``/usr/bin``.
          The sockets of Sentinels and named instances are below ``/run/valkey`` there;
          existing ones move at their next restart by a playbook. None of this has
          run on such a host.
        - Several module calls on a host now share one task and one module execution,
          so a run has fewer tasks, with other names. They use the new modules ``valkey_spec``,
          ``valkey_plan``, ``valkey_apply`` and ``valkey_apply_any``, which are internal.
        - The ACL roles of Valkey 9.2 are understood. ``role=`` may be used in rules,
          ``role`` lines are kept, and the audit counts a role's rights as its users'.
          No Valkey 9.2 has been run.
        - The collection runs on ansible-core 2.16 and later. An older one is refused
          in one sentence, before anything else.
        - The internal filters and the internal lookup ``declaration`` are removed.
          They were never part of the public interface.
        - The new playbook ``access`` shows each user's connections, unused users,
          and recent denials with the rule that each lacks. With ``valkey_access_sample_seconds``
          it watches the traffic, proposes rules for each user and for each client
          address of ``default``, and lists what the declared rules would deny. It
          has a job template in AWX.
        - The new playbook ``backup`` writes a checked snapshot of each shard, from
          a replica where there is one, to ``valkey_output_dir``. It encrypts them
          for ``valkey_backup_recipients``, and keeps ``valkey_backup_keep`` earlier
          backups. It has a job template in AWX.
        - The new playbook ``restore`` checks the backup in ``valkey_backup_from``,
          sets the present data aside, and starts a fleet of the same shape on it.
          It has a job template and a credential type in AWX.
        - The new playbook ``upgrade`` moves a fleet to the package version in the
          new variable ``valkey_server_version``, or to the build in ``valkey_server_bin_dir``.
          It tries the new program first, restarts one instance at a time, takes an
          instance back if that does not come up, and keeps a snapshot before a change
          of the data format. It has a job template in AWX.
        - The new role ``valkey_firewall``, which is part of ``site``, admits only
          the fleet's members to the cluster bus, and ``valkey_firewall_clients``
          to the other ports. It uses an nftables table of its own, and is off unless
          ``valkey_firewall_enabled`` is set.
        - The playbook ``remove_node`` takes hosts out of a fleet for good, alive
          or dead. ``site`` brings one back only with ``valkey_fleet_readmit``.
        - The playbook ``switchover`` moves every primary off the hosts in ``valkey_member``,
          and loses no acknowledged write.
        - The store's passphrases can be changed with ``valkey_fleet_previous_passphrase``
          and ``valkey_fleet_previous_ca_passphrase``, and removed with ``valkey_fleet_allow_decrypt``.
          ``valkey_tls_pki`` and ``valkey_secret`` have the matching options, and
          return ``reencrypted``.
        - The summary of ``site`` and ``restart`` says what was done on which hosts,
          and whether the run was partial.
        - The summary of ``site`` says when a server is newer than the last version
          that the collection was tested with.
        - The tags ``valkey_server``, ``valkey_tls``, ``valkey_acl`` and ``valkey_topology``
          select the roles. A playbook says so if the tags select nothing of it.
        - Variables may use facts, also those of other hosts. A run gathers facts
          only if its variables use them.
        - Where OpenSSL has no scrypt, as in FIPS mode, a store is encrypted with
          PBKDF2. ``valkey_fleet_store_kdf`` (the option ``kdf``) converts an existing
          one. Such files have format 2, which 0.1.0 cannot read.
        - With ``--check --diff``, ``site`` shows the diffs that its inspection predicted
          and the restarts that it would make. This works before an adoption too.
        - With ``valkey_tls_revocable_clients``, ``revoke`` refuses a single client
          certificate, given by ``valkey_client_name``, ``valkey_client_serial`` or
          ``valkey_client_cert``. Release 0.1.0 cannot read a store or a node on which
          this was turned on.
        - '``audit.json`` lists the client certificates with their serial numbers
          and fingerprints.'
        - '``audit`` has the new errors ``revoked-login-works``, ``server-busy`` and
          ``writes-refused``, and the new warnings ``server-loading``, ``clients-near-limit``
          and ``primaries-uneven``. An audit that passed before may now fail.'
        - '``audit`` has the new warning ``bus-unrestricted``, for a cluster bus that
          no firewall on its host is seen to restrict. An audit with ``valkey_audit_fail_on=warning``
          now fails on such a cluster.'
        - '``audit`` reports the age of the last backup, also as a metric, and with
          ``valkey_backup_max_age_hours`` finds ``backup-old``.'
        - '``issue_client`` takes ``valkey_output_owner``, ``valkey_output_group``
          and ``valkey_client_name``, and leaves no ``.gitignore`` on another host
          than the controller.'
        - '``rdbcompression: lz4`` is accepted if the server takes it.'
        - '``revoke`` with ``valkey_step=abort`` now contacts the nodes, and fails
          if it misses one that is not in ``valkey_fleet_absent``. The user stays
          off on a node until the step reaches it.'
        - '``rotate_password`` and ``rotate_ca`` carry declared applications along,
          and the step ``all`` then makes a whole rotation without cutting a client
          off.'
        - '``site`` and ``audit`` report a fleet that runs different versions (``versions-differ``),
          and an installed version that is not running (``upgrade-pending``). ``valkey_info``
          returns ``program``.'
        - '``site`` and ``restart`` leave a change of the data format, as from Valkey
          8 to 9, to ``upgrade``. They do not switch over a primary whose replicas
          have another format.'
        - '``site`` warns of a server that is loading, refuses writes or is near ``maxclients``,
          and of a cluster whose primaries are uneven.'
        - '``valkey_acl_max_password_days`` sets a maximum age for generated passwords.
          ``audit`` reports older ones, and ``valkey_acl_only_due`` rotates them.'
        - '``valkey_clients`` names applications'' hosts. ``site``, the new playbook
          ``clients`` and the new role ``valkey_client`` give each a key, a certificate,
          the password and the fleet''s endpoints, and restart its services.'
        - audit - the finding ``member-stale`` names what Sentinels or a cluster still
          list although it has left the fleet. It takes the place of ``link-down``
          for those.
        - rebalance - a new playbook that brings a cluster to ``valkey_topology_shards``
          with even slots, spreads its primaries and replicas over machines and zones,
          and finishes slots that were left open.
        - restart - under Sentinel, a primary on Valkey 9 is replaced by a coordinated
          failover.
        - revoke - the step ``abort``, and so the AWX template ``readmit``, now also
          switches the user on. It needs no run of ``site`` afterwards.
        - site - adopts Redis 7.0 and 7.2, and sets up or adopts Valkey 7.2. Any other
          Redis is refused with the way forward.
        - upgrade - takes Redis 7.0 and 7.2 to Valkey in place, under a new service.
        - valkey_acl_rotation - add ``drain_seconds``.
        - valkey_acl_user - add ``only_passwords``, ``revocations_file``, ``revoke``
          and ``reinstate``, and return ``changed_rules``.
        - valkey_audit_info - return ``conditions``, and the ``state`` ``busy``.
        - valkey_cluster - add ``forget``.
        - valkey_cluster, valkey_info - the view of the cluster has the node's ``open_slots``
          and ``unmigratable_modules``, and ``server`` has its ``memory``.
        - valkey_config - add ``wait_timeout``, for a change of ``appendonly``.
        - valkey_info - ``handshake`` and ``probe`` have the new field ``expired``,
          which is true if the server's certificate was rejected because it, or a
          CA above it, has expired.
        - valkey_info - a task in ``rehearse`` can ask for its ``diff``, and a refusal
          in ``rehearsal`` has ``cutover`` if a user would lose all its passwords
          at once.
        - valkey_info - return ``busy``, ``conditions``, ``server.loading`` and ``file.data_dir``.
        - valkey_info, valkey_node - the option ``product`` names Redis's programs,
          and ``valkey_info`` returns a server's ``product``.
        - valkey_node - add ``only_passwords``, and return ``changed_rules``.
        - valkey_node - the new return value ``changed_users`` names the reserved
          accounts that changed.
        - valkey_replica - the option ``repoint`` moves a replica to another primary.
        - valkey_replica - with ``wait_for_link`` off, it does not wait for replication.
        - valkey_secret - add ``opened_by``.
        - valkey_secret - return when each password was ``created``.
        - valkey_sentinel - the option ``coordinated`` asks for a coordinated failover.
        - valkey_server - ``valkey_server_modules`` loads server modules, before the
          users and settings that name them.
        - valkey_service - add ``restart``.
        - valkey_tls_node - add ``client_roots``, ``keep_client_roots``, ``revoked``
          and ``gitignore``.
        - valkey_tls_pki - add ``client_root`` and ``revoke``, and ``revocable``,
          ``user`` and the authority ``old`` for a certificate.
        - valkey_tls_vault - add ``retry_timeout``, which bounds the retries of each
          request.
        - valkey_topology - ``valkey_topology_sentinel_only`` makes a host a witness,
          which runs a Sentinel and no data server. Two data servers and a witness
          can fail over, and so can data servers beside three hosts for the Sentinels.
        - valkey_topology - ``valkey_topology_shards`` sets the number of shards of
          a new cluster. On one that has fewer, new hosts are kept ready for ``rebalance``.
        - valkey_transport - with the file of a stopped Sentinel as ``path``, the
          stages ``added`` and ``switched`` move its links.
      release_summary: Credentials for applications, revocable client certificates,
        a firewall, switchover, removal and rebalancing, upgrades, the move from Redis,
        and backups. Playbooks, variables and stored files of 0.1.0 keep working.
      security_fixes:
        - A role in a play of your own no longer prints passwords when another part
          of the same variable is undefined, and no longer needs ``rolespec_validate=false``.
          ``ansible-doc`` lists its variables under the entry point ``variables``.
        - A run that was under way could bring back a password that ``revoke`` had
          just revoked. ``revoke`` now also records it on each node, in the new file
          ``/etc/keyfleet/<instance>/<kind>/revoked.json``. Earlier revocations are
          only in the store. Run ``revoke`` again for users that are still revoked,
          but not for one that has a new password.
        - A warning from Ansible about one of the collection's variables no longer
          quotes the lines around that variable, which could hold a password.
        - An adopted Sentinel whose service had no ``UMask=`` rewrote its file, with
          its passwords, readable by every account. The next ``site`` restarts such
          Sentinels, one at a time and without asking. For a data server it reports
          a pending restart.
        - On Valkey 9.2, ``ACL SETROLE``, ``ACL DELROLE`` and a role that grants admin
          rights need ``allow_admin``.
        - The value of ``tls-alt-key-file-pass``, a directive of Valkey 9.2, is hidden
          like the other passphrases.
        - With ``display_args_to_stdout`` on and ``display_skipped_hosts`` off, task
          headers and ansible-runner's events showed the replication password, users'
          hashes and other secret options. Rotate the passwords if such logs were
          kept.
        - With the same settings, the ACME example showed the account's key. Copy
          ``examples/acme/tasks/sign.yml`` again.
        - '``issue_client`` refuses a revoked certificate user, who could keep renewing.'
    fragments:
      - access.yml
      - acl-roles.yml
      - advice.yml
      - ansible-core.yml
      - applications.yml
      - awx.yml
      - backups.yml
      - clients.yml
      - executor.yml
      - firewall.yml
      - inventories.yml
      - large-busy-and-adopted-servers.yml
      - membership.yml
      - names.yml
      - nodes.yml
      - passphrases.yml
      - profiles.yml
      - rebalance.yml
      - redis.yml
      - summary.yml
      - upgrade.yml
      - witness.yml
    modules:
      - description: Make several calls of the collection's modules in one execution
        name: valkey_apply
        namespace: ''
      - description: Do as valkey\_apply does, also with the modules that few runs
          need
        name: valkey_apply_any
        namespace: ''
      - description: Plan the next actions of an operation on a fleet
        name: valkey_plan
        namespace: ''
      - description: Read and validate the current host's valkey\_\* variables
        name: valkey_spec
        namespace: ''
    release_date: '2027-01-01'
