"""The passphrases that a run was given, present and previous, and the seals that they open or make."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from .._errors import KeyfleetError
from .sealing import KDFS, OPTIONS, PBKDF2, SCRYPT, Header, NoScryptError, Seal, kdf_of, new_seal, open_seal

SHORTEST_PASSPHRASE = 16

PASSPHRASE_SPEC: dict[str, Any] = {
    "passphrase": {"type": "str", "no_log": True},
    "previous_passphrase": {"type": "str", "no_log": True},
    "allow_decrypt": {"type": "bool", "default": False},
    "kdf": {"type": "str", "choices": list(KDFS)},
}


def named(option: str) -> str:
    """Name an option for those who call the module and for those who run a playbook."""
    return f"{option} (the variable valkey_fleet_{'store_kdf' if option == 'kdf' else option})"


class Passphrases:
    """``present`` and ``previous`` hold those that were given, by the option that a file is sealed under."""

    def __init__(self, params: Mapping[str, Any]) -> None:
        self.present = _given(params, "")
        self.previous = _given(params, "previous_")
        self.knows_ca_passphrase = "ca_passphrase" in params
        self.kdf: str | None = params["kdf"]
        self._made: dict[str, Seal] = {}
        for option in self.previous:
            # A passphrase that was merely forgotten on the command line must never lay the store open.
            if option not in self.present and not params["allow_decrypt"]:
                raise KeyfleetError(
                    f"previous_{option} is set without a new passphrase. Give {named(option)}; or, to do without "
                    f"that passphrase from now on, set {named('allow_decrypt')} to true."
                )

    def open(self, header: Header, where: Path) -> Seal | None:
        """Return a file's seal, or None if no passphrase was given for it. Fail if none of the given ones fits."""
        option = header["under"]
        given = {option: self.present.get(option), f"previous_{option}": self.previous.get(option)}
        tried = {name: passphrase for name, passphrase in given.items() if passphrase}
        try:
            seal = next(filter(None, (open_seal(header, passphrase) for passphrase in tried.values())), None)
        except NoScryptError:
            raise KeyfleetError(
                f"{where} is encrypted with scrypt, which this host's OpenSSL does not offer, as in FIPS mode. On a "
                f"host that has scrypt, run site or this task once with {named('kdf')} set to pbkdf2 and with every "
                "passphrase, on a copy of the store if need be. Then use that store here."
            ) from None
        if tried and seal is None:
            verb = "does" if len(tried) == 1 else "do"
            raise KeyfleetError(
                f"{' and '.join(tried)} {verb} not open {where}. Give the one that it was encrypted with. To change "
                f"it, or to finish a change, give the new one as {option} and the old one as "
                f"{named('previous_' + option)}."
            )
        return seal

    def is_outdated(self, header: Header, where: Path) -> bool:
        """Return whether this run is to encrypt a file in another way, and can."""
        option = header["under"]
        asked = option in self.previous or self.kdf not in (None, kdf_of(header))
        return asked and self.open(header, where) is not None and self._reusable(header) is None

    def seal_for(self, option: str, stored: Sequence[Header]) -> Seal | None:
        """Return the seal to write with. Files under one option share it, so a run derives its key once."""
        if option not in self.present:
            return None
        for header in stored:
            if header["under"] == option and (seal := self._reusable(header)):
                return seal
        if option not in self._made:
            self._made[option] = self._new_seal(option, stored)
        return self._made[option]

    def _reusable(self, header: Header) -> Seal | None:
        passphrase = self.present.get(header["under"])
        try:
            return open_seal(header, passphrase) if passphrase and self.kdf in (None, kdf_of(header)) else None
        except NoScryptError:
            return None

    def _new_seal(self, option: str, stored: Sequence[Header]) -> Seal:
        """A store that uses PBKDF2 keeps it, since another of its hosts may have no scrypt."""
        kdf = self.kdf or (PBKDF2 if PBKDF2 in map(kdf_of, stored) else SCRYPT)
        try:
            return new_seal(self.present[option], option, kdf)
        except NoScryptError:
            if self.kdf:
                raise KeyfleetError(
                    f"This host's OpenSSL does not offer scrypt, as in FIPS mode. Set {named('kdf')} to pbkdf2, or "
                    "leave it out."
                ) from None
        return new_seal(self.present[option], option, PBKDF2)


def _given(params: Mapping[str, Any], prefix: str) -> dict[str, str]:
    """Refuse a short passphrase. An empty one is a variable that went missing, and never means "no encryption"."""
    given = {option: params[prefix + option] for option in OPTIONS if params.get(prefix + option) is not None}
    for option, passphrase in given.items():
        if len(passphrase) < SHORTEST_PASSPHRASE:
            raise KeyfleetError(
                f"{prefix}{option} is shorter than {SHORTEST_PASSPHRASE} characters. Give a longer one, or leave the "
                "option out."
            )
    return given
