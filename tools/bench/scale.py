"""Times the judgement and the signing for large fleets, from generated surveys.

The roles' own expressions are evaluated by Ansible's templar over real hostvars, so the filters get the lazy containers
that they get in a run. Times are CPU seconds. The peak includes Ansible and every host's facts.
In a settled cluster each survey lists every node, so those facts grow with the square.
"""

from __future__ import annotations

import json
import multiprocessing
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from typing import Any

from ansible.inventory.manager import InventoryManager
from ansible.module_utils.common.arg_spec import ArgumentSpecValidator
from ansible.parsing.dataloader import DataLoader
from ansible.plugins.loader import init_plugin_loader
from ansible.template import Templar, trust_as_template
from ansible.vars.hostvars import HostVars
from ansible.vars.manager import VariableManager

from plugins.module_utils._pki import authority_task
from plugins.module_utils._pki.issuing import create_request
from plugins.module_utils._pki.keys import generate_key
from plugins.plugin_utils._declare.packing import on_plain_data, pack
from tools.bench import generated
from tools.bench.generated import Data
from tools.collection import COLLECTIONS, ROOT, link_collection

SIZES = (250, 1000)
MOST_SECONDS, MOST_MB = 10, 500
# Four times the hosts may take this many times as long, which leaves room for noise but not for a square.
MOST_GROWTH = 5


@dataclass(frozen=True)
class Measurement:
    """``first_run`` and ``settled`` are seconds for judge_inputs and one judgement, of bare and of finished hosts."""

    first_run: float
    settled: float
    signing: float
    peak_mb: float

    @property
    def seconds(self) -> float:
        return max(self.first_run, self.settled) + self.signing


def measure(hosts: int, mode: str) -> Measurement:
    """Measure in a new process, so that the peak is this fleet's alone."""
    link_collection()
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as child:
        return child.submit(_measure, hosts, mode).result()


class _Play:
    """The variables of a run_once task in the roles."""

    def __init__(self, hosts: list[str], given: Data) -> None:
        self.hosts, self.loader = hosts, DataLoader()
        inventory = InventoryManager(self.loader, parse=False)
        inventory.add_group("valkey")
        for name in hosts:
            inventory.add_host(name, "valkey")
        inventory.reconcile_inventory()
        self.manager = VariableManager(self.loader, inventory)
        self.variables: Data = {
            "hostvars": HostVars(inventory, self.manager, self.loader),
            "groups": inventory.get_groups_dict(),
            "inventory_hostname": hosts[0],
            "ansible_check_mode": False,
            **dict.fromkeys(("ansible_play_batch", "ansible_play_hosts", "ansible_play_hosts_all"), hosts),
        }
        for path in sorted([*ROOT.glob("roles/*/defaults/main.yml"), *ROOT.glob("roles/*/vars/main.yml")]):
            self.variables.update(self.loader.load_from_file(str(path), trusted_as_template=True))
        self.variables.update({f"valkey_{name}": value for name, value in given.items()})

    def register(self, fact: str, values: list[Any]) -> None:
        for name, value in zip(self.hosts, values):
            self.manager.set_nonpersistent_facts(name, {fact: value})
        self.variables[fact] = values[0]

    def template(self, text: str) -> Any:
        return Templar(self.loader, self.variables).template(text)

    def evaluate(self, file: str, variable: str) -> Any:
        """Return a variable as the first task that sets it in a file of the roles does."""
        tasks = self.loader.load_from_file(str(ROOT / "roles" / file), trusted_as_template=True)
        return self.template(_find(tasks, variable)[0])


def _find(tasks: Any, variable: str) -> list[str]:
    if isinstance(tasks, dict):
        return [tasks[variable]] if variable in tasks else _find(list(tasks.values()), variable)
    return [found for each in tasks for found in _find(each, variable)] if isinstance(tasks, list) else []


