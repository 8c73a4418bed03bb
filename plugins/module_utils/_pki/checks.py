"""Whether a certificate is fit for use. Valkey loads an expired or mismatched one with OK and then serves nobody."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import TYPE_CHECKING

from .._crypto import require_cryptography, x509
from .._errors import KeyfleetError
from .certificates import (
    current_time,
    date_fault,
    format_time,
    logins_by_kind,
    logins_of,
    names_of,
    not_after,
    not_before,
    require_certificates,
    subject_of,
)
from .chains import ChainError, build_chain, chain_end, same_authority
from .keys import parse_key, same_key, type_of
from .limits import constraint_fault, purpose_fault
from .names import RESERVED_PREFIX, covers

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.asymmetric.types import CertificatePublicKeyTypes

USAGES = ("node", "client")
MOST_DAYS = 36500

_CLOCK_SLACK = timedelta(minutes=10)


@dataclass(frozen=True)
class Wanted:
    """What a certificate should be. Where a field is None or empty, anything will do."""

    usage: str
    """One of USAGES, or ``server`` for a node that has another certificate for its outbound links."""
    names: Sequence[str] | None = None
    key_type: str | None = None
    renew_before: timedelta = timedelta(0)
    exact: bool = True
    issuers: Sequence[x509.Certificate] = ()
    intermediates: Sequence[x509.Certificate] = ()
    """Preferred to those that came with the certificate."""
    login: str | None = None
    login_kind: str | None = None
    lifetime: timedelta | None = None
    not_users: Sequence[str] | None = None
    revoked: Sequence[x509.Certificate] = ()
    """Intermediate CAs that it must not stand under."""

    def merely_sound(self) -> Wanted:
        """Return the requirements that remain if only an unusable certificate is to be replaced."""
        not_users = self.not_users and [name for name in self.not_users if name != self.login]
        return Wanted(self.usage, exact=False, intermediates=self.intermediates, not_users=not_users)

    def with_any_key(self) -> Wanted:
        return replace(self, key_type=None)


@dataclass(frozen=True)
class Verdict:
    chain: Sequence[x509.Certificate] = ()
    """From the certificate to its trusted root; empty if there is no sound one."""
    fault: str | None = None
    due: str | None = None

    @property
    def reason(self) -> str | None:
        """Why a new certificate is needed."""
        return self.fault or self.due


def check_days(days: int, *, where: str, least: int = 1) -> int:
    """Return a number of days that an option gave, if it is a sane one."""
    if not least <= days <= MOST_DAYS:
        raise KeyfleetError(f"{where} is {days}. Give a number of days from {least} to {MOST_DAYS}.")
    return days


def check_hours(hours: int, *, where: str, least: int = 1) -> timedelta:
    if not least <= hours <= MOST_DAYS * 24:
        raise KeyfleetError(f"{where} is {hours}. Give a number of hours from {least} to {MOST_DAYS * 24}.")
    return timedelta(hours=hours)


def check_pair(certificate_pem: bytes, key_pem: bytes, *, where: str) -> None:
    """Fail unless the first certificate is valid now and belongs to the key.

    A key that cannot be opened here, such as an encrypted one, is left for the server to validate.
    """
    require_cryptography()
    leaf = require_certificates(certificate_pem, where=where)[0]
    key = parse_key(key_pem)
    if b"PRIVATE KEY-----" not in key_pem:
        raise KeyfleetError(f"{where}: the key file holds no PEM private key. Name the certificate's key.")
    if key is not None and not same_key(leaf.public_key(), key.public_key()):
        raise KeyfleetError(f"{where}: the certificate does not match the key. Name a certificate with its own key.")
    if fault := date_fault(leaf, current_time()):
        raise KeyfleetError(f"{where}: the certificate {fault}. Check this host's clock, or get a new certificate.")


def check_certificate(
    certificates: Sequence[x509.Certificate],
    key: CertificatePublicKeyTypes,
    trust: Sequence[x509.Certificate],
    wanted: Wanted,
    now: datetime,
) -> Verdict:
    """Say whether the first certificate, with the others as its intermediates, can serve as the wanted one."""
    leaf = certificates[0]
    if not same_key(leaf.public_key(), key):
        return Verdict(fault="the certificate does not match the key")
    if fault := date_fault(leaf, now):
        return Verdict(fault=f"the certificate {fault}")
    try:
        chain = _chain(certificates, trust, wanted, now)
    except ChainError as error:
        return Verdict(fault=error.fault)
    fault = (
        ("the certificate is revoked" if set(chain) & set(wanted.revoked) else None)
        or _issuer_fault(chain, wanted)
        or _key_fault(leaf, wanted)
        or _usage_fault(chain, wanted)
        or _name_fault(leaf, wanted)
        or constraint_fault(chain[1:], names_of(leaf))
        or _login_fault(leaf, wanted)
    )
    return Verdict(chain, fault, _renewal_reason(chain, wanted, now))


def ending(chain: Sequence[x509.Certificate], wanted: Wanted, now: datetime) -> str | None:
    """Return words for a chain's end, if that is within the time for renewal."""
    window, life = wanted.renew_before, not_after(chain[0]) - not_before(chain[0])
    # Signers backdate and round, so a certificate "of 30 days" lives a little longer than that.
    if not wanted.exact and life <= window * 1.1:
        window = life / 3
    end = chain_end(chain)
    if end - now > window:
        return None
    what = "the certificate" if end == not_after(chain[0]) else "the certificate's chain"
    return f"{what} expires at {format_time(end)}, within {_span(window)}"


