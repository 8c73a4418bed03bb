"""Faults of a node's files and of the store."""

import shutil

from tests.torture.faults.base import Fault


class Full(Fault):
    reach = 0.4

    @property
    def disk(self):
        return self.campaign.rig.disks[self.node]

    def strike(self):
        self.disk.fill()

    def heal(self):
        self.disk.free()


class ReadOnly(Full):
    def strike(self):
        self.disk.remount("ro")

    def heal(self):
        self.disk.remount("rw")


class OnTheStore:
    """Only the step add writes to the store at its end too."""

    def __init__(self, campaign, job, chance):
        super().__init__(campaign, job, chance)
        self.node = self.detail = "store"
        if job.variables.get("valkey_step") != "add":
            self.point = 0


class StoreFull(OnTheStore, Full):
    pass


class StoreReadOnly(OnTheStore, ReadOnly):
    pass


class Truncate(Fault):
    """The next run that reads the file has to say what to do, and leave it alone. The healing is that advice."""

    def strike(self):
        own = {"rotate_password": "secrets.json", "rotate_ca": "ca.json"}
        self._file = self.fleet.store / own.get(self.job.playbook, self.chance.choice(sorted(own.values())))
        shutil.copy(self._file, self.fleet.backup(self._file.name))
        # The last byte is a line break, without which the file is whole.
        self._rest = self._file.read_bytes()[: int(self.chance.random() * (self._file.stat().st_size - 1))]
        self._file.write_bytes(self._rest)
        self.detail = f"{self._file.name} to {len(self._rest)} bytes"

    def ended(self, result):
        refusal = result if result.code else self.campaign.start("site").finish()
        if f"{self._file.name} is damaged" not in refusal.text or "Restore it" not in refusal.text:
            self.campaign.complain(f"a run did not name the damaged {self._file.name}: {refusal.errors}")
        if self._file.read_bytes() != self._rest:
            self.campaign.complain(f"a run replaced the damaged {self._file.name}")
        return super().ended(result)

    def heal(self):
        backup = self.fleet.backup(self._file.name)
        self._file.write_bytes(backup.read_bytes())
        backup.unlink()
