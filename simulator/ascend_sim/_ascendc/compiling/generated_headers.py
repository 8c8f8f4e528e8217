"""The headers that only pass on to another, and those that CANN's build would generate for a project."""

import contextlib
import re
from pathlib import Path

from ascend_sim._ascendc.compiling import artifacts

# For the host, rewriting.py turns the declaration into a launch.
_LAUNCH_HEADER = '#pragma once\n#include "acl/launch_by_name.h"\nextern uint32_t aclrtlaunch_{}(uint32_t, ...);\n'
_STREAMS = "torch_npu/csrc/core/npu/NPUStream.h"
# For each of our headers, the other names under which projects look for what it has.
_OTHER_NAMES = {
    "acl/acl.h": ["acl/acl_rt.h"],
    "kernel_operator.h": [
        "adv_api/activation/softmax.h",
        "adv_api/activation/softmaxflashv2.h",
        "adv_api/pad/broadcast.h",
        "adv_api/reduce/reduce.h",
        "adv_api/reduce/sum.h",
        "basic_api/kernel_vec_intf.h",
        "impl/dav_c220/kernel_operator_reg_others_impl.h",
        "kernel_basic_intf.h",
        "kernel_cube_intf.h",
        "kernel_event.h",
        "kernel_macros.h",
        "kernel_operator_intf.h",
        "kernel_tensor.h",
        "kernel_type.h",
        "kernel_vec_intf.h",
    ],
    "ascendc/debug.h": ["utils/debug/asc_assert.h", "utils/debug/asc_dump.h", "utils/debug/asc_printf.h"],
    "ascendc/library_tilings.h": ["kernel_tiling/kernel_tiling.h"],
    "ascendc/matmul.h": [
        "adv_api/matmul/matmul.h",
        "adv_api/matmul/matmul_intf.h",
        "adv_api/matmul_intf.h",
        "lib/matmul/matmul.h",
        "lib/matmul/matmul_intf.h",
        "lib/matmul/tiling.h",
        "lib/matmul_intf.h",
        "lib/matrix/matmul/matmul.h",
        "lib/matrix/matmul/tiling.h",
    ],
    "opdev/fp16_t.h": ["opdev/bfloat16.h"],
    "runtime/rt_ffts.h": ["runtime/rt.h", "runtime/base.h", "experiment/runtime/runtime/rt_ffts.h"],
    "tiling/platform/platform_ascendc.h": ["platform/platform_ascendc.h"],
    "tiling/libraries.h": ["adv_api/tiling_api.h", "tiling/tiling_api.h"],
    _STREAMS: [
        "torch_npu/csrc/aten/NPUNativeFunctions.h",
        "torch_npu/csrc/aten/common/from_blob.h",
        "torch_npu/csrc/core/npu/DeviceUtils.h",
        "torch_npu/csrc/core/npu/NPUFormat.h",
        "torch_npu/csrc/core/npu/NPUFunctions.h",
        "torch_npu/csrc/core/npu/NPUGuard.h",
        "torch_npu/csrc/framework/interface/EnvVariables.h",
        "torch_npu/csrc/framework/utils/CalcuOpUtil.h",
        "torch_npu/csrc/framework/utils/OpAdapter.h",
        "torch_npu/csrc/framework/utils/OpPreparation.h",
        "torch_npu/csrc/npu/Module.h",
    ],
}
# The same for the code of an operator.
_OTHER_NAMES_IN_OPERATORS = {
    "aclnn/acl_meta.h": ["aclnn/aclnn_base.h"],
    "aclnn/handwritten.h": [
        "aclnn_kernels/contiguous.h",
        "aclnn_kernels/pad.h",
        "aclnn_kernels/reshape.h",
        "aclnn_kernels/slice.h",
        "aclnn_kernels/transpose.h",
        "opdev/aicpu/aicpu_task.h",
        "opdev/common_types.h",
        "opdev/data_type_utils.h",
        "opdev/fast_vector.h",
        "opdev/format_utils.h",
        "opdev/make_op_executor.h",
        "opdev/op_def.h",
        "opdev/op_dfx.h",
        "opdev/op_errno.h",
        "opdev/op_executor.h",
        "opdev/op_log.h",
        "opdev/platform.h",
        "opdev/shape_utils.h",
        "opdev/tensor_view_utils.h",
    ],
    "cann/graph_prototype.h": ["graph/operator_reg.h"],
    "cann/logging.h": ["log/error_code.h", "log/log.h", "op_common/log/log.h"],
    "cann/operator.h": [
        "exe_graph/runtime/infer_datatype_context.h",
        "exe_graph/runtime/infer_shape_context.h",
        "exe_graph/runtime/shape.h",
        "exe_graph/runtime/storage_shape.h",
        "exe_graph/runtime/tensor.h",
        "exe_graph/runtime/tiling_context.h",
        "exe_graph/runtime/tiling_parse_context.h",
        "graph/tensor.h",
        "graph/types.h",
        "graph/utils/type_utils.h",
        "platform/platform_ascendc.h",
        "platform/platform_info.h",
        "platform/platform_infos_def.h",
        "platform/soc_spec.h",
        "register/op_def.h",
        "register/op_def_registry.h",
        "register/op_impl_registry.h",
        "register/tilingdata_base.h",
    ],
    "cann/reporting.h": ["alog_pub.h", "base/alog_pub.h", "base/err_msg.h", "base/log_types.h", "toolchain/slog.h"],
    "cann/secure_c.h": ["securec.h"],
    "cann/template_keys.h": ["ascendc/host_api/tiling/template_argument.h", "tiling/template_argument.h"],
    "cann/tiling_library.h": ["tiling/tiling_api.h"],
    "cann/utilities.h": ["util/math_util.h", "util/shape_util.h"],
}
_MISSING_LAUNCH_HEADER = re.compile(r"'aclrtlaunch_(\w+)\.h' file not found")


def generated_headers() -> Path:
    """Returns the folder of generated headers, which all projects share."""
    return _folder_of(_OTHER_NAMES)


def operator_headers() -> Path:
    """Returns the folder of the headers that an operator's code includes from CANN."""
    return _folder_of(_OTHER_NAMES_IN_OPERATORS)


def _folder_of(other_names: dict[str, list[str]]) -> Path:
    def make(folder: Path) -> None:
        for header, names in other_names.items():
            for name in names:
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / name).write_text(f'#include "{header}"\n')

    return artifacts.make_once(artifacts.path_of("-headers", other_names, _LAUNCH_HEADER), make)


def add_launch_header(compiler_output: str) -> bool:
    """Makes the header aclrtlaunch_NAME.h, if that is what the compiler did not find. Says whether it was."""
    missing = _MISSING_LAUNCH_HEADER.search(compiler_output)
    if missing is None:
        return False
    text = _LAUNCH_HEADER.format(missing[1])
    made = artifacts.make_once(artifacts.path_of(".h", text), lambda file: file.write_text(text))
    # A link appears in one step, so another process never reads half of the header.
    with contextlib.suppress(FileExistsError):
        (generated_headers() / f"aclrtlaunch_{missing[1]}.h").hardlink_to(made)
    return True
