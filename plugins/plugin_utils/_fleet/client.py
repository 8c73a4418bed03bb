"""What issue_client makes, under which CA, and for whom. Pure."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ...module_utils._errors import KeyfleetError, did_you_mean
from .certificates import trust_of, way_to_sign
from .node import Data
from .store import require_declared_ca


def judge_client(hosts: Sequence[Data], store: Data) -> dict[str, Any]:
    """Return the ``errors``; or the ``way`` to sign, the ``options`` of valkey_tls_node, the ``order`` for the store,
    the ``request`` for an outside signer and the ``summary``."""
    try:
        return {"errors": [], **_plan(hosts, store)}
    except KeyfleetError as error:
        return {"errors": [str(error)]}


def _plan(hosts: Sequence[Data], store: Data) -> dict[str, Any]:
    declared = hosts[0]
    tls, client, output = declared["tls"], declared["inputs"]["client"], declared["output"]
    require_declared_ca(declared, store)
    authority = store["client_ca"]
    login = _login(hosts)
    way = way_to_sign(declared, store, authority)
    files = {"path": output["path"], "usage": "client", "trust": trust_of(declared, store)}
    place = f"{output['path']} on {output['host']}"
    if way not in ("store", "csr"):
        if any(client.values()):
            raise KeyfleetError("This fleet's CA issues nothing through the collection. Ask it for the certificate.")
        summary = [f"ca.crt is in {place}. The client's certificate has to come from the fleet's CA itself."]
        return {"way": None, "options": {**files, "trust_only": True}, "summary": summary}
    hours = client["hours"] or tls["client_days"] * 24
    identity = {"login": login, "login_kind": tls["certificate_user"]} if login else {}
    options = {
        **files,
        **identity,
        "issuer": authority["certificate"],
        "chain": authority["chain"] or None,
        "exact": way == "store",
        "key_type": tls["key_type"],
        "renew_before_hours": max(1, min(tls["renew_before_days"] * 24, hours // 3)) if hours > 1 else 0,
        "lifetime_hours": client["hours"],
        "request": client["csr"],
        "pkcs12_passphrase": client["pkcs12_passphrase"],
        "not_users": _others(hosts, login) if way == "csr" and tls["certificate_user"] != "off" else None,
    }
    order = {"name": output["name"], "usage": "client", "hours": hours, **identity}
    written = ["ca.crt", "client.crt", *([] if client["csr"] else ["client.key"])]
    written += ["client.p12"] if client["pkcs12_passphrase"] else []
    return {
        "way": way,
        "options": {name: value for name, value in options.items() if value is not None},
        "order": {**order, "place": place},
        "request": {"names": [], "days": tls["client_days"], "login": None, "login_kind": None, **order},
        "summary": [
            f"{', '.join(written[:-1])} and {written[-1]} are in {place}.",
            f"The certificate logs in as '{login}'." if login else "The client still logs in with its user's password.",
            *_during_rotation(store),
        ],
    }


def _login(hosts: Sequence[Data]) -> str | None:
    """Return the name that the certificate carries. It skips the password, so only a user without one gets it."""
    inputs = hosts[0]["inputs"]
    name = inputs["username"]
    users = [user for host in hosts for user in host["users"] if user["options"].get("enabled")]
    kinds = {user["options"]["certificate_only"] for user in users if user["name"] == name}
    if name is not None and not kinds:
        hint = "" if inputs["client"]["login"] else did_you_mean(name, {user["name"] for user in users})
        raise KeyfleetError(f"valkey_acl_username: '{name}' is not an enabled user of valkey_acl_users.{hint}")
    if len(kinds) > 1:
        raise KeyfleetError(f"'{name}' is certificate_only on some hosts and not on others. Declare it alike on all.")
    if inputs["client"]["login"] and kinds != {True}:
        raise KeyfleetError(f"'{name}' is not a certificate_only user, so no certificate logs in as it. Declare one.")
    return name if kinds == {True} else None


def _others(hosts: Sequence[Data], login: str | None) -> list[str]:
    return sorted({"default", *(user["name"] for host in hosts for user in host["users"])} - {login})


def _during_rotation(store: Data) -> list[str]:
    if not store["rotation"]:
        return []
    if store["rotation"]["stage"] == "added":
        return ["The CA rotation has not reached every node, so this is under the old CA. Run this again once it has."]
    return ["It is under the new CA, and ca.crt trusts both. After the step remove, run this again to drop the old."]
