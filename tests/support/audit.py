"""Audits: of a Molecule fleet by the playbook, and of loopback servers by the module and the report's rules."""

import contextlib
import json
import os
import secrets
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

from ansible_collections.keyfleet.valkey.plugins.module_utils._connection import parse_info
from ansible_collections.keyfleet.valkey.plugins.module_utils._pki.certificates import current_time
from ansible_collections.keyfleet.valkey.plugins.plugin_utils._audit.report import LABEL
from ansible_collections.keyfleet.valkey.plugins.plugin_utils._model.fleet import Fleet, Node
from ansible_collections.keyfleet.valkey.plugins.plugin_utils._model.fleet import Instance as Inspected
from ansible_collections.keyfleet.valkey.plugins.plugin_utils._model.results import Outcome, Results
from ansible_collections.keyfleet.valkey.plugins.plugin_utils._model.state import InstanceState
from ansible_collections.keyfleet.valkey.plugins.plugin_utils._operations.audit import AuditInstance, WriteReports
from ansible_collections.keyfleet.valkey.plugins.plugin_utils._topology import accounts
from tests.support import pki
from tests.support.declare import accepted
from tests.support.modules import run
from tests.support.servers import Server, free_port, wait_until

PASSWORDS = {name: f"planted-password-of-{name}" for name in ("admin", "app", "repl", "watcher", "other")}
ADMIN = {"server_login_user": "admin", "server_login_password": PASSWORDS["admin"]}

_EVERYWHERE = ["default off ~* &* +@all", f"admin on >{PASSWORDS['admin']} ~* &* +@all"]
_ON_SERVERS = [
    f"app on >{PASSWORDS['app']} ~app:* +@read +@write -@dangerous",
    f"repl on >{PASSWORDS['repl']} {accounts.REPLICATION_RULES}",
    f"watcher on >{PASSWORDS['watcher']} {accounts.SENTINEL_RULES} -slaveof -replicaof",
]
_ON_SENTINELS = [f"watcher on >{PASSWORDS['watcher']} {accounts.SENTINEL_PEER_RULES}"]


def audit(fleet, code=0, **variables):
    """Return the ids that the playbook finds on a Molecule fleet, and fail if a report holds a secret."""
    directory = fleet.directory / "audit"
    fleet.play(
        "audit", code=code, **{"valkey_audit_fail_on": "never", **variables, "valkey_output_dir": str(directory)}
    )
    written = (directory / "audit.json").read_text() + (directory / "audit.html").read_text()
    assert not [secret[:12] for secret in ("canary", *fleet.secrets) if secret in written]
    return ids(json.loads((directory / "audit.json").read_text()))


def ids(report):
    return {finding["id"] for finding in report["findings"]}


def make_ca(name, issuer=None, days=3650):
    return pki.authority(pki.named(name), issuer, days=_lasting(days))


def issue(issuer, names=("127.0.0.1",), days=90):
    """Return a node's certificate, self-signed without an issuer."""
    return pki.leaf(issuer, pki.named("node"), names, days=_lasting(days))


def _lasting(days):
    """The extra hour keeps the whole days that are left the same throughout a test."""
    return -100, days + 1 / 24


class Instance(Server):
    """A sound server that the collection never touched: mutual TLS, saved users, and a socket for the tests."""

    def __init__(self, lab, directory, extra, sentinel, leaf, trust):
        super().__init__(lab.version, directory, arguments=["--sentinel"] if sentinel else [])
        if sentinel:
            self.conf.unlink()
            self.conf = directory.parent / "sentinel.conf"
        self.acl = directory / "users.acl"
        users = [*_EVERYWHERE, *(_ON_SENTINELS if sentinel else _ON_SERVERS)]
        self.acl.write_text("".join(f"user {user}\n" for user in users))
        self.install(leaf or issue(lab.ca), trust or [lab.ca])
        replication = f"primaryuser repl\nprimaryauth {PASSWORDS['repl']}\nrepl-diskless-sync-delay 0\nsave ''\n"
        self.conf.write_text(
            f"bind 127.0.0.1\nport 0\ntls-port {self.port}\ntls-replication yes\nunixsocket {self.socket}\n"
            f"dir {directory}\nlogfile {self.log}\naclfile {self.acl}\ntls-cert-file {directory}/tls.crt\n"
            f"tls-key-file {directory}/tls.key\ntls-ca-cert-file {directory}/ca.crt\n"
            f"{'' if sentinel else replication}{extra}\n",
        )

    def install(self, leaf=None, trust=()):
        """Replace the TLS files, which a running server does not notice."""
        if leaf:
            (self.directory / "tls.crt").write_text(leaf.pem)
            (self.directory / "tls.key").write_text(leaf.key_pem())
        if trust:
            (self.directory / "ca.crt").write_text("".join(authority.pem for authority in trust))

    def load(self, leaf=None, trust=()):
        self.install(leaf, trust)
        self.admin("CONFIG", "SET", "tls-cert-file", str(self.directory / "tls.crt"))

    def admin(self, *command):
        return self.call(*command, username="admin", password=PASSWORDS["admin"])

    def set_user(self, *words):
        self.admin("ACL", "SETUSER", *words)
        self.admin("ACL", "SAVE")

    def configure(self, *words):
        self.admin("CONFIG", "SET", *words)
        self.admin("CONFIG", "REWRITE")

    def append(self, line):
        self.conf.write_text(f"{self.conf.read_text()}{line}\n")

    def info(self):
        return parse_info(self.admin("INFO"))

    def await_link(self, status="up"):
        wait_until(lambda: self.info()["master_link_status"] == status, f"the link to be {status}")
        return self


