"""A Molecule scenario's hosts: playbooks run against them, and real clients judge them from outside."""

import hashlib
import json
import os
import re
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import yaml

from tests.support.playbook import BEFORE_2_19
from tests.support.servers import CommandError, raw_client, wait_until
from tools.collection import COLLECTIONS, ROOT
from tools.engine import engine
from tools.hosts import Hosts

BIN = Path(sys.executable).parent
CALLBACKS = Path(__file__).with_name("callbacks")
# Every password and passphrase that a test declares starts like this.
CANARY = "canary"

# valkey-py loads the system's CAs for each connection, which takes longer than all else that a test client does.
os.environ["SSL_CERT_FILE"] = os.devnull


@dataclass
class Run:
    code: int
    output: str

    @property
    def changed(self):
        """The hosts that reported a change."""
        return {host for host, count in re.findall(r"^(\S+) +: ok=\d+ +changed=(\d+)", self.output, re.M) if int(count)}

    @property
    def steps(self):
        """What site said that it would do, on any host."""
        shown = re.search(r"^TASK \[\S+ : Show the plan.*?(?=^TASK)", self.output, re.M | re.S)
        return set(re.findall(r'^ {8}"  (.*)",?$', shown[0], re.M)) if shown else set()

    @property
    def text(self):
        """The output without the line breaks that its layout adds."""
        return " ".join(self.output.split())

    @property
    def failure(self):
        """The message of the first task that failed."""
        pattern = r"^fatal: .*?^\}" if BEFORE_2_19 else r"^\[ERROR\].*?(?=^Origin:)"
        return " ".join(re.search(pattern, self.output, re.M | re.S)[0].split())

    @property
    def errors(self):
        """The first few errors, as they were printed."""
        pattern = r'^(?:ERROR!|fatal:| {4}"msg":).*' if BEFORE_2_19 else r"^\[ERROR\].*(?:\n[^\n]+)*"
        return "\n".join(re.findall(pattern, self.output, re.M)[: 9 if BEFORE_2_19 else 3])

    def executions(self, address):
        """How many modules ran on a host."""
        return len(re.findall(rf"^<{re.escape(address)}> SSH: EXEC .*python", self.output, re.M))


