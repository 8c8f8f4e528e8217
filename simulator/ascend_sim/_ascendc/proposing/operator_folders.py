"""Finds a project's operators, and what each needs from outside its folder.

CANN's CMake package decides the include folders of an operator, and that package is not here. So they are worked out
from the `#include` lines.
"""

import functools
import os
import re
from collections import defaultdict
from pathlib import Path

from ascend_sim._ascendc.compiling.generated_headers import generated_headers, operator_headers
from ascend_sim._ascendc.operators.folders import OperatorFolder, code_of
from ascend_sim._ascendc.proposing.cmake_scripts import CMakeScripts
from ascend_sim._ascendc.proposing.cmake_variables import Variables
from ascend_sim._ascendc.proposing.parts import Part, Product, is_for_another_chip

_INCLUDE = re.compile(r'^\s*#\s*include\s*["<]([^">\n]+\.\w+)[">]', re.MULTILINE)
_OUR_CHIPS = re.compile(r"910b|910_93", re.IGNORECASE)
_SIDES = ("op_host", "op_kernel")


@functools.cache
def _includes_of(file: Path) -> list[str]:
    return _INCLUDE.findall(code_of(file))


def _distance(folder: Path, other: Path) -> int:
    return len(Path(os.path.relpath(other, folder)).parts)


class Operators:
    """The operators among a project's files. `empty_submodules` are those that have not been checked out."""

    def __init__(self, root: Path, files: list[Path], empty_submodules: list[Path], soc: str) -> None:
        self._root = root
        self._soc = soc
        self._empty_submodules = empty_submodules
        self._by_name: defaultdict[str, list[Path]] = defaultdict(list)
        for file in files:
            self._by_name[file.name].append(file)
        hosts = {parent for file in files for parent in file.parents if parent.name == "op_host"}
        self.folders = sorted(host.parent for host in hosts if host.parent.is_relative_to(root))
        ours = Path(__file__).parents[1]
        self._our_headers = [ours / "include", ours / "host/include", generated_headers(), operator_headers()]

    def product_of(self, folder: Path) -> Product | None:
        """Gives None if the folder has no kernel, or defines no operator."""
        try:
            operator = OperatorFolder.checked(folder, (), (), None, None)
        except OSError:
            return None
        if not operator.operator_names:
            return None
        part = Part("")
        self._add_cmake_flags(part, folder)
        self._add_includes(part, folder, [*operator.recipe.sources, *operator.entry_sources])
        try:
            for name in operator.operator_names:
                operator.has_auto_sync(name)
        except ValueError:
            part.notes.append("CMake switches --cce-auto-sync both on and off. Add `auto-sync = true` or `false`.")
        return Product("operator", str(folder), [part])

    def _add_cmake_flags(self, part: Part, folder: Path) -> None:
        """Takes the macros of commands such as `add_ops_compile_options`."""

        def listen(command: str, arguments: list[str], scope: Variables) -> None:
            is_for_others = "COMPUTE_UNIT" in arguments and not _OUR_CHIPS.search(" ".join(arguments))
            if command.endswith(("ops_compile_options", "kernel_options")) and not is_for_others:
                part.add_defines(argument for argument in arguments if argument.startswith("-D"))

        for side in _SIDES:
            if (folder / side / "CMakeLists.txt").is_file():
                CMakeScripts(self._root, self._soc, listen).read(folder / side)

    def _add_includes(self, part: Part, folder: Path, host_sources: list[Path]) -> None:
        files = [*host_sources, *sorted((folder / "op_kernel").glob("*.c*"))]
        for file in files:
            if is_for_another_chip(file, folder):
                continue
            for name in _includes_of(file):
                header = self._find(name, file, part, folder)
                if header is None or header in files:
                    continue
                files.append(header)
                # A shared helper's code lies in a source of its header's name.
                for source in self._by_name[f"{header.stem}.cpp"]:
                    if self._is_shared(header) and self._is_shared(source) and source not in files:
                        part.sources.append(source)
                        files.append(source)

    def _is_shared(self, file: Path) -> bool:
        is_apart = {"test", "tests", "stub", "third_party"}.intersection(file.relative_to(self._root).parts)
        return not is_apart and not any(file.is_relative_to(folder) for folder in self.folders)

    def _find(self, name: str, includer: Path, part: Part, folder: Path) -> Path | None:
        """Gives the project's header that a line includes, and adds its include folder to `part` if it needs one."""
        if not os.path.isfile(includer.parent / name) and any((each / name).is_file() for each in self._our_headers):
            return None
        for place in (includer.parent, *(folder / side for side in _SIDES), *part.include_dirs):
            if os.path.isfile(place / name):
                header = Path(os.path.normpath(place / name))
                return header if header.is_relative_to(self._root) else None
        candidates = [file for file in self._by_name[os.path.basename(name)] if str(file).endswith(f"/{name}")]
        others = [each for each in self.folders if each != folder]
        places = []
        for file in candidates:
            is_of_another_operator = any(map(file.is_relative_to, others)) and not file.is_relative_to(folder)
            if not is_of_another_operator and not is_for_another_chip(file, self._root):
                places.append(Path(str(file).removesuffix(f"/{name}")))
        if not places:
            library = name.partition("/")[0]
            part.include_dirs += [each / "include" for each in self._empty_submodules if each.name == library]
            return None
        # The operator's own header comes first, and then the nearest.
        best = min(places, key=lambda place: (not place.is_relative_to(folder), _distance(folder, place)))
        part.include_dirs.append(best)
        return best / name
