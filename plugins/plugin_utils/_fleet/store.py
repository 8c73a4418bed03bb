"""One fleet, one CA: whether this run may use the store, or create it. Pure."""

from __future__ import annotations

from collections.abc import Sequence

from ...module_utils._errors import KeyfleetError
from .inputs import name_some
from .node import Node, Run


def why_partial(nodes: Sequence[Node], run: Run) -> str | None:
    """Return what keeps this from being a whole run, or None if it is one."""
    fleet = nodes[0].declared["fleet"]
    if fleet["partial"]:
        return "valkey_fleet_partial is set"
    seen = {*(node.name for node in nodes), *fleet["absent"]}
    missing = [name for name in run.members if name not in seen]
    return f"it has not surveyed {name_some(missing)}" if missing else None


def plan_store(nodes: Sequence[Node], run: Run, signs: bool) -> dict[str, bool]:
    """Return whether the ``ca`` and the ``secrets`` are written. Refuse whatever could give the fleet a second CA."""
    store = nodes[0].declared["store"]
    where = store["path"] + ("" if store["host"] == "localhost" else f" on {store['host']}")
    generates = bool(run.secrets["missing"])
    creates = not run.store["exists"] and (generates or run.roles != ["server"])
    if creates:
        _require_new_fleet(nodes, run, where)
    elif run.store["exists"]:
        _require_one_ca(nodes, run, where)
        if signs and not run.store["can_sign"]:
            raise KeyfleetError(
                f"A certificate is due, but the CA's key in {where} is encrypted. Set valkey_fleet_passphrase, or "
                "valkey_fleet_ca_passphrase if it is under that."
            )
    if not store["vanishes"]:
        return {"ca": creates or bool(run.store["changed"]), "secrets": generates or bool(run.secrets["changed"])}
    if creates or generates:
        raise KeyfleetError(
            f"What this AWX job writes to {where} would vanish with it. Set valkey_fleet_store_host; or run once "
            "elsewhere with valkey_fleet_passphrase, and commit the store."
        )
    return {"ca": False, "secrets": False}


def _require_one_ca(nodes: Sequence[Node], run: Run, where: str) -> None:
    fingerprint = run.store["ca"]["fingerprint"]
    foreign = [node.name for node in nodes if node.authorities and fingerprint not in node.authorities]
    if foreign:
        raise KeyfleetError(
            f"{name_some(foreign)}: the certificates here are under another CA than the one in {where}, and replacing "
            "them would cut every client off. Set valkey_fleet_store to this fleet's store, or restore it."
        )


def _require_new_fleet(nodes: Sequence[Node], run: Run, where: str) -> None:
    holders = [node.name for node in nodes if node.authorities]
    if holders:
        raise KeyfleetError(
            f"There is no store at {where}, but {name_some(holders)} already have its CA, so no new one is made. "
            "Restore the store, or correct valkey_fleet_store."
        )
    if reason := why_partial(nodes, run):
        raise KeyfleetError(
            f"There is no store at {where}, and only a whole run may create one, but {reason}. If the fleet has a "
            "store, restore it or correct valkey_fleet_store. For a new fleet, run without --limit or serial, and "
            "list dead hosts in valkey_fleet_absent."
        )