class Lab(contextlib.ExitStack):
    """Hosts on loopback, outside /tmp, where the roles let no server's files be."""

    def __init__(self, version):
        super().__init__()
        self.version, self.ca, self.hosts = version, make_ca("Example Valkey CA"), {}
        self.directory = Path(tempfile.mkdtemp(prefix="kf-", dir="/var/tmp"))
        self.callback(shutil.rmtree, self.directory)
        # As a service's: a server's own rewrites would otherwise open its files to every account.
        self.callback(os.umask, os.umask(0o007))

    def make(self, name, extra="", leaf=None, trust=(), sentinel=False):
        """Return a server that is not started yet."""
        directory = self.directory / name / ("sentinel" if sentinel else "")
        directory.mkdir()
        instance = Instance(self, directory, extra, sentinel, leaf, trust)
        self.callback(instance.kill)
        self.hosts.setdefault(name, instance)
        return instance

    def server(self, name, extra="", **tls):
        return self.make(name, extra, **tls).start()

    def replica(self, name, primary, extra="", **tls):
        return self.server(name, f"replicaof 127.0.0.1 {primary.port}\n{extra}", **tls).await_link()

    def sentinel(self, name, primary):
        lines = [f"monitor cache 127.0.0.1 {primary.port} 2", "auth-user cache watcher", "sentinel-user watcher"]
        lines += [f"auth-pass cache {PASSWORDS['watcher']}", f"sentinel-pass {PASSWORDS['watcher']}"]
        return self.make(name, "".join(f"sentinel {line}\n" for line in lines), sentinel=True).start()

    def cluster(self, *names, slots=((0, 16383),)):
        """Return the members of a cluster. The first ones have the slots, and the last is a replica of the first."""
        lines = "cluster-enabled yes\ntls-cluster yes\ncluster-announce-ip 127.0.0.1\ncluster-node-timeout 60000"
        buses = [free_port() for _name in names]
        nodes = [self.server(name, f"{lines}\ncluster-port {bus}") for name, bus in zip(names, buses)]
        for node, ends in zip(nodes, slots):
            node.admin("CLUSTER", "ADDSLOTSRANGE", *ends)
        for index, node in enumerate(nodes):
            # Equal epochs are settled by gossip, and until then an election can fail.
            node.admin("CLUSTER", "SET-CONFIG-EPOCH", index + 1)
            for other, bus in zip(nodes[:index], buses):
                node.admin("CLUSTER", "MEET", "127.0.0.1", other.port, bus)

        def acquainted(node):
            listing = node.admin("CLUSTER", "NODES")
            return listing.count(" connected") == len(nodes) == listing.count("master")

        wait_until(lambda: all(map(acquainted, nodes)), "the nodes to meet")
        nodes[-1].admin("CLUSTER", "REPLICATE", nodes[0].admin("CLUSTER", "MYID"))
        nodes[-1].await_link()
        return nodes

    def variables(self, name):
        """What an inventory says about a host, without valkey_."""
        server = self.hosts[name]
        paths = {"server_config_file": str(server.conf), "server_unix_socket": str(server.socket)}
        return {**paths, "server_address": "127.0.0.1", **ADMIN}

    def spec(self, name, **variables):
        spec, home = accepted(**{**self.variables(name), **variables}), self.directory / name / "keyfleet"
        instances = {**spec.instances, "server": replace(spec.server, node_dir=str(home))}
        return replace(spec, name=name, tls=replace(spec.tls, dir=str(home / "tls")), instances=instances)

    def inspect(self, **variables):
        """Return the fleet as the playbook has it once it has read every instance. There is no store."""
        specs = [self.spec(name, **variables) for name in self.hosts]
        fleet = Fleet(specs, [], list(self.hosts), current_time(), stored=stored(), nonce=secrets.token_hex(20))

        def read(spec, kind):
            call = AuditInstance(kind).build(spec, fleet)
            return Outcome(LABEL, kind, run(call.module, **call.given, timeout=2))

        return replace(
            fleet, results={spec.name: Results([read(spec, "server"), read(spec, "sentinel")]) for spec in specs}
        )

    def report(self, **variables):
        return report_on(self.inspect(**variables))


def stored(ca=None, **passwords):
    """Return a reading of the store, from the result of valkey_tls_pki and from fields of valkey_secret's."""
    return Results([Outcome("ca", "server", ca or {"exists": False}), Outcome("secrets", "server", passwords)])


def compared(fleet, states):
    """Return the fleet with a result of valkey_info for each host's data server."""
    pairs = zip(fleet.specs, map(InstanceState.of, states))
    return replace(fleet, nodes=[Node(spec, {"server": Inspected(spec.server, state)}) for spec, state in pairs])


def render(fleet):
    """Return the reports by their files' names."""
    _directory, files = WriteReports(fleet.spec.output, fleet.now.isoformat()).files(fleet)
    return {Path(path).name: file.content for path, file in files.items()}


def report_on(fleet, **changes):
    return json.loads(render(replace(fleet, **changes))["audit.json"])
