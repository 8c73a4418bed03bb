"""The playbooks in this process, on real servers, carried out by the executor's own Python.

``Run`` mirrors only what roles/valkey_fleet/tasks says: on which hosts each kind of action runs, and into which
variable it registers. ``Host`` stands in for systemd, and moves the default paths into its own directory.
"""

import contextlib
import copy
import grp
import json
import os
import pwd
import re
import shutil
import subprocess
import tempfile
from collections.abc import Collection
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from unittest import mock

from ansible_collections.keyfleet.valkey.plugins.module_utils import _apply, _apply_any, _systemd
from ansible_collections.keyfleet.valkey.plugins.module_utils._inspection import found, health
from ansible_collections.keyfleet.valkey.plugins.module_utils._inspection import host as inspected
from ansible_collections.keyfleet.valkey.plugins.module_utils._node import service, task
from ansible_collections.keyfleet.valkey.plugins.module_utils._rotation import trial
from ansible_collections.keyfleet.valkey.plugins.plugin_utils._executor import applying, planning, transfers
from ansible_collections.keyfleet.valkey.plugins.plugin_utils._executor.variables import Progress, Variables
from ansible_collections.keyfleet.valkey.plugins.plugin_utils._inventory.reading import Reading
from ansible_collections.keyfleet.valkey.plugins.plugin_utils._model.actions import FETCH, PUT
from ansible_collections.keyfleet.valkey.plugins.plugin_utils._model.parsing import parse, to_json
from ansible_collections.keyfleet.valkey.plugins.plugin_utils._model.plan import ROLES
from ansible_collections.keyfleet.valkey.plugins.plugin_utils._model.spec import HostSpec
from ansible_collections.keyfleet.valkey.plugins.plugin_utils._resources.login import login, login_and_file
from tests.support.advice import edited
from tests.support.declare import PLANTED, accepted
from tests.support.modules import run
from tests.support.node import OPERATOR
from tests.support.pki import sha
from tests.support.servers import BUILDS, VERSIONS, Server, free_port, raw_client

NEWEST = VERSIONS[-1]
ACCOUNT = {"server_user": pwd.getpwuid(os.geteuid()).pw_name, "server_group": grp.getgrgid(os.getegid()).gr_name}
AS_A_SERVICE = {"umask": 0o007}
"""What the drop-in of valkey_node gives a server at its next start."""

_WITNESS = "topology_sentinel_only"
_DEFAULT_DIRECTORIES = re.compile(r'(?<=")/(etc/valkey|var/lib/valkey|var/log/valkey|run/sentinel|etc(?=/keyfleet))')


def refused(run):
    assert run.error
    return run.error


def passed(run):
    assert run.error == "", run.error
    return run


def _watch_briefly(client, baseline, names, seconds, signals, watch=trial.watch):
    """Hosts take turns here, so their watches add up. The 2 s after a link is closed have no variable."""
    return watch(client, baseline, names, min(seconds, 0.1), signals)


