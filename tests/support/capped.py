"""Runs a function in a child process whose memory and time are capped."""

import multiprocessing
import resource
import signal
from pathlib import Path

from ansible_collections.keyfleet.valkey.plugins.module_utils._errors import KeyfleetError

MEMORY = 512 * 2**20


def capped(action, seconds):
    """Return ("result", value) or ("refused", message). The child may map MEMORY more than it starts with."""
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    child = context.Process(target=_run, args=(action, seconds, sender))
    child.start()
    sender.close()
    try:
        return receiver.recv()
    except EOFError:
        child.join()
        raise AssertionError(f"The child gave no answer, and ended with {child.exitcode}.") from None
    finally:
        child.join()


def _run(action, seconds, sender):
    mapped = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (mapped + MEMORY,) * 2)
    resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds))
    # Waiting on a pipe uses no processor time.
    signal.alarm(120)
    try:
        sender.send(("result", action()))
    except KeyfleetError as error:
        sender.send(("refused", str(error)))
