"""Makes Ascend's language extensions importable under their old names and their new `cann.*` ones."""

import importlib
import sys
import types
from typing import Any

import triton.language as tl
import triton.runtime.autotuner
import triton.testing

from ascend_sim._session.chips import Chip
from ascend_sim._session.findings import Unsupported
from ascend_sim._session.launching import calling_line
from ascend_sim._session.patches import Patches
from ascend_sim._session.session import Session, recorded_gap
from ascend_sim._triton.frontend.host_descriptor import TensorDescriptor
from ascend_sim._triton.frontend.later_builtins import later_builtins
from ascend_sim._triton.installation import Installation

_EXTRA = "triton.language.extra"
_DESCRIPTORS = "triton.tools.tensor_descriptor"
_TLE = "triton.experimental.tle"
_BACKEND = "triton.backends.ascend"
# Later versions kept these names, but read their offsets in another way.
_WITH_ANOTHER_MEANING = ("gather_out_to_ub", "index_put")


class _MissingFeature:
    """Stands for an extension that this front end lacks. It can be imported; a kernel that uses it is not judged."""

    __triton_builtin__ = True

    def __init__(self, name: str, installation: Installation) -> None:
        self._name = name
        self._installation = installation
        self._reason = f"the front end, {installation}, lacks {name}"

    def __getattr__(self, name: str) -> "_MissingFeature":
        if name.startswith("_"):
            raise AttributeError(name)
        return _MissingFeature(f"{self._name}.{name}", self._installation)

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        raise Unsupported(self._reason)

    def __getitem__(self, grid: Any) -> Any:
        """The feature may be a kernel, which is launched with a grid."""
        raise recorded_gap(Unsupported(self._reason, calling_line()))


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


def is_alias(thing: object) -> bool:
    """Says whether this only stands for a module, or a part of one, that later versions have."""
    if isinstance(thing, types.ModuleType):
        return "__ascend_sim_alias__" in vars(thing)
    return isinstance(thing, _MissingFeature)


def uses_later_names(kernel: Any) -> bool:
    """Says whether the kernel's module imports a module that only later versions have."""
    modules = (value for value in kernel.fn.__globals__.values() if isinstance(value, types.ModuleType))
    return any(map(is_alias, modules))


def _hint(*arguments: Any, _semantic: Any = None, _builder: Any = None, **options: Any) -> None:
    """A hint to Ascend's compiler, which changes no result."""


def _give_upstream_the_hints(patches: Patches) -> None:
    for name in ("compile_hint", "multibuffer", "sync_block_set", "sync_block_wait"):
        patches.attribute(tl, name, tl.core.builtin(_hint))
    patches.attribute(tl, "parallel", tl.range)


def _add_modules(patches: Patches, installation: Installation, sources_by_module: dict[str, tuple[Any, ...]]) -> None:
    for name, sources in sources_by_module.items():
        patches.module(name, _merged(name, installation, *sources))


def _add_extension_package(
    patches: Patches, installation: Installation, package: str, libdevice: Any, later: Any = None
) -> None:
    """Makes `triton.language.extra.PACKAGE` importable, with its `libdevice` and its `extension`."""
    sources_by_module = {
        f"{_EXTRA}.{package}": (),
        f"{_EXTRA}.{package}.libdevice": (later, libdevice, tl.math, tl),
        f"{_EXTRA}.{package}.extension": (later, tl, tl.math, libdevice),
    }
    _add_modules(patches, installation, sources_by_module)


def _autotune(configs: Any, key: Any, *arguments: Any, auto_prof_dir: Any = None, **options: Any) -> Any:
    """`triton.autotune` of later versions, whose key may be a dict from the names of axes to those of arguments."""
    if isinstance(key, dict) and not (options.get("hints") or {}).get("enable_ascend_autotune"):
        key = list(key.values())
    return triton.runtime.autotuner.autotune(configs, key, *arguments, **options)


