"""Secures a three-shard cluster on test hosts with examples/cluster, and tries it as a client would."""

from __future__ import annotations

import argparse
import json
import os
import shlex
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from valkey import Valkey
from valkey.cluster import ValkeyCluster
from valkey.exceptions import ValkeyError

from tools.builds import build
from tools.collection import COLLECTIONS, ROOT
from tools.hosts import SSH_OPTIONS, Hosts


def command_for(hosts: Hosts, playbook: str) -> list[str]:
    inventories = [f"--inventory={path}" for path in (hosts.inventory, ROOT / "examples/cluster/hosts.yml")]
    program = Path(sys.executable).with_name("ansible-playbook")
    return [str(program), *inventories, "--forks=6", f"keyfleet.valkey.{playbook}"]


def play(hosts: Hosts, playbook: str, *arguments: str) -> None:
    command = [*command_for(hosts, playbook), *arguments]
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


def try_clients(address: str, bundle: Path, password: str) -> None:
    trust: dict[str, Any] = {"ssl": True, "ssl_ca_certs": str(bundle / "ca.crt"), "ssl_check_hostname": True}
    own = {**trust, "ssl_certfile": str(bundle / "client.crt"), "ssl_keyfile": str(bundle / "client.key")}
    login: dict[str, Any] = {"username": "app", "password": password}
    with ValkeyCluster(address, 6379, **own, **login) as cluster:
        cluster.set("app:greeting", "hello")
        print(f"\napp, with its certificate and password: let in; app:greeting is {cluster.get('app:greeting')!r}")
        expect_refusal("app, outside its own keys", lambda: cluster.get("billing:1"))
    expect_refusal("A client without a certificate", Valkey(address, **trust, **login).ping)
    expect_refusal("A client without a password", Valkey(address, **own).ping)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clean", action="store_true", help="remove the hosts, with their store and certificates")
    hosts = Hosts("demo")
    if parser.parse_args().clean:
        hosts.down()
        return
    hosts.up(6)
    bundle, address = hosts.directory / "client", hosts.address("node1")
    play(hosts, "site")
    play(hosts, "issue_client", f"--extra-vars={json.dumps({'valkey_output_dir': str(bundle)})}")
    password = json.loads((hosts.directory / ".valkey/valkey/secrets.json").read_text())["secrets"]["app"]["current"]
    (bundle / "app.password").touch(0o600)
    (bundle / "app.password").write_text(password)
    try_clients(address, bundle, password)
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
