#include <torch/extension.h>

#include "tiling/platform/platform_ascendc.h"
#include "torch_npu/csrc/core/npu/NPUStream.h"
#include "torch_npu/csrc/framework/OpCommand.h"

void launch_fill(aclrtStream stream, void* out, int count, bool as_float);
void needs_more();

// Fills `count` elements of a new tensor that has four.
at::Tensor fill(const at::Tensor& like, int64_t count) {
  const at::Tensor out = at::empty({4}, like.options());
  at_npu::native::OpCommand::RunOpApi("fill", [&] {
    out.record_stream(c10_npu::getCurrentNPUStream());
    launch_fill(c10_npu::getCurrentNPUStream().stream(false), out.data_ptr(), count, like.is_floating_point());
    return 0;
  });
  return out;
}

TORCH_LIBRARY(my_ops, library) { library.def("fill(Tensor like, int count) -> Tensor"); }
TORCH_LIBRARY_IMPL(my_ops, PrivateUse1, library) { library.impl("fill", fill); }

PYBIND11_MODULE(TORCH_EXTENSION_NAME, module) {
  module.def("fill", fill);
  module.def("needs_more", needs_more);
  module.def("vector_cores", [] { return platform_ascendc::PlatformAscendCManager::GetInstance()->GetCoreNumAiv(); });
}
