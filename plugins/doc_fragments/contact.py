"""Documentation of the options with which a module enters a server that does not know its login yet."""

from __future__ import annotations


class ModuleDocFragment:
    DOCUMENTATION = r"""
options:
  first_login_user:
    description: The ACL user of O(first_login_password). Without it, that is C(default).
    type: str
  first_login_password:
    description:
      - A password for first contact, which is used only if the login is refused or O(login_password_file) is missing.
        M(keyfleet.valkey.valkey_node) and M(keyfleet.valkey.valkey_audit_info) also prefer it to no login at all.
      - After it, the C(requirepass) of O(login_config_file) is tried, and then no password.
    type: str
"""
