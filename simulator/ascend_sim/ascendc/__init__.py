"""Compiles Ascend C for the simulator. Its launches are checked inside `ascend_sim.simulate()`."""

from collections.abc import Iterable, Mapping

from ascend_sim._ascendc.compiling.recipe import Recipe, StrPath
from ascend_sim._ascendc.loading import Kernels

__all__ = ["load"]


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
