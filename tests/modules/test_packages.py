"""What site asks the package manager and makes of the answer. apt is real; dnf and rpm are stand-ins.

No test goes as far as the installation, which the Molecule scenarios do.
"""

import fcntl
import hashlib
import itertools
import shutil
import threading

import pytest

from ansible_collections.keyfleet.valkey.plugins.module_utils._inspection import host
from ansible_collections.keyfleet.valkey.plugins.module_utils._packages import apt_versions
from ansible_collections.keyfleet.valkey.plugins.module_utils._programs import run_program
from tests.support.advice import advised, says
from tests.support.pki import snapshot
from tests.support.platforms import Apt, Programs, pretend
from tests.support.playbooks_in_process import NEWEST, Fleet, passed, refused
from tests.support.servers import BUILDS

VALKEY = {"valkey-server": "8.1.1+dfsg1-3", "valkey-sentinel": "8.1.1+dfsg1-3"}
LIBRARY = {"python3-redis": "6.1.0-2"}
FORMAT = "%{name} %{version}\n"


@pytest.fixture
def fleet(monkeypatch, work):
    """One host without Valkey or a client library."""
    if shutil.which("valkey-server", path="/usr/bin"):
        pytest.skip("this machine has Valkey's package")
    pretend(monkeypatch, work, "Debian 13")
    monkeypatch.setattr(host, "client_library", lambda: None)
    with Fleet() as made:
        yield made.new("a", server_install=True, server_bin_dir="/usr/bin")


@pytest.fixture
def apt(monkeypatch, work):
    if not shutil.which("apt-get"):
        pytest.skip("this machine has no apt")
    made = Apt(monkeypatch, work)
    yield made
    made.stop_mirror()


def installs(fleet, **options):
    """Return the packages that the plan names."""
    lines = fleet.start("site", **options).until("Show the plan").said["Show the plan"]
    return "".join(line.removeprefix("  install ") for line in lines if line.startswith("  install "))


def lack_cryptography(monkeypatch):
    describe = host.describe_host
    target = "ansible_collections.keyfleet.valkey.plugins.module_utils._inspection.task.describe_host"
    monkeypatch.setattr(target, lambda *arguments: {**describe(*arguments), "cryptography": False})


def test_the_library_comes_along_only_where_it_is_on_offer(fleet, apt):
    apt.add_source("main", VALKEY)
    assert installs(fleet) == "valkey-server"
    apt.add_source("more", LIBRARY)
    assert installs(fleet) == "python3-redis, valkey-server"


@pytest.mark.parametrize("local", [False, True])
def test_check_mode_predicts_from_new_lists_and_leaves_apt_as_it_is(fleet, apt, local):
    apt.add_source("main", {**VALKEY, **LIBRARY}, local=local)
    before = snapshot(apt.root)
    assert installs(fleet, check=True) == "python3-redis, valkey-server"
    assert snapshot(apt.root) == before
    assert installs(fleet) == "python3-redis, valkey-server"
    assert (apt.root / "hook-ran").exists()


@pytest.mark.parametrize("check", [False, True])
def test_debian_12_is_sent_to_backports(fleet, apt, monkeypatch, work, check):
    pretend(monkeypatch, work, "Debian 12")
    apt.add_source("bookworm", LIBRARY)
    before = snapshot(fleet.directory)
    message = refused(fleet.play("site", check=check))
    says(message, "a: apt offers no valkey-server")
    assert snapshot(fleet.directory) == before
    apt.add_source(says(message, "Add VALUE, which has"), {"valkey-server": "8.0.1+dfsg1-1~bpo12+1"}, backports=True)
    assert installs(fleet, check=check) == "python3-redis, valkey-server"


