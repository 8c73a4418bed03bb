"""A host with SELinux's targeted policy, made of files and of stand-ins for its programs. Nothing is enforced.

Labels are real extended attributes, under a name that any account may set.
"""

import os

import pytest

from ansible_collections.keyfleet.valkey.plugins.module_utils import _files
from ansible_collections.keyfleet.valkey.plugins.module_utils._selinux import policy
from tests.support.platforms import Programs

ATTRIBUTE = "user.selinux"
_DEFAULT_TYPE = """
import os, re
def default_type(path):
    rules = [line.split() for line in open(RULES)]
    return next((name for pattern, name in reversed(rules) if re.fullmatch(pattern, path)), "var_t")
"""
_MATCHPATHCON = "print(f'system_u:object_r:{default_type(words[1])}:s0')"
_RESTORECON = f"""
for top, _directories, files in os.walk(words[1]):
    for path in filter(lambda path: path == top or os.path.isfile(path), [top, *(f"{{top}}/{{x}}" for x in files)]):
        os.setxattr(path, "{ATTRIBUTE}", f"system_u:object_r:{{default_type(path)}}:s0\\0".encode())
"""
# As in the releases that do not turn --add into --modify. The policy gives port 7000 to another service.
_SEMANAGE = """
if words[0] == "fcontext":
    print(words[-1], words[3], file=open(RULES, "a"), flush=True)
elif words[1] == "--add" and words[-1] == "7000":
    sys.exit("ValueError: Port tcp/7000 already defined")
elif words[1] == "--delete":
    kept = [line for line in open(PORTS) if f" {words[-1]} " not in line]
    print(*kept, sep="", end="", file=open(PORTS, "w"), flush=True)
else:
    print(f"portcon tcp {words[-1]} system_u:object_r:{words[3]}:s0", file=open(PORTS, "a"), flush=True)
"""


def label(path, name):
    try:
        os.setxattr(path, ATTRIBUTE, f"system_u:object_r:{name}:s0\0".encode())
    except OSError:
        pytest.skip("this file system has no extended attributes")


def type_of(path):
    return os.getxattr(path, ATTRIBUTE).decode().split(":")[2] if ATTRIBUTE in os.listxattr(path) else None


class Selinux:
    def __init__(self, monkeypatch, directory):
        root = directory / "selinux"
        self.switch = root / "sys/fs/selinux/enforce"
        self.ports = root / "var/lib/selinux/targeted/active/ports.local"
        self.aliases = root / "etc/selinux/targeted/contexts/files/file_contexts.subs_dist"
        self.rules = self.aliases.with_name("rules")
        for path in (self.switch, self.ports, self.aliases, self.rules):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.touch()
        monkeypatch.setattr(policy, "_ROOT", root)
        monkeypatch.setattr(_files, "_LABEL", ATTRIBUTE)
        self.programs = Programs(monkeypatch, directory)
        start = f"RULES, PORTS = {str(self.rules)!r}, {str(self.ports)!r}\n{_DEFAULT_TYPE}\n"
        for name, code in {"matchpathcon": _MATCHPATHCON, "restorecon": _RESTORECON, "semanage": _SEMANAGE}.items():
            self.programs.add(name, start + code)

    def confine(self, build, directory):
        """Return a directory with that build's programs, labelled as the package's are."""
        directory.mkdir()
        for name in ("valkey-server", "valkey-cli"):
            (directory / name).write_text(f'#!/bin/sh\nexec {build / name} "$@"\n')
            (directory / name).chmod(0o755)
        label(directory / "valkey-server", "redis_exec_t")
        return directory

    def changes(self):
        """Return the commands that have changed something since this was last asked."""
        return [" ".join(call) for call in self.programs.calls("semanage", "restorecon")]
