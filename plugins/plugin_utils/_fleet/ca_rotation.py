"""One step of rotate_ca: refused, or spelt out as the actions that the role takes in order. Pure.

The store moves on only behind fresh handshakes on the whole fleet, and the nodes follow the store as they do in site.
So a step can stop anywhere.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ...module_utils._errors import KeyfleetError
from ...module_utils._pki.certificates import encode_certificates, fingerprint, parse_certificates
from ...module_utils._pki.chains import roots_of
from .._wording import name_some
from .ca_status import clients_under, describe_status, is_behind, obstacles
from .certificates import way_to_sign
from .coverage import missed_members, require_whole_fleet
from .node import Data, Node
from .store import refuse_foreign_users, require_one_ca

Actions = list[dict[str, Any]]

_APPLY: Actions = [{"do": "apply", "staged": False}]
_SHARED_ROOT = "The old CA is out of use. It has the same root as the new one, so its certificates are still accepted."
_RESUMED = (
    "This finished an interrupted step, and made no new CA. The fleet's is SHA-256 {fingerprint}. If that is the one "
    "to replace, as after an abort, run this again. Then run issue_client for every client."
)
_MOVE = "Run issue_client for every client now: it then trusts both CAs and is under the new one."


def judge_ca_rotation(nodes: Sequence[Node], members: Sequence[str], store: Data, check_mode: bool) -> dict[str, Any]:
    step = nodes[0].declared["inputs"]["step"]
    if step == "status":
        return {"errors": [], "actions": [], "summary": describe_status(nodes, members, store)}
    try:
        require_whole_fleet(step, missed_members(nodes, members))
        _require_store(nodes, store)
        actions, summary = _STEPS[step](nodes, store)
    except KeyfleetError as error:
        return {"errors": str(error).splitlines()}
    if check_mode:
        summary = [f"The step {step} can be taken.", *clients_under(store, "new" if step == "abort" else "old")]
    return {"errors": [], "actions": actions, "summary": summary, "hosts": [node.name for node in nodes]}


def _require_store(nodes: Sequence[Node], store: Data) -> None:
    declared = nodes[0].declared
    if bare := [node.name for node in nodes if node.root is None or not node.has_tls]:
        raise KeyfleetError(f"{name_some(bare)}: there is no certificate to replace. Run site or enable_tls first.")
    if declared["store"]["vanishes"]:
        raise KeyfleetError("The rotation would vanish with this AWX job's store. Set valkey_fleet_store_host.")
    adds = declared["inputs"]["step"] in ("add", "all")
    if not store["exists"]:
        _require_new_store(declared, store, adds)
        return
    require_one_ca(nodes, store, declared["store"]["path"])
    if adds:
        refuse_foreign_users(declared, store)


def _require_new_store(declared: Data, store: Data, adds: bool) -> None:
    if not adds:
        raise KeyfleetError(
            f"There is no store at {declared['store']['path']}, so no rotation. Correct valkey_fleet_store."
        )
    refuse_foreign_users(declared, {})
    if not (store.get("ca") or declared["inputs"]["new_store"]):
        raise KeyfleetError(
            f"There is no store at {declared['store']['path']}. Restore it, or correct valkey_fleet_store. If it is "
            "lost for good, or the fleet never had one, add -e valkey_fleet_new_store=true."
        )


def _record(step: str, **options: Any) -> dict[str, Any]:
    return {"do": "record", "options": {"step": step, **options}}


def _stage(store: Data) -> str | None:
    return store["rotation"]["stage"] if store.get("rotation") else None


def _add(nodes: Sequence[Node], store: Data) -> tuple[Actions, list[str]]:
    actions: Actions = [_record("add", **_first_authority(nodes, store)), {"do": "stage"}]
    if _stage(store) == "switched":
        return [*actions, *_APPLY], ["Every node is under the new CA already. Next is the step remove."]
    if _cannot_overlap(nodes, store):
        summary = "The old CA no longer works, so every node has switched to the new one at once."
        return [*actions, _record("ready"), _record("switch"), *_APPLY], [summary, _MOVE, "Then run the step remove."]
    waiting = clients_under(store, "old", before="current")
    actions += [{"do": "apply", "staged": True}, _record("ready")]
    return actions, [
        "Every node trusts both CAs, as new handshakes show.",
        _MOVE,
        "Then run the step switch.",
        *waiting,
    ]


def _first_authority(nodes: Sequence[Node], store: Data) -> dict[str, Any]:
    """Without a store, the old CA is whatever the nodes trust, apart from what stays declared."""
    if store["exists"]:
        return {}
    declared = store["ca"]["roots"] if store.get("ca") else []
    trusted = parse_certificates("".join(node.server.survey["tls_files"]["trust"] for node in nodes).encode())
    others = parse_certificates("".join(node.declared["tls"]["trusted_cas"] for node in nodes).encode())
    own = {node.root["fingerprint"] for node in nodes if node.root}
    roots = [root for root in roots_of(trusted) if root not in others or fingerprint(root) in own]
    previous = encode_certificates(root for root in roots if fingerprint(root) not in declared).decode()
    if not previous:
        raise KeyfleetError("Every node is under the declared CA already. Declare the new issuer, then run this again.")
    return {"create": True, "previous": previous}


def _cannot_overlap(nodes: Sequence[Node], store: Data) -> bool:
    """Whether some node has no working certificate, and the old CA can give it none."""
    old = store["ca"] if store["exists"] else {"can_sign": False, "expired": False}
    broken = [node.name for node in nodes if "expired" in str((node.server.survey["handshake"] or {}).get("problem"))]
    if old["expired"] or (not old["can_sign"] and len(broken) == len(nodes)):
        return True
    if broken and not old["can_sign"] and not nodes[0].declared["inputs"]["tls_disconnect"]:
        raise KeyfleetError(
            f"The certificates of {name_some(broken)} have expired, and the old CA cannot renew them. To switch all "
            "nodes at once, which cuts every client off until it has the new CA, add -e valkey_tls_disconnect=true."
        )
    return bool(broken) and not old["can_sign"]


def _switch(nodes: Sequence[Node], store: Data) -> tuple[Actions, list[str]]:
    if _stage(store) not in ("ready", "switched"):
        raise KeyfleetError("No new CA is proved on every node. Run the step add first.")
    _require_new_issuer(nodes, store)
    if _stage(store) == "ready":
        _require(obstacles(nodes, store, staged=True), "Run the step add again.")
    summary = ["Every node serves a certificate under the new CA. Next is the step remove."]
    return [_record("switch"), *_APPLY], [*summary, *clients_under(store, "old")]


def _require_new_issuer(nodes: Sequence[Node], store: Data) -> None:
    if way_to_sign(nodes[0].declared, store, store["rotation"]["new"]) is None:
        raise KeyfleetError("The variables do not describe the rotation's new issuer. Declare it as for the step add.")


def _remove(nodes: Sequence[Node], store: Data) -> tuple[Actions, list[str]]:
    if _stage(store) in ("added", "ready"):
        raise KeyfleetError("The nodes are still under the old CA. Run the step switch first.")
    if _stage(store):
        _require_new_issuer(nodes, store)
        _require(obstacles(nodes, store, staged=False), "Run the step switch again.")
    return _closing("remove", nodes), _removed(nodes, store)


def _removed(nodes: Sequence[Node], store: Data) -> list[str]:
    closed = nodes[0].declared["inputs"]["tls_disconnect"]
    return [
        "The fleet trusts only the new CA." if not _shares_root(store) else _SHARED_ROOT,
        *clients_under(store, "old"),
        "Only certificates that this store has signed and recorded are known.",
        "Users' connections were closed." if closed else "Open connections stay; valkey_tls_disconnect closes them.",
    ]


def _shares_root(store: Data) -> bool:
    rotation = store.get("rotation")
    return bool(rotation and set(rotation["old"]["roots"]) & set(rotation["new"]["roots"]))


def _closing(step: str, nodes: Sequence[Node]) -> Actions:
    disconnect: Actions = [{"do": "disconnect"}] if nodes[0].declared["inputs"]["tls_disconnect"] else []
    return [_record(step), *_APPLY, *disconnect, {"do": "unstage"}]


def _abort(nodes: Sequence[Node], store: Data) -> tuple[Actions, list[str]]:
    actions: Actions = []
    rotation = store["rotation"]
    # An abort that was interrupted has left the store at ready, and nodes that are still due.
    if _stage(store) == "switched" or (_stage(store) == "ready" and any(map(is_behind, nodes))):
        old = rotation["old"]
        if old["expired"] or not (old["can_sign"] or (old["issuer"] == "outside" and store["declared"] == "old")):
            raise KeyfleetError(
                "The nodes need certificates under the old CA again, and it cannot sign. Declare the earlier issuer or "
                "give its passphrase; if it is lost or has ended, go on with the step remove."
            )
        actions += [_record("unswitch"), *_APPLY]
    summary = ["The fleet trusts only its earlier CA. If the issuer's variables were changed, change them back."]
    return [*actions, *_closing("abort", nodes)], [*summary, *clients_under(store, "new")]


def _all(nodes: Sequence[Node], store: Data) -> tuple[Actions, list[str]]:
    if not nodes[0].declared["inputs"]["tls_disconnect"]:
        raise KeyfleetError(
            "Clients have to move between the steps add and switch. Run those; or, after a leak, cut them all off "
            "with -e valkey_tls_disconnect=true."
        )
    summary = ["The fleet is under the new CA. Run issue_client for every client."]
    if store["exists"] and nodes[0].declared["tls"]["issuer"]["kind"] != "fleet":
        summary.append("If the old CA has the same root as the new one, its certificates are still accepted.")
    probes = [probe for node in nodes if (probe := node.server.survey["probe"])]
    staged = bool(probes) and not any(probe["problem"] for probe in probes)
    # The staged certificates go last, so then an earlier run stopped after the store had dropped one of its two CAs.
    if store["exists"] and not store["rotation"] and store["declared"] == "current" and staged:
        return _closing("remove", nodes), [_RESUMED.format(**store["ca"]), *summary[1:]]
    added = _add(nodes, store)[0]
    switch = [] if _record("switch") in added else [_record("switch"), *_APPLY]
    return [*added, *switch, *_closing("remove", nodes)], summary


def _require(problems: Sequence[str], advice: str) -> None:
    if problems:
        raise KeyfleetError("\n".join([*problems, f"Nothing was changed. {advice}"]))


_STEPS = {"add": _add, "switch": _switch, "remove": _remove, "abort": _abort, "all": _all}
