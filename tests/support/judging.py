"""What the role valkey_fleet does up to its judgement, in this process, on real servers.

Only systemd is stood in for. The paths that a declaration has by default are moved into each host's own directory.
To save time, rehearsals that no judgement reads are left out: an adopted host's first, and in rotate_ca all but TLS.
"""

import grp
import json
import os
import pwd
import re
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

from ansible_collections.keyfleet.valkey.plugins.filter.fleet import FilterModule
from ansible_collections.keyfleet.valkey.plugins.plugin_utils._declare.packing import pack
from tests.support.declare import PLANTED, accepted, role_file
from tests.support.modules import _run, run
from tests.support.node import OPERATOR
from tests.support.pki import leaf, pems
from tests.support.servers import BUILDS, VERSIONS, Server, free_port

NEWEST = VERSIONS[-1]
ACCOUNT = {"server_user": pwd.getpwuid(os.geteuid()).pw_name, "server_group": grp.getgrgid(os.getegid()).gr_name}

filters = SimpleNamespace(**FilterModule().filters())
_DEFAULT_DIRECTORIES = re.compile(r'(?<=")/(etc/valkey|var/lib/valkey|var/log/valkey|run/sentinel|etc(?=/keyfleet))')


def files_under(root, *other_roots):
    """Return the variables of the issuer files, with a new certificate under the first root."""
    own = leaf(root)
    return {"tls_issuer": "files", "tls_chain": pems(root, *other_roots), "tls_cert": own.pem, "tls_key": own.key_pem()}


def tls_by_hand(directory, root, port):
    """Return the directives of a TLS port that somebody else set up. The last line names the CA file."""
    own, stem = leaf(root), directory / str(port)
    for suffix, text in {".crt": own.pem, ".key": own.key_pem(), ".ca": root.pem}.items():
        stem.with_suffix(suffix).write_text(text)
    return f"tls-port {port}\ntls-cert-file {stem}.crt\ntls-key-file {stem}.key\ntls-ca-cert-file {stem}.ca\n"


def refused(plan):
    assert plan["errors"]
    assert PLANTED not in str(plan)
    return "\n".join(plan["errors"])


def passed(plan):
    assert plan["errors"] == []
    assert PLANTED not in str(plan)
    return plan


@dataclass
class Host:
    name: str
    server: Server
    unit: str | None
    variables: dict

    def declare(self, variables):
        text = json.dumps(accepted(**{"server_service": f"valkey-{self.name}", **variables}))
        text = text.replace("/run/valkey/valkey.sock", str(self.server.socket))
        declared = json.loads(_DEFAULT_DIRECTORIES.sub(str(self.server.directory), text))
        declared["name"] = declared["record"]["host"] = self.name
        return declared

    def node_options(self, options):
        places = {"root": str(self.server.directory / "keyfleet"), "cli": str(self.server.directory / "cli")}
        return {**{name: value for name, value in options.items() if name != "service" and value is not None}, **places}

    def call(self, *command):
        password = (self.server.directory / "keyfleet/default/server/operator.password").read_text().strip()
        return self.server.call(*command, username=OPERATOR, password=password)


class Fleet:
    """Variables are named without valkey_. Those of a call win over a host's, and those over the fleet's."""

    def __init__(self):
        # A declaration takes no path in /tmp.
        self.directory = Path(tempfile.mkdtemp(prefix="kf-", dir="/var/tmp"))
        self.store = self.directory / "store"
        self.hosts = {}
        self.variables = {
            **ACCOUNT,
            "fleet_store": str(self.store),
            "server_address": "127.0.0.1",
            "server_install": False,
            "server_bin_dir": str(BUILDS / NEWEST / "bin"),
        }

    def __enter__(self):
        return self

    def __exit__(self, *_error):
        for host in self.hosts.values():
            host.server.kill()
        shutil.rmtree(self.directory)

    def add(self, name, extra=""):
        """Start a server as somebody would by hand."""
        (self.directory / name).mkdir()
        server = Server(NEWEST, self.directory / name, f"repl-diskless-sync no\n{extra}")
        self.hosts[name] = Host(name, server, f"valkey-{name}", {"tls_port": free_port()})
        server.start()
        return self.hosts[name]

    def set_up(self, names, **variables):
        """Add hosts with the operator's account and with TLS, as site leaves them."""
        for name in names:
            (self.directory / f"{name}.acl").touch()
            host = self.add(name, f"aclfile {self.directory}/{name}.acl\n")
            host.variables["server_acl_file"] = f"{self.directory}/{name}.acl"
        play = Play(self, variables)
        if play.declarations[0]["tls"]["issuer"]["kind"] == "fleet":
            play.record({"create": True})
        play.keep_nodes()
        play.survey()
        play.keep_tls()
        return self

    def gather(self, limit=None, rotating=None, **variables):
        return Play(self, variables, limit, rotating).survey()

    def judge(self, limit=None, lost=(), roles=("server", "tls", "acl", "topology"), **variables):
        return self.gather(limit, **variables).judge(roles, lost)

    def rotate(self, step, stop_after=None, **variables):
        """Judge a step of rotate_ca and take its actions, or only the first ones. ``errors`` is what stopped it."""
        play = self.gather(rotating="fresh", step=step, **variables)
        plan = filters.judge_ca_rotation(
            play.declarations, play.surveys, members=list(self.hosts), store=play.store, check_mode=False
        )
        for action in plan.get("actions", [])[:stop_after]:
            if errors := play.take(action):
                return {**plan, "errors": errors}
        return plan


