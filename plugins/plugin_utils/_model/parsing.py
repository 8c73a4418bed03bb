"""Frozen dataclasses from JSON, and back. Data is parsed once, where it enters Python; then mypy checks each field."""

from __future__ import annotations

import dataclasses
import functools
import json
import types
import typing
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, TypeVar

T = TypeVar("T")
_Reader = Callable[[Any], Any]


class Tagged:
    """The base of dataclasses that are stored with the name of their class, so that they come back as that class."""

    classes: ClassVar[dict[str, type]] = {}

    def __init_subclass__(cls) -> None:
        Tagged.classes[_tag(cls)] = cls


def parse(cls: type[T], data: object) -> T:
    """Return ``data`` as that class. Keys that it has no field for are left out, and null means a field's default."""
    parsed: T = _reader(typing.cast(Any, cls))(data)
    return parsed


def prepare(*classes: type) -> None:
    """Do now what the first ``parse`` of each would, so that forked workers inherit it."""
    for cls in classes:
        _reader(typing.cast(Any, cls))


def to_json(value: object) -> str:
    return json.dumps(value, default=_fields)


def _tag(cls: type) -> str:
    return f"{cls.__module__.rpartition('.')[2]}.{cls.__name__}"


def _fields(value: Any) -> dict[str, object]:
    fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    return {"type": _tag(type(value)), **fields} if isinstance(value, Tagged) else fields


def _as_it_is(value: Any) -> Any:
    return value


@functools.cache
def _reader(hint: Any) -> _Reader:
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if origin is None and isinstance(hint, type) and issubclass(hint, Tagged):
        return lambda data: _dataclass_reader(Tagged.classes[data["type"]])(data)
    if dataclasses.is_dataclass(hint):
        return _dataclass_reader(typing.cast(Any, hint))
    if origin in (typing.Union, types.UnionType):
        return _reader(arguments[0])
    item = _reader(arguments[-1]) if origin in (Sequence, Mapping) else _as_it_is
    if item is _as_it_is:
        return _as_it_is
    if origin is Sequence:
        return lambda data: [item(each) for each in data]
    return lambda data: {key: item(each) for key, each in data.items()}


@functools.cache
def _dataclass_reader(cls: Any) -> _Reader:
    hints = typing.get_type_hints(cls)
    fields = dataclasses.fields(cls)
    readers = {field.name: _reader(hints[field.name]) for field in fields}
    required = [field.name for field in fields if field.default is field.default_factory is dataclasses.MISSING]

    def read(data: Mapping[str, Any]) -> Any:
        given = {name: readers[name](value) for name, value in data.items() if value is not None and name in readers}
        return cls(**{**dict.fromkeys(required), **given})

    return read
