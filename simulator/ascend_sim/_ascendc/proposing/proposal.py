"""Puts together what a project's build files say, and writes it as tables."""

import glob
import json
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from ascend_sim._ascendc.hosting.tables import HEADING, Project
from ascend_sim._ascendc.proposing.cmake_targets import CMakeProject
from ascend_sim._ascendc.proposing.operator_folders import Operators
from ascend_sim._ascendc.proposing.parts import (
    Part,
    Product,
    files_in,
    is_for_another_chip,
    is_of_the_toolchain,
    text_of,
)
from ascend_sim._ascendc.proposing.setup_script import SetupScript

_SUBMODULE = re.compile(r"^\s*path\s*=\s*(.+?)\s*$", re.MULTILINE)
_NAMES_ASCEND = re.compile(r"kernel_operator|__aicore__|torch_npu|acl(rt|nn|/)|_NPU_CMD")
_OTHER_PROJECTS = {"third_party", "thirdparty", "3rdparty", "examples", "tests"}
_FEWEST_FILES_FOR_A_PATTERN = 3
_LONGEST_LINE = 100


@dataclass(frozen=True)
class Proposal:
    """Tables for pyproject.toml, and what could not be worked out."""

    tables: list[str]
    notes: list[str]
    already_named: list[str]  # the modules, libraries and operators that the file has a table for


def _as_toml(value: str | list[str]) -> str:
    """JSON's strings are TOML's too."""
    line = json.dumps(value, ensure_ascii=False)
    if isinstance(value, str) or len(line) <= _LONGEST_LINE:
        return line
    return "\n".join(["[", *(f"    {_as_toml(each)}," for each in value), "]"])


def _with_patterns(files: list[Path], base: Path) -> list[str]:
    """Writes files as patterns. One stands for a folder's sources, if all of them are meant."""
    patterns = []
    for file in files:
        alike = set(file.parent.glob(f"*{file.suffix}"))
        is_whole = len(alike) >= _FEWEST_FILES_FOR_A_PATTERN and alike <= set(files)
        folder, name = os.path.split(glob.escape(os.path.relpath(file, base)))
        patterns.append(os.path.join(folder, f"*{file.suffix}" if is_whole else name))
    return list(dict.fromkeys(patterns))


def _settings(part: Part, base: Path) -> Iterator[str]:
    if part.sources:
        yield f"sources = {_as_toml(_with_patterns(part.sources, base))}"
    if part.include_dirs:
        folders = dict.fromkeys(os.path.relpath(folder, base) for folder in part.include_dirs)
        yield f"include-dirs = {_as_toml(list(folders))}"
    if part.defines:
        names = {name: name if name.isidentifier() else _as_toml(name) for name in part.defines}
        values = {
            name: text if re.fullmatch(r"0|[1-9]\d{0,9}", text) else _as_toml(text)
            for name, text in part.defines.items()
        }
        yield f"defines = {{ {', '.join(f'{names[name]} = {values[name]}' for name in names)} }}"
    if not part.auto_sync:
        yield "auto-sync = false"


