"""The running server's directives: reading them, trying values without effect, and setting them."""

from __future__ import annotations

import contextlib
from collections.abc import Collection, Iterable, Mapping

from .._connection import Client, pairs
from .._errors import KeyfleetError, ReplyError, UnknownNameError, did_you_mean
from .._servers import DIRECTIVE_NOTES, OLDER_NAMES, Release
from .catalogue import KNOWN
from .names import canonical, is_secret
from .values import EVENTS

_PORTS = ("port", "tls-port")


def read(client: Client, names: Iterable[str]) -> dict[str, str]:
    """Return every live value by canonical name, and refuse a name that this server lacks.

    Hidden directives answer only to their exact name.
    """
    wanted = sorted(names)
    live = {canonical(name): value for name, value in client.config("*", *wanted).items()}
    for name in wanted:
        if name not in live:
            hint = " It belongs to another version or build." if name in KNOWN else did_you_mean(name, live)
            hint = DIRECTIVE_NOTES.get(name, hint)
            raise UnknownNameError(
                f"The server at {client.login.address} has no directive '{name}'.{hint} Correct or remove it.", name
            )
    return live


def present(client: Client, names: Iterable[str]) -> set[str]:
    """Return those of the names that this server has."""
    wanted = sorted(map(canonical, names))
    return set(map(canonical, client.config(*wanted))) if wanted else set()


def try_values(client: Client, values: Mapping[str, str]) -> set[str]:
    """Have the server validate values without applying them, and return the names that it sets only at start.

    CONFIG SET parses all its values before it applies any, and its error names the first that is at fault. So a
    command whose last pair is always wrong changes nothing and tells whether the pair before it is right.
    """
    fixed = set()
    own = _own_names(client, values)
    commands = [["CONFIG", "SET", *_doomed(own[name], value)] for name, value in values.items()]
    for name, refusal in zip(values, client.try_many(commands)):
        subject, separator, reason = refusal.reply.partition("') - ")
        if not separator:
            raise KeyfleetError(f"{refusal}. Log in as a user who may run CONFIG SET.")
        if "immutable" in reason or "protected" in reason:
            fixed.add(name)
        elif subject.endswith(f"'{own[name]}") and "duplicate" not in reason:
            raise KeyfleetError(
                f"The server at {client.login.address} does not accept the value of '{name}': {reason}."
                f"{DIRECTIVE_NOTES.get(name, '')} Correct it."
            )
    return fixed


def apply(client: Client, values: Mapping[str, str], before: Mapping[str, str]) -> None:
    """Set all values in one command, which the server undoes as a whole if any part fails.

    The server acts in the order given, so the ports come last, when the certificates are loaded, and a listener
    gives up its number before the other takes it. Only an exchange of the two numbers needs a command of its own.
    """
    plain_takes_over = values.get("port") == before.get("tls-port") != "0"
    tls_takes_over = values.get("tls-port") == before["port"] != "0"
    ports = [name for name in (reversed(_PORTS) if plain_takes_over else _PORTS) if name in values]
    order = [name for name in values if name not in _PORTS] + ports
    exchange = plain_takes_over and tls_takes_over
    if exchange:
        client.call("CONFIG", "SET", "port", 0)
    try:
        own = _own_names(client, values)
        words = [word for name in order for word in (own[name], values[name])]
        client.call("CONFIG", "SET", *words, secrets=[values[name] for name in order if is_secret(name)])
    except ReplyError as error:
        if exchange:
            with contextlib.suppress(ReplyError):
                client.call("CONFIG", "SET", "port", before["port"])
        raise KeyfleetError(
            f"{str(error).rstrip('.')}. It keeps its old settings, and the file was not written. Its log "
            f"({before['logfile'] or 'the journal'}) has the reason; fix that and run again."
        ) from None


def forget_requirepass(client: Client) -> None:
    """Emptying it gives ``default`` nopass, so the same transaction gives that user its own login back."""
    user = pairs(client.call("ACL", "GETUSER", "default"))
    login = ["nopass"] if "nopass" in user["flags"] else ["resetpass", *(f"#{each}" for each in user["passwords"])]
    restore = ["ACL", "SETUSER", "default", *login]
    client.call_many([["MULTI"], ["CONFIG", "SET", "requirepass", ""], restore, ["EXEC"]])


def _own_names(client: Client, names: Collection[str]) -> dict[str, str]:
    if OLDER_NAMES.keys().isdisjoint(names):
        return {name: name for name in names}
    release = Release.from_info(client.info("server"))
    return {name: release.directive(name) for name in names}


def _doomed(name: str, value: str) -> list[str]:
    # A name given twice is refused before its value is looked at. That suits values which need no validation, and those
    # whose parsing alone has an effect or cannot be undone exactly.
    if is_secret(canonical(name)) or name in ("dir", EVENTS) or "." in name:
        return [name, "", name, ""]
    return [name, value, "appendfsync" if name == "loglevel" else "loglevel", "?"]
