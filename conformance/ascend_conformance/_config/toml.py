"""Reads a TOML file of the user's, with errors that give the line."""

import contextlib
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import msgspec

from ascend_conformance._errors import UsageError, unknown

_MAX_BYTES = 1 << 20
# The parser's time and memory grow with the square of this.
_MOST_KEY_PARTS = 32
_MARK = "marked-key-"
# The closing quotes are optional, so that a search never fails and starts again.
_STRING_OR_COMMENT = re.compile(
    r"""
    "{3} (?: [^"\\] | \\. | "(?!"") )* "{0,5}
    | '{3} (?: [^'] | '(?!'') )* '{0,5}
    | " (?: [^"\\\n] | \\. )* "?
    | ' [^'\n]* '?
    | \# [^\n]*
    """,
    re.VERBOSE | re.DOTALL,
)
_TYPE_NAMES = {str: "a string", list: "a list", int: "a number", dict: "a table"}
Keys = tuple[str | int, ...]


def read_text(path: Path) -> str:
    """Reads a TOML file's text, or raises a `UsageError` that says why it cannot."""
    try:
        with path.open("rb") as file:
            content = file.read(_MAX_BYTES + 1)
        if len(content) > _MAX_BYTES:
            raise UsageError(f"{path} is larger than the limit of {_MAX_BYTES >> 20} MiB")
        return content.decode("utf-8-sig")
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        raise UsageError(f"{path} must be saved as UTF-8, as TOML requires: {error}") from None


def _refuse_long_keys(path: Path, text: str) -> None:
    """Refuses a key with so many dots that parsing it would take too long."""
    bare = _STRING_OR_COMMENT.sub(lambda found: "\n" * found[0].count("\n"), text)
    for found in re.finditer(r"[^=,\n\[\]{}]+", bare):
        if found[0].count(".") >= _MOST_KEY_PARTS:
            line = bare.count("\n", 0, found.start()) + 1
            raise UsageError(f"{path}:{line}: a dotted key has more than the limit of {_MOST_KEY_PARTS} parts")


def _parse(path: Path, text: str) -> Any:
    _refuse_long_keys(path, text)
    try:
        return msgspec.toml.decode(text)
    except (msgspec.DecodeError, RecursionError, ValueError) as error:
        raise UsageError(f"{path} is not valid TOML: {error}") from None


class Table:
    """One table of a TOML file, which knows where its keys stand. They may be in any letter case."""

    def __init__(self, path: Path, text: str, keys: Keys = (), content: Mapping[str, Any] | None = None) -> None:
        self.path = path
        self.text = text
        self._keys = keys  # that lead to it from the top of the file
        self._content: Mapping[str, Any] = _parse(path, text) if content is None else content
        self._spelling = {key.lower(): key for key in self._content}

    def __iter__(self) -> Iterator[str]:
        return iter(self._content)

    def _line_of(self, key: str) -> int | None:
        """Finds a key's line. The parser keeps no positions, so the text is parsed again with them in the keys."""
        if not key:
            return None
        # A key that is named like a table around it must not rename that table's header.
        endings = "=" if key in self._keys else r"=.\]"
        pattern = rf"(?<![\w-]){re.escape(key)}(?=[\"']?\s*[{endings}])"
        marked = re.sub(pattern, lambda found: f"{_MARK}{found.start()}", self.text)
        try:
            content = msgspec.toml.decode(marked)
            for step in self._keys:
                content = content[step]
            start = min(int(name.removeprefix(_MARK)) for name in content if name.startswith(_MARK))
        except (msgspec.DecodeError, RecursionError, LookupError, TypeError, ValueError):
            return None
        return self.text.count("\n", 0, start) + 1

    def error(self, key: str | None, problem: object) -> UsageError:
        """Makes an error that names a key's line. Without a key, it names the table's first one."""
        if key:
            line = self._line_of(self._spelling.get(key, key))
        else:
            line = self._line_of(next(iter(self._content), ""))
        place = f"{self.path}:{line}" if line else self.path
        return UsageError(f"{place}: {problem}")

    @contextlib.contextmanager
    def errors_at(self, key: str) -> Iterator[None]:
        """Adds a key's line to any `UsageError` that is raised inside."""
        try:
            yield
        except UsageError as error:
            raise self.error(key, error) from None

    def allow_only(self, *valid: str) -> None:
        """Refuses every other key, and any key that is given twice."""
        for key in self._content:
            if key.lower() not in valid:
                raise self.error(key, unknown("key", key, valid, always_advise=True))
            if self._spelling[key.lower()] != key:
                raise self.error(key, f"{key} is given twice")

    def get(self, key: str, *types: type, is_required: bool = False) -> Any:
        """Gives a key's value, which must have one of the types, or None if it is absent."""
        value = self._content.get(self._spelling.get(key, key))
        if value is None and is_required:
            raise self.error(None, f"this entry needs `{key}`")
        if value is not None and type(value) not in types:
            raise self.error(key, f"{key} must be {' or '.join(_TYPE_NAMES[each] for each in types)}")
        if is_required and not (value.strip() if isinstance(value, str) else value):
            raise self.error(key, f"{key} may not be empty")
        return value

    def required_text(self, key: str) -> str:
        text: str = self.get(key, str, is_required=True)
        return text.strip()

    def strings(self, key: str, is_required: bool = False) -> list[str]:
        """Gives a list of strings. A single string counts as a list of one."""
        value = self.get(key, str, list, is_required=is_required) or []
        if not all(isinstance(item, str) for item in value):
            raise self.error(key, f"{key} must hold only strings")
        return [value] if isinstance(value, str) else value

    def table(self, key: str) -> "Table":
        return Table(self.path, self.text, (*self._keys, self._spelling.get(key, key)), self.get(key, dict) or {})

    def tables(self, key: str) -> list["Table"]:
        """Gives the entries of an array of tables."""
        keys = (*self._keys, self._spelling.get(key, key))
        entries = self.get(key, list, dict) or []
        if isinstance(entries, dict) or not all(isinstance(entry, dict) for entry in entries):
            raise self.error(key, f"begin each entry with [[{'.'.join(map(str, keys))}]]")
        return [Table(self.path, self.text, (*keys, number), entry) for number, entry in enumerate(entries)]
