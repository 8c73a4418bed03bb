"""Logging in to a server, with the given login or that of a first contact, and reading its live state."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from .._acl.aclfile import parse_users
from .._acl.locality import runs_here
from .._acl.user import DEFAULT, User
from .._config.document import Document
from .._config.stored import at_start, read_configuration
from .._connection import Client, Login, is_sentinel, pairs, parse_info
from .._contact import first_contact
from .._errors import BusyError, FilelessError, KeyfleetError, LoginError, ReplyError, UnreachableError
from .._processes import ids_of, read_text, unit_of
from .._replication import observe as replication
from .._servers import Release, with_current_names
from .._systemd import Service, find_service
from . import found, obstacles
from .clients import describe_connections
from .conditions import describe_conditions
from .handshakes import handshake_with_itself, handshake_with_peers, handshake_with_staged
from .server import describe_server, select_settings


@dataclass(frozen=True)
class LiveServer:
    params: Mapping[str, Any]
    document: Document | None
    service: Service | None

    def make(self, login: Login) -> tuple[dict[str, Any], Login | None]:
        """Return what was observed, and the login that got in where that is not the given one."""
        seen: dict[str, Any] = {"running": True}
        try:
            client, seen["contact"] = self._enter(login, seen)
            with client:
                self._read(client, seen)
        except KeyfleetError as error:
            seen.setdefault("problem", str(error))
            seen["busy"] = isinstance(error, BusyError)
            seen["running"] = seen["busy"] or not isinstance(error, UnreachableError)
            if seen["busy"]:
                seen["problem"] = str(error)
            if isinstance(error, FilelessError):
                seen["obstacles"] = [str(error)]
            return seen, None
        return seen, None if seen["contact"] == "login" else client.login

    def _enter(self, login: Login, seen: dict[str, Any]) -> tuple[Client, str]:
        try:
            return Client(login), "login"
        except KeyfleetError as error:
            failure = error
        seen["problem"] = str(failure)
        if self.params["path"] and not login.config_file and not isinstance(failure, BusyError):
            login = Login(unix_socket=login.unix_socket, config_file=self.params["path"], timeout=login.timeout)
        elif not isinstance(failure, LoginError):
            raise failure
        if entered := first_contact(login, self.params):
            return entered
        raise LoginError(str(failure))

    def _read(self, client: Client, seen: dict[str, Any]) -> None:
        """Fill ``seen`` step by step, so that a refused command costs only what depends on it."""
        user = client.login.user or DEFAULT
        replies = {"INFO": client.try_many([["INFO"]])[0]}
        info = {} if isinstance(replies["INFO"], ReplyError) else parse_info(replies["INFO"])
        questions = {"ACL LIST": ["ACL", "LIST"]}
        if not is_sentinel(info):
            questions["CONFIG GET"] = ["CONFIG", "GET", "*"]
        replies.update(zip(questions, client.try_many(questions.values())))
        answers = {name: reply for name, reply in replies.items() if not isinstance(reply, ReplyError)}
        here = runs_here(client.login, info)
        document = self._own_document(info.get("config_file"), here)
        values = at_start(document.entries) if document else {}
        values = with_current_names(pairs(answers["CONFIG GET"])) if "CONFIG GET" in answers else values
        users = parse_users(answers.get("ACL LIST", []))

        unsupported = Release.from_info(info).obstacle if info else None
        blocking = [unsupported] if unsupported else obstacles.of_replies(replies, user)
        if seen["contact"] != "login" and not blocking:
            blocking = obstacles.of_rights(client, user, is_sentinel(info))
        lasting = self._obstacles(client, info, values, document, seen["contact"]) if info else []
        seen["obstacles"] = list(dict.fromkeys([*blocking, *lasting]))
        if info:
            seen.update(self._describe(info, values, users, document, here))
        if blocking:
            seen.setdefault("problem", blocking[0])
        if len(answers) == len(replies) and not unsupported:
            self._look_around(client, seen, info, values)

    def _own_document(self, path: str | None, here: bool) -> Document | None:
        """Return the file that the server runs from, which need not be the one that was named."""
        if self.document and (not path or Path(path).resolve() == self.document.path.resolve()):
            return self.document
        return read_configuration(path) if here else None

    def _obstacles(
        self, client: Client, info: Mapping[str, str], live: Mapping[str, str], document: Document | None, contact: str
    ) -> list[str]:
        if not info.get("config_file"):
            return [str(FilelessError(client.login.address))]
        if document is None:
            return []
        shown = obstacles.overruled(client, info, live, document) if contact != "login" else []
        account, service = ids_of(info["process_id"]), self._own_service(info["process_id"])
        return [
            *obstacles.of_file(document, account, linked=obstacles.is_linked(info)),
            *obstacles.of_directives(live, info, account),
            *obstacles.of_command_line(service.command if service else [], shown, str(document.path)),
            *(obstacles.of_service(service, document) if service else []),
        ]

    def _own_service(self, pid: str) -> Service | None:
        """Return the service that runs the server, which need not be the one that was named."""
        unit = unit_of(read_text("/proc", pid, "cgroup"))
        return find_service([unit]) if self.service and unit and unit != self.service.name else self.service

    def _describe(
        self,
        info: Mapping[str, str],
        values: Mapping[str, str],
        users: Mapping[str, User],
        document: Document | None,
        here: bool,
    ) -> dict[str, Any]:
        pid, program = (info["process_id"], info.get("executable")) if here else (None, None)
        process = found.describe_process(values, pid, program, ids_of(pid) if pid else None)
        return {
            "server": describe_server(info, values, process["bus_port"]),
            "conditions": describe_conditions(info, values),
            "settings": select_settings(values, self.params["settings"]),
            "users": {
                name: {
                    "enabled": user.enabled,
                    "nopass": user.nopass,
                    "password_count": len(user.hashes),
                    "rules": str(user.rights),
                }
                for name, user in users.items()
                if any(fnmatchcase(name, pattern) for pattern in self.params["users"])
            },
            "found": {
                **found.describe_directives(values, users.get(DEFAULT), self.params["tls_dir"]),
                **found.describe_links(values, document),
                **process,
                "config_file": info.get("config_file") or None,
                "executable": info.get("executable"),
            },
        }

    def _look_around(
        self, client: Client, seen: dict[str, Any], info: Mapping[str, str], values: Mapping[str, str]
    ) -> None:
        params, login = self.params, client.login
        seen.update(describe_connections(client, params["connections"], seen["found"]["default_user"] == "open"))
        if is_sentinel(info):
            from .._sentinel import observe as sentinel

            seen["sentinel"] = sentinel.observe(client)
        else:
            seen["replication"] = replication.observe(client)
        if info.get("cluster_enabled") == "1":
            from .._cluster import observe as cluster

            view = seen["cluster"] = cluster.observe(client)
            own = next(node for node in view["nodes"] if node["id"] == view["id"])
            seen["found"]["announced"] = seen["found"]["announced"] or own["address"] or None
        seen["handshake"] = handshake_with_itself(login, values, params["tls_name"])
        seen["probe"] = handshake_with_staged(login, values, params["probe_dir"])
        seen["peers"] = handshake_with_peers(login, values, params["peers"], params["probe_dir"])
