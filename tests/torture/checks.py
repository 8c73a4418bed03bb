"""What has to hold after every fault, seen from outside. Each check yields its complaints."""

import contextlib
import json
import socket
import ssl
import time
from pathlib import Path

from cryptography import x509
from cryptography.exceptions import InvalidSignature
from valkey.exceptions import ValkeyError

from tests.support.adoption import on_each

EXAMINE = Path(__file__).with_name("on_host") / "examine.py"


def eventually(complaints, seconds):
    """Return the complaints that are still made after that long."""
    deadline = time.monotonic() + seconds
    while (found := list(complaints())) and time.monotonic() < deadline:
        time.sleep(0.3)
    return found


def examine(clients):
    """Return by live node and kind whether the instance is ``running``, and the ``problems`` that its host sees."""
    fleet = clients.fleet
    # Over a unix socket only the password counts.
    by_password = [(login, True) for login in clients.valid]
    by_password += [(login, False) for login in clients.invalid if login.certificate == "own" and not login.plain]
    logins = {
        kind: [(login.name, login.user, login.password, valid) for login, valid in by_password if kind in login.kinds]
        for kind in clients.ports
    }
    request = json.dumps({"logins": logins, "ports": clients.ports, "peers": list(map(fleet.address, clients.live))})
    # Without -S, it would meet the faults that are planted in that Python.
    script = f"python3 -S -c \"$(cat <<'END'\n{EXAMINE.read_text()}END\n)\""
    reports = on_each(clients.live, lambda node: json.loads(fleet.shell(node, script, stdin=request)))
    return {(node, kind): seen for node, report in zip(clients.live, reports) for kind, seen in report.items()}


def valid_clients_get_in(clients, running):
    for node, kind in running:
        for login in (login for login in clients.valid if kind in login.kinds):
            # A service counts as running a moment before it listens.
            deadline = time.monotonic() + 5
            while (answer := clients.knock(node, kind, login))[0] in ("closed", "silent"):
                if time.monotonic() > deadline:
                    break
                time.sleep(0.3)
            if answer[0] != "in" and (answer[0] == "refused" or is_running(clients.fleet, node, kind)):
                yield f"{node}'s {kind} refuses {login}: {answer[1]}"


def is_running(fleet, node, kind):
    return fleet.shell(node, f"systemctl is-active valkey-{kind}", check=False) == "active"


def invalid_clients_stay_out(clients, running):
    for node, kind in running:
        for login in clients.invalid:
            if kind in login.kinds and clients.knock(node, kind, login)[0] == "in":
                yield f"{node}'s {kind} lets in {login}"


def keys_are_kept(clients, keys, everywhere):
    """While a fault lasts, some live node has each key. Afterwards every node has."""
    try:
        missing = clients.missing(keys) if keys else {}
    except ValkeyError as error:
        yield f"the keys cannot be read: {error}"
        return
    if missing and not everywhere:
        missing = {"every live node": set.intersection(*missing.values())}
    for where, lost in missing.items():
        if lost:
            yield f"{len(lost)} of {len(keys)} acknowledged keys are missing on {where}"


def authorities(fleet):
    stored = fleet.stored("ca.json").get("authorities", [])
    return [x509.load_pem_x509_certificate(each["certificates"].encode()) for each in stored]


def one_ca(clients, running, known, room):
    """``known`` collects the CAs that the store has had, of which there may be ``room``."""
    stored = authorities(clients.fleet)
    known.update(stored)
    if len(known) > room or len(stored) > (2 if clients.fleet.stored("ca.json").get("stage") else 1):
        yield f"the store has had {len(known)} CAs where {room} were asked for, and has {len(stored)}"
    for node, kind in running:
        certificate = served(clients, node, kind)
        if certificate and not any(has_signed(authority, certificate) for authority in stored):
            yield f"{node}'s {kind} serves a certificate under a CA that is not the store's"


def served(clients, node, kind):
    """Under TLS 1.3, a server shows its certificate before it misses the client's."""
    clients.fleet.hosts.require_bridge()
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    address = (clients.fleet.address(node), clients.ports[kind])
    with contextlib.suppress(OSError), context.wrap_socket(socket.create_connection(address, 5)) as connection:
        return x509.load_der_x509_certificate(connection.getpeercert(binary_form=True))
    return None


def has_signed(authority, certificate):
    try:
        certificate.verify_directly_issued_by(authority)
    except (ValueError, InvalidSignature):
        return False
    return True


def serves(clients):
    try:
        yield from clients.faults()
    except ValkeyError as error:
        yield f"the fleet does not serve: {error}"
