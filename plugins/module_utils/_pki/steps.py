"""How a store's authorities come and go: the first one, and the steps of a rotation. No files are touched here."""

from __future__ import annotations

from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any

from .._errors import KeyfleetError
from .authorities import Authority, Pending, State, StoredKey
from .certificates import format_time
from .issuers import Declared, outside_authority, require_in_date, with_key
from .issuing import create_authority, create_authority_request, create_client_root
from .keys import encode_key, generate_key

STEPS = ("add", "ready", "switch", "unswitch", "remove", "abort")

# For each step: the stages that it acts on, and those at which there is nothing left for it to do.
_ORDER = {
    "ready": (("added",), ("ready", "switched")),
    "switch": (("ready",), ("switched",)),
    "unswitch": (("switched",), (None, "added", "ready")),
    "remove": (("switched",), (None,)),
    "abort": (("added", "ready"), (None,)),
}
_LEADS_TO = {"ready": "ready", "switch": "switched", "unswitch": "ready"}
_NEXT = {None: "add", "added": "ready", "ready": "switch", "switched": "unswitch"}


def advance(state: State, declared: Declared, params: dict[str, Any], now: datetime) -> State:
    """Return the state that the options ask for."""
    state, step = declared.refresh(state, now), params["step"]
    previous = None if params["previous"] is None else outside_authority(params, "previous")
    if step == "add":
        state = _add(state, declared, previous, params, now)
    else:
        if params["create"] and not state.authorities:
            state = _bring_in(state, (), declared, params, now)
        state = _move(state, step, now) if step else state
    return _with_client_roots(state, params, now) if params["client_root"] else state


def _with_client_roots(state: State, params: dict[str, Any], now: datetime) -> State:
    if params["issuer"] == "outside":
        raise KeyfleetError("client_root is set, but the store signs nothing under an outside issuer. Remove it.")

    def equip(authority: Authority) -> Authority:
        if authority.key is None:
            return authority
        if authority.client_root is None:
            end = max(authority.end(now), now + timedelta(days=params["ca_days"]))
            made = create_client_root(params["name"], params["key_type"], end, now)
            root = Authority("fleet", tuple(made.chain), StoredKey(encode_key(made.key).decode()))
            # A rotation gives clients nothing under its new authority until every node trusts that.
            is_new = state.stage == "added" and authority is state.authorities[-1]
            authority = replace(authority, client_root=root, client_root_ready=is_new)
        return replace(authority, client_root_ready=True) if params["client_root"] == "ready" else authority

    return replace(state, authorities=tuple(map(equip, state.authorities)))


def _add(state: State, declared: Declared, previous: Authority | None, params: dict[str, Any], now: datetime) -> State:
    start = state
    if previous and not state.authorities:
        start = State((previous,))
    elif previous and not set(previous.root_fingerprints) <= {*_roots(state.authorities), *state.retired}:
        raise KeyfleetError("previous names a CA that the store does not know, but the store has its own. Remove it.")
    if not start.authorities:
        raise KeyfleetError("The store has no CA to rotate. Give the roots that the fleet trusts now in previous.")
    role = declared.role_in(start)
    if state.stage and role == "other":
        raise KeyfleetError(
            "A rotation is open, and the options describe neither of its authorities. Finish it or abort it first."
        )
    if state.stage:
        return state
    if role == "current" and declared.authority:
        raise KeyfleetError("The options describe the present authority, so there is none to add. Declare the new one.")
    return _bring_in(state, start.authorities, declared, params, now)


def _bring_in(
    state: State, old: tuple[Authority, ...], declared: Declared, params: dict[str, Any], now: datetime
) -> State:
    if declared.authority:
        require_in_date(declared.authority, now)
        new = with_key(declared.authority, state)
    elif declared.kind == "fleet":
        made = create_authority(params["name"], params["key_type"], params["ca_days"], now)
        new = Authority("fleet", tuple(made.chain), StoredKey(encode_key(made.key).decode()))
    elif declared.kind == "intermediate":
        return replace(state, pending=state.pending or _request(params))
    else:
        raise KeyfleetError("An outside issuer is known by its roots. Give them in issuer_chain.")
    retired = tuple(root for root in state.retired if root not in new.root_fingerprints)
    return State((*old, new), "added", format_time(now), retired) if old else State((new,), retired=retired)


def _request(params: dict[str, Any]) -> Pending:
    key = generate_key(params["key_type"])
    return Pending(StoredKey(encode_key(key).decode()), create_authority_request(params["name"], key))


def _move(state: State, step: str, now: datetime) -> State:
    acts_on, done = _ORDER[step]
    if state.stage in done:
        return state
    if state.stage not in acts_on:
        position = f"the rotation of the CA is at the stage '{state.stage}'" if state.stage else "no rotation is open"
        raise KeyfleetError(
            f"The step '{step}' is out of order: {position}. Run the step '{_NEXT[state.stage]}' first."
        )
    if step in _LEADS_TO:
        return replace(state, stage=_LEADS_TO[step], since=format_time(now))
    goes, stays = state.authorities if step == "remove" else reversed(state.authorities)
    # Two intermediates may stand under one root, which is then still trusted.
    gone = [root for root in goes.root_fingerprints if root not in stays.root_fingerprints]
    return State((stays,), retired=tuple(dict.fromkeys([*state.retired, *gone])))


def _roots(authorities: tuple[Authority, ...]) -> list[str]:
    return [root for authority in authorities for root in authority.root_fingerprints]
