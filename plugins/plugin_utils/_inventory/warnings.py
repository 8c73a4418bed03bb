"""Since ansible-core 2.19, a warning about a template quotes the lines around it, and those may hold a password."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from . import older_ansible


@contextlib.contextmanager
def without_source_lines() -> Iterator[None]:
    """While the user's variables are evaluated, let Ansible warn without quoting the files that they are in."""
    if older_ansible.IN_USE:
        yield
        return
    from ansible._internal._errors._error_utils import RedactAnnotatedSourceContext

    with RedactAnnotatedSourceContext():
        yield
