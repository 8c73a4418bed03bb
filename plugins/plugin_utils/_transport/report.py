"""What enable_tls says before and after a step. Pure."""

from __future__ import annotations

from collections.abc import Sequence

from ...module_utils._transport.stages import STAGES
from .._wording import name_some
from .refusals import users_of
from .seen import Fleet

UNSEEN = (
    "Only open connections can be seen. A client that connects now and then may still need the port that is closed."
)
HALF_SWITCHED = "The fleet is half switched, and its links may break. Run the step switch, or abort, now."

NEXT_STEP = {"plain": "add", "added": "switch", "switched": "remove"}


def gap(stage: str) -> str:
    """Return the announcement of the time without Sentinels."""
    port = "TLS" if stage == "switched" else "plain"
    return (
        "All Sentinels will be stopped together, for three tasks. Meanwhile no client can discover the primary and "
        f"nothing fails over; open connections to the data servers go on. Afterwards every client is handed {port} "
        "ports, however it asks. If the run ends early, run it again at once: the Sentinels stay stopped until then."
    )


def outcome(fleet: Fleet, stage: str) -> list[str]:
    """Return what holds at a stage, and what clients have to do next."""
    if stage == "plain":
        return ["The fleet speaks only plaintext."]
    if stage == "removed":
        return ["The fleet speaks only TLS."]
    if stage == "added" and fleet.sentinels:
        return [
            "Every instance has a TLS port beside its plain one. Sentinel hands out plain ports.",
            "Clients that ask Sentinel must use TLS to the data servers from the step switch on, and cannot before. "
            "Give them certificates now, and either change them over with that step, or let them try both transports.",
        ]
    if stage == "added":
        return ["Every server has a TLS port beside its plain one. Clients may move now. Next is the step switch."]
    handed = ["Sentinel hands out TLS ports: clients that ask it must use TLS now."] if fleet.sentinels else []
    return ["Links between instances use TLS ports.", *handed, "When all clients have moved, run the step remove."]


def status(fleet: Fleet) -> list[str]:
    lines = []
    for stage in STAGES:
        if names := [str(one) for one in fleet.instances if one.stage == stage]:
            lines.append(f"At the stage '{stage}': {name_some(names)}.")
    if stopped := [str(one) for one in fleet.instances if not one.running]:
        lines.append(f"Not running: {name_some(stopped)}.")
    if unfinished := [str(one) for one in fleet.instances if not fleet.is_at(one, one.stage)]:
        lines.append(f"Only partly at that stage, live or in the file: {name_some(unfinished)}.")
    lines += [*users_of(fleet, "plain", peers_too=False), *users_of(fleet, "tls", peers_too=False)]
    stages = {one.stage for one in fleet.instances}
    if len(stages) > 1 or unfinished:
        return [*lines, "A step is unfinished. Run it again."]
    return [*lines, *(f"Next is the step {NEXT_STEP[stage]}." for stage in stages if stage in NEXT_STEP)]


def describe_switch(times: Sequence[float | None]) -> list[str]:
    """Return how closely together a cluster's nodes switched tls-cluster. None is one that missed the signal."""
    prompt = [time for time in times if time is not None]
    if not prompt:
        return []
    late = f" {len(times) - len(prompt)} more had to be switched directly, and later." if None in times else ""
    spread = (max(prompt) - min(prompt)) * 1000
    return [f"{len(prompt)} nodes switched tls-cluster within {spread:.1f} ms, by their own clocks.{late}"]
