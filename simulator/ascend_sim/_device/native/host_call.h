// Runs one operator of the device with its CPU kernel. No tensor is copied, so huge lazy ones stay lazy.
#pragma once

#include <utility>
#include <vector>

#include "generator.h"

namespace ascend::device {

class HostCall {
 public:
  explicit HostCall(const c10::OperatorHandle& op) : op_(op) {}

  // Replaces the arguments on top of the stack with the results.
  void run(c10::Stack& stack) {
    const auto& parameters = op_.schema().arguments();
    const size_t first = stack.size() - parameters.size();
    for (size_t i = 0; i < parameters.size(); ++i) move_argument(parameters[i], stack[first + i]);
    if (op_.schema().name() == "aten::copy_") {
      gather_overlapping_source(stack[first].toTensor(), stack[first + 1]);
    } else if (uses_device_ && uses_host_) {
      report("mixed_devices");
    }
    run_cpu_kernel(stack);
    keep_resizes();
    if (!uses_device_) return;
    for (size_t i = first; i < stack.size(); ++i)
      map_tensors(stack[i], [&](const at::Tensor& result) { return on_device(result); });
  }

 private:
  template <class T>
  struct Twins {
    T on_device, on_host;
  };

  template <class Map>
  static void map_tensors(c10::IValue& value, const Map& map) {
    if (value.isTensor()) {
      if (value.toTensor().defined()) value = map(value.toTensor());
    } else if (value.isTensorList() || value.isOptionalTensorList()) {
      auto items = value.toList().copy();
      for (size_t i = 0; i < items.size(); ++i) {
        c10::IValue item = items.get(i);
        map_tensors(item, map);
        items.set(i, std::move(item));
      }
      value = std::move(items);
    }
  }

  // An NPU gathers a strided source before it copies, so `x[:, 1:] = x[:, :-1]` shifts. The CPU would smear.
  static void gather_overlapping_source(const at::Tensor& target, c10::IValue& source) {
    const at::Tensor& tensor = source.toTensor();
    if (tensor.is_alias_of(target) && !tensor.is_contiguous()) source = tensor.contiguous();
  }

  void report(const char* callback) const { call_python(callback, {op_.schema().name()}); }

  // Raises Python's `Unsupported`.
  void refuse(const std::string& reason) const { call_python("refuse", {op_.schema().name(), reason}); }

  // Puts the host's form of an argument in its place.
  void move_argument(const c10::Argument& parameter, c10::IValue& value) {
    if (value.isDevice() && value.toDevice().is_privateuseone()) {
      uses_device_ = true;
      value = kCpu;
    } else if (value.isGenerator() || (value.isNone() && parameter.name() == "generator")) {
      move_generator(value);
    }
    const bool is_written = parameter.alias_info() && parameter.alias_info()->isWrite();
    // A device takes indices and single numbers from the host.
    const bool is_index = value.isOptionalTensorList();
    map_tensors(value, [&](const at::Tensor& tensor) {
      if (tensor.is_privateuseone()) return on_host(tensor, is_written);
      uses_host_ |= is_written || (tensor.dim() > 0 && !is_index);
      host_arguments_.push_back(tensor);
      return tensor;
    });
  }

  void move_generator(c10::IValue& value) {
    const at::Generator generator = value.isNone() ? default_generator() : value.toGenerator();
    if (!generator.device().is_privateuseone()) {
      uses_host_ = true;
      return;
    }
    uses_device_ = true;
    value = generator.get<Generator>()->next_host_generator();
  }

  // Gives the CPU twin of a tensor. Twins share memory exactly where their tensors do, since kernels check that.
  at::Tensor on_host(const at::Tensor& tensor, bool is_written) {
    uses_device_ = true;
    if (tensor.layout() != c10::kStrided || !tensor.has_storage()) refuse("it takes a tensor that is not dense");
    const c10::Storage& storage = tensor.storage();
    if (Loan* loan = loan_of(*storage.unsafeGetStorageImpl()); loan && is_written) loan->is_untouched = false;
    for (const auto& twins : tensors_)
      if (twins.on_device.is_same(tensor)) return twins.on_host;
    tensors_.push_back({tensor, tensor_in(on_host(storage), tensor)});
    return tensors_.back().on_host;
  }

  c10::Storage on_host(const c10::Storage& storage) {
    for (const auto& twins : storages_)
      if (twins.on_device.is_alias_of(storage)) return twins.on_host;
    storages_.push_back({storage, storage_on(kCpu, storage, storage.resizable())});
    return storages_.back().on_host;
  }

  void run_cpu_kernel(c10::Stack& stack) const {
    // The device's own autocast and autograd have had their turn.
    const c10::impl::ExcludeDispatchKeyGuard guard(c10::autocast_dispatch_keyset |
                                                   c10::autograd_dispatch_keyset_with_ADInplaceOrView);
    try {
      op_.redispatchBoxed(c10::DispatchKeySet(c10::DispatchKey::CPU), &stack);
    } catch (const c10::NotImplementedError& error) {
      refuse(error.msg());
    }
  }

  // Gives each tensor the size that the kernel has given its twin, as it does for `out`.
  void keep_resizes() const {
    for (const auto& [storage, twin] : storages_) {
      if (storage.data() == twin.data()) continue;
      storage.set_data_ptr_noswap(borrow(twin, kNpu));
      storage.set_nbytes(twin.nbytes());
    }
    for (const auto& [tensor, twin] : tensors_) {
      const bool is_same = tensor.sizes() == twin.sizes() && tensor.strides() == twin.strides();
      if (!is_same) tensor.unsafeGetTensorImpl()->set_sizes_and_strides(twin.sizes(), twin.strides());
      if (!is_same && loan_of(*tensor.storage().unsafeGetStorageImpl())) listed(tensor);
    }
  }

  // Gives the device's form of a result.
  at::Tensor on_device(const at::Tensor& result) {
    for (const auto& twins : tensors_)
      if (twins.on_host.is_same(result)) return twins.on_device;
    for (const auto& argument : host_arguments_)
      if (argument.is_same(result)) return result;
    if (result.layout() != c10::kStrided || result.is_quantized()) refuse("it gives a tensor that is not dense");
    for (const auto& twins : storages_)
      if (twins.on_host.is_alias_of(result.storage())) return tensor_in(twins.on_device, result);
    storages_.push_back({storage_on(kNpu, result.storage(), true), result.storage()});
    return listed(tensor_in(storages_.back().on_device, result));
  }

  const c10::OperatorHandle& op_;
  std::vector<Twins<c10::Storage>> storages_;
  std::vector<Twins<at::Tensor>> tensors_;
  std::vector<at::Tensor> host_arguments_;
  bool uses_device_ = false;
  bool uses_host_ = false;
};

}  // namespace ascend::device
