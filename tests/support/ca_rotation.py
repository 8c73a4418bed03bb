"""What the cluster and the Sentinel set both have to show about rotating the CA."""

import shutil

import pytest
from valkey.exceptions import ConnectionError as Refused

from tests.support.certificates import assert_under
from tests.support.rotation import history
from tests.support.traffic import Traffic


def rotate_ca(fleet, step, *arguments, **options):
    return fleet.play("rotate_ca", *arguments, valkey_step=step, **options)


def rotate_under_traffic(fleet, nodes, write, ports, between=lambda: None):
    """Rotate under a client that keeps opening connections, and gets new files when it is told to."""
    old = {
        name: shutil.copy(fleet.bundle / name, fleet.directory / f"old-{name}") for name in ("client.crt", "client.key")
    }
    before = history(fleet, nodes)
    with Traffic(write, fleet.password("app")) as traffic:
        traffic.await_writes()
        assert "Every node trusts both CAs" in rotate_ca(fleet, "add").text
        fleet.move_client()
        rotate_ca(fleet, "switch")
        between()
        removed = rotate_ca(fleet, "remove").text
        traffic.await_writes()
    assert traffic.errors == []
    assert history(fleet, nodes) == before
    assert f"Still under the old CA: 'client' in {fleet.directory}/client on" in removed
    assert (fleet.store / "ca.crt").read_text().count("BEGIN") == 1
    for node in nodes:
        for port in ports:
            assert_under(fleet, node, fleet.store / "ca.crt", port=port)
            with pytest.raises(Refused, match=r"(?i)unknown.ca|closed|reset|EOF"):
                fleet.call(
                    node,
                    "app",
                    traffic.password,
                    "PING",
                    port=port,
                    ssl_certfile=old["client.crt"],
                    ssl_keyfile=old["client.key"],
                )
