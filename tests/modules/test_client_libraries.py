"""Other people's client libraries, with the rules that the roles compute for the manual's and the examples' users.

GLIDE and redis-py are run. The others are replayed: the tables hold what their sources send.
"""

import contextlib
import re

import glide_sync as glide
import pytest
import redis
import yaml
from valkey.exceptions import NoPermissionError, ResponseError

from ansible_collections.keyfleet.valkey.plugins.module_utils._connection import pairs
from ansible_collections.keyfleet.valkey.plugins.modules.valkey_acl_user import EXAMPLES
from tests.support import cluster, pki
from tests.support.deployments import PASSWORD, USER, computed, denials, grant
from tests.support.replication import ENDS, NAME, WATCHING, Fleet
from tests.support.servers import raw_client, wait_until
from tools.collection import ROOT

HOST = "127.0.0.1"

# Commands are separated by semicolons.
HELLO = "HELLO 2; CLIENT SETNAME a; CLIENT SETINFO LIB-NAME a"
ASKING = f"SENTINEL GET-MASTER-ADDR-BY-NAME {NAME}; SENTINEL SENTINELS {NAME}; SENTINEL REPLICAS {NAME}"
GO_CHANNELS = "+sentinel +slave -sdown +sdown +switch-master +reboot"
TO_A_SENTINEL = {
    "valkey-go": f"CLIENT TRACKING ON OPTIN; {ASKING}; SUBSCRIBE a; UNSUBSCRIBE a; SUBSCRIBE {GO_CHANNELS}",
    "go-redis": f"{ASKING}; SUBSCRIBE +switch-master +replica-reconf-done",
    "Jedis": f"{ASKING}; SUBSCRIBE +switch-master",
    "Lettuce": f"{ASKING}; SENTINEL MASTER {NAME}; SENTINEL SLAVES {NAME}; PSUBSCRIBE a; PUNSUBSCRIBE a; PSUBSCRIBE *",
    "ioredis": f"{ASKING}; SUBSCRIBE +switch-master",
    "node-redis": f"{ASKING}; SENTINEL MASTER {NAME}; PSUBSCRIBE *",
    "StackExchange.Redis": (
        f"CLIENT ID; SENTINEL MASTERS; INFO server; ROLE; PING; {ASKING}; "
        "SUBSCRIBE __Booksleeve_MasterChanged; SUBSCRIBE +switch-master; SUBSCRIBE +sentinel"
    ),
}
TO_A_SERVER = {
    "valkey-go": "CLIENT TRACKING ON OPTIN; ROLE; PING; CLIENT CACHING YES; MULTI; PTTL app:1; GET app:1; EXEC",
    "go-redis": "PING; COMMAND INFO get",
    "Jedis, Lettuce": "PING; SELECT 0; ROLE; INFO replication",
    "ioredis, node-redis": "INFO; ROLE",
    "StackExchange.Redis": "CLIENT ID; INFO replication; INFO server; ECHO a; ROLE",
}
TO_A_CLUSTER = {
    "valkey-go": "CLUSTER SHARDS; READONLY; ASKING",
    "go-redis, Jedis, node-redis": "CLUSTER SLOTS",
    "Lettuce, StackExchange.Redis": "CLUSTER NODES; INFO clients; READWRITE",
    "ioredis": "CLUSTER SLOTS; CLUSTER INFO",
}
NEVER_ON_A_SERVER = "FLUSHALL; KEYS *; CONFIG GET *; ACL LIST; CLIENT LIST; CLIENT KILL ID 1; CLIENT PAUSE 1"
NEVER_ON_A_SENTINEL = (
    f"PUBLISH __sentinel__:hello a; PUBLISH +switch-master a; SENTINEL FAILOVER {NAME}; SENTINEL REMOVE {NAME}; "
    f"SENTINEL RESET *; SENTINEL SET {NAME} quorum 2; SENTINEL MONITOR a {HOST} 1 1; SENTINEL CONFIG GET *; "
    f"SENTINEL FLUSHCONFIG; SENTINEL DEBUG; SENTINEL SIMULATE-FAILURE help; SENTINEL INFO-CACHE {NAME}; "
    f"SENTINEL IS-MASTER-DOWN-BY-ADDR {HOST} 1 0 *; ACL LIST; ACL SETUSER a; CLIENT LIST; CLIENT KILL ID 1; "
    "CLIENT PAUSE 1; SHUTDOWN"
)

each_end = pytest.mark.parametrize("end", ENDS)


def applications(data):
    """Yield the rules, and the key client, of each user that an application could log in as."""
    if isinstance(data, dict) and "rules" in data and data.get("enabled", True) and not data.get("allow_admin"):
        yield {key: data[key] for key in ("rules", "client") if key in data}
    if isinstance(data, (dict, list)):
        for inner in data.values() if isinstance(data, dict) else data:
            yield from applications(inner)


