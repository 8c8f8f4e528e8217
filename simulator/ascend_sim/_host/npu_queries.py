"""The part of `torch.npu` that describes the chip, counts memory and sets options."""

import sys
import types
from collections.abc import Callable
from typing import Any

import torch

from ascend_sim._host.cann import CANN_VERSION, l2_bytes
from ascend_sim._host.memory_counts import memory_functions
from ascend_sim._host.modules import fake_module, is_public, missing_attributes, note_gap
from ascend_sim._session.chips import Chip
from ascend_sim._session.patches import Patches

# These change speed, caching or diagnostics, and no result.
_NO_EFFECT = """empty_cache empty_virt_addr_cache host_empty_cache ipc_collect reset_accumulated_memory_stats
    reset_max_memory_allocated reset_max_memory_cached reset_peak_memory_stats set_compile_mode set_mm_bmm_format_nd
    set_op_timeout_ms set_option set_per_process_memory_fraction"""
# Their public names are also names of `torch.npu` itself.
_SUBMODULES = "amp graphs memory npu_config random streams utils"
_DEVICE_MEMORY = 32 << 30
# torch_npu's `SocVersion`: the number of the first chip of each family, and the chips in their order.
_SOC_FAMILIES = {
    220: "910B1 910B2 910B2C 910B3 910B4 910B4-1",
    250: "910_9391 910_9392 910_9381 910_9382 910_9372 910_9362 910_9363",
}
_SOC_VERSION_OF_950 = 260


class _DeviceProperties:
    """What `torch.npu.get_device_properties` returns."""

    # torch_npu has these for programs that were written for CUDA, and leaves them empty.
    major = minor = warp_size = gcnArchName = None
    is_integrated = is_multi_gpu_board = max_threads_per_multi_processor = regs_per_multiprocessor = None
    uuid = "00000000-0000-0000-0000-000000000000"

    def __init__(self, chip: Chip) -> None:
        self._chip = chip
        self.name = chip.name
        self.total_memory = _DEVICE_MEMORY
        self.cube_core_num = chip.cube_cores
        self.vector_core_num = chip.vector_cores
        self.multi_processor_count = chip.vector_cores

    @property
    def L2_cache_size(self) -> int:
        size = l2_bytes(self._chip)
        if size is None:
            raise note_gap(f"the simulator does not know the size of the L2 cache of {self.name}")
        return size

    def __repr__(self) -> str:
        cores = f"cube_core_num={self.cube_core_num}, vector_core_num={self.vector_core_num}"
        return f"_NPUDeviceProperties(name={self.name!r}, {cores}, simulated=True)"


def _soc_version(chip: Chip) -> int:
    name = chip.name.removeprefix("Ascend")
    for first, names in _SOC_FAMILIES.items():
        if name in names.split():
            return first + names.split().index(name)
    return _SOC_VERSION_OF_950


def _returning(answer: object) -> Callable[..., object]:
    return lambda *arguments, **options: answer


def _queries(chip: Chip) -> dict[str, object]:
    answers = {
        "get_cann_version": CANN_VERSION,
        "get_device_capability": None,
        "get_device_limit": {"cube_core_num": chip.cube_cores, "vector_core_num": chip.vector_cores},
        "get_device_name": chip.name,
        "get_device_properties": _DeviceProperties(chip),
        "get_soc_version": _soc_version(chip),
        "is_bf16_supported": True,
        "is_jit_compile_false": True,
        "is_support_inf_nan": True,
        "mem_get_info": (_DEVICE_MEMORY, _DEVICE_MEMORY),
        **dict.fromkeys(_NO_EFFECT.split()),
    }
    return {name: _returning(answer) for name, answer in answers.items()}


def _settings() -> dict[str, object]:
    return {
        "aclnn": types.SimpleNamespace(allow_hf32=False),
        "config": types.SimpleNamespace(allow_hf32=False, allow_internal_format=False),
        "conv": types.SimpleNamespace(allow_hf32=False),
        "matmul": types.SimpleNamespace(allow_hf32=False),
    }


def complete_torch_npu_module(patches: Patches, chip: Chip) -> types.ModuleType:
    """Adds to `torch.npu` what the device itself does not define, and returns that module."""
    npu: Any = torch.npu  # type: ignore[attr-defined]
    for name, value in (_queries(chip) | _settings() | memory_functions()).items():
        patches.attribute(npu, name, value)
    patches.attribute(npu, "__getattr__", missing_attributes("torch.npu", is_public))

    for name in _SUBMODULES.split():
        if name not in vars(npu):
            submodule = fake_module(f"torch_npu.npu.{name}", __getattr__=lambda attribute: getattr(npu, attribute))
            patches.attribute(npu, name, submodule)
        for package in ("torch.npu", "torch_npu.npu"):
            patches.item(sys.modules, f"{package}.{name}", getattr(npu, name))
    return npu  # type: ignore[no-any-return]
