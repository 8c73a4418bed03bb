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
  - Starts and enables the systemd service of a server or Sentinel. One that runs is restarted only with O(restart),
    and nothing is started beside a server that answers at the address.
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
  restart:
    description:
      - Restart the service instead, and leave it enabled or disabled as it is.
      - A drop-in first lifts systemd's start and stop timeouts, which would kill a long load or a final save.
    type: bool
    default: false
    version_added: 0.2.0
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
  description: What was done, of V(enable), V(start) and V(restart).
  returned: success
  type: list
  elements: str
service:
  description: The name of the service.
  returned: success
  type: str
"""

from ..module_utils._entry import run_module
from ..module_utils._inspection.start import SPEC, run


def main() -> None:
    run_module(run, SPEC)


if __name__ == "__main__":
    main()
