"""A declaration on its way through Ansible, which walks and wraps each value of a container at every use. Pure.

So the whole travels as JSON text, beside the keys that tasks read. The users, of which there may be thousands, are a
text of their own, which the hosts of a group share.
"""

from __future__ import annotations

import functools
import json
from collections.abc import Callable, Mapping
from typing import Any

# With a space, which no name of a user or host has.
_WHOLE, _USERS = "packed whole", "packed users"


def pack(declared: Mapping[str, Any]) -> dict[str, Any]:
    rest = {key: value for key, value in declared.items() if key != "users"}
    return {**rest, _WHOLE: json.dumps(rest), _USERS: json.dumps(declared.get("users"))}


def on_plain_data(rule: Callable[..., Any]) -> Callable[..., Any]:
    """Return a filter that gives a rule its arguments as plain data, with each declaration unpacked."""

    def apply(*arguments: Any, **options: Any) -> Any:
        return rule(*map(_plain, arguments), **{name: _plain(value) for name, value in options.items()})

    return apply


def _plain(value: Any) -> Any:
    """The users of an unpacked declaration are shared, and must not be changed."""
    if isinstance(value, Mapping):
        if _WHOLE in value:
            return {**json.loads(value[_WHOLE]), "users": _read_users(value[_USERS])}
        return {key: _plain(item) for key, item in value.items()}
    return [_plain(item) for item in value] if isinstance(value, (list, tuple)) else value


@functools.lru_cache(maxsize=4)
def _read_users(text: str) -> Any:
    return json.loads(text)
