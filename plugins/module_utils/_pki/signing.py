"""Filling valkey_tls_pki's orders, each under the authority that is due to sign it."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime

from .._errors import KeyfleetError
from .._store.store import AUTHORITIES
from .authorities import Authority, State
from .authority_file import AuthorityFile
from .certificates import format_time
from .issuing import Signer
from .limits import constraint_fault
from .orders import BundleOrder, Order, Outcome


@dataclass(frozen=True)
class Signing:
    file: AuthorityFile
    state: State
    role: str
    """Which authority the options describe."""
    now: datetime

    def predict(self, orders: list[Order]) -> dict[str, Outcome]:
        """Return the outcomes without issuing anything, or fail if something that is due cannot be signed."""
        if orders and not self.state.authorities:
            raise KeyfleetError(
                f"The store {self.file.store.path} has no CA yet to sign with. Have its request signed, and give the "
                "result in issuer_cert, with create."
            )
        outcomes = {order.profile.name: order.fill(None, self.state, self.now, check_mode=True) for order in orders}
        self._signers(orders, outcomes)
        return outcomes

    def fill(self, orders: list[Order]) -> dict[str, Outcome]:
        outcomes = self.predict(orders)
        signers = self._signers(orders, outcomes)
        for order in orders:
            if outcomes[order.profile.name]["changed"]:
                signer = signers.get(order.issuer(self.state))
                outcomes[order.profile.name] = order.fill(signer, self.state, self.now, check_mode=False)
        return outcomes

    def warnings(self, orders: list[Order], outcomes: dict[str, Outcome]) -> list[str]:
        warnings = []
        for order in orders:
            name, lifetime = order.profile.name, order.profile.lifetime
            if isinstance(order, BundleOrder) and order.wanted.renew_before >= lifetime:
                warnings.append(f"certificates: '{name}' is renewed by every run. Set renew_before_days below days.")
            if outcomes[name]["reason"] and self.now + lifetime > (end := order.issuer(self.state).end(self.now)):
                warnings.append(
                    f"The CA ends at {format_time(end)}, which cuts new certificates short. Plan its replacement."
                )
        return list(dict.fromkeys(warnings))

    def _signers(self, orders: list[Order], outcomes: dict[str, Outcome]) -> dict[Authority, Signer]:
        signers: dict[Authority, Signer] = {}
        for order in orders:
            if not outcomes[order.profile.name]["reason"]:
                continue
            authority = order.issuer(self.state)
            if authority not in signers:
                signers[authority] = self._signer(authority)
            if fault := constraint_fault(authority.certificates, order.profile.names):
                raise KeyfleetError(f"certificates: '{order.profile.name}': {fault}. Use other names, or another CA.")
        return signers

    def _signer(self, authority: Authority) -> Signer:
        store = self.file.store
        rotate = "Carry on with the rotation" if self.state.stage else "Rotate it (keyfleet.valkey.rotate_ca)"
        if self.role == "other" and not self.state.stage:
            raise KeyfleetError(
                f"The options describe another issuer than the CA in {store.path}, so nothing is signed. {rotate} to "
                "move the fleet, or declare the issuer that it has."
            )
        if authority.key is None:
            advice = rotate if self.state.stage else "Have the request signed by the outside issuer"
            raise KeyfleetError(f"{store.path} does not hold the key of the CA that is due to sign. {advice}.")
        if fault := authority.date_fault(self.now):
            raise KeyfleetError(
                f"The CA in {store.path} cannot sign: {fault}. Check this host's clock. {rotate} if it has ended."
            )
        signer = self.file.signer(authority)
        if signer is None:
            raise store.needs_passphrase(AUTHORITIES, str(self.file.sealed_under))
        return signer
