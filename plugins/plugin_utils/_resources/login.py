"""How a module reaches an instance: as the operator account, whose password stays on the node."""

from __future__ import annotations

from pathlib import PurePosixPath

from ...module_utils._node.record import DEFAULT_INSTANCE, OPERATOR, PASSWORD_FILE
from .._model.spec import HostSpec, InstanceSpec, Kind, Options


def login(instance: InstanceSpec) -> Options:
    return {
        "login_unix_socket": instance.unix_socket,
        "login_config_file": instance.config_file,
        "login_user": OPERATOR,
        "login_password_file": f"{instance.node_dir}/{PASSWORD_FILE}",
    }


def login_and_file(instance: InstanceSpec) -> Options:
    return {**login(instance), "path": instance.config_file}


def programs(spec: HostSpec, instance: InstanceSpec) -> dict[str, str]:
    redis = instance.redis
    return {"bin_dir": redis.bin_dir, "product": "redis"} if redis else {"bin_dir": spec.bin_dir, "product": "valkey"}


def first_login(spec: HostSpec) -> Options:
    """For a server that has no operator account yet."""
    return {"first_login_user": spec.first_login.user, "first_login_password": spec.first_login.password}


def any_login(spec: HostSpec, kind: Kind) -> Options:
    """For reading an instance that need not be managed. A Sentinel is looked for beside the data server."""
    suffix = "" if spec.instance == DEFAULT_INSTANCE else f"-{spec.instance}"
    server = PurePosixPath(spec.inspected["server"].config_file)
    usual = [str(server.with_name(f"{prefix}sentinel{suffix}.conf")) for prefix in ("", "valkey-", "redis-")]
    file = usual[0] if kind == "sentinel" else str(server)
    own = login(spec.instances[kind]) if kind in spec.instances else {"login_config_file": file}
    return {**own, **first_login(spec), "other_config_files": usual[1:] if kind == "sentinel" else []}
