"""The options of valkey_sentinel, checked and in Sentinel's own words. Pure."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from .._config.declared import Settings, parse_content, parse_settings
from .._errors import KeyfleetError, did_you_mean
from .._replication.address import Address, declared_primary, require_host, require_port, require_together

TUNING_DEFAULTS = {"down-after-milliseconds": "30000", "failover-timeout": "180000", "parallel-syncs": "1"}
"""What ``options`` takes, with the values that Sentinel leaves out of its file."""

_ONE_WORD = re.compile(r"""[^\x00-\x20\x7f"'\\]+""")
_WORDS = ("auth_user", "auth_password", "sentinel_user", "sentinel_password")


@dataclass(frozen=True)
class Declared:
    name: str
    directives: Settings = field(repr=False)
    """Plain directives, which Sentinel reads only at start."""
    own: dict[str, str] = field(repr=False)
    """What SENTINEL CONFIG SET takes."""
    watch: dict[str, str] = field(repr=False)
    """What SENTINEL SET takes for the monitored set."""
    primary: Address | None
    fail_over_from: Address | None
    coordinated: bool


def parse(params: Mapping[str, Any]) -> Declared:
    _check(params)
    switch = None if params["hostnames"] is None else "yes" if params["hostnames"] else "no"
    own = {
        "resolve-hostnames": switch,
        "announce-hostnames": switch,
        "announce-ip": params["announce_host"],
        "announce-port": params["announce_port"],
        "sentinel-user": params["sentinel_user"],
        "sentinel-pass": params["sentinel_password"],
    }
    watch = {"auth-user": params["auth_user"], "auth-pass": params["auth_password"], "quorum": params["quorum"]}
    return Declared(
        name=params["name"],
        directives={**parse_content(params["content"] or ""), **parse_settings(params["settings"] or {})},
        own=_given(own),
        watch={**_given(watch), **parse_tuning(params["options"] or {})},
        primary=declared_primary(params),
        fail_over_from=Address.of(params["fail_over_from"]) if params["fail_over_from"] else None,
        coordinated=params["coordinated"],
    )


def _check(params: Mapping[str, Any]) -> None:
    require_together(params, "auth_user", "auth_password")
    require_together(params, "sentinel_user", "sentinel_password")
    # Sentinels exchange the name in a message whose fields are separated by commas.
    if not _ONE_WORD.fullmatch(params["name"]) or "," in params["name"]:
        raise KeyfleetError("name is empty or has a space, comma, quote or backslash. Choose one such as 'cache-1'.")
    for option in _WORDS:
        if params[option] is not None and not _ONE_WORD.fullmatch(params[option]):
            raise KeyfleetError(
                f"{option} is empty or has a space, quote, backslash or control character. Sentinel stores it "
                "unquoted, and may then not start. Choose a value without them."
            )
    if params["coordinated"] and not params["fail_over_from"]:
        raise KeyfleetError("coordinated is set without fail_over_from. Name the primary to fail over from.")
    if params["announce_host"] is not None:
        require_host("announce_host", params["announce_host"])
    if params["announce_port"] is not None:
        require_port("announce_port", params["announce_port"])
    if params["quorum"] is not None:
        _count("quorum", params["quorum"])
    elif params["primary_host"] is not None:
        raise KeyfleetError("primary_host is set without quorum. Add it: 2 suits three Sentinels.")


def parse_tuning(options: Mapping[Any, Any]) -> dict[str, str]:
    """Return the option ``options`` in Sentinel's words."""
    tuning = {}
    for key, value in options.items():
        name = str(key).lower().replace("_", "-")
        if name not in TUNING_DEFAULTS:
            raise KeyfleetError(
                f"options has no '{key}'.{did_you_mean(name, TUNING_DEFAULTS)} It takes {', '.join(TUNING_DEFAULTS)}."
            )
        tuning[name] = _count(f"options: '{key}'", value)
    return tuning


def _count(label: str, value: object) -> str:
    if not re.fullmatch(r"[1-9][0-9]{0,8}", str(value)):
        raise KeyfleetError(f"{label} is not valid. Give a whole number from 1 to 999999999, without a unit.")
    return str(value)


def _given(values: Mapping[str, object]) -> dict[str, str]:
    return {name: str(value) for name, value in values.items() if value is not None}
