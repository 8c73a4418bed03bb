#!/usr/bin/python
# Copyright (c) 2026, the keyfleet.valkey maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: valkey_info
short_description: Inspect a Valkey instance and its host
version_added: 0.1.0
author:
  - The keyfleet.valkey maintainers (@keyfleet)
description:
  - Reports the host, the service, the configuration file and the running server in one execution, with a fresh TLS
    handshake. It changes nothing and returns no secret.
  - A server that is stopped, missing or refuses the login is reported in RV(problem), not as a failure, unless O(wait)
    is given.
  - If the login is refused, the module tries O(first_login_user), the file's C(requirepass), and no password. If one
    works, the result is complete, O(rehearse) uses that login, and RV(logged_in) is false.
  - It needs only Python's standard library.
extends_documentation_fragment:
  - keyfleet.valkey.connection
  - keyfleet.valkey.contact
  - keyfleet.valkey.attributes
options:
  path:
    description:
      - The server's configuration file, for RV(file).
      - For first contact it stands in for O(login_config_file), if that is not given.
    type: path
  service:
    description: Names that its systemd service may have, for RV(service).
    type: list
    elements: str
  node_dir:
    description: The directory that M(keyfleet.valkey.valkey_node) keeps for the instance, for RV(record).
    type: path
  tls_dir:
    description: The directory that M(keyfleet.valkey.valkey_tls_node) keeps, for RV(tls_files).
    type: path
  probe_dir:
    description: Another directory of M(keyfleet.valkey.valkey_tls_node), whose certificate is shown for RV(probe).
    type: path
  tls_name:
    description: A name or address for which RV(handshake) must find the server's certificate valid.
    type: str
  kind:
    description: For V(sentinel), C(valkey-sentinel) in O(bin_dir) also counts as an installed Valkey.
    type: str
    choices: [server, sentinel]
    default: server
    version_added: 0.2.0
  bin_dir:
    description: Where C(valkey-server) is looked for.
    type: path
    default: /usr/bin
  product:
    description: With V(redis), the programs in O(bin_dir) are C(redis-server) and C(redis-cli).
    type: str
    choices: [valkey, redis]
    default: valkey
    version_added: 0.2.0
  valkey_bin_dir:
    description: For an instance that runs Redis, where the Valkey is that RV(program) compares it with.
    type: path
    version_added: 0.2.0
  owner:
    description: The user whose existence is reported.
    type: str
    default: valkey
  group:
    description: The group whose existence is reported.
    type: str
    default: valkey
  settings:
    description: Patterns of the directives to return.
    type: list
    elements: str
    default: ["*"]
  users:
    description: Patterns of the ACL users to return.
    type: list
    elements: str
    default: ["*"]
  connections:
    description: The users whose connections are listed in RV(connections).
    type: list
    elements: str
    default: []
  peers:
    description: Servers to open a TLS connection to from this node, with this server's certificate and CAs.
    type: list
    elements: dict
    default: []
    suboptions:
      host:
        description: The peer's address, which its certificate must name.
        type: str
        required: true
      port:
        description: Its TLS port.
        type: int
        required: true
      name:
        description: A label, which is returned as it is.
        type: str
  compact:
    description:
      - Return the C(nodes) of RV(cluster) as their C(count) and one C(text), which is JSON lines in zlib and Base64.
        The lists of a large cluster would otherwise fill the controller's memory.
    type: bool
    default: false
  rehearse:
    description:
      - Tasks of this collection's node modules to run in check mode during the same execution, in order, as
        C({label:{module, options}}). This option is never logged.
      - With C(files_from), the label of an earlier C(valkey_tls_node) task, that task's symlinks in C(content) stand
        for the files behind them. While those files need work, the result is just C(changed).
      - With C(diff) set to V(true) in a task, its result in RV(rehearsal) includes its C(diff).
    type: json
  wait:
    description: First wait until the server accepts the login and has loaded its data; otherwise fail, quoting its log.
    type: dict
    suboptions:
      seconds:
        description: How long to wait.
        type: float
        default: 60.0
      replaces:
        description: The run id from before a restart. The wait is for another one.
        type: str
      healthy:
        description:
          - Also wait until its disk writes have finished and succeeded, its link to its primary is up, its cluster is
            well, and the counts below are met.
        type: bool
        default: false
      replicas:
        description: How many replicas must be online, if it is a primary outside a cluster.
        type: int
        default: 0
      members:
        description: How many nodes its cluster must have.
        type: int
      missing:
        description: How many nodes of its cluster may be down.
        type: int
        default: 0
      sentinel:
        description: For a Sentinel, the set that it must be able to fail over.
        type: dict
        suboptions:
          name:
            description: The set's name.
            type: str
            required: true
          peers:
            description: How many other Sentinels must be healthy.
            type: int
            default: 0
          replicas:
            description: How many replicas must be healthy.
            type: int
            default: 0
