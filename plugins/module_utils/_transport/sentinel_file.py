"""Moving a stopped Sentinel's links to the other transport, in one write that keeps its id, epochs and logins."""

from __future__ import annotations

from .._config import process
from .._config.document import Document, Edit, Entry
from .._config.stored import edit_for
from .._errors import KeyfleetError
from .._files import require_writable
from .._replication.address import Address
from .._sentinel.stored import own_edit, primaries
from .instance import read_stopped
from .peers import moved
from .request import Request
from .stages import links_use_tls

_KNOWN = ("known-replica", "known-slave", "known-sentinel")


def plan_edits(document: Document, request: Request, timeout: float) -> list[Edit]:
    """Return the edits after which Sentinel dials and announces the ports of the stage."""
    sentinel = read_stopped(document)
    secure = links_use_tls(request.stage, clustered=False)
    port = sentinel.ports["tls" if secure else "plain"]
    if sentinel.kind != "sentinel" or not port:
        raise KeyfleetError(
            f"{document.path} is not the file of a Sentinel with a {'TLS' if secure else 'plain'} port. Correct "
            "sentinel_path, or give that Sentinel the port first."
        )
    try:
        process.require_stopped(sentinel.stored, document.path, "", timeout)
    except KeyfleetError:
        raise KeyfleetError(
            f"The Sentinel of {document.path} is running, and would undo the change. Stop every Sentinel first."
        ) from None
    require_writable(document.path)
    edits = [edit_for(document, "tls-replication", "yes" if secure else None), own_edit("announce-port", str(port))]
    monitored = {name: request.primary(address, secure=secure) for name, address in primaries(document).items()}
    taken = set(monitored.items())
    for entry in document.named("sentinel"):
        kind, *words = entry.arguments or [""]
        if kind.lower() not in ("monitor", *_KNOWN) or len(words) < 3 or not words[2].isdecimal():
            continue
        name, host, old, *rest = words
        address = moved(Address(host, int(old)), request.peers, secure=secure)
        # Sentinel does not start with an address twice, and finds again whoever is dropped here and still alive.
        if address is None or (kind.lower() in _KNOWN and (name, address) in taken):
            edits.append(_replace(entry, []))
        else:
            taken.add((name, address))
            edits.append(_replace(entry, [["sentinel", kind, name, host, str(address.port), *rest]]))
    return edits


def _replace(entry: Entry, lines: list[list[str]]) -> Edit:
    return Edit(lambda other: other is entry, lines)
