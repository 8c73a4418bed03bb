"""The report of ``access`` as lines to read, and its proposals as YAML to paste. Pure."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence

from ...module_utils._acl.commands import spell
from ...module_utils._acl.user import SYSTEM_PREFIX
from .._wording import by_message, first_lines, name_some
from .proposals import Proposal
from .report import DenialRow, Report

_TRANSPORTS = {"tls": "TLS", "plaintext": "no TLS", "socket": "unix socket"}
_LOGINS = {"auth": "a login failed", "tls-cert": "a certificate named no user that is on"}


def connection_lines(report: Report) -> list[str]:
    alike: dict[tuple[str, str, str], dict[str, int]] = defaultdict(lambda: defaultdict(int))
    for row in report.connections:
        library = "a replica or Sentinel" if row.peer else row.library or "library unknown"
        alike[row.user, row.address, f"{library}, {_TRANSPORTS[row.transport]}"][row.instance] += row.count
    lines = [
        f"{user}: {sum(counts.values())} from {address} ({how}) on {name_some(list(counts))}"
        for (user, address, how), counts in sorted(alike.items())
    ]
    return first_lines(sorted(lines, key=lambda line: line.startswith(SYSTEM_PREFIX)))


def denial_lines(report: Report) -> list[str]:
    return first_lines(
        [
            f"{row.user or 'An unknown user'} from {row.address} on {row.instance}, {_counted(row.count, 'time')}, "
            f"last {row.age_seconds} s ago: {_remedy(row)}"
            for row in report.denials
        ]
    )


def _remedy(row: DenialRow) -> str:
    if row.command is None:
        return f"{_LOGINS.get(row.reason, 'a command was denied')}."
    denied = f"{spell(row.command)} was denied{'' if row.reason == 'command' else f' a {row.reason}'}."
    if row.rule is None:
        return f"{denied} {'Its rules allow that now.' if row.user else 'The user no longer exists.'}"
    admin = " It is an admin command, so think twice." if row.admin else ""
    fixed = row.kind == "sentinel" or (row.user or "").startswith(SYSTEM_PREFIX)
    return f"{denied}{admin}{' valkey_acl_users does not set these rules.' * fixed} It lacks {row.rule}"


def shortfall_lines(report: Report) -> list[str]:
    return first_lines(
        [
            f"{_sender(row.user, row.address)}: {spell(row.command)}, {_counted(row.count, 'time')}, lacks {row.rule}"
            for row in report.would_deny
        ]
    )


def users_yaml(proposals: Sequence[Proposal]) -> list[str]:
    """Where an entry would need a password that is not known here, the rules are given as a comment."""
    if not proposals:
        return []
    head = "valkey_acl_users:" if any(each.entry for each in proposals) else "# For valkey_acl_users:"
    return [head, *(f"  {line}" for each in proposals for line in _entry_lines(each))]


def _entry_lines(proposal: Proposal) -> Iterator[str]:
    yield f"# {_sender(proposal.user, proposal.address)}: {_counted(proposal.count, 'command')}."
    yield from (f"# {note}" for note in proposal.notes)
    rules, entry = f"rules: {_quoted(proposal.rules)}", proposal.entry
    if entry is None:
        yield (
            "# Put this line into its entry, beside its password:" if proposal.user else "# Add these to their user's:"
        )
        yield f"#   {rules}"
        return
    yield f"- name: {_quoted(entry.name)}"
    yield f"  {rules}"
    yield "  certificate_only: true" if entry.certificate_only else "  generate_password: true"
    if entry.client:
        yield "  client: true"
    if entry.sentinel_discovery:
        yield "  sentinel_discovery: true"


def summary(report: Report) -> list[str]:
    total, users = sum(row.count for row in report.connections), {row.user for row in report.connections}
    lines = [
        f"Read {_counted(len(report.read), 'instance')}: {_counted(total, 'connection')} of "
        f"{_counted(len(users), 'user')}, and {_counted(sum(row.count for row in report.denials), 'denial')}."
    ]
    lines += first_lines([f"Not read: {line}" for line in by_message(report.unread.items())])
    if report.unused:
        where = " on the instances that were read" if report.unread else ""
        lines.append(f"Nobody is using these users now{where}: {name_some(report.unused)}.")
    if report.samples:
        lines.append(
            f"Sampled {_counted(sum(row.commands for row in report.samples), 'command')}, of which the declared rules "
            f"would deny {sum(row.count for row in report.would_deny)}."
        )
    lines += first_lines(by_message(_sample_faults(report)))
    return lines


def _sample_faults(report: Report) -> Iterator[tuple[str, str]]:
    for row in report.samples:
        if row.stopped:
            ended = f"The sample ended after {row.seconds:g} s." if row.seconds else "No sample was taken."
            yield row.instance, f"{ended} {row.stopped}"
        if row.skipped:
            why = "too long, renamed, or from too many clients"
            yield row.instance, f"The sample leaves out {_counted(row.skipped, 'command')}: {why}."


def _sender(user: str | None, address: str | None) -> str:
    return f"{user or 'An unknown user'}{f' from {address}' if address else ''}"


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def _quoted(text: str) -> str:
    """Neither a declared name nor a rule holds a quote."""
    return f"'{text}'"
