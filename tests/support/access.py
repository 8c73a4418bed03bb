"""Running access beside real traffic."""

import json
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from ansible_collections.keyfleet.valkey.plugins.module_utils._access import task
from ansible_collections.keyfleet.valkey.plugins.module_utils._calls import call
from tests.support.servers import wait_until

_CELERY_APP = """
import os
from celery import Celery

app = Celery("shop", broker=os.environ["URL"], backend=os.environ["URL"])

@app.task(name="echo")
def echo(text):
    return text

if __name__ == "__main__":
    assert echo.delay("planted-argument").get(timeout=30) == "planted-argument"
    assert app.control.ping(timeout=10, limit=1)
"""


def read(server, **options):
    """Return what the node's side sends to the controller."""
    return json.loads(json.dumps(call(task, {"login_config_file": str(server.conf), **options}, False)))


def is_watched(ask):
    return " cmd=subscribe " in "".join(line for line in ask("CLIENT", "LIST").splitlines() if " flags=O" in line)


def during(sample, ask, traffic):
    """Run ``traffic`` once ``sample`` is watching, and return the sample's result. ``ask`` runs an admin's command."""
    with ThreadPoolExecutor(1) as pool:
        result = pool.submit(sample)
        wait_until(lambda: result.done() or is_watched(ask), "the sample to begin")
        traffic()
        return result.result()


def end_sample(ask):
    """Spare a test the rest of a long sample. The pause lets the server send the monitor all that it has."""
    time.sleep(0.2)
    (line,) = [line for line in ask("CLIENT", "LIST").splitlines() if " flags=O" in line]
    ask("CLIENT", "KILL", "ID", line.split()[0].removeprefix("id="))


def run_celery(directory, url):
    """Start a worker, have it do a job and answer a ping, and stop it."""
    (directory / "shop.py").write_text(_CELERY_APP)
    log, process = directory / "worker.log", {"cwd": directory, "env": {**os.environ, "URL": url}}
    command = [Path(sys.executable).with_name("celery"), "-A", "shop", "worker", "--pool=solo", "--loglevel=info"]
    with log.open("w") as output, subprocess.Popen(command, stdout=output, stderr=output, **process) as worker:
        try:
            wait_until(lambda: worker.poll() is not None or " ready." in log.read_text(), "the worker", 60)
            assert worker.poll() is None, log.read_text()
            subprocess.run([sys.executable, "shop.py"], check=True, timeout=60, **process)
            worker.terminate()
            assert worker.wait(30) == 0, log.read_text()
        finally:
            worker.kill()
