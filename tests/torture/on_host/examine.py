"""Runs as root on a host, and prints what is wrong with its server and its Sentinel. It uses none of the collection.

The request, on standard input, has ``ports`` (of TLS) and ``logins`` by kind, and the live ``peers``' addresses.
"""

import json
import re
import shlex
import shutil
import socket
import ssl
import subprocess
import sys
import tempfile
import time
from pathlib import Path

FILES = {"server": Path("/etc/valkey/valkey.conf"), "sentinel": Path("/etc/valkey/sentinel.conf")}
ACCOUNT = {"user": "valkey", "group": "valkey", "extra_groups": []}
PARTS = ("cert", "key")
LINK_ACCOUNTS = ("keyfleet-replication", "keyfleet-sentinel")
# Where each line that names a peer has its address, which its port follows.
PEER_AT = {
    "replicaof": 1,
    "slaveof": 1,
    "sentinel monitor": 3,
    "sentinel known-replica": 3,
    "sentinel known-sentinel": 3,
}


def output(*command):
    return subprocess.run(command, capture_output=True, text=True, timeout=20, check=False).stdout


def directives(kind):
    lines = [line.partition(" ") for line in FILES[kind].read_text().splitlines()]
    wanted = ("aclfile", "tls-", "port", "cluster-port")
    return {name: "".join(shlex.split(value)) for name, _blank, value in lines if name.startswith(wanted)}


def ask(connection, *command):
    words = [word.encode() for word in command]
    connection.sendall(b"*%d\r\n" % len(words) + b"".join(b"$%d\r\n%s\r\n" % (len(word), word) for word in words))
    return connection.recv(200).decode()


def without_peers(kind):
    """Yield the file's lines, with each peer, known by address or as nodeN.test, moved to a closed loopback port."""
    for line in FILES[kind].read_text().splitlines():
        words = line.split()
        at = PEER_AT.get(" ".join(words[:1])) or PEER_AT.get(" ".join(words[:2]))
        if at:
            number = re.findall(r"\d+", words[at])[-1]
            words[at : at + 2] = [f"127.0.0.{number}", "1"]
        # These two act on the file system as soon as they are read.
        if words[:1] not in (["dir"], ["logfile"]):
            yield " ".join(words) if at else line


def copy_files(kind, scratch):
    found = directives(kind)
    own = {"dir": scratch, "pidfile": scratch / "pid", "unixsocket": scratch / "socket", "bind": "127.0.0.1"}
    own.update(daemonize="no", supervised="no")
    own.update({name: spare for name, spare in (("port", 7001), ("tls-port", 7002)) if found.get(name) != "0"})
    if "tls-port" not in found:
        del own["tls-port"]
    if "cluster-port" in found:
        own["cluster-port"] = 7003
    if found.get("aclfile"):
        own["aclfile"] = scratch / "users.acl"
    shutil.chown(scratch, "valkey", "valkey")
    # As the server's account, which has to be able to read them.
    for source, target in ((FILES[kind], "copy.conf"), (found.get("aclfile"), "users.acl")):
        if source:
            subprocess.run(["cp", source, scratch / target], capture_output=True, check=True, **ACCOUNT)
    lines = [*without_peers(kind), *(f"{name} {value}" for name, value in own.items())]
    (scratch / "copy.conf").write_text("\n".join(lines) + "\n")


def try_login(scratch, user, password):
    with socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(10)
        connection.connect(str(scratch / "socket"))
        return ask(connection, *(["AUTH", user, password] if password else ["PING"]))


def start_copy(kind, logins):
    """Yield what is wrong with a start from the instance's files."""
    with tempfile.TemporaryDirectory() as directory:
        scratch = Path(directory)
        try:
            copy_files(kind, scratch)
        except subprocess.CalledProcessError as error:
            yield f"would not start: {error.stderr.decode()}"
            return
        command = ["valkey-server", scratch / "copy.conf", *(["--sentinel"] if kind == "sentinel" else [])]
        with (scratch / "log").open("w") as log:
            process = subprocess.Popen(command, stdout=log, stderr=log, **ACCOUNT)
        try:
            if not comes_up(process, scratch, kind):
                yield f"would not start: {(scratch / 'log').read_text()[-400:]}"
                return
            for name, user, password, valid in logins:
                if try_login(scratch, user, password).startswith("+") != valid:
                    yield f"after a start from its files, would {'refuse' if valid else 'let in'} {name}"
        finally:
            process.kill()
            process.wait()


def comes_up(process, scratch, kind):
    """A server that wants a login says so even while it loads its data, so its log has to tell. A Sentinel has none."""
    deadline = time.monotonic() + 15
    while process.poll() is None and time.monotonic() < deadline:
        try:
            loaded = kind == "sentinel" or "Ready to accept connections" in (scratch / "log").read_text()
            if loaded and try_login(scratch, None, None):
                return True
        except OSError:
            pass
        time.sleep(0.02)
    return False


def loaded_files(kind):
    """A Sentinel's file is only ever edited while it is stopped."""
    if kind == "sentinel":
        return directives(kind)
    words = output("keyfleet-cli", "config", "get", "tls-*-file").split("\n")
    return dict(zip(words[::2], words[1::2]))


def shake_hands(files, peers, ports):
    """Yield the peers that distrust these files, or that they distrust."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.load_verify_locations(files["tls-ca-cert-file"])
    context.load_cert_chain(*(files.get(f"tls-client-{part}-file") or files[f"tls-{part}-file"] for part in PARTS))
    for peer in peers:
        for port in ports:
            try:
                with context.wrap_socket(socket.create_connection((peer, port), 5), server_hostname=peer) as secure:
                    ask(secure, "PING")
            except ssl.SSLEOFError:
                continue
            except ssl.SSLError as error:
                yield f"has no trust with {peer}:{port}: {error.reason}"
            except OSError:
                continue


def refused_links(kind):
    """Yield the failed logins of system accounts by any host since the last look. The controller's are probes."""
    cli = ["keyfleet-cli", *(["--sentinel"] if kind == "sentinel" else [])]
    text = output(*cli, "--json", "acl", "log", "128")
    for entry in json.loads(text) if text.startswith("[") else []:
        source = entry["client-info"].split(" addr=")[1].split(":")[0]
        if entry["reason"] == "auth" and entry["username"] in LINK_ACCOUNTS and not source.endswith(".1"):
            yield f"refused a link: {entry['username']} from {source}, {entry['count']} time(s)"
    output(*cli, "acl", "log", "reset")


def examine(kind, request):
    running = output("systemctl", "is-active", f"valkey-{kind}").strip() == "active"
    # It does not matter whom an instance would let in while not even a reboot starts it.
    due = running or output("systemctl", "is-enabled", f"valkey-{kind}").strip() == "enabled"
    problems = list(start_copy(kind, request["logins"][kind] if due else []))
    if running and shutil.which("keyfleet-cli"):
        problems += refused_links(kind)
        if (files := loaded_files(kind)).get("tls-cert-file"):
            problems += shake_hands(files, request["peers"], request["ports"].values())
    return {"running": running, "problems": problems}


if __name__ == "__main__":
    asked = json.load(sys.stdin)
    print(json.dumps({kind: examine(kind, asked) for kind in asked["ports"] if FILES[kind].exists()}))
