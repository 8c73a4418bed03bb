"""Which certificates a directory is to hold: the installed ones, given ones, or a staged one. Nothing is written."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .._crypto import x509
from .._errors import KeyfleetError
from .certificates import encode_certificates, format_time, not_before
from .checks import Verdict, Wanted, ending, has_aged
from .directory import Access, Directory
from .holdings import Material, Pair
from .keys import encode_key, parse_key, same_key
from .layouts import Generations
from .node_options import Offer, read_offer

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.asymmetric.types import CertificatePublicKeyTypes


@dataclass
class Choice:
    params: dict[str, Any]
    trust: list[x509.Certificate]
    now: datetime
    requested: CertificatePublicKeyTypes | None
    """The key of the option ``request``, which is held elsewhere."""
    warnings: list[str] = field(default_factory=list)
    answers_request: bool = False
    """Whether the certificate is a signer's answer, which may be an earlier one than a waiting key's."""

    def make(
        self, present: Material, pending_key: bytes | None, wanted: Wanted
    ) -> tuple[Pair, Pair | None, str | None]:
        """Return the own pair, the outbound pair, and why a new certificate is needed."""
        for_outbound = Wanted(
            "client",
            renew_before=wanted.renew_before,
            exact=False,
            intermediates=wanted.intermediates,
            not_users=wanted.not_users,
        )
        own = replace(present.own, key=None) if self.requested else present.own
        outbound = self._held(present.outbound, for_outbound)
        # A node that is held back does not start to show its peers a new outbound certificate either.
        if present.outbound is None and (held := self._held(own, wanted)):
            return held, None, None
        outbound = outbound or self._outbound(for_outbound)
        wanted = replace(wanted, usage="server") if outbound else wanted
        if held := self._held(own, wanted):
            return held, outbound, None
        if offer := read_offer(self.params):
            taken = (
                self._ready(offer, wanted, "certificate")
                if offer.key
                else self._signed(offer, own, pending_key, wanted)
            )
            return taken, outbound, None
        if staged := self._successor(wanted):
            return staged, outbound, None
        verdict = self._validate(own, wanted)
        return own.with_chain(verdict), outbound, verdict.reason

    def _validate(self, pair: Pair, wanted: Wanted) -> Verdict:
        return pair.validate(self.trust, wanted, self.now, self.requested)

    def _held(self, pair: Pair | None, wanted: Wanted) -> Pair | None:
        if pair is None or self.params["renew"]:
            return None
        verdict = self._validate(pair, wanted.merely_sound())
        return None if verdict.fault else pair.with_chain(verdict)

    def _successor(self, wanted: Wanted) -> Pair | None:
        if self.params["successor"] is None:
            return None
        staged = Generations(Directory(Path(self.params["successor"]), Access(), check_mode=True), []).load().own
        verdict = self._validate(staged, wanted)
        return None if verdict.reason else staged.with_chain(verdict)

    def _outbound(self, wanted: Wanted) -> Pair | None:
        offer = read_offer(self.params, "client_")
        if offer and offer.key is None:
            raise KeyfleetError("client_certificate holds no private key. Give client_key too.")
        return self._ready(offer, wanted, "client_certificate") if offer else None

    def _ready(self, offer: Offer, wanted: Wanted, option: str) -> Pair:
        if self.requested:
            raise KeyfleetError("certificate holds a private key, but with request none is kept here. Leave it out.")
        pair = Pair(encode_certificates(offer.certificates), encode_key(offer.key) if offer.key else None)
        verdict = self._require(pair, wanted.with_any_key(), f"give a {option} that is fit")
        if end := ending(verdict.chain, wanted, self.now):
            self.warnings.append(f"{self.params['path']}: {end}, and nothing here can renew it. Give a new {option}.")
        return pair.with_chain(verdict)

    def _signed(self, offer: Offer, own: Pair, pending_key: bytes | None, wanted: Wanted) -> Pair:
        self.answers_request = True
        key = None if self.requested else self._key_of(offer.certificates[0], pending_key, own.key)
        pair = Pair(encode_certificates(offer.certificates), key)
        verdict = self._require(
            pair, wanted, "have the request signed with the usage and names that this task is given"
        )
        if verdict.due and has_aged(verdict.chain, wanted, self.now):
            aged = f"{verdict.due}, as it dates from {format_time(not_before(verdict.chain[0]))}. {self._clocks()}"
            # Where a clock is wrong, each successor would be due at once as well.
            if own.certificates[:1] != pair.certificates[:1] and not self._validate(own, wanted).fault:
                raise KeyfleetError(
                    f"Nothing was installed in {self.params['path']}: {aged}, and have the request signed again."
                )
            self.warnings.append(f"{self.params['path']}: {aged}, or every run will renew it.")
        elif verdict.due:
            self.warnings.append(
                f"{self.params['path']}: {verdict.due}, so every run will renew it. Lower renew_before_days, or have "
                "it signed for another lifetime."
            )
        return pair.with_chain(verdict)

    def _clocks(self) -> str:
        return f"Check this host's clock, which reads {format_time(self.now)}, and the signer's"

    def _key_of(self, leaf: x509.Certificate, *keys: bytes | None) -> bytes | None:
        for pem in keys:
            if (key := parse_key(pem)) is not None and same_key(key.public_key(), leaf.public_key()):
                return pem
        self._require_trust()
        raise KeyfleetError(
            f"The certificate does not match a key in {self.params['path']}, so nothing was installed. Give its key, "
            "or run without certificate and have the request that is returned signed."
        )

    def _require_trust(self) -> None:
        if not self.trust:
            raise KeyfleetError(
                f"No CA is installed in {self.params['path']} to check the certificate against. Give trust."
            )

    def _require(self, pair: Pair, wanted: Wanted, advice: str) -> Verdict:
        self._require_trust()
        verdict = self._validate(pair, wanted)
        if verdict.fault:
            raise KeyfleetError(
                f"Nothing was installed in {self.params['path']}: {verdict.fault}. {self._clocks()}; check trust and "
                f"chain, and {advice}."
            )
        return verdict
