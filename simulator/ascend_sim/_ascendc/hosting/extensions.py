"""Builds and loads host code with its kernels."""

import contextlib
import ctypes
import importlib.machinery
import importlib.util
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from types import ModuleType
from typing import Any

from ascend_sim._ascendc.compiling import artifacts
from ascend_sim._ascendc.compiling.diagnostics import CompileError
from ascend_sim._ascendc.compiling.host_code import compile_host_code, link_host_code
from ascend_sim._ascendc.compiling.kernels import KernelSource
from ascend_sim._ascendc.compiling.recipe import Recipe
from ascend_sim._ascendc.compiling.units import Preprocessor
from ascend_sim._ascendc.hosting.conversions import HostArgument, convert
from ascend_sim._ascendc.hosting.services import services
from ascend_sim._ascendc.launching.arguments import SYSTEM_WORKSPACE_BYTES, Address, UserWorkspace
from ascend_sim._ascendc.launching.launch import launch
from ascend_sim._ascendc.launching.programs import Kernel, Program
from ascend_sim._session.findings import Unsupported


class Library(ctypes.CDLL):
    """An extension that is not a Python module. Its C functions raise the faults of the kernels that they launch."""

    def __init__(self, path: Path) -> None:
        super().__init__(str(path))

        class Function(self._FuncPtr):  # type: ignore[name-defined,misc]
            _flags_ = self._func_flags_
            _restype_ = self._func_restype_

            def __call__(self, *arguments: object) -> Any:
                __tracebackhide__ = True
                with services().foreign_call():
                    return super().__call__(*arguments)

        self._FuncPtr = Function


class Extension:
    """Host code that has been built. Raises `KernelFault` or `Unsupported` if it does not compile."""

    def __init__(self, name: str, recipes: Sequence[Recipe]) -> None:
        self._name = name
        short_name = name.rpartition(".")[2]
        defines = (f"TORCH_EXTENSION_NAME={short_name}", "TORCH_API_INCLUDE_EXTENSION_H=1")
        recipes = [replace(recipe, defines=(*defines, *recipe.defines)) for recipe in recipes]
        preprocessor = Preprocessor()
        self._sources = compile_host_code(name, recipes, preprocessor)
        self._path = link_host_code(self._sources)
        self._programs = {
            each.key: Program(KernelSource(each.recipe, each.path, preprocessor)) for each in self._sources
        }
        self._by_name: dict[str, Kernel] = {}
        services().clients.update(dict.fromkeys([self._path, *self._programs], self))

    def load_library(self) -> Library:
        """Loads the code, which registers its operators with torch."""
        return Library(self._path)

    def load(self) -> ModuleType | Library:
        """Returns the Python module that the code defines, or else the library."""
        library = self.load_library()
        if not hasattr(library, f"PyInit_{self._name.rpartition('.')[2]}"):
            return library
        loader = importlib.machinery.ExtensionFileLoader(self._name, str(self._path))
        spec = importlib.machinery.ModuleSpec(self._name, loader, origin=str(self._path))
        spec.has_location = True
        module = importlib.util.module_from_spec(spec)
        loader.exec_module(module)
        return module

    def launch(self, unit: str, kernel: str, blocks: int, arguments: list[HostArgument]) -> None:
        """Launches a kernel for host code: by its signature for `<<<>>>`, or by its name for ACLRT_LAUNCH_KERNEL."""
        __tracebackhide__ = True
        if kernel.isidentifier():
            launch(lambda: self._kernel_named(kernel), blocks, lambda found: _with_user_workspace(found, arguments))
        else:
            launch(
                lambda: self._programs[unit].kernel(kernel), blocks, lambda found: convert(arguments, found.parameters)
            )

    def _kernel_named(self, name: str) -> Kernel:
        if name not in self._by_name:
            with artifacts.compiling():
                self._by_name[name] = self._search_for(name)
        return self._by_name[name]

    def _search_for(self, name: str) -> Kernel:
        """Looks in the sources that mention the name first, since a macro or a header seldom defines a kernel."""
        for source in sorted(self._sources, key=lambda source: name.encode() not in source.path.read_bytes()):
            program = self._programs[source.key]
            with contextlib.suppress(CompileError):
                definitions = program.source.definitions()
                if any(each.name == name for each in definitions) and (signatures := program.signatures_of(name)):
                    return program.kernel(signatures[0])
        raise self.why_missing(name)

    def why_missing(self, function: str) -> Unsupported:
        """Explains a function that nothing defines. It may be in a source that was left out."""
        word = function.partition("<")[0].rpartition("::")[2].rpartition(" ")[2].encode()
        left_out = [source for source in self._sources if source.gap]
        for source in sorted(left_out, key=lambda source: word not in source.path.read_bytes()):
            assert source.gap is not None
            reason = f"{source.gap.reason}. So {source.path.name} is left out, and `{function}` may be in it"
            return Unsupported(reason, source.gap.location)
        return Unsupported(f"`{function}` is neither in the sources of {self._name} nor in the simulator")


def _with_user_workspace(kernel: Kernel, arguments: list[HostArgument]) -> list[object]:
    """Converts the arguments. With HAVE_WORKSPACE, CANN gives the kernel only what lies after the system's part."""
    values = convert(arguments, kernel.parameters)
    macros = {define.partition("=")[0] for define in kernel.recipe.defines}
    position = len(values) - (2 if "HAVE_TILING" in macros else 1)
    if "HAVE_WORKSPACE" in macros and position >= 0:
        workspace = values[position]
        if isinstance(workspace, Address) and workspace:
            values[position] = UserWorkspace(workspace + SYSTEM_WORKSPACE_BYTES)
    return values
