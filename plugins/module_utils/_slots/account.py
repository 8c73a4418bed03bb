"""The short-lived account with which another primary sends keys to this one.

It is never saved, and never exists without a process on this host that deletes it once nobody moves slots with it.
"""

from __future__ import annotations

import time
from collections.abc import Callable

from .._acl.declared import DeclaredUser
from .._acl.reconcile import reconcile
from .._acl.storage import config_directory
from .._acl.user import MIGRATION_PREFIX
from .._connection import Client, Login
from .._detached import detach_until_ready
from .._errors import KeyfleetError, LoginError, NotListeningError
from .._lock import editing

MOVER = "keyfleet-move"
"""The name of the connection that opens and closes slots. The one that MIGRATE caches keeps no account alive."""
IDLE_SECONDS = 60.0

_GIVE_UP_SECONDS = 3600.0
_RULES = "~* +restore-asking +select +cluster|setslot +cluster|info +cluster|nodes +client|setname"


def create(login: Login, name: str, password_hash: str) -> None:
    def guard(ready: Callable[[], None]) -> None:
        with Client(login) as client:
            client.call("ACL", "SETUSER", name, "reset", "on", f"#{password_hash}", *_RULES.split())
        ready()
        _expire(login, name)

    if not detach_until_ready(guard):
        raise KeyfleetError(f"The account for MIGRATE could not be made on {login.address}. Run site, then run again.")


def delete(client: Client, prefix: str = MIGRATION_PREFIX) -> bool:
    """Deleting an account closes its connections. It goes from the file too, in case somebody ran ACL SAVE."""
    users = [DeclaredUser(name, None) for name in client.call("ACL", "USERS") if name.startswith(prefix)]
    if users:
        client.call("ACL", "DELUSER", *(user.name for user in users))
        with editing(config_directory(client), check_mode=False):
            reconcile(client, users, check_mode=False)
    return bool(users)


def _expire(login: Login, name: str) -> None:
    """Return once the account is gone, as it is from a server that has stopped. One that fails is asked again."""
    last_used = time.monotonic()
    while time.monotonic() - last_used < _GIVE_UP_SECONDS:
        time.sleep(1)
        try:
            with Client(login) as client:
                users, connections = client.call_many([("ACL", "USERS"), ("CLIENT", "LIST", "TYPE", "normal")])
                if name not in users:
                    return
                if any(f" name={MOVER} " in line and f" user={name} " in line for line in connections.splitlines()):
                    last_used = time.monotonic()
                elif time.monotonic() - last_used > IDLE_SECONDS:
                    delete(client, name)
        except (LoginError, NotListeningError):
            return
        except KeyfleetError:
            continue