class Fleet:
    def __init__(self, scenario):
        self.hosts = Hosts(scenario)
        self.directory = self.hosts.directory
        self.store = self.directory / ".valkey" / "valkey"
        self.inventory = ROOT / "molecule" / scenario / "inventory.yml"
        self.bundle = self.directory / "client"
        self.variables = {}
        """Group variables for every later run, over the scenario's inventory."""
        self.members = {}
        """Hosts to add to the group in every later run, with their variables."""
        self.secrets = {"PRIVATE KEY"}
        self._payloads = tempfile.TemporaryDirectory()
        if self.store.exists():
            self.play("issue_client", valkey_output_dir=str(self.bundle))

    def move_client(self):
        """Give the tests' client new files in a new directory, so that no connection meets half of them."""
        bundle = Path(tempfile.mkdtemp(prefix="client-", dir=self.directory))
        self.play("issue_client", valkey_output_dir=str(bundle))
        self.bundle = bundle

    def address(self, host):
        return self.hosts.address(host)

    def play(self, playbook, *arguments, code=0, **options):
        """Run a playbook with -vvv --diff, and fail if it ends otherwise than expected or prints a secret."""
        done = subprocess.run(**self.command(playbook, *arguments, **options), stdout=subprocess.PIPE, timeout=600)
        log = self.directory / "last.log"
        log.write_text(done.stdout)
        result = Run(done.returncode, done.stdout)
        assert result.code == code, f"{playbook} ended with {result.code}; see {log}\n{result.errors[:3000]}"
        self.assert_discreet(result, log)
        return result

    def command(self, playbook, *arguments, hosts=None, collections=COLLECTIONS, **variables):
        """Write a run's variables, and return the options for subprocess that start it."""
        overrides = self.directory / "overrides.yml"
        group = {"hosts": {**self.members, **(hosts or {})}, "vars": {**self.variables, **variables}}
        overrides.write_text(yaml.safe_dump({"valkey": group}))
        self._learn_secrets(re.findall(rf"{CANARY}[\w-]+", json.dumps(group) + self.inventory.read_text()))
        name = playbook if isinstance(playbook, Path) else f"keyfleet.valkey.{playbook}"
        inventories = [f"--inventory={path}" for path in (self.hosts.inventory, self.inventory, overrides)]
        environment = {key: value for key, value in os.environ.items() if not key.startswith("ANSIBLE_")}
        # With these two, a task's header shows its options as they were evaluated.
        environment.update(ANSIBLE_DISPLAY_ARGS_TO_STDOUT="true", ANSIBLE_DISPLAY_SKIPPED_HOSTS="false")
        environment.pop("PYTHONDONTWRITEBYTECODE", None)
        if str(collections).startswith(str(COLLECTIONS)):
            environment.update(ANSIBLE_CALLBACK_PLUGINS=str(CALLBACKS), KEYFLEET_PAYLOADS=self._payloads.name)
        return {
            "args": [BIN / "ansible-playbook", "-vvv", "--diff", "--forks=8", *inventories, name, *arguments],
            "env": {**environment, "ANSIBLE_COLLECTIONS_PATH": str(collections)},
            "cwd": self.directory,
            "stdin": subprocess.DEVNULL,
            "stderr": subprocess.STDOUT,
            "text": True,
        }

    def assert_discreet(self, result, log):
        """Fail if a run has printed a secret or a traceback."""
        self._learn_secrets(entry.get(key) for entry in self.stored_secrets().values() for key in ("current", "next"))
        leaked = [secret[:12] for secret in (CANARY, *self.secrets) if secret in result.output]
        assert not leaked, f"secrets in {log}"
        assert "Traceback" not in result.output, f"a traceback in {log}"

    def _learn_secrets(self, passwords):
        for password in filter(None, passwords):
            self.secrets |= {password, hashlib.sha256(password.encode()).hexdigest()}

    def stored_secrets(self):
        return self.stored("secrets.json").get("secrets", {})

    def stored(self, name):
        """A document of the store, or its backup while a test has damaged it."""
        paths = [path for path in (self.backup(name), self.store / name) if path.exists()]
        return json.loads(paths[0].read_text()) if paths else {}

    def backup(self, name):
        return self.directory / f"{name}.backup"

    def password(self, name, which="current"):
        return self.stored_secrets()[name][which]

    def shell(self, host, script, check=True, stdin="", privileged=False):
        """Run a script as root on a host, behind the collection's back. Mounting takes ``privileged``."""
        options = [*(["-i"] if stdin else []), *(["--privileged"] if privileged else [])]
        command = [*engine(), "exec", *options, self.hosts.containers[host], "sh", "-ec", script]
        done = subprocess.run(command, input=stdin, capture_output=True, text=True, timeout=120)
        if check and done.returncode:
            raise CommandError(f"{script}: {done.stdout}{done.stderr}")
        return done.stdout.strip()

    def install_libraries(self, host):
        """Give a host what the modules need where the collection installs nothing."""
        self.shell(host, "apt-get update; apt-get install -y python3-cryptography python3-redis")

    def set_systemd_timeouts(self, host, seconds):
        """Change how long systemd lets a start or a stop take by default, which is 90 seconds."""
        settings = f"[Manager]\nDefaultTimeoutStartSec={seconds}\nDefaultTimeoutStopSec={seconds}\n"
        self.shell(host, "cat >/etc/systemd/system.conf; systemctl daemon-reexec", stdin=settings)

    def put(self, host, source, target):
        subprocess.run([*engine(), "cp", source, f"{self.hosts.containers[host]}:{target}"], check=True)

    def cli(self, host, command):
        return self.shell(host, f"keyfleet-cli {command}")

    def info(self, host, options=""):
        return dict(line.split(":", 1) for line in self.cli(host, f"{options} info").splitlines() if ":" in line)

    def downtime(self, host, unit):
        """When a service last began to stop and when it was up again, by the clock that all containers share."""
        moments = (f"systemctl show --value -p Active{edge}TimestampMonotonic {unit}" for edge in ("Exit", "Enter"))
        return tuple(map(int, self.shell(host, "; ".join(moments)).split()))

    def order_of_restarts(self, hosts, unit):
        """Fail unless each host's service was up again before the next one stopped."""
        turns = sorted((*self.downtime(host, unit), host) for host in hosts)
        moments = [moment for stopped, started, _host in turns for moment in (stopped, started)]
        assert moments == sorted(moments), turns
        assert all(moments), turns
        return [host for _stopped, _started, host in turns]

    def operator_password(self, host, kind="server"):
        password = self.shell(host, f"cat /etc/keyfleet/default/{kind}/operator.password")
        self._learn_secrets([password])
        return password

    def denials(self, host, options=""):
        """The user names in a server's ACL LOG."""
        return {entry["username"] for entry in json.loads(self.cli(host, f"{options} --json acl log 128"))}

    def control(self, host, *action):
        """Have the container engine act on a host."""
        subprocess.run([*engine(), *action, self.hosts.containers[host]], check=True, capture_output=True)

    def power_off(self, host):
        self.control(host, "kill")

    def power_on(self, host):
        self.control(host, "start")
        self.hosts.wait_for_ssh(host)
        self.await_server(host, "--sentinel" if self.is_witness(host) else "")

    def is_witness(self, host):
        kinds = self.shell(host, "ls /etc/keyfleet/default", check=False).split()
        return "sentinel" in kinds and "server" not in kinds

    def reboot(self, host):
        self.control(host, "stop", "--time=60")
        self.power_on(host)

    def await_server(self, host, options=""):
        wait_until(lambda: self.shell(host, f"keyfleet-cli {options} ping", check=False) == "PONG", host, 60)

    def tls(self, certificate=True):
        """Options for valkey-py, with the files that issue_client wrote."""
        own = {"ssl_certfile": str(self.bundle / "client.crt"), "ssl_keyfile": str(self.bundle / "client.key")}
        trust = {"ssl": True, "ssl_ca_certs": str(self.bundle / "ca.crt"), "ssl_check_hostname": True}
        return {**trust, **(own if certificate else {})}

    def client(self, host, username=None, password=None, port=6379, **options):
        options = {**self.tls(), **options}
        return raw_client(host=self.address(host), port=port, username=username, password=password, **options)

    def call(self, host, username, password, *command, **options):
        with self.client(host, username, password, **options) as client:
            return client.execute_command(*command)