def _noting_its_use(name: str, needs: str, **contents: object) -> types.ModuleType:
    """Makes a package with only these contents. The reports say that it was used, and what a device `needs` for it."""

    def find(attribute: str) -> object:
        if attribute not in contents:
            raise AttributeError(f"module {name!r} has no attribute {attribute!r}")
        if Session.active is not None:
            Session.active.record.note_not_checked(f"the import of {name}: it needs {needs}")
        return contents[attribute]

    module = types.ModuleType(name)
    vars(module).update(__getattr__=find, __path__=[])
    return module


def _add_flagtree_extension(patches: Patches, installation: Installation) -> None:
    """Adds `tle`, from FlagTree's build of Triton for Ascend. Without it, FlagGems drops its Ascend operators."""
    slices = types.SimpleNamespace(
        extract_slice=tl.extract_slice, insert_slice=tl.insert_slice, extract_element=tl.get_element
    )
    dsa = _merged(f"{_TLE}.language.dsa", installation, slices)
    language = _merged(f"{_TLE}.language", installation, types.SimpleNamespace(dsa=dsa))
    needs = "FlagTree, since triton-ascend lacks it"
    patches.module("triton.experimental", _noting_its_use("triton.experimental", needs))
    patches.module(_TLE, _noting_its_use(_TLE, needs, language=language))
    patches.item(sys.modules, language.__name__, language)


def _imitate_later_ascend(patches: Patches, installation: Installation, chip: Chip) -> None:
    """Gives triton-ascend 3.2.0 the modules and names of later versions."""
    libdevice = importlib.import_module(f"{_EXTRA}.ascend.libdevice")
    later = later_builtins(libdevice)
    for name in _WITH_ANOTHER_MEANING:
        setattr(later, name, _MissingFeature(f"the later form of {name}", installation))
    _add_extension_package(patches, installation, "cann", libdevice, later)
    patches.attribute(tl.math, "tanh", later.tanh)
    # As in later versions, the device-neutral names, which are empty stubs here, mean Ascend's functions.
    neutral = importlib.import_module(f"{_EXTRA}.libdevice")
    for name in list(vars(neutral)):
        function = getattr(later, name, None) or getattr(libdevice, name, None)
        if function is not None and not name.startswith("_"):
            patches.attribute(neutral, name, function)

    backend = importlib.import_module(_BACKEND)
    patches.attribute(backend, "do_bench_npu", triton.testing.do_bench_npu)
    patches.attribute(tl, "is_compile_on_910_95", chip.is_950)
    patches.attribute(triton, "autotune", _autotune)
    sources_by_module = {
        f"{_BACKEND}.runtime": (),
        f"{_BACKEND}.runtime.autotuner": (types.SimpleNamespace(autotune=_autotune), triton.runtime.autotuner),
        f"{_BACKEND}.testing": (triton.testing,),
        f"{_EXTRA}.kernels": (),
        "triton._C.libtriton.ascend": (),
        "triton._C.libtriton.buffer_ir": (),
        "triton.experimental": (),
        "triton.experimental.gluon": (),
        "triton.experimental.gluon.language": (),
        "triton.tools.get_ascend_devices": (types.SimpleNamespace(is_compile_on_910_95=chip.is_950),),
    }
    _add_modules(patches, installation, sources_by_module)
    needs = "a version after 3.2.1, and one from August 2026 or later to pass a descriptor to a kernel"
    patches.module(_DESCRIPTORS, _noting_its_use(_DESCRIPTORS, needs, TensorDescriptor=TensorDescriptor))
    _add_flagtree_extension(patches, installation)


def install_aliases(patches: Patches, installation: Installation, chip: Chip) -> None:
    """Adds the modules of later versions of triton-ascend, unless this Triton has them."""
    if (installation.folder / "language/extra/cann").exists():
        return
    if installation.is_ascend:
        _imitate_later_ascend(patches, installation, chip)
    else:
        libdevice = importlib.import_module(f"{_EXTRA}.cuda.libdevice")
        _give_upstream_the_hints(patches)
        _add_extension_package(patches, installation, "cann", libdevice)
        _add_extension_package(patches, installation, "ascend", libdevice)
    if "triton.extension" not in sys.modules:
        for name in ("triton.extension", "triton.extension.buffer", "triton.extension.buffer.language"):
            patches.module(name, _merged(name, installation))
