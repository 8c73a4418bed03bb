"""Fresh TLS handshakes, with the standard library alone. A link that is already open proves nothing."""

from __future__ import annotations

import hashlib
import socket
import ssl
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

_WILDCARDS = {"*": "127.0.0.1", "0.0.0.0": "127.0.0.1", "::*": "::1", "::": "::1"}
_X509_V_ERR_CERT_HAS_EXPIRED = 10


@dataclass(frozen=True)
class Handshake:
    """What one new connection showed."""

    certificate: bytes | None = field(repr=False)
    """The server's certificate in DER, if the handshake got that far."""
    problem: str | None = None
    distrust: str | None = None
    """Whose certificate was rejected, where that was the problem: ``server`` or ``client``."""
    expired: bool = False
    """Whether the server's certificate, or a CA above it, was rejected because it has expired."""

    @property
    def served(self) -> str | None:
        """The SHA-256 fingerprint of the server's certificate, in lower-case hex."""
        return hashlib.sha256(self.certificate).hexdigest() if self.certificate else None

    def describe(self) -> dict[str, str | bool | None]:
        return {"served": self.served, "problem": self.problem, "distrust": self.distrust, "expired": self.expired}


def local_address(bind: str) -> str:
    """Return an address at which a server with this ``bind`` value is reached from its own machine."""
    words = bind.split() or ["*"]
    certain = [word for word in words if not word.startswith("-")] or [words[0].lstrip("-")]
    addresses = [_WILDCARDS.get(word, word) for word in certain]
    # Protected mode lets only loopback in.
    return next((address for address in addresses if address in _WILDCARDS.values()), addresses[0])


def outgoing_files(values: Mapping[str, str]) -> dict[str, str | None]:
    """Return what a server with these directives connects to its peers with, as options of ``handshake``."""
    prefix = "tls-client" if values.get("tls-client-cert-file") else "tls"
    names = {"ca_file": "tls-ca-cert-file", "cert_file": f"{prefix}-cert-file", "key_file": f"{prefix}-key-file"}
    directory = Path(values.get("dir", ""))
    files = {option: str(directory / values[name]) if values.get(name) else None for option, name in names.items()}
    return {**files, "key_password": values.get(f"{prefix}-key-file-pass")}


def own_handshake(values: Mapping[str, str], timeout: float, **options: str | None) -> Handshake | None:
    """Connect to the TLS port of this host's server, if it has one, as it would itself but for ``options``."""
    port = int(values.get("tls-port", "0"))
    host = local_address(values.get("bind", ""))
    return handshake(host, port, timeout=timeout, **{**outgoing_files(values), **options}) if port else None


def handshake(
    host: str,
    port: int,
    *,
    ca_file: str | None = None,
    name: str | None = None,
    cert_file: str | None = None,
    key_file: str | None = None,
    key_password: str | None = None,
    timeout: float = 5.0,
) -> Handshake:
    """Connect, verifying the server against ``ca_file`` and ``name`` where they are given.

    Under TLS 1.3 a client certificate is refused only after the handshake, so a PING follows; any reply, NOAUTH
    included, shows that it was accepted.
    """
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = bool(ca_file and name)
    context.verify_mode = ssl.CERT_REQUIRED if ca_file else ssl.CERT_NONE
    try:
        if ca_file:
            context.load_verify_locations(ca_file)
        if cert_file:
            context.load_cert_chain(cert_file, key_file, password=key_password or "")
    except OSError as error:
        return Handshake(None, f"this side's TLS files cannot be loaded ({_reason(error)})")
    served = None
    try:
        with context.wrap_socket(socket.create_connection((host, port), timeout), server_hostname=name) as connection:
            served = connection.getpeercert(binary_form=True)
            connection.sendall(b"PING\r\n")
            if not connection.recv(256):
                raise ConnectionResetError(0, "closed without a reply")
    except ssl.SSLCertVerificationError as error:
        expired = error.verify_code == _X509_V_ERR_CERT_HAS_EXPIRED
        return Handshake(None, f"its certificate was rejected ({error.verify_message})", "server", expired)
    except OSError as error:
        reason = _reason(error)
        if not isinstance(error, socket.timeout) and (served or "UNKNOWN_CA" in reason or "CERTIFICATE" in reason):
            return Handshake(served, f"it rejected the client certificate ({reason})", "client")
        return Handshake(served, reason)
    return Handshake(served)


def _reason(error: OSError) -> str:
    return getattr(error, "reason", None) or error.strerror or str(error)
