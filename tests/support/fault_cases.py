"""The changing calls that faults are put into. Each sets a Scene up."""

import json
import os
import ssl

import pytest
import valkey

from ansible_collections.keyfleet.valkey.plugins.module_utils._connection import pairs, parse_info
from tests.support.modules import run
from tests.support.node import Node
from tests.support.pki import NAMES, mode, sha, sign, write_certificate
from tests.support.servers import free_port, raw_client, wait_until

ADMIN = {"login_user": "admin", "login_password": "admin-secret"}
USERS = "user default off\nuser admin on >admin-secret ~* &* +@all\nuser app on >old +ping\nuser gone on >gone +ping\n"


def logs_in(server, name, password):
    assert server.call("PING", username=name, password=password) == "PONG"


def shut_out(server, name=None, password=None):
    with pytest.raises(valkey.AuthenticationError):
        server.call("PING", username=name, password=password)


def _users(scene, server):
    users = [{"name": "app", "rules": "+ping", "passwords": ["old", "new"]}, {"name": "gone", "state": "absent"}]
    scene.module, scene.options = "valkey_acl_user", {**server.login, **ADMIN, "users": users}
    scene.usable = lambda: (logs_in(server, "app", "old"), logs_in(server, "admin", "admin-secret"), shut_out(server))
    scene.done = lambda: (logs_in(server, "app", "new"), shut_out(server, "gone", "gone"))


def users_in_an_acl_file(scene):
    (scene.work / "users.acl").write_text(USERS)
    _users(scene, scene.server(extra=f"aclfile {scene.work}/users.acl\n").start())


def users_in_lines(scene):
    _users(scene, scene.server(extra=USERS).start())


def users_of_a_sentinel(scene):
    _users(scene, scene.server(extra=USERS, arguments=["--sentinel"]).start())


def users_with_a_lost_acl_file(scene):
    users_in_an_acl_file(scene)
    (scene.work / "users.acl").unlink()


def overlap(scene):
    users_in_an_acl_file(scene)
    path = scene.options["overlaps_file"] = scene.work / "overlaps.json"
    scene.done = lambda: _equal(list(json.loads(path.read_text())["since"]), ["app"])


def trial(scene):
    server = scene.server(extra=USERS.replace(">old", ">old >new")).start()
    users = [{"name": "app", "keep_hashes": [sha("new")]}]
    scene.module, scene.options = (
        "valkey_acl_rotation",
        {**server.login, **ADMIN, "users": users, "watch_seconds": 0.01},
    )

    def usable():
        wait_until(lambda: len(as_admin(server, "ACL", "GETUSER", "app")[3]) == 2, "the old password", 5)
        logs_in(server, "app", "old")

    scene.usable = usable


def as_admin(server, *command):
    return server.call(*command, username="admin", password="admin-secret")


def _equal(found, expected):
    assert found == expected


def tls_lines(scene):
    write_certificate(scene.work)
    files = {"cert": "tls.crt", "key": "tls.key", "ca-cert": "tls.crt"}
    return "".join(f"tls-{kind}-file {scene.work / name}\n" for kind, name in files.items())


def _answers_tls(scene, port):
    files = {"ssl_ca_certs": "tls.crt", "ssl_certfile": "tls.crt", "ssl_keyfile": "tls.key"}
    with raw_client(port=port, ssl=True, **{key: scene.work / name for key, name in files.items()}) as client:
        assert client.execute_command("PING") == "PONG"


def settings_with_tls(scene):
    server, port = scene.server().start(), free_port()
    scene.module = "valkey_config"
    scene.options = {**server.login, "path": server.conf, "content": tls_lines(scene), "settings": {"tls-port": port}}
    scene.usable = lambda: server.call("PING")
    scene.done = lambda: _answers_tls(scene, port)


def _transport(scene, stage, extra):
    port, content = free_port(), tls_lines(scene)
    server = scene.server(extra=extra and f"{content}tls-port {port}\n{extra}").start()
    ports = {"plain_port": server.port, "tls_port": port}
    scene.module = "valkey_transport"
    scene.options = {**server.login, "path": server.conf, "stage": stage, "content": content, **ports}
    scene.done = lambda: _answers_tls(scene, port)
    return server


def transport_added(scene):
    server = _transport(scene, "added", "")
    scene.usable = lambda: raw_client(port=server.port).execute_command("PING")


def transport_removed(scene):
    server = _transport(scene, "removed", "tls-replication yes\n")
    scene.usable, scene.done = scene.done, lambda: _equal(server.call("CONFIG", "GET", "port")[1], "0")


def replica_joins(scene):
    primary = scene.server(extra=f"{USERS}repl-diskless-sync-delay 0\n").start()
    as_admin(primary, "SET", "key", "value")
    server = scene.server().start()
    link = {"primary_user": "admin", "primary_password": "admin-secret", "primary_host": "127.0.0.1"}
    scene.module = "valkey_replica"
    scene.options = {**server.login, "path": server.conf, "primary_port": primary.port, **link}
    scene.usable = lambda: _equal(as_admin(primary, "GET", "key"), "value")
    scene.done = lambda: _equal(parse_info(server.call("INFO"))["master_port"], str(primary.port))


def sentinel_running(scene):
    watch = f"sentinel monitor cache 127.0.0.1 {free_port()} 2\n"
    server = scene.server(extra=watch, arguments=["--sentinel"]).start()
    scene.module = "valkey_sentinel"
    scene.options = {**server.login, "path": server.conf, "name": "cache", "quorum": 3, "announce_port": 7}
    scene.usable = lambda: server.call("SENTINEL", "MASTER", "cache")

    def done():
        assert pairs(server.call("SENTINEL", "MASTER", "cache"))["quorum"] == "3"
        assert server.call("SENTINEL", "CONFIG", "GET", "announce-port")[1] == "7"

    scene.done = done


