"""Making, reading and comparing keys."""

from __future__ import annotations

import hashlib
from typing import TYPE_CHECKING, Union

from .._crypto import ec, ed25519, exceptions, rsa, serialization

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.asymmetric.types import PublicKeyTypes

    PrivateKey = Union[ec.EllipticCurvePrivateKey, rsa.RSAPrivateKey, ed25519.Ed25519PrivateKey]

KEY_TYPES = ("ecdsa-p256", "rsa-2048", "rsa-3072", "rsa-4096")
SOUND_TYPES = "ECDSA (P-256, P-384, P-521), Ed25519, or RSA from 2048 bits"

_CURVES = {"secp256r1": "ecdsa-p256", "secp384r1": "ecdsa-p384", "secp521r1": "ecdsa-p521"}
_SMALLEST_RSA = 2048


def generate_key(key_type: str) -> PrivateKey:
    """Return a new key of one of KEY_TYPES."""
    if key_type == "ecdsa-p256":
        return ec.generate_private_key(ec.SECP256R1())
    return rsa.generate_private_key(public_exponent=65537, key_size=int(key_type.removeprefix("rsa-")))


def encode_key(key: PrivateKey) -> bytes:
    """Return a key as unencrypted PKCS#8 PEM."""
    return key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )


def parse_key(pem: bytes | None) -> PrivateKey | None:
    """Return the unencrypted key in a PEM text, or None if it holds none of a sound type."""
    try:
        key = serialization.load_pem_private_key(pem or b"", password=None)
    except (ValueError, TypeError, exceptions.UnsupportedAlgorithm):
        return None
    return usable(key)


def usable(key: object) -> PrivateKey | None:
    """Return a private key if it is of a sound type."""
    if isinstance(key, (ec.EllipticCurvePrivateKey, rsa.RSAPrivateKey, ed25519.Ed25519PrivateKey)):
        return key if type_of(key.public_key()) else None
    return None


def type_of(key: PublicKeyTypes) -> str | None:
    """Return the name of a key's type, or None for one that is too weak or that TLS clients do not take."""
    if isinstance(key, ec.EllipticCurvePublicKey):
        return _CURVES.get(key.curve.name)
    if isinstance(key, rsa.RSAPublicKey):
        return f"rsa-{key.key_size}" if key.key_size >= _SMALLEST_RSA else None
    return "ed25519" if isinstance(key, ed25519.Ed25519PublicKey) else None


def same_key(first: PublicKeyTypes, second: PublicKeyTypes) -> bool:
    """Return whether two public keys are equal; older releases of cryptography compare them by identity."""
    return key_fingerprint(first) == key_fingerprint(second)


def key_fingerprint(key: PublicKeyTypes) -> str:
    encoded = key.public_bytes(serialization.Encoding.DER, serialization.PublicFormat.SubjectPublicKeyInfo)
    return hashlib.sha256(encoded).hexdigest()