def test_ubuntu_24_04_needs_universe_and_both_ways_out_work(fleet, apt, monkeypatch, work):
    pretend(monkeypatch, work, "Ubuntu 24.04")
    apt.add_source("main", LIBRARY)
    message = refused(fleet.play("site"))
    says(message, "apt offers no valkey-server, and 7.2 or later is needed ... universe on Ubuntu 24.04")
    assert not fleet.store.exists()
    apt.add_source("universe", {"valkey-server": "7.2.13+dfsg1-0ubuntu0.1"})
    assert installs(fleet).endswith("valkey-server")
    own = {**advised(message, "set VARIABLE: VALUE"), **advised(message, "and VARIABLE.", str(BUILDS / NEWEST / "bin"))}
    asked = apt.mirror.requests
    passed(fleet.play("site", **own))
    assert apt.mirror.requests == asked


def test_logins_by_certificate_are_refused_by_the_version_on_offer(fleet, apt):
    apt.add_source("main", VALKEY)
    needed = says(
        fleet.site(tls_certificate_user="CN"), "needs Valkey VALUE, and this is Valkey 8.1.1. Declare a later one"
    )
    assert needed == "9.0"
    apt.add_source("later", dict.fromkeys(VALKEY, f"{needed}.0-1"))
    assert installs(fleet, tls_certificate_user="CN") == "valkey-server"


def test_a_new_host_gets_the_newest_package_that_fits_the_declared_version(fleet, apt):
    for version in ("8.1.1-3", "1:8.1.4-1", "1:8.10.0-1", "1:9.0.3-1"):
        apt.add_source(version.replace(":", ""), {"valkey-server": version})
    chosen = {"8.1": "1:8.1.4-1", "8.1.1": "8.1.1-3", "8": "1:8.10.0-1", "1:8.1.4-1": "1:8.1.4-1"}
    for wanted, version in chosen.items():
        assert installs(fleet, server_version=wanted) == f"valkey-server={version}"
    says(fleet.site(server_version="8.1", tls_certificate_user="CN"), "this is Valkey 8.1.4")
    offered = says(fleet.site(server_version="8.2"), "No package of Valkey 8.2 is on offer, only VALUE ... to one of")
    assert installs(fleet, server_version=offered, check=True) == "valkey-server=1:9.0.3-1"


@pytest.mark.parametrize("check", [False, True])
def test_a_version_is_unpacked_with_all_that_it_needs_and_not_installed(apt, work, check):
    (source := work / "debs").mkdir()
    depends = {"valkey-server": "Depends: valkey-tools (= {})\n", "valkey-tools": "Depends: libnew\n", "libnew": ""}
    stanzas = []
    for name, version in itertools.product(depends, ["8.1.1-1", "9.0.3-1"]):
        (root := work / f"{name}_{version}" / "DEBIAN").mkdir(parents=True, mode=0o755)
        control = f"Package: {name}\nVersion: {version}\nArchitecture: all\n{depends[name].format(version)}"
        (root / "control").write_text(f"{control}Maintainer: none\nDescription: none\n")
        (root.parent / name).write_text(version)
        archive = source / f"{root.parent.name}.deb"
        assert not run_program("dpkg-deb", "--build", str(root.parent), str(archive)).failure
        digest = hashlib.sha256(archive.read_bytes()).hexdigest()
        stanzas.append(f"{control}Filename: ./{archive.name}\nSize: {archive.stat().st_size}\nSHA256: {digest}\n")
    (source / "Packages").write_text("\n".join(stanzas))
    (apt.root / "etc/apt/sources.list.d/debs.list").write_text(f"deb [trusted=yes] file:{source} ./\n")
    before = snapshot(apt.root)
    choice = apt_versions.choose(["valkey-server"], [], "8", check)
    assert (choice.packages, choice.is_installed) == (["valkey-server=8.1.1-1", "valkey-tools=8.1.1-1"], False)
    (unpacked := work / "unpacked").mkdir()
    apt_versions.unpack(choice.packages, unpacked, check)
    assert [(unpacked / name).read_text() for name in depends] == ["8.1.1-1", "8.1.1-1", "9.0.3-1"]
    assert (snapshot(apt.root) == before, (apt.root / "status").read_text()) == (check, "")


