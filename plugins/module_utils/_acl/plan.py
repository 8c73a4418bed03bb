"""The difference between declared, live and saved users, and the commands that remove it. Pure."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from .declared import Command, DeclaredUser
from .user import DEFAULT, SYSTEM_PREFIX, User


@dataclass(frozen=True)
class Step:
    """The change of one user from its observed state to the wanted one.

    ``to_save`` is what the file is to say. ``lingers``: it is disabled, and yet connected.
    """

    declared: DeclaredUser
    live: User | None
    saved: User | None
    to_save: User | None
    unsaved: bool
    lingers: bool

    @property
    def name(self) -> str:
        return self.declared.name

    @property
    def wanted(self) -> User | None:
        return self.declared.wanted

    @property
    def changes_live(self) -> bool:
        return self.live != self.wanted

    @property
    def changes_rights(self) -> bool:
        return not (self.live and self.wanted and self.live.readable and self.live.rights == self.wanted.rights)

    @property
    def changed(self) -> bool:
        return self.changes_live or self.unsaved or self.lingers

    @property
    def revokes(self) -> bool:
        """The file is saved last, so a revoked password there may be that of a run which never closed connections."""
        return any(user.hashes & self.declared.revoked for user in (self.live, self.saved) if user)

    @property
    def adds_password(self) -> bool:
        return bool((self.wanted or User()).hashes - (self.live or User()).hashes)

    @property
    def may_be_on_trial(self) -> bool:
        """Whether a saved password is missing live. Locking a user out never waits for a trial."""
        if not (self.live and self.saved and self.wanted and self.wanted.enabled) or self.revokes:
            return False
        return bool(self.saved.hashes - self.live.hashes)

    @property
    def opens_overlap(self) -> bool:
        """Whether a password joins another: live, or only in the file if an earlier run ended before its save."""
        wanted, saved = (self.wanted or User()).hashes, (self.saved or User()).hashes
        return len(wanted) > 1 and (self.adds_password or (self.unsaved and not wanted <= saved))

    @property
    def retires_password(self) -> bool:
        """Whether an overlap ends. Where the file is not compared, every live password counts as saved."""
        if not (self.live and self.wanted and self.live.enabled and self.wanted.enabled):
            return False
        saved = self.saved or (User() if self.unsaved else self.live)
        lost = (self.live.hashes & saved.hashes) - self.wanted.hashes - self.declared.revoked
        return bool(lost and self.live.hashes & self.wanted.hashes)

    def commands(self, transactions: bool) -> list[Command]:
        """Return what to send. Deleting a user closes its connections; nothing else does so by itself."""
        kill = ("CLIENT", "KILL", "USER", self.name)
        if not self.changes_live:
            return [kill] if self.lingers or self.revokes else []
        if self.wanted is None:
            return [("ACL", "DELUSER", self.name)]
        write = ("ACL", "SETUSER", self.name, "reset", *self.wanted.arguments())
        if self.live is None or (self.wanted.enabled and not (self.declared.disconnect or self.revokes)):
            return [write]
        # Open connections take on a user's new rights even when it is off, so they must not outlive the write.
        if transactions:
            return [("MULTI",), write, kill, ("EXEC",)]
        return [write, kill] if self.wanted.enabled else [("ACL", "SETUSER", self.name, "off"), kill, write]


def find_undeclared(users: Sequence[DeclaredUser], *existing: Collection[str]) -> list[str]:
    """Return the names that exist, are not declared, and belong to neither the server nor the collection."""
    names = set().union(*existing) - {user.name for user in users} - {DEFAULT}
    return sorted(name for name in names if not name.startswith(SYSTEM_PREFIX))


def find_idle(users: Sequence[DeclaredUser], live: Mapping[str, User]) -> set[str]:
    """Return the users that are already disabled as declared, and so should have no connection.

    Not ``default``: connections that have yet to log in are listed under its name.
    """
    disabled = (user for user in users if user.wanted and not user.wanted.enabled and user.name != DEFAULT)
    return {user.name for user in disabled if live.get(user.name) == user.wanted}


def find_other_rules(users: Sequence[DeclaredUser], live: Mapping[str, User]) -> list[str]:
    """Return the users that exist with other rules than the declared ones."""
    return [
        user.name for user in users if user.wanted and live.get(user.name, user.wanted).rights != user.wanted.rights
    ]


def make_steps(
    users: Sequence[DeclaredUser],
    live: Mapping[str, User],
    saved: Mapping[str, User] | None,
    lingering: Collection[str],
    only_passwords: bool = False,
) -> list[Step]:
    """Return a step for each user. ``saved`` is None where the file is not compared."""
    steps = []
    for user in users:
        running, stored, to_save = live.get(user.name), (saved or {}).get(user.name), user.wanted
        if only_passwords:
            to_save = _as_it_is(user.wanted, stored)
            if running and running.readable:
                # These rules are not this task's, so it neither tests nor refuses them.
                user = replace(user, wanted=_as_it_is(user.wanted, running), allow_admin=True, can=(), cannot=())
        unsaved = saved is not None and stored != to_save
        steps.append(Step(user, running, stored, to_save, unsaved, lingers=user.name in lingering))
    return steps


def _as_it_is(wanted: User | None, present: User | None) -> User | None:
    """Keep a user's rules, and keep it off if somebody switched it off. A revoked user is off and has no password."""
    if not (wanted and present and present.readable):
        # A role that is not in the file must not hold up a revocation.
        return replace(wanted, rights=replace(wanted.rights, roles=())) if wanted and not wanted.enabled else wanted
    return replace(wanted, rights=present.rights, enabled=wanted.enabled and (present.enabled or not present.hashes))
