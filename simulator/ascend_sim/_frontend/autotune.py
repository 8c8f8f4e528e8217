"""Runs every config of an autotuned kernel, where a device would time them and keep one."""

import importlib
import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from triton.compiler.errors import CompileTimeAssertionFailure
from triton.runtime import Autotuner

from ascend_sim._findings import Finding, KernelFault, Unsupported
from ascend_sim._frontend.installation import Installation
from ascend_sim._frontend.lowering import definition
from ascend_sim._host.snapshot import Snapshot
from ascend_sim._patches import Patches

if TYPE_CHECKING:
    from ascend_sim._simulation import Simulation


def _is_skipped_on_a_device(error: KernelFault | Unsupported) -> bool:
    """Triton's autotuner passes over a config that fails a static_assert or does not fit the chip."""
    overflows = isinstance(error, KernelFault) and error.finding.kind == "on-chip-overflow"
    return overflows or isinstance(error.__cause__, CompileTimeAssertionFailure)


class _Trials:
    """Takes the place of the autotuner's benchmark for one launch. Each trial's writes are undone."""

    def __init__(self, simulation: "Simulation", tuner: Any) -> None:
        self._simulation, self._tuner = simulation, tuner
        self._usable: list[Any] = []
        self._first: Snapshot | None = None

    def bench(self, bench: Callable[..., Any], *arguments: Any, config: Any, **options: Any) -> list[float]:
        try:
            with self._simulation.trial() as snapshot:
                bench(*arguments, config=config, **options)
        except (KernelFault, Unsupported) as error:
            if _is_skipped_on_a_device(error):
                return [math.inf] * 3
            if isinstance(error, KernelFault):
                raise KernelFault(error.finding.with_remark(f"autotune config {config.kwargs}")) from error.__cause__
            raise
        self._compare(snapshot, config)
        self._usable.append(config)
        self._simulation.most_configs = max(self._simulation.most_configs, len(self._usable))
        return [float(len(self._usable) - 1 != (self._simulation.kept_config or 0))] * 3

    def _compare(self, snapshot: Snapshot, config: Any) -> None:
        if self._first is None:
            self._first = snapshot
        elif name := self._first.first_difference(snapshot):
            message = f"configs {self._usable[0].kwargs} and {config.kwargs} leave clearly different values in `{name}`"
            location = definition(self._tuner.base_fn)
            self._simulation.warn(
                Finding(kind="autotune-mismatch", severity="warning", message=message, location=location, argument=name)
            )


def check_every_config(patches: Patches, simulation: "Simulation", installation: Installation) -> None:
    def run_all(run: Callable[..., Any], tuner: Any, *arguments: Any, **options: Any) -> Any:
        __tracebackhide__ = True
        if simulation.active is not simulation:
            return run(tuner, *arguments, **options)
        with simulation.launching(), Patches() as temporary:
            temporary.attribute(tuner, "cache", {})
            temporary.attribute(tuner, "cache_results", False)
            temporary.attribute(tuner, "auto_profile_dir", None)
            temporary.attribute(tuner, "do_bench", lambda call, **_: call())
            temporary.wrap(tuner, "_bench", _Trials(simulation, tuner).bench)
            return run(tuner, *arguments, **options)

    patches.wrap(Autotuner, "run", run_all)
    if (installation.folder / "runtime/autotiling_tuner.py").exists():
        patches.wrap(importlib.import_module("triton.runtime.autotiling_tuner").AutoTilingTuner, "run", run_all)
