"""Gives the simulated build of the modules, the libraries and the operators that a project's tables name."""

import contextlib
import ctypes
import functools
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any

from ascend_sim._ascendc.compiling.recipe import Recipe
from ascend_sim._ascendc.hosting.extensions import Extension
from ascend_sim._ascendc.hosting.services import services
from ascend_sim._ascendc.hosting.tables import Project
from ascend_sim._ascendc.operators.entries import ENTRIES, build_aclnn
from ascend_sim._ascendc.operators.folders import OperatorFolder
from ascend_sim._host.modules import StandInLoader, add_finder
from ascend_sim._session.patches import Patches
from ascend_sim._session.session import Session


class SimulatedAclnn:
    """What a binding that the simulator has not built needs, to call operators. `ascend_kernels.aclnn` uses it."""

    def add_folder(self, path: Path) -> None:
        """Makes the entries of an operator project known, as a table does. A package calls this for its own."""
        if path not in ENTRIES.loaded_folders:
            ENTRIES.loaded_folders[path] = OperatorFolder.checked(path, (), (), None, None)

    def libraries_with(self, name: str) -> list[str]:
        """Lists the libraries that have an entry and aclnn's handles. The list is empty if no project has the entry."""
        library = ENTRIES.library_with(name)
        if library is None:
            return []
        services()
        return [str(library), str(build_aclnn())]

    def call(self) -> contextlib.AbstractContextManager[None]:
        """Surrounds both phases of a call, and then raises its fault or its refusal."""
        return services().foreign_call()


class DeclaredCode:
    """An import finder that is asked first. It reads the nearest pyproject.toml of each place that may matter."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._folder = Path.cwd()
        self._projects: dict[Path, Project | None] = {}

    def install(self, patches: Patches) -> None:
        """Raises `SetupError` if a table of the working folder's project is wrong."""
        self._project_at(self._folder)
        add_finder(patches, self, is_first=True)
        # torch.ops.load_library ends here too.
        patches.wrap(ctypes.CDLL, "__init__", self._load_library)
        patches.attribute(ENTRIES, "declared_folders", self._operator_folders)
        vars(sys.modules["torch_npu"]).update(_simulated_aclnn=SimulatedAclnn())

    def _operator_folders(self) -> list[OperatorFolder]:
        projects = dict.fromkeys(filter(None, self._projects.values()))
        return [folder for project in projects for folder in project.operator_folders]

    def _project_at(self, folder: Path) -> Project | None:
        if folder not in self._projects:
            # Reading the file may import a parser of TOML, which asks this finder again.
            self._projects[folder] = None
            if os.path.isfile(folder / "pyproject.toml"):
                self._projects[folder] = Project(folder / "pyproject.toml")
            elif folder != folder.parent:
                self._projects[folder] = self._project_at(folder.parent)
        return self._projects[folder]

    def _projects_at(self, folders: Iterable[str]) -> Iterator[Project]:
        for folder in (str(self._folder), *folders):
            if project := self._project_at(Path(os.path.abspath(folder))):
                yield project

    def find_spec(self, name: str, path: Sequence[str] | None = None, target: object = None) -> ModuleSpec | None:
        for project in self._projects_at(path or sys.path):
            if recipes := project.recipes_of_module(name):
                return ModuleSpec(name, StandInLoader(functools.partial(self._load_module, name, recipes)))
        return None

    def _load_module(self, name: str, recipes: list[Recipe]) -> ModuleType:
        __tracebackhide__ = True
        with self._session.watching():
            loaded = Extension(name, recipes).load()
        if not isinstance(loaded, ModuleType):
            raise ImportError(f"the sources of {name} define no Python module named {name.rpartition('.')[2]}")
        return loaded

    def _load_library(
        self, load: Callable[..., None], library: ctypes.CDLL, name: Any, *rest: Any, **options: Any
    ) -> None:
        __tracebackhide__ = True
        folder, file_name = os.path.split(os.fsdecode(name or ""))
        for project in self._projects_at([folder]):
            if recipes := project.recipes_of_library(file_name):
                stem = re.sub(r"\W", "_", file_name.partition(".")[0].removeprefix("lib"))
                with self._session.watching():
                    vars(library).update(vars(Extension(stem, recipes).load_library()))
                return
        load(library, name, *rest, **options)
