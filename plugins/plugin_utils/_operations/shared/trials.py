"""Taking a password away only after a trial has shown that no client uses it. Pure."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from ....module_utils._errors import KeyfleetError
from ..._model.actions import Action, Check, OnAllNodes, Report
from ..._model.fleet import Fleet
from ..._resources.connections import LABEL, LoginsResult, Trial
from ..._wording import first_lines


def list_older_connections(trials: Mapping[str, Sequence[Trial]], drains: bool = False) -> list[Action]:
    listings = {host: [replace(one, only_lists=True, drains=drains) for one in calls] for host, calls in trials.items()}
    return [OnAllNodes.of("List the connections that are older than the overlap", listings), NoOlderConnections()]


def try_without(trials: Mapping[str, Sequence[Trial]]) -> list[Action]:
    advice = "The password is back on every node. Move these clients, then run again; for a leak, run revoke."
    return [OnAllNodes.of("Watch for failed logins without the password", trials), NoFailedLogins(advice)]


def describe_older_connections(fleet: Fleet) -> list[str]:
    return first_lines(
        [
            f"{host}: {_client(seen.user, seen.address, seen.name)} has been connected for {seen.age} s, since before "
            "the overlap."
            for host, result in _results(fleet)
            for seen in result.connections
        ]
    )


@dataclass(frozen=True)
class NoOlderConnections(Report):
    title: str = "Check that no connection may still use the old password"

    def verify(self, fleet: Fleet) -> Sequence[str]:
        lines = describe_older_connections(fleet)
        if lines and not fleet.spec.inputs.disconnect:
            advice = (
                "They may have logged in with the old password, so it stays. Have them reconnect, or close them with "
                "-e valkey_acl_disconnect=true."
            )
            raise KeyfleetError("\n".join([*lines, advice]))
        return [*lines, "These are closed now, so that they log in again."] if lines else []


@dataclass(frozen=True)
class NoFailedLogins(Check):
    advice: str
    title: str = "Check that no login has failed"

    def verify(self, fleet: Fleet) -> None:
        lines = []
        for host, result in _results(fleet):
            for seen in result.failures:
                who = f"of {_client(seen.user, seen.address, seen.name)}" if seen.user else _UNEXPLAINED
                lines.append(f"{host}: {seen.count} failed login(s) {who}.")
        if lines:
            raise KeyfleetError("\n".join([*first_lines(lines), self.advice]))


_UNEXPLAINED = "that ACL LOG no longer explains"


def _results(fleet: Fleet) -> Iterator[tuple[str, LoginsResult]]:
    for host, results in fleet.results.items():
        yield from ((host, result) for result in results.by_kind(LABEL, LoginsResult).values())


def _client(user: str, address: str | None, name: str | None) -> str:
    return f"'{user}' from {address} (name: {name or 'none'})"
