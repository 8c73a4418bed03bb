"""How much input the collection takes. docs/limits.md states the same numbers."""

from __future__ import annotations

from typing import NamedTuple

from ._errors import KeyfleetError

_KIB, _MIB = 2**10, 2**20
_BYTES = "bytes"
_WRONG_FILE = "Check that it is the right file, and remove what is not needed."


class Limit(NamedTuple):
    most: int
    unit: str
    advice: str

    def __str__(self) -> str:
        if self.unit == _BYTES and self.most % _KIB == 0:
            return f"{self.most // _KIB} KiB" if self.most % _MIB else f"{self.most // _MIB} MiB"
        return f"{self.most:,} {self.unit}"

    def check(self, amount: int, what: str) -> None:
        """Fail if ``what``, the subject of the message, is past the limit."""
        if amount > self.most:
            excess = "is larger than" if self.unit == _BYTES else "has more than"
            raise KeyfleetError(f"{what} {excess} {self}, which is the limit. {self.advice}")


USERS = Limit(5_000, "users", "Let applications share users, or split the fleet.")
# Half of FILE, so that what can be declared can be read back, beside other lines.
USER_LINES = Limit(4 * _MIB, _BYTES, "Use categories and wider patterns, or split the fleet.")
USER_NAME = Limit(128, _BYTES, "Shorten it.")
RULES = Limit(64 * _KIB, _BYTES, "Shorten it, or divide it among several users.")
SELECTORS = Limit(100, "selectors", "Merge those that allow the same commands.")
PASSWORDS = Limit(100, "passwords", "Remove those that no client uses.")
PASSWORD = Limit(4 * _KIB, _BYTES, "Check that it is the right value.")

SETTINGS = Limit(1_000, "directives", "Declare only those that differ from the defaults.")
VALUE = Limit(64 * _KIB, _BYTES, "Check that it is the right value.")
VARIABLE_TEXT = Limit(256 * _KIB, _BYTES, "Put it into the inventory as a list or mapping.")

FILE = Limit(8 * _MIB, _BYTES, _WRONG_FILE)
LINES = Limit(100_000, "lines", _WRONG_FILE)
LINE = Limit(512 * _KIB, _BYTES, _WRONG_FILE)
INCLUDES = Limit(1_000, "included files", "Merge them, or narrow the pattern.")
INCLUDE_DEPTH = Limit(16, "levels of includes", "Include the files from the main one.")
GLOB_NAMES = Limit(100_000, "names to search", "Narrow the pattern.")
PATH = Limit(4 * _KIB, _BYTES, "Give a shorter, absolute one.")
JSON_DEPTH = Limit(16, "levels of nesting", "Restore it.")

BUNDLE = Limit(4 * _MIB, _BYTES, _WRONG_FILE)
CERTIFICATES = Limit(1_000, "certificates", "Give only the CAs that are needed.")
REVOCATIONS = Limit(1_000, "revoked certificates", "Rotate the CA, which ends all of them at once.")
KEYS = Limit(10, "keys or archives", "Give only the key that belongs to the certificate.")
ROUNDS = Limit(5_000_000, "rounds of key derivation", "Export it again with fewer iterations.")
