"""What the firewall reads on a host. The listings were recorded from ufw 0.36.2 and firewalld 2.3.1."""

import ipaddress
import json
import shutil
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ansible_collections.keyfleet.valkey.plugins.module_utils._errors import FormatError
from ansible_collections.keyfleet.valkey.plugins.module_utils._firewall import others
from ansible_collections.keyfleet.valkey.plugins.module_utils._firewall.installation import Installation
from ansible_collections.keyfleet.valkey.plugins.module_utils._firewall.network import parse_callers
from ansible_collections.keyfleet.valkey.plugins.module_utils._firewall.policy import Policy
from tests.support.advice import advised
from tests.support.declare import accepted, refusal
from tests.support.formats import FORMATS, from_the_future
from tools.collection import ROOT

CASES = json.loads((ROOT / "tests/cases/host_firewalls.json").read_text())
LISTINGS = {name: "\n".join(lines) for name, lines in CASES.items()}
PORTS = [6379, 7000, 7001, 7002, 7150, 7350, 16379, 26379]


def by_ufw(listing):
    return {each.port: each.command for each in others.closed_by_ufw(listing, PORTS)}


def by_firewalld(listing):
    answers = {"--list-all-zones": listing, "--get-default-zone": "public\n"}
    closed = others.closed_by_firewalld(lambda question: answers.get(question, LISTINGS["firewalld-redis"]), PORTS)
    return {each.port: each.command for each in closed}


def test_ufw():
    """The last listing was taken after these commands, all but the first."""
    assert by_ufw("") == by_ufw(LISTINGS["ufw-inactive"]) == {}
    assert list(by_ufw(LISTINGS["ufw-ssh"])) == PORTS
    assert by_ufw(LISTINGS["ufw-mixed"]) == {
        7000: "ufw allow 7000/tcp",
        7001: "ufw allow 7001/tcp",
        7002: "ufw prepend allow 7002/tcp",
        7350: "ufw prepend allow 7350/tcp",
        26379: "ufw allow 26379/tcp",
    }
    assert list(by_ufw(LISTINGS["ufw-followed"])) == [7000]


def test_firewalld():
    """The last listing was taken after the command for 26379."""
    assert by_firewalld("") == {}
    assert list(by_firewalld(LISTINGS["firewalld-stock"])) == PORTS
    closed = by_firewalld(LISTINGS["firewalld-mixed"])
    assert list(closed) == [7000, 7001, 7002, 7350, 26379]
    assert closed[26379] == (
        "firewall-cmd --zone=public --add-port=26379/tcp && firewall-cmd --permanent --zone=public --add-port=26379/tcp"
    )
    assert list(by_firewalld(LISTINGS["firewalld-followed"])) == [7000, 7001, 7002, 7350]


def test_a_rule_counts_for_the_audit_only_if_it_names_a_source():
    assert [port for port in PORTS if others.has_rule_with_source(LISTINGS["iptables-ufw"], port)] == [7150, 16379]
    assert others.has_rule_with_source("ip6 saddr @nodes tcp dport { 22, 16000-17000 } accept", 16379)
    assert not others.has_rule_with_source("ip saddr 192.0.2.1 tcp dport 6379 accept\ntcp dport 16379 accept", 16379)


@given(st.lists(st.sampled_from([word for text in LISTINGS.values() for word in text.split(" ")]) | st.text()))
def test_no_listing_breaks_a_parser(words):
    listing = " ".join(words)
    assert {*by_ufw(listing), *by_firewalld(listing)} <= set(PORTS)
    others.has_rule_with_source(listing, 16379)


@given(st.ip_addresses(), st.booleans())
def test_a_callers_address_is_read_as_the_kernel_prints_it(address, dual_stack):
    def printed(one):
        packed = ipaddress.ip_address(f"::ffff:{one}" if dual_stack and one.version == 4 else one).packed
        return "".join(f"{int.from_bytes(packed[at : at + 4], sys.byteorder):08X}" for at in range(0, len(packed), 4))

    own, plain = ipaddress.ip_address("192.0.2.1"), getattr(address, "ipv4_mapped", None) or address
    rows = [(6379, address, "01"), (6379, own, "01"), (22, address, "01"), (16379, address, "06")]
    table = "".join(f" 0: {printed(own)}:{port:04X} {printed(peer)}:9C40 {state} 0\n" for port, peer, state in rows)
    found = parse_callers(f"sl local_address rem_address st\n{table}", [6379, 16379])
    expected = [] if plain.is_loopback or plain == own else [(6379, [str(plain)])]
    assert [(each.port, each.addresses) for each in found] == expected


def test_the_stored_record_opens_and_a_later_one_is_refused(tmp_path):
    shutil.copy(FORMATS / "1/firewall/firewall.json", tmp_path)
    members = {"node1": ["192.0.2.11", "2001:db8::11"], "node2": ["192.0.2.12"]}
    assert Installation(tmp_path).policy == Policy(members, ["198.51.100.7"], ["192.0.2.128/26"], [16379], [6379])
    from_the_future(tmp_path / "firewall.json")
    with pytest.raises(FormatError):
        Installation(tmp_path)


@pytest.mark.parametrize("variables", [{"firewall_clients": []}, {"firewall_peers": ["192.0.2.1"]}])
def test_networks_are_refused_unless_the_firewall_is_turned_on_or_off(variables):
    assert accepted(**variables, **advised(refusal(**variables), "Set VARIABLE: VALUE")).firewall.enabled
    assert not accepted(**variables, firewall_enabled=False).firewall.enabled