def stock_monitor_dropped(scene):
    """As after a SENTINEL REMOVE that could not be saved."""
    server = scene.server(arguments=["--sentinel"]).start()
    server.conf.write_text(f"{server.conf.read_text()}sentinel monitor mymaster 127.0.0.1 6379 2\n")
    scene.module, scene.options = "valkey_sentinel", {**server.login, "path": server.conf, "name": "cache"}
    scene.done = lambda: _equal("mymaster" in server.conf.read_text(), False)


def sentinel_stopped(scene):
    server = scene.server(arguments=["--sentinel"])
    scene.module, scene.options = (
        "valkey_sentinel",
        {**server.login, "path": server.conf, "name": "a", "announce_port": 7},
    )
    scene.usable = lambda: server.start().kill()
    scene.done = lambda: _equal(server.conf.read_text().count("announce-port 7"), 1)


def make_node(scene):
    node = Node(scene.server(), scene.work)
    node.options["acl_file"] = node.acl
    node.server.conf.write_text(f"{node.server.conf.read_text()}aclfile {node.acl}\n")
    scene.module, scene.options = "valkey_node", node.options
    return node


def node_first_run(scene):
    node = make_node(scene)
    log = scene.work / "var" / "log" / "server.log"
    scene.options["log_file"] = log

    def done():
        assert [mode(path) for path in (log.parent.parent, log.parent, node.home)] == [0o755, 0o750, 0o700]
        node.server.start()
        node.call("PING")
        shut_out(node.server)
        node.server.kill()

    def finish():
        node.run()
        assert not list(scene.work.rglob("*.tmp"))
        assert not node.run()["changed"]
        done()

    scene.finish, scene.restart = finish, lambda: None


def _operator(scene, step, *earlier):
    node = make_node(scene)
    node.run()
    node.server.start()
    for each in earlier:
        node.run(operator_step=each)
    scene.options = {**node.options, "operator_step": step}
    scene.usable = lambda: (node.call("PING"), shut_out(node.server))
    scene.done = lambda: _equal(len(node.hashes()), 2 if step in ("add", "switch") else 1)


def operator_add(scene):
    _operator(scene, "add")


def operator_abort(scene):
    _operator(scene, "abort", "add", "switch")


def node_settles(scene):
    node = Node(scene.server(extra=USERS).start(), scene.work, **ADMIN)
    node.run()
    scene.module, scene.options = "valkey_node", {**node.options, "acl_file": node.acl, "settle": True}
    scene.usable = lambda: (node.call("PING"), logs_in(node.server, "app", "old"), shut_out(node.server))
    scene.done = lambda: _equal(node.server.conf.read_text().count("\nuser "), 0)


def make_store(scene):
    return run("valkey_tls_pki", path=scene.work / "store", create=True)


def is_pair(certificate, key):
    ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(certificate, key)


def request(scene, trust, **options):
    """Return the options that install a new certificate."""
    options = {"path": scene.work / "tls", "names": NAMES, "trust": trust, **options}
    csr = run("valkey_tls_node", **options)["csr"]
    return {**options, "certificate": sign(scene.work / "store", csr, names=options["names"])}


def certificate_renewed(scene):
    trust = make_store(scene)["trust"]
    oldest, used = (run("valkey_tls_node", **request(scene, trust, names=[name]))["files"] for name in ("a", "b"))
    scene.module, scene.options = "valkey_tls_node", request(scene, trust)
    scene.usable = lambda: is_pair(used["certificate"], used["key"])

    def done():
        is_pair(scene.work / "tls/node.crt", scene.work / "tls/node.key")
        assert len(list(scene.work.glob("tls/*.key"))) == 3
        assert not os.path.lexists(oldest["key"])

    scene.done = done


def store_created(scene):
    store, bundle, seen = scene.work / "store", scene.work / "bundle", set()
    orders = [{"name": "app", "usage": "client", "dest": bundle}]
    scene.module, scene.options = "valkey_tls_pki", {"path": store, "create": True, "certificates": orders}

    def usable():
        for directory in (store, bundle):
            if any(b"PRIVATE" in path.read_bytes() for path in directory.glob("*")):
                assert (directory / ".gitignore").read_text().endswith("\n*\n")
        if (store / "ca.json").exists():
            seen.add((store / "ca.json").read_bytes())
        assert len(seen) <= 1

    scene.usable = usable
    scene.done = lambda: is_pair(bundle / "client.crt", bundle / "client.key")


def bundle_renewed(scene):
    store_created(scene)
    run(scene.module, **scene.options)
    scene.options["certificates"][0]["names"] = ["other"]


def ca_added(scene):
    store, first = scene.work / "store", make_store(scene)["ca"]["fingerprint"]
    scene.module, scene.options = "valkey_tls_pki", {"path": store, "step": "add"}
    scene.usable = lambda: _equal(run(scene.module, check=True, path=store)["ca"]["fingerprint"], first)
    scene.done = lambda: _equal((store / "ca.crt").read_text().count("BEGIN"), 2)


def password_added(scene):
    make_store(scene)
    app = {"path": scene.work / "store", "name": "app"}
    first = run("valkey_secret", **app, generate=True)["password"]
    scene.module, scene.options = "valkey_secret", {**app, "step": "add"}
    scene.usable = lambda: _equal(run(scene.module, check=True, **app)["password"], first)
    scene.done = lambda: _equal(run(scene.module, **app)["rotations"]["app"]["stage"], "added")
