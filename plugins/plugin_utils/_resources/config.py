"""The directives of an instance's configuration file: calls of valkey_config, valkey_sentinel and valkey_transport."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path

import jinja2

from ...module_utils._config.names import canonical
from ...module_utils._pki.manifest import LINKS
from ...module_utils._servers import program
from .._model.actions import Call, ModuleCall
from .._model.adoption import at_stage
from .._model.fleet import Fleet
from .._model.spec import Directives, HostSpec, Kind, Options, Stage
from .login import login_and_file, programs

_TEMPLATE = Path(__file__).parents[3] / "roles" / "valkey_tls" / "templates" / "tls.conf.j2"


@dataclass(frozen=True)
class Settings(Call):
    """Set the data server's directives, other than those for TLS."""

    label = "settings"
    overrides: Directives = field(default_factory=dict)

    def build(self, spec: HostSpec, fleet: Fleet) -> ModuleCall:
        return ModuleCall("valkey_config", {**_server(spec), "settings": {**spec.server.settings, **self.overrides}})


@dataclass(frozen=True)
class SomeSettings(Call):
    """Set only these of the data server's declared directives."""

    label = "settings"
    names: Sequence[str]

    def build(self, spec: HostSpec, fleet: Fleet) -> ModuleCall:
        settings = {name: value for name, value in spec.server.settings.items() if canonical(name) in self.names}
        return ModuleCall("valkey_config", {**_server(spec), "settings": settings})


@dataclass(frozen=True)
class Modules(Call):
    """Put the data server's modules into its file, and load them where it allows that."""

    label = "modules"

    def build(self, spec: HostSpec, fleet: Fleet) -> ModuleCall:
        options = {
            **login_and_file(spec.server),
            "executable": _executable(spec),
            "service": spec.server.services,
            "owner": spec.user,
            "group": spec.group,
            "modules": [asdict(each) for each in spec.modules],
        }
        return ModuleCall("server_modules", options)


@dataclass(frozen=True)
class TlsDirectives(Call):
    """Set the TLS directives for the files of the call ``Certificate`` before it, and have a data server load them.

    ``only_files`` is for operations that renew certificates, and must leave other directives as they are. A stopped
    data server gets its other directives in the same edit, if there are ``overrides`` for those.
    """

    label = "tls"
    kind: Kind = "server"
    only_files: bool = False
    overrides: Directives | None = None

    def build(self, spec: HostSpec, fleet: Fleet) -> ModuleCall:
        links = {kind: f"{spec.tls.dir}/{link}" for kind, link in LINKS.items()}
        if self.kind == "sentinel":
            return ModuleCall("valkey_sentinel", _sentinel(spec, links, self.only_files), takes_tls_files=True)
        settings = None if self.overrides is None else {**spec.server.settings, **self.overrides}
        options = {**_server(spec), **_tls(spec, "server", links, self.only_files), "settings": settings}
        return ModuleCall("valkey_config", options, takes_tls_files=True)


@dataclass(frozen=True)
class SentinelFile(Call):
    """Write a stopped Sentinel's directives, for the TLS files last observed. A running one would overwrite them."""

    label = "file"
    kind: Kind = "sentinel"
    only_files: bool = False
    stage: Stage | None = None
    """The stage of enable_tls to bring it to."""

    def build(self, spec: HostSpec, fleet: Fleet) -> ModuleCall:
        staged = at_stage(spec, "sentinel", self.stage) if self.stage else spec
        return ModuleCall("valkey_sentinel", _sentinel(staged, _observed_files(spec, fleet), self.only_files))


@dataclass(frozen=True)
class Transport(Call):
    """Move a data server, or a witness's stopped Sentinel, to a stage of enable_tls.

    With no ``options``, list an instance's stage and connections.
    """

    label = "transport"
    kind: Kind = "server"
    options: Options = field(default_factory=dict)
    opens_tls_port: bool = False

    def build(self, spec: HostSpec, fleet: Fleet) -> ModuleCall:
        options = {**login_and_file(spec.instances[self.kind]), **self.options}
        if "token" in options:
            # It is added only here, as a plan holds no secret.
            options["token"] = fleet.token("switch tls-cluster")
        if self.opens_tls_port:
            options.update(_tls(at_stage(spec, "server", "added"), "server", _observed_files(spec, fleet), False))
        return ModuleCall("valkey_transport", options)


def _observed_files(spec: HostSpec, fleet: Fleet) -> Mapping[str, str | None]:
    return fleet.by_name[spec.name].main.state.tls_files.files


def _executable(spec: HostSpec) -> str:
    own = programs(spec, spec.server)
    return f"{own['bin_dir']}/{program(own['product'], 'server')}"


def _server(spec: HostSpec) -> Options:
    return {**login_and_file(spec.server), "executable": _executable(spec), "wait_timeout": spec.fleet.timeout}


def _sentinel(spec: HostSpec, files: Mapping[str, str | None], only_files: bool) -> Options:
    instance = spec.instances["sentinel"]
    return {
        **login_and_file(instance),
        **_tls(spec, "sentinel", files, only_files),
        "name": spec.topology.sentinel_name,
        "settings": {} if only_files else instance.settings,
    }


def _tls(spec: HostSpec, kind: Kind, files: Mapping[str, str | None], only_files: bool) -> Options:
    return {
        "content": tls_template().render(host=spec, kind=kind, files=files, only_files=only_files),
        # Valkey 8 does not know this directive.
        "optional": ["tls-auth-clients-user"] if spec.tls.certificate_user == "off" else [],
    }


@functools.cache
def tls_template() -> jinja2.Template:
    """Ansible's template lookup would first copy every variable of the host, each user included."""
    template: jinja2.Template = jinja2.Template(
        _TEMPLATE.read_text(), trim_blocks=True, undefined=jinja2.StrictUndefined
    )
    return template
