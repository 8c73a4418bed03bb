"""The call ``access`` of valkey_apply_any: who uses one instance, and for what. It changes nothing."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from .._acl.rules import parse_rights
from .._acl.server import Server, read_server
from .._acl.user import DEFAULT, User
from .._audit.text import printable
from .._audit.users import accepts, stored_users
from .._config.document import load
from .._config.stored import at_start, read_directives
from .._connection import CONNECTION_SPEC, Client, Login, reading_only
from .._contact import CONTACT_SPEC, enter, require_complete
from .._entry import explain
from .._errors import KeyfleetError, LoginError, NotListeningError
from .._inspection.host import machine_id
from .._servers import open_ports
from .commands import Commands
from .connections import group, list_connections
from .denials import describe_denials
from .observed import Observed
from .sample import Sampler
from .validator import Validator

SPEC: dict[str, Any] = {
    **CONNECTION_SPEC,
    **CONTACT_SPEC,
    "login_config_file": {"type": "path", "required": True},
    "other_config_files": {"type": "list", "elements": "path", "default": []},
    "sample_seconds": {"type": "float", "default": 0},
    # The declared rules by user, each as one text.
    "declared": {"type": "dict", "default": {}},
    # Whether a user that is not declared would be deleted.
    "purges": {"type": "bool", "default": False},
}

_MOST_LOG_ENTRIES = 1000
_REFUSED = (
    "The server accepts none of the logins that this run has. Set valkey_server_login_user and "
    "valkey_server_login_password."
)


def run(params: Mapping[str, Any], check_mode: bool) -> dict[str, Any]:
    """An instance that cannot be read is a result, and no failure."""
    require_complete(params)
    candidates = [Path(each) for each in (params["login_config_file"], *params["other_config_files"])]
    path = next((each for each in candidates if each.exists()), candidates[0])
    login, seen = replace(Login.from_params(params), config_file=str(path)), Observed(machine_id(), str(path))
    contact: Mapping[str, Any] | None = None
    try:
        contact = _contact(path, params)
        with reading_only(), enter(login, contact)[0] as client:
            seen = _observe(client, seen, params)
    except NotListeningError:
        seen = replace(seen, running=False, problem=f"Nothing listens where {path} says. Start the server.")
    except LoginError:
        seen = replace(seen, problem=_REFUSED)
    except (KeyfleetError, OSError) as error:
        seen = replace(seen, running=contact is not None, problem=explain(error))
    return {"changed": False, **printable(asdict(seen))}


def _contact(path: Path, params: Mapping[str, Any]) -> Mapping[str, Any]:
    """Leave out a first login that the files show to be futile, or it would be among the denials."""
    document = load(path)
    stored = at_start(document.entries)
    saved = stored_users(document, stored)
    works = accepts(saved.get(params["first_login_user"] or DEFAULT), params["first_login_password"])
    needless = accepts(saved[DEFAULT], stored.get("requirepass")) and saved[DEFAULT].rights.unrestricted
    return dict.fromkeys(CONTACT_SPEC) if needless and not works else params


def _observe(client: Client, seen: Observed, params: Mapping[str, Any]) -> Observed:
    server, commands = read_server(client), Commands(client)
    enabled = sorted(name for name, user in server.users.items() if user.enabled)
    seen = _with_present(replace(seen, users=sorted(server.users), enabled=enabled), client, server, commands)
    if params["sample_seconds"] and not server.is_sentinel:
        sampler = Sampler(client, server, commands, _validators(server, params))
        seen = replace(seen, sample=sampler.take(params["sample_seconds"]))
        # If the server has stopped answering, what was read before the sample has to do.
        with contextlib.suppress(KeyfleetError):
            seen = _with_present(seen, client, server, commands)
    return seen


def _with_present(seen: Observed, client: Client, server: Server, commands: Commands) -> Observed:
    # In a round trip of its own, so that the server first notices the connections which this task has closed.
    own, log = client.call_many([("CLIENT", "ID"), ("ACL", "LOG", _MOST_LOG_ENTRIES)])
    others = [each for each in list_connections(client) if each.number != own]
    directives = read_directives(seen.config_file) or {}
    connections = group(others, server, open_ports(server.info, directives)["tls-port"])
    return replace(seen, connections=connections, denials=describe_denials(log, server, commands.by_name))


def _validators(server: Server, params: Mapping[str, Any]) -> dict[str, Validator]:
    purged = {name: "" for name in server.users if params["purges"] and name != DEFAULT}
    declared = {
        name: User(rights=parse_rights(rules.split())) for name, rules in {**purged, **params["declared"]}.items()
    }
    return {name: Validator(server.rights_of(user) or user.rights, server.catalog) for name, user in declared.items()}
