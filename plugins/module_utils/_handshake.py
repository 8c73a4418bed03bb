"""Fresh TLS handshakes, with the standard library alone. A link that is already open proves nothing."""

from __future__ import annotations

import hashlib
import socket
import ssl
from dataclasses import dataclass


@dataclass(frozen=True)
class Handshake:
    """What one new connection showed."""

    served: str | None
    """The SHA-256 fingerprint of the server's certificate, in lower-case hex, if the handshake got that far."""
    problem: str | None = None
    distrust: str | None = None
    """Whose certificate was rejected, where that was the problem: ``server`` or ``client``."""


def local_address(bind: str) -> str:
    """Return an address at which a server with this ``bind`` value is reached from its own machine."""
    words = bind.split() or ["*"]
    address = next((word for word in words if not word.startswith("-")), words[0]).lstrip("-")
    return {"*": "127.0.0.1", "0.0.0.0": "127.0.0.1", "::*": "::1", "::": "::1"}.get(address, address)


def handshake(
    host: str,
    port: int,
    *,
    ca_file: str | None = None,
    name: str | None = None,
    cert_file: str | None = None,
    key_file: str | None = None,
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
            context.load_cert_chain(cert_file, key_file, password="")
    except OSError as error:
        return Handshake(None, f"this side's TLS files cannot be loaded ({_reason(error)})")
    served = None
    try:
        with context.wrap_socket(socket.create_connection((host, port), timeout), server_hostname=name) as connection:
            served = hashlib.sha256(connection.getpeercert(binary_form=True) or b"").hexdigest()
            connection.sendall(b"PING\r\n")
            if not connection.recv(256):
                raise ConnectionResetError(0, "closed without a reply")
    except ssl.SSLCertVerificationError as error:
        return Handshake(None, f"its certificate was rejected ({error.verify_message})", "server")
    except OSError as error:
        reason = _reason(error)
        if not isinstance(error, socket.timeout) and (served or "UNKNOWN_CA" in reason or "CERTIFICATE" in reason):
            return Handshake(served, f"it rejected the client certificate ({reason})", "client")
        return Handshake(served, reason)
    return Handshake(served)


def _reason(error: OSError) -> str:
    return getattr(error, "reason", None) or error.strerror or str(error)
