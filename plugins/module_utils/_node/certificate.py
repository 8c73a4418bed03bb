"""The operator's own certificate, for a server without a unix socket. It depends on no CA and is kept for good."""

from __future__ import annotations

import os
import re
from datetime import datetime, timedelta, timezone
from pathlib import Path

from .._files import read_bytes
from .footprint import Footprint
from .record import CERTIFICATE_FILE, KEY_FILE

_WHOLE = re.compile(r"-----END [A-Z ]+-----")
# Fixed, as a start by a clock that is ahead would lock the operator out once that is corrected.
_START = datetime(2000, 1, 1, tzinfo=timezone.utc)
_LIFE = timedelta(days=36525)


def keep_certificate(footprint: Footprint, home: Path) -> None:
    """Make the pair unless it is there whole. The certificate is written last, so it is never without its key."""
    paths = home / KEY_FILE, home / CERTIFICATE_FILE
    texts = [(read_bytes(path) or b"").decode(errors="replace") for path in paths]
    if not all(map(_WHOLE.search, texts)):
        footprint.no_file(home / CERTIFICATE_FILE)
        texts = ["new", "new"] if footprint.check_mode else _make_pair()
    for path, text in zip(paths, texts):
        footprint.own_file(path, text, 0o600)


def _make_pair() -> list[str]:
    """It can sign nothing and serve nobody, and has no CN or URI that a server could take for a user."""
    # Imported late, so that other runs do not pay for the cryptography library.
    from .._crypto import hashes, oid, require_cryptography, x509
    from .._pki.certificates import current_time, encode_certificates
    from .._pki.keys import KEY_TYPES, encode_key, generate_key

    require_cryptography()
    key, now = generate_key(KEY_TYPES[0]), current_time()
    # OpenSSL looks trusted certificates up by subject, so no other may share it.
    name = x509.Name([x509.NameAttribute(oid.NameOID.ORGANIZATIONAL_UNIT_NAME, f"operator {os.urandom(8).hex()}")])
    serial = x509.random_serial_number()
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), serial, _START, now + _LIFE)
        .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
        .add_extension(x509.ExtendedKeyUsage([oid.ExtendedKeyUsageOID.CLIENT_AUTH]), critical=False)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
        .sign(key, hashes.SHA256())
    )
    return [encode_key(key).decode(), encode_certificates([certificate]).decode()]
