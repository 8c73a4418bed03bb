"""An instance under valkey_node. All its paths are temporary."""

import grp
import json
import os
import pwd
import re
import subprocess

from tests.support.modules import fail, run
from tests.support.pki import snapshot

MODULE = "valkey_node"
OPERATOR = "keyfleet-operator"


class Node:
    def __init__(self, server, work, **options):
        self.server, self.work, self.acl = server, work, server.directory / "users.acl"
        self.home = work / "root" / options.get("instance", "default") / options.get("kind", "server")
        self.options = {
            **server.login,
            "root": work / "root",
            "cli": work / "bin" / "keyfleet-cli",
            "owner": pwd.getpwuid(os.geteuid()).pw_name,
            "group": grp.getgrgid(os.getegid()).gr_name,
            "bin_dir": server.executable.parent,
            "config_file": server.conf,
            **options,
        }

    def run(self, **options):
        return run(MODULE, **{**self.options, **options})

    def converge(self, **options):
        """Make a change that check mode predicts without writing, and that a second run does not repeat."""
        before = self._files()
        predicted = self.run(check=True, **options)
        assert self._files() == before
        result = self.run(**options)
        assert result["changed"]
        assert sorted(result["changes"]) == sorted(predicted["changes"])
        assert result["operator"]["stage"] == predicted["operator"]["stage"]
        assert not re.search(f"{self.password}|[0-9a-f]{{64}}", json.dumps(result))
        assert not self.run(**options)["changed"]
        return result

    def refuse(self, **options):
        before = self._files()
        message = fail(MODULE, **{**self.options, **options})["msg"]
        assert self._files() == before
        return message

    def _files(self):
        """Other servers write their own files whenever they like, as a replica does with a snapshot."""
        others = set(self.work.glob("server[0-9]*")) - {self.server.directory}
        files = snapshot(self.work).items()
        return {
            path: state for path, state in files if path.suffix != ".log" and others.isdisjoint([path, *path.parents])
        }

    @property
    def password(self):
        return (self.home / "operator.password").read_text().strip()

    def call(self, *command):
        return self.server.call(*command, username=OPERATOR, password=self.password)

    def hashes(self, name=OPERATOR):
        return set(self.call("ACL", "GETUSER", name)[3])

    def cli(self, *arguments):
        return subprocess.run([self.options["cli"], *arguments], capture_output=True, text=True, timeout=20)


class Adopted(Node):
    """A server that was set up by hand, with neither a unix socket nor an ACL file. It is not started yet."""

    def __init__(self, server, work, **options):
        super().__init__(server.without_socket(), work, login_config_file=server.conf, **options)
        self.options["acl_file"] = self.acl
        self.login = {
            **server.login,
            "login_config_file": server.conf,
            "login_user": OPERATOR,
            "login_password_file": self.home / "operator.password",
        }

    def survey(self, **options):
        return run("valkey_info", **self.login, path=self.server.conf, **options)

    def configure(self, settings, **options):
        return run("valkey_config", **self.login, path=self.server.conf, settings=settings, **options)
