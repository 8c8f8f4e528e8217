"""Makes Ascend's language extensions importable under their old names and their new `cann.*` ones."""

import importlib
import sys
import types
from typing import Any

import triton.language as tl
import triton.runtime.autotuner

from ascend_sim._session.findings import Unsupported
from ascend_sim._session.patches import Patches
from ascend_sim._triton.installation import Installation

_EXTRA = "triton.language.extra"


class _MissingFeature:
    """Stands for an extension that this front end lacks. It can be imported; a kernel that uses it is not judged."""

    __triton_builtin__ = True

    def __init__(self, name: str, installation: Installation) -> None:
        self._name = name
        self._installation = installation

    def __getattr__(self, name: str) -> "_MissingFeature":
        if name.startswith("_"):
            raise AttributeError(name)
        return _MissingFeature(f"{self._name}.{name}", self._installation)

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        raise Unsupported(f"the front end, {self._installation}, lacks {self._name}")


def _merged(name: str, installation: Installation, *sources: Any) -> types.ModuleType:
    """Makes a module that takes each attribute from the first source that has it."""

    def find(attribute: str) -> Any:
        if attribute.startswith("__"):
            raise AttributeError(attribute)
        for source in sources:
            if hasattr(source, attribute):
                return getattr(source, attribute)
        return _MissingFeature(f"{name}.{attribute}", installation)

    module = types.ModuleType(name)
    vars(module).update(__getattr__=find, __path__=[], __ascend_sim_alias__=True)
    return module


def uses_later_names(kernel: Any) -> bool:
    """Says whether the kernel's module imports a module that only later versions have."""
    modules = (value for value in kernel.fn.__globals__.values() if isinstance(value, types.ModuleType))
    return any("__ascend_sim_alias__" in vars(module) for module in modules)


def _newer_builtins() -> types.SimpleNamespace:
    """What later versions of triton-ascend added, in terms of 3.2.0."""

    def without_pipes(signal: Any) -> Any:
        return lambda sender, receiver, event_id, *pipes, _builder=None, **_: signal(
            sender, receiver, event_id, _builder=_builder
        )

    functions = {
        "fast_dividef": lambda x, y, _builder=None: tl.fdiv(x, y, _builder=_builder),
        "fast_expf": lambda x, _builder=None: tl.exp(x, _builder=_builder),
        "float_as_int": lambda x, _builder=None: tl.cast(x, tl.int32, bitcast=True, _builder=_builder),
        "sync_block_set": without_pipes(tl.sync_block_set),
        "sync_block_wait": without_pipes(tl.sync_block_wait),
    }
    builtins = {name: tl.core.builtin(function) for name, function in functions.items()}
    return types.SimpleNamespace(**builtins, atan2=tl.math.atan2, tanh=tl.tanh)


def _hint(*arguments: Any, _semantic: Any = None, _builder: Any = None, **options: Any) -> None:
    """A hint to Ascend's compiler, which changes no result."""


def _give_upstream_the_hints(patches: Patches) -> None:
    for name in ("compile_hint", "multibuffer", "sync_block_set", "sync_block_wait"):
        patches.attribute(tl, name, tl.core.builtin(_hint))
    patches.attribute(tl, "parallel", tl.range)


def _add_extension_package(
    patches: Patches, installation: Installation, package: str, libdevice: types.ModuleType
) -> None:
    """Makes `triton.language.extra.PACKAGE` importable, with its `libdevice` and its `extension`."""
    newer = _newer_builtins() if installation.is_ascend else None
    sources_by_module = {
        f"{_EXTRA}.{package}": (),
        f"{_EXTRA}.{package}.libdevice": (newer, libdevice, tl.math, tl),
        f"{_EXTRA}.{package}.extension": (newer, tl, tl.math, libdevice),
    }
    for name, sources in sources_by_module.items():
        patches.module(name, _merged(name, installation, *sources))


def _imitate_later_ascend(patches: Patches, installation: Installation, libdevice: types.ModuleType) -> None:
    """Gives triton-ascend 3.2.0 the names that later versions have outside `cann`."""
    importlib.import_module("triton.backends.ascend")
    # As in later versions, the device-neutral names, which are empty stubs here, mean Ascend's functions.
    neutral = importlib.import_module(f"{_EXTRA}.libdevice")
    for name in list(vars(neutral)):
        if not name.startswith("_") and hasattr(libdevice, name):
            patches.attribute(neutral, name, getattr(libdevice, name))
    # Later versions turn on Ascend's own autotuner when this is imported.
    if not (installation.folder / "backends/ascend/runtime").exists():
        for name in ("triton.backends.ascend.runtime", "triton.backends.ascend.runtime.autotuner"):
            patches.module(name, _merged(name, installation, triton.runtime.autotuner))


def install_aliases(patches: Patches, installation: Installation) -> None:
    """Adds the modules of later versions of triton-ascend, unless this Triton has them."""
    if (installation.folder / "language/extra/cann").exists():
        return
    if installation.is_ascend:
        libdevice = importlib.import_module(f"{_EXTRA}.ascend.libdevice")
        _add_extension_package(patches, installation, "cann", libdevice)
        _imitate_later_ascend(patches, installation, libdevice)
    else:
        libdevice = importlib.import_module(f"{_EXTRA}.cuda.libdevice")
        _give_upstream_the_hints(patches)
        _add_extension_package(patches, installation, "cann", libdevice)
        _add_extension_package(patches, installation, "ascend", libdevice)
    if "triton.extension" not in sys.modules:
        for name in ("triton.extension", "triton.extension.buffer", "triton.extension.buffer.language"):
            patches.module(name, _merged(name, installation))
