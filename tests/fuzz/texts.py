"""Targets for the parsers of rules, ACL files and configuration. Each takes the input and a directory of its own."""

import contextlib

from ansible_collections.keyfleet.valkey.plugins.module_utils._acl import aclfile, lines
from ansible_collections.keyfleet.valkey.plugins.module_utils._acl.declared import parse_user
from ansible_collections.keyfleet.valkey.plugins.module_utils._acl.user import is_loadable, parse_words, split_line
from ansible_collections.keyfleet.valkey.plugins.module_utils._config import declared, document, stored, syntax, values
from ansible_collections.keyfleet.valkey.plugins.module_utils._errors import KeyfleetError
from ansible_collections.keyfleet.valkey.plugins.module_utils._sentinel import stored as sentinel

APP = parse_user({"name": "app", "rules": "~a:* +get (&b +publish)", "passwords": ["secret"]}).wanted

RULES = [b"~a:* %R~b &c +@read -keys +config|get db=0,1", b"allkeys allchannels +@all -@admin (~a +get) (%W~b -@all )"]
ACL_FILES = [b"user default off ~* &* +@all\nuser app on >secret ~a +get (~b +set)\r\n\nuser b on nopass reset -@all"]
CONFIGURATIONS = [
    b'# a\nport 6379\nsave 60 1\nsave ""\nrequirepass "a\\x41 \'b"\r\nuser app on ">a b" ~* +get\nmaxmemory 1gb',
    b"include extra/*.conf\ndir extra\ninclude one.conf\naclfile users.acl\nclient-output-buffer-limit slave 1 1 1\n",
]
SETTINGS = [
    b"maxmemory 1gb\nsave 60 1 300 10\nhz 10\nunixsocketperm 770\nappendonly yes\nrepl-backlog-size 1mb\n",
    b"latency-tracking-info-percentiles 50 00 99.9\nmaxmemory-clients 10%\noom-score-adj-values 0 200 800\n",
    b"client-output-buffer-limit pubsub 32mb 8mb 60\nnotify-keyspace-events KEA\ntls-protocols 'TLSv1.2 TLSv1.3'\n",
]
SENTINEL_FILES = [
    b"sentinel monitor mymaster 127.0.0.1 6379 2\nsentinel myid abc\nsentinel config-epoch mymaster 0\n"
    b"sentinel announce-ip a\nuser default on nopass ~* +@all\nsentinel monitor b ::1 6380 1\n"
]


def rules(data, work):
    """Rules that are accepted mean the same when read back from the line that is written for them."""
    text = syntax.decode(data)
    user = parse_user({"name": "app", "nopass": True, "allow_admin": True, "rules": text}).wanted
    assert parse_words(user.words()) == user
    assert is_loadable(user.words())
    parse_user({"name": text.partition(" ")[0], "passwords": text, "rules": text, "can": text})


def acl_file(data, work):
    """An edit gives its user, and leaves every other one as it was."""
    path = work / "users.acl"
    path.write_bytes(data)
    before = aclfile.read_users(path)
    for _name, words in filter(None, map(split_line, aclfile.split_content(data, path))):
        is_loadable(words)
    aclfile.write_users(path, {"app": APP})
    assert aclfile.read_users(path) == {**before, "app": APP}
    aclfile.strip_hashes(path, APP.hashes, spared="default", check_mode=False)
    assert not aclfile.read_users(path)["app"].hashes


def configuration(data, work):
    """Words survive quoting, and an edit takes effect and is not needed twice."""
    found = _load(data, work)
    for entry in found.entries:
        assert syntax.split_arguments(syntax.join_arguments(entry.arguments)) == entry.arguments
    lines.next_default(found)

    def edit(before):
        edits = [stored.edit_for(before, "save", "5 5"), stored.edit_for(before, "port", None)]
        return document.parse(before.path, document.render(before, [*edits, lines.edit_for("app", APP.words())]))

    after = edit(found)
    assert stored.effective(after.entries)["save"] == "5 5"
    assert not after.named("port")
    assert ("app", APP.words()) in lines.definitions(after)
    assert edit(after).content == after.content


def settings(data, work):
    """Any stored value can be compared, and a declared one is satisfied by the lines that are written for it."""
    path = work / "valkey.conf"
    for name, value in stored.effective(document.parse_lines(path, data)).items():
        with contextlib.suppress(KeyfleetError):
            for known, wanted in declared.parse_settings({name: value}).items():
                values.satisfies_live(known, value, wanted)
    for name, value in declared.parse_content(syntax.decode(data)).items():
        text = "\n".join(map(syntax.join_arguments, stored.lines_for(name, value)))
        assert values.satisfies(name, stored.effective(document.parse_lines(path, text.encode()))[name], value)


def sentinel_file(data, work):
    found = _load(data, work)
    for name, address in sentinel.primaries(found).items():
        str(address)
        sentinel.watch_values(found, name)
    edits = [sentinel.drop_stock_monitor(), document.Edit(sentinel.is_open_default, [])]
    found = document.parse(found.path, document.render(found, edits))
    after = document.parse(found.path, document.render(found, [sentinel.own_edit("announce-ip", "b")]))
    assert sentinel.own_values(after)["announce-ip"] == "b"
    assert sentinel.STOCK_NAME not in sentinel.primaries(after)


def _load(data, work):
    path, extra = work / "valkey.conf", work / "extra"
    for entry in document.parse_lines(path, data):
        named = entry.arguments if stored.canonical(entry.name) in ("include", "dir", "aclfile") else []
        if any(word.startswith("/") or ".." in word for word in named):
            raise KeyfleetError("This input names a path outside the target's directory. It is left out.")
    if not extra.exists():
        extra.mkdir()
        (extra / "one.conf").write_text("hz 20\nsave 1 1\n")
        (extra / "loop").write_text("include extra/loop\n")
        (extra / "users.acl").write_bytes(ACL_FILES[0])
    path.write_bytes(data)
    return document.load(path)
