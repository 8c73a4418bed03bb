"""A topology on loopback, with users as the roles compute them and the files that an application is given."""

import json
from types import SimpleNamespace

from ansible_collections.keyfleet.valkey.plugins.module_utils._connection import pairs
from ansible_collections.keyfleet.valkey.plugins.plugin_utils._model.store import Secrets
from ansible_collections.keyfleet.valkey.plugins.plugin_utils._resources.users import Users
from tests.support import cluster, pki
from tests.support.declare import accepted
from tests.support.modules import run
from tests.support.replication import NAME, WATCHING, Fleet
from tests.support.servers import VERSIONS, raw_client

USER, PASSWORD = "library", "p@ss/w:rd;#%41 é,$'\""


def computed(kind, mode, entry):
    """Return what the roles give valkey_acl_user for an entry of valkey_acl_users, on one kind of instance."""
    login = {"tls_certificate_user": "cn"} if entry.get("certificate_only") else {}
    entry = {"name": USER, **({} if login else {"passwords": [PASSWORD]}), **entry}
    spec = accepted(topology_mode=mode, acl_users=[entry], **login)
    return Users(kind, [entry["name"]]).build(spec, SimpleNamespace(secrets=Secrets())).given["users"]


def grant(nodes, users):
    """Set users, show that a second run changes nothing, and empty ACL LOG."""
    for node in nodes:
        options = {"users": users, **node.server.login, "login_user": "admin", "login_password": node.password}
        run("valkey_acl_user", **options)
        assert not run("valkey_acl_user", **options)["changed"]
        node.call("ACL", "LOG", "RESET")


def denials(nodes):
    """Some libraries carry on after a refusal, with less than they should know."""
    return {pairs(entry)["object"] for node in nodes for entry in node.call("ACL", "LOG")}


class Deployment:
    """The client's certificate is under an intermediate CA that the servers do not know, so it must send that too."""

    def __init__(self, make_server, work, mode, version=VERSIONS[-1], host="127.0.0.1", replicas=0, extra=""):
        self.mode, self.host, self.directory = mode, host, work / "application"
        fleet, root = Fleet(make_server, work, version, host), pki.authority("root")
        # In a cluster, redis-py dials 127.0.0.1 for the name localhost.
        own, issuer = pki.leaf(root, names=pki.NAMES if mode == "cluster" else [host]), pki.authority("clients", root)
        fleet.certificate.write_text(pki.pems(own, root))
        fleet.key.write_text(own.key_pem())
        self.leaf = pki.leaf(issuer, USER, names=[], purposes=[pki.CLIENT])
        self.ca, self.certificate, self.key = (self.directory / each for each in ("ca.crt", "client.crt", "client.key"))
        self.leaf.save(self.certificate, self.key)
        self.certificate.write_text(pki.pems(self.leaf, issuer))
        self.ca.write_text(root.pem)

        if mode == "cluster":
            self.nodes = [cluster.Node(make_server, version, work, x, x, host) for x in "abcdef"[: 3 + 3 * replicas]]
            cluster.converge(self.nodes, replicas=replicas)
            cluster.wait_healthy(self.nodes)
            for node in self.nodes if host == "localhost" else ():
                node.call("CONFIG", "SET", "cluster-preferred-endpoint-type", "hostname")
        else:
            self.nodes = fleet.replicated(1 + replicas, extra)
        self.sentinels = [fleet.sentinel()] if mode == "sentinel" else []
        for sentinel in self.sentinels:
            sentinel.run(quorum=1, options={"down-after-milliseconds": 2000}, **self.nodes[0].as_primary, **WATCHING)

    def declare(self, **entry):
        """Make the user of an entry of valkey_acl_users, write its valkey.json, and return that file."""
        grant(self.nodes, computed("server", self.mode, entry))
        if self.sentinels:
            grant(self.sentinels, computed("sentinel", self.mode, entry))
        nodes = [{"host": self.host, "port": node.port} for node in self.nodes]
        self.described = {
            "format": 1,
            "mode": self.mode,
            "nodes": nodes,
            "primary": nodes[0] if self.mode in ("standalone", "replication") else None,
            "sentinels": [each.address for each in self.sentinels],
            "sentinel_name": NAME if self.sentinels else None,
            "username": None if entry.get("certificate_only") else USER,
            "password": None if entry.get("certificate_only") else PASSWORD,
            "ca_cert": str(self.ca),
            "client_cert": str(self.certificate),
            "client_key": str(self.key),
        }
        (self.directory / "valkey.json").write_text(json.dumps(self.described))
        return self.directory / "valkey.json"

    @property
    def environment(self):
        """The variables of the last declared user's valkey.env."""
        values = {**self.described, **(self.described["primary"] or {}), "format": None, "primary": None}
        for name in ("nodes", "sentinels"):
            values[name] = ",".join(f"{self._bracketed}:{each['port']}" for each in values[name])
        return {f"VALKEY_{name.upper()}": str(value) for name, value in values.items() if value}

    @property
    def _bracketed(self):
        return f"[{self.host}]" if ":" in self.host else self.host

    def client(self, node, password=PASSWORD):
        tls = {"ssl": True, "ssl_ca_certs": self.ca, "ssl_certfile": self.certificate, "ssl_keyfile": self.key}
        return raw_client(host=self.host, port=node.port, username=USER, password=password, **tls)

    def denials(self):
        return denials([*self.nodes, *self.sentinels])
