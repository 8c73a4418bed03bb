"""What the executor adds to every playbook: progress, check mode, the summary, and care with the store."""

import re

import pytest

from ansible_collections.keyfleet.valkey.plugins.module_utils import _apply, _waiting
from ansible_collections.keyfleet.valkey.plugins.plugin_utils._model.actions import OnHost
from ansible_collections.keyfleet.valkey.plugins.plugin_utils._resources.store import ReadSecrets
from tests.support.advice import says
from tests.support.pki import snapshot
from tests.support.playbooks_in_process import Fleet, passed, refused

APP = {"name": "app", "rules": "+@read ~*", "generate_password": True}


@pytest.fixture
def fleet():
    with Fleet() as fleet:
        fleet.edit(acl_users=[APP])
        yield fleet


@pytest.fixture
def starts(fleet, monkeypatch):
    """Return the starts that systemd is asked for. None of them brings the server up."""
    asked = []
    monkeypatch.setattr(fleet.running("a")["a"], "start_service", lambda: asked.append("start"))
    monkeypatch.setattr(_waiting, "PROGRESS_SECONDS", 0.2)
    return asked


def words(lines):
    return " ".join(line.lstrip(" -") for line in lines)


def written(fleet):
    return {path: state for path, state in snapshot(fleet.directory).items() if path.suffix != ".log"}


def test_a_long_wait_shows_its_progress_and_goes_on_without_a_second_restart(fleet, starts):
    class StartsLate(list):
        def append(self, line):
            super().append(line)
            if len(self) == 2:
                fleet["a"].server.start(umask=0o007)

    restart = fleet.start("restart")
    restart.progress = StartsLate()
    assert passed(restart.finish()).changed
    assert (len(restart.progress), starts) == (2, ["start"])
    for line in restart.progress:
        says(line, f"The server at {fleet['a'].server.socket}: waited ... of at most ... s for")
    assert words(restart.summary[:3]) == "Done: a: restart the server"


def test_a_wait_that_was_made_in_parts_ends_after_the_whole_time_and_names_it(fleet, starts):
    restart = fleet.play("restart", fleet_timeout=1)
    says(refused(restart), "waited 1 s for")
    assert 1 <= len(restart.progress) <= 5
    assert (starts, restart.changed) == (["start"], True)


def test_check_mode_shows_an_adoption_and_changes_nothing(fleet):
    server = fleet.add("a").server
    server.call("SET", "key", "kept")
    fleet.edit(server_adopt=True, acl_default_user="unmanaged", server_settings={"maxmemory": "1gb"})
    before = written(fleet), server.call("ACL", "LIST"), server.call("CONFIG", "GET", "maxmemory")
    checked = passed(fleet.check())
    assert checked.changed
    assert "adopt the server" in str(checked.said["Show the plan"])
    after = {each["after_header"]: str(each["after"]) for each in checked.diffs}
    assert "maxmemory" in after["server on a: settings"]
    assert "app" in after["server on a: users"]
    assert "server on a: node" in after
    assert (written(fleet), server.call("ACL", "LIST"), server.call("CONFIG", "GET", "maxmemory")) == before


def test_check_mode_shows_a_pending_restart_and_changes_nothing(fleet):
    host = fleet.running("a")["a"]
    host.call("SET", "key", "kept")
    fleet.edit(server_settings={"databases": 20})
    says("\n".join(passed(fleet.play("site")).summary), "A restart is pending for databases")
    before = written(fleet), host.server.process
    for checked in (fleet.check(server_allow_restart=True), fleet.play("restart", check=True)):
        assert passed(checked).changed
        assert checked.diffs == [{"prepared": "restart the server on a"}]
    assert (written(fleet), host.server.process) == before
    assert host.call("CONFIG", "GET", "databases")[1] == "16"


def test_the_summary_says_what_was_done_on_which_hosts_and_when_a_run_was_partial(fleet):
    fleet.running("abc").edit(server_settings={"maxmemory": "1gb"})
    fleet["c"].variables["server_settings"] = {"hz": 20}
    summary = passed(fleet.play("site")).summary
    assert words(summary[:5]) == "Done: a, b: set directives: maxmemory c: set directives: hz"
    assert summary[5].startswith("Connect with TLS to 127.0.0.1:")

    summary = passed(fleet.play("site", ["a"], lost=["b"])).summary
    says(summary[0], "This was a partial run: b failed or could not be reached; c did not take part.")
    assert summary[1] == "Nothing had to be changed."


@pytest.mark.parametrize("damaged", ["secrets.json", "ca.json"])
def test_no_call_is_built_from_a_store_that_cannot_be_read_after_a_write(fleet, monkeypatch, damaged):
    """Without its passwords, a call would give each user one that nobody knows."""
    host = fleet.running("a")["a"]
    late = {"acl_users": [APP, {**APP, "name": "late"}], "tls_sans": ["late.example.com"]}
    site = fleet.start("site", **late).until("Generate or encrypt passwords")
    (fleet.store / damaged).write_text("{")
    site.until("Read the store")
    before = written(fleet), host.call("ACL", "LIST")
    monkeypatch.setattr(_apply, "call", lambda work, *_options, **_more: pytest.fail(f"{work.__name__} was called"))
    says(refused(site.finish()), f"{damaged} ... damaged")
    assert (written(fleet), host.call("ACL", "LIST")) == before


def test_a_generated_password_in_a_result_is_noticed(fleet, monkeypatch):
    """Every run in this process is searched for secrets. This shows that the search would find one."""
    read = OnHost("Read the passwords", "localhost", False, [ReadSecrets()])
    site = fleet.running("a").inspect()
    site.apply(read).finish()
    monkeypatch.setattr(_apply, "_WITHOUT_PASSWORDS", ("changed", "passwords"))
    with pytest.raises(AssertionError, match=re.escape(fleet.password("app")[:8])):
        site.apply(read).finish()