def documented(*more):
    """Return each distinct user, with a place that gives it."""
    texts = [*more, *((path, path.read_text()) for path in ROOT.glob("examples/*/group_vars/*.yml"))]
    # The rules in access.md are those proposed for one client's traffic, and those in server-modules.md need a module.
    special = {ROOT / "docs/access.md", ROOT / "docs/server-modules.md"}
    for page in (ROOT / "README.md", *sorted(set(ROOT.glob("docs/*.md")) - special)):
        texts += [(page, block) for block in re.findall(r"^```ya?ml\n(.*?)^```", page.read_text(), re.M | re.S)]
    found = {str(user): (place, user) for place, text in texts for user in applications(yaml.safe_load(text))}
    assert found
    return list(found.values())


class Application:
    """Connects over mutual TLS. It writes the servers' certificate too, since GLIDE refuses one that is a CA."""

    def __init__(self, directory):
        root = pki.authority("root")
        leaf = pki.leaf(root)
        self.certificate, self.key = directory / "tls.crt", directory / "tls.key"
        self.certificate.write_text(pki.pems(leaf, root))
        self.key.write_text(leaf.key_pem())
        self.login = {"username": USER, "password": PASSWORD, "ssl": True, "ssl_ca_certs": str(self.certificate)}
        self.login |= {"ssl_certfile": str(self.certificate), "ssl_keyfile": str(self.key)}
        self.glide_tls = glide.TlsAdvancedConfiguration(
            root_pem_cacerts=root.pem.encode(), client_cert_pem=leaf.pem.encode(), client_key_pem=self.key.read_bytes()
        )

    def glide(self, node, clustered=False):
        client, configuration, advanced = (
            (
                glide.GlideClusterClient,
                glide.GlideClusterClientConfiguration,
                glide.AdvancedGlideClusterClientConfiguration,
            )
            if clustered
            else (glide.GlideClient, glide.GlideClientConfiguration, glide.AdvancedGlideClientConfiguration)
        )
        return client.create(
            configuration(
                [glide.NodeAddress(HOST, node.port)],
                use_tls=True,
                credentials=glide.ServerCredentials(PASSWORD, USER),
                client_name="a",
                request_timeout=10000,
                advanced_config=advanced(connection_timeout=10000, tls_config=self.glide_tls),
            )
        )

    def replay(self, node, commands):
        """Send commands on one connection, which raises at a refusal, and return it."""
        connection = raw_client(host=HOST, port=node.port, **self.login).connection_pool.make_connection()
        for name, *arguments in map(str.split, f"{HELLO}; {commands}".split(";")):
            connection.send_command(name, *arguments)
            for _ in arguments if name.endswith("SUBSCRIBE") else [name]:
                connection.read_response()
        return connection

    def is_denied(self, node, commands):
        for command in commands.split(";"):
            with pytest.raises(NoPermissionError):
                self.replay(node, command)


def use(client, rules):
    """Do what the rules are meant to allow, in three slots."""
    for key in ("app:1", "app:2", "app:3"):
        if "+@write" in str(rules):
            assert client.set(key, "x")
            assert client.get(key) == b"x"
        else:
            client.get(key)
    if "&app:*" in str(rules):
        client.publish("app:news", "app:news")  # GLIDE takes the channel last, and redis-py first.
    client.close()


def watched(make_server, work, end, servers):
    """Return an application, data servers and a Sentinel that knows them all."""
    fleet = Fleet(make_server, work, end)
    application = Application(work)
    nodes, sentinel = fleet.replicated(servers), fleet.sentinel()
    sentinel.run(quorum=1, **nodes[0].as_primary, **WATCHING)
    grant([sentinel], computed("sentinel", "sentinel", {"client": True}))
    return application, nodes, sentinel


def starts_failover(sentinel):
    with contextlib.suppress(ResponseError):
        return sentinel.call("SENTINEL", "FAILOVER", NAME)


@each_end
def test_libraries_work_with_the_documented_rules_outside_a_cluster(make_server, work, end):
    application, (node,), sentinel = watched(make_server, work, end, 1)
    login = application.login
    for place, user in documented(("valkey_acl_user", EXAMPLES)):
        print(place, rules := user["rules"])
        grant([node], computed("server", "sentinel", user))
        use(application.glide(node), rules)
        use(redis.Redis(HOST, node.port, client_name="a", **login), rules)
        use(redis.Sentinel([(HOST, sentinel.port)], sentinel_kwargs=login, **login).master_for(NAME), rules)
        redis.Redis(HOST, node.port, **login).pipeline().get("app:1").execute()
        for commands in TO_A_SERVER.values():
            application.replay(node, commands).disconnect()
        assert denials([node, sentinel]) == set()
        application.is_denied(node, f"{NEVER_ON_A_SERVER}; SET other:1 x")


