"""One fleet, one CA: whether this run may use the store, or create it. Pure."""

from __future__ import annotations

from collections.abc import Sequence

from ...module_utils._errors import KeyfleetError
from .._wording import name_some
from .certificates import way_to_sign
from .coverage import why_partial
from .node import Data, Node, Run


def plan_store(nodes: Sequence[Node], run: Run) -> dict[str, bool]:
    """Return whether the ``ca`` and the ``secrets`` are written. Refuse whatever could give the fleet a second CA.

    An outside CA is known without a store, and needs none.
    """
    declared = nodes[0].declared
    store, where = declared["store"], store_place(declared)
    generates = bool(run.secrets["missing"]) and run.roles != ["tls"]
    known = bool(run.store.get("ca"))
    creates = not run.store["exists"] and (generates or not (known or run.roles == ["server"]))
    if known:
        # After an abort the variables may still describe the CA that was given up.
        if not run.rotating:
            _refuse_other_issuer(declared, run.store)
        require_one_ca(nodes, run.store, where)
        refuse_foreign_users(declared, run.store)
        _require_trusted_roots(nodes, run)
    if creates:
        _require_new_fleet([] if known else nodes, why_partial(nodes, run.members), where)
    if not store["vanishes"]:
        return {"ca": creates or bool(run.store["changed"]), "secrets": generates or bool(run.secrets["changed"])}
    if creates or generates:
        raise KeyfleetError(
            f"What this AWX job writes to {where} would vanish with it. Set valkey_fleet_store_host; or run once "
            "elsewhere with valkey_fleet_passphrase, and commit the store."
        )
    return {"ca": False, "secrets": False}


def require_declared_ca(declared: Data, store: Data) -> None:
    """For the playbooks that need a CA and never create one."""
    if not store.get("ca"):
        raise KeyfleetError(
            f"There is no CA in {declared['store']['path']}. Run site first, or correct valkey_fleet_store."
        )
    _refuse_other_issuer(declared, store)


def _refuse_other_issuer(declared: Data, store: Data) -> None:
    if store["declared"] == "other":
        raise KeyfleetError(
            f"valkey_tls_issuer ({declared['tls']['issuer']['kind']}) and its variables describe another CA than the "
            "fleet's, and changing at once would cut every client off. Move to it with rotate_ca, or declare the "
            "issuer as it was."
        )


def refuse_foreign_users(declared: Data, store: Data) -> None:
    """The variables name only one issuer, and in a rotation the nodes also trust the one before it."""
    tls = declared["tls"]
    own = store.get("ca") and all(authority["issuer"] == "fleet" for authority in _authorities(store))
    if tls["certificate_user"] != "off" and not (own or tls["allow_foreign_users"]):
        raise KeyfleetError(
            "The nodes trust a CA whose key is not in the store, and with valkey_tls_certificate_user it can name any "
            "account. Turn that on after the rotation, or set valkey_tls_allow_foreign_users: true."
        )


def _authorities(store: Data) -> list[Data]:
    return [store["rotation"][which] for which in ("old", "new")] if store["rotation"] else [store["ca"]]


def _require_trusted_roots(nodes: Sequence[Node], run: Run) -> None:
    """An outside issuer may have several roots. A node moves to another only when all its peers trust that."""
    if run.store["rotation"] or run.rotating:
        return
    trusted = set() if why_partial(nodes, run.members) else set.intersection(*(set(node.authorities) for node in nodes))
    for node in nodes:
        root = (node.server.rehearsal("files").get("certificate") or {}).get("root")
        present = node.root["fingerprint"] if node.root else None
        moves = present in run.store["ca"]["roots"] and root not in (None, present)
        if moves and root not in trusted:
            raise KeyfleetError(
                f"{node.name}: the new certificate is under another root, which not every node is known to trust. "
                "Move to it with rotate_ca."
            )


def require_one_ca(nodes: Sequence[Node], store: Data, where: str) -> None:
    authorities = _authorities(store)
    own = {*store["retired"], *(root for authority in authorities for root in authority["roots"])}
    under = {node.name: [node.root["fingerprint"]] if node.root else node.authorities for node in nodes}
    if foreign := [name for name, roots in under.items() if roots and own.isdisjoint(roots)]:
        known, advice = f"the one in {where}", "Set valkey_fleet_store to this fleet's store, or restore it."
        if not store["exists"]:
            known, advice = "valkey_tls_chain", "Move to that with rotate_ca, or declare the issuer as it was."
        raise KeyfleetError(
            f"{name_some(foreign)}: the certificates here are under another CA than {known}, and replacing them would "
            f"cut every client off. {advice}"
        )


def store_place(declared: Data) -> str:
    store = declared["store"]
    return str(store["path"]) + ("" if store["host"] == "localhost" else f" on {store['host']}")


def require_signer(declared: Data, store: Data) -> None:
    """Refuse a run in which a certificate is due and nothing can sign it."""
    authority, where = store["ca"], store_place(declared)
    way = way_to_sign(declared, store, authority)
    if authority["expired"]:
        problem = f"the CA ended on {authority['not_after'][:10]}. Replace it with rotate_ca."
    elif way is None:
        problem = "the variables no longer describe the CA that the nodes are under. Go on with rotate_ca."
    elif way == "store" and not authority["can_sign"]:
        problem = (
            f"the CA's key in {where} is encrypted. Set valkey_fleet_passphrase, or valkey_fleet_ca_passphrase if it "
            "is under that."
        )
    else:
        return
    raise KeyfleetError(f"A certificate is due, but {problem}")


def _require_new_fleet(nodes: Sequence[Node], partial: str | None, where: str) -> None:
    holders = [node.name for node in nodes if node.authorities]
    if holders:
        raise KeyfleetError(
            f"There is no store at {where}, but {name_some(holders)} already have its CA, so no new one is made. "
            "Restore the store, or correct valkey_fleet_store; if it is lost for good, recover with rotate_ca."
        )
    if partial:
        raise KeyfleetError(
            f"There is no store at {where}, and only a whole run may create one, but {partial}. If the fleet has a "
            "store, restore it or correct valkey_fleet_store. For a new fleet, run without --limit or serial, and "
            "list dead hosts in valkey_fleet_absent."
        )
