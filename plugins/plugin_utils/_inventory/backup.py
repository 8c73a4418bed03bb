"""The variables of backup and restore."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from ...module_utils._errors import KeyfleetError
from .._model.spec import BackupSpec
from . import values
from .context import Context

_IDENTITY = re.compile(r"\bAGE-SECRET-KEY-[0-9A-Z-]+")


def recipients(value: Any) -> list[str]:
    given = values.words(value)
    if not all(re.fullmatch(r"age1[0-9a-z]{58,}", each) for each in given):
        raise ValueError("a list of age's public keys, which start with age1")
    return given


def build_backup(variables: Mapping[str, Any], host: str, context: Context) -> BackupSpec:
    path = context.locate(variables["valkey_output_dir"] or f".valkey/{variables['valkey_fleet_name']}.backups", host)
    source, keep = variables["valkey_backup_from"], variables["valkey_backup_keep"]
    given = variables["valkey_backup_identity"]
    return BackupSpec(
        path=path,
        source=source and (context.locate(source, host) if "/" in source else f"{path}/{source}"),
        recipients=variables["valkey_backup_recipients"] or [],
        keep=7 if keep is None else keep,
        staging_dir=variables["valkey_backup_staging_dir"] or "/var/tmp",
        max_age_hours=variables["valkey_backup_max_age_hours"],
        identity=_identity(given, context) if given and source else None,
    )


def _identity(given: str, context: Context) -> str:
    """Only the keys are taken from the text or the file. What is neither may be a mangled key, so it is not quoted."""
    text = given if _IDENTITY.search(given) else (context.read(context.locate(given)) or b"").decode(errors="replace")
    if not (keys := _IDENTITY.findall(text)):
        raise KeyfleetError(
            "valkey_backup_identity is neither a key that starts with AGE-SECRET-KEY-, nor a file on the controller "
            "that holds one. Give what age-keygen wrote."
        )
    return "\n".join(keys)
