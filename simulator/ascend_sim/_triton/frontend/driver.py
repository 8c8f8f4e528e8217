"""A fake of Triton's driver, which answers questions about the simulated chip."""

from collections.abc import Callable, Sequence
from typing import Any

import torch

from ascend_sim._session.chips import Chip


def run_once(call: Callable[[], object], *, quantiles: Sequence[float] | None = None, **options: Any) -> Any:
    """Replaces a benchmark with one call. Simulated time says nothing of a device's, so every time is NaN."""
    call()
    return [float("nan")] * len(quantiles) if quantiles else float("nan")


class Driver:
    """What Triton's runtime and users' host code ask of `triton.runtime.driver.active`."""

    def __init__(self, chip: Chip, target: Any) -> None:
        self._chip = chip
        self._target = target
        self.utils = self

    def get_device_properties(self, device: object) -> dict[str, int]:
        return {"max_shared_mem": 1, "num_aicore": self._chip.cube_cores, "num_vectorcore": self._chip.vector_cores}

    def get_arch(self) -> str:
        return self._chip.name

    def get_aicore_num(self) -> int:
        return self._chip.cube_cores

    def get_aivector_core_num(self) -> int:
        return self._chip.vector_cores

    def get_current_target(self) -> Any:
        return self._target

    def get_current_device(self) -> int:
        return 0

    def set_current_device(self, device: object) -> None:
        """There is one device."""

    def get_current_stream(self, device: object = None) -> int:
        return 0

    def get_active_torch_device(self) -> torch.device:
        return torch.device("npu")

    def get_device_interface(self) -> Any:
        return torch.npu  # type: ignore[attr-defined]

    def get_benchmarker(self) -> Callable[..., Any]:
        return run_once
