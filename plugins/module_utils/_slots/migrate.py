"""Moving slots with MIGRATE: open a few on both primaries, send their keys, and hand them over."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from .._cluster.nodes import address_of, doubt_primary, parse_open_slots
from .._connection import Client, Login, parse_info
from .._errors import KeyfleetError, ReplyError, UnreachableError
from .._handshake import outgoing_files
from .account import MOVER
from .source import RUN_AGAIN, Source, databases, sizes_of

# While a slot is open, a command with several keys may be told to try again. So few are, and briefly.
_OPEN_SLOTS, _OPEN_KEYS = 32, 1000
# MIGRATE blocks the source until the target has answered.
_BATCH_KEYS, _BATCH_BYTES = 500, 4 << 20
_LEAST_MILLISECONDS, _BYTES_A_MILLISECOND = 10_000, 2_000


def connect(client: Client, host: str, port: int, *, user: str, password: str, validate_certs: bool) -> Client:
    """Log in to the target with the source's own certificate, as MIGRATE will."""
    values = client.config("dir", "tls-*")
    files, tls = outgoing_files(values), values.get("tls-cluster") == "yes"
    login = Login(
        host,
        port,
        user=user,
        password=password,
        tls=tls,
        ca_cert=files["ca_file"],
        client_cert=files["cert_file"],
        client_key=files["key_file"],
        validate_certs=validate_certs,
        timeout=client.login.timeout,
    )
    return Client(login)


@dataclass
class Migration:
    source: Source
    target: Client

    def move(self) -> None:
        source, client = self.source, self.source.client
        self.target.call("CLIENT", "SETNAME", MOVER)
        own_id = client.call("CLUSTER", "MYID")
        source.wait(
            lambda: self._unready(own_id),
            f"itself and {source.target_name} to agree about each other",
            "Run again once the cluster is healthy.",
        )
        address = address_of(client.call("CLUSTER", "NODES"), source.target_id)
        for slots in source.groups(_OPEN_SLOTS, _OPEN_KEYS):
            self._set(self.target, slots, "IMPORTING", own_id)
            self._set(client, slots, "MIGRATING", source.target_id)
            # From now on the source makes no new key in them, so slots that are empty stay so.
            for database in databases(client):
                self._empty(slots, address, database)
            self._set(self.target, slots, "NODE", source.target_id)
            self._give_up(slots)

    def _unready(self, own_id: str) -> str | None:
        """The target's claim wins by an epoch above all that it knows, so it must know the source's."""
        questions = [("CLUSTER", "NODES"), ("CLUSTER", "INFO")]
        (own_nodes, own), (nodes, other) = self.source.client.call_many(questions), self.target.call_many(questions)
        if int(parse_info(other)["cluster_current_epoch"]) < int(parse_info(own)["cluster_my_epoch"]):
            return "the other has not heard of its epoch"
        return doubt_primary(own_nodes, self.source.target_id) or doubt_primary(nodes, own_id)

    def _set(self, client: Client, slots: Sequence[int], *words: str) -> None:
        """A primary makes the change only if its replicas confirm it within two seconds."""
        left = list(slots)

        def unconfirmed() -> str | None:
            replies = client.try_many(("CLUSTER", "SETSLOT", slot, *words) for slot in left)
            errors = {slot: reply for slot, reply in zip(left, replies) if isinstance(reply, ReplyError)}
            if refusal := next((each for each in errors.values() if not each.reply.startswith("NOREPLICAS")), None):
                raise refusal
            left[:] = errors
            return f"those of {client.login.address} have not" if left else None

        self.source.wait(unconfirmed, "replicas to confirm a slot's state", f"Check those replicas. {RUN_AGAIN}")

    def _give_up(self, slots: Sequence[int]) -> None:
        """The news usually comes by the bus first. If these were its last slots, that makes the source a replica."""
        client = self.source.client
        with contextlib.suppress(ReplyError, UnreachableError):
            still_open = {each["slot"] for each in parse_open_slots(client.call("CLUSTER", "NODES"))}
            self._set(client, sorted(still_open.intersection(slots)), "NODE", self.source.target_id)

    def _empty(self, slots: Sequence[int], address: str, database: int) -> None:
        client = self.source.client
        while slots:
            listed = client.call_many(("CLUSTER", "GETKEYSINSLOT", slot, _OPEN_KEYS) for slot in slots)
            slots = [slot for slot, keys in zip(slots, listed) if keys]
            for keys in filter(None, listed):
                for batch, size in _batches(keys, sizes_of(client, keys)):
                    self._send(batch, size, address, database)
            if any(len(keys) == _OPEN_KEYS for keys in listed):
                self.source.report_progress()

    def _send(self, keys: Sequence[str], size: int, address: str, database: int) -> None:
        """A key that is on both sides was left by a MIGRATE that failed. Clients have been using the source's."""
        client, login = self.source.client, self.target.login
        user, password = str(login.user), str(login.password)
        milliseconds = _LEAST_MILLISECONDS + size // _BYTES_A_MILLISECOND
        place = (address, login.port, "", database, milliseconds)
        try:
            client.call("MIGRATE", *place, "REPLACE", "AUTH2", user, password, "KEYS", *keys, secrets=[password])
        except ReplyError as error:
            raise KeyfleetError(
                f"{client.login.address} could not send keys of {size / 2**20:.1f} MB to {self.source.target_name}: "
                f"{error.reply.rstrip('.')}. They are still served from here. {self._advice(error.reply)} {RUN_AGAIN}"
            ) from None

    def _advice(self, reply: str) -> str:
        if "OOM " in reply:
            return f"Raise maxmemory on {self.source.target_name}."
        return (
            "A key must fit into the target's proto-max-bulk-len and client-query-buffer-limit; for a larger one, "
            "raise both in valkey_server_settings and run site. Otherwise look at the target's log."
        )


def _batches(keys: Sequence[str], sizes: Sequence[int]) -> Iterator[tuple[list[str], int]]:
    """Yield keys with their bytes. A large key goes alone."""
    batch: list[str] = []
    total = 0
    for key, size in zip(keys, sizes):
        if batch and (len(batch) == _BATCH_KEYS or total + size > _BATCH_BYTES):
            yield batch, total
            batch, total = [], 0
        batch.append(key)
        total += size
    yield batch, total
