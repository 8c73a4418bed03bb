"""Lets a scenario's playbook runs share the modules that Ansible has packed, which it would do anew for each run."""

import os
from pathlib import Path

from ansible import constants
from ansible.plugins.callback import CallbackBase


class CallbackModule(CallbackBase):
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "aggregate"
    CALLBACK_NAME = "keep_payloads"

    def v2_playbook_on_start(self, playbook):
        Path(constants.DEFAULT_LOCAL_TMP, "ansiballz_cache").symlink_to(os.environ["KEYFLEET_PAYLOADS"])
