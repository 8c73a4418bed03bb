"""What each role has to do on one node: flags for its tasks, and the same in words for people. Pure."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import Any

from .._wording import name_some
from .node import Data, Instance, Node, Run
from .passwords import moving


def plan_packages(nodes: Sequence[Node], run: Run) -> dict[str, dict[str, Any]]:
    """Return what to install, by host. Of the hosts that share a machine, the first installs for all."""
    machines: dict[str, list[Node]] = {}
    for node in nodes:
        machines.setdefault(node.host["machine"], []).append(node)
    plans = {}
    for first, *others in machines.values():
        host = first.host
        platform = run.platform_of(first)
        if platform is None:
            continue
        instances = [(node, instance) for node in (first, *others) for instance in node.instances.values()]
        kinds = {each.declared["kind"] for node, each in instances if node.declared["install"] and _is_missing(each)}
        lacking = [name for name in ("client_library", "cryptography") if not host[name]]
        used = {name for _node, instance in instances for name in instance.declared["services"]}
        fresh = kinds and not host["installed"]
        # A package enables its own service, which would come up at the next boot, open to every local user.
        stock = [platform["services"][kind] for kind in sorted(kinds | ({"server"} if fresh else set()))]
        plans[first.name] = {
            "manager": platform["manager"],
            "names": sorted({platform["packages"][need] for need in (*kinds, *lacking)}),
            "unused_services": [name for name in stock if name not in used],
        }
    return plans


def _is_missing(instance: Instance) -> bool:
    return not instance.survey["host"]["installed"] or not (instance.managed or instance.survey["service"]["exists"])


def plan_instance(node: Node, instance: Instance, undecided: Collection[str], run: Run) -> dict[str, Any]:
    """Return what valkey_server and valkey_acl have to do for one instance.

    ``adding`` names the users whose new passwords are proved by a login. ``retiring`` names those that lose a
    password after a trial.
    """
    accounts = node.declared["accounts"]
    stays_up = instance.serving and not (instance is node.server and node.becomes_cluster)
    stop = instance.running and not stays_up
    adding = [name for name in moving(instance, "adding") if "server" in run.roles or name not in accounts]
    return {
        "stop": stop,
        "node": instance.drifts("node") or stop,
        "start": not stays_up or not instance.survey["service"]["enabled"],
        "stays_up": stays_up,
        # A Sentinel that is not running yet gets its users from valkey_topology, once that has started it.
        "users": instance.drifts("users") and (instance.serving or instance is node.server),
        "only_users": _only_users(node, instance) if stays_up else None,
        "adding": adding,
        "adding_accounts": [name for name in adding if name in accounts],
        "retiring": [name for name in moving(instance, "retiring") if name in undecided],
    }


def _only_users(node: Node, instance: Instance) -> list[str] | None:
    """Return the users that the task needs, or None for all. Ansible is slow to mask many hashes."""
    predicted = instance.rehearsal("users")
    purges = node.declared["purge"] and predicted.get("undeclared")
    return None if purges or instance.drifts("node") else predicted.get("changed_users")


def plan_settings(node: Node, tls_follows: bool) -> dict[str, Any]:
    """Return the directives that differ from the declared ones only until the server has started.

    Those of a stopped server are written ``with_tls``, in one edit, if valkey_tls is about to make one.
    """
    server = node.server
    overrides = (
        {} if server.serving or server.declared["stage"] else {"port": str(node.declared["tls"]["plaintext_port"])}
    )
    file = server.survey["file"]
    declared = (server.declared["settings"].get("appendonly") or "").lower()
    if not server.serving and declared and server.has_data and not server.running:
        # A server loads only the file that appendonly selects. Changed live, the data is carried over.
        in_use = server.stored.get("appendonly", "").lower() == "yes" and file["append_only"]
        loads = "yes" if in_use or (declared == "yes" and file["newest"] == "append_only") else "no"
        overrides.update({"appendonly": loads} if loads != declared else {})
    with_tls = tls_follows and not server.serving
    needed = not with_tls and (server.drifts("settings") or not server.serving)
    return {"needed": needed, "with_tls": with_tls, "until_started": overrides}


def plan_tls(node: Node, run: Run) -> dict[str, Any]:
    if not node.has_tls:
        return {"files": False, "sign": False, "reason": None, "needed": False}
    files = node.server.rehearsal("files")
    sign = files.get("needs_certificate", True)
    return {
        "files": files["changed"] or sign,
        "sign": sign,
        "reason": files.get("reason") or "there is none yet",
        "needed": files["changed"] or sign or node.server.drifts("tls") or run.rotating == "stale",
    }


def describe_steps(node: Node, plan: Data) -> dict[str, list[str]]:
    """Return a host's plan in words, by role."""
    tls = plan["tls"]
    server = {
        f"install {', '.join(plan['packages']['names'])}": plan["packages"]["names"],
        f"create the account {node.declared['user']}": plan["account"],
    }
    acl = {}
    for kind, instance in node.instances.items():
        todo = plan["instances"][kind]
        server[f"stop the {kind}, which holds nothing"] = todo["stop"]
        server[_details(f"{'adopt' if instance.adopting else 'set up'} the {kind}", instance, "node", "changes")] = (
            todo["node"]
        )
        purged = instance.rehearsal("users").get("undeclared", []) if node.declared["purge"] else []
        acl[_details(f"set the {kind}'s users", instance, "users", "changed_users")] = todo["users"]
        acl[f"delete the {kind}'s undeclared users: {name_some(purged)}"] = purged
        acl[f"prove the {kind}'s new passwords"] = todo["adding"]
    server[_details("set directives", node.server, "settings", "changed_settings")] = node.server.drifts("settings")
    todo = plan["instances"]["server"]
    server["enable the service" if todo["stays_up"] else "start the service"] = todo["start"]
    steps = {
        "server": server,
        "tls": {
            f"issue a certificate: {tls['reason']}": tls["sign"],
            "mend the TLS files": tls["files"] and not tls["sign"],
            _details("load the TLS set-up", node.server, "tls", "changed_settings"): tls["needed"],
        },
        "acl": acl,
    }
    return {role: [step for step, due in each.items() if due] for role, each in steps.items()}


def _details(step: str, instance: Instance, label: str, key: str) -> str:
    details = instance.rehearsal(label).get(key)
    return f"{step}: {name_some(details)}" if details else step
