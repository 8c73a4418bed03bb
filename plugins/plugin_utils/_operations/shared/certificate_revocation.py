"""revoke, for single client certificates. Like the revocation of a user, it inspects nothing and waits for no node."""

from __future__ import annotations

import shlex
from collections.abc import Iterator, Mapping, Sequence

from ....module_utils._acl.user import SYSTEM_PREFIX
from ....module_utils._errors import KeyfleetError
from ..._model.actions import Call, OnNodes, ReadStore
from ..._model.fleet import Fleet
from ..._model.plan import Ending, Miss, Plan, Request
from ..._model.spec import Kind
from ..._model.store import IssuedCertificate
from ..._resources.inspection import look_for_server
from ..._resources.revocation import (
    RecordRevokedCertificates,
    Refusal,
    RefuseCertificates,
    left_valid,
    named_certificates,
    to_revoke,
    users_to_disconnect,
)
from ..._resources.service import Start
from ..._resources.store import RemovedHosts
from ..._validation.store import why_unwritten
from ..._validation.witnesses import servers_left_out
from ..._wording import by_message, first_lines, name_some
from . import applications

_RESTART = "restart the Sentinel on "


def plan(fleet: Fleet, request: Request) -> Plan:
    if request.phase is None:
        _require_one_choice(fleet)
        store, both = fleet.spec.store, [RecordRevokedCertificates(only_finds=True), RecordRevokedCertificates()]
        record = ReadStore("Record the revocation in the store", store.host, store.become, [*both, RemovedHosts()])
        return Plan([record, _refuse("Refuse the certificate, and close its user's connections", fleet)], ["sentinels"])
    _require_found(fleet)
    missed = {**_failures(fleet), **{host: why.text for host, why in request.ending.missed.items()}}
    waiting = [host for host in fleet.results if host not in missed and _accepts(fleet, host, "sentinel")]
    # A Sentinel that did not come back must not be followed by the others.
    restarted = (request.phase or "").removeprefix(_RESTART)
    if waiting and not request.check_mode and restarted not in (*missed, *waiting):
        title = f"Restart the Sentinel on {waiting[0]}, which reads its trusted CAs only at its start"
        action = _refuse(title, fleet, missed, restart=waiting[0])
        return Plan(
            [action], [f"{_RESTART}{waiting[0]}"], Ending(missed={host: Miss(why) for host, why in missed.items()})
        )
    return Plan(ending=_report(fleet, missed, request.check_mode))


def _require_one_choice(fleet: Fleet) -> None:
    inputs = fleet.spec.inputs
    # Either may come from the inventory, and whoever wants a user revoked must never get less.
    if inputs.chosen.name and inputs.username:
        raise KeyfleetError(
            "Nothing was revoked, as both a user and a certificate are named. For the user, give valkey_client_name "
            "an empty value; for the certificate, leave valkey_acl_username out."
        )
    if inputs.chosen.unreadable:
        raise KeyfleetError(f"{inputs.chosen.unreadable} To revoke a user, give valkey_client_cert an empty value.")
    if len(inputs.chosen.given) > 1:
        raise KeyfleetError("Give only one of valkey_client_serial, valkey_client_name and valkey_client_cert.")
    if inputs.step == "abort":
        raise KeyfleetError("A revoked certificate never comes back. Give its holder a new one with issue_client.")
    if (inputs.username or "").startswith(SYSTEM_PREFIX):
        raise KeyfleetError(f"No client logs in as '{inputs.username}'. Leave valkey_acl_username out.")


def _require_found(fleet: Fleet) -> None:
    if named_certificates(fleet):
        return
    raise KeyfleetError(f"Nothing was revoked. {why_unwritten(fleet)}")


def _refuse(title: str, fleet: Fleet, missed: Mapping[str, str] | None = None, restart: str | None = None) -> OnNodes:
    """After a Sentinel's restart the others are only tried again, so that the last results show them all."""
    calls: dict[str, list[Call]] = {}
    for spec in (spec for spec in fleet.specs if spec.name not in (missed or {})):
        calls[spec.name] = [Start("sentinel", restart=True)] if spec.name == restart else []
        calls[spec.name] += [RefuseCertificates(kind, disconnects=restart is None) for kind in spec.instances]
        calls[spec.name] += look_for_server(spec)
    return OnNodes.of(title, calls, keep_going=True)


def _failures(fleet: Fleet) -> dict[str, str]:
    return {host: " ".join(each.failures[0].split()) for host, each in fleet.results.items() if each.failures}