@dataclass
class Host:
    name: str
    server: Server
    unit: str | None
    variables: dict
    sentinel: Server | None = None
    """With one, the host is a machine of its own. It runs only if it is declared, or started by hand."""
    group: Collection[str] = ()
    enabled: bool = True
    """Whether the data server's service is."""
    machine: str | None = None
    """The machine that it says it is on, in place of this one."""

    @property
    def password_file(self):
        return self.server.directory / "keyfleet/default/server/operator.password"

    def call(self, *command):
        return self.server.call(*command, username=OPERATOR, password=self.password_file.read_text().strip())

    def ask_sentinel(self, *command):
        """Return what keyfleet-cli --sentinel prints."""
        cli = self.server.directory / "keyfleet/default/sentinel/cli"
        return subprocess.run([cli, *command], capture_output=True, text=True, check=True).stdout.strip()

    def add_sentinel(self, group):
        """Make room for a Sentinel, without starting it."""
        self.group = group
        self.sentinel = sentinel = copy.copy(self.server)
        sentinel.conf, sentinel.socket = (sentinel.directory / f"sentinel.{suffix}" for suffix in ("conf", "sock"))
        sentinel.arguments, sentinel.process = ["--sentinel"], None
        self.variables["topology_sentinel_port"] = free_port()

    def spec(self, variables):
        """Without a Sentinel, it is read as the host 'a' of a group of three."""
        place = {"host": self.name, "groups": dict.fromkeys(("all", "valkey"), self.group)} if self.sentinel else {}
        declared = accepted(**place, **{"server_service": f"valkey-{self.name}", **variables})
        text = to_json(replace(declared, name=self.name))
        text = text.replace("/run/valkey/valkey.sock", str(self.server.socket))
        return parse(HostSpec, json.loads(_DEFAULT_DIRECTORIES.sub(str(self.server.directory), text)))

    def start_service(self):
        self.server.start(**AS_A_SERVICE)

    def systemctl(self, verb, *arguments):
        """Every service exists and is enabled, unless the host has no ``unit``. The data server's can be disabled."""
        if self.unit is None:
            return "LoadState=not-found"
        of_sentinel = bool(arguments) and "sentinel" in arguments[-1]
        server = self.sentinel if of_sentinel else self.server
        if verb in ("enable", "disable") and not of_sentinel:
            self.enabled = verb == "enable"
        if server and (verb in ("stop", "restart") or (verb == "disable" and "--now" in arguments)):
            server.stop()
        if server and verb in ("start", "restart"):
            server.start(**AS_A_SERVICE) if of_sentinel else self.start_service()
        active = verb == "show" and server and server.process and server.process.poll() is None
        enabled = "enabled" if of_sentinel or self.enabled else "disabled"
        return f"UnitFileState={enabled}\nActiveState={'active' if active else 'inactive'}"

    def _describe_process(self, values, pid, *others, describe=found.describe_process):
        of_sentinel = self.sentinel and self.sentinel.process and pid == str(self.sentinel.process.pid)
        return describe(values, pid, *others) | ({"unit": "valkey-sentinel"} if of_sentinel else {})

    @contextlib.contextmanager
    def as_this_machine(self):
        directory = self.server.directory
        own = mock.patch.object(inspected, "machine_id", return_value=self.machine or self.name)
        with (
            own if self.sentinel or self.machine else contextlib.nullcontext(),
            mock.patch.object(_systemd, "_systemctl", self.systemctl),
            mock.patch.object(trial, "watch", _watch_briefly),
            mock.patch.object(health, "journal", return_value=[]),
            mock.patch.object(found, "unit_of", return_value=self.unit),
            mock.patch.object(found, "describe_process", self._describe_process),
            mock.patch.multiple(service, _UNITS=directory / "units", _PRESET=directory / "preset"),
            mock.patch.dict(task.SPEC["root"], default=str(directory / "keyfleet")),
            mock.patch.dict(task.SPEC["cli"], default=str(directory / "cli")),
        ):
            yield


class _FatalError(Exception):
    """Ends the run for all hosts."""


