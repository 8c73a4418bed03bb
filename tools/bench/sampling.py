"""Measures what a sample of the playbook access costs a server on loopback that valkey-benchmark loads."""

from __future__ import annotations

import argparse
import contextlib
import socket
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from plugins.module_utils._access import task
from plugins.module_utils._calls import call
from plugins.module_utils._connection import Client, Login
from tools.builds import BUILDS

BIN = BUILDS / "9.1" / "bin"
LOADS = {"10,000 a second": ["--rps", "10000"], "full speed": []}


@dataclass(frozen=True)
class Figures:
    rate: float
    microseconds: float
    """Of the server's processor time, for each request."""
    seconds: float
    stopped: str | None


@contextlib.contextmanager
def running(*command: object) -> Iterator[None]:
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL) as process:
        try:
            time.sleep(0.5)
            yield
        finally:
            process.kill()


def counters(client: Client) -> tuple[float, int, float]:
    info = client.info("cpu", "commandstats")
    requests = int(info["cmdstat_set"].split(",")[0].removeprefix("calls="))
    return time.monotonic(), requests, float(info["used_cpu_sys"]) + float(info["used_cpu_user"])


def measure(config: Path, seconds: float, sampled: bool) -> Figures:
    with Client(Login(config_file=str(config))) as client:
        before, stopped = counters(client), None
        if sampled:
            sample = call(task, {"login_config_file": str(config), "sample_seconds": seconds}, False)["sample"]
            stopped = sample["stopped"]
        else:
            time.sleep(seconds)
        taken, requests, cpu = (now - then for now, then in zip(counters(client), before))
    return Figures(requests / taken, cpu / requests * 1e6, taken, stopped)


def show(case: str, rounds: list[Figures]) -> None:
    rates = sorted(each.rate for each in rounds)
    print(
        f"{case}: {statistics.median(rates):,.0f} requests a second ({rates[0]:,.0f} to {rates[-1]:,.0f}), "
        f"{statistics.median(each.microseconds for each in rounds):.1f} µs of the server for each, "
        f"for {statistics.median(each.seconds for each in rounds):.1f} s"
    )
    for reason in filter(None, (each.stopped for each in rounds)):
        print(f"  Ended early: {reason}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=5)
    arguments = parser.parse_args()
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    load = [BIN / "valkey-benchmark", "-p", port, "-t", "set", "-c", 50, "-d", 100, "-r", 100_000, "-n", 10**9, "-q"]
    with tempfile.TemporaryDirectory() as directory:
        config = Path(directory, "valkey.conf")
        config.write_text(f"bind 127.0.0.1\nport {port}\nunixsocket {directory}/s\ndir {directory}\nsave ''\n")
        with running(BIN / "valkey-server", config):
            for name, options in LOADS.items():
                with running(*load, *options):
                    turns = [measure(config, arguments.seconds, each) for each in [False, True] * arguments.rounds]
                show(f"{name}, alone", turns[::2])
                show(f"{name}, sampled", turns[1::2])


if __name__ == "__main__":
    main()