class Play:
    """One run's facts, and the roles' tasks that work on them."""

    def __init__(self, fleet, variables, limit=None, rotating=None):
        self.members, self.rotating, self.surveys = list(fleet.hosts), rotating, []
        self.hosts = [fleet.hosts[name] for name in limit or fleet.hosts]
        self.declarations = [
            pack(host.declare({**fleet.variables, **host.variables, **variables})) for host in self.hosts
        ]
        assert filters.judge_inputs(self.declarations) == []
        self.options = self.declarations[0]["store"]["options"]
        self.store = _run("valkey_tls_pki", self.options["pki"], check=True)
        assert "exists" in self.store, self.store
        names = filters.secret_names(self.declarations)
        self.secrets = run("valkey_secret", check=True, **self.options["secret"], names=names, required=False)

    def survey(self):
        self.surveys = []
        for index, host in enumerate(self.hosts):
            declared = self.declarations[index]
            surveys = self._visit(host, declared, rehearse=not declared["adopt"])
            if (fitted := filters.as_found(declared, surveys)) != declared or declared["adopt"]:
                self.declarations[index], surveys = fitted, self._visit(host, fitted)
            self.surveys.append(surveys)
        return self

    def _visit(self, host, declared, rehearse=True):
        return [self._visit_instance(host, declared, kind, rehearse) for kind in declared["instances"]]

    def _visit_instance(self, host, declared, kind, rehearse):
        instance = declared["instances"][kind]
        peers = filters.fleet_peers(self.declarations) if self.rotating else None
        options = filters.visit_options(declared, kind, self.store if rehearse else None, self.secrets, peers)
        if tasks := json.loads(options.get("rehearse", "{}")):
            tasks["node"]["options"] = host.node_options(tasks["node"]["options"])
        tasks = {label: task for label, task in tasks.items() if not self.rotating or label in ("files", "tls")}
        survey = run("valkey_info", **{**options, "service": None, "rehearse": json.dumps(tasks)})
        state = "active" if survey["running"] else "inactive"
        survey["service"] = {"name": instance["services"][0], "exists": True, "state": state, "enabled": True}
        survey["service"].update(masked=False, command=[], needs_reload=False)
        if survey["running"] and survey["found"]:
            survey["found"]["unit"] = host.unit
        return survey

    def judge(self, roles, lost=(), rotating=None):
        return filters.judge(
            self.declarations,
            self.surveys,
            members=self.members,
            lost=list(lost),
            store=self.store,
            secrets={key: self.secrets[key] for key in ("missing", "changed")},
            platforms=role_file("valkey_server", "vars")["__valkey_server_platforms"],
            roles=list(roles),
            check_mode=False,
            restart=None,
            rotating=rotating,
        )

    def record(self, options):
        self.store = run("valkey_tls_pki", **{**self.options["pki"], **options})

    def keep_nodes(self):
        for host, declared in zip(self.hosts, self.declarations):
            run("valkey_node", **host.node_options(filters.node_options(declared, self.secrets, "server")))

    def keep_tls(self):
        for declared, surveys in zip(self.declarations, self.surveys):
            content = filters.tls_directives(declared, "server", self._keep_certificate(declared, surveys))
            run("valkey_config", **filters.config_options(declared, "server"), content=content)

    def _keep_certificate(self, declared, surveys, staged=False):
        plan = filters.plan_certificate(declared, self.store, staged)
        options = {**plan["options"], "keep": filters.files_in_use(surveys, plan["options"]["path"])}
        result = run("valkey_tls_node", **options)
        if plan["way"] == "store" and (orders := filters.signing_orders([declared], [result], staged)):
            signed = run("valkey_tls_pki", **self.options["pki"], certificates=orders)["certificates"]
            result = run("valkey_tls_node", **options, certificate=signed[declared["name"]]["certificate"])
        return result["files"]

    def take(self, action):
        """Do as roles/valkey_tls/tasks/rotation does, and return the errors that end the run."""
        if action["do"] == "record":
            self.record(action["options"])
        elif action["do"] == "apply":
            if errors := self.judge(["tls"], rotating="stale")["errors"]:
                return errors
            self.keep_tls()
            self.survey()
            return filters.ca_obstacles(self.declarations, self.surveys, store=self.store, staged=action["staged"])
        for declared, surveys in zip(self.declarations, self.surveys):
            if action["do"] == "stage":
                self._keep_certificate(declared, surveys, staged=True)
            elif action["do"] == "disconnect":
                login = declared["instances"]["server"]["login"]
                run("valkey_acl_rotation", **login, users=[], everyone=True, disconnect="all")
            elif action["do"] == "unstage":
                shutil.rmtree(declared["tls"]["next_dir"], ignore_errors=True)
        return []