def has_aged(chain: Sequence[x509.Certificate], wanted: Wanted, now: datetime) -> bool:
    """Whether a chain is due because it has aged, and not because it was issued with too short a lifetime."""
    start = not_before(chain[0])
    young = start + (not_after(chain[0]) - start) / 10
    return bool(ending(chain, wanted, now)) and not ending(chain, wanted, young)


def _span(time: timedelta) -> str:
    return f"{time.days} days" if time.days > 1 else f"{time / timedelta(hours=1):.3g} hours"


def _renewal_reason(chain: Sequence[x509.Certificate], wanted: Wanted, now: datetime) -> str | None:
    end = not_after(chain[0])
    if wanted.lifetime and end - now > wanted.lifetime + _CLOCK_SLACK:
        return f"the certificate lasts until {format_time(end)}, which is longer than {_span(wanted.lifetime)}"
    # The successor of one that ends with its CA would end no later. An outside signer may have a newer intermediate.
    above = chain[1:] if wanted.exact else chain[1:][-1:]
    return None if above and end == chain_end(above) else ending(chain, wanted, now)


def _chain(
    certificates: Sequence[x509.Certificate], trust: Sequence[x509.Certificate], wanted: Wanted, now: datetime
) -> list[x509.Certificate]:
    leaf, *others = certificates
    if wanted.intermediates:
        with contextlib.suppress(ChainError):
            return build_chain(leaf, wanted.intermediates, trust, now)
    return build_chain(leaf, [*wanted.intermediates, *others], trust, now)


def _issuer_fault(chain: Sequence[x509.Certificate], wanted: Wanted) -> str | None:
    if not wanted.issuers or any(same_authority(link, issuer) for link in chain for issuer in wanted.issuers):
        return None
    return (
        f"the certificate was issued by '{chain[0].issuer.rfc4514_string()}', and not under the declared issuer "
        f"'{subject_of(wanted.issuers[0])}'"
    )


def _key_fault(leaf: x509.Certificate, wanted: Wanted) -> str | None:
    key_type = type_of(leaf.public_key())
    return None if wanted.key_type in (None, key_type) else f"the key type is {key_type}, not {wanted.key_type}"


def _usage_fault(chain: Sequence[x509.Certificate], wanted: Wanted) -> str | None:
    server, client = purpose_fault(chain, "serverAuth"), purpose_fault(chain, "clientAuth")
    if wanted.usage == "server":
        return server
    if wanted.usage == "client":
        # Replication checks no host name, so a client with serverAuth could pose as a primary.
        too_wide = wanted.exact and not server
        return "the certificate is not for clientAuth alone, as a client's must be" if too_wide else client
    if server:
        return f"{server}, and a node needs both serverAuth and clientAuth"
    return client and (
        f"{client}, and a node needs both serverAuth and clientAuth, or else a separate pair for its outbound links in "
        "client_certificate and client_key (the variables valkey_tls_client_cert and valkey_tls_client_key)"
    )


def _name_fault(leaf: x509.Certificate, wanted: Wanted) -> str | None:
    present, names = names_of(leaf), wanted.names
    if names is None or set(present) == set(names):
        return None
    start = f"the certificate's names are [{', '.join(present)}]"
    if wanted.exact:
        return f"{start}, not [{', '.join(names)}]"
    missing = [name for name in names if not any(covers(pattern, name) for pattern in present)]
    return f"{start}, which do not cover [{', '.join(missing)}]" if missing else None


def _login_fault(leaf: x509.Certificate, wanted: Wanted) -> str | None:
    present = logins_of(leaf)
    for login in present if wanted.not_users is not None else ():
        if login != wanted.login and (login in (wanted.not_users or ()) or login.startswith(RESERVED_PREFIX)):
            return f"the certificate has the CN or URI '{login}', and so could log in as that user with no password"
    if wanted.login is None:
        unwanted = present and wanted.exact and wanted.usage == "client"
        return f"the certificate carries the login [{', '.join(present)}], and should carry none" if unwanted else None
    fits = any(
        found == [wanted.login] and wanted.login_kind in (None, kind) for kind, found in logins_by_kind(leaf).items()
    )
    if fits and (len(present) == 1 or not wanted.exact):
        return None
    kind = wanted.login_kind.upper() if wanted.login_kind else "CN or URI"
    return f"the certificate's logins are [{', '.join(present)}], not just the {kind} '{wanted.login}'"
