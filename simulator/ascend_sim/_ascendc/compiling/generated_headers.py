"""The headers that only pass on to another, and those that CANN's build would generate for a project."""

import contextlib
import re
from pathlib import Path

from ascend_sim._ascendc.compiling import artifacts

_STREAMS = "torch_npu/csrc/core/npu/NPUStream.h"
# For each of our headers, the other names under which projects look for what it has.
_OTHER_NAMES = {
    "acl/acl.h": ["acl/acl_rt.h"],
    "kernel_operator.h": [
        "adv_api/pad/broadcast.h",
        "adv_api/reduce/reduce.h",
        "adv_api/reduce/sum.h",
        "basic_api/kernel_vec_intf.h",
        "kernel_basic_intf.h",
        "kernel_cube_intf.h",
        "kernel_operator_intf.h",
        "kernel_tensor.h",
        "kernel_tiling/kernel_tiling.h",
        "kernel_vec_intf.h",
    ],
    "ascendc/debug.h": ["utils/debug/asc_assert.h", "utils/debug/asc_dump.h", "utils/debug/asc_printf.h"],
    "opdev/fp16_t.h": ["opdev/bfloat16.h"],
    "runtime/rt_ffts.h": ["runtime/rt.h", "runtime/base.h", "experiment/runtime/runtime/rt_ffts.h"],
    "tiling/platform/platform_ascendc.h": ["tiling/tiling_api.h", "platform/platform_ascendc.h"],
    _STREAMS: [
        "torch_npu/csrc/core/npu/DeviceUtils.h",
        "torch_npu/csrc/core/npu/NPUFormat.h",
        "torch_npu/csrc/core/npu/NPUFunctions.h",
        "torch_npu/csrc/core/npu/NPUGuard.h",
        "torch_npu/csrc/framework/utils/CalcuOpUtil.h",
        "torch_npu/csrc/framework/utils/OpAdapter.h",
        "torch_npu/csrc/framework/utils/OpPreparation.h",
        "torch_npu/csrc/npu/Module.h",
    ],
}
_MISSING_LAUNCH_HEADER = re.compile(r"'aclrtlaunch_(\w+)\.h' file not found")


def generated_headers() -> Path:
    """Returns the folder of generated headers, which all projects share."""

    def make(folder: Path) -> None:
        for header, names in _OTHER_NAMES.items():
            for name in names:
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / name).write_text(f'#include "{header}"\n')

    return artifacts.make_once(artifacts.path_of("-headers", _OTHER_NAMES), make)


def add_launch_header(compiler_output: str) -> bool:
    """Makes the header aclrtlaunch_NAME.h, if that is what the compiler did not find. Says whether it was."""
    missing = _MISSING_LAUNCH_HEADER.search(compiler_output)
    if missing is None:
        return False
    text = f'#pragma once\n#include "acl/launch_by_name.h"\nASCEND_SIM_DECLARE_LAUNCH({missing[1]})\n'
    made = artifacts.make_once(artifacts.path_of(".h", text), lambda file: file.write_text(text))
    # A link appears in one step, so another process never reads half of the header.
    with contextlib.suppress(FileExistsError):
        (generated_headers() / f"aclrtlaunch_{missing[1]}.h").hardlink_to(made)
    return True
