"""From a certificate up to a trusted root, by the rules that OpenSSL will apply. No files are touched here."""

from __future__ import annotations

import contextlib
from collections import deque
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import TYPE_CHECKING

from .._crypto import ec, ed25519, exceptions, hashes, oid, padding, rsa, x509
from .._errors import KeyfleetError
from .certificates import current_time, date_fault, extension, not_after, subject_of
from .keys import same_key, type_of

if TYPE_CHECKING:
    from .keys import PrivateKey

# CAs that all certify each other have more paths than could be tried.
_MOST_PATHS = 200


class ChainError(KeyfleetError):
    """``fault`` says what is wrong, as a clause without advice."""

    def __init__(self, fault: str) -> None:
        super().__init__(
            f"{fault[0].upper()}{fault[1:]}. Give a whole and current chain, up to a root that is trusted."
        )
        self.fault = fault


def is_authority(certificate: x509.Certificate) -> bool:
    constraints = extension(certificate, x509.BasicConstraints)
    if constraints is None:
        return certificate.version == x509.Version.v1 and certificate.subject == certificate.issuer
    return constraints.ca


def is_root(certificate: x509.Certificate) -> bool:
    return is_authority(certificate) and signed_by(certificate, certificate)


def roots_of(certificates: Iterable[x509.Certificate]) -> list[x509.Certificate]:
    return list(dict.fromkeys(filter(is_root, certificates)))


def same_authority(first: x509.Certificate, second: x509.Certificate) -> bool:
    """Return whether two certificates are of one CA, which may have been certified twice."""
    return first.subject == second.subject and same_key(first.public_key(), second.public_key())


def chain_end(chain: Iterable[x509.Certificate]) -> datetime:
    return min(map(not_after, chain))


def below_root(chain: Sequence[x509.Certificate]) -> list[x509.Certificate]:
    """Return what a peer is sent: all but the root, which it has."""
    return list(chain[:-1] or chain)


def pick_leaf(certificates: Sequence[x509.Certificate], key: PrivateKey | None = None) -> x509.Certificate:
    """Return the certificate of a key, or without one the lowest. Of several for one key, the last to end."""
    if key is not None:
        found = [each for each in certificates if same_key(each.public_key(), key.public_key())]
        if found:
            return max(found, key=not_after)
        has, needs = type_of(key.public_key()), type_of(pick_leaf(certificates).public_key())
        detail = "" if has == needs else f", which is of another type ({has}, not {needs or 'an unusual one'})"
        raise KeyfleetError(f"The certificate does not match the key{detail}. Give a certificate with its own key.")
    issuers = {each.issuer for each in certificates if each.issuer != each.subject}
    lowest = [each for each in certificates if each.subject not in issuers]
    found = [each for each in certificates if not is_authority(each)]
    found = found or [each for each in lowest if not is_root(each)] or lowest
    if not found or not all(same_key(each.public_key(), found[0].public_key()) for each in found):
        raise KeyfleetError("There are certificates for several keys. Give one, with only the CAs above it.")
    return max(found, key=not_after)


def build_chain(
    leaf: x509.Certificate,
    candidates: Iterable[x509.Certificate],
    trust: Sequence[x509.Certificate],
    now: datetime | None = None,
) -> list[x509.Certificate]:
    """Return the longest-lived sound chain from a certificate to a root in ``trust``, or raise ChainError."""
    return _search(leaf, candidates, trust, now or current_time())


def trace_chain(
    leaf: x509.Certificate, candidates: Sequence[x509.Certificate], trust: Sequence[x509.Certificate]
) -> list[x509.Certificate]:
    """Like build_chain, but accept a chain that is out of date."""
    with contextlib.suppress(ChainError):
        return build_chain(leaf, candidates, trust)
    return _search(leaf, candidates, trust, None)


def _search(
    leaf: x509.Certificate,
    candidates: Iterable[x509.Certificate],
    trust: Sequence[x509.Certificate],
    now: datetime | None,
) -> list[x509.Certificate]:
    pool = list(dict.fromkeys([*candidates, *trust]))
    paths, whole, furthest = deque([[leaf]]), [], [leaf]
    for _unused in range(_MOST_PATHS):
        if not paths:
            break
        furthest = path = paths.popleft()
        if path[-1] in trust and signed_by(path[-1], path[-1]):
            whole.append(path)
        else:
            paths.extend([*path, each] for each in pool if each not in path and signed_by(path[-1], each))
    if not whole:
        raise ChainError(_gap(furthest[-1], pool))
    whole.sort(key=lambda chain: (chain_end(chain), chain_end(chain[1:] or chain)), reverse=True)
    faults = [_fault(chain, now) for chain in whole]
    if all(faults):
        raise ChainError(str(faults[0]))
    return whole[faults.index(None)]


