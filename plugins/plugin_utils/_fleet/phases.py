"""Which task files of the roles a plan needs before the next survey, in order. Pure.

Listing only those spares the others, since even a skipped task costs a process for each host.
"""

from __future__ import annotations

from collections.abc import Collection

from .node import Data, Run


def plan_phases(hosts: Collection[Data], store: Data, retires: bool, run: Run) -> list[dict[str, str]]:
    applied = {role for host in hosts for role, applies in host["apply"].items() if applies}
    proves = "acl" in applied and any(each["adding_accounts"] for host in hosts for each in host["instances"].values())
    needed = {
        ("acl", "try_retiring"): retires,
        ("fleet", "write_store"): store["ca"] or store["secrets"],
        ("server", "apply"): "server" in applied,
        ("tls", "apply"): "tls" in applied,
        ("server", "start"): "server" in applied and any(host["instances"]["server"]["start"] for host in hosts),
        ("acl", "set_up"): "acl" in applied,
        ("acl", "prove_accounts"): proves and not run.check_mode,
        ("fleet", "again"): bool(applied - {"topology"}) and not run.check_mode,
    }
    return [{"role": f"keyfleet.valkey.valkey_{role}", "tasks": tasks} for (role, tasks), due in needed.items() if due]
