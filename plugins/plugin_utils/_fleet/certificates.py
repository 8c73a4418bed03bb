"""How a node gets its certificate under one of the store's authorities, as options for the tasks. Pure.

``store`` is the result of valkey_tls_pki. During a rotation each node also holds a *staged* certificate under the new
CA. It proves that the issuer works and that the node trusts that CA, and the step ``switch`` puts it to use.
"""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import PurePosixPath
from typing import Any

from ...module_utils._node.record import CERTIFICATE_FILE
from .node import Data


def way_to_sign(declared: Data, store: Data, authority: Data | None) -> str | None:
    """Return ``store``, ``files`` or ``csr``; or None for an outside CA that the variables no longer describe."""
    if authority is None or authority["issuer"] != "outside":
        return "store"
    described = store["rotation"].get(store["declared"]) if store["rotation"] else store["ca"]
    matches = store["declared"] != "other" and described["fingerprint"] == authority["fingerprint"]
    return declared["tls"]["issuer"]["kind"] if matches else None


def trust_of(declared: Data, store: Data) -> str | None:
    return store["trust"] + declared["tls"]["trusted_cas"] if store.get("trust") else None


def plan_certificate(declared: Data, store: Data, staged: bool = False) -> dict[str, Any]:
    """Return the ``way`` in which it is signed, and the ``options`` of valkey_tls_node."""
    tls = declared["tls"]
    authority = store["rotation"]["new"] if staged else store.get("ca")
    way = way_to_sign(declared, store, authority)
    options = {
        "path": tls["next_dir"] if staged else tls["dir"],
        "names": tls["names"],
        "group": declared["group"],
        "trust": trust_of(declared, store),
        **{key: tls[key] for key in ("key_type", "renew_before_days")},
        **({"issuer": authority["certificate"], "chain": authority["chain"] or None} if authority else {}),
    }
    if way != "store":
        options.update(names=tls["dialled_names"], exact=False)
        if tls["certificate_user"] != "off":
            options["not_users"] = ["default", *(user["name"] for user in declared["users"])]
    if way in ("files", "csr"):
        options.update(tls["issuer"]["pair"], **tls["issuer"]["outbound"])
    elif way is None:
        options["renew"] = False
    if declared["record"].get("adopted") and not staged:
        # The operator's way into an instance that has no unix socket.
        options["also_trust"] = [f"{each['node_dir']}/{CERTIFICATE_FILE}" for each in declared["instances"].values()]
    if (store.get("rotation") or {}).get("stage") == "switched" and not staged and way != "files":
        options["successor"] = tls["next_dir"]
    return {"way": way, "options": {name: value for name, value in options.items() if value is not None}}


def signing_orders(hosts: Iterable[Data], requests: Iterable[Data], staged: bool) -> list[dict[str, Any]]:
    """Return the option ``certificates`` of valkey_tls_pki. The names come from inventory, never from a request."""
    return [
        {
            "name": host["name"],
            "csr": request["csr"],
            **{key: host["tls"][key] for key in ("names", "days")},
            **({"authority": "new"} if staged else {}),
        }
        for host, request in zip(hosts, requests)
        if "csr" in request
    ]


def files_in_use(surveys: Iterable[Data], directory: str) -> list[str]:
    """Return the files in a directory that a host's instances have loaded, or would start with."""
    sources = [values for each in surveys for values in (each["settings"], (each["file"] or {}).get("settings", {}))]
    named = {path for values in sources for name, path in values.items() if name.startswith("tls-")}
    return sorted(path for path in named if PurePosixPath(path).parent == PurePosixPath(directory))