class Run:
    """One run of a playbook. It does nothing before ``until`` or ``finish``."""

    def __init__(self, fleet, operation, limit=None, lost=(), roles=ROLES, check=False, **variables):
        self._fleet, self._hosts, self._check, self._batch = fleet, fleet.hosts, check, list(limit or fleet.hosts)
        self._play_hosts, self._extra = [*self._batch, *lost], dict(fleet.extra_variables)
        specs = {name: fleet.spec(name, **variables) for name in self._batch}
        self._hostvars = {
            name: {"inventory_hostname": name, f"valkey_{_WITNESS}": host.variables.get(_WITNESS, False)}
            for name, host in fleet.hosts.items()
        }
        for name, spec in specs.items():
            self._hostvars[name]["__valkey_spec"] = asdict(Reading.of(spec))
        self._groups = {**fleet.groups, **{spec.fleet.name: list(fleet.hosts) for spec in specs.values()}}
        self._groups["all"] = [host for hosts in self._groups.values() for host in hosts]
        self._secrets = {PLANTED, *(secret for spec in specs.values() for secret in _declared_secrets(spec))}
        self._public, self._errors, self._steps = [], [], self._run(operation, list(roles))
        self.said, self.progress, self.diffs, self.changed, self.summary = {}, [], [], False, []
        self.warnings = []
        self.files = {}
        """The reports that it would write, by path."""

    @property
    def error(self):
        """The messages with which it has failed, or ""."""
        return "\n".join(self._errors)

    @property
    def fleet(self):
        """What the next plan would be made from."""
        return self._variables().fleet(self._batch)

    def until(self, title):
        """Go on until an action whose title starts so has been applied."""
        assert any(each.startswith(title) for each in self._steps), f"it ended before '{title}': {self.error}"
        self._require_no_secret()
        return self

    def finish(self):
        with contextlib.suppress(_FatalError):
            list(self._steps)
        self._require_no_secret()
        assert "please report it" not in self.error, self.error
        return self

    def apply(self, action):
        """Apply an action that no plan has asked for, to leave the fleet as a run does that was killed half way."""
        self._do(action.item())
        return passed(self)

    def lose(self, host):
        """Go on as Ansible does once a host has become unreachable."""
        self._drop([host])

    def _run(self, operation, roles):
        plan = planning.first_plan(self._task_vars(self._batch[0]), operation, roles, self._check)
        while self._register("__valkey_plan", plan, self._batch)["next"] == "apply":
            self._progress = parse(Progress, json.loads(plan["progress"]))
            for action in plan["actions"]:
                self._do(action)
                yield action["title"]
            plan = planning.next_plan(self._variables())
        self.summary, self.result = plan["summary"], plan["result"]
        self.changed |= plan["would_change"]
        if plan["next"] == "fail":
            self._fail(plan["failure"])

    def _do(self, action):
        """Do as roles/valkey_fleet/tasks/do/<do>.yml does."""
        tasks = {
            "inspect": lambda: self._on_each(action, "__valkey_observed"),
            "on_nodes": lambda: self._on_each(action, "__valkey_results"),
            "on_all_nodes": lambda: self._on_each(action, "__valkey_results", any_errors_fatal=True),
            "on_node": lambda: self._once(action, "__valkey_answer", node=action["host"]),
            "on_host": lambda: self._once(action, "__valkey_answer"),
            "on_clients": lambda: self._on_clients(action["parts"]),
            "client_tasks": lambda: self._fleet.run_client_tasks(action["delivery"]),
            "read_store": lambda: self._once(action, "__valkey_store"),
            "check": lambda: self._evaluate(action),
            "report": lambda: self.said.update({action["title"]: self._evaluate(action)["lines"]}),
            "say": lambda: self.said.update({action["title"]: action["lines"]}),
            "predict": lambda: [self._note(self._evaluate(action, host)) for host in self._batch],
            "rolling": lambda: [self._take_turn(turn) for turn in action["turns"]],
            "write_files": lambda: self.files.update(self._evaluate(action)["files"]),
            "leave_out": lambda: self._drop(action["hosts"]),
            "refuse": lambda: self._fail(action["message"]),
        }
        tasks[action["do"]]()

    def _on_clients(self, parts):
        def result(part):
            if part["host"] in self._fleet.down:
                return {"unreachable": True, "msg": "Failed to connect to the host via ssh."}
            return self._apply(part, self._batch[0], None)

        items = [{**result(part), "__valkey_part": part} for part in parts]
        self._register("__valkey_clients", {"results": items}, self._batch)

    def _take_turn(self, turn):
        self._do(turn["first"])
        for part in self._evaluate(turn)["actions"]:
            self._do(part)

    def _once(self, action, variable, node=None):
        result = self._register(variable, self._apply(action, self._batch[0], node), self._batch)
        if result.get("failed"):
            self._fail(result["msg"])

    def _drop(self, hosts):
        self._batch = [host for host in self._batch if host not in hosts]

    def _on_each(self, action, variable, any_errors_fatal=False):
        results = {host: self._register(variable, self._apply(action, host, host), [host]) for host in self._batch}
        failed = [host for host, result in results.items() if result.get("failed") and not action["keep_going"]]
        self._errors += [f"{host}: {results[host]['msg']}" for host in failed]
        self._drop(failed)
        if not self._batch or (failed and any_errors_fatal):
            raise _FatalError(self.error)

    def _apply(self, action, host, node):
        with self._hosts[node].as_this_machine() if node else contextlib.nullcontext():
            no_log = action["do"] == "read_store"

            def execute(module, options):
                result = self._execute(module, options)
                # With -vvv, SSH prints what a module returns.
                self._public += [] if no_log else [result]
                return result

            target = applying.Host(execute, self.progress.append, no_log)
            return self._note(applying.apply(self._variables(host), action["data"], target))

    def _execute(self, module, options):
        if work := {"keyfleet.valkey.valkey_apply": _apply, "keyfleet.valkey.valkey_apply_any": _apply_any}.get(module):
            return json.loads(json.dumps(work.run(options, self._check)))
        if module == "ansible.builtin.systemd_service":
            # Inside as_this_machine, this is the host's stand-in.
            _systemd._systemctl({"started": "start", "stopped": "stop"}[options["state"]], options["name"])
            return {"changed": True}
        if module in (FETCH, PUT):
            connection = transfers.Connection(shutil.copyfile, shutil.copyfile, Path, self._fleet.directory)
            return transfers.transfer(module, options, connection)
        path = Path(options["path"])
        if module == "ansible.builtin.lineinfile":
            path.write_text(f"{options['line']}\n")
        else:
            assert (module, options["state"]) == ("ansible.builtin.file", "absent")
            shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)
        return {"changed": True}

    def _evaluate(self, action, host=None):
        result = planning.evaluate(self._variables(host), action["data"], for_all_hosts=host is None)
        self._public.append(result)
        if result.get("failed"):
            self._fail(result["msg"])
        return result

    def _note(self, result):
        self.changed |= result["changed"]
        self.diffs += result["diff"]
        self.warnings += result.get("warnings", ())
        return result

    def _fail(self, message):
        self._errors.append(message)
        raise _FatalError(message)

    def _register(self, variable, result, hosts):
        for host in hosts:
            self._hostvars[host][variable] = result
        if variable == "__valkey_store":
            self._secrets.update(_stored_secrets(result))
        else:
            self._public.append(result)
        return result

    def _task_vars(self, host):
        play = {"ansible_play_batch": self._batch, "ansible_play_hosts": self._batch, "groups": self._groups}
        play |= self._extra
        return {**self._hostvars[host], **play, "ansible_play_hosts_all": self._play_hosts, "hostvars": self._hostvars}

    def _variables(self, host=None):
        return Variables(self._task_vars(host or self._batch[0]), self._progress)

    def _require_no_secret(self):
        """Only the spec and what is read from the store may hold a password, a password's hash or a key."""
        files = [host.password_file for host in self._hosts.values() if host.password_file.exists()]
        secrets = set(filter(None, [*self._secrets, *(file.read_text().strip() for file in files)]))
        public = json.dumps([self._public, self.progress])
        shown = [each for each in ("PRIVATE KEY", *secrets, *map(sha, secrets)) if each in public]
        assert not shown, f"a plan or a result holds {shown}"


