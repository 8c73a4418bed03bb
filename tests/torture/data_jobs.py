"""The command that takes a fleet back in time."""

import contextlib
import shutil

from tests.torture import checks
from tests.torture.jobs import Job


class Restore(Job):
    """Whatever was acknowledged before the backup has to come back, and a later key has to go."""

    playbook, rewinds = "restore", True

    @contextlib.contextmanager
    def around(self, clients, taken):
        fleet, backups = clients.fleet, clients.fleet.directory / "backups"
        number = taken[self.playbook] = taken.get(self.playbook, 0) + 1
        earlier, later = f"app:earlier-{number}", f"app:later-{number}"
        shutil.rmtree(backups, ignore_errors=True)
        _write(clients, earlier)
        clients.rewinding = True
        fleet.play("backup", valkey_output_dir=str(backups))
        _write(clients, later)
        (backup,) = backups.glob("[!.]*")
        fleet.variables.update(valkey_backup_from=str(backup), valkey_server_allow_data_loss=True)
        yield
        del fleet.variables["valkey_backup_from"], fleet.variables["valkey_server_allow_data_loss"]
        clients.rewinding = False
        assert checks.eventually(lambda: checks.serves(clients), 30) == []
        missing = clients.missing([earlier, later])
        assert missing == {where: {later} for where in missing}


def _write(clients, key):
    assert checks.eventually(lambda: [] if clients.write(clients.live[0], key) else [key], 30) == []
