"""The two sides of the benchmark: like hosts, the same users, and the playbook that secures them."""

from __future__ import annotations

import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from tools.collection import COLLECTIONS
from tools.engine import CACHE, engine, run
from tools.hosts import Hosts

FORKS = 10
# The image keeps the bytecode of modules, to speed up the tests. A user's hosts do not.
_PREPARE = """
rm /usr/lib/python3/dist-packages/keep_bytecode.pth
apt-get update
apt-get install -y --no-install-recommends valkey-server python3-cryptography python3-redis
"""


def users(count: int, added: Sequence[str] = ()) -> list[dict[str, Any]]:
    """Return ``valkey_acl_users``. The first user also has the ``added`` passwords."""
    return [
        {
            "name": f"app{number}",
            "rules": f"~app{number}:* +@read +@write -@dangerous",
            "passwords": [f"bench-password-{number}", *(() if number else added)],
        }
        for number in range(count)
    ]


def prepare(hosts: Hosts, names: Sequence[str]) -> None:
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda name: run(*engine(), "exec", hosts.containers[name], "sh", "-ec", _PREPARE), names))


@dataclass(frozen=True)
class Side:
    hosts: Hosts
    names: Sequence[str]
    playbook: str
    tls_dir: str

    @classmethod
    def ours(cls, hosts: Hosts, names: Sequence[str]) -> Side:
        return cls(hosts, names, "keyfleet.valkey.site", "/etc/keyfleet/default/tls")

    @classmethod
    def stock(cls, hosts: Hosts, names: Sequence[str]) -> Side:
        return cls(hosts, names, str(Path(__file__).with_name("stock.yml")), "/etc/valkey/tls")

    def time(self, declared: list[dict[str, Any]], **variables: str) -> tuple[float, str]:
        """Return the seconds and the output of one run, which opens its own SSH connections. Stop if it fails."""
        command = [str(Path(sys.executable).with_name("ansible-playbook")), f"--forks={FORKS}", *self._inputs(declared)]
        command += [f"--extra-vars={name}={value}" for name, value in variables.items()]
        environment = {key: value for key, value in os.environ.items() if not key.startswith("ANSIBLE_")}
        environment.pop("PYTHONDONTWRITEBYTECODE", None)
        environment["ANSIBLE_COLLECTIONS_PATH"] = f"{COLLECTIONS}:{CACHE / 'peers' / 'collections'}"
        with tempfile.TemporaryDirectory() as sockets, tempfile.TemporaryFile("w+") as log:
            environment["ANSIBLE_SSH_CONTROL_PATH_DIR"] = sockets
            started = time.monotonic()
            done = subprocess.run(command, env=environment, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
            seconds = time.monotonic() - started
            log.seek(0)
            output = log.read()
        if done.returncode:
            sys.exit(f"{output[-4000:]}\n{self.playbook} failed.")
        return seconds, output

    def play(self, declared: list[dict[str, Any]], changes: bool, **variables: str) -> float:
        """Return the seconds of one run. Stop unless it did its job."""
        seconds, output = self.time(declared, **variables)
        changed = re.findall(r"^(node\d+) +: ok=\d+ +changed=[1-9]", output, re.M)
        # A rolling restart is driven from one host, which is the one that reports the changes.
        expected = self.names[:1] if self.playbook.endswith(".restart") else self.names
        if set(changed) != set(expected if changes else ()):
            sys.exit(f"{output[-4000:]}\n{self.playbook} changed other hosts than it should have.")
        if changes:
            self._require_logins(declared[0], declared[-1])
        return seconds

    def _inputs(self, declared: list[dict[str, Any]]) -> list[str]:
        directory = self.hosts.directory / f"fleet-of-{self.names[0]}"
        (directory / "group_vars").mkdir(parents=True, exist_ok=True)
        everyone = yaml.safe_load(self.hosts.inventory.read_text())["all"]
        group = {"hosts": {name: everyone["hosts"][name] for name in self.names}, "vars": everyone["vars"]}
        (directory / "hosts.yml").write_text(yaml.safe_dump({"valkey": group}))
        (directory / "group_vars" / "valkey.yml").write_text(yaml.safe_dump({"valkey_acl_users": declared}))
        return [f"--inventory={directory / 'hosts.yml'}", f"--extra-vars=ca_dir={directory / 'ca'}", self.playbook]

    def _require_logins(self, *declared: dict[str, Any]) -> None:
        tls = f"--tls --cacert {self.tls_dir}/ca.crt --cert {self.tls_dir}/node.crt --key {self.tls_dir}/node.key"
        for name in self.names:
            for user in declared:
                login = f"--no-auth-warning --user {user['name']} --pass {user['passwords'][-1]}"
                client = f"valkey-cli -c -h {self.hosts.address(name)} {tls} {login} exists {user['name']}:key"
                if run(*engine(), "exec", self.hosts.containers[name], *client.split()) != "0":
                    sys.exit(f"After {self.playbook}, {user['name']} cannot log in to {name}.")
