"""Where an audit looks for a host's instances. Pure."""

from __future__ import annotations

from pathlib import PurePosixPath
from typing import Any

from ...module_utils._node.record import DEFAULT_INSTANCE
from .._fleet.node import Data


def options(declared: Data, kind: str) -> dict[str, Any]:
    """Return the options of valkey_audit_info. A Sentinel is looked for beside the data server, declared or not."""
    server = PurePosixPath(declared["instances"]["server"]["config_file"])
    suffix = "" if declared["instance"] == DEFAULT_INSTANCE else f"-{declared['instance']}"
    usual = [str(server.with_name(f"{prefix}sentinel{suffix}.conf")) for prefix in ("", "valkey-", "redis-")]
    own = {"login_config_file": usual[0]}
    if instance := declared["instances"].get(kind):
        own = {**instance["login"], "node_dir": instance["node_dir"], "tls_dir": declared["tls"]["dir"]}
    return {
        **own,
        **{f"first_login_{key}": value for key, value in declared["first_login"].items() if value},
        "other_config_files": usual[1:] if kind == "sentinel" else [],
    }