"""

EXAMPLES = r"""
- name: Read a server's memory settings and users
  keyfleet.valkey.valkey_info:
    login_unix_socket: /run/valkey/valkey.sock
    login_user: keyfleet-operator
    login_password_file: /etc/keyfleet/default/server/operator.password
    settings: [maxmemory*]
  become: true
  register: observed

- name: Wait until a server accepts this client over TLS
  keyfleet.valkey.valkey_info:
    login_host: valkey1.example.com
    login_user: admin
    login_password: "{{ vault_admin_password }}"
    ca_cert: /etc/app/ca.crt
    client_cert: /etc/app/client.crt
    client_key: /etc/app/client.key
    wait:
      seconds: 30
"""

RETURN = r"""
running:
  description: Whether a server answered, or its service is active.
  returned: success
  type: bool
logged_in:
  description: Whether the given login worked, and may run the commands that this module sends.
  returned: success
  type: bool
problem:
  description: Why the login did not work, or null.
  returned: success
  type: str
busy:
  description: Whether the RV(problem) is a long script, C(maxclients), or a server that does not answer in time.
  returned: success
  type: bool
  version_added: 0.2.0
conditions:
  description:
    - What keeps the server from serving its clients, or soon will, each with a C(text) and an C(id).
    - The id is V(server-loading), V(writes-refused) or V(clients-near-limit).
  returned: success
  type: list
  elements: dict
  version_added: 0.2.0
contact:
  description: Which login worked, which is V(login), V(first_login), V(requirepass) or V(anonymous). Else null.
  returned: success
  type: str
host:
  description:
    - The distribution's ids (C(os)) and its C(os_version), an id of the C(machine), the C(client_library) and whether
      there is C(cryptography), whether Valkey is C(installed) and has its C(account), and the TCP ports that are
      C(listening).
    - Whether C(keyfleet-cli) is in C(/usr/bin) (C(cli_link)). C(selinux) is null unless the targeted policy is loaded;
      it then says whether the server is C(confined), whether there is C(semanage), and which C(ports) were labelled.
    - The C(version) of the running server, or else of the one in O(bin_dir), or null; and its C(product), which is
      C(Valkey) or C(Redis).
  returned: success
  type: dict
program:
  description:
    - The C(release) of the server in O(bin_dir), with its C(product) and C(version), or null.
    - Whether the instance is C(running) that build, and whether it is the one that the service C(starts_next).
    - While the playbook C(upgrade) has not finished with the instance, C(upgrade) is V(waiting) or V(switched), as its
      service starts the former program or another.
  returned: success
  type: dict
  version_added: 0.2.0
server:
  description:
    - Its C(product), C(version), C(build), C(mode), C(run_id), C(executable), number of C(keys) and C(ports),
      whether it is C(loading), and the reasons for which it counts as C(in_service). Null if it could not be asked.
    - Its C(memory) in bytes, as C(used), the C(data) in that, C(maxmemory), and all that the C(machine) has.
  returned: success
  type: dict
found:
  description:
    - The instance's observed set-up. For a Sentinel, and for a server that accepted no login, it is read from O(path).
      Null if there is no such file either.
    - Its C(plain_port), C(tls_port), C(bus_port) and C(bind); C(tls_links), C(tls_cluster), C(client_auth), and
      C(tls_support), which is null if it cannot be told.
    - Its C(config_file), C(dir), C(executable) and C(tls_files); C(logfile), C(aclfile) and C(unixsocket), which are
      empty if there is none; and C(foreign_trust), the trusted certificates if their file is not in O(tls_dir).
    - Its C(process_user), C(process_group) and systemd C(unit), without C(.service).
    - Whether C(default_user) is V(open), has a V(password) or is V(locked), and its C(default_rules).
    - The address that it has C(announced) to its peers, and the C(link_user) as which it logs in to them.
  returned: success
  type: dict
