"""One fleet, one CA: whether this run may use the store, or create it. Pure."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from ...module_utils._errors import KeyfleetError
from .._model.fleet import Fleet, Node
from .._model.plan import Role
from .._model.spec import HostSpec, StoreSpec
from .._model.store import Authority, Store
from .._resources.certificates import signer_of
from .._wording import name_some
from .coverage import why_partial

NO_STORE_IN_JOB = (
    "This AWX job has no store, and one that it made would vanish with it. Set valkey_fleet_store_host and "
    "valkey_fleet_store in the inventory, to the host and the directory that keep the fleet's store. For a store that "
    "is committed to the project, set or correct keyfleet_project_store."
)


@dataclass(frozen=True)
class StoreWrites:
    ca: bool = False
    secrets: bool = False


def plan_store(fleet: Fleet, roles: Collection[Role]) -> StoreWrites:
    """Return what site has to write to the store. Refuse whatever could give the fleet a second CA.

    An outside CA is known without a store, and needs none.
    """
    spec, store, secrets = fleet.spec, fleet.store, fleet.secrets
    generates = bool(secrets.missing) and set(roles) != {"tls"}
    creates = not store.exists and (generates or not (store.ca or set(roles) == {"server"}))
    if store.ca:
        _refuse_other_issuer(spec, store)
        require_one_ca(fleet)
        refuse_foreign_users(spec, store)
        _require_trusted_roots(fleet, store.ca)
    if creates:
        _require_new_fleet([] if store.ca else fleet.nodes, why_partial(fleet), spec.store)
    if not spec.store.vanishes:
        return StoreWrites(ca=creates or store.changed, secrets=generates or secrets.changed)
    unready = any(each.issuer != "outside" and not each.client_root_ready for each in store.authorities)
    if creates or generates or (unready and spec.tls.revocable_clients):
        raise KeyfleetError(
            "What this AWX job writes to the store would vanish with it. Set valkey_fleet_store_host; or run "
            "once elsewhere with valkey_fleet_passphrase, and commit the store."
        )
    return StoreWrites()


def lacks_client_root(fleet: Fleet) -> bool:
    lacking = any(each.issuer != "outside" and not each.client_root for each in fleet.store.authorities)
    return lacking and fleet.spec.tls.revocable_clients


def require_declared_ca(spec: HostSpec, store: Store) -> None:
    """For the playbooks that need a CA and never create one."""
    if not store.ca:
        refuse_job_without_store(spec, store)
        raise KeyfleetError(f"There is no CA in {spec.store.path}. Run site first, or correct valkey_fleet_store.")
    _refuse_other_issuer(spec, store)


def refuse_job_without_store(spec: HostSpec, store: Store) -> None:
    """Call it before any advice to restore or replace the store: most likely the job was not told where that is."""
    if spec.store.vanishes and not store.exists:
        raise KeyfleetError(NO_STORE_IN_JOB)


def _refuse_other_issuer(spec: HostSpec, store: Store) -> None:
    if store.declared == "other":
        raise KeyfleetError(
            f"valkey_tls_issuer ({spec.tls.issuer.kind}) and its variables describe another CA than the "
            "fleet's, and changing at once would cut every client off. Move to it with rotate_ca, or declare the "
            "issuer as it was."
        )


def refuse_foreign_users(spec: HostSpec, store: Store) -> None:
    """The variables name only one issuer, and in a rotation the nodes also trust the one before it."""
    tls = spec.tls
    own = store.ca and all(authority.issuer == "fleet" for authority in store.authorities)
    if tls.certificate_user != "off" and not (own or tls.allow_foreign_users):
        raise KeyfleetError(
            "The nodes trust a CA whose key is not in the store, and with valkey_tls_certificate_user it can name any "
            "account. Turn that on after the rotation, or set valkey_tls_allow_foreign_users: true."
        )


def _require_trusted_roots(fleet: Fleet, authority: Authority) -> None:
    """An outside issuer may have several roots. A node moves to another only when all its peers trust that."""
    if fleet.store.rotation:
        return
    partial = why_partial(fleet)
    trusted = set() if partial else set.intersection(*(set(node.authorities) for node in fleet.nodes))
    advice = "Run on the whole fleet" if partial else "Leave only that root in valkey_tls_chain, and run rotate_ca"
    for node in fleet.nodes:
        certificate = node.main.predicted("files").certificate
        root, present = certificate and certificate.root, node.root and node.root.fingerprint
        moves = present in authority.roots and root not in (None, present)
        if moves and root not in trusted:
            raise KeyfleetError(
                f"{node.name}: the new certificate is under another root, which not every node is known to trust. "
                f"{advice}."
            )


def require_one_ca(fleet: Fleet) -> None:
    store, where = fleet.store, fleet.spec.store.place
    own = {*store.retired, *(root for authority in store.authorities for root in authority.roots)}
    under = {node.name: [node.root.fingerprint] if node.root else node.authorities for node in fleet.nodes}
    if foreign := [name for name, roots in under.items() if roots and own.isdisjoint(roots)]:
        known, advice = f"the one in {where}", "Set valkey_fleet_store to this fleet's store, or restore it."
        if not store.exists:
            known, advice = "valkey_tls_chain", "Move to that with rotate_ca, or declare the issuer as it was."
        raise KeyfleetError(
            f"{name_some(foreign)}: the certificates here are under another CA than {known}, and replacing them would "
            f"cut every client off. {advice}"
        )


def require_signer(spec: HostSpec, store: Store) -> None:
    """Refuse a run in which a certificate is due and nothing can sign it."""
    if not (authority := store.ca):
        return
    signer, where = signer_of(authority, spec, store), spec.store.place
    if authority.expired:
        problem = f"the CA ended on {authority.not_after[:10]}. Replace it with rotate_ca."
    elif signer is None:
        problem = (
            "the variables no longer describe the CA that the nodes are under. Go on with rotate_ca; until its step "
            "switch is done, list any new host in valkey_fleet_absent."
        )
    elif signer == "store" and not authority.can_sign:
        problem = (
            f"the CA's key in {where} is encrypted. Set valkey_fleet_passphrase, or valkey_fleet_ca_passphrase if it "
            "is under that."
        )
    else:
        return
    raise KeyfleetError(f"A certificate is due, but {problem}")


def _require_new_fleet(nodes: Sequence[Node], partial: str | None, store: StoreSpec) -> None:
    holders, where = [node.name for node in nodes if node.authorities], store.place
    if store.vanishes and (holders or partial):
        reason = (
            f"{name_some(holders)} already have a CA" if holders else f"only a whole run may create one, but {partial}"
        )
        raise KeyfleetError(f"No store is made: {reason}. {NO_STORE_IN_JOB}")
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


def why_unwritten(fleet: Fleet) -> str | None:
    """Return why the last action on the store has failed, if it has."""
    failure = next(iter(fleet.stored.failures), None)
    no_store = any(each.result.get("exists") is False for each in fleet.stored.outcomes)
    return NO_STORE_IN_JOB if failure and no_store and fleet.spec.store.vanishes else failure
