#!/usr/bin/python
# Copyright (c) 2026, the keyfleet.valkey maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: valkey_service
short_description: Start and enable a Valkey service, and wait until it serves
version_added: 0.1.0
author:
  - The keyfleet.valkey maintainers (@keyfleet)
description:
  - Starts and enables the systemd service of a server or Sentinel. One that runs is not restarted, and nothing
    is started beside a server that answers at the address.
  - Then waits until it accepts the login and has loaded its data. Unlike systemd's own wait, this one always ends, and
    a failure quotes the server's log.
extends_documentation_fragment:
  - keyfleet.valkey.connection
  - keyfleet.valkey.attributes
options:
  service:
    description: Names that the service may have. The first that exists is used.
    type: list
    elements: str
    required: true
  path:
    description: The main configuration file, which names the log to quote. The journal is quoted in any case.
    type: path
  wait_timeout:
    description: How many seconds to wait. The wait ends sooner if systemd gives up.
    type: float
    default: 60.0
"""

EXAMPLES = r"""
- name: Start Valkey, and wait until it has loaded its data
  keyfleet.valkey.valkey_service:
    service: [valkey-server, valkey]
    path: /etc/valkey/valkey.conf
    login_unix_socket: /run/valkey/valkey.sock
    wait_timeout: 300
  become: true
"""

RETURN = r"""
changes:
  description: What was done, of V(enable) and V(start).
  returned: success
  type: list
  elements: str
service:
  description: The name of the service.
  returned: success
  type: str
"""

from ..module_utils._entry import run_module
from ..module_utils._survey.start import SPEC, run


def main() -> None:
    run_module(run, SPEC)


if __name__ == "__main__":
    main()
