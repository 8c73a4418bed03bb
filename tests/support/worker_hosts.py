"""Hosts on which examples/clients/tasks.py runs as a Celery worker under systemd, beside a service that feeds it."""

import importlib.metadata
import tarfile

from packaging.requirements import Requirement

from tests.support.servers import wait_until
from tools.collection import ROOT

PATH = "/etc/jobs/valkey"
SERVICES = {
    "worker": "-m celery --app tasks worker --pool solo --hostname worker@%H",
    "producer": "produce.py",
}
UNIT = f"""[Service]
User=jobs
WorkingDirectory=/opt/jobs
EnvironmentFile={PATH}/valkey.env
ExecStart=/usr/bin/python3 {{}}
"""


def _with_dependencies(name):
    distribution = importlib.metadata.distribution(name)
    yield distribution
    for needed in map(Requirement, distribution.requires or ()):
        if not needed.marker or needed.marker.evaluate({"extra": ""}):
            yield from _with_dependencies(needed.name)


def install(fleet, hosts):
    """Deploy the application, but nothing that it needs to connect."""
    archive = fleet.directory / "jobs.tar"
    distributions = [each for name in ("celery", "redis", "packaging") for each in _with_dependencies(name)]
    files = {str(path): path.locate() for each in distributions for path in each.files if path.parts[0] != ".."}
    with tarfile.open(archive, "w") as tar:
        for name, path in files.items():
            if not name.endswith(".pyc"):
                tar.add(path, name)
        tar.add(ROOT / "examples/clients/tasks.py", "tasks.py")
        tar.add(ROOT / "tests/support/workers/produce.py", "produce.py")
    for host in hosts:
        fleet.put(host, archive, "/root/jobs.tar")
        fleet.shell(host, "useradd --system jobs; mkdir /opt/jobs; tar -xf /root/jobs.tar -C /opt/jobs")
        fleet.shell(host, "chown -R jobs /opt/jobs")
        for name, arguments in SERVICES.items():
            fleet.shell(host, f"cat >/etc/systemd/system/{name}.service", stdin=UNIT.format(arguments))


def results(fleet, host):
    return fleet.shell(host, "journalctl --unit producer --output cat").splitlines().count("result 1")


def await_jobs(fleet, hosts):
    for host in hosts:
        goal = results(fleet, host) + 3
        wait_until(lambda host=host, goal=goal: results(fleet, host) >= goal, f"more jobs from {host}", 90)


def starts(fleet, hosts):
    return [fleet.shell(host, "systemctl show --value -p InvocationID worker") for host in hosts]