def _measure(hosts: int, mode: str) -> Measurement:
    init_plugin_loader([str(COLLECTIONS)])
    with tempfile.TemporaryDirectory() as directory:
        play = _Play(generated.names(hosts), {**generated.variables(mode), "fleet_store": f"{directory}/store"})
        first = play.template(trust_as_template("{{ lookup('keyfleet.valkey.declaration') }}"))
        fleet = on_plain_data(generated.declarations)(first, hosts)
        options = fleet[0]["store"]["options"]["pki"]
        play.register("__valkey_declared", [pack(host) for host in fleet])

        first_run, plan = _judge(play, generated.bare(fleet), {"exists": False, "changed": False})
        joining = sum(bool(host["topology"]["join"]) for host in plan["hosts"].values())
        _require(joining >= hosts - 1 or mode == "standalone", f"only {joining} hosts would join")
        _require(all(host["tls"]["sign"] for host in plan["hosts"].values()), "some hosts would get no certificate")

        _run_pki({**options, "create": True})
        signing = _sign(play, fleet, options)

        store = _run_pki(options)
        settled, plan = _judge(play, generated.settled(fleet, store), store)
        _require(not plan["unproved"], f"the settled fleet is not: {plan['unproved'][:3]}")
    return Measurement(first_run, settled, signing, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024)


def _judge(play: _Play, surveys: list[list[Data]], store: Data) -> tuple[float, Data]:
    play.register("__valkey_survey", [{"results": each} for each in surveys])
    play.variables.update(__valkey_store=store, __valkey_secrets={"missing": [], "changed": False})
    start = time.process_time()
    errors = play.evaluate("valkey_fleet/tasks/declare.yml", "__valkey_errors")
    plan = play.evaluate("valkey_fleet/tasks/judge.yml", "__valkey_plan")
    seconds = time.process_time() - start
    _require(not (errors or plan["errors"]), f"the run is refused: {[*errors, *plan['errors']][:3]}")
    return seconds, plan


def _sign(play: _Play, fleet: list[Data], options: Data) -> float:
    """Keys and requests are made on the nodes, so their time does not count."""
    requests = [
        {"csr": create_request(generate_key(host["tls"]["key_type"]), "node", host["tls"]["names"], None, None)}
        for host in fleet
    ]
    play.register("__valkey_request", requests)
    start = time.process_time()
    orders = play.evaluate("valkey_tls/tasks/certificate.yml", "__valkey_orders")
    signed = _run_pki({**options, "certificates": orders})["certificates"]
    seconds = time.process_time() - start
    _require(len({each["serial"] for each in signed.values()}) == len(fleet), "some requests were not signed")
    return seconds


def _run_pki(options: Data) -> Data:
    """Do as the action plugin valkey_tls_pki does for a store on the controller."""
    checked = ArgumentSpecValidator(authority_task.SPEC).validate(json.loads(json.dumps(options)))
    _require(not checked.error_messages, str(checked.error_messages))
    return authority_task.run(checked.validated_parameters, check_mode=False)


def _require(holds: bool, otherwise: str) -> None:
    if not holds:
        raise RuntimeError(f"Nothing worth timing was done: {otherwise}")


def report() -> bool:
    """Print each measurement, and return whether all are within the bars."""
    print(f"{'mode':<12}{'hosts':>6}{'first run':>12}{'settled':>12}{'signing':>12}{'peak':>11}")
    met = True
    for mode in ("standalone", "sentinel", "cluster"):
        small, large = results = [measure(hosts, mode) for hosts in SIZES]
        for hosts, result in zip(SIZES, results):
            times = "".join(f"{each:>10.2f} s" for each in (result.first_run, result.settled, result.signing))
            print(f"{mode:<12}{hosts:>6}{times}{result.peak_mb:>8.0f} MB", flush=True)
        met &= large.seconds < min(MOST_SECONDS, MOST_GROWTH * small.seconds) and large.peak_mb < MOST_MB
    return met
