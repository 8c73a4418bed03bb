"""Reading an aclfile, and editing it by name."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from .._config.syntax import decode, encode
from .._files import read_bytes, write_atomically
from .._reading import split_lines
from .declared import DeclaredUser, refuse_duplicates
from .rules import Dialect
from .user import User, parse_lines, split_line, without_hashes

NEW_FILE_MODE = 0o640


def read_users(path: Path | str) -> dict[str, User]:
    """Return the users of an aclfile by name; none if it is missing. A bad line gives a user that is not readable."""
    return parse_users(split_content(read_bytes(Path(path)), path))


def edit_file(
    path: Path | str, users: Sequence[DeclaredUser], *, owner: tuple[int, int] | None, check_mode: bool
) -> list[str]:
    """Give these users their declared lines, leave all other lines alone, and return the names that changed."""
    refuse_duplicates(users)
    stored = read_users(path)
    changes = {user.name: user.wanted for user in users if stored.get(user.name) != user.wanted}
    if not check_mode and (changes or not Path(path).exists()):
        write_users(Path(path), changes, owner)
    return list(changes)


def write_users(path: Path, users: Mapping[str, User | None], owner: tuple[int, int] | None = None) -> None:
    """Replace each user's line where it stands, or add it at the end; None removes it."""
    content = read_bytes(path)
    ending = _carriage_return(content)
    pending = {name: _line(name, user.words(), ending) for name, user in users.items() if user}
    lines = []
    for line in split_content(content, path):
        definition = split_line(line)
        if definition is None or definition[0] not in users:
            lines.append(line)
        elif definition[0] in pending:
            lines.append(pending.pop(definition[0]))
    if pending and lines and not lines[-1].endswith("\r"):
        lines[-1] += ending
    _write_lines(path, [*lines, *pending.values()], content, owner)


def strip_hashes(path: Path, hashes: Collection[str], *, spared: str, check_mode: bool) -> list[str]:
    """Take these passwords from every user but ``spared``, and return the names of those that had one."""
    content = read_bytes(path)
    lines = split_content(content, path)
    ending = _carriage_return(content)
    names = []
    for index, line in enumerate(lines):
        name, words = split_line(line) or (spared, [])
        kept = without_hashes(words, hashes)
        if name != spared and kept != words:
            lines[index] = _line(name, kept, ending)
            names.append(name)
    if names and not check_mode:
        _write_lines(path, lines, content, None)
    return names


def _line(name: str, words: Sequence[str], ending: str) -> str:
    return " ".join(["user", name, *words]) + ending


def _carriage_return(content: bytes | None) -> str:
    """A new line ends as the file's first line does."""
    return "\r" if (content or b"").partition(b"\n")[0].endswith(b"\r") else ""


def _write_lines(path: Path, lines: Sequence[str], content: bytes | None, owner: tuple[int, int] | None) -> None:
    text = encode("".join(f"{line}\n" for line in lines))
    split_lines(text, f"With this change, {path}")
    mode = NEW_FILE_MODE if content is None else None
    write_atomically(path.resolve(), text, mode=mode, owner=owner, expected=content)


def split_content(content: bytes | None, path: Path | str) -> list[str]:
    """Return the lines of the file at ``path``."""
    return list(map(decode, split_lines(content or b"", str(path))))


def parse_users(lines: Sequence[str], dialect: Dialect | None = None) -> dict[str, User]:
    """Return the users that lines in the aclfile's format define."""
    return parse_lines(filter(None, map(split_line, lines)), dialect)
