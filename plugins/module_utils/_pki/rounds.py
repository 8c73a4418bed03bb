"""How much work an encrypted key or archive asks for. The library does it all before it can be stopped. Pure."""

from __future__ import annotations

import re

# The identifier of a scheme of PKCS#5 or PKCS#12, and the start of its parameters: a salt, then the count.
_SCHEME = re.compile(rb"\x2a\x86\x48\x86\xf7\x0d\x01(?:\x05|\x0c\x01).\x30(?:\x81.|[\x00-\x80])(?=\x04)", re.DOTALL)
# An archive ends with the digest of its MAC, then a salt and a count likewise.
_DIGEST = re.compile(
    rb"(?:\x2b\x0e\x03\x02\x1a|\x60\x86\x48\x01\x65\x03\x04\x02.)(?:\x05\x00)?"
    rb"\x04(?:\x14.{20}|\x1c.{28}|\x20.{32}|\x30.{48}|\x40.{64})(?=\x04)",
    re.DOTALL,
)


def rounds_in(der: bytes) -> int:
    """Return the sum of the iteration counts that can be seen without the passphrase."""
    return sum(_count_after_salt(der, found.end()) for pattern in (_SCHEME, _DIGEST) for found in pattern.finditer(der))


def _count_after_salt(der: bytes, salt: int) -> int:
    start = salt + 2 + der[salt + 1] if salt + 1 < len(der) else len(der)
    header = der[start : start + 2]
    if len(header) < 2 or header[0] != 0x02:
        return 0
    return int.from_bytes(der[start + 2 : start + 2 + header[1]], "big")
