"""A configuration file as the server reads it, and edits that leave every other line byte for byte as it was."""

from __future__ import annotations

import codecs
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from .._errors import KeyfleetError
from .._files import read_bytes, write_atomically
from .._limits import FILE, INCLUDE_DEPTH, INCLUDES, LINES, PATH
from .._reading import count_lines, split_lines
from .names import canonical
from .patterns import Patterns
from .syntax import decode, encode, join_arguments, split_arguments


@dataclass(frozen=True)
class Entry:
    """One directive line. ``name`` is in lower case but otherwise as written; ``line`` counts from 1."""

    name: str
    arguments: list[str] = field(repr=False)
    path: Path
    line: int

    @property
    def where(self) -> str:
        return f"{self.path}, line {self.line}"


@dataclass(frozen=True)
class Document:
    """A main file. In ``entries`` each ``include`` line is followed by the entries that it brings in."""

    path: Path
    content: bytes = field(repr=False)
    entries: list[Entry]

    def named(self, name: str) -> list[Entry]:
        """Return the entries of a directive under any of its names."""
        wanted = canonical(name)
        return [entry for entry in self.entries if canonical(entry.name) == wanted]

    def last(self, name: str) -> list[str] | None:
        """Return the arguments of a directive's last entry, which for most directives is the one that counts."""
        entries = self.named(name)
        return entries[-1].arguments if entries else None


@dataclass(frozen=True)
class Edit:
    """Replace every entry that ``matches`` with ``lines``, each a list of unquoted words. No lines means removal.

    The lines take the place of the last match, or go to the end. Included files are never written, so a match in
    one is refused, unless ``overrides`` says that a later line in the main file wins over it.

    ``scope`` spares a look at every entry. It is the canonical name that all matches have, and perhaps their first
    argument.
    """

    matches: Callable[[Entry], bool]
    lines: Sequence[Sequence[str]] = field(repr=False)
    overrides: bool = False
    scope: tuple[str, ...] = ()


def load(path: Path) -> Document:
    """Read a file and all that it includes."""
    content = read_bytes(path)
    if content is None:
        raise KeyfleetError(f"There is no configuration file {path}. Correct the path, or install Valkey first.")
    return parse(path, content)


def parse(path: Path, content: bytes) -> Document:
    """Return the document that ``path`` would be with this content."""
    return Document(path, content, list(_Reader(path).read(path, content, ())))


def parse_lines(path: Path, content: bytes) -> Iterator[Entry]:
    """Yield the entries of one text, without following includes."""
    for number, raw in enumerate(split_lines(content, str(path)), start=1):
        line = raw.strip(b" \t\r")
        if line.startswith(b"#"):
            continue
        try:
            words = split_arguments(decode(line))
        except KeyfleetError as error:
            raise KeyfleetError(f"{path}, line {number}: {error}") from None
        if words:
            yield Entry(words[0].lower(), words[1:], path, number)


def render(document: Document, edits: Iterable[Edit]) -> bytes:
    """Return the main file's content after the edits. New lines end as the file's first line does."""
    *terminated, tail = document.content.split(b"\n")
    ending = b"\r\n" if terminated and terminated[0].endswith(b"\r") else b"\n"
    lines = [*(line + b"\n" for line in terminated), tail]
    appended = []
    scopes = _by_scope(document.entries)
    for edit in edits:
        found = [entry for entry in scopes[edit.scope] if edit.matches(entry)]
        if [[entry.name, *entry.arguments] for entry in found] == [list(words) for words in edit.lines]:
            continue
        for entry in found:
            if entry.path == document.path:
                lines[entry.line - 1] = b""
            elif not (edit.overrides and edit.lines):
                raise KeyfleetError(
                    f"{entry.where}: this '{entry.name}' line has to change, but it is in an included file, and only "
                    f"{document.path} is edited. Move the line there, or delete it; then run again."
                )
        text = b"".join(encode(join_arguments(words)) + ending for words in edit.lines)
        if found and found[-1].path == document.path:
            lines[found[-1].line - 1] = text
        else:
            appended.append(text)
    kept, added = b"".join(lines), b"".join(appended)
    content = kept + (ending if added and kept and not kept.endswith(b"\n") else b"") + added
    split_lines(content, f"With this change, {document.path}")
    return content


def replace_entries(document: Document, edits: Iterable[Edit], *, check_mode: bool) -> bool:
    """Make all edits in one atomic write that keeps owner, mode and a symlink. Return whether the file changes.

    The write is refused if the file has changed since it was loaded.
    """
    content = render(document, edits)
    if content == document.content:
        return False
    if not check_mode:
        write_atomically(document.path.resolve(), content, expected=document.content)
    return True


def _by_scope(entries: Iterable[Entry]) -> dict[tuple[str, ...], list[Entry]]:
    scopes = defaultdict(list)
    for entry in entries:
        name = canonical(entry.name)
        for scope in {(), (name,), (name, *entry.arguments[:1])}:
            scopes[scope].append(entry)
    return scopes


class _Reader:
    """Follows includes. The server resolves a relative one from its working directory, which each ``dir`` changes.

    Where it was started is not written anywhere, so the main file's directory stands in for that.
    """

    def __init__(self, main: Path) -> None:
        self._directory = main.parent
        self._whole = f"{main}, with what it includes,"
        self._patterns = Patterns()
        self._bytes = self._lines = self._included = 0

    def read(self, path: Path, content: bytes, parents: tuple[Path, ...]) -> Iterator[Entry]:
        if content.startswith((codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            raise KeyfleetError(
                f"{path} starts with a byte order mark, with which Valkey does not start. Save it as plain UTF-8."
            )
        self._bytes += len(content)
        self._lines += count_lines(content)
        FILE.check(self._bytes, self._whole)
        LINES.check(self._lines, self._whole)
        lineage = (*parents, path.resolve())
        for entry in parse_lines(path, content):
            yield entry
            if entry.name == "dir" and len(entry.arguments) == 1:
                self._directory /= entry.arguments[0]
                PATH.check(len(encode(str(self._directory))), f"{entry.where}: the path")
            elif entry.name == "include" and len(entry.arguments) == 1:
                yield from self._include(entry, lineage)

    def _include(self, entry: Entry, parents: tuple[Path, ...]) -> Iterator[Entry]:
        unterminated = None
        PATH.check(len(encode(entry.arguments[0])), f"{entry.where}: the path")
        INCLUDE_DEPTH.check(len(parents), f"{entry.where}: the configuration")
        for path in self._patterns.expand(self._directory, entry.arguments[0], entry.where):
            self._included += 1
            INCLUDES.check(self._included, f"{entry.where}: the configuration")
            content = read_bytes(path)
            if content is None:
                raise KeyfleetError(
                    f"{entry.where} includes {path}, which does not exist. Create it, give its absolute path, or "
                    "remove the line."
                )
            if path.resolve() in parents:
                raise KeyfleetError(f"{entry.where} includes {path}, and so itself. Remove or narrow the line.")
            if unterminated and content.partition(b"\n")[0].strip():
                raise KeyfleetError(
                    f"{unterminated} has no final newline, so Valkey joins its last line to the first of {path}. "
                    "Add the newline."
                )
            if content:
                unterminated = path if content.rpartition(b"\n")[2].strip() else None
            yield from self.read(path, content, parents)
