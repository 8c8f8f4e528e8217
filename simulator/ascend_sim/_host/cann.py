"""CANN's Python packages `tbe` and `acl`, as far as projects ask them about the chip."""

import sys
import types

from ascend_sim._host.modules import fake_module, note_gap
from ascend_sim._session.chips import Chip, find_chip
from ascend_sim._session.patches import Patches

# The release whose behaviour the simulator follows.
CANN_VERSION = "9.0.0"
PACKAGES = ("acl", "tbe")
_KIB = 1 << 10
# From CANN's platform_config files, for the chips where we know it.
_L2_MIB = {"Ascend910B2": 192, "Ascend910B4": 96, "Ascend910_9362": 168, "Ascend910_9392": 192}


def l2_bytes(chip: Chip) -> int | None:
    """Returns the size of the chip's L2 cache, or None if it is not known."""
    if chip.name not in _L2_MIB:
        return None
    return _L2_MIB[chip.name] << 20


def _family(chip: Chip) -> str:
    if chip.is_950:
        return "Ascend950"
    return "Ascend910_93" if chip.name.startswith("Ascend910_93") else "Ascend910B"


def _specification(chip: Chip, core_type: str) -> dict[str, int | str | None]:
    """Returns the answers of `get_soc_spec`. None stands for one that is not known."""
    return {
        "AICORE_TYPE": core_type,
        "CORE_NUM": chip.vector_cores if core_type == "VectorCore" else chip.cube_cores,
        "FULL_SOC_VERSION": chip.name,
        "L0A_SIZE": 64 * _KIB,
        "L0B_SIZE": 64 * _KIB,
        "L0C_SIZE": (256 if chip.is_950 else 128) * _KIB,
        "L1_SIZE": 512 * _KIB,
        "L2_SIZE": l2_bytes(chip),
        "SHORT_SOC_VERSION": _family(chip),
        "UB_SIZE": chip.unified_bytes,
    }


class _Platform:
    """The state of `tbe.common.platform`: the chip and the kind of core that its answers are for."""

    def __init__(self, chip: Chip) -> None:
        self._specification = _specification(chip, "AiCore")

    def set_current_compile_soc_info(self, soc_version: str, core_type: str | None = "AiCore") -> None:
        try:
            chip = find_chip(soc_version)
        except ValueError:
            raise note_gap(f"tbe is asked about {soc_version!r}, a chip that the simulator does not know") from None
        self._specification = _specification(chip, core_type or "AiCore")

    def get_soc_spec(self, key: str) -> int | str:
        value = self._specification.get(key)
        if value is None:
            # A caller that falls back to a default would tile differently than on the device.
            raise note_gap(f"the simulator does not know the answer to tbe's get_soc_spec({key!r})")
        return value


def _platform_module(chip: Chip) -> types.ModuleType:
    platform = _Platform(chip)
    keys = {key: key for key in _specification(chip, "AiCore")}
    return fake_module(
        "tbe.common.platform",
        get_soc_spec=platform.get_soc_spec,
        set_current_compile_soc_info=platform.set_current_compile_soc_info,
        **keys,
    )


def install_cann(patches: Patches, chip: Chip) -> None:
    """Makes `tbe` and `acl` importable."""
    patches.module("tbe", fake_module("tbe"))
    patches.module("tbe.common", fake_module("tbe.common"))
    patches.module("tbe.common.platform", _platform_module(chip))
    patches.module("tbe.common.platform.platform_info", sys.modules["tbe.common.platform"])
    patches.module("acl", fake_module("acl", get_soc_name=lambda: chip.name))
