"""Text from servers, made safe to show. Pure."""

from __future__ import annotations

from typing import Any


def printable(value: Any) -> Any:
    """Return JSON data with every control character, direction mark and stray byte in its values spelt out."""
    if isinstance(value, str):
        return value if value.isprintable() else "".join(map(_spell, value))
    if isinstance(value, dict):
        return {key: printable(item) for key, item in value.items()}
    return [printable(item) for item in value] if isinstance(value, (list, tuple)) else value


def _spell(character: str) -> str:
    if "\udc80" <= character <= "\udcff":
        return f"\\x{ord(character) - 0xDC00:02x}"
    return character if character.isprintable() else ascii(character)[1:-1]
