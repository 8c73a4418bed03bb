"""The commands that meet faults, and what each means for clients."""

import contextlib
import time
from dataclasses import dataclass, field, replace
from typing import ClassVar

import yaml

from tests.support import repacking
from tests.support.adoption import APP, SHARED
from tests.torture.clients import KINDS, Login

ACCOUNTS = {"app": KINDS, "keyfleet-replication": ("server",), "keyfleet-sentinel": KINDS}
STRANGERS = [Login("a client without a password"), Login("a wrong password", "app", "canary-not-the-password")]
PLAIN = [
    Login("shared password in plaintext", password=SHARED, kinds=("server",), plain=True),
    Login("discovery in plaintext", kinds=("sentinel",), plain=True),
]


def generated(fleet, user, which="current"):
    password = fleet.password(user, which)
    return Login(f"password of {user}", user, password, ACCOUNTS.get(user, ("server",)))


def without_trust(login, foreign):
    return [
        replace(login, name="a client without a certificate", certificate=None),
        replace(login, name="a certificate under a foreign CA", certificate=foreign),
    ]


def welcome_bare(clients, foreign):
    """No client has a certificate or a password yet."""
    clients.fleet.bundle = foreign
    clients.invalid = [*STRANGERS, *(replace(login, plain=True) for login in STRANGERS)]


def welcome_built(clients, foreign):
    """Expect what holds for a fleet that site has built, outside any rotation."""
    app, *accounts = (generated(clients.fleet, user) for user in ACCOUNTS if user in clients.fleet.stored_secrets())
    clients.valid = accounts
    clients.move(app)
    clients.invalid = [*STRANGERS, Login("default", password=app.password), *without_trust(app, foreign)]


def welcome_adopted(clients, foreign):
    """Expect what holds before enable_tls. The Sentinels were open, and stay so."""
    clients.move(*PLAIN)
    strangers = [replace(login, kinds=("server",), plain=plain) for login in STRANGERS for plain in (True, False)]
    clients.invalid = [*strangers, *without_trust(Login("app", "app", APP["passwords"][0]), foreign)]


WELCOMES = {"bare": welcome_bare, "adopted": welcome_adopted}
"""Site has built all other fleets."""


@dataclass(frozen=True)
class Job:
    """One command. ``changes`` is the least number of its tasks that change something."""

    playbook: ClassVar[str]
    makes_ca: ClassVar[bool] = False
    repeats: ClassVar[bool] = False
    """Whether the manual has it run again once a fault is over, even if it ended well."""
    rewinds: ClassVar[bool] = False
    """Whether it stops the fleet, and drops what is written meanwhile."""
    changes: int
    fleet: str = field(default="built", kw_only=True)

    def __str__(self):
        return self.playbook

    @property
    def variables(self):
        return {}

    def is_past(self, taken):
        """Whether the fleet is too far on for this job. ``taken`` has the last step of each subject."""
        return False

    def before(self, taken):
        """Return the jobs that must be done first."""
        return []

    @contextlib.contextmanager
    def around(self, clients, taken):
        """Prepare the clients, and once the command has finished, move them as the manual says."""
        yield


class Restart(Job):
    playbook = "restart"


class Upgrade(Job):
    """Takes the hosts' own packages, under a version that is higher each time."""

    playbook = "upgrade"

    @contextlib.contextmanager
    def around(self, clients, taken):
        fleet = clients.fleet
        version = repacking.offer(fleet, f".{time.time_ns()}")
        before = {fleet.info(node, kind)["run_id"] for node in clients.members for kind in ("", "--sentinel")}
        yield
        assert repacking.installed(fleet) == {version}
        for seen in (fleet.info(node, kind) for node in clients.members for kind in ("", "--sentinel")):
            assert (seen["run_id"] in before, seen["executable"][:9]) == (False, "/usr/bin/")


@dataclass(frozen=True)
class FirstSite(Job):
    playbook, makes_ca = "site", True
    fleet: str = field(default="bare", kw_only=True)

    def __str__(self):
        return "site-first"


@dataclass(frozen=True)
class Site(Job):
    """Replaces a user by one with a new generated password, changes a setting, and may renew the certificates."""

    playbook = "site"
    number: int
    renews: bool

    def __str__(self):
        return "site-renew" if self.renews else "site-users"

    @contextlib.contextmanager
    def around(self, clients, taken):
        fleet, name = clients.fleet, f"guest{self.number}"
        users = yaml.safe_load(fleet.inventory.read_text())["valkey"]["vars"]["valkey_acl_users"]
        fleet.variables.update(
            valkey_acl_users=[*users, {"name": name, "rules": "+get ~guest:*", "generate_password": True}],
            valkey_acl_purge=True,
            valkey_server_extra_settings={"maxmemory": f"{100 + self.number}mb"},
            **({"valkey_tls_sans": [f"{name}.test"]} if self.renews else {}),
        )
        leaving = clients.give_up(lambda login: login.user.startswith("guest"))
        yield
        clients.valid = [*clients.valid, generated(fleet, name)]
        clients.retire(leaving)


@dataclass(frozen=True)
class Step(Job):
    step: str

    def __str__(self):
        return f"{self.subject}-{self.step}"

    @property
    def subject(self):
        return self.playbook

    @property
    def steps(self):
        return ("add", "switch", "remove")

    @property
    def variables(self):
        return {"valkey_step": self.step}

    def before(self, taken):
        first = self.steps.index(taken.get(self.subject, "remove")) + 1
        due = (self.steps * 2)[first:]
        return [replace(self, step=step) for step in due[: due.index(self.step)]]

    @contextlib.contextmanager
    def around(self, clients, taken):
        leaving = self.leave(clients) if self.step == "remove" else []
        yield
        taken[self.subject] = self.step
        clients.retire(leaving)
        if self.step == "add":
            self.move(clients)


@dataclass(frozen=True)
class RotatePassword(Step):
    playbook = "rotate_password"
    user: str

    @property
    def subject(self):
        return f"{self.playbook}-{self.user.removeprefix('keyfleet-')}"

    @property
    def steps(self):
        return ("add", "remove") if self.user == "app" else super().steps

    @property
    def variables(self):
        return {**super().variables, "valkey_acl_username": self.user}

    def move(self, clients):
        new = generated(clients.fleet, self.user, "next")
        if self.user == "app":
            clients.move(new)
            # Else they would be refused for the old password, whatever their certificates.
            clients.invalid = [
                each if each.certificate == "own" else replace(each, password=new.password) for each in clients.invalid
            ]
        else:
            clients.valid = [*clients.valid, new]

    def leave(self, clients):
        old = clients.fleet.password(self.user)
        return clients.give_up(lambda login: login.password == old)


class RotateCa(Step):
    playbook = "rotate_ca"

    @property
    def makes_ca(self):
        return self.step == "add"

    def move(self, clients):
        clients.former_bundle = clients.fleet.bundle
        clients.fleet.move_client()

    def leave(self, clients):
        """The old certificate is tried with the new trust, so that only a node can refuse it."""
        return [replace(clients.login_for("server"), name="CA's client", certificate=clients.former_bundle)]


@dataclass(frozen=True)
class EnableTls(Step):
    playbook = "enable_tls"
    fleet: str = field(default="adopted", kw_only=True)

    def is_past(self, taken):
        return taken.get(self.subject) in self.steps[self.steps.index(self.step) :]

    def move(self, clients):
        clients.move(*PLAIN, Login("app over TLS", "app", APP["passwords"][0]))

    def leave(self, clients):
        return clients.give_up(lambda login: login.plain)