def _declared_secrets(spec):
    for user in spec.users:
        yield from (*user.passwords, *user.password_hashes)
    for passwords in spec.accounts.values():
        yield from passwords
    yield from (spec.first_login.password, spec.store.passphrase, spec.store.ca_passphrase)
    yield from (spec.store.previous_passphrase, spec.store.previous_ca_passphrase)
    yield spec.backup.identity
    yield spec.topology.upstream and spec.topology.upstream.password


def _stored_secrets(registered):
    for result in (each["result"] for each in json.loads(registered["outcomes"])):
        for entry in result.get("rotations", {}).values():
            yield from (entry["current"], entry["next"])
        if "trust" not in result:
            yield from re.findall(r"[0-9a-f]{64}", str(result.get("revoked")))


class Fleet:
    """Variables are named without valkey_. Those of a call win over a host's, and those over the fleet's.

    The methods that are named after playbooks return the run's error, or "" when it has done its work.
    """

    def __init__(self, parent="/var/tmp"):
        # A spec takes no path in /tmp.
        self.directory = Path(tempfile.mkdtemp(prefix="kf-", dir=parent))
        self.store = self.directory / "store"
        self.hosts = {}
        self.groups, self.down = {"web": ["web1"]}, set()
        """Applications' hosts, which are all this machine, and those of them that cannot be reached."""
        self.run_client_tasks = lambda _delivery: None
        self.extra_variables = {}
        """Those that are not the collection's, such as AWX's own."""
        self.variables = {
            **ACCOUNT,
            "fleet_store": str(self.store),
            "server_address": "127.0.0.1",
            "server_bind": "127.0.0.1",
            "server_install": False,
            "server_bin_dir": str(BUILDS / NEWEST / "bin"),
        }

    def __enter__(self):
        return self

    def __exit__(self, *_error):
        for host in self.hosts.values():
            for each in filter(None, (host.server, host.sentinel)):
                each.kill()
        shutil.rmtree(self.directory)

    def __getitem__(self, name):
        return self.hosts[name]

    def edit(self, *changes, **more):
        """Change the group's variables for all later runs."""
        self.variables = edited(self.variables, *changes, more)

    def add(self, name, extra=""):
        """Start a server as somebody would by hand."""
        host = self._install(name, extra)
        host.server.start()
        return host

    def _install(self, name, extra=""):
        (self.directory / name).mkdir()
        server = Server(NEWEST, self.directory / name, f"repl-diskless-sync no\n{extra}")
        self.hosts[name] = Host(name, server, f"valkey-{name}", {"tls_port": free_port()})
        return self.hosts[name]

    def new(self, names, **variables):
        """Add hosts that have only a package's stopped server."""
        self.edit(variables)
        for name in names:
            self._install(name)
        return self

    def sentinel_set(self, names, witnesses="", **variables):
        """Add hosts for the mode sentinel, each a machine of its own. Run site to form the set.

        The ``witnesses`` come after them, and have no data server. Each host's ``sentinel`` is its process.
        """
        settings = {"server_settings": {"repl-diskless-sync": "no"}}
        self.new([*names, *witnesses], **{"topology_mode": "sentinel", **settings, **variables})
        for name in (*names, *witnesses):
            self[name].add_sentinel(self.hosts.keys())
        for name in witnesses:
            self[name].variables[_WITNESS], self[name].enabled = True, False
        return self

    def running(self, names, **variables):
        """Add hosts, and run site. To save time, servers without links are not inspected again."""
        run = self.new(names, **variables).start("site")
        passed(
            run.finish() if "topology_mode" in self.variables else run.until("Set up the nodes").until("Read the store")
        )
        return self

    def spec(self, name, **variables):
        return self[name].spec({**self.variables, **self[name].variables, **variables})

    def login(self, name):
        """Return the options with which a module reaches a host's server."""
        return login(self.spec(name).server)

    def sentinel_login(self, name):
        return login_and_file(self.spec(name).instances["sentinel"])

    def password(self, name):
        return run("valkey_secret", path=self.store, name=name)["password"]

    def client(self, name, username, password):
        """Connect to a host's TLS port as an application does, with the files that issue_client writes."""
        files = self.directory / "client"
        assert self.issue_client(output_dir=str(files)) == ""
        tls = {
            "ssl_ca_certs": files / "ca.crt",
            "ssl_certfile": files / "client.crt",
            "ssl_keyfile": files / "client.key",
        }
        place = {"host": "127.0.0.1", "port": self[name].variables["tls_port"]}
        return raw_client(**place, username=username, password=password, ssl=True, **tls)

    def start(self, operation, limit=None, **options):
        return Run(self, operation, limit, **options)

    def play(self, operation, limit=None, **options):
        return self.start(operation, limit, **options).finish()

    def inspect(self, limit=None, **options):
        """Return a run of site that has come as far as its first inspection."""
        return self.start("site", limit, **options).until("Inspect the nodes")

    def check(self, limit=None, **options):
        """Return the run of site in check mode."""
        return self.play("site", limit, check=True, **options)

    def site(self, limit=None, **options):
        return self.play("site", limit, **options).error

    def restart(self, limit=None, **options):
        return self.play("restart", limit, **options).error

    def rotate_ca(self, step, limit=None, **options):
        return self.play("rotate_ca", limit, step=step, **options).error

    def rotate_password(self, step, limit=None, **options):
        return self.play("rotate_password", limit, step=step, **options).error

    def enable_tls(self, step, limit=None, **options):
        return self.play("enable_tls", limit, step=step, **options).error

    def revoke(self, **options):
        return self.play("revoke", **options).error

    def issue_client(self, **options):
        return self.play("issue_client", **{"output_dir": str(self.directory / "issued"), **options}).error
