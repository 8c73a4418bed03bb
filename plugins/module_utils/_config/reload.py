"""Loading TLS files into a running server, which says OK to some with which nobody can connect."""

from __future__ import annotations

from collections.abc import Mapping

from .._connection import Client
from .._errors import KeyfleetError
from .._handshake import own_handshake
from . import live


def apply_proved(client: Client, values: Mapping[str, str], before: Mapping[str, str]) -> None:
    """Set the values, and take them back if the server could connect to itself before and no longer can."""
    timeout, after = client.login.timeout, {**before, **values}
    earlier = own_handshake(before, timeout)
    live.apply(client, values, before)
    seen = own_handshake(after, timeout) if earlier and not earlier.problem else None
    if not (seen and seen.problem):
        return
    failure = (
        f"With the new TLS settings, a new connection to the server at {client.login.address} fails: {seen.problem}."
    )
    advice = (
        "The file was not written. Give a certificate that tls-ca-cert-file trusts, for server and client use or with "
        "a tls-client-cert-file beside it; then run again."
    )
    try:
        live.apply(client, {name: before[name] for name in values}, after)
        restored = own_handshake(before, timeout)
    except KeyfleetError:
        restored = None
    if restored is None or restored.problem:
        raise KeyfleetError(f"{failure} Its old settings no longer work either. {advice}", changed=True)
    raise KeyfleetError(f"{failure} It has its old settings again. {advice}")