class _Survey:
    """Reads the build files at and below one folder."""

    def __init__(self, root: Path, soc: str) -> None:
        self._root = root
        self._files = list(files_in(root))
        listed = text_of(root / ".gitmodules") if (root / ".gitmodules").is_file() else ""
        submodules = [root / path for path in _SUBMODULE.findall(listed)]
        self._empty_submodules = [each for each in submodules if not any(each.glob("*"))]
        self._own_files = [
            file
            for file in self._files
            if _OTHER_PROJECTS.isdisjoint(file.relative_to(root).parts)
            and not any(map(file.is_relative_to, submodules))
        ]
        self.notes: list[str] = []
        extensions = self._extensions()
        built = [*extensions, *self._cmake_products(extensions, soc)]
        self.products = [product for product in built if self._keep(product)]
        self.products += self._operators(soc)
        for product in self.products:
            for part in product.parts:
                self._drop_absent_folders(part)

    def _shown(self, path: Path) -> str:
        return str(path.relative_to(self._root) if path.is_relative_to(self._root) else path)

    def _extensions(self) -> list[Product]:
        products = []
        for file in self._own_files:
            if file.name == "setup.py":
                script = SetupScript(file, self._root)
                self.notes += script.notes
                products += script.products
        return products

    def _cmake_products(self, extensions: list[Product], soc: str) -> list[Product]:
        folders = {file.parent for file in self._own_files if file.name == "CMakeLists.txt"}
        products = []
        for folder in sorted(folders):
            is_of_an_operator = folder.name.startswith("op_") or (folder / "op_host").is_dir()
            if folders.isdisjoint(folder.parents) and not is_of_an_operator:
                project = CMakeProject(folder, self._root, soc)
                self.notes += project.notes
                products += project.products()
        for product in products:
            if product.key == "module":
                self._add_package(product, extensions)
        return products

    def _add_package(self, product: Product, extensions: list[Product]) -> None:
        """CMake does not say which package a module is for. That is in setup.py, or in a line that imports it."""
        names = [each.name for each in extensions if each.name.rpartition(".")[2] == product.name]
        module = re.escape(product.name)
        statement = re.compile(
            rf"^\s*(?:from|import)\s+((?:\w+\.)*{module})\b|^\s*from\s+(\w[\w.]*)\s+import\s+{module}\b", re.MULTILINE
        )
        for file in self._own_files:
            if not names and file.suffix == ".py" and (found := statement.search(text_of(file))):
                names.append(found[1] or f"{found[2]}.{product.name}")
        if names:
            product.name = names[0]
        else:
            product.parts[0].notes.append(
                f"If {product.name} is part of a package, write it as PACKAGE.{product.name}."
            )

    def _keep(self, product: Product) -> bool:
        """Leaves out the sources that do not exist, and says whether what remains is for the A2 or the A3."""
        for part in product.parts:
            absent = [file for file in part.sources if not file.is_file()]
            part.notes += [f"The source {self._shown(file)} is left out, because it does not exist." for file in absent]
            part.sources = [file for file in dict.fromkeys(part.sources) if file not in absent]
            if not part.sources:
                self.notes += [f"In {part.origin}: {note}" for note in part.notes]
        product.parts = [part for part in product.parts if part.sources]
        sources = [file for part in product.parts for file in part.sources]
        if not sources:
            return False
        if all(is_for_another_chip(file, self._root) for file in sources):
            self.notes.append(f"{product.name} is left out, because its sources are for another chip.")
            return False
        # A binding may leave all that is about Ascend to its headers.
        beside = {each for file in sources for each in file.parent.glob("*.h*") if each.is_file()}
        if not any(_NAMES_ASCEND.search(text_of(file)) for file in (*sources, *beside)):
            self.notes.append(f"{product.name} is left out, because its sources do not use Ascend C or ACL.")
            return False
        return True

    def _operators(self, soc: str) -> list[Product]:
        """Lists the operators, but not those whose kernels a module or a library launches itself."""
        launched = {
            parent
            for product in self.products
            for part in product.parts
            for file in part.sources
            for parent in file.parents
        }
        operators = Operators(self._root, self._files, self._empty_submodules, soc)
        own_folders = {parent for file in self._own_files for parent in file.parents}
        products = []
        for folder in operators.folders:
            if folder in own_folders and folder / "op_kernel" not in launched:
                products.append(operators.product_of(folder))
        if any(products):
            self.notes.append("The include folders and shared sources of operators come from their #include lines.")
        return [product for product in products if product]

    def _drop_absent_folders(self, part: Part) -> None:
        """Keeps those of a submodule, which has only to be checked out."""
        kept = []
        for folder in dict.fromkeys(part.include_dirs):
            if not folder.is_relative_to(self._root) and is_of_the_toolchain(os.path.relpath(folder, self._root)):
                continue
            if submodule := next(filter(folder.is_relative_to, self._empty_submodules), None):
                self.notes.append(f"{self._shown(submodule)} is empty. Run `git submodule update --init` first.")
            elif not folder.is_dir():
                part.notes.append(f"The include folder {self._shown(folder)} is left out, because it does not exist.")
                continue
            kept.append(folder)
        part.include_dirs = kept


def _comment(text: str) -> str:
    return f"# {' '.join(text.split())}"


def propose_tables(folder: Path, project_file: Path, soc: str) -> Proposal:
    """Proposes tables for the native code in a folder, less what `project_file` names. That file need not exist."""
    base = project_file.parent
    survey = _Survey(folder, soc)
    project = Project(project_file)
    already_named = []
    tables = []
    operators: dict[tuple[str, ...], list[str]] = {}
    for product in survey.products:
        name = os.path.relpath(product.name, base) if product.key == "operator" else product.name
        if project.has_table_for(product.key, product.name):
            already_named.append(name)
            continue
        for part in product.parts:
            lines = (*_settings(part, base), *map(_comment, dict.fromkeys(part.notes)))
            survey.notes += [f"{name}: {note}" for note in part.notes]
            if product.key == "operator":
                operators.setdefault(lines, []).append(glob.escape(name))
            else:
                tables.append([_comment(f"From {part.origin}."), HEADING, f"{product.key} = {_as_toml(name)}", *lines])
    for lines, names in operators.items():
        tables.append([HEADING, f"operator = {_as_toml(names[0] if len(names) == 1 else names)}", *lines])
    return Proposal(["\n".join(table) for table in tables], list(dict.fromkeys(survey.notes)), already_named)
