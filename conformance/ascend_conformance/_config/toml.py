"""Reads a TOML file of the user's, with errors that give the line."""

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
_KINDS = {str: "a string", list: "a list", int: "a number", dict: "a table"}
Keys = tuple[str | int, ...]


def read_text(path: Path) -> str:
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
    """Its keys may be in any letter case."""

    def __init__(self, path: Path, text: str, keys: Keys = (), content: Mapping[str, Any] | None = None) -> None:
        self.path, self.text, self._keys = path, text, keys
        self._content: Mapping[str, Any] = _parse(path, text) if content is None else content
        self._spelling = {key.lower(): key for key in self._content}

    def __iter__(self) -> Iterator[str]:
        return iter(self._content)

    def _line_of(self, key: str) -> int | None:
        """The parser keeps no positions. So the text is parsed again, with the key renamed after where it stands."""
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
        line = self._line_of(self._spelling.get(key or "", key or next(iter(self._content), "")))
        return UsageError(f"{self.path}{f':{line}' if line else ''}: {problem}")

    def allow_only(self, *valid: str) -> None:
        for key in self._content:
            if key.lower() not in valid:
                raise self.error(key, unknown("key", key, valid, always_advise=True))
            if self._spelling[key.lower()] != key:
                raise self.error(key, f"{key} is given twice")

    def get(self, key: str, *kinds: type, is_required: bool = False) -> Any:
        value = self._content.get(self._spelling.get(key, key))
        if value is None and is_required:
            raise self.error(None, f"this entry needs `{key}`")
        if value is not None and type(value) not in kinds:
            raise self.error(key, f"{key} must be {' or '.join(_KINDS[kind] for kind in kinds)}")
        if is_required and not (value.strip() if isinstance(value, str) else value):
            raise self.error(key, f"{key} may not be empty")
        return value

    def strings(self, key: str, is_required: bool = False) -> list[str]:
        value = self.get(key, str, list, is_required=is_required) or []
        if not all(isinstance(item, str) for item in value):
            raise self.error(key, f"{key} must hold only strings")
        return [value] if isinstance(value, str) else value

    def table(self, key: str) -> "Table":
        return Table(self.path, self.text, (*self._keys, self._spelling.get(key, key)), self.get(key, dict) or {})

    def tables(self, key: str) -> list["Table"]:
        keys, entries = (*self._keys, self._spelling.get(key, key)), self.get(key, list, dict) or []
        if isinstance(entries, dict) or not all(isinstance(entry, dict) for entry in entries):
            raise self.error(key, f"begin each entry with [[{'.'.join(map(str, keys))}]]")
        return [Table(self.path, self.text, (*keys, number), entry) for number, entry in enumerate(entries)]
