"""Collects the libraries and the modules that a CMake project builds."""

import copy
import os
import shlex
from dataclasses import dataclass, field
from pathlib import Path

from ascend_sim._ascendc.proposing.cmake_scripts import CMakeScripts
from ascend_sim._ascendc.proposing.cmake_variables import Variables
from ascend_sim._ascendc.proposing.parts import Part, Product, unknown_names

_MODULE_COMMANDS = ("pybind11_add_module", "nanobind_add_module")
_LIBRARY_COMMANDS = ("add_library", "ascendc_library")
_SCOPES = ("PRIVATE", "PUBLIC", "INTERFACE")
_KEYWORDS = (*_SCOPES, "AFTER", "BEFORE", "SYSTEM")


@dataclass
class _Target:
    file_name: str
    key: str | None  # that of its table, or None if it cannot be loaded
    own: Part
    for_users: Part  # the settings that it hands on to the targets that link it
    links: list[str] = field(default_factory=list)


def _add_settings(part: Part, command: str, values: list[str], folder: Path) -> None:
    """Applies a command such as `target_include_directories`, by the end of its name."""
    values = [value for value in values if value not in _KEYWORDS]
    if command.endswith("_sources"):
        part.add_sources(values, folder)
    elif command.endswith("include_directories"):
        part.add_include_dirs(values, folder)
    elif command.endswith("compile_definitions"):
        part.add_defines(values)
    elif command.endswith(("compile_options", "add_definitions")):
        is_several = [value.startswith("SHELL:") for value in values]
        flags = [shlex.split(value[6:]) if several else [value] for value, several in zip(values, is_several)]
        part.add_flags([flag for some in flags for flag in some], folder)


class CMakeProject:
    """The targets of the CMakeLists.txt in one folder, and of those that it adds."""

    def __init__(self, folder: Path, root: Path, soc: str) -> None:
        self._root = root
        self._targets: dict[str, _Target] = {}
        # By folder: the settings for all its targets, and those of its targets that take them.
        self._shared: dict[str, Part] = {}
        self._takers: dict[str, list[Part]] = {}
        self._scripts = CMakeScripts(root, soc, self._listen)
        self.notes = self._scripts.notes
        try:
            self._scripts.read(folder)
        except RecursionError as error:
            self.notes.append(f"{os.path.relpath(folder / 'CMakeLists.txt', root)}: {error}.")

    def _listen(self, command: str, arguments: list[str], scope: Variables) -> None:
        here = str(scope.folder)
        name, *values = arguments or [""]
        if command == "add_subdirectory":
            self._shared[here] = copy.deepcopy(self._shared.get(name, Part("")))
            self._takers[here] = []
        elif command in (*_MODULE_COMMANDS, *_LIBRARY_COMMANDS) and not {"IMPORTED", "ALIAS"} & set(values):
            self._add_target(command, name, values, scope)
        elif command == "set_target_properties" and name in self._targets and "OUTPUT_NAME" in values[:-1]:
            self._targets[name].file_name = values[values.index("OUTPUT_NAME") + 1]
        elif command == "target_link_libraries" and name in self._targets:
            self._targets[name].links += values
        elif command.startswith(("target_", "ascendc_")) and name in self._targets:
            self._set_up_target(self._targets[name], command, values, scope.folder)
        elif command in ("include_directories", "add_definitions", "add_compile_definitions", "add_compile_options"):
            # Only the options are not applied to the targets that the folder already has.
            earlier = [] if command == "add_compile_options" else self._takers[here]
            for part in (self._shared[here], *earlier):
                _add_settings(part, command, arguments, scope.folder)

    def _add_target(self, command: str, name: str, values: list[str], scope: Variables) -> None:
        file = os.path.relpath(scope["CMAKE_CURRENT_LIST_FILE"], self._root)
        if unknown_names(name):
            self.notes.append(f"{file}: a target is left out, because {unknown_names(name)[0]} is not known.")
            return
        part = Part("")
        # CANN builds the kernels of `ascendc_library` in a project of their own, which the folder's settings miss.
        if command != "ascendc_library":
            part = copy.deepcopy(self._shared[str(scope.folder)])
            part.add_flags(scope.get("CMAKE_CXX_FLAGS", "").split(), scope.folder)
            self._takers[str(scope.folder)].append(part)
        part.origin = f"the target {name} in {file}"
        part.add_sources(values, scope.folder)
        key = None
        if command in _MODULE_COMMANDS:
            key = "module"
        elif {"SHARED", "MODULE"} & set(values):
            key = "library"
        self._targets[name] = _Target(name, key, part, Part(""))
        self._scripts.target_names.add(name)

    def _set_up_target(self, target: _Target, command: str, values: list[str], folder: Path) -> None:
        groups: list[list[str]] = [["PRIVATE"]]
        for value in values:
            if value in _SCOPES:
                groups.append([])
            groups[-1].append(value)
        for scope, *group in groups:
            if scope != "INTERFACE":
                _add_settings(target.own, command, group, folder)
            if scope != "PRIVATE":
                _add_settings(target.for_users, command, group, folder)

    def _linked_by(self, name: str) -> list[str]:
        """Lists a target, and the project's targets that it links, directly or not."""
        names = [name]
        for each in names:
            names += [link for link in dict.fromkeys(self._targets[each].links) if link in self._targets.keys() - names]
        return names

    def _part_of(self, name: str) -> Part:
        part = copy.deepcopy(self._targets[name].own)
        for link in self._linked_by(name)[1:]:
            handed_on = self._targets[link].for_users
            part.include_dirs += handed_on.include_dirs
            part.defines |= handed_on.defines
            part.notes += handed_on.notes
        return part

    def products(self) -> list[Product]:
        """Lists what Python would load. A library that another one links is a part of that one."""
        loadable = [name for name, target in self._targets.items() if target.key]
        linked = {link for name in loadable for link in self._linked_by(name)[1:]}
        products = []
        for name in loadable:
            target = self._targets[name]
            if target.key and name not in linked:
                parts = [self._part_of(each) for each in self._linked_by(name)]
                file_name = target.file_name if target.key == "module" else f"lib{target.file_name}.so"
                products.append(Product(target.key, file_name, parts))
        return products
