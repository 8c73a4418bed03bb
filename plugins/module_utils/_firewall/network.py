"""The addresses that names have on this host, and those from which it is called. Needs only the standard library."""

from __future__ import annotations

import contextlib
import ipaddress
import socket
import sys
import threading
import time
from collections.abc import Collection, Mapping

from .._processes import read_text
from .observed import Callers

_ESTABLISHED = "01"
_SECONDS_FOR_NAMES = 20
_THREADS = 16


def resolve(names: Mapping[str, str]) -> dict[str, list[str]]:
    """Return the addresses of each value by its key. A resolver has no timeout, so it is asked in threads."""
    waiting, found = list(set(names.values())), {}

    def work() -> None:
        with contextlib.suppress(IndexError):
            while True:
                name = waiting.pop()
                found[name] = _addresses_of(name)

    threads = [threading.Thread(target=work, daemon=True) for _name in waiting[:_THREADS]]
    deadline = time.monotonic() + _SECONDS_FOR_NAMES
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join(max(0, deadline - time.monotonic()))
    return {key: found[name] for key, name in names.items() if found.get(name)}


def _addresses_of(name: str) -> list[str]:
    try:
        answers = socket.getaddrinfo(name, None, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        return []
    return sorted({str(_plain(str(answer[4][0]).partition("%")[0])) for answer in answers})


def callers(ports: Collection[int]) -> list[Callers]:
    return parse_callers(read_text("/proc/net/tcp") + read_text("/proc/net/tcp6"), ports)


def parse_callers(sockets: str, ports: Collection[int]) -> list[Callers]:
    """A connection from one of the machine's own addresses passes the firewall, and is left out."""
    rows = [row for row in map(str.split, sockets.splitlines()) if row[3:4] == [_ESTABLISHED]]
    ends = {(*row[1].split(":"), row[2].partition(":")[0]) for row in rows}
    own = set(map(_decode, {local for local, _port, _remote in ends}))
    found: dict[int, set[str]] = {}
    for _local, port, remote in ends:
        if int(port, 16) in ports and (address := _decode(remote)) not in own and not address.is_loopback:
            found.setdefault(int(port, 16), set()).add(str(address))
    return [Callers(port, sorted(addresses)) for port, addresses in sorted(found.items())]


def _decode(text: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address:
    """The kernel prints an address as words of 32 bits, in the machine's byte order."""
    words = (int(text[start : start + 8], 16) for start in range(0, len(text), 8))
    return _plain(b"".join(word.to_bytes(4, sys.byteorder) for word in words))


def _plain(given: str | bytes) -> ipaddress.IPv4Address | ipaddress.IPv6Address:
    address = ipaddress.ip_address(given)
    return (isinstance(address, ipaddress.IPv6Address) and address.ipv4_mapped) or address
