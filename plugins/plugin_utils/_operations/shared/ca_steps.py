"""Each step of rotate_ca: refused, or spelt out as phases, with the summary that is true after them. Pure."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import Literal

from ....module_utils._errors import KeyfleetError
from ....module_utils._pki.certificates import encode_certificates, fingerprint, parse_certificates
from ....module_utils._pki.chains import roots_of
from ..._model.fleet import Fleet
from ..._model.store import CaRotation, Store
from ..._resources.certificates import signer_of
from ..._validation.coverage import require_whole_fleet
from ..._validation.store import refuse_foreign_users, require_one_ca
from ..._wording import name_some
from . import applications
from .ca_status import clients_under, is_behind, obstacles

StoreStep = Literal["add", "ready", "switch", "unswitch", "remove", "abort"]
Phase = Literal[StoreStep, "stage", "renew", "restart", "prove", "prove staged", "disconnect", "unstage"]
_Step = tuple[list[Phase], list[str]]

_FOLLOW_THE_STORE: list[Phase] = ["renew", "restart", "prove"]
_SHARED_ROOT = "The old CA is out of use. It has the same root as the new one, so its certificates are still accepted."
_ALSO_DECLARED = (
    "The old CA is out of use, but valkey_tls_trusted_cas holds it too, so its certificates are still accepted. Take "
    "it out there, and run site."
)
_RESUMED = (
    "This finished an interrupted step, and made no new CA. The fleet's is SHA-256 {fingerprint}. If that is the one "
    "to replace, as after an abort, run this again. Then run issue_client for every client."
)
_MOVE = "Run issue_client for every client now: it then trusts both CAs and is under the new one."


def plan_step(fleet: Fleet) -> _Step:
    require_whole_fleet(fleet)
    _require_store(fleet)
    return {"add": _add, "switch": _switch, "remove": _remove, "abort": _abort, "all": _all}[fleet.spec.inputs.step](
        fleet
    )


def _require_store(fleet: Fleet) -> None:
    spec, store, adds = fleet.spec, fleet.store, fleet.spec.inputs.step in ("add", "all")
    if bare := [node.name for node in fleet.nodes if node.root is None or not node.has_tls]:
        raise KeyfleetError(f"{name_some(bare)}: there is no certificate to replace. Run site or enable_tls first.")
    if spec.store.vanishes:
        raise KeyfleetError("The rotation would vanish with this AWX job's store. Set valkey_fleet_store_host.")
    if store.exists:
        require_one_ca(fleet)
    elif not adds:
        raise KeyfleetError(f"There is no store at {spec.store.path}, so no rotation. Correct valkey_fleet_store.")
    if adds:
        refuse_foreign_users(spec, store if store.exists else Store(exists=False))
    if not (store.exists or store.ca or spec.inputs.new_store):
        raise KeyfleetError(
            f"There is no store at {spec.store.path}. Restore it, or correct valkey_fleet_store. If it is "
            "lost for good, or the fleet never had one, add -e valkey_fleet_new_store=true."
        )


def previous_roots(fleet: Fleet) -> str | None:
    """Without a store, the old CA is whatever the nodes trust, apart from what stays declared."""
    if fleet.store.exists:
        return None
    nodes, declared = fleet.nodes, fleet.store.ca.roots if fleet.store.ca else []
    trusted = parse_certificates("".join(node.main.state.tls_files.trust for node in nodes).encode())
    others = parse_certificates("".join(node.spec.tls.trusted_cas for node in nodes).encode())
    own = {node.root.fingerprint for node in nodes if node.root}
    roots = [root for root in roots_of(trusted) if root not in others or fingerprint(root) in own]
    if previous := encode_certificates(root for root in roots if fingerprint(root) not in declared).decode():
        return previous
    raise KeyfleetError("Every node is under the declared CA already. Declare the new issuer, then run this again.")


def _add(fleet: Fleet) -> _Step:
    previous_roots(fleet)
    if fleet.store.stage == "switched":
        return ["add", "stage", *_FOLLOW_THE_STORE], [
            "Every node is under the new CA already. Next is the step remove."
        ]
    if _cannot_overlap(fleet):
        summary = "The old CA no longer works, so every node has switched to the new one at once."
        return ["add", "stage", "ready", "switch", *_FOLLOW_THE_STORE], [summary, _MOVE, "Then run the step remove."]
    proved = ["Every node trusts both CAs, as new handshakes show.", _MOVE, "Then run the step switch."]
    waiting = clients_under(fleet, "old", before="current")
    return ["add", "stage", "renew", "restart", "prove staged", "ready"], [*proved, *waiting]


def _cannot_overlap(fleet: Fleet) -> bool:
    """Whether some node has no working certificate, and the old CA can give it none."""
    old = fleet.store.ca if fleet.store.exists else None
    can_sign = old is not None and old.can_sign
    broken = [node.name for node in fleet.nodes if (seen := node.main.state.handshake) and seen.expired]
    if (old and old.expired) or (not can_sign and len(broken) == len(fleet.nodes)):
        return True
    if broken and not can_sign and not fleet.spec.inputs.tls_disconnect:
        raise KeyfleetError(
            f"The certificates of {name_some(broken)} have expired, and the old CA cannot renew them. To switch all "
            "nodes at once, which cuts every client off until it has the new CA, add -e valkey_tls_disconnect=true."
        )
    return bool(broken) and not can_sign


def _switch(fleet: Fleet) -> _Step:
    store = fleet.store
    if not store.rotation or store.stage == "added":
        raise KeyfleetError("Not every node is known to trust a new CA. Run the step add first.")
    _require_new_issuer(fleet, store.rotation)
    if store.stage == "ready":
        _require(obstacles(fleet.nodes, store, staged=True), "Run the step add again.")
    summary = ["Every node serves a certificate under the new CA. Next is the step remove."]
    return ["switch", *_FOLLOW_THE_STORE], [*summary, *clients_under(fleet, "old")]


def _require_new_issuer(fleet: Fleet, rotation: CaRotation) -> None:
    if signer_of(rotation.new, fleet.spec, fleet.store) is None:
        raise KeyfleetError("The variables do not describe the rotation's new issuer. Declare it as for the step add.")


def _remove(fleet: Fleet) -> _Step:
    store, rotation = fleet.store, fleet.store.rotation
    if store.stage in ("added", "ready"):
        raise KeyfleetError("The nodes are still under the old CA. Run the step switch first.")
    if rotation:
        _require_new_issuer(fleet, rotation)
        _require(obstacles(fleet.nodes, store, staged=False), "Run the step switch again.")
    old, closed = rotation.old.roots if rotation else [], fleet.spec.inputs.tls_disconnect
    shares_root = rotation and set(old) & set(rotation.new.roots)
    return _closing("remove", fleet), [
        _SHARED_ROOT if shares_root else _still_trusted(fleet, old) or "The fleet trusts only the new CA.",
        *clients_under(fleet, "old"),
        "Only certificates that this store has signed and recorded are known.",
        "Users' connections were closed." if closed else "Open connections stay; valkey_tls_disconnect closes them.",
    ]


def _still_trusted(fleet: Fleet, old: Collection[str]) -> str | None:
    bundles = {spec.tls.trusted_cas for spec in fleet.specs}
    others = {fingerprint(each) for bundle in bundles for each in parse_certificates(bundle.encode())}
    return _ALSO_DECLARED if others.intersection(old) else None


def _closing(step: Phase, fleet: Fleet) -> list[Phase]:
    disconnect: list[Phase] = ["disconnect"] if fleet.spec.inputs.tls_disconnect else []
    return [step, *_FOLLOW_THE_STORE, *disconnect, "unstage"]


def _abort(fleet: Fleet) -> _Step:
    store, phases = fleet.store, _closing("abort", fleet)
    # An abort that was interrupted has left the store at ready, and nodes that are still due.
    if store.rotation and (store.stage == "switched" or (store.stage == "ready" and any(map(is_behind, fleet.nodes)))):
        old = store.rotation.old
        if old.expired or not (old.can_sign or (old.issuer == "outside" and store.declared == "old")):
            raise KeyfleetError(
                "The nodes need certificates under the old CA again, and it cannot sign. Declare the earlier issuer or "
                "give its passphrase; if it is lost or has ended, go on with the step remove."
            )
        phases = ["unswitch", *_FOLLOW_THE_STORE, *phases]
    summary = ["The fleet trusts only its earlier CA. If the issuer's variables were changed, change them back."]
    return phases, [*summary, *clients_under(fleet, "new")]


def _all(fleet: Fleet) -> _Step:
    store, nodes = fleet.store, fleet.nodes
    cuts_off = fleet.spec.inputs.tls_disconnect
    if not (cuts_off or applications.declared(fleet)):
        raise KeyfleetError(
            "Clients have to move between the steps add and switch. Run those, or declare the clients in "
            "valkey_clients; or, after a leak, cut them all off with -e valkey_tls_disconnect=true."
        )
    summary = ["The fleet is under the new CA." + (" Run issue_client for every client." if cuts_off else "")]
    if store.exists and fleet.spec.tls.issuer.kind != "fleet":
        summary.append("If the old CA has the same root as the new one, its certificates are still accepted.")
    summary += filter(None, [_still_trusted(fleet, [node.root.fingerprint for node in nodes if node.root])])
    probes = [probe for node in nodes if (probe := node.main.state.probe)]
    staged = bool(probes) and not any(probe.problem for probe in probes)
    # The staged certificates go last, so then an earlier run stopped after the store had dropped one of its two CAs.
    if store.exists and store.ca and not store.rotation and store.declared == "current" and staged:
        return _closing("remove", fleet), [_RESUMED.format(fingerprint=store.ca.fingerprint), *summary[1:]]
    added = _add(fleet)[0]
    switch: list[Phase] = [] if "switch" in added else ["switch", *_FOLLOW_THE_STORE]
    return [*added, *switch, *_closing("remove", fleet)], summary


def _require(problems: Sequence[str], advice: str) -> None:
    if problems:
        raise KeyfleetError("\n".join([*problems, f"Nothing was changed. {advice}"]))
