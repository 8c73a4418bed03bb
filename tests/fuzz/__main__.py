"""Fuzzes the parsers with atheris, one target after another: python -m tests.fuzz [--seconds N] [TARGET ...]"""

import argparse
import importlib
import random
import subprocess
import sys
import tempfile
from pathlib import Path

from tools.collection import COLLECTIONS, ROOT

FINDINGS = ROOT / ".cache/fuzz"
IN_MEMORY = Path("/dev/shm")


def load_targets():
    sys.path.insert(0, str(COLLECTIONS))
    return importlib.import_module("tests.fuzz.targets")


def fuzz(name, work, flags):
    """libFuzzer ends the process when it is done, so each target needs its own."""
    import atheris

    with atheris.instrument_imports(include=["ansible_collections"]):
        targets = load_targets()
    target, corpus = targets.TARGETS[name], work / "corpus"

    def mutate(data, most, seed):
        chance = random.Random(seed)
        return atheris.Mutate(data, most) if chance.random() < 0.3 else target.mutate(data, chance)[:most]

    corpus.mkdir()
    (work / "files").mkdir()
    with targets.quickly():
        for number, seed in enumerate(target.seeds(work / "files")):
            (corpus / f"seed{number}").write_bytes(seed)
        bounds = ["-timeout=10", "-rss_limit_mb=1024", "-max_len=16384", f"-artifact_prefix={FINDINGS}/{name}-"]
        arguments = [name, str(corpus), *bounds, *flags]
        atheris.Setup(arguments, lambda data: target.run(data, work / "files"), custom_mutator=mutate)
        atheris.Fuzz()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="*", help="default: all")
    parser.add_argument("--seconds", type=int, default=30, help="for each target")
    parser.add_argument("--runs", type=int, default=-1, help="stop a target sooner, after this many inputs")
    parser.add_argument("--work", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.work:
        return fuzz(options.targets[0], options.work, [f"-max_total_time={options.seconds}", f"-runs={options.runs}"])
    known = load_targets().TARGETS
    if not set(options.targets) <= set(known):
        parser.error(f"the targets are {', '.join(known)}")
    FINDINGS.mkdir(parents=True, exist_ok=True)
    failed = False
    for name in options.targets or known:
        with tempfile.TemporaryDirectory(prefix="kf-fuzz-", dir=IN_MEMORY if IN_MEMORY.is_dir() else None) as work:
            amounts = [f"--seconds={options.seconds}", f"--runs={options.runs}"]
            command = [sys.executable, "-m", "tests.fuzz", name, f"--work={work}", *amounts]
            done = subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, check=False)
        lines = done.stdout.decode(errors="replace").splitlines()
        shown = lines[-40:] if done.returncode else [line for line in lines if "DONE" in line or "Done" in line]
        print(f"{name}:", *(line[:300] for line in shown), sep="\n  ", flush=True)
        failed |= bool(done.returncode)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