def _refusals(fleet: Fleet, host: str) -> Mapping[Kind, Refusal]:
    return fleet.results_of(host).by_kind(RefuseCertificates.label, Refusal)


def _accepts(fleet: Fleet, host: str, kind: Kind) -> bool:
    return bool(_refusals(fleet, host).get(kind, Refusal()).accepting)


def _report(fleet: Fleet, failed: Mapping[str, str], check_mode: bool) -> Ending:
    revoked, absent = to_revoke(fleet), fleet.spec.fleet.absent
    irrevocable = [each for each in named_certificates(fleet) if not each.revocable and each.under != "retired"]
    problems = [f"{_describe(each)} cannot be revoked: {_why_irrevocable(each)}" for each in irrevocable]
    lines = [f"{_describe(each)} {'would be' if check_mode else 'is'} revoked." for each in revoked]
    retired = [each for each in named_certificates(fleet) if each.under == "retired"]
    lines += [f"{_describe(each)} is under a CA that the fleet has left." for each in retired]
    lines += [
        f"WARNING: {_describe(each)} is the same client's, and stays valid. To revoke them all, run revoke with "
        f"-e valkey_client_name={shlex.quote(each.name)} alone."
        for each in left_valid(fleet)
    ]
    missed = {**servers_left_out(fleet), **failed}
    if revoked:
        for host in (host for host in fleet.members if host not in missed and host not in absent):
            if not _refusals(fleet, host):
                missed[host] = "It did not take part in this run."
            elif not check_mode and (kinds := [kind for kind, one in _refusals(fleet, host).items() if one.accepting]):
                missed[host] = f"Its {' and '.join(kinds)} did not load the revocation. Look at its log."
        reached = [host for host in fleet.results if host not in missed]
        lines += [] if check_mode else _describe_effect(fleet, reached)
        problems += _describe_gaps(fleet, missed)
    published = {"revoked": [each.serial for each in revoked], "missed": missed}
    return Ending([*first_lines(lines), *problems], published, failure="\n".join(problems) or None)


def _describe(certificate: IssuedCertificate) -> str:
    return f"The certificate '{certificate.name}' in {certificate.place}, serial {certificate.serial.upper()},"


def _why_irrevocable(certificate: IssuedCertificate) -> str:
    cause = "it was not issued as revocable" if certificate.under else "it is not one of this store's revocable ones"
    return (
        f"{cause}. It opens connections until {certificate.not_after[:10]}. To stop its logins, run revoke with "
        f"-e valkey_acl_username={certificate.user or certificate.login or 'NAME'} alone. To stop the certificate "
        "itself, replace its CA: with rotate_ca, or in valkey_tls_trusted_cas."
    )


def _describe_effect(fleet: Fleet, reached: Sequence[str]) -> Iterator[str]:
    results = [(host, each) for host in reached for each in _refusals(fleet, host).values()]
    ports = sum(len(each.refusing) for _host, each in results)
    yield f"Test handshakes are refused on {ports} ports, on {len(reached)} of {len(fleet.members)} nodes."
    yield from by_message(
        (host, f"WARNING: Port {port} lets clients in without a certificate.")
        for host, each in results
        for port in each.needs_no_certificate
    )
    if users := users_to_disconnect(fleet):
        yield f"The connections of {name_some(users)} were closed. Other clients can log in as before."
        yield "If a password was lost with the certificate, replace that too: rotate_password, or revoke the user."
    else:
        yield "Its user is not known, so open connections stay. To close them, add -e valkey_acl_username=NAME."
    places = {each.place for each in to_revoke(fleet)}
    if hosts := [each.host for each in applications.declared(fleet) if each.place in places]:
        yield (
            f"The next site, clients or rotation gives {name_some(hosts)} a new key and certificate. If a host "
            "itself is not to be trusted, take it out of valkey_clients first."
        )
    if fleet.spec.fleet.absent:
        yield f"Absent: {name_some(fleet.spec.fleet.absent)}. Run site as soon as one returns."


def _describe_gaps(fleet: Fleet, missed: Mapping[str, str]) -> list[str]:
    lines = (
        [f"Missed, and it may still work there: {name_some(list(missed))}. Run this again, or site."] if missed else []
    )
    lines += by_message(missed.items())
    if fleet.spec.store.vanishes:
        lines.append(
            "The nodes keep the revocation, but its record would vanish with this AWX job, and a new node would lack "
            "it. Set valkey_fleet_store_host; or run revoke from a shell, and commit the store."
        )
    elif failures := fleet.stored.failures:
        lines.append(f"It is not recorded, so a new node would let it in. {failures[0]} Then run this again.")
    return lines