@each_end
def test_libraries_work_with_the_documented_rules_in_a_cluster(make_server, work, end):
    application = Application(work)
    nodes = [cluster.Node(make_server, end, work, name, name) for name in "abc"]
    cluster.converge(nodes, replicas=0)
    cluster.wait_healthy(nodes)
    slot = nodes[0].call("CLUSTER", "KEYSLOT", "app:1")
    holder = next(primary[2] for first, last, primary in nodes[0].call("CLUSTER", "SLOTS") if first <= slot <= last)
    owner = next(node for node in nodes if node.call("CLUSTER", "MYID") == holder)
    for place, user in documented():
        print(place, rules := user["rules"])
        grant(nodes, computed("server", "cluster", user))
        use(application.glide(nodes[0], clustered=True), rules)
        use(redis.RedisCluster(HOST, nodes[0].port, **application.login), rules)
        for commands in (*TO_A_SERVER.values(), *TO_A_CLUSTER.values()):
            application.replay(owner, commands).disconnect()
        assert denials(nodes) == set()
        application.is_denied(owner, f"{NEVER_ON_A_SERVER}; CLUSTER FAILOVER; CLUSTER RESET; CLUSTER FORGET a")


@each_end
def test_every_kind_of_subscriber_hears_a_failover_and_none_can_change_a_sentinel(make_server, work, end):
    application, (old, new), sentinel = watched(make_server, work, end, 2)
    subscribers = {library: application.replay(sentinel, commands) for library, commands in TO_A_SENTINEL.items()}
    application.is_denied(sentinel, NEVER_ON_A_SENTINEL)

    # The Sentinel publishes this change too.
    sentinel.call("SENTINEL", "SET", NAME, "auth-pass", WATCHING["auth_password"])
    wait_until(lambda: starts_failover(sentinel), "a replica that the Sentinel can promote")

    for library, connection in subscribers.items():
        while (message := connection.read_response())[-2] != "+switch-master":
            assert WATCHING["auth_password"] not in message[-1]
        assert message[-1] == f"{NAME} {HOST} {old.port} {HOST} {new.port}", library
        connection.disconnect()
    assert new.call("ROLE")[0] == "master"


@pytest.mark.parametrize("mode", ["standalone", "cluster"])
def test_client_adds_no_data_and_nothing_dangerous_and_takes_nothing_away(make_server, work, version, mode):
    node = Fleet(make_server, work, version).node()
    grant([node], computed("server", mode, {"client": True}))
    user = pairs(node.call("ACL", "GETUSER", USER))
    assert (user["keys"], user["channels"], user["selectors"]) == ("", "", [])
    nothing, *rules = user["commands"].split()
    assert nothing == "-@all"
    assert all(re.fullmatch(r"\+[a-z|]+", rule) for rule in rules)
    categories = ("admin", "dangerous", "read", "write", "pubsub", "scripting")
    risky = {command for category in categories for command in node.call("ACL", "CAT", category)}
    assert {each for each in risky if {f"+{each}", f"+{each.partition('|')[0]}"} & set(rules)} == {"info", "role"}

    own = {"rules": "+keys +flushdb +client|list ~app:* (+get ~other:*)", "can": ["KEYS *", "FLUSHDB", "CLIENT LIST"]}
    own["can"] += ["GET other:1", "INFO"]
    grant([node], computed("server", mode, {**own, "client": True, "cannot": ["GET app:1"]}))


def test_the_exporter_reads_a_sentinel_and_can_also_be_given_discovery(make_server, work, version):
    application, _nodes, sentinel = watched(make_server, work, version, 1)
    scraping = f"INFO; SENTINEL MASTERS; SENTINEL CKQUORUM {NAME}"
    grant([sentinel], computed("sentinel", "sentinel", {"profile": "exporter", "sentinel_discovery": True}))
    application.replay(sentinel, f"{scraping}; {TO_A_SENTINEL['Lettuce']}").disconnect()
    application.is_denied(sentinel, NEVER_ON_A_SENTINEL)

    grant([sentinel], computed("sentinel", "sentinel", {"profile": "exporter"}))
    with raw_client(host=HOST, port=sentinel.port, **application.login) as client:
        assert all(client.execute_command(*command.split()) for command in scraping.split(";"))
        for command in f"{NEVER_ON_A_SENTINEL}; SUBSCRIBE +switch-master".split(";"):
            with pytest.raises(NoPermissionError):
                client.execute_command(*command.split())
