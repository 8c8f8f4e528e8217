"""Gives the implementation and a user's reference each the helper modules of its own folder.

Python has one table of modules, so two folders that both have a `config.py` would share whichever came first.
Here each side has its own `sys.path`, and its modules are out of `sys.modules` while the other side runs.
Installed libraries are shared, and so is a file that both sides find under one name.
"""

import functools
import importlib.abc
import importlib.machinery
import importlib.util
import os
import site
import sys
import sysconfig
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType

_OWN_PACKAGES = ("ascend_conformance", "ascend_kernels", "ascend_references", "ascend_reports", "ascend_sim")


@functools.cache
def _library_folders() -> tuple[str, ...]:
    folders = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]
    return tuple(os.path.realpath(folder) + os.sep for folder in folders)


def _file_of(module: object) -> str | None:
    # Not by getattr, which makes a lazy module load itself.
    file = object.__getattribute__(module, "__dict__").get("__file__") if isinstance(module, ModuleType) else None
    return os.path.realpath(file) if isinstance(file, str) else None


def _is_helper(name: str, module: object) -> bool:
    """True if a top-level module is the user's own, and no installed library."""
    if name in _OWN_PACKAGES or not isinstance(module, ModuleType):
        return False
    if file := _file_of(module):
        return not file.startswith(_library_folders())
    # A folder without __init__.py has no file.
    folders = getattr(module, "__path__", None)
    if not hasattr(folders, "__iter__"):
        return False
    return any(not os.path.realpath(folder).startswith(_library_folders()) for folder in folders or ())


def _file_in(spec: ModuleSpec | None) -> str | None:
    return os.path.realpath(spec.origin) if spec and spec.origin and spec.has_location else None


class Side:
    """The implementation's imports, or the reference's. Both fields are up to date only while it is not active."""

    def __init__(self) -> None:
        self.path = sys.path.copy()
        self.modules: dict[str, ModuleType] = {}


class _Lender(importlib.abc.Loader):
    """Hands over a module that the other side has loaded, with its submodules, and runs nothing."""

    def __init__(self, modules: dict[str, ModuleType]) -> None:
        self._modules = modules

    def exec_module(self, module: ModuleType) -> None:
        # The import system returns what is in sys.modules after this call.
        for name, loaded in self._modules.items():
            if name == module.__name__ or name.startswith(f"{module.__name__}."):
                sys.modules[name] = loaded


class Imports(importlib.abc.MetaPathFinder):
    """Switches between the two sides. A side stays active until the other one is needed."""

    def __init__(self) -> None:
        self.implementation = Side()
        self.reference = Side()
        self._active = self.implementation
        self._idle = self.reference
        self._common = set(sys.modules)
        self._installed_path = sys.path.copy()

    def separate(self) -> None:
        """Starts to tell the sides apart. Without this call, imports work as they always do."""
        sys.meta_path.insert(0, self)

    def activate(self, side: Side) -> None:
        """Puts one side's path and helper modules in place, and puts the other side's away."""
        if side is self._active:
            return
        leaving = self._active
        leaving.path = sys.path.copy()
        names = sys.modules.keys() - self._common
        packages = {name.partition(".")[0] for name in names} - self._common
        helpers = {name for name in packages if name in leaving.modules or _is_helper(name, sys.modules.get(name))}
        leaving.modules = {name: sys.modules.pop(name) for name in names if name.partition(".")[0] in helpers}
        self._common |= names - leaving.modules.keys()
        self._common -= side.modules.keys()
        sys.modules.update(side.modules)
        sys.path[:] = side.path
        self._active = side
        self._idle = leaving

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        """Finds a module as Python would, but reuses the other side's copy of the same file where that is safe."""
        finders = (finder for finder in sys.meta_path if finder is not self and hasattr(finder, "find_spec"))
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in finders)), None)
        if spec is None and path is None and self._active is self.implementation:
            # A kernel in a subfolder may import from the folder of its reference, such as the project's root.
            spec = PathFinder.find_spec(name, self._idle.path)
        file = _file_in(spec)
        if file and self._can_share(name, file):
            return ModuleSpec(name, _Lender(self._idle.modules), origin=file)
        return spec

    def import_file(self, path: Path) -> ModuleType:
        """Runs a file as a module of the active side, unless it is loaded already."""
        if sys.path[:1] != [str(path.parent)]:
            sys.path.insert(0, str(path.parent))
        name = path.stem
        file = os.path.realpath(path)
        # A file named like a loaded module, such as select.py, must not take that module's place.
        if name in sys.modules and _file_of(sys.modules[name]) != file:
            name = f"_implementation_{path.stem}"
        if _file_of(sys.modules.get(name)) == file:
            return sys.modules[name]
        if self._can_share(name, file):
            sys.modules[name] = self._idle.modules[name]
            return sys.modules[name]
        loader = importlib.machinery.SourceFileLoader(name, str(path))
        spec = importlib.util.spec_from_file_location(name, path, loader=loader)
        assert spec is not None
        module = sys.modules[name] = importlib.util.module_from_spec(spec)
        loader.exec_module(module)
        return module

    def _can_share(self, name: str, file: str) -> bool:
        """Says whether to reuse the other side's module. A file that registers operators cannot be run twice."""
        if _file_of(self._idle.modules.get(name)) != file:
            return False
        if not file.endswith(".py") or "." in name or self._is_installed(name, file):
            return True
        # The other side's copy may hold that side's `config`. Only a second copy can hold this side's.
        return not self._has_clash()

    def _is_installed(self, name: str, file: str) -> bool:
        """True of a package that is found without either side's folder, as after `pip install -e`."""
        if os.path.basename(file) != "__init__.py":
            return False
        is_on_the_path = _file_in(PathFinder.find_spec(name)) == file
        return not is_on_the_path or _file_in(PathFinder.find_spec(name, self._installed_path)) == file

    def _has_clash(self) -> bool:
        """True if a name that the other side has imported means another file on this side."""
        for name, module in self._idle.modules.items():
            if "." not in name and (spec := PathFinder.find_spec(name)):
                if _file_in(spec) != _file_of(module):
                    return True
        return False
