// The simulated `npu` device: a PrivateUse1 backend of torch in host memory.
//
// torch has no stable C++ interface, so `backend.py` compiles this file against the user's own torch.
// It also defines POISON and LAZY_FROM_BYTES.
#include <ATen/native/transformers/attention.h>
#include <ATen/ops/_fused_sdp_choice_native.h>
#include <torch/library.h>

#include <set>

#include "hooks.h"
#include "host_call.h"

namespace ascend::device {
namespace {

using c10::DispatchKey;
using std::optional;

// The CPU kernels of these operators work on any device whose memory the host can address.
const std::set<std::string> kDeviceNeutral = {
    "aten::_local_scalar_dense", "aten::_reshape_alias", "aten::as_strided", "aten::is_set_to",
    "aten::native_dropout",      "aten::resize_",        "aten::set_",       "aten::unfold",
    "aten::view",                "aten::view_as_complex", "aten::view_as_real"};
// These have no kernel of the CPU's own, but choose an algorithm by the device.
const std::set<std::string> kDeviceDependent = {"aten::_convolution", "aten::convolution_backward", "aten::copy_"};
const std::set<std::string> kWrittenHere = {"aten::empty.memory_format", "aten::empty_strided", "aten::set_"};

void run_on_host(const c10::OperatorHandle& op, c10::Stack* stack) { HostCall(op).run(*stack); }

void run_as_is(const c10::OperatorHandle& op, c10::Stack* stack) {
  op.redispatchBoxed(c10::DispatchKeySet(DispatchKey::CPU), stack);
}

at::Tensor empty(c10::IntArrayRef shape, optional<at::ScalarType> dtype, optional<at::Layout>, optional<at::Device>,
                 optional<bool>, optional<at::MemoryFormat> format) {
  const c10::DispatchKeySet keys(DispatchKey::PrivateUse1);
  const at::ScalarType type = c10::dtype_or_default(dtype);
  return listed(described(at::detail::empty_generic(shape, device_allocator(), keys, type, format)));
}

at::Tensor empty_strided(c10::IntArrayRef shape, c10::IntArrayRef strides, optional<at::ScalarType> dtype,
                         optional<at::Layout>, optional<at::Device>, optional<bool>) {
  const c10::DispatchKeySet keys(DispatchKey::PrivateUse1);
  const at::ScalarType type = c10::dtype_or_default(dtype);
  return listed(described(at::detail::empty_strided_generic(shape, strides, device_allocator(), keys, type)));
}

// `tensor.set_()`.
void drop_storage(const c10::OperatorHandle&, c10::Stack* stack) {
  auto* tensor = stack->back().toTensor().unsafeGetTensorImpl();
  tensor->set_storage_keep_dtype(device_storage(0, device_allocator()->allocate(0), true));
  tensor->set_sizes_and_strides(c10::IntArrayRef{0}, c10::IntArrayRef{1}, 0);
}

// `tensor.record_stream(stream)`. Memory is never freed before the work on it is done.
void record_stream(const c10::OperatorHandle&, c10::Stack* stack) { torch::jit::drop(*stack, 2); }

// Gives a tensor on the other device that shares the memory of this one.
void twin(const c10::OperatorHandle&, c10::Stack* stack) {
  const at::Tensor tensor = stack->back().toTensor();
  const at::Tensor result = tensor_in(storage_on(tensor.is_cpu() ? kNpu : kCpu, tensor.storage(), false), tensor);
  stack->back() = tensor.is_cpu() ? listed(result) : result;
}

void find_tensor(const c10::OperatorHandle&, c10::Stack* stack) {
  stack->back() = tensor_at(reinterpret_cast<const char*>(stack->back().toInt()));
}

void give_default_generator(const c10::OperatorHandle&, c10::Stack* stack) { stack->emplace_back(default_generator()); }

template <c10::BoxedKernel::BoxedKernelFunction* kernel>
torch::CppFunction boxed() {
  return torch::CppFunction::makeFromBoxedFunction<kernel>();
}

// A fallback alone would not do: torch prefers its composite kernels, and those refuse operands on two devices.
void register_cpu_kernels(torch::Library& library) {
  auto& dispatcher = c10::Dispatcher::singleton();
  for (const auto& name : dispatcher.getAllOpNames()) {
    const auto op = dispatcher.findSchema(name);
    const std::string full_name = c10::toString(name);
    if (!op || name.getNamespace() != "aten" || kWrittenHere.count(full_name)) continue;
    if (!op->hasKernelForDispatchKey(DispatchKey::CPU) && !kDeviceDependent.count(full_name)) continue;
    library.impl(full_name.c_str(), kDeviceNeutral.count(name.name) ? boxed<run_as_is>() : boxed<run_on_host>());
  }
}

}  // namespace

C10_REGISTER_GUARD_IMPL(PrivateUse1, Guard);

TORCH_LIBRARY_FRAGMENT(ascend_sim, library) {
  c10::SetAllocator(kNpu.type(), device_allocator());
  at::RegisterPrivateUse1HooksInterface(new Hooks);
  // Attention then uses the CPU's fused kernel, which needs far less memory than the plain formula.
  at::native::_fused_sdp_choice_stub.set_privateuse1_dispatch_ptr(&at::native::_fused_sdp_choice_cpp);
  library.def("twin(Tensor tensor) -> Tensor");
  library.impl("twin", boxed<twin>());
  library.def("tensor_at(int address) -> Tensor?");
  library.impl("tensor_at", boxed<find_tensor>());
  library.def("default_generator() -> Generator");
  library.impl("default_generator", boxed<give_default_generator>());
}

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  library.impl("empty.memory_format", TORCH_FN(empty));
  library.impl("empty_strided", TORCH_FN(empty_strided));
  library.impl("set_", boxed<drop_storage>());
  library.impl("record_stream", boxed<record_stream>());
  register_cpu_kernels(library);
}

// The operators of other libraries, and those that the CPU lacks.
TORCH_LIBRARY_IMPL(_, PrivateUse1, library) { library.fallback(boxed<run_on_host>()); }
TORCH_LIBRARY_IMPL(_, SparsePrivateUse1, library) { library.fallback(boxed<run_on_host>()); }

extern "C" bool ascend_sim_is_untouched(const c10::StorageImpl* storage) {
  const Loan* loan = loan_of(*storage);
  return loan && loan->is_untouched;
}

extern "C" void ascend_sim_hide_device(bool hidden) { is_hidden = hidden; }

}  // namespace ascend::device
