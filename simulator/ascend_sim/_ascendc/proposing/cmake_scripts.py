"""Follows the flow of CMake's files: conditions, loops, functions, `include` and `add_subdirectory`."""

import os
import re
from collections.abc import Callable
from pathlib import Path

from ascend_sim._ascendc.proposing.cmake_conditions import Condition
from ascend_sim._ascendc.proposing.cmake_syntax import Command, parse
from ascend_sim._ascendc.proposing.cmake_variables import Variables
from ascend_sim._ascendc.proposing.parts import is_of_the_toolchain, text_of, unknown_names

# Is given a command's name, its arguments and its scope.
Listener = Callable[[str, list[str], Variables], None]

_DEEPEST_CALL = 40
# A guess at a condition is worth a note only if it decides about one of these commands.
_CHANGES_THE_BUILD = re.compile(r"(add|target|ascendc|pybind11)_\w+|include_directories|list|file")


class _Return(Exception):
    """The command `return()`."""


class CMakeScripts:
    """Reads files as a default build on Linux would. It starts no program, and reads no environment variable."""

    def __init__(self, root: Path, soc: str, listen: Listener) -> None:
        self._root = root
        self._listen = listen
        self._given = {
            "SOC_VERSION": soc.lower(),
            "ASCEND_COMPUTE_UNIT": "ascend910_93" if "910_93" in soc else "ascend910b",
            "UNIX": "1",
            "WIN32": "0",
            "APPLE": "0",
            "MSVC": "0",
        }
        self._functions: dict[str, Command] = {}
        self._depth = 0
        self._switched_off: set[str] = set()
        self.target_names: set[str] = set()
        self.notes: list[str] = []

    def read(self, folder: Path) -> None:
        top = {"CMAKE_SOURCE_DIR": str(folder), "PROJECT_SOURCE_DIR": str(folder)}
        self._read_folder(folder, Variables(self._given | top))

    def _note(self, scope: Variables, text: str) -> None:
        self.notes.append(f"{os.path.relpath(scope['CMAKE_CURRENT_LIST_FILE'], self._root)}: {text}")

    def _read_folder(self, folder: Path, outer: Variables) -> None:
        scope = outer.inner(CMAKE_CURRENT_SOURCE_DIR=str(folder))
        self._listen("add_subdirectory", [str(outer.get("CMAKE_CURRENT_SOURCE_DIR", ""))], scope)
        self._read_file(folder / "CMakeLists.txt", scope)

    def _read_file(self, file: Path, scope: Variables) -> None:
        here = {"CMAKE_CURRENT_LIST_FILE": str(file), "CMAKE_CURRENT_LIST_DIR": str(file.parent)}
        before = {name: scope.get(name, value) for name, value in here.items()}
        scope.update(here)
        try:
            self._call(parse(text_of(file)), scope)
        except (OSError, ValueError, re.error) as error:
            self._note(scope, f"it could not be read to its end: {error}.")
        scope.update(before)

    def _call(self, commands: list[Command], scope: Variables) -> None:
        if self._depth == _DEEPEST_CALL:
            raise RecursionError("its files or functions call each other without end")
        self._depth += 1
        try:
            self._run(commands, scope)
        except _Return:
            pass
        finally:
            self._depth -= 1

    def _run(self, commands: list[Command], scope: Variables) -> None:
        for command in commands:
            words = scope.expanded(command.words)
            # A command takes a quoted list as a list, unless it asks for one text.
            keeps_lists = command.name in ("string", "option") or command.name in self._functions
            arguments = [each for word in words for each in ([word.text] if keeps_lists else word.text.split(";"))]
            self._run_one(command, arguments, scope)

    def _run_one(self, command: Command, arguments: list[str], scope: Variables) -> None:
        match command.name, arguments:
            case "if", _:
                self._branch(command, scope)
            case "foreach", [name, *items]:
                self._loop(command, name, items, scope)
            case "block", _:
                self._run(command.body, scope.inner())
            case "function" | "macro", [name, *_]:
                self._functions[name.lower()] = command
            case "return", _:
                raise _Return
            case "while" | "break" | "continue", _:
                self._note(scope, f"`{command.name}` is not followed.")
            case "project", [name, *_]:
                scope.update({"PROJECT_NAME": name, "PROJECT_SOURCE_DIR": str(scope.folder)})
                scope[f"{name}_SOURCE_DIR"] = str(scope.folder)
            case "include" | "add_subdirectory", [path, *_]:
                self._follow(command.name, path, scope)
            case name, _ if name in self._functions:
                self._call_function(self._functions[name], arguments, scope)
            case name, _:
                scope.apply(name, arguments)
                if name == "option" and arguments and scope.get(arguments[0]) == "OFF":
                    self._switched_off.add(arguments[0])
                self._listen(name, [argument for argument in arguments if argument], scope)

    def _branch(self, command: Command, scope: Variables) -> None:
        matters = any(map(_CHANGES_THE_BUILD.fullmatch, command.names_inside()))
        for branch in (command, *command.branches):
            words = scope.expanded(branch.words)
            condition = Condition(words, scope, {*self.target_names, *self._functions})
            if matters:
                options = [word.text for word in words if word.text in self._switched_off]
                self.notes += [f"CMake's option {name} is taken to be OFF, its default." for name in options]
                written = " ".join(word.text for word in branch.words if not word.is_quoted or "$" in word.text)
                guessed = [name for name in condition.guessed if name in written and not is_of_the_toolchain(name)]
                self.notes += [f"CMake's variable {name} is taken to be empty." for name in guessed]
            if branch.name == "else" or condition.holds:
                self._run(branch.body, scope)
                return

    def _loop(self, command: Command, name: str, items: list[str], scope: Variables) -> None:
        if items[:2] == ["IN", "LISTS"]:
            items = [item for each in items[2:] for item in scope.items_of(each)]
        elif items[:2] == ["IN", "ITEMS"]:
            items = items[2:]
        elif items[:1] in (["IN"], ["RANGE"]):
            self._note(scope, f"the loop over {name} is not followed.")
            return
        for item in items:
            scope[name] = item
            self._run(command.body, scope)

    def _follow(self, command: str, path: str, scope: Variables) -> None:
        if names := unknown_names(path):
            if not is_of_the_toolchain(names[0]):
                self._note(scope, f"`{command}` is not followed, because {names[0]} is not known.")
            return
        place = Path(os.path.normpath(scope.folder / path))
        if command == "add_subdirectory":
            self._read_folder(place, scope)
            return
        modules = [Path(folder, f"{path}.cmake") for folder in scope.items_of("CMAKE_MODULE_PATH")]
        # What is in none of these places is one of CMake's own modules.
        if file := next((each for each in (place, *modules) if os.path.isfile(each)), None):
            self._read_file(file, scope)

    def _call_function(self, function: Command, arguments: list[str], scope: Variables) -> None:
        names = [word.text for word in function.words[1:]]
        values = dict(zip(names, arguments)) | {f"ARGV{number}": each for number, each in enumerate(arguments)}
        values |= {"ARGV": ";".join(arguments), "ARGN": ";".join(arguments[len(names) :])}
        if function.name == "macro":
            scope.update(values)
        self._call(function.body, scope if function.name == "macro" else scope.inner(**values))
