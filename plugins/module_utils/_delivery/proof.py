"""Logging in from an application's host, with the files that it is about to get."""

from __future__ import annotations

from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from .._connection import Client, Login, reading_only
from .._errors import BusyError, KeyfleetError, LoginError, UnreachableError
from .._handshake import handshake
from .._replication.address import Address
from .connection import Connection

_TIMEOUT = 5.0


def prove(connection: Connection, skipped: Collection[Address]) -> list[str]:
    """Fail if any endpoint refuses the login, or if none of a kind answers. Return those that do not answer."""
    silent: dict[Address, str] = {}
    for kind, known in (("data server", connection.nodes), ("Sentinel", connection.sentinels)):
        endpoints = [each for each in known if each not in skipped]
        # Side by side, so that a firewall that drops packets costs one timeout.
        with ThreadPoolExecutor(max_workers=16) as pool:
            problems = dict(zip(endpoints, pool.map(partial(_log_in, connection), endpoints)))
        if endpoints and all(problems.values()):
            raise KeyfleetError(
                f"No {kind} answers this host, so its files were left as they are ({endpoints[0]}: "
                f"{problems[endpoints[0]]}). Check the route, the firewall and valkey_server_address."
            )
        silent.update({endpoint: problem for endpoint, problem in problems.items() if problem})
    return [str(endpoint) for endpoint in silent]


def _log_in(connection: Connection, endpoint: Address) -> str | None:
    """Return why an endpoint does not answer."""
    trust, certificate, key = connection.ca_cert, connection.client_cert, connection.client_key
    login = Login(
        *(endpoint.host, endpoint.port),
        user=connection.username,
        password=connection.password,
        tls=True,
        ca_cert=trust,
        client_cert=certificate,
        client_key=key,
        timeout=_TIMEOUT,
    )
    seen = handshake(
        endpoint.host, endpoint.port, ca_file=trust, name=endpoint.host, cert_file=certificate, key_file=key
    )
    if seen.distrust:
        raise _refused(endpoint, str(seen.problem))
    if seen.problem:
        return seen.problem
    try:
        with reading_only():
            Client(login).close()
    except LoginError:
        raise _refused(endpoint, "it does not accept the user's login") from None
    except UnreachableError as error:
        return "it is busy" if isinstance(error, BusyError) else "it closed the connection"
    return None


def _refused(endpoint: Address, cause: str) -> KeyfleetError:
    return KeyfleetError(
        f"The test login to {endpoint} failed: {cause}. The files were left as they are. Run site on the whole fleet."
    )
