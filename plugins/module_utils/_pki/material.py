"""Certificates, keys and signing requests in the forms that people have them. No files are touched here."""

from __future__ import annotations

import base64
import re
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from .._crypto import exceptions, pkcs12, read_pkcs7, require_cryptography, serialization, x509
from .._errors import KeyfleetError
from .._limits import BUNDLE, CERTIFICATES, KEYS, ROUNDS
from .certificates import decoded, unreadable
from .keys import SOUND_TYPES, same_key, usable
from .rounds import rounds_in

if TYPE_CHECKING:
    from .keys import PrivateKey

_BEGIN = re.compile(r"-----BEGIN ([A-Z0-9 #]{1,40})-----")
_LEGACY_CIPHER = re.compile(r"DEK-Info:\s*([\w-]+,[0-9A-Fa-f]+)")
_GAPS = re.compile(r"\s+|\\[rn]")
# A sequence that starts with the version 3. The library gives one error for a wrong passphrase and for other data.
_PKCS12 = re.compile(rb"\x30(\x80|\x81.|\x82..|\x83...)\x02\x01\x03", re.DOTALL)


@dataclass(frozen=True)
class _Part:
    """One PEM block, or with an empty label a whole binary file."""

    label: str
    der: bytes = field(repr=False)
    cipher: str | None = None

    def is_any_of(self, *labels: str) -> bool:
        return not self.label or self.label.endswith(labels)


def read_certificates(data: bytes, *, where: str, passphrase: str | None = None) -> list[x509.Certificate]:
    """Return the distinct certificates in a file's content, of which there must be one."""
    parts = _split(data, where)
    found = [certificate for part in parts for certificate in _certificates_in(part, where, passphrase)]
    if not found:
        raise _lacks("certificate", parts, where)
    CERTIFICATES.check(len(found), where)
    return list(dict.fromkeys(found))


def read_key(data: bytes, *, where: str, passphrase: str | None = None) -> PrivateKey:
    """Return the one private key in a file's content."""
    key = find_key(data, where=where, passphrase=passphrase)
    if key is None:
        raise _lacks("private key", _split(data, where), where)
    return key


def find_key(data: bytes, *, where: str, passphrase: str | None = None) -> PrivateKey | None:
    """Return the private key in a file's content, if it holds one."""
    keys = []
    for part in _split(data, where):
        if (found := _key_in(part, where, passphrase)) is not None:
            if (key := usable(found)) is None:
                raise KeyfleetError(f"{where} holds a weak or unusual key. Use {SOUND_TYPES}.")
            keys.append(key)
    if not all(same_key(key.public_key(), keys[0].public_key()) for key in keys):
        raise KeyfleetError(f"{where} holds several private keys. Give only the one that belongs to the certificate.")
    return keys[0] if keys else None


def read_request(data: bytes, *, where: str) -> str:
    """Return the one signing request in a file's content as PEM, with nothing around it."""
    parts = _split(data, where)
    requests = {pem for part in parts if (pem := _request_in(part))}
    if len(requests) > 1:
        raise KeyfleetError(f"{where} holds several signing requests. Give one.")
    if not requests:
        raise _lacks("signing request", parts, where)
    return requests.pop()


def _split(data: bytes, where: str, *, unwrap: bool = True) -> list[_Part]:
    require_cryptography()
    BUNDLE.check(len(data), where)
    # Without its zero bytes and byte order marks, UTF-16 is ASCII wherever PEM is.
    text = data.replace(b"\0", b"").decode("ascii", errors="ignore")
    _unused, *pieces = _BEGIN.split(text)
    if pieces:
        return _affordable([_block(label, rest, where) for label, rest in zip(pieces[::2], pieces[1::2])], where)
    if data.startswith(b"\x30"):
        return _affordable([_Part("", data)], where)
    inner = _from_base64(text) if unwrap else None
    return _split(inner, where, unwrap=False) if inner else []


def _affordable(parts: list[_Part], where: str) -> list[_Part]:
    """Return the parts, unless opening them would take long."""
    costly = [part for part in parts if part.is_any_of("PRIVATE KEY") or _PKCS12.match(part.der)]
    KEYS.check(len(costly), where)
    CERTIFICATES.check(len(parts) - len(costly), where)
    ROUNDS.check(sum(rounds_in(part.der) for part in costly), where)
    return parts


def _block(label: str, rest: str, where: str) -> _Part:
    body, end, after = rest.partition(f"-----END {label}-----")
    cipher = _LEGACY_CIPHER.search(body)
    der = _from_base64(body[cipher.end() :] if cipher else body)
    if not (end and der) or "-----END " in after:
        raise KeyfleetError(f"{where} has a PEM block that is cut short or damaged. Copy it again, from BEGIN to END.")
    return _Part(label, der, cipher[1] if cipher else None)


