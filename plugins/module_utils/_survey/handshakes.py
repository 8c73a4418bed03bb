"""New TLS connections to a server, and from it to its peers."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from typing import Any

from .._connection import Login
from .._handshake import handshake, local_address


def shake_own(login: Login, values: Mapping[str, str], name: str | None) -> dict[str, Any] | None:
    """Connect to the TLS port: the way this task came in, or from the node with the server's files."""
    if login.tls:
        files = {"ca_file": login.ca_cert, "cert_file": login.client_cert, "key_file": login.client_key}
        return asdict(handshake(login.host, login.port, name=name or login.host, timeout=login.timeout, **files))
    if not login.unix_socket or values.get("tls-port", "0") == "0":
        return None
    host, port = local_address(values.get("bind", "")), int(values["tls-port"])
    return asdict(handshake(host, port, name=name, timeout=login.timeout, **_outgoing_files(values)))


def shake_peers(login: Login, values: Mapping[str, str], peers: Sequence[Mapping[str, Any]]) -> list[dict[str, Any]]:
    """Connect to each peer as the server would. One handshake shows the trust in both directions."""

    def shake(peer: Mapping[str, Any]) -> dict[str, Any]:
        seen = handshake(
            peer["host"], peer["port"], name=peer["host"], timeout=login.timeout, **_outgoing_files(values)
        )
        return {**peer, **asdict(seen)}

    # Side by side, so that a firewall that drops packets costs one timeout and not one for each peer.
    with ThreadPoolExecutor(max_workers=32) as pool:
        return list(pool.map(shake, peers))


def _outgoing_files(values: Mapping[str, str]) -> dict[str, str | None]:
    prefix = "tls-client" if values.get("tls-client-cert-file") else "tls"
    return {
        "ca_file": values.get("tls-ca-cert-file"),
        "cert_file": values.get(f"{prefix}-cert-file"),
        "key_file": values.get(f"{prefix}-key-file"),
    }
