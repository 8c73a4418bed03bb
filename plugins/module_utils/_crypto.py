"""The one import of cryptography, guarded so that every file can be imported on a host without it."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ._errors import KeyfleetError

OLDEST_RELEASE = 36

try:
    import cryptography
    from cryptography import exceptions, fernet, x509
    from cryptography.hazmat.primitives import hashes, serialization
    from cryptography.hazmat.primitives.asymmetric import ec, ed25519, padding, rsa
    from cryptography.hazmat.primitives.kdf import pbkdf2, scrypt
    from cryptography.hazmat.primitives.serialization import pkcs12
    from cryptography.x509 import oid
except ImportError:
    HAS_CRYPTOGRAPHY = False
    if not TYPE_CHECKING:
        ec = ed25519 = exceptions = fernet = hashes = oid = padding = rsa = scrypt = serialization = x509 = None
        pbkdf2 = pkcs12 = None
else:
    HAS_CRYPTOGRAPHY = int(cryptography.__version__.partition(".")[0]) >= OLDEST_RELEASE

__all__ = [
    "HAS_CRYPTOGRAPHY",
    "ec",
    "ed25519",
    "exceptions",
    "fernet",
    "hashes",
    "oid",
    "padding",
    "pbkdf2",
    "pkcs12",
    "read_pkcs7",
    "require_cryptography",
    "rsa",
    "scrypt",
    "serialization",
    "x509",
]


def require_cryptography() -> None:
    """Fail, saying what to install, unless the names above can be used."""
    if not HAS_CRYPTOGRAPHY:
        raise KeyfleetError(
            f"This host lacks the Python library 'cryptography', release {OLDEST_RELEASE} or later. Install it for the "
            "interpreter that Ansible uses (the package python3-cryptography)."
        )


def read_pkcs7(der: bytes) -> list[x509.Certificate]:
    """Imported only here, as it imports much of the package ``email``, which would slow every inspection."""
    from cryptography.hazmat.primitives.serialization import pkcs7

    return pkcs7.load_der_pkcs7_certificates(der)
