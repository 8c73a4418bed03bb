"""What is left for the user to do after remove_node. Pure."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ....module_utils._errors import did_you_mean
from ..._model.fleet import Fleet
from ..._topology.accounts import REPLICATION, SENTINEL
from ..._topology.leavers import Leaver
from ..._wording import name_some

_DECLARED_IN = {REPLICATION: "valkey_acl_replication_passwords", SENTINEL: "valkey_acl_sentinel_passwords"}


def describe_outcome(leavers: Sequence[Leaver], rest: Fleet, check_mode: bool) -> list[str]:
    lines = []
    if unknown := [each.name for each in leavers if not (each.in_group or each.listed)]:
        hint = did_you_mean(unknown[0], rest.members)
        lines.append(f"{name_some(unknown)} is not in the fleet's group, and no member lists it.{hint}")
    if (retired := [each.name for each in leavers if each.node and each.node.has_server]) and not check_mode:
        lines.append(f"The data files of {name_some(retired)} are still on its disk.")
    if (keeper := rest.spec.store.host) in [each.name for each in leavers]:
        lines.append(
            f"WARNING: {keeper} is valkey_fleet_store_host, and keeps the CA's key and the passwords in "
            f"{rest.spec.store.path}. Leave it in the inventory until you have moved that directory to another host."
        )
    if listed := [each.name for each in leavers if each.in_group]:
        lines.append(
            f"{'After that' if check_mode else 'Now'} take {name_some(listed)} out of the fleet's group, and out of "
            "any variable that names it. Until then, every playbook leaves it out."
        )
    return [*lines, *_describe_secrets([each.name for each in leavers if each.keeps_secrets], rest)]


def _describe_secrets(dead: Sequence[str], rest: Fleet) -> Iterator[str]:
    if not dead:
        return
    accounts = rest.spec.accounts
    passwords = f", the passwords of {' and '.join(accounts)}" if accounts else ""
    yield (
        f"WARNING: {name_some(dead)} could not be reached. It still holds its TLS key{passwords}, and the hashes of "
        "the users' passwords. Unless its disk is destroyed, replace them:"
    )
    yield "  its key: run rotate_ca with -e valkey_step=all."
    for account, declared in accounts.items():
        generated = f"run rotate_password with -e valkey_acl_username={account} -e valkey_step=all"
        yield f"  {account}: {f'rotate it in {_DECLARED_IN[account]}, with site' if declared else generated}."
    yield "  the users: rotate each password that could be guessed. A generated one cannot."
