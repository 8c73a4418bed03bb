"""Count with redis-py, in any topology: python redis_py.py valkey.json [--forever]"""

import json
import sys
import time
from pathlib import Path

import redis
from redis.cluster import ClusterNode

KEY = "app:{example}:redis-py"


def connect(path: str) -> "redis.Redis | redis.RedisCluster":
    fleet = json.loads(Path(path).read_text(encoding="utf-8"))
    options = {
        "username": fleet["username"],
        "password": fleet["password"],
        "ssl": True,
        "ssl_ca_certs": fleet["ca_cert"],
        "ssl_certfile": fleet["client_cert"],
        "ssl_keyfile": fleet["client_key"],
        "ssl_check_hostname": True,
        "socket_timeout": 5,
    }
    if fleet["mode"] == "cluster":
        return redis.RedisCluster(startup_nodes=[ClusterNode(**node) for node in fleet["nodes"]], **options)
    if fleet["mode"] == "sentinel":
        sentinels = [(each["host"], each["port"]) for each in fleet["sentinels"]]
        return redis.Sentinel(sentinels, sentinel_kwargs=options, **options).master_for(fleet["sentinel_name"])
    return redis.Redis(**fleet["primary"], **options)


with connect(sys.argv[1]) as client:
    print(client.incr(KEY), flush=True)
    while "--forever" in sys.argv:
        time.sleep(0.1)
        try:
            print(client.incr(KEY), flush=True)
        except (redis.RedisError, redis.exceptions.RedisClusterException) as error:
            print(error, file=sys.stderr)
