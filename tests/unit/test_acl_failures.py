"""Attributing failed logins when the log changes between two looks, which a real server cannot be made to time."""

from ansible_collections.keyfleet.valkey.plugins.module_utils._rotation.failures import Evidence, find_failures


def look(total, *entries):
    fields = ("entry-id", "username", "count", "reason", "client-info")
    log = [[word for pair in zip(fields, (*entry, "addr=a:1 name=")) for word in pair] for entry in entries]
    return Evidence.parse(f"acl_access_denied_auth:{total}", log)


def counts(baseline, latest):
    return [(failure["user"], failure["count"]) for failure in find_failures(baseline, latest, ["app"])]


def test_an_evicted_entry_explains_only_what_was_seen_of_it():
    baseline = look(5, (0, "app", 5, "auth"))
    seen = baseline.followed_by(look(7, (1, "other", 2, "auth")))
    assert counts(baseline, seen.followed_by(look(7))) == []
    assert counts(baseline, seen.followed_by(look(10))) == [(None, 3)]


def test_denied_commands_neither_count_nor_explain():
    assert counts(look(0), look(1, (0, "app", 4, "command"))) == [(None, 1)]


def test_the_log_counts_even_if_the_counter_was_reset():
    assert counts(look(9), look(1, (0, "app", 1, "auth"))) == [("app", 1)]
