"""Stands in for a project's native modules and libraries that need CANN, so that its other tests can run.

Such a file is absent because it was not built, or present and cannot be loaded. Loading it succeeds here, and each
call into it is a gap. Everything else that cannot be loaded keeps its usual error.
"""

import importlib.machinery
import re
import types
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec
from pathlib import Path
from typing import Any, Protocol

import torch

from ascend_sim._host.modules import (
    Missing,
    StandInLoader,
    add_finder,
    fake_module,
    forget_modules,
    missing,
    missing_attributes,
)
from ascend_sim._host.project_builds import projects_at
from ascend_sim._session.findings import KernelFault, SetupError, Unsupported
from ascend_sim._session.patches import Patches

_CANN_LIBRARY = re.compile(rb"lib(torch_npu|ascendcl|acl_rt|nnopbase|opapi|cust_opapi|hccl|ascend_hal|ascend_dump)\.so")


class _Operators(Protocol):
    def defines_operator(self, namespace: str, name: str) -> bool: ...


class _Binary:
    """A shared library that exists. It holds the names of the libraries that it needs, and its operators' schemas."""

    def __init__(self, path: Path) -> None:
        self._bytes = path.read_bytes()

    def needs_cann(self, error: Exception | None = None) -> bool:
        """`error` is from loading it, and names a library that it needs through another one."""
        message = f"{error} {error and error.__cause__}".encode(errors="replace")
        return bool(_CANN_LIBRARY.search(message) or _CANN_LIBRARY.search(self._bytes))

    def defines_operator(self, namespace: str, name: str) -> bool:
        starts = (f"\0{name}(", f"\0{name}.", f"\0{name}\0", f"{namespace}::{name}(")
        return f"{namespace}\0".encode() in self._bytes and any(start.encode() in self._bytes for start in starts)


def _reason(name: str) -> str:
    return f"{name} is native code that needs CANN, so the simulator cannot run it"


class NativeCode:
    """Finds and stands in for native code that needs CANN. As an import finder it is asked last."""

    def __init__(self) -> None:
        # What has been stood in for, and so would have registered its operators.
        self._loaded: list[_Operators] = []
        self._made: list[str] = []

    def install(self, patches: Patches) -> None:
        add_finder(patches, self, is_first=False)
        patches.callback(forget_modules, self._made)
        patches.wrap(type(torch.ops), "load_library", self._load_library)
        patches.wrap(importlib.machinery.ExtensionFileLoader, "create_module", self._create_extension)

    def find_operator(self, namespace: str, name: str) -> Missing | None:
        """Returns the stand-in for `torch.ops.NAMESPACE.NAME`, if native code that was stood in for defines it."""
        if not name.startswith("__") and any(code.defines_operator(namespace, name) for code in self._loaded):
            return missing(f"torch.ops.{namespace}.{name}", _reason, is_noted=True)
        return None

    def find_spec(self, name: str, path: Sequence[str] | None = None, target: object = None) -> ModuleSpec | None:
        source = self._source_of_module(name, [Path(folder) for folder in path or ()])
        if source is None:
            return None
        return ModuleSpec(name, StandInLoader(lambda: self._load_module(name, source)))

    def _load_module(self, name: str, source: _Operators) -> types.ModuleType:
        self._made.append(name)
        self._loaded.append(source)
        return fake_module(name, __getattr__=missing_attributes(name, reason=_reason, is_noted=True))

    def _source_of_module(self, name: str, folders: list[Path]) -> _Operators | None:
        """Returns what shows that a module, which Python has not found, is native code for Ascend."""
        for folder in folders:
            # It may have been built for another version of Python, or for another processor.
            for path in folder.glob(f"{name.rpartition('.')[2]}.*.so"):
                if (binary := _Binary(path)).needs_cann():
                    return binary
        return next((project for project in projects_at(folders) if project.builds_module(name, folders)), None)

    def _load_library(self, load: Callable[..., None], ops: object, path: str) -> None:
        try:
            load(ops, path)
        except OSError as error:
            # torch wraps every error, even that of a library which the simulator was building.
            if isinstance(error.__cause__, (KernelFault, SetupError, Unsupported)):
                raise error.__cause__ from None
            source = self._source_of_library(Path(path), error)
            if source is None:
                raise
            self._loaded.append(source)

    def _source_of_library(self, path: Path, error: OSError) -> _Operators | None:
        if path.is_file():
            binary = _Binary(path)
            return binary if binary.needs_cann(error) else None
        return next((project for project in projects_at([path]) if project.builds_library(path.name)), None)

    def _create_extension(self, create: Callable[..., Any], loader: object, spec: ModuleSpec) -> Any:
        try:
            return create(loader, spec)
        except ImportError as error:
            binary = _Binary(Path(str(spec.origin)))
            if not binary.needs_cann(error):
                raise
        return self._load_module(spec.name, binary)
