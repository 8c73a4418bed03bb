"""Watching a data server's traffic for a while."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Mapping, Sequence

from .._acl.server import Server
from .._connection import Client
from .._errors import KeyfleetError, ReplyError, UnreachableError
from .commands import Commands
from .connections import Connection, has_logged_in, list_connections, parse_connection
from .denials import is_admin
from .feed import MARK, Feed
from .health import Health, require_limit
from .lines import Line, parse_line
from .observed import Sample
from .senders import Sender, Senders, sender_of
from .tally import Tally
from .validator import Validator

MOST_SENDERS = 500
_SHORTEST_ROUND, _LONGEST_ROUND = 0.01, 1.0
_LISTINGS_SHARE = 0.1
"""Of the time, at most this much goes into CLIENT LIST, which is slow where clients are many."""


class Sampler:
    """``validators`` have the declared rules, by user."""

    def __init__(self, client: Client, server: Server, commands: Commands, validators: Mapping[str, Validator]) -> None:
        self._client, self._server, self._commands, self._validators = client, server, commands, validators
        self._health, self._senders = Health(client), Senders()
        self._tallies: dict[Sender, Tally] = {}
        self._skipped, self._round, self._watched = 0, _SHORTEST_ROUND, 0.0
        self._own = parse_connection(client.call("CLIENT", "INFO").strip())

    def take(self, seconds: float) -> Sample:
        """Whatever ends it early, what was seen until then is returned."""
        stopped = None
        try:
            require_limit(self._client)
            self._commands.prepare()
            self._health.check(None)
            with contextlib.closing(Feed(self._client.login)) as feed:
                self._watch(feed, seconds)
        except OSError:
            stopped = "The server closed the monitor's connection, or did not take it. Its log may say why."
        except UnreachableError:
            stopped = "The server stopped answering, or is busy with a script. Sample again when it answers."
        except ReplyError as error:
            stopped = f"{str(error).rstrip('.')}. A sample needs a login that may run all commands."
        except KeyfleetError as error:
            stopped = str(error)
        dangerous = self._server.catalog.categories.get("dangerous", ())
        traffic = [tally.traffic(sender, dangerous) for sender, tally in self._tallies.items()]
        return Sample(round(self._watched, 1), stopped, self._skipped, traffic)

    def _watch(self, feed: Feed, seconds: float) -> None:
        start = time.monotonic()
        deadline = start + seconds
        try:
            for connection in self._list(feed):
                if tally := self._tally(sender_of(connection)):
                    tally.older_connections += 1
            while (left := deadline - time.monotonic()) > 0:
                lines = self._parse(feed.read(min(left, self._round)), feed.escapes)
                if self._senders.need_listing(lines):
                    self._list(feed)
                self._health.check(feed.number)
                for line in lines:
                    self._count(line, feed.escapes)
                    self._health.check(feed.number)
        finally:
            self._watched = time.monotonic() - start
            self._skipped += feed.too_long

    def _parse(self, texts: Sequence[bytes], escapes: bool) -> list[Line]:
        lines = []
        for line in (parse_line(text, escapes) for text in texts):
            # The rest of a message could pass for lines of MONITOR.
            if line is None:
                raise KeyfleetError(f"A client published on {MARK}, the sample's own channel. Stop it, and run again.")
            if not self._is_own(line):
                lines.append(line)
        return lines

    def _is_own(self, line: Line) -> bool:
        """On the unix socket, other clients have the same origin."""
        asks = line.words[:2] == [b"COMMAND", b"GETKEYSANDFLAGS"] or line.words[-1] == MARK.encode()
        return asks and (line.origin == self._own.origin or line.words[0] == b"SUBSCRIBE")

    def _list(self, feed: Feed) -> list[Connection]:
        """MONITOR hides admin commands, so one shows only as a connection's last command."""
        start = time.monotonic()
        others = [each for each in list_connections(self._client) if each.number not in (self._own.number, feed.number)]
        others = [each for each in others if has_logged_in(each, self._server)]
        self._senders.learn(others)
        for connection in others:
            command = self._commands.by_name.get(connection.last_command)
            if command and is_admin(command, self._server) and (tally := self._tally(sender_of(connection))):
                tally.admin.add(command.name)
        self._round = min(max(_SHORTEST_ROUND, (time.monotonic() - start) / _LISTINGS_SHARE), _LONGEST_ROUND)
        return others

    def _count(self, line: Line, exact: bool) -> None:
        sender, command = self._senders.of(line), self._commands.find(line.words)
        if sender is None or (command and "no_auth" in command.flags):
            return
        if not command or not (tally := self._tally(sender)):
            self._skipped += 1
        elif is_admin(command, self._server):
            tally.admin.add(command.name)
        else:
            tally.add(self._commands.use(command, line.words, line.database, exact), line.origin)

    def _tally(self, sender: Sender | None) -> Tally | None:
        if sender and sender not in self._tallies and len(self._tallies) < MOST_SENDERS:
            self._tallies[sender] = Tally(self._validators.get(sender.user or ""))
        return self._tallies.get(sender) if sender else None
