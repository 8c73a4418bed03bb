"""Revocation marks in a node's trust files.

Valkey reads no revocation lists, but OpenSSL refuses whatever stands under a CA that its trust file marks as rejected.
Each revocable certificate has an intermediate CA of its own, so marking that revokes just the one.

A mark is added to every trust file in the directory, in place, and stays until it has expired. So whichever file a
server starts with, or is pointed at by a run that has not heard of the revocation, has it.
"""

from __future__ import annotations

import base64
import contextlib
import re
from collections.abc import Collection, Iterable
from datetime import datetime

from .._crypto import serialization, x509
from .certificates import decoded, fingerprint, unexpired, unreadable
from .directory import Directory
from .manifest import REJECTS_CLIENTS

_BEGIN, _END = b"-----BEGIN TRUSTED CERTIFICATE-----\n", b"-----END TRUSTED CERTIFICATE-----\n"
_MARK = re.compile(_BEGIN + rb"([^-]*)" + _END)


def read_marks(content: bytes | None) -> list[x509.Certificate]:
    marks = []
    for block in _MARK.findall(content or b""):
        with contextlib.suppress(*unreadable()):
            der = base64.b64decode(block)
            if der.endswith(REJECTS_CLIENTS):
                marks.append(decoded(x509.load_der_x509_certificate(der.removesuffix(REJECTS_CLIENTS))))
    return marks


def due_marks(directory: Directory, given: Iterable[x509.Certificate], now: datetime) -> list[x509.Certificate]:
    """Return the given marks and those that any trust file has already."""
    held = (mark for name in _trust_files(directory) for mark in read_marks(directory.read(name)))
    return sorted(unexpired({*given, *held}, now), key=fingerprint)


def with_marks(authorities: bytes, present: bytes | None, due: Collection[x509.Certificate]) -> bytes:
    """Return a trust file's content. A mark that has expired goes only when another comes, which spares a reload."""
    held = read_marks(present)
    return authorities + b"".join(map(_encode, held if set(due) <= set(held) else due))


def add_marks(directory: Directory, due: Collection[x509.Certificate], but: str | None = None) -> None:
    for name in _trust_files(directory) if due else ():
        if name != but and (content := directory.read(name)):
            directory.put(name, with_marks(_MARK.sub(b"", content), content, due), 0o644)


def _trust_files(directory: Directory) -> list[str]:
    return sorted(path.name for path in directory.path.glob("ca-*.crt"))


def _encode(intermediate: x509.Certificate) -> bytes:
    """The same as `openssl x509 -addreject clientAuth -trustout` prints."""
    text = base64.b64encode(intermediate.public_bytes(serialization.Encoding.DER) + REJECTS_CLIENTS)
    return _BEGIN + b"".join(text[start : start + 64] + b"\n" for start in range(0, len(text), 64)) + _END
