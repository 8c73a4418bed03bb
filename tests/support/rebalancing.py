"""Data of every type in a cluster, and a client that goes on writing while its slots move."""

import threading
import time

from valkey.exceptions import ValkeyClusterException, ValkeyError

from tests.support.servers import wait_until

RULES = "+@read +@write -@dangerous +ping +command +readonly +asking +cluster|slots ~app:*"
_YEAR_2100 = 4_102_444_800_000
# By type: the commands that write a key, with its name for KEY, and those that read it.
_TYPES = {
    "string": ([("SET", "KEY", b"\xff\x00text")], [("GET", "KEY")]),
    "list": ([("RPUSH", "KEY", *range(200))], [("LRANGE", "KEY", 0, -1)]),
    "set": ([("SADD", "KEY", "a", "b", 3)], [("SCARD", "KEY"), ("SMISMEMBER", "KEY", "a", "b", 3)]),
    "zset": ([("ZADD", "KEY", 1.5, "a", -2, "b")], [("ZRANGE", "KEY", 0, -1, "WITHSCORES")]),
    "hash": ([("HSET", "KEY", "a", 1, "b", 2)], [("HGETALL", "KEY")]),
    "bitmap": ([("SETBIT", "KEY", 1000, 1)], [("GET", "KEY")]),
    "hyperloglog": ([("PFADD", "KEY", "a", "b")], [("PFCOUNT", "KEY")]),
    "geo": ([("GEOADD", "KEY", 13.4, 52.5, "a")], [("GEOHASH", "KEY", "a")]),
    "stream": (
        [("XADD", "KEY", "1-1", "a", 1), ("XGROUP CREATE", "KEY", "group", 0), ("XADD", "KEY", "2-1", "b", 2)],
        [("XRANGE", "KEY", "-", "+"), ("XINFO GROUPS", "KEY")],
    ),
}


class Data:
    """Keys of each type all over the slots, with names that are not text. Every second one expires."""

    def __init__(self, client, each=24):
        self._keys = {b"app:\xfe%s:%d" % (kind.encode(), number): kind for kind in _TYPES for number in range(each)}
        for number, (key, kind) in enumerate(self._keys.items()):
            _send(client, key, [("DEL", "KEY"), *_TYPES[kind][0]])
            if number % 2:
                client.pexpireat(key, _YEAR_2100 + number * 60_000)
        self._values, self._ends = self._read(client)

    def assert_intact(self, client):
        """MIGRATE sends the time that is left, so an expiry comes later by as long as the key was on its way."""
        values, ends = self._read(client)
        assert values == self._values
        assert [end > 0 for end in ends] == [bool(number % 2) for number in range(len(ends))]
        assert all(abs(end - before) < 30_000 for end, before in zip(ends, self._ends))

    def _read(self, client):
        values = [_send(client, key, _TYPES[kind][1]) for key, kind in self._keys.items()]
        return values, [client.pexpiretime(key) for key in self._keys]


def _send(client, key, commands):
    node = client.get_node_from_key(key)
    words = ([key if word == "KEY" else word for word in command] for command in commands)
    return [client.execute_command(*each, target_nodes=node) for each in words]


class Writer:
    """Use as a context manager. It appends rising numbers to lists, so it writes to keys that exist and that do not.

    It never sends WAIT. ``connect`` returns a cluster client.
    """

    def __init__(self, connect, pause=0.002):
        self._connect, self._pause, self._prefix = connect, pause, f"app:log:{time.time_ns()}"
        self.acknowledged, self.errors = [], []
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._run)

    def __enter__(self):
        self._thread.start()
        self._await_writes()
        return self

    def __exit__(self, error, *_details):
        try:
            if not error:
                self._await_writes()
        finally:
            self._stop.set()
            self._thread.join()

    def assert_nothing_lost(self):
        with self._connect() as client:
            pipeline = client.pipeline()
            for key in set(map(self._key, self.acknowledged)):
                pipeline.lrange(key, 0, -1)
            found = {int(number) for numbers in pipeline.execute() for number in numbers}
        assert set(self.acknowledged) - found == set()

    def _key(self, number):
        return f"{self._prefix}:{number % 500 if number % 2 else number}"

    def _await_writes(self):
        goal = len(self.acknowledged) + 20
        wait_until(lambda: len(self.acknowledged) >= goal, "more acknowledged writes", 60)

    def _run(self):
        with self._connect() as client:
            for number in range(10**6):
                if self._stop.wait(self._pause):
                    return
                try:
                    client.rpush(self._key(number), number)
                    self.acknowledged.append(number)
                except (ValkeyError, ValkeyClusterException) as error:
                    self.errors.append(error)
                except AttributeError:
                    # valkey-py fails so on an ASK to a primary that it does not know yet, as the manual says.
                    client.nodes_manager.initialize()


def owners(listing):
    """Return the id of each slot's owner, from CLUSTER NODES."""
    found = {}
    for row in map(str.split, listing.splitlines()):
        for ends in (each.split("-") for each in row[8:] if not each.startswith("[")):
            found.update(dict.fromkeys(range(int(ends[0]), int(ends[-1]) + 1), row[0]))
    return found


def moved(before, after):
    return sum(after[slot] != owner for slot, owner in before.items())
