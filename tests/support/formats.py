"""A working copy of the files in tests/formats/1. The README there says what they are."""

import json
import re
import shutil
from pathlib import Path

from tests.support.modules import run
from tests.support.playbooks_in_process import ACCOUNT
from tests.support.servers import BUILDS, VERSIONS, free_port
from tools.collection import ROOT

FORMATS = ROOT / "tests/formats"

_MADE_IN = "/var/tmp/kf-format-1"
_PORTS = re.compile(r"\b463(79|80|81|82)\b")
_PRIVATE = ("ca.json", "secrets.json", "node.json", "overlaps.json", "hand-back.json", "operator.*", "*.key")
# The last pattern that matches counts.
_MODES = {"*": 0o644, **dict.fromkeys(_PRIVATE, 0o600), "valkey/*": 0o640, "cli": 0o700, "keyfleet-cli": 0o755}


class Copy:
    def __init__(self, directory, version=VERSIONS[-1]):
        self.directory, self.node, self._ports = directory, directory / "node", {}
        shutil.copytree(FORMATS / "1", directory, symlinks=True, dirs_exist_ok=True)
        for path in sorted(directory.rglob("*")):
            if not path.is_symlink():
                self._restore(path)
        expected = json.loads((directory / "expected.json").read_text())
        self.stores, self.instances, self.certificates = map(expected.get, ("stores", "instances", "certificates"))
        self.passphrases = {name: store.pop("passphrases") for name, store in self.stores.items()}
        (self.node / "usr/bin").symlink_to(BUILDS / version / "bin")
        for options in (instance["node_options"] for instance in self.instances.values()):
            options.update(owner=ACCOUNT["server_user"], group=ACCOUNT["server_group"])
            for place in (
                options["data_dir"],
                *(Path(options[key]).parent for key in ("log_file", "login_unix_socket")),
            ):
                Path(place).mkdir(parents=True, exist_ok=True)

    def _restore(self, path):
        if path.is_dir():
            private = path.parent.name == "stores" or path.match("keyfleet/*/*")
            path.chmod(0o700 if private else 0o755)
            return
        path.chmod([mode for pattern, mode in _MODES.items() if path.match(pattern)][-1])
        if path.suffix == ".rdb":
            return
        text = _PORTS.sub(lambda port: self._ports.setdefault(port[0], str(free_port())), path.read_text())
        path.write_text(text.replace(_MADE_IN, str(self.directory)))
        if path.name == "gitignore":
            path.rename(path.with_name(".gitignore"))

    def pki_options(self, store):
        return {"path": self.directory / "stores" / store, **self.passphrases[store]}

    def secret_options(self, store):
        return {key: value for key, value in self.pki_options(store).items() if key != "ca_passphrase"}

    def pki(self, store, **options):
        return run("valkey_tls_pki", **self.pki_options(store), **options)

    def secret(self, store, **options):
        return run("valkey_secret", **self.secret_options(store), **options)


def losses(before, after, place=""):
    """Return where ``after`` lacks or alters something of ``before``. A later release may return more."""
    if isinstance(before, dict) and isinstance(after, dict):
        pairs = [(key, value, after.get(key, ...)) for key, value in before.items()]
    elif isinstance(before, list) and isinstance(after, list) and len(before) == len(after):
        pairs = zip(range(len(before)), before, after)
    else:
        return [] if before == after else [place]
    return [loss for key, old, new in pairs for loss in losses(old, new, f"{place}/{key}")]


def from_the_future(path):
    """Give a file a format that no release knows."""
    path.write_text(json.dumps({**json.loads(path.read_text()), "format": 999}))
