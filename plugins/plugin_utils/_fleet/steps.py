"""What each role has to do on one node: flags for its tasks, and the same in words for people. Pure."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import PurePosixPath
from typing import Any

from .inputs import name_some
from .node import Data, Instance, Node, Run


def plan_packages(nodes: Sequence[Node], run: Run) -> dict[str, dict[str, Any]]:
    """Return what to install, by host. Of the hosts that share a machine, the first installs for all."""
    machines: dict[str, list[Node]] = {}
    for node in nodes:
        machines.setdefault(node.host["machine"], []).append(node)
    plans = {}
    for first, *others in machines.values():
        host = first.host
        platform = next((each for each in run.platforms.values() if set(each["os"]) & set(host["os"])), None)
        if platform is None:
            continue
        instances = [(node, instance) for node in (first, *others) for instance in node.instances.values()]
        kinds = {each.declared["kind"] for node, each in instances if node.declared["install"] and _is_missing(each)}
        lacking = [name for name in ("client_library", "cryptography") if not host[name]]
        used = {name for _node, instance in instances for name in instance.declared["services"]}
        # A package enables its own service, which would come up at the next boot, open to every local user.
        stock = [platform["services"][kind] for kind in sorted(kinds | ({"server"} if kinds else set()))]
        plans[first.name] = {
            "manager": platform["manager"],
            "names": sorted({platform["packages"][need] for need in (*kinds, *lacking)}),
            "unused_services": [name for name in stock if name not in used and not host["installed"]],
        }
    return plans


def _is_missing(instance: Instance) -> bool:
    return not instance.survey["host"]["installed"] or not (instance.managed or instance.survey["service"]["exists"])


def plan_instance(node: Node, instance: Instance) -> dict[str, Any]:
    """Return what valkey_server has to do for one instance."""
    service = instance.survey["service"]
    return {
        "service": service["name"],
        "stop": instance.running and not instance.managed,
        "node": instance.drifts("node"),
        "start": not instance.serving or not service["enabled"],
        "was_serving": instance.serving,
    }


def plan_settings(node: Node) -> dict[str, Any]:
    """Return the directives that differ from the declared ones only until the server has started."""
    server = node.server
    overrides = {} if server.serving else {"port": str(node.declared["tls"]["plaintext_port"])}
    file = server.survey["file"]
    # Started with appendonly turned on, a server ignores its snapshot. Turned on live, the data is carried over.
    turns_on = (server.declared["settings"].get("appendonly") or "").lower() == "yes"
    if not server.serving and turns_on and file and file["snapshot"] and not file["append_only"]:
        overrides["appendonly"] = "no"
    return {"needed": server.drifts("settings") or not server.serving, "until_started": overrides}


def plan_tls(node: Node) -> dict[str, Any]:
    files = node.server.rehearsal("files")
    sign = files.get("needs_certificate", True)
    sources = [values for each in node.instances.values() for values in (each.stored, each.survey["settings"])]
    directory = PurePosixPath(node.declared["tls"]["dir"])
    named = {path for values in sources for name, path in values.items() if name.startswith("tls-")}
    return {
        "files": files["changed"] or sign,
        "sign": sign,
        "reason": files.get("reason") or "there is none yet",
        "needed": files["changed"] or sign or node.server.drifts("tls"),
        "keep": sorted(path for path in named if PurePosixPath(path).parent == directory),
    }


def describe_steps(node: Node, plan: Data) -> dict[str, list[str]]:
    """Return a host's plan in words, by role."""
    server, instance, tls = node.server, plan["instances"]["server"], plan["tls"]
    steps = {
        "server": {
            f"install {', '.join(plan['packages']['names'])}": plan["packages"]["names"],
            f"create the account {node.declared['user']}": plan["account"],
            "stop the server, which nothing uses": instance["stop"],
            _details("set up the node", server.rehearsal("node").get("changes")): instance["node"],
            _details("set directives", server.rehearsal("settings").get("changed_settings")): plan["settings"][
                "needed"
            ],
            "enable the service" if server.serving else "start the service": instance["start"],
        },
        "tls": {
            f"issue a certificate: {tls['reason']}": tls["sign"],
            "mend the TLS files": tls["files"] and not tls["sign"],
            _details("load the TLS set-up", server.rehearsal("tls").get("changed_settings")): tls["needed"],
        },
        "acl": {_details("set users", server.rehearsal("users").get("changed_users")): plan["users"]},
    }
    return {role: [step for step, due in each.items() if due] for role, each in steps.items()}


def _details(step: str, details: Sequence[str] | None) -> str:
    return f"{step}: {name_some(details)}" if details else step