def _gap(top: x509.Certificate, pool: Sequence[x509.Certificate]) -> str:
    start, issuer = "the certificate was not issued by a trusted CA", top.issuer.rfc4514_string()
    if signed_by(top, top):
        return f"{start}: its chain ends at '{issuer}', which is not trusted"
    if any(each.subject == top.issuer for each in pool):
        return f"{start}: its chain is broken, as the '{issuer}' that is at hand did not sign '{subject_of(top)}'"
    return f"{start}: its chain is incomplete, and lacks the certificate of '{issuer}'"


def _fault(chain: Sequence[x509.Certificate], now: datetime | None) -> str | None:
    for position, link in enumerate(chain):
        name = f"the certificate's CA '{subject_of(link)}'" if position else "the certificate"
        fault = date_fault(link, now) if now else None
        if position:
            fault = fault or signing_fault(link) or _depth_fault(link, chain[:position])
        if type_of(link.public_key()) is None:
            fault = fault or "has a weak or unusual key"
        if link is not chain[-1] and not _is_pss(link) and isinstance(link.signature_hash_algorithm, _weak_digests()):
            fault = fault or "is signed with SHA-1 or MD5, which TLS libraries refuse"
        if fault:
            return f"{name} {fault}"
    return None


def signing_fault(certificate: x509.Certificate) -> str | None:
    """Return why a certificate may not sign others, as words that follow its name."""
    if not is_authority(certificate):
        return "is not marked as a CA (basicConstraints CA:TRUE)"
    usage = extension(certificate, x509.KeyUsage)
    return "may not sign certificates (it lacks keyCertSign)" if usage and not usage.key_cert_sign else None


def _depth_fault(authority: x509.Certificate, below: Sequence[x509.Certificate]) -> str | None:
    constraints = extension(authority, x509.BasicConstraints)
    depth = sum(is_authority(each) and each.subject != each.issuer for each in below)
    if constraints is None or constraints.path_length is None or depth <= constraints.path_length:
        return None
    return f"has a path length of {constraints.path_length}, which does not allow the {depth} below it"


def _weak_digests() -> tuple[type, ...]:
    return hashes.SHA1, hashes.MD5


def _is_pss(certificate: x509.Certificate) -> bool:
    return certificate.signature_algorithm_oid == oid.SignatureAlgorithmOID.RSASSA_PSS


def signed_by(certificate: x509.Certificate, issuer: x509.Certificate) -> bool:
    """Return whether name and signature fit. Certificate.verify_directly_issued_by needs cryptography 40."""
    if certificate.issuer != issuer.subject:
        return False
    key = issuer.public_key()
    signed = (certificate.signature, certificate.tbs_certificate_bytes)
    try:
        if isinstance(key, rsa.RSAPublicKey) and _is_pss(certificate):
            return _verifies_pss(key, *signed)
        digest = certificate.signature_hash_algorithm
        if isinstance(key, ec.EllipticCurvePublicKey) and digest:
            key.verify(*signed, ec.ECDSA(digest))
        elif isinstance(key, rsa.RSAPublicKey) and digest:
            key.verify(*signed, padding.PKCS1v15(), digest)
        elif isinstance(key, ed25519.Ed25519PublicKey):
            key.verify(*signed)
        else:
            return False
    except (exceptions.InvalidSignature, exceptions.UnsupportedAlgorithm, ValueError):
        return False
    return True


def _verifies_pss(key: rsa.RSAPublicKey, signature: bytes, content: bytes) -> bool:
    # Before cryptography 41 the signature's parameters cannot be read, and before 37 the salt's length not found.
    for digest in (hashes.SHA256(), hashes.SHA384(), hashes.SHA512()):
        scheme = padding.PSS(padding.MGF1(digest), getattr(padding.PSS, "AUTO", digest.digest_size))
        with contextlib.suppress(exceptions.InvalidSignature):
            key.verify(signature, content, scheme, digest)
            return True
    return False
