"""What a running server says about itself and its users, read in two round trips that change nothing."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from functools import cached_property

from .._connection import Client, pairs, parse_info
from .._errors import KeyfleetError, ReplyError
from .._servers import Feature, Release
from .aclfile import parse_users
from .commands import Catalog
from .roles import Roles, all_rights, parse_roles
from .rules import Dialect, Rights
from .user import User

TRIAL = "keyfleet-trial"
"""The name of the connection that has removed a password for a trial."""

_DIRECTIVES = ("aclfile", "dir", "appendonly", "acl-pubsub-default", "tls-auth-clients-user")


@dataclass(frozen=True)
class Server:
    """``config`` is empty where CONFIG is not to be had, as on a Sentinel. ``lines`` are those of ACL LIST."""

    address: str
    login_name: str
    info: dict[str, str]
    config: dict[str, str]
    catalog: Catalog
    users: dict[str, User]
    lines: list[str] = field(repr=False)

    @property
    def is_sentinel(self) -> bool:
        return self.info.get("server_mode", self.info.get("redis_mode")) == "sentinel"

    @property
    def release(self) -> Release:
        return Release.from_info(self.info)

    @property
    def version(self) -> str:
        return self.release.version

    @property
    def dialect(self) -> Dialect:
        all_channels = self.config.get("acl-pubsub-default") == "allchannels"
        databases = self.release.has(Feature.DATABASE_RULES)
        return Dialect(databases, all_channels, roles="acl|setrole" in self.catalog.commands)

    @cached_property
    def roles(self) -> Roles:
        return parse_roles(self.lines)

    def rights_of(self, user: User) -> Rights | None:
        """Return all that a user may do here, through roles too; None if that is not understood."""
        return all_rights(user, self.roles)


def read_server(client: Client) -> Server:
    """Inspect the server that the client is logged in to."""
    required = [["ACL", "WHOAMI"], ["ACL", "LIST"], ["ACL", "CAT"], ["INFO", "server"]]
    *replies, config, commands = client.try_many([*required, ["CONFIG", "GET", *_DIRECTIVES], ["COMMAND", "LIST"]])
    for reply in replies:
        if isinstance(reply, ReplyError):
            raise KeyfleetError(f"{str(reply).rstrip('.')}. Log in as a user that may run ACL and INFO.")
    login_name, lines, category_names, info = replies
    members = client.call_many(["ACL", "CAT", name] for name in category_names)
    categories = {name.lower(): frozenset(map(str.lower, names)) for name, names in zip(category_names, members)}
    # A module's commands may be in no category, and a renamed command is listed only there.
    listed = frozenset(() if isinstance(commands, ReplyError) else map(str.lower, commands))
    return Server(
        address=client.login.address,
        login_name=login_name,
        info=parse_info(info),
        config={} if isinstance(config, ReplyError) else pairs(config),
        catalog=Catalog(listed.union(*categories.values()), categories),
        users=parse_users(lines),
        lines=lines,
    )


def read_connected(client: Client) -> set[str]:
    """Return the names of the users that have a connection."""
    return set(re.findall(r" user=([^ \n]*)", client.call("CLIENT", "LIST")))


def refuse_during_trial(client: Client) -> None:
    """A trial takes a password away, live only. Another run would take that for drift, and save or undo it."""
    (listing,) = client.try_many([("CLIENT", "LIST", "TYPE", "normal")])
    if not isinstance(listing, ReplyError) and f" name={TRIAL} " in listing:
        raise KeyfleetError(
            f"Another run is testing the removal of a password on {client.login.address}. Let it end, then run again."
        )
