"""Ready ACL rules: a user's ``profile`` and ``client``. They parse on Valkey 8 and 9. Pure.

Commands are granted by name. A category would bring dangerous ones along, and taking those away again would also take
them from the user's own rules.
"""

from __future__ import annotations

from .._topology.accounts import DISCOVERY_RULES, REPLICATION_RULES

_SCRIPTS = "+evalsha +script|load +script|exists"
_TRANSACTIONS = "+multi +exec +watch +unwatch"

_CELERY = (
    # The default queue, and its priorities, which follow two control characters.
    "~celery ~celery??[0-9] ~unacked ~unacked_index ~unacked_mutex ~_kombu.binding* "
    "~celery-task-meta-* ~celery-taskset-meta-* &celery-task-meta-* &celery-taskset-meta-* "
    # Remote control and events. A pattern subscription is allowed only by the same pattern, letter for letter.
    "~????????-????-????-????-????????????.reply.celery.pidbox* ~*@*.celery.pidbox* ~celeryev.* "
    "&/0.celery.pidbox &/0.celeryev/* &/0.celeryev/worker.* "
    "+ping +time +get +mget +set +setex +incrby +del +exists +expire +pexpire +hget +hset +hdel "
    "+lpush +rpush +rpop +brpop +llen +lrange +sadd +srem +sismember +smembers "
    "+zadd +zrem +zcount +zrange +zrangebyscore +zrevrangebyscore "
    f"+publish +subscribe +unsubscribe +psubscribe +punsubscribe {_TRANSACTIONS} {_SCRIPTS}"
)

_RQ = (
    "~rq:* &rq:pubsub:* +info +client|setname +client|info +get +set +del +exists +expire +persist +rename "
    "+hget +hmget +hgetall +hset +hdel +hexists +hincrby +hincrbyfloat "
    "+lpush +rpush +lpop +blpop +lmove +blmove +llen +lpos +lrange +lrem +sadd +srem +scard +smembers "
    "+zadd +zrem +zcard +zcount +zscore +zpopmin +zrange +zrangebyscore +zremrangebyrank +zremrangebyscore "
    f"+xadd +xlen +xread +xrevrange +publish +subscribe +unsubscribe {_TRANSACTIONS} {_SCRIPTS}"
)

# CLIENT LIST and SCAN are left out because they show other users' connections and keys.
_BULLMQ = (
    "~bull:* +info +client|setname +get +set +incr +del +exists +type +rename "
    "+pexpire +pttl +persist +hget +hmget +hgetall +hset +hmset +hdel +hexists +hincrby +hlen +hscan "
    "+lpush +rpush +lpop +rpop +rpoplpush +lindex +llen +lpos +lrange +lrem +lset +ltrim "
    "+sadd +srem +scard +sismember +smembers +sscan +zadd +zrem +zcard +zcount +zscore +zpopmin +bzpopmin "
    "+zrange +zrangebyscore +zrevrange +zrevrangebyscore +zremrangebyrank +zremrangebyscore "
    "+xadd +xread +xtrim +multi +exec +eval +evalsha +script|load"
)

PROFILES = {
    # CONFIG GET is left out because it shows the replication password.
    "exporter": (
        "+info +ping +client|setname +slowlog|get +slowlog|len +latency|latest +latency|histogram +cluster|info"
    ),
    "probe": "+ping",
    "replica": REPLICATION_RULES,
    "celery": _CELERY,
    "rq": _RQ,
    "bullmq": _BULLMQ,
}

_CLIENT = (
    "+ping +echo +select +info +role +command +readonly +readwrite +multi +exec +discard "
    "+client|id +client|setname +client|setinfo +client|capa +client|tracking +client|caching"
)
_CLUSTER_CLIENT = "+asking +cluster|slots +cluster|shards +cluster|nodes +cluster|info"
_EXPORTER_ON_SENTINELS = (
    "+info +ping +client|setname +sentinel|masters +sentinel|sentinels +sentinel|slaves +sentinel|ckquorum"
)


def client_rules(mode: str) -> str:
    """Return what client libraries send to a data server by themselves."""
    return f"{_CLIENT} {_CLUSTER_CLIENT}" if mode == "cluster" else _CLIENT


def sentinel_rules(profile: str | None, client: bool, discovery: bool | None) -> str:
    """Return a user's rules on the Sentinels, or "" if it is not there. ``discovery`` is None unless it was set."""
    if discovery is False:
        return ""
    finding = [DISCOVERY_RULES] if discovery or client else []
    return " ".join([*finding, _EXPORTER_ON_SENTINELS] if profile == "exporter" else finding)