obstacles:
  description: What in the server's own set-up makes it impossible to manage, and what to do about each.
  returned: success
  type: list
  elements: str
connections:
  description:
    - Up to 200 connections of O(connections), each with C(user), C(address), C(name), C(age) and C(kind), which is
      V(replica), V(sentinel) or V(client).
    - One that has sent only a wrong password cannot be told from one of C(default).
  returned: success
  type: list
  elements: dict
watched:
  description: With O(connections), whether a Sentinel is connected, as any user.
  returned: success
  type: bool
connection_count:
  description: How many such connections there are.
  returned: success
  type: int
settings:
  description: The live directives, with secrets masked. For a Sentinel, those of O(path).
  returned: success
  type: dict
users:
  description: By name, each user's C(enabled), C(nopass), C(password_count) and canonical C(rules).
  returned: success
  type: dict
handshake:
  description:
    - The fingerprint of the C(served) certificate, and the C(problem) with a new TLS connection, if any.
    - C(expired) is true if the server's certificate was rejected because it, or a CA above it, has expired.
    - Over a unix socket the server's own files are used to connect. Null without TLS, or over a plain port.
  returned: success
  type: dict
probe:
  description:
    - Like RV(handshake), with the certificate of O(probe_dir) as the client's, and without verifying the server.
    - Null if that directory has no certificate, or the server no TLS port.
  returned: success
  type: dict
peers:
  description:
    - Each entry of O(peers), with the C(problem) that its handshake had, if any. C(distrust) is V(server) where this
      node rejects the peer's certificate, and V(client) where the peer rejects this node's.
    - C(trusts_peer) and C(trusted_by_peer) tell each direction on its own, and are null if the peer is unreachable.
      Like Valkey's links they ignore host names, for which there is C(name_matches).
    - C(peer_issuer) and C(own_issuer) name the issuers of the two certificates, if C(cryptography) is installed.
    - C(probe) is as RV(probe), for that peer.
  returned: success
  type: list
  elements: dict
replication:
  description: A data server's C(role), its C(primary), whether the C(link_up), and its C(replicas). Otherwise null.
  returned: success
  type: dict
cluster:
  description: A cluster node's C(id), C(role), C(slots), the cluster's C(state) and the known C(nodes). Otherwise null.
  returned: success
  type: dict
sentinel:
  description:
    - By monitored name, a Sentinel's C(primary), C(quorum), healthy C(replicas) and C(peers). Else null.
    - C(known_replicas) and C(known_sentinels) have the address of each that it lists, and C(down) of those that do not
      answer.
  returned: success
  type: dict
file:
  description:
    - The file's C(settings), whether it C(defines_users), and whether a C(snapshot) or an C(append_only) file exists,
      with the C(newest) of the two. Null without a file.
    - They are looked for in C(data_dir). A relative C(dir) starts at the working directory of O(service); without
      that, C(data_dir) is null.
  returned: success
  type: dict
service:
  description: Its C(name), C(state) and C(command), and whether it C(exists) and is C(enabled). Null if not asked for.
  returned: success
  type: dict
record:
  description: What M(keyfleet.valkey.valkey_node) recorded. Null if it has not set this instance up.
  returned: success
  type: dict
operator_certificate:
  description: The operator's certificate in O(node_dir), in PEM, or null.
  returned: success
  type: str
firewall:
  description: Whether the role C(valkey_firewall) has set up a firewall for the instance in O(node_dir).
  returned: success
  type: bool
half_restored:
  description: Whether O(node_dir) notes that a restore was interrupted before it had replaced this server's files.
  returned: success
  type: bool
  version_added: 0.2.0
hand_back:
  description: Whether O(node_dir) notes that this server was the primary before an interrupted restart, and has yet to
    become the primary again.
  returned: success
  type: bool
tls_files:
  description: The fingerprints of the installed C(authorities), and the paths of the current C(files). Null if none.
  returned: success
  type: dict
rehearsal:
  description:
    - By label, the check-mode result of each task of O(rehearse). It has a C(diff) only if the task asked for one.
    - A task that would fail has its message in C(refusal) instead. C(cutover) is then true if the reason is that a user
      would lose all its passwords at once.
  returned: success
  type: dict
"""

from ..module_utils._entry import run_module
from ..module_utils._inspection.task import SPEC, WITHHELD, run


def main() -> None:
    run_module(run, SPEC, withheld=WITHHELD)


if __name__ == "__main__":
    main()
