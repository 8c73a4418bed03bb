"""Which passwords a scheduled run rotates, with nobody watching. Pure."""

from __future__ import annotations

from collections.abc import Sequence

from ....module_utils._errors import KeyfleetError
from ..._model.fleet import Fleet
from ..._model.spec import Step
from ..._resources.passwords import overdue
from ..._resources.store import SCHEDULE
from ..._topology.accounts import LINK_ACCOUNT
from ..._validation.passwords import losing
from ..._wording import name_some
from . import applications
from .password_status import is_revoked


def choose_due(fleet: Fleet, names: Sequence[str]) -> tuple[dict[str, Step], list[str]]:
    """Return the step to take for each of these names that needs one, and a word on those that are left to a person."""
    if fleet.spec.inputs.step != "all":
        raise KeyfleetError("valkey_acl_only_due makes whole rotations. Add -e valkey_step=all.")
    if fleet.spec.max_password_days is None:
        return {}, ["No password is due, as valkey_acl_max_password_days is not set."]
    stored = fleet.secrets.rotations
    # Whether a revoked user comes back is for a person to decide.
    known = [name for name in names if name in stored and not is_revoked(name, fleet.secrets)]
    served = [name for name in known if name in LINK_ACCOUNT.values() or applications.declared(fleet, [name])]
    due = [name for name in overdue(fleet.specs, fleet.secrets, fleet.now) if name in known]
    by_hand = [name for name in due if stored[name].stage and stored[name].opened_by != SCHEDULE]
    # A run that was killed may have left a password on the nodes that the store has already dropped.
    left_over = {name for _node, each in fleet.instances() for name in losing(each)}
    steps: dict[str, Step] = {name: "remove" for name in served if name in left_over and not stored[name].stage}
    steps.update({name: "all" for name in due if name in served and name not in by_hand})
    left = {
        "Also due, but in a rotation that was opened by hand: {}. Finish that.": by_hand,
        "Also due, but with no clients in valkey_clients: {}. Rotate those by steps.": [
            name for name in due if name not in served and name not in by_hand
        ],
    }
    notices = [text.format(name_some(each)) for text, each in left.items() if each]
    return steps, notices if steps or notices else ["No generated password is due."]
