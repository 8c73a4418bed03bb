"""The campaign's checks can fail."""

from collections import Counter

from tests.support.servers import wait_until
from tests.torture.clients import NODES

FOREIGN = "tls-cert-file /etc/valkey/client.crt tls-key-file /etc/valkey/client.key"


def test_each_check_notices_a_fleet_that_is_broken_on_purpose(campaign, monkeypatch):
    monkeypatch.setattr(campaign, "totals", Counter())
    campaign.provide("built")
    fleet, clients = campaign.fleet, campaign.clients
    primary = clients.primary(NODES[0])
    first, second = (node for node in NODES if node != primary)
    with campaign.traffic() as traffic:
        wait_until(lambda: traffic.acknowledged, "a write")
        assert list(campaign.complaints(finished=True)) == []
        fleet.cli(first, "--sentinel acl setuser app resetpass")
        wait_until(lambda: clients.refusals, "a refusal")

    fleet.cli(primary, f"del {campaign.keys[0]}")
    fleet.cli(primary, "acl setuser default on nopass")
    fleet.cli(primary, "config set tls-auth-clients no protected-mode no")
    fleet.shell(primary, "echo 'user broken +nothing' >>/etc/valkey/users.acl")
    fleet.cli(first, "config set primaryauth canary-not-the-password")
    fleet.cli(first, "client kill type master")
    fleet.shell(first, "sed -i '/^user app /d' /etc/valkey/users.acl; echo nonsense >>/etc/valkey/sentinel.conf")
    wait_until(lambda: "keyfleet-replication" in fleet.denials(primary), "a refused link")
    for name in ("client.crt", "client.key"):
        fleet.shell(second, f"cat >/etc/valkey/{name}", stdin=(campaign.foreign / name).read_text())
    fleet.cli(second, f"config set {FOREIGN}")
    fleet.shell(second, "systemctl stop valkey-sentinel")

    found = "\n".join([*campaign.complaints(finished=True, patience=1), *campaign.drift()])
    expected = [
        f"acknowledged keys are missing on {primary}",
        f"{first}'s sentinel refused the application",
        f"{first}'s sentinel refuses password of app",
        f"{primary}'s server refused a link: keyfleet-replication",
        f"{primary}'s server lets in a client without a password",
        f"{primary}'s server lets in default",
        f"{primary}'s server lets in a client without a certificate",
        f"{primary}'s server lets in a certificate under a foreign CA",
        f"{second}'s server serves a certificate under a CA that is not the store's",
        f"{first}'s server has no trust with {fleet.address(second)}:6379",
        f"{primary}'s server would not start",
        f"{first}'s sentinel would not start",
        f"{first}'s server after a start from its files, would refuse password of app",
        f"{second}'s sentinel is not running",
        "the fleet does not serve",
        "site ended with",
    ]
    assert [text for text in expected if text not in found] == [], found


def test_the_clusters_checks_notice_a_lost_key_and_a_node_in_no_shard(campaign, monkeypatch):
    monkeypatch.setattr(campaign, "totals", Counter())
    campaign.provide("cluster")
    fleet, clients = campaign.fleet, campaign.clients
    with campaign.traffic() as traffic:
        traffic.await_writes()
        assert list(campaign.complaints(finished=True)) == []
    shards = [hosts for _slots, hosts in clients.shards(NODES[0])]
    for primary, _replica in shards:
        fleet.cli(primary, "flushall")
    assert "keys are missing on the cluster" in str(list(campaign.complaints(finished=True, patience=1)))
    fleet.cli(shards[0][1], "cluster reset")
    assert list(clients.faults()) == ["the members disagree on the shards"]
