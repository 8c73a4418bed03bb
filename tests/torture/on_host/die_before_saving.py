"""Imported by a host's Python while it is planted: ends one module between a live change and its save."""

import os
import re
import signal
import socket
import ssl
import sys
from pathlib import Path

EVIDENCE = Path("/run/died-before-saving")


def commands(*names):
    """Match the start of any of these commands in RESP."""
    spelt = ("".join(rf"\$\d+\r\n{word}\r\n" for word in name.split()) for name in names)
    return re.compile(rf"\*\d+\r\n({'|'.join(spelt)})".encode(), re.I)


CHANGE = commands("ACL SETUSER", "ACL DELUSER", "CONFIG SET", "REPLICAOF", "SENTINEL SET", "SENTINEL CONFIG SET")
SAVE = commands("ACL SAVE", "CONFIG REWRITE", "SENTINEL FLUSHCONFIG")
changes = []


def words(match):
    return b" ".join(match[1].split()[1::2]).decode()


def die_before(save):
    if changes and not EVIDENCE.exists():
        EVIDENCE.write_text(f"between {changes[-1]} and {save}")
        os.kill(os.getpid(), signal.SIGKILL)


def watch(kind):
    send = kind.sendall

    def sendall(self, data, *flags):
        data = bytes(data)
        save = SAVE.search(data)
        cut = save.start() if save else len(data)
        changes.extend(map(words, CHANGE.finditer(data[:cut])))
        send(self, data[:cut], *flags)
        if save:
            die_before(words(save))
            send(self, data[cut:], *flags)

    kind.sendall = sendall


def on_event(event, arguments):
    if event == "os.rename" and str(arguments[1]).startswith("/etc/valkey/"):
        die_before(f"the rename to {arguments[1]}")


watch(socket.socket)
watch(ssl.SSLSocket)
sys.addaudithook(on_event)
