"""Secures the cluster of examples/cluster on test hosts; then rotates a password and revokes a certificate in use."""

from __future__ import annotations

import argparse
import json
import os
import shlex
import subprocess
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

from valkey import Valkey
from valkey.cluster import ValkeyCluster
from valkey.exceptions import ValkeyClusterException, ValkeyError

from tools.builds import build
from tools.collection import COLLECTIONS, ROOT
from tools.hosts import SSH_OPTIONS, Hosts


def command_for(hosts: Hosts, playbook: str) -> list[str]:
    inventories = [f"--inventory={path}" for path in (hosts.inventory, ROOT / "examples/cluster/hosts.yml")]
    program = Path(sys.executable).with_name("ansible-playbook")
    return [str(program), *inventories, "--forks=6", f"keyfleet.valkey.{playbook}"]


def play(hosts: Hosts, playbook: str, **variables: str) -> None:
    command = [*command_for(hosts, playbook), *([f"--extra-vars={json.dumps(variables)}"] if variables else [])]
    print(f"\n$ {shlex.join(command)}", flush=True)
    settings = {"COLLECTIONS_PATH": str(COLLECTIONS), "DISPLAY_SKIPPED_HOSTS": "no", "CALLBACK_RESULT_FORMAT": "yaml"}
    environment = {**os.environ, **{f"ANSIBLE_{name}": value for name, value in settings.items()}}
    if subprocess.run(command, env=environment, check=False).returncode:
        sys.exit(f"The playbook {playbook} failed. 'make demo' tries again, and 'make demo-clean' removes the hosts.")


def expect_refusal(who: str, attempt: Callable[[], object]) -> None:
    try:
        attempt()
    except ValkeyError as error:
        print(f"{who}: turned away ({error})")
    else:
        sys.exit(f"{who} was let in, which must not happen.")


def trust(bundle: Path) -> dict[str, Any]:
    return {"ssl": True, "ssl_ca_certs": str(bundle / "ca.crt"), "ssl_check_hostname": True}


def certificate(bundle: Path) -> dict[str, Any]:
    return {**trust(bundle), "ssl_certfile": str(bundle / "client.crt"), "ssl_keyfile": str(bundle / "client.key")}


def password_of_app(hosts: Hosts, which: str = "current") -> str:
    return str(json.loads((hosts.directory / ".valkey/valkey/secrets.json").read_text())["secrets"]["app"][which])


def issue(hosts: Hosts, name: str) -> Path:
    bundle = hosts.directory / name
    play(hosts, "issue_client", valkey_client_name=name, valkey_output_dir=str(bundle))
    return bundle


def try_clients(address: str, bundle: Path, password: str) -> None:
    login: dict[str, Any] = {"username": "app", "password": password}
    with ValkeyCluster(address, 6379, **certificate(bundle), **login) as cluster:
        cluster.set("app:greeting", "hello")
        print(f"\napp, with its certificate and password: let in; app:greeting is {cluster.get('app:greeting')!r}")
        expect_refusal("app, outside its own keys", lambda: cluster.get("billing:1"))
    expect_refusal("A client without a certificate", Valkey(address, **trust(bundle), **login).ping)
    expect_refusal("A client without a password", Valkey(address, **certificate(bundle)).ping)


class Application(threading.Thread):
    """Logs in afresh for each write, with the ``password`` that it has then."""

    def __init__(self, address: str, bundle: Path, password: str) -> None:
        super().__init__(daemon=True)
        self.password, self.writes, self.failures = password, 0, 0
        self._address, self._bundle, self._ending = address, bundle, threading.Event()

    def run(self) -> None:
        while not self._ending.wait(0.3) and self.writes + self.failures < 10_000:
            login: dict[str, Any] = {"username": "app", "password": self.password}
            try:
                with ValkeyCluster(self._address, 6379, **certificate(self._bundle), **login) as cluster:
                    cluster.set(f"app:{self.writes}", "x")
                self.writes += 1
            except (ValkeyError, ValkeyClusterException):
                self.failures += 1

    def end(self) -> None:
        self._ending.set()
        self.join()
        print(f"\nMeanwhile the application made {self.writes} writes, and {self.failures} failed.")
        if not self.writes:
            sys.exit("It should have gone on working.")


def rotate_and_revoke(hosts: Hosts, address: str, bundle: Path) -> None:
    old, laptop = password_of_app(hosts), issue(hosts, "laptop")
    with Valkey(address, **certificate(laptop), username="app", password=old) as client:
        client.ping()
    application = Application(address, bundle, old)
    application.start()
    play(hosts, "rotate_password", valkey_acl_username="app", valkey_step="add")
    application.password = new = password_of_app(hosts, "next")
    play(hosts, "rotate_password", valkey_acl_username="app", valkey_step="remove")
    play(hosts, "revoke", valkey_client_name="laptop")
    application.end()
    expect_refusal("The old password", Valkey(address, **certificate(bundle), username="app", password=old).ping)
    expect_refusal("The revoked certificate", Valkey(address, **certificate(laptop), username="app", password=new).ping)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clean", action="store_true", help="remove the hosts, with their store and certificates")
    hosts = Hosts("demo")
    if parser.parse_args().clean:
        hosts.down()
        return
    hosts.up(6)
    play(hosts, "site")
    bundle, address = issue(hosts, "client"), hosts.address("node1")
    try_clients(address, bundle, password_of_app(hosts))
    rotate_and_revoke(hosts, address, bundle)
    (bundle / "app.password").touch(0o600)
    (bundle / "app.password").write_text(password_of_app(hosts))
    print(f"""
To connect as app:
  cd {shlex.quote(str(bundle))}
  VALKEYCLI_AUTH=$(cat app.password) {shlex.quote(str(build("9.1") / "bin/valkey-cli"))} -c -h {address} --user app \\
    --tls --cacert ca.crt --cert client.crt --key client.key get app:greeting
As the operator of a node:
  ssh -i {shlex.quote(str(hosts.key))} {SSH_OPTIONS} \\
    deploy@{address} sudo keyfleet-cli cluster nodes
To run another playbook, such as restart:
  ANSIBLE_COLLECTIONS_PATH={shlex.quote(str(COLLECTIONS))} {shlex.join(command_for(hosts, "restart"))}
To clean up:
  make demo-clean""")


if __name__ == "__main__":
    main()
