"""backup.json: what a backup holds. It is written last, so a directory without it is no backup."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from .._cluster.slots import SLOTS
from .._errors import KeyfleetError
from .._files import encode_document, read_document
from .._servers import Product, Release

MANIFEST_FILE = "backup.json"
TIME = r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ"
ANOTHER = "Use another backup, or another copy of this one."

_FORMAT = 1
_PRINTABLE = r"[^\x00-\x1f\x7f]{1,255}"


@dataclass(frozen=True)
class Snapshot:
    """``size`` and ``sha256`` are those of the file as it is kept, which may be encrypted."""

    keys: int
    size: int
    sha256: str
    product: Product
    version: str
    rdb_format: int
    databases: int
    """How many a server needs to load it."""
    modules: Sequence[str]
    """The names of those that the server had loaded. The data need not use them."""

    @property
    def release(self) -> Release:
        return Release(self.product, self.version)


@dataclass(frozen=True)
class Shard(Snapshot):
    """A snapshot, and its place in a backup."""

    file: str
    host: str
    """Where it was taken."""
    slots: Sequence[Sequence[int]]
    """Ranges of a first and a last slot. Only a cluster has any."""


@dataclass(frozen=True)
class Manifest:
    name: str
    fleet: str
    mode: str
    time: str
    """No write that was acknowledged before this is missing."""
    recipients: Sequence[str]
    shards: Sequence[Shard]

    @classmethod
    def of(cls, document: Mapping[str, Any]) -> Manifest:
        """Raise ValueError, with the name of the first field that is missing or wrong."""
        manifest = cls(
            name=_text(document.get("name"), "name", r"[\w.-]{1,255}"),
            fleet=_text(document.get("fleet"), "fleet", _PRINTABLE),
            mode=_text(document.get("mode"), "mode", "standalone|replication|sentinel|cluster"),
            time=_text(document.get("time"), "time", TIME),
            recipients=[_text(each, "recipients", r"[ -~]+") for each in _list(document, "recipients")],
            shards=[_shard(each) for each in _list(document, "shards")],
        )
        if not manifest.shards or len({each.file for each in manifest.shards}) < len(manifest.shards):
            raise ValueError("shards")
        if not _slots_are_sound(manifest):
            raise ValueError("slots")
        return manifest

    def encode(self) -> bytes:
        return encode_document(asdict(self), _FORMAT)


def backup_name(fleet: str, time: str, run: str) -> str:
    """A fleet's backups sort by their time."""
    return f"{fleet}-{re.sub('[-:]', '', time)}-{run}"


def is_backup_name(name: str, fleet: str) -> bool:
    return re.fullmatch(rf"{re.escape(fleet)}-\d{{8}}T\d{{6}}Z-[0-9a-f]+", name) is not None


def read_manifest(directory: Path) -> Manifest | None:
    path = directory / MANIFEST_FILE
    document = read_document(path, _FORMAT, ANOTHER)
    try:
        return None if document is None else Manifest.of(document)
    except ValueError as error:
        raise KeyfleetError(f"{path} is damaged: its field '{error}' is missing or not valid. {ANOTHER}") from None


def _shard(fields: object) -> Shard:
    if not isinstance(fields, dict):
        raise ValueError("shards")
    fields = {"databases": 1, "modules": [], **fields}
    product = _text(fields.get("product"), "product", "Valkey|Redis")
    return Shard(
        file=_text(fields.get("file"), "file", r"shard-[0-9]{1,5}\.rdb(\.age)?"),
        host=_text(fields.get("host"), "host", _PRINTABLE),
        slots=[_range(each) for each in _list(fields, "slots")],
        keys=_count(fields.get("keys"), "keys"),
        size=_count(fields.get("size"), "size"),
        sha256=_text(fields.get("sha256"), "sha256", "[0-9a-f]{64}"),
        product="Redis" if product == "Redis" else "Valkey",
        version=_text(fields.get("version"), "version", _PRINTABLE),
        rdb_format=_count(fields.get("rdb_format"), "rdb_format"),
        databases=_count(fields["databases"], "databases"),
        modules=[_text(each, "modules", _PRINTABLE) for each in _list(fields, "modules")],
    )


def _slots_are_sound(manifest: Manifest) -> bool:
    """In a cluster every shard has slots, and every slot has one shard."""
    if any(bool(each.slots) != (manifest.mode == "cluster") for each in manifest.shards):
        return False
    ranges = sorted((first, last) for each in manifest.shards for first, last in each.slots)
    return not ranges or [*(first for first, _last in ranges), SLOTS] == [0, *(last + 1 for _first, last in ranges)]


def _range(ends: object) -> list[int]:
    if not isinstance(ends, list) or len(ends) != 2 or _count(ends[0], "slots") > _count(ends[1], "slots"):
        raise ValueError("slots")
    return ends


def _list(fields: Mapping[str, Any], name: str) -> list[object]:
    if not isinstance(value := fields.get(name), list):
        raise ValueError(name)
    return value


def _text(value: object, name: str, pattern: str) -> str:
    if not isinstance(value, str) or not re.fullmatch(pattern, value):
        raise ValueError(name)
    return value


def _count(value: object, name: str) -> int:
    if type(value) is not int or not 0 <= value < 2**63:
        raise ValueError(name)
    return value