def _from_base64(text: str) -> bytes | None:
    try:
        return base64.b64decode(_GAPS.sub("", text), validate=True)
    except ValueError:
        return None


def _certificates_in(part: _Part, where: str, passphrase: str | None) -> list[x509.Certificate]:
    if part.label == "TRUSTED CERTIFICATE":
        raise KeyfleetError(
            f"{where} holds a TRUSTED CERTIFICATE, whose limits on trust would be lost here. If it may be trusted "
            "without them, convert it with 'openssl x509'."
        )
    try:
        if _PKCS12.match(part.der):
            return list(map(decoded, _open_pkcs12(part, where, passphrase)[1]))
        if not part.is_any_of("CERTIFICATE", "PKCS7", "SIGNED DATA", "CMS"):
            return []
        try:
            return [decoded(x509.load_der_x509_certificate(part.der))]
        except ValueError:
            return list(map(decoded, read_pkcs7(part.der)))
    except unreadable():
        if part.label:
            raise KeyfleetError(f"{where} holds a damaged certificate. Export or copy it again.") from None
        return []


def _key_in(part: _Part, where: str, passphrase: str | None) -> object:
    if _PKCS12.match(part.der):
        return _open_pkcs12(part, where, passphrase)[0]
    if not part.is_any_of("PRIVATE KEY"):
        return None
    try:
        return _load_key(part, None)
    except TypeError:
        pass
    except (ValueError, exceptions.UnsupportedAlgorithm, exceptions.InternalError):
        if part.label:
            raise KeyfleetError(
                f"{where} holds a private key that is damaged, or in a form that TLS does not use. Export it as PKCS#8."
            ) from None
        return None
    try:
        return _load_key(part, _encode(passphrase))
    except (TypeError, ValueError, exceptions.UnsupportedAlgorithm, exceptions.InternalError):
        raise _locked(where, passphrase) from None


def _load_key(part: _Part, password: bytes | None) -> object:
    if part.cipher is None:
        return serialization.load_der_private_key(part.der, password)
    headers = f"Proc-Type: 4,ENCRYPTED\nDEK-Info: {part.cipher}\n"
    body = "\n".join(re.findall(".{1,64}", base64.b64encode(part.der).decode()))
    pem = f"-----BEGIN {part.label}-----\n{headers}\n{body}\n-----END {part.label}-----\n"
    return serialization.load_pem_private_key(pem.encode(), password)


def _open_pkcs12(part: _Part, where: str, passphrase: str | None) -> tuple[object, list[x509.Certificate]]:
    for password in dict.fromkeys((_encode(passphrase), None, b"")):
        try:
            key, first, others = pkcs12.load_key_and_certificates(part.der, password)
        except unreadable():
            continue
        return key, [first, *others] if first else others
    raise _locked(where, passphrase)


def _request_in(part: _Part) -> str | None:
    try:
        return x509.load_der_x509_csr(part.der).public_bytes(serialization.Encoding.PEM).decode()
    except unreadable():
        return None


def _encode(passphrase: str | None) -> bytes | None:
    return passphrase.encode(errors="surrogateescape") if passphrase else None


def _locked(where: str, passphrase: str | None) -> KeyfleetError:
    if passphrase:
        return KeyfleetError(f"The passphrase does not open {where}. Check it, and that the file is whole.")
    return KeyfleetError(f"{where} is encrypted, and no passphrase was given. Give its passphrase.")


def _lacks(wanted: str, parts: list[_Part], where: str) -> KeyfleetError:
    if held := sorted({name for part in parts if (name := _name(part))} - {wanted}):
        return KeyfleetError(
            f"{where} holds no {wanted}, but a {' and a '.join(held)}. Check that it is the right file."
        )
    return KeyfleetError(
        f"{where} holds no {wanted}, or a damaged one. Give the whole content as PEM, DER, PKCS#7 or PKCS#12 (a binary "
        "form in base64, where text is needed), and not a file's name."
    )


def _name(part: _Part) -> str | None:
    """Return what a part is, for a message."""
    if _request_in(part):
        return "signing request"
    if part.label:
        return "private key" if part.label.endswith("PRIVATE KEY") else part.label.lower()
    if _PKCS12.match(part.der):
        return "PKCS#12 archive"
    if _certificates_in(part, "", None):
        return "certificate"
    try:
        return "private key" if _key_in(part, "", None) else None
    except KeyfleetError:
        return "private key"