def test_an_old_cryptography_is_refused(fleet, apt, monkeypatch):
    lack_cryptography(monkeypatch)
    apt.add_source("main", {**VALKEY, "python3-cryptography": "3.4.8-1ubuntu2"})
    says(fleet.site(), "would install python3-cryptography 3.4.8, and 36 or later is needed. Enable a repository")
    apt.add_source("later", {"python3-cryptography": "36.0.0-1"})
    assert installs(fleet) == "python3-cryptography, valkey-server"


def test_an_old_build_is_refused_although_it_is_stopped(fleet, work):
    (work / "valkey-server").write_text("#!/bin/sh\necho Redis server v=6.2.6 sha=00000000:0\n")
    (work / "valkey-server").chmod(0o755)
    (directory := fleet.directory / "bin").symlink_to(work)
    message = refused(fleet.check(server_install=False, server_bin_dir=str(directory)))
    says(message, "is Redis 6.2.6 ... Upgrade it")
    passed(fleet.check(server_install=False, server_bin_dir=str(BUILDS / NEWEST / "bin")))


def test_a_host_that_has_the_packages_contacts_no_mirror(fleet, apt):
    apt.add_source("main", {**VALKEY, **LIBRARY})
    apt.has_installed(VALKEY)
    assert (installs(fleet), apt.mirror.requests) == ("", 0)


def test_a_mirror_that_is_down_matters_only_if_nothing_else_has_the_package(fleet, apt):
    apt.add_source("main", VALKEY)
    apt.stop_mirror()
    says(fleet.site(), "apt offers no valkey-server ... fix that first. apt-get failed ... Failed to fetch")
    apt.add_source("disk", VALKEY, local=True)
    assert installs(fleet) == "valkey-server"


def test_the_old_lists_answer_while_the_mirror_is_down(fleet, apt):
    apt.add_source("main", {**VALKEY, **LIBRARY})
    assert installs(fleet) == "python3-redis, valkey-server"
    apt.stop_mirror()
    assert [installs(fleet, check=check) for check in (True, False)] == ["valkey-server"] * 2


def test_another_update_is_waited_for(fleet, apt):
    apt.add_source("main", VALKEY)
    lock = (apt.lists / "lock").open("w")
    fcntl.lockf(lock, fcntl.LOCK_EX)
    run = fleet.inspect()
    threading.Timer(1, lock.close).start()
    assert "  install valkey-server" in run.until("Show the plan").said["Show the plan"]


def test_the_red_hat_family_needs_only_its_base_repositories(fleet, monkeypatch, work):
    pretend(monkeypatch, work, "Rocky 9")
    lack_cryptography(monkeypatch)
    programs = Programs(monkeypatch, work)
    programs.add("rpm", "print(*(f'package {name} is not installed' for name in words[3:]), sep='\\n'); sys.exit(3)")
    programs.add("dnf", "print('python3-cryptography 36.0.1\\n')")
    says(fleet.site(), "dnf offers no valkey ... Enable a repository that has it, such as AppStream")
    names = ["python3-cryptography", "valkey", "python3-redis"]
    assert programs.calls("rpm", "dnf") == [
        ["rpm", "--query", "--queryformat", FORMAT, *names],
        ["dnf", "--quiet", "repoquery", "--latest-limit=1", "--queryformat", FORMAT, *names],
    ]
    programs.add("dnf", "print('python3-cryptography 36.0.1\\n\\nvalkey 8.0.4\\n')")
    assert installs(fleet) == "python3-cryptography, valkey"
    programs.add("rpm", "print('python3-cryptography 36.0.1\\nvalkey 8.0.4')")
    programs.calls()
    assert (installs(fleet), programs.calls("dnf")) == ("", [])


def test_a_failure_shows_no_login_of_a_repository(monkeypatch, work):
    Programs(monkeypatch, work).add("dnf", "sys.exit('Curl error for https://me:canary@mirror.invalid/repodata')")
    assert run_program("dnf").failure == "dnf failed: Curl error for https://mirror.invalid/repodata."
