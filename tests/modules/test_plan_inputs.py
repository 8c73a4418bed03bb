"""What the plans of rotation and adoption ask of single modules, and what issue_client agrees to issue."""

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes

from tests.support.by_hand import files_under, tls_by_hand
from tests.support.declare import PLANTED
from tests.support.modules import fail, run
from tests.support.pki import NAMES, Party, authority, leaf, pems
from tests.support.playbooks_in_process import NEWEST, Fleet
from tests.support.servers import free_port, wait_until

ROOT, OTHER = authority("root"), authority("other")
USERS = "".join(f"user {name} on >{name} ~* &* +@all\n" for name in ("app", "link", "keyfleet-other"))


def keep(**options):
    return run("valkey_tls_node", names=NAMES, **options)


@pytest.mark.parametrize(("ending", "due"), [("intermediate", True), ("root", False)])
def test_a_leaf_that_ends_with_an_outside_intermediate_is_renewed(work, ending, due):
    root = authority("root", days=(-90, 10 if ending == "root" else 400))
    issuing = authority("issuing", root, days=(-90, 10 if ending == "intermediate" else 400))
    end = min(each.certificate.not_valid_after_utc for each in (root, issuing))
    node = {"path": work / "tls", "trust": root.pem, "chain": issuing.pem, "exact": False, "renew_before_days": 5}
    keep(**node, certificate=ending_at(end, leaf(issuing, csr=keep(**node)["csr"], days=(-80, 10)), issuing))
    assert not keep(**node)["needs_certificate"]
    assert keep(**{**node, "renew_before_days": 30})["needs_certificate"] is due


def ending_at(end, party, issuer):
    """Return the same certificate with exactly this end, as a CA gives that cuts lifetimes to its own."""
    old = party.certificate
    builder = x509.CertificateBuilder(old.issuer, old.subject, old.public_key(), 1, old.not_valid_before_utc, end)
    for extension in old.extensions:
        builder = builder.add_extension(extension.value, extension.critical)
    return Party(builder.sign(issuer.key, hashes.SHA256()), None).pem


def test_each_peer_is_shown_the_staged_certificate(make_server, work):
    ports = [free_port(), free_port()]
    server = make_server(NEWEST, tls_by_hand(work, ROOT, ports[0])).start()
    directives = tls_by_hand(work, ROOT, ports[1])
    (work / f"{ports[1]}.ca").write_text(pems(ROOT, OTHER))
    make_server(NEWEST, directives).start()
    staged = leaf(OTHER)
    keep(path=work / "next", trust=pems(ROOT, OTHER), certificate=staged.pem, key=staged.key_pem())
    options = {**server.login, "peers": [{"host": "127.0.0.1", "port": port} for port in ports]}
    assert [peer["probe"] for peer in run("valkey_info", **options)["peers"]] == [None, None]
    peers = run("valkey_info", **options, probe_dir=work / "next")["peers"]
    assert [(peer["problem"], peer["probe"]["distrust"]) for peer in peers] == [(None, "client"), (None, None)]


def test_links_of_closes_only_peers_and_everyone_spares_only_system_accounts(make_server):
    server = make_server(NEWEST, f"{USERS}repl-diskless-sync no\n").start()

    def connections():
        lines = server.call("CLIENT", "LIST").splitlines()
        return {line.split()[0] for line in lines if " user=default " not in line}

    def closed_by(**options):
        before = connections()
        run("valkey_acl_rotation", **server.login, users=[], disconnect="all", **options)
        return before - connections()

    def watched():
        return run("valkey_info", **server.login, connections=["default"])["watched"]

    clients = [server.client(name, name) for name in ("app", "link", "keyfleet-other")]
    app, link, _system = (f"id={client.execute_command('CLIENT', 'ID')}" for client in clients)
    own = connections()
    make_server(NEWEST, f"replicaof 127.0.0.1 {server.port}\nprimaryuser link\nprimaryauth link\n").start()
    wait_until(lambda: "state=online" in server.call("INFO", "replication"), "the replica")
    assert not watched()
    watch = (
        f"sentinel monitor set 127.0.0.1 {server.port} 1\nsentinel auth-user set link\nsentinel auth-pass set link\n"
    )
    make_server(NEWEST, watch, ["--sentinel"]).start()
    wait_until(lambda: server.call("CLIENT", "LIST").count("name=sentinel-") == 2, "the Sentinel")
    assert watched()

    peers = connections() - own
    assert len(peers) == 3
    for option in ({"everyone": True}, {"links_of": ["link"]}):
        assert "disconnect is not all" in fail("valkey_acl_rotation", **server.login, users=[], **option)["msg"]
    assert closed_by(check=True, everyone=True) == closed_by(links_of=["app"]) == set()
    assert closed_by(links_of=["link"]) == peers
    assert closed_by(everyone=True) & own == {app, link}
    for client in clients:
        client.close()


def test_issue_client_names_only_a_certificate_user_and_needs_the_fleets_ca():
    users = [{"name": "app", "passwords": [PLANTED]}, {"name": "robot", "certificate_only": True}]
    logins = {"acl_users": users, "tls_certificate_user": "cn"}

    def names_in_certificate(user):
        assert fleet.issue_client(**logins, acl_username=user, output_dir=str(fleet.directory / user)) == ""
        subject = x509.load_pem_x509_certificate((fleet.directory / user / "client.crt").read_bytes()).subject
        return [each.value for each in subject.get_attributes_for_oid(x509.NameOID.COMMON_NAME)]

    with Fleet() as fleet:
        assert "There is no CA in" in fleet.new("ab").issue_client()
        run("valkey_tls_pki", path=fleet.store, create=True, name="valkey")
        assert (names_in_certificate("robot"), names_in_certificate("app")) == (["robot"], [])
        assert "Did you mean 'robot'" in fleet.issue_client(**logins, acl_username="robott")
        assert "not a certificate_only user" in fleet.issue_client(**logins, acl_username="app", client_login=True)

        outside = files_under(ROOT)
        assert "describe another CA" in fleet.issue_client(**outside)
        outside["fleet_store"] = str(fleet.directory / "none")
        assert fleet.issue_client(**outside) == ""
        assert [path.name for path in (fleet.directory / "issued").glob("*.crt")] == ["ca.crt"]
        assert "issues nothing through the collection" in fleet.issue_client(**outside, client_hours=1)

        fleet.edit(logins, acl_username="robot")
        fleet["b"].variables["acl_users"] = [{**users[0], "name": "robot"}]
        assert "on some hosts and not on others" in fleet.issue_client()
