"""New TLS connections to a server, and from it to its peers."""

from __future__ import annotations

import ssl
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

from .._connection import Login
from .._crypto import HAS_CRYPTOGRAPHY
from .._files import read_bytes
from .._handshake import Handshake, handshake, outgoing_files, own_handshake
from .._pki.certificates import names_of, parse_certificates
from .._pki.manifest import installed


def handshake_with_itself(login: Login, values: Mapping[str, str], name: str | None) -> dict[str, Any] | None:
    """Connect to the TLS port: from the node with the server's files, or else the way this task came in."""
    if login.unix_socket or login.by_file:
        seen = own_handshake(values, login.timeout, name=name)
        return seen.describe() if seen else None
    if not login.tls:
        return None
    files = {"ca_file": login.ca_cert, "cert_file": login.client_cert, "key_file": login.client_key}
    return handshake(login.host, login.port, name=name or login.host, timeout=login.timeout, **files).describe()


def handshake_with_staged(login: Login, values: Mapping[str, str], directory: str | None) -> dict[str, Any] | None:
    """Show the certificate of another directory to this server, to learn whether it is trusted."""
    shown = _staged_pair(directory)
    seen = own_handshake(values, login.timeout, ca_file=None, **shown) if shown else None
    return seen.describe() if seen else None


def _staged_pair(directory: str | None) -> dict[str, Any]:
    files = ((installed(directory) if directory else None) or {}).get("files", {})
    prefix = "client_" if files.get("client_certificate") else ""
    if not files.get(f"{prefix}certificate"):
        return {}
    return {"cert_file": files[f"{prefix}certificate"], "key_file": files[f"{prefix}key"], "key_password": None}


def handshake_with_peers(
    login: Login, values: Mapping[str, str], peers: Sequence[Mapping[str, Any]], probe_dir: str | None
) -> list[dict[str, Any]]:
    """Connect to each peer as the server would, and tell the trust in each direction."""
    if not peers:
        return []
    files, staged = outgoing_files(values), _staged_pair(probe_dir)
    own_issuer = _issuer(read_bytes(Path(files["cert_file"])) if files["cert_file"] else None)

    def check(peer: Mapping[str, Any]) -> dict[str, Any]:
        probe = handshake(peer["host"], peer["port"], timeout=login.timeout, **staged).describe() if staged else None
        checked = _check_peer(peer["host"], peer["port"], files, login.timeout)
        return {**peer, **checked, "own_issuer": own_issuer, "probe": probe}

    # Side by side, so that a firewall that drops packets costs one timeout and not one for each peer.
    with ThreadPoolExecutor(max_workers=32) as pool:
        return list(pool.map(check, peers))


def _check_peer(host: str, port: int, files: Mapping[str, str | None], timeout: float) -> dict[str, Any]:
    """Rejecting the server ends a handshake before it has checked our certificate, so each retry verifies less."""
    attempt = partial(handshake, host, port, timeout=timeout, **files)
    strict = attempt(name=host)
    unnamed = attempt() if strict.distrust == "server" else strict
    blind = attempt(ca_file=None) if unnamed.distrust == "server" else unnamed
    pem = ssl.DER_cert_to_PEM_cert(blind.certificate).encode() if blind.certificate else None
    trusts = unnamed.distrust != "server" if _answered(unnamed) else None
    return {
        **strict.describe(),
        "trusts_peer": trusts,
        "trusted_by_peer": blind.distrust != "client" if _answered(blind) else None,
        "name_matches": strict.distrust != "server" if trusts and files["ca_file"] else _names(pem, host),
        "peer_issuer": _issuer(pem),
    }


def _answered(seen: Handshake) -> bool:
    return seen.problem is None or seen.distrust is not None


def _issuer(pem: bytes | None) -> str | None:
    certificates = parse_certificates(pem) if HAS_CRYPTOGRAPHY else []
    return certificates[0].issuer.rfc4514_string() if certificates else None


def _names(pem: bytes | None, host: str) -> bool | None:
    certificates = parse_certificates(pem) if HAS_CRYPTOGRAPHY else []
    spellings = {host.lower(), f"*.{host.lower().partition('.')[2]}"}
    return not spellings.isdisjoint(names_of(certificates[0])) if certificates else None
