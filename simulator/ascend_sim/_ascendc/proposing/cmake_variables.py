"""CMake's variables, and the commands that only change those."""

import glob
import os
import re
from pathlib import Path

from ascend_sim._ascendc.proposing.cmake_syntax import Word
from ascend_sim._ascendc.proposing.parts import unknown, unknown_names

_REFERENCE = re.compile(r"\$(ENV)?\{([^${}]*)\}")
_FOR_THE_BUILD = re.compile(r"\$<(?:BUILD_INTERFACE|\$<COMPILE_LANGUAGE:[\w,]*>):([^<>]*)>")
_GENERATOR_EXPRESSION = re.compile(r"\$<.*>")
_GLOB_KEYWORDS = ("CONFIGURE_DEPENDS", "FOLLOW_SYMLINKS", "LIST_DIRECTORIES", "true", "false")


class Variables(dict[str, str]):
    """One scope. A list is a text with semicolons, as in CMake."""

    parent: "Variables | None" = None

    def inner(self, **values: str) -> "Variables":
        scope = Variables(self | values)
        scope.parent = self
        return scope

    @property
    def folder(self) -> Path:
        return Path(self["CMAKE_CURRENT_SOURCE_DIR"])

    def expanded(self, words: list[Word]) -> list[Word]:
        """Replaces each `${NAME}`, and splits what is not quoted at its semicolons."""
        expanded = []
        for text, is_quoted in words:
            replaced = 1
            while replaced:
                text, replaced = _REFERENCE.subn(self._value_of, text)
            text = re.sub(r'\\([\\" ])', r"\1", _FOR_THE_BUILD.sub(r"\1", text))
            text = _GENERATOR_EXPRESSION.sub(lambda found: unknown(found[0].replace("\0", "")), text)
            pieces = [text] if is_quoted else filter(None, text.split(";"))
            expanded += [Word(piece, is_quoted) for piece in pieces]
        return expanded

    def _value_of(self, reference: re.Match[str]) -> str:
        name = reference[2].replace("\0", "")
        return unknown(name) if reference[1] else self.get(name, unknown(name))

    def items_of(self, name: str) -> list[str]:
        return [item for item in self.get(name, "").split(";") if item]

    def apply(self, command: str, arguments: list[str]) -> None:
        """Runs a command, if it is one that sets a variable."""
        match command, arguments:
            case "set", [name, *values] if "CACHE" in values:
                if name not in self or values[-1] == "FORCE":
                    self[name] = ";".join(values[: values.index("CACHE")])
            case "set", [name, *values, "PARENT_SCOPE"]:
                if self.parent is not None:
                    self.parent[name] = ";".join(values)
            case "set", [name, *values]:
                # In `set(FILES ${FILES} more)`, the variable is empty at first.
                self[name] = ";".join(value for value in values if value != unknown(name))
            case "unset", [name, *_]:
                self.pop(name, None)
            case "option", [name, _, *default]:
                self.setdefault(name, default[0] if default else "OFF")
            case "list", _:
                self._list(arguments)
            case "string", _:
                self._string(arguments)
            case "file", [("GLOB" | "GLOB_RECURSE") as kind, name, *patterns]:
                self[name] = ";".join(self._glob(patterns, is_recursive=kind == "GLOB_RECURSE"))
            case "aux_source_directory", [folder, name]:
                self[name] = ";".join([*self.items_of(name), *self._glob([f"{folder}/*.c*"], is_recursive=False)])
            case "get_filename_component", [name, path, mode, *_]:
                self[name] = self._component(name, path, mode)

    def _list(self, arguments: list[str]) -> None:
        match arguments:
            case ["APPEND", name, *values]:
                self[name] = ";".join([*self.items_of(name), *values])
            case ["PREPEND", name, *values]:
                self[name] = ";".join([*values, *self.items_of(name)])
            case ["REMOVE_ITEM", name, *values]:
                self[name] = ";".join(item for item in self.items_of(name) if item not in values)
            case ["FILTER", name, mode, "REGEX", pattern]:
                kept = [item for item in self.items_of(name) if bool(re.search(pattern, item)) == (mode == "INCLUDE")]
                self[name] = ";".join(kept)
            case ["TRANSFORM", name, "PREPEND", prefix]:
                self[name] = ";".join(prefix + item for item in self.items_of(name))
            case [action, name, *_] if action not in ("FIND", "GET", "JOIN", "LENGTH", "REMOVE_DUPLICATES", "SORT"):
                self[name] = ";".join([*self.items_of(name), unknown(f"list({action} {name})")])

    def _string(self, arguments: list[str]) -> None:
        match arguments:
            case [("TOLOWER" | "TOUPPER") as action, text, name] if not unknown_names(text):
                self[name] = text.lower() if action == "TOLOWER" else text.upper()
            case ["APPEND", name, *texts]:
                self[name] = self.get(name, "") + "".join(texts)
            case ["REPLACE", old, new, name, *texts]:
                self[name] = "".join(texts).replace(old, new)

    def _glob(self, patterns: list[str], is_recursive: bool) -> list[str]:
        patterns = [pattern for pattern in patterns if pattern not in _GLOB_KEYWORDS]
        base = None
        if patterns[:1] == ["RELATIVE"]:
            _, base, *patterns = patterns
        found = [pattern for pattern in patterns if unknown_names(pattern)]
        for pattern in patterns:
            if unknown_names(pattern):
                continue
            # The folder's own name is no pattern, even if it has brackets.
            folder, name = os.path.split(os.path.relpath(self.folder / pattern, self.folder))
            relative = os.path.join(folder, "**", name) if is_recursive else os.path.join(folder, name)
            matches = sorted(glob.glob(relative, root_dir=self.folder, recursive=True))
            paths = [os.path.normpath(self.folder / match) for match in matches]
            found += [os.path.relpath(path, base) if base else path for path in paths]
        return found

    def _component(self, name: str, path: str, mode: str) -> str:
        if unknown_names(path):
            return unknown(name)
        components = {
            "ABSOLUTE": os.path.normpath(self.folder / path),
            "REALPATH": os.path.normpath(self.folder / path),
            "DIRECTORY": os.path.dirname(path),
            "PATH": os.path.dirname(path),
            "NAME": os.path.basename(path),
            "NAME_WE": os.path.basename(path).partition(".")[0],
        }
        return components.get(mode, unknown(name))
