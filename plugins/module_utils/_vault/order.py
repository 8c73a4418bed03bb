"""What Vault is asked for, and whether it delivered that. A role may take names from the request instead."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from .._crypto import oid, x509
from .._errors import KeyfleetError
from .._pki.certificates import names_of
from .._pki.names import as_address

# No user can be declared under this prefix, so Valkey logs nobody in by it.
_NOBODY = "keyfleet-client"


@dataclass(frozen=True)
class Order:
    csr: str
    names: list[str]
    hours: int | None
    common_name: str | None
    uri: str | None

    @property
    def stand_in(self) -> str:
        """The common name for a role that insists on one."""
        return next(iter(self._dns_names or self.names), _NOBODY)

    @property
    def _dns_names(self) -> list[str]:
        return [name for name in self.names if as_address(name) is None]

    def body(self) -> dict[str, Any]:
        fields = {
            "csr": self.csr,
            "common_name": self.common_name,
            "exclude_cn_from_sans": True,
            "alt_names": ",".join(self._dns_names),
            "ip_sans": [name for name in self.names if as_address(name) is not None],
            "uri_sans": self.uri and [self.uri],
            "ttl": self.hours and f"{self.hours}h",
        }
        return {name: value for name, value in fields.items() if value}

    def check_request(self) -> None:
        """Refuse a login that the request smuggles in. Afterwards is too late: Vault publishes what it signs."""
        if strays := _logins(x509.load_pem_x509_csr(self.csr.encode())) - self._logins:
            raise KeyfleetError(
                f"csr carries {_listed(strays)}, which Vault may copy and Valkey may log in as a user. Make the "
                "request again with no common name and no URI, for example with the subject /OU=client."
            )

    def check_certificate(self, leaf: x509.Certificate) -> None:
        issued, wanted = {*names_of(leaf), *_logins(leaf)}, {*self.names, *self._logins}
        if issued != wanted:
            raise KeyfleetError(
                f"Vault issued a certificate for {_listed(issued)}, not for {_listed(wanted)}. Set "
                "use_csr_sans=false on the role, so that it takes the names that it is given.",
                changed=True,
            )

    @property
    def _logins(self) -> set[str]:
        return {f"{kind}={value}" for kind, value in (("CN", self.common_name), ("URI", self.uri)) if value}


def _logins(signed: x509.Certificate | x509.CertificateSigningRequest) -> set[str]:
    logins = {f"CN={entry.value!s}" for entry in signed.subject.get_attributes_for_oid(oid.NameOID.COMMON_NAME)}
    for extension in signed.extensions:
        if isinstance(extension.value, x509.SubjectAlternativeName):
            logins |= {f"URI={uri}" for uri in extension.value.get_values_for_type(x509.UniformResourceIdentifier)}
    return logins


def _listed(names: Iterable[str]) -> str:
    return f"[{', '.join(sorted(names))}]"
