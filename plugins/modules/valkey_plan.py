#!/usr/bin/python
# Copyright (c) 2026, the keyfleet.valkey maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: valkey_plan
short_description: Plan the next actions of an operation on a fleet
version_added: 0.2.0
author:
  - The keyfleet.valkey maintainers (@keyfleet)
description:
  - Internal to the collection's roles and playbooks. Its options and its result may change in any release.
  - It runs on the controller, and reads what the role's earlier tasks have registered.
extends_documentation_fragment:
  - keyfleet.valkey.attributes
options:
  operation:
    description: The operation to start. Without this and O(action), the operation that is under way goes on.
    type: str
  roles:
    description: The roles whose part of the plan is wanted, without their prefix.
    type: list
    elements: str
  action:
    description: An action of the plan, as JSON, to evaluate with the results of the actions before it.
    type: str
"""

EXAMPLES = r"""
- name: Plan
  keyfleet.valkey.valkey_plan:
    operation: site
    roles: [server, tls, acl, topology]
  run_once: true
  no_log: true
  register: __valkey_plan
"""

RETURN = r""" # """
