"""States in which a server runs but does not serve. Each lasts as long as its block. ``login`` may run all commands."""

import contextlib
import os

import valkey

from tests.support.servers import wait_until

KEYS = 1000


def refusal(server, *command, **login):
    """Return the error that a client gets for a command, or ""."""
    try:
        server.call(*command, **login)
    except (valkey.ResponseError, valkey.ConnectionError) as error:
        return str(error)
    return ""


def fill(server, **login):
    """Write KEYS keys, which take a megabyte in any file."""
    server.call("MSET", *(word for number in range(KEYS) for word in (number, os.urandom(1024))), **login)


@contextlib.contextmanager
def long_script(server, **login):
    server.call("CONFIG", "SET", "busy-reply-threshold", 1, **login)
    with server.client(**login) as client:
        client.connection_pool.get_connection("EVAL").send_command("EVAL", "while true do end", 0)
        wait_until(lambda: "BUSY" in refusal(server, "PING", **login), "the script to run")
        yield
        refusal(server, "SCRIPT", "KILL", **login)
        wait_until(lambda: not refusal(server, "PING", **login), "the script to end")


@contextlib.contextmanager
def no_free_slot(server, **login):
    """Give the clients that hold the slots, which should be few."""
    with contextlib.ExitStack() as stack:
        clients = [stack.enter_context(server.client(**login))]
        most = int(clients[0].execute_command("CONFIG", "GET", "maxclients")[1])
        wait_until(lambda: "connected_clients:1\r" in clients[0].execute_command("INFO"), "earlier clients to leave")
        while len(clients) < most:
            clients.append(stack.enter_context(server.client(**login)))
            clients[-1].ping()
        yield clients
    wait_until(lambda: not refusal(server, "PING", **login), "a free slot")


@contextlib.contextmanager
def loading(server, **login):
    """Fill the server, and start it again with a load that would take a minute."""
    fill(server, **login)
    server.call("SAVE", **login)
    server.kill()
    usual = server.arguments
    server.arguments = [*usual, "--key-load-delay", "60000", "--loading-process-events-interval-bytes", "1024"]
    server.launch()
    server.arguments = usual
    wait_until(lambda: "loading" in refusal(server, "PING", **login), "the load to begin")
    yield
    server.call("CONFIG", "SET", "key-load-delay", 0, **login)
    wait_until(lambda: not refusal(server, "PING", **login), "the load to end")
