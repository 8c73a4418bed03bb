"""What upgrade makes of a unit, of a configuration and of a package's version."""

from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from ansible_collections.keyfleet.valkey.plugins.module_utils._packages.versions import fits
from ansible_collections.keyfleet.valkey.plugins.module_utils._upgrade.scratch import Scratch
from ansible_collections.keyfleet.valkey.plugins.module_utils._upgrade.unit_text import Unit

NEW = Path("/opt/new/bin/valkey-server")
ARGUMENTS = st.lists(
    st.sampled_from(["/etc/valkey/valkey-%i.conf", '--save ""', "$OPTIONS", "--dir /srv/valkey-server"])
)


@given(
    st.sampled_from(["", "-", "/usr/bin/numactl --interleave=all "]),
    st.sampled_from(["/usr/bin/valkey-server", "/opt/valkey-8.1/bin/redis-sentinel", "valkey-server"]),
    ARGUMENTS,
    st.sampled_from([" ", "\\\n", "\\\n# a comment\n"]),
)
def test_only_the_program_of_the_last_command_is_replaced(before, program, arguments, gap):
    earlier = "[Service]\nExecStart=/usr/bin/valkey-server /other.conf\n"
    unit = Unit.parse([earlier, f"[Service]\nExecStart=\nExecStart = {gap.join([before + program, *arguments])}\n#x=y"])
    assert unit.program == Path(program)
    assert Unit.parse([unit.drop_in(NEW, sentinel=False, can_notify=True)]).command == " ".join(
        [f"{before}{NEW}", *arguments]
    )


@given(st.text())
def test_any_unit_is_read(text):
    assert isinstance(Unit.parse([text]).command, str)


def test_a_trial_has_none_of_the_instances_files_ports_or_peers():
    original = """dir /data|port 6379|TLS-PORT 6380|cluster-enabled yes|cluster-config-file /data/nodes.conf
        slaveof 10.0.0.1 6379|aclfile users.acl|pidfile /data/pid|logfile /data/log|unixsocket /data/s|bind 10.0.0.2
        sentinel monitor set 10.0.0.1 6379 2|sentinel known-replica set 10.0.0.3 6379
        sentinel notification-script set /data/page|tls-key-file tls/key|loadmodule /lib/m.so 1|maxmemory 1gb"""
    words = [line.split() for line in original.replace("\n", "|").split("|")]
    assert list(map(" ".join, Scratch(Path("/x"), 1, 2, 3).lines(words, "/data"))) == [
        *("dir /x", "bind 127.0.0.1", "port 0", "unixsocket /x/trial.sock", "tls-port 1", "cluster-port 2"),
        *("aclfile /x/users.acl", "cluster-enabled yes", "sentinel monitor set 127.0.0.1 3 2"),
        *("tls-key-file /data/tls/key", "loadmodule /lib/m.so 1", "maxmemory 1gb"),
    ]


@given(*[st.lists(st.integers(0, 11), min_size=1, max_size=3)] * 2, st.sampled_from(["", "-1", "+dfsg1-3", "~rc1"]))
def test_a_version_fits_by_whole_numbers(version, wanted, suffix):
    text, beginning = (".".join(map(str, each)) for each in (version, wanted))
    assert fits(f"5:{text}{suffix}", beginning) == (version[: len(wanted)] == wanted)
