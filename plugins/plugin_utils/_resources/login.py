"""How a module reaches an instance: as the operator account, whose password stays on the node."""

from __future__ import annotations

from ...module_utils._node.record import OPERATOR, PASSWORD_FILE
from .._model.spec import HostSpec, InstanceSpec, Options


def login(instance: InstanceSpec) -> Options:
    return {
        "login_unix_socket": instance.unix_socket,
        "login_config_file": instance.config_file,
        "login_user": OPERATOR,
        "login_password_file": f"{instance.node_dir}/{PASSWORD_FILE}",
    }


def login_and_file(instance: InstanceSpec) -> Options:
    return {**login(instance), "path": instance.config_file}


def first_login(spec: HostSpec) -> Options:
    """For a server that has no operator account yet."""
    return {"first_login_user": spec.first_login.user, "first_login_password": spec.first_login.password}
