"""Compiles Ascend C for the simulator. Its launches are checked inside `ascend_sim.simulate()`."""

from collections.abc import Iterable, Mapping
from typing import Any

from ascend_sim._ascendc.compiling.recipe import Recipe, StrPath
from ascend_sim._ascendc.hosting.extensions import Extension
from ascend_sim._ascendc.launching.launch import watching
from ascend_sim._ascendc.loading import Kernels
from ascend_sim._ascendc.operators.calls import Refused
from ascend_sim._ascendc.operators.entries import ENTRIES
from ascend_sim._ascendc.operators.folders import OperatorFolder
from ascend_sim._ascendc.operators.python_calls import OperatorFunction

__all__ = ["Refused", "load", "load_extension", "load_operator"]


def load(
    source: StrPath,
    include_dirs: Iterable[StrPath] = (),
    defines: Mapping[str, object] | None = None,
    auto_sync: bool = True,
) -> Kernels:
    """Compiles one source, and returns its `__global__` functions as attributes.

    `kernels.name[blocks](...)` launches one. It takes a tensor or None for a pointer, a number for a scalar, and bytes
    for a struct. `auto_sync` is the `--cce-auto-sync` of the vendor's compiler.

    A source that does not compile raises `KernelFault`. If the simulator lacks a call, launches raise `Unsupported`.
    """
    return Kernels(Recipe.checked([source], include_dirs, defines, auto_sync))


def load_extension(
    name: str,
    sources: StrPath | Iterable[StrPath],
    include_dirs: Iterable[StrPath] = (),
    defines: Mapping[str, object] | None = None,
    auto_sync: bool = True,
) -> Any:
    """Compiles and loads host code with its kernels, as `torch.utils.cpp_extension.load` does.

    The host code launches with `<<<>>>` or `ACLRT_LAUNCH_KERNEL`, and its operators appear in `torch.ops`. The result
    is the Python module `name`, if the sources define one. If not, it is a `ctypes.CDLL` with their C functions.
    """
    if not all(part.isidentifier() for part in name.split(".")):
        raise ValueError(f"{name!r} cannot be the name of an extension; use a name that Python could import")
    with watching():
        return Extension(name, [Recipe.checked(sources, include_dirs, defines, auto_sync)]).load()


def load_operator(
    folder: StrPath,
    include_dirs: Iterable[StrPath] = (),
    defines: Mapping[str, object] | None = None,
    auto_sync: bool | None = None,
    *,
    name: str | None = None,
    sources: StrPath | Iterable[StrPath] = (),
) -> OperatorFunction:
    """Returns the operator whose code is in `folder/op_host` and `folder/op_kernel`, as a function.

    `operator(*inputs, **attributes)` runs its own shape inference and tiling, and then the kernel that the tiling
    chooses. It raises `Refused` for a call that the operator does not take. The first call compiles.

    `name` is the operator's type, as in `OP_ADD`, and is needed if the folder has several. `sources` are more files of
    host code. If `auto_sync` is None, it is read from the folder's CMakeLists.txt files.

    From then on, bindings also find the folder's aclnn entries, as they do for an `operator` table.
    """
    checked = OperatorFolder.checked(folder, sources, include_dirs, defines, auto_sync)
    function = OperatorFunction(checked, name)
    ENTRIES.loaded_folders[checked.path] = checked
    return function
