"""Times the planning and the signing for large fleets, from generated inspections.

The executor reads real hostvars, and Ansible's templar makes the loop items of each plan, as in a run.
Times are CPU seconds. The peak includes Ansible and what every host has registered.
In a settled cluster each inspection lists every node, so those results grow with the square.
"""

from __future__ import annotations

import json
import multiprocessing
import resource
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from typing import Any

from ansible.inventory.manager import InventoryManager
from ansible.parsing.dataloader import DataLoader
from ansible.plugins.loader import init_plugin_loader
from ansible.template import Templar, trust_as_template
from ansible.vars.hostvars import HostVars
from ansible.vars.manager import VariableManager

from plugins.module_utils import _apply_any
from plugins.module_utils._pki.issuing import create_request
from plugins.module_utils._pki.keys import generate_key
from plugins.plugin_utils._executor import applying, planning
from plugins.plugin_utils._executor.variables import Variables
from plugins.plugin_utils._inventory.reading import Reader
from plugins.plugin_utils._model.plan import ROLES
from plugins.plugin_utils._model.spec import HostSpec, Options
from plugins.plugin_utils._topology.links import plan_links
from tools.bench import generated
from tools.bench.generated import Data, States
from tools.collection import COLLECTIONS, ROOT, link_collection

SIZES = (250, 1000)
MOST_SECONDS, MOST_MB = 10, 500
# Four times the hosts may take this many times as long, which leaves room for noise but not for a square.
MOST_GROWTH = 5

_LOOP = trust_as_template("{{ __valkey_plan.actions }}")


@dataclass(frozen=True)
class Measurement:
    """``first_run`` and ``settled`` are seconds for two plans, before and after inspecting bare or finished hosts."""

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
            **dict.fromkeys(("ansible_play_batch", "ansible_play_hosts", "ansible_play_hosts_all"), hosts),
        }
        for path in sorted([*ROOT.glob("roles/*/defaults/main.yml"), *ROOT.glob("roles/*/vars/main.yml")]):
            self.variables.update(self.loader.load_from_file(str(path), trusted_as_template=True))
        self.variables.update({f"valkey_{name}": value for name, value in given.items()})

    def register(self, fact: str, values: list[Any]) -> None:
        for name, value in zip(self.hosts, values):
            self.manager.set_nonpersistent_facts(name, {fact: value})
        self.variables[fact] = values[0]

    def read_spec(self) -> HostSpec:
        reading = Reader(Templar(self.loader, self.variables), self.loader, self.variables).read(None)
        _require(not reading.errors, f"the variables are refused: {reading.errors}")
        return reading.spec

    def loop_items(self, plan: Options) -> list[Data]:
        """Register a plan, as run_once does for every host, and return the items that apply.yml loops over."""
        self.register("__valkey_plan", [plan] * len(self.hosts))
        items: list[Data] = Templar(self.loader, self.variables).template(_LOOP)
        _require(not (refusals := [each["message"] for each in items if each["do"] == "refuse"]), str(refusals))
        return items

    def apply_on_store(self, item: Data) -> list[Data]:
        """Do as valkey_apply does for a store on the controller, and return the results of the calls."""
        reads = item["do"] == "read_store"
        here = applying.Host(lambda _module, options: _apply_any.run(options, check_mode=False), print, no_log=reads)
        result = applying.apply(Variables(self.variables), item["data"], here)
        _require(not result.get("failed"), str(result.get("msg")))
        self.variables["__valkey_store" if reads else "__valkey_answer"] = result
        return [each["result"] for each in json.loads(str(result["outcomes"]))]

    def answer(self, variable: str, label: str, results: list[States]) -> None:
        run = Variables(self.variables).progress.run
        self.register(variable, [generated.registered(run, label, each) for each in results])


def _measure(hosts: int, mode: str) -> Measurement:
    init_plugin_loader([str(COLLECTIONS)])
    with tempfile.TemporaryDirectory() as directory:
        play = _Play(generated.names(hosts), {**generated.variables(mode), "fleet_store": f"{directory}/store"})
        fleet = generated.specs(play.read_spec(), hosts)
        play.register("__valkey_spec", [generated.registered_spec(spec) for spec in fleet])

        first_run, items = _plan(play, lambda _store: generated.bare(fleet))
        links = plan_links(Variables(play.variables).fleet(play.hosts), whole=True)
        joining = sum(bool(each.describe()) for each in links.values())
        _require(joining >= hosts - 1 or mode == "standalone", f"only {joining} hosts would join")

        *preparing, sign = [each for each in items if each["do"] in ("on_host", "read_store")][:-1]
        for each in preparing:
            play.apply_on_store(each)
        signing = _sign(play, fleet, sign)

        settled, items = _plan(play, lambda store: generated.settled(fleet, store))
        _require(not items, f"the settled fleet is not: {[each.get('lines') for each in items[:1]]}")
    return Measurement(first_run, settled, signing, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024)


def _plan(play: _Play, inspect: Callable[[Data], list[States]]) -> tuple[float, list[Data]]:
    """Start site, and return the time and the actions of its plan. ``inspect`` is given the store's CAs."""
    start = time.process_time()
    items = play.loop_items(planning.first_plan(play.variables, "site", ROLES, check_mode=False))
    store, *_others = play.apply_on_store(items[0])
    seconds = time.process_time() - start
    play.answer("__valkey_observed", "state", inspect(store))
    start = time.process_time()
    plan = planning.next_plan(Variables(play.variables))
    items = play.loop_items(plan) if plan["next"] == "apply" else []
    return seconds + time.process_time() - start, items


def _sign(play: _Play, fleet: list[HostSpec], item: Data) -> float:
    """Keys and requests are made on the nodes, so their time does not count."""
    requests = [create_request(generate_key(host.tls.key_type), "node", host.tls.names, None, None) for host in fleet]
    play.answer("__valkey_results", "files", [{"server": {"csr": each}} for each in requests])
    start = time.process_time()
    (signed,) = play.apply_on_store(item)
    seconds = time.process_time() - start
    serials = {each["serial"] for each in signed["certificates"].values()}
    _require(len(serials) == len(fleet), "some requests were not signed")
    return seconds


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
