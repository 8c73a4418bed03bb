"""A customer's own PKI as files, for an inventory to name."""

import uuid
from pathlib import Path

from tests.support import pki


class Issued:
    """A ``party`` whose ``cert`` and ``key`` are paths. A CA can issue more."""

    def __init__(self, directory, party):
        self.party, self.pem, self.directory = party, party.pem, Path(directory, uuid.uuid4().hex[:8])
        self.cert, self.key = self.directory / "cert.pem", self.directory / "key.pem"
        party.save(self.cert, self.key)

    def authority(self, name, **options):
        return Issued(self.directory, pki.authority(name, self.party, **options))

    def leaf(self, *names, **options):
        return Issued(
            self.directory, pki.leaf(self.party, pki.named("customer"), names, **{"days": (-1, 400), **options})
        )


def root(directory, name):
    return Issued(directory, pki.authority(name))
