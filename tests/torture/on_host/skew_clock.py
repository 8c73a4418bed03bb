"""Imported by a host's Python while it is planted: starts that Python again under libfaketime.

The programs that it runs keep the true time. Debian's valkey-server hangs under that library.
"""

import os
import sys
from pathlib import Path

if not os.environ.pop("LD_PRELOAD", None):
    skewed = {
        "LD_PRELOAD": str(next(Path("/opt/faketime").rglob("libfaketimeMT.so.1"))),
        "FAKETIME": Path("/opt/faketime/offset").read_text().strip(),
        **dict.fromkeys(("FAKETIME_DONT_FAKE_MONOTONIC", "FAKETIME_DISABLE_SHM", "NO_FAKE_STAT"), "1"),
    }
    os.execve(sys.executable, sys.orig_argv, {**os.environ, **skewed})
