#!/usr/bin/python
# Copyright (c) 2026, the keyfleet.valkey maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: valkey_spec
short_description: Read and validate the current host's valkey_* variables
version_added: 0.2.0
author:
  - The keyfleet.valkey maintainers (@keyfleet)
description:
  - Internal to the collection's roles and playbooks. Its options and its result may change in any release.
  - It runs on the controller. Its result holds secrets, so the task needs C(no_log).
extends_documentation_fragment:
  - keyfleet.valkey.attributes
options:
  without_facts:
    description: Set once facts have been gathered, to say what to do about a host that gave none.
    type: str
    choices: [refuse, omit, defaults]
"""

EXAMPLES = r"""
- name: Read the variables
  keyfleet.valkey.valkey_spec:
  no_log: true
  register: __valkey_spec
"""

RETURN = r""" # """
