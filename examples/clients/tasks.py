"""A Celery app that takes its broker and its result store from the environment of valkey.env.

Start a worker with: celery --app tasks worker
"""

from os import environ
from urllib.parse import quote

from celery import Celery

username, password = environ.get("VALKEY_USERNAME"), environ.get("VALKEY_PASSWORD")
login = f"{quote(username, safe='')}:{quote(password, safe='')}@" if username and password else ""
tls = {
    "ssl_ca_certs": environ["VALKEY_CA_CERT"],
    "ssl_certfile": environ["VALKEY_CLIENT_CERT"],
    "ssl_keyfile": environ["VALKEY_CLIENT_KEY"],
    "ssl_cert_reqs": "required",
    "ssl_check_hostname": True,
}

if environ["VALKEY_MODE"] == "cluster":
    raise SystemExit("This app does not support a cluster. Use a standalone server, replication or Sentinel.")
if environ["VALKEY_MODE"] == "sentinel":
    url = ";".join(f"sentinel://{login}{address}/0" for address in environ["VALKEY_SENTINELS"].split(","))
    to_sentinels = {"username": username, "password": password, "ssl": True, "socket_timeout": 5, **tls}
    transport = {"master_name": environ["VALKEY_SENTINEL_NAME"], "sentinel_kwargs": to_sentinels}
else:
    host = f"[{environ['VALKEY_HOST']}]" if ":" in environ["VALKEY_HOST"] else environ["VALKEY_HOST"]
    url, transport = f"rediss://{login}{host}:{environ['VALKEY_PORT']}/0", {}

app = Celery("tasks", broker=url, backend=url)
app.conf.update(
    broker_use_ssl=tls,
    broker_transport_options=transport,
    # Celery 5.5 does not take the user of its result store from a Sentinel URL.
    redis_username=username,
    redis_backend_use_ssl=tls,
    result_backend_transport_options=transport,
)


@app.task
def add(first: int, second: int) -> int:
    return first + second
