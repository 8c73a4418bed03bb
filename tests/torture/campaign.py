"""One case after another on a living fleet: the fault, the checks, the finishing run, and the checks again."""

import contextlib
import re
import shutil
import time
import traceback
from collections import Counter

from tests.support.adoption import on_each
from tests.support.traffic import Traffic
from tests.torture import checks, jobs
from tests.torture.clients import ADOPTED_PORTS, FLEETS, TLS_PORTS, Clients, make_foreign_client
from tests.torture.cluster_clients import ClusterClients
from tests.torture.faults import FAULTS
from tests.torture.plan import KILL
from tests.torture.runs import KILLED, HeldRun


class Campaign:
    """Without a ``rig`` it takes the fleet as it is: built by site, like tests/torture/built.yml, and at rest."""

    def __init__(self, fleet, directory, rig=None):
        self.fleet, self.directory, self.rig = fleet, directory, rig
        self.totals = Counter(dict.fromkeys(("cases", "failed", "runs", "stops", "acknowledged writes", "refusals"), 0))
        self.foreign = make_foreign_client(fleet)
        self._current, self._runs, self._logs, self._allowance = None, [], directory, {}
        if not rig:
            self._meet("built")

    def run(self, case):
        """Return the case's line of the report, and its complaints."""
        self._fleet_name = case.job.fleet
        began, self._problems, self._notes, self._stage = time.monotonic(), [], [], "preparing"
        self._logs, self._runs, self._traffic = self.directory / str(case), [], None
        shutil.rmtree(self._logs, ignore_errors=True)
        self._logs.mkdir(parents=True)
        try:
            self._prepare(case.job)
            self._try(case)
        except Exception as error:
            # Whatever went wrong, the next case starts on a fleet that is made anew.
            (self._logs / "error.txt").write_text(traceback.format_exc())
            self.complain(f"{type(error).__name__}: {error}")
            self._current = None
        finally:
            for run in self._runs:
                run.kill()
        self.totals.update(cases=1, failed=bool(self._problems))
        if self._problems:
            self._keep_evidence()
        else:
            shutil.rmtree(self._logs)
        self._logs, self._allowance = self.directory, {}
        outcome = "FAILED" if self._problems else "ok"
        return f"{case!s:50} {outcome:6} {time.monotonic() - began:4.0f} s  {'; '.join(self._notes)}", self._problems

    def start(self, playbook, **variables):
        log = self._logs / f"{len(self._runs) + 1:02}-{playbook}.log"
        self._runs.append(HeldRun(self.fleet, log, playbook, {**variables, **self._allowance}))
        self.totals.update(runs=1)
        return self._runs[-1]

    def complain(self, problem):
        self._problems.append(f"{self._stage}: {problem}")

    def provide(self, name):
        self.rig.provide(name)
        self._meet(name)

    def complaints(self, finished, patience=30):
        """Yield what is wrong with the fleet now."""
        clients = self.clients
        if finished:
            yield from checks.eventually(lambda: checks.serves(clients), patience)
        seen = checks.examine(clients)
        for (node, kind), report in seen.items():
            yield from (f"{node}'s {kind} {problem}" for problem in report["problems"])
            if finished and not report["running"]:
                yield f"{node}'s {kind} is not running"
        running = [instance for instance, report in seen.items() if report["running"]]
        yield from checks.valid_clients_get_in(clients, running)
        yield from checks.invalid_clients_stay_out(clients, running)
        yield from checks.one_ca(clients, running, self._authorities, self._room)
        keys = [*self.keys, *(self._traffic.acknowledged if self._traffic else ())]
        if not clients.rewinding:
            yield from checks.eventually(lambda: checks.keys_are_kept(clients, keys, finished), patience / 6)
        while clients.refusals:
            self.totals.update(refusals=1)
            yield clients.refusals.pop(0)

    def drift(self):
        """Yield a complaint unless site has nothing to change."""
        result = self.start("site").finish()
        if result.code:
            self._current = None
        if result.code or result.changed:
            yield f"site ended with {result.code}, and changed {sorted(result.changed)}. {result.errors}"

    @contextlib.contextmanager
    def traffic(self):
        with Traffic(self.clients.tick, None) as self._traffic:
            yield self._traffic
        self.keys += self._traffic.acknowledged
        self.totals.update({"acknowledged writes": len(self._traffic.acknowledged)})
        self._traffic = None

    def _meet(self, name):
        """Start afresh with a fleet that is at rest."""
        if name == "cluster":
            self.clients = ClusterClients(self.fleet, {"server": TLS_PORTS["server"]}, FLEETS[name])
        else:
            self.clients = Clients(self.fleet, ADOPTED_PORTS if name == "adopted" else TLS_PORTS, FLEETS[name])
        jobs.WELCOMES.get(name, jobs.welcome_built)(self.clients, self.foreign)
        self.keys, self._taken, self._current, self._traffic = [], {}, name, None
        self._authorities = set(checks.authorities(self.fleet))
        self._room = len(self._authorities)
        if name != "bare":
            assert checks.eventually(lambda: checks.serves(self.clients), 60) == []

    def _prepare(self, job):
        if self._current != job.fleet or job.is_past(self._taken):
            self.provide(job.fleet)
        for earlier in job.before(self._taken):
            self._room += earlier.makes_ca
            with earlier.around(self.clients, self._taken):
                self._finish(earlier, self.start(earlier.playbook, **earlier.variables).finish())

    def _try(self, case):
        job = case.job
        self._room += job.makes_ca
        if job.fleet == "bare":
            self._kill_after_each_change(job)
            self.rig.keep("built")
            self._meet("built")
        with self.traffic() as traffic:
            if job.fleet != "bare":
                with job.around(self.clients, self._taken):
                    self._kill_beside_a_patient_client(job) if case.fault == KILL else self._strike(case)
            earlier = len(self._problems)
            self._check("at the end", finished=True)
            broken = len(self._problems) > earlier
            for problem in self.drift():
                self.complain(problem)
            if not traffic.acknowledged:
                self.complain("the application had no write acknowledged")
        if broken:
            self._current = None

    def _strike(self, case):
        job, struck = case.job, None
        fault = FAULTS[case.fault](self, job, case.chance())
        self.clients.replicas, self._stage = fault.replicas, "under the fault"
        run = self.start(job.playbook, **job.variables)
        try:
            for boundary in run:
                if boundary.point >= fault.point and fault.strike() is not False:
                    struck = boundary
                    break
            result = run.finish()
            assert struck, f"the run ended with {result.code} before change {fault.point}. {result.errors}"
            done = fault.ended(result)
            self._notes.append(f"after change {struck.point}, '{struck.name}': {fault.detail}; ended {result.code}")
            self._check("under the fault")
        finally:
            if struck:
                fault.heal()
        if not done or job.repeats:
            self._finish(job, self.start(job.playbook, **job.variables).finish(), result)

    def _kill_beside_a_patient_client(self, job):
        if job.rewinds:
            self._kill_after_each_change(job)
            return
        with Traffic(self.clients.write_patiently, None) as patient:
            patient.await_writes()
            self._kill_after_each_change(job)
        self.keys += patient.acknowledged
        self.totals.update({"acknowledged writes": len(patient.acknowledged)})

    def _kill_after_each_change(self, job):
        stops = set()

        def until_a_new_change():
            run = self.start(job.playbook, **job.variables)
            for boundary in run:
                if boundary.changed and boundary.place not in stops:
                    run.kill()
                    stops.add(boundary.place)
                    self.totals.update(stops=1)
                    self._check(f"killed after '{boundary.name}' in {run.log.name}")
            return run.finish()

        followed = []
        while (result := until_a_new_change()).code:
            if result.code == KILLED:
                followed.clear()
            else:
                self._follow_advice(job, [result], followed)
        self._notes.insert(0, f"{len(stops)} stops")
        assert stops, "no task changed anything"

    def _finish(self, job, result, *earlier):
        followed = []
        while result.code:
            self._follow_advice(job, [result, *earlier], followed)
            result = self.start(job.playbook, **job.variables).finish()

    def _follow_advice(self, job, results, followed):
        """Do the first thing that the messages ask for and that has not been tried. More time lasts for the case."""
        self._stage = "finishing"
        text = " ".join(" ".join(result.errors.split()) for result in results)
        again = f"{job.playbook} again"
        asked = re.findall(rf"(?i)\brun (site|the step \w+|{again})|\b(start it|allow more time)\b", text)
        advice = next((words for each in asked if (words := "".join(each).lower()) not in followed), None)
        if advice:
            self._notes.append(f"followed the advice '{advice}'")
        else:
            problem = f"neither the command nor its advice finishes the job. {results[0].errors}"
            assert "start it" not in followed, problem
            # The case has failed. Starting the services by hand may still let it show its later failures.
            self.complain(problem)
            advice = "start it"
        followed.append(advice)
        if advice == "site":
            self.start("site").finish()
        elif advice == "start it":
            units = " ".join(f"valkey-{kind}" for kind in self.clients.ports)
            on_each(self.clients.members, lambda node: self.fleet.shell(node, f"systemctl start {units}"))
        elif advice == "allow more time":
            self._allowance = {"valkey_fleet_timeout": 120}
        elif advice != again:
            self.start(job.playbook, **{**job.variables, "valkey_step": advice.split()[-1]}).finish()

    def _check(self, stage, finished=False):
        self._stage = stage
        for problem in dict.fromkeys(self.complaints(finished)):
            self.complain(problem)
        if finished:
            self.clients.replicas = 1

    def _keep_evidence(self):
        (self._logs / "complaints.txt").write_text("\n".join(self._problems) + "\n")
        for node in FLEETS[self._fleet_name]:
            script = "date; tail -n 300 /var/log/valkey/*.log; journalctl -n 100 -u valkey-server -u valkey-sentinel"
            (self._logs / f"{node}.txt").write_text(self.fleet.shell(node, script, check=False))
