"""Learning whether a port refuses a revoked certificate, without holding its key.

A made-up certificate names the revoked intermediate CA as its issuer, and has a false signature. OpenSSL looks at the
marks before the signatures, and its TLS alert tells which of the two it has objected to.
"""

from __future__ import annotations

import socket
import ssl
import tempfile
from datetime import timedelta

from .._crypto import x509
from .._errors import KeyfleetError
from .._pki.certificates import current_time, encode_certificates
from .._pki.issuing import Profile, Signer
from .._pki.keys import encode_key, generate_key

_MARKED = "ALERT_BAD_CERTIFICATE"
_ROOT_NOT_TRUSTED = "ALERT_UNKNOWN_CA"
_ONLY_THE_SIGNATURE = "ALERT_DECRYPT_ERROR"


def accepts(host: str, port: int, intermediate: x509.Certificate, timeout: float) -> bool:
    """Return whether a port that asks for certificates would accept the real one under that CA."""
    context, reason = _context_under(intermediate), "closed without an alert"
    try:
        with context.wrap_socket(socket.create_connection((host, port), timeout)) as connection:
            # Under TLS 1.3 the alert follows the handshake. Sending something first could fail before it is read.
            connection.recv(1)
    except OSError as error:
        reason = getattr(error, "reason", None) or error.strerror or str(error)
    if not reason.endswith((_MARKED, _ROOT_NOT_TRUSTED, _ONLY_THE_SIGNATURE)):
        raise KeyfleetError(f"A test handshake on port {port} proved nothing ({reason}). Look at the server's log.")
    return reason.endswith(_ONLY_THE_SIGNATURE)


def _context_under(intermediate: x509.Certificate) -> ssl.SSLContext:
    key, profile = generate_key("ecdsa-p256"), Profile("keyfleet", "probe", "client", [], timedelta(hours=1))
    made_up = Signer([intermediate], key).sign(key.public_key(), profile, current_time())
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    with tempfile.NamedTemporaryFile() as file:
        file.write(encode_certificates([made_up, intermediate]) + encode_key(key))
        file.flush()
        context.load_cert_chain(file.name)
    return context
