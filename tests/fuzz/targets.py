"""Every target, and the property that they share: any input gives a result or a message for users."""

import contextlib
import re
from collections.abc import Callable
from dataclasses import dataclass
from unittest import mock

from cryptography.hazmat.primitives.kdf.scrypt import Scrypt

from ansible_collections.keyfleet.valkey.plugins.module_utils._entry import explain
from ansible_collections.keyfleet.valkey.plugins.module_utils._errors import KeyfleetError
from ansible_collections.keyfleet.valkey.plugins.module_utils._store import sealing
from tests.fuzz import records, texts
from tests.fuzz.mutation import mutate_json, mutate_text


@dataclass(frozen=True)
class Target:
    use: Callable
    seeds: Callable
    """Given the target's directory, yields sound inputs and leaves there what the target needs."""
    mutate: Callable = mutate_json

    def run(self, data, work):
        """Return the message that an input is refused with, or None."""
        try:
            self.use(data, work)
        except (KeyfleetError, OSError) as error:
            message = explain(error)
        else:
            return None
        # What is wrong, and then what to do.
        assert re.search(r"(?s)[.?] .*[.?]$|; .*\.$", message), message
        assert "please report it" not in message, message
        return message


TARGETS = {
    "rules": Target(texts.rules, lambda work: texts.RULES, mutate_text),
    "acl-file": Target(texts.acl_file, lambda work: texts.ACL_FILES, mutate_text),
    "configuration": Target(texts.configuration, lambda work: texts.CONFIGURATIONS, mutate_text),
    "settings": Target(texts.settings, lambda work: texts.SETTINGS, mutate_text),
    "sentinel-file": Target(texts.sentinel_file, lambda work: texts.SENTINEL_FILES, mutate_text),
    "ca": Target(records.authorities, records.authority_seeds),
    "secrets": Target(records.secrets, records.secret_seeds),
    "clients": Target(records.clients, records.client_seeds),
    "manifest": Target(records.manifests, records.manifest_seeds),
    "node": Target(records.node, records.node_seeds),
    "revoked": Target(records.revoked, records.revocation_seeds),
    "small-records": Target(records.small_records, records.overlap_seeds),
}


@contextlib.contextmanager
def quickly():
    """Take the cost out of scrypt, which each changed salt would pay, and do not wait for the disk."""
    cheap = mock.patch.object(sealing.scrypt, "Scrypt", lambda **costs: Scrypt(**{**costs, "n": 2}))
    uncached = mock.patch.object(sealing, "_derive", sealing._derive.__wrapped__)
    with cheap, uncached, mock.patch("os.fsync", _do_nothing):
        yield


def _do_nothing(descriptor):
    """Unlike a mock, this keeps no record of its calls."""
