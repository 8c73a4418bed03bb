"""The limits that certificates set on their own use and on what stands below them."""

from __future__ import annotations

import ipaddress
from collections.abc import Iterable, Sequence

from .._crypto import oid, x509
from .certificates import extension, subject_of
from .chains import is_authority
from .names import as_address


def purpose_fault(chain: Sequence[x509.Certificate], purpose: str) -> str | None:
    """Return why a chain is not for ``serverAuth`` or ``clientAuth``. OpenSSL holds a CA's list against all below."""
    needed = oid.ExtendedKeyUsageOID.SERVER_AUTH if purpose == "serverAuth" else oid.ExtendedKeyUsageOID.CLIENT_AUTH
    for position, link in enumerate(chain):
        purposes = extension(link, x509.ExtendedKeyUsage)
        if purposes is not None and needed not in purposes:
            name = f"the certificate's CA '{subject_of(link)}'" if position else "the certificate"
            return f"{name} lacks {purpose}"
    usage = extension(chain[0], x509.KeyUsage)
    if usage and not usage.digital_signature and not is_authority(chain[0]):
        return "the certificate lacks the key usage digitalSignature"
    return None


def constraint_fault(authorities: Iterable[x509.Certificate], names: Sequence[str]) -> str | None:
    """Return which DNS name or IP address a CA's name constraints rule out."""
    for authority in authorities:
        constraints = extension(authority, x509.NameConstraints)
        if constraints is None:
            continue
        for name in names:
            permitted = _matches(name, constraints.permitted_subtrees or ())
            if (permitted and not any(permitted)) or any(_matches(name, constraints.excluded_subtrees or ())):
                return f"the name constraints of the CA '{subject_of(authority)}' do not allow the name {name}"
    return None


def _matches(name: str, subtrees: Iterable[x509.GeneralName]) -> list[bool]:
    """Return, for each subtree of the name's own kind, whether the name is in it."""
    address = as_address(name)
    if address is not None:
        networks = [tree.value for tree in subtrees if isinstance(tree, x509.IPAddress)]
        return [address in ipaddress.ip_network(network) for network in networks]
    domains = [tree.value.lower() for tree in subtrees if isinstance(tree, x509.DNSName)]
    return [not domain or name == domain or name.endswith(f".{domain.removeprefix('.')}") for domain in domains]
