"""Preparing the file of a stopped Sentinel, in one write that keeps what it has learnt."""

from __future__ import annotations

from .._config import process
from .._config.document import Document, replace_entries
from .._config.stored import effective
from .._connection import Login
from .._files import require_writable
from . import directives, stored
from .declared import Declared
from .plan import Outcome, require_one_set, require_resolvable


def configure(declared: Declared, document: Document, login: Login, check_mode: bool) -> Outcome:
    process.require_stopped(directives.values(document), document.path, login.address, login.timeout)
    outcome = Outcome(running=False)
    changes = directives.differences(declared.directives, document)
    edits = directives.edits(changes, document)
    before = effective(document.entries)
    for name, value in changes.items():
        outcome.note(name, before.get(name), value)
    if directives.drops_open_default(changes, document):
        outcome.note("user default", "on nopass", None)

    primaries = stored.primaries(document)
    if stored.has_stock_monitor(document, declared):
        outcome.note(f"monitor {stored.STOCK_NAME}", primaries.pop(stored.STOCK_NAME), None)
        edits.append(stored.drop_stock_monitor())
    outcome.primary = primaries.get(declared.name)

    own = stored.own_values(document)
    for name, value in stored.differences(declared.own, own).items():
        outcome.note(name, own.get(name), value)
        edits.append(stored.own_edit(name, value))

    require_one_set(declared.name, primaries, f"The Sentinel of {document.path}")
    require_resolvable(declared, own, outcome.primary or declared.primary)
    outcome.warnings = directives.check_next_start(changes, document, needed_now=not check_mode)
    if edits:
        require_writable(document.path)
    replace_entries(document, edits, check_mode=check_mode)
    return outcome
