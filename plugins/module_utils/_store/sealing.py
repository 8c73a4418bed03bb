"""Encryption under a passphrase, by cryptography's recipe: scrypt derives a key for Fernet.

PKCS#8's own key derivation is too cheap to guess against for a file that is committed.
"""

from __future__ import annotations

import base64
import functools
import os
from dataclasses import dataclass, field
from typing import Any

from .._crypto import fernet, require_cryptography, scrypt
from .._errors import KeyfleetError

SHORTEST_PASSPHRASE = 16

# The name fixes the costs, so that an edited file cannot ask for more memory than the 128 MiB that these take.
_SCHEME = "scrypt-n17-r8-p1+fernet"
_OPTIONS = ("passphrase", "ca_passphrase")


@dataclass(frozen=True)
class Seal:
    """A passphrase that is known to fit ``header``, the record of a file's encryption."""

    header: dict[str, str]
    cipher: fernet.Fernet = field(repr=False)

    def encrypt(self, text: str) -> str:
        return self.cipher.encrypt(text.encode()).decode()

    def decrypt(self, token: str) -> str | None:
        """Return the text, or None if the token was altered or made under another key."""
        try:
            return self.cipher.decrypt(token.encode()).decode()
        except (fernet.InvalidToken, UnicodeError):
            return None


def check_passphrase(passphrase: str | None, option: str) -> None:
    """Refuse a short passphrase. An empty one is a variable that went missing, and never means "no encryption"."""
    if passphrase is not None and len(passphrase) < SHORTEST_PASSPHRASE:
        raise KeyfleetError(
            f"{option} is shorter than {SHORTEST_PASSPHRASE} characters. Give a longer one, or leave the option out."
        )


def is_header(header: Any) -> bool:
    """Return whether a stored value is a record of encryption that this release can use."""
    return (
        isinstance(header, dict)
        and header.get("scheme") == _SCHEME
        and header.get("under") in _OPTIONS
        and all(isinstance(header.get(name), str) and header[name].isascii() for name in ("salt", "check"))
    )


def new_seal(passphrase: str, option: str) -> Seal:
    """Return a seal with a new salt, recording the option that its passphrase is given in."""
    salt = os.urandom(16).hex()
    cipher = _derive(passphrase, salt)
    # The check tells a wrong passphrase from a damaged entry.
    return Seal({"scheme": _SCHEME, "under": option, "salt": salt, "check": cipher.encrypt(b"").decode()}, cipher)


def open_seal(header: dict[str, str], passphrase: str, *, where: str) -> Seal:
    """Return a file's seal, or fail if the passphrase is not its own."""
    seal = Seal(header, _derive(passphrase, header["salt"]))
    if seal.decrypt(header["check"]) is None:
        raise KeyfleetError(f"{header['under']} does not open {where}. Give the one that it was encrypted with.")
    return seal


@functools.lru_cache(maxsize=8)
def _derive(passphrase: str, salt: str) -> fernet.Fernet:
    require_cryptography()
    function = scrypt.Scrypt(salt=salt.encode(), length=32, n=2**17, r=8, p=1)
    return fernet.Fernet(base64.urlsafe_b64encode(function.derive(passphrase.encode(errors="surrogateescape"))))
