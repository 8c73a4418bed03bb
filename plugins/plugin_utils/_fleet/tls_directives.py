"""The directives that the template of valkey_tls gives an instance.

Ansible's template lookup would first copy every variable of the host, each user included.
"""

from __future__ import annotations

from pathlib import Path

import jinja2

from .node import Data

_TEMPLATE = Path(__file__).parents[3] / "roles" / "valkey_tls" / "templates" / "tls.conf.j2"


def tls_directives(declared: Data, kind: str, files: Data | None) -> str:
    template = jinja2.Template(_TEMPLATE.read_text(), trim_blocks=True, undefined=jinja2.StrictUndefined)
    return str(template.render(host=declared, kind=kind, files=files))
