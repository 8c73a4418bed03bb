"""Who must get in and who must not, and the application that keeps trying."""

import functools
import re
import shutil
import time
from dataclasses import dataclass, replace

from valkey.exceptions import AuthenticationError, ValkeyError

from tests.support import pki
from tests.support.servers import raw_client

HOSTS = tuple(f"node{number}" for number in range(1, 7))
NODES = HOSTS[:3]
FLEETS = {"bare": NODES, "built": NODES, "adopted": NODES, "wide": HOSTS[:4], "cluster": HOSTS}
"""The hosts of each fleet. All but the last have Sentinels."""
KINDS = ("server", "sentinel")
TLS_PORTS = {"server": 6379, "sentinel": 26380}
ADOPTED_PORTS = {"server": 6380, "sentinel": 26380}
PLAIN_PORTS = {"server": 6379, "sentinel": 26379}
SET = "orders"


@dataclass(frozen=True)
class Login:
    name: str
    user: str = "default"
    password: str = None
    kinds: tuple = KINDS
    plain: bool = False
    certificate: object = "own"
    """A directory with another client's certificate and key, or None for no certificate."""

    def __repr__(self):
        return self.name


class Clients:
    """``valid`` and ``invalid`` hold logins. One that a running step may either admit or refuse is in neither.

    The application uses the ``own`` logins, and moves only when a finished step has told it to.
    """

    def __init__(self, fleet, ports, nodes=NODES):
        self.fleet, self.ports, self.nodes = fleet, ports, nodes
        self.leaving = set()
        """Hosts that a job removes. Nothing is expected of them."""
        self.valid, self.invalid, self.own = [], [], []
        self.away = set()
        """Hosts that are switched off or frozen."""
        self.replicas = 1
        """How many replicas must have a write for it to count as acknowledged."""
        self.rewinding = False
        """From a backup until the end of its restore, no write counts and no server has to run."""
        self.refusals = []
        self.former_bundle = None
        self._ticks = 0

    def move(self, *logins):
        self.own = list(logins)
        self.valid = [*self.valid, *logins]

    def give_up(self, leaving):
        """Stop using the logins that match, and return them."""
        gone = [login for login in self.valid if leaving(login)]
        self.own = [login for login in self.own if login not in gone]
        self.valid = [login for login in self.valid if login not in gone]
        return gone

    def retire(self, logins):
        """Only the latest are kept, since each costs a handshake on every instance in every check."""
        kept = [login for login in self.invalid if not login.name.startswith("the retired")]
        retired = [login for login in self.invalid if login not in kept][-3:]
        self.invalid = [*kept, *retired, *(replace(login, name=f"the retired {login.name}") for login in logins)]

    @property
    def live(self):
        return [node for node in self.members if node not in self.away]

    @property
    def members(self):
        return [node for node in self.nodes if node not in self.leaving]

    def port(self, kind, login):
        return (PLAIN_PORTS if login.plain else self.ports)[kind]

    def connect(self, node, kind, login, seconds=10):
        self.fleet.hosts.require_bridge()
        options = {} if login.plain else self.fleet.tls(certificate=login.certificate == "own")
        if not login.plain and login.certificate not in ("own", None):
            options.update(ssl_certfile=login.certificate / "client.crt", ssl_keyfile=login.certificate / "client.key")
        client = raw_client(host=self.fleet.address(node), port=self.port(kind, login), **options)
        client.connection_pool.connection_kwargs.update(socket_timeout=seconds, socket_connect_timeout=seconds)
        return client

    def call(self, node, kind, login, *commands, seconds=10):
        """Log in on a new connection, and return the last reply."""
        with self.connect(node, kind, login, seconds) as client:
            greeting = ["AUTH", login.user, login.password] if login.password else ["PING"]
            return [client.execute_command(*command) for command in (greeting, *commands)][-1]

    def knock(self, node, kind, login, seconds=10):
        """Return ``in``, ``refused``, ``closed`` (nothing listens) or ``silent``, and the reason.

        TLS 1.3 may refuse by closing the connection, as a stopping server does too. Only a refusal does so every time.
        """
        for _attempt in range(3):
            try:
                self.call(node, kind, login, seconds=seconds)
            except ValkeyError as error:
                reason = str(error)
                if isinstance(error, AuthenticationError) or re.search(
                    r"(?i)alert|verify failed|protected mode", reason
                ):
                    return "refused", reason
                if not re.search(r"(?i)closed by|reset by|EOF|broken pipe", reason):
                    return "closed" if "Connection refused" in reason else "silent", reason
                time.sleep(0.05)
            else:
                return "in", ""
        return "refused", reason

    def tick(self, _password, key):
        """Log in to the next node's instances, and then write a key. For ``Traffic``."""
        self._ticks += 1
        live = self.live
        node = live[self._ticks % len(live)]
        for login in self.own:
            for kind in filter(self.ports.__contains__, login.kinds):
                outcome, reason = self.knock(node, kind, login, seconds=2)
                if outcome == "refused" and login in self.valid:
                    self.refusals.append(f"{node}'s {kind} refused the application as {login}: {reason}")
        return self.write(node, key) and not self.rewinding

    def write(self, asked, key):
        """Write where a Sentinel says, and return whether that is acknowledged."""
        call = functools.partial(self.call, seconds=2)
        primary = self.primary(asked)
        if primary in self.away:
            return False
        replicas = self.replicas
        copies = call(
            primary, "server", self.login_for("server"), ["SET", key, "x"], ["WAIT", len(self.members) - 1, 300]
        )
        return copies >= max(replicas, self.replicas)

    def write_patiently(self, _password, key):
        """Believe a plain OK, however late it comes. Only a fault that forces a failover may lose such a write."""
        primary = self.primary(self.live[self._ticks % len(self.live)])
        return self.call(primary, "server", self.login_for("server"), ["SET", key, "x"], seconds=90) == "OK"

    def primary(self, asked):
        question = ["SENTINEL", "GET-MASTER-ADDR-BY-NAME", SET]
        address, _port = self.call(asked, "sentinel", self.login_for("sentinel"), question, seconds=2)
        return self.node_at(address)

    def node_at(self, address):
        return next(node for node in self.nodes if address in (self.fleet.address(node), f"{node}.test"))

    def missing(self, keys):
        """Return the keys that each live node lacks."""
        found = {}
        for node in self.live:
            try:
                values = self.call(node, "server", self.login_for("server"), ["MGET", *keys])
            except ValkeyError:
                values = [None] * len(keys)
            found[node] = {key for key, value in zip(keys, values) if value is None}
        return found

    def faults(self):
        """Every Sentinel names the same primary, and all replicas take a write from it."""
        replicas = len(self.members) - 1
        if len(named := {self.primary(node) for node in self.members}) > 1:
            yield f"the Sentinels name different primaries: {sorted(named)}"
        elif (
            self.call(*named, "server", self.login_for("server"), ["SET", "app:x", 1], ["WAIT", replicas, 500])
            < replicas
        ):
            yield "a write does not reach all replicas"

    def login_for(self, kind):
        return [login for login in self.own if kind in login.kinds][-1]


def make_foreign_client(fleet):
    """Its trust is the store's, so that only a node can refuse it."""
    directory = fleet.directory / "foreign"
    shutil.rmtree(directory, ignore_errors=True)
    directory.mkdir()
    client = pki.leaf(pki.authority("another fleet's CA"))
    (directory / "client.crt").write_text(client.pem)
    (directory / "client.key").write_text(client.key_pem())
    (directory / "ca.crt").symlink_to(fleet.store / "ca.crt")
    return directory
