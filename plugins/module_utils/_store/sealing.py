"""Encryption under a passphrase, by cryptography's recipe: scrypt or PBKDF2 derives a key for Fernet.

PKCS#8's own key derivation is too cheap to guess against for a file that is committed.
"""

from __future__ import annotations

import base64
import functools
import os
from dataclasses import dataclass, field
from typing import Any

from .._crypto import exceptions, fernet, hashes, pbkdf2, require_cryptography, scrypt

SCRYPT, PBKDF2 = KDFS = ("scrypt", "pbkdf2")
OPTIONS = ("passphrase", "ca_passphrase")

# The name fixes the costs, so that an edited file cannot ask for more time, or more memory than scrypt's 128 MiB.
_SCHEMES = {SCRYPT: "scrypt-n17-r8-p1+fernet", PBKDF2: "pbkdf2-sha256-i1200000+fernet"}

Header = dict[str, str]
"""The record of a file's encryption."""


class NoScryptError(Exception):
    """This host's OpenSSL does not offer scrypt, as in FIPS mode."""


@dataclass(frozen=True)
class Seal:
    """A passphrase that is known to fit ``header``."""

    header: Header
    cipher: fernet.Fernet = field(repr=False)

    def encrypt(self, text: str) -> str:
        return self.cipher.encrypt(text.encode()).decode()

    def decrypt(self, token: str) -> str | None:
        """Return the text, or None if the token was altered or made under another key."""
        try:
            return self.cipher.decrypt(token.encode()).decode()
        except (fernet.InvalidToken, UnicodeError):
            return None


def is_header(header: Any) -> bool:
    """Return whether a stored value is a record of encryption that this release can use."""
    return (
        isinstance(header, dict)
        and header.get("scheme") in _SCHEMES.values()
        and header.get("under") in OPTIONS
        and all(isinstance(header.get(name), str) and header[name].isascii() for name in ("salt", "check"))
    )


def kdf_of(header: Header) -> str:
    return header["scheme"].partition("-")[0]


def new_seal(passphrase: str, option: str, kdf: str = SCRYPT) -> Seal:
    """Return a seal with a new salt, recording the option that its passphrase is given in."""
    salt = os.urandom(16).hex()
    cipher = _derive(passphrase, salt, kdf)
    # The check tells a wrong passphrase from a damaged entry.
    check = cipher.encrypt(b"").decode()
    return Seal({"scheme": _SCHEMES[kdf], "under": option, "salt": salt, "check": check}, cipher)


def open_seal(header: Header, passphrase: str) -> Seal | None:
    """Return a file's seal, or None if the passphrase is not its own."""
    seal = Seal(header, _derive(passphrase, header["salt"], kdf_of(header)))
    return None if seal.decrypt(header["check"]) is None else seal


@functools.lru_cache(maxsize=16)
def _derive(passphrase: str, salt: str, kdf: str) -> fernet.Fernet:
    require_cryptography()
    secret = passphrase.encode(errors="surrogateescape")
    if kdf == PBKDF2:
        key = pbkdf2.PBKDF2HMAC(hashes.SHA256(), length=32, salt=salt.encode(), iterations=1_200_000).derive(secret)
    else:
        try:
            key = scrypt.Scrypt(salt=salt.encode(), length=32, n=2**17, r=8, p=1).derive(secret)
        except exceptions.UnsupportedAlgorithm:
            raise NoScryptError from None
    return fernet.Fernet(base64.urlsafe_b64encode(key))
