// The device's memory, which is host memory that torch knows under another device.
#pragma once

#include <c10/core/CPUAllocator.h>
#include <c10/core/Storage.h>

#include <algorithm>
#include <cstdint>
#include <map>
#include <mutex>
#include <unordered_map>

#include "callbacks.h"

namespace ascend::device {

inline const c10::Device kNpu(c10::DeviceType::PrivateUse1, 0);
inline const c10::Device kCpu(c10::DeviceType::CPU);

// A storage of the device, and the type of the tensor that it was made for.
struct Allocation {
  c10::weak_intrusive_ptr<c10::StorageImpl> storage;
  caffe2::TypeMeta dtype;
};

// The device's storages by address. Host code in C++ hands a kernel only the address of a tensor.
struct Allocations {
  static Allocations& instance() {
    static auto* allocations = new Allocations;
    return *allocations;
  }

  std::mutex mutex;
  std::map<const void*, Allocation> by_address;
};

// What a borrowed pointer keeps alive.
struct Loan {
  c10::Storage owner;
  // True while the memory holds only the poison of a new allocation, as far as torch's operators know.
  bool is_untouched = false;
  // The storage that is listed in `Allocations` with this pointer, if any is.
  const c10::StorageImpl* listed = nullptr;
};

inline void end_loan(void* context) {
  const std::unique_ptr<Loan> loan(static_cast<Loan*>(context));
  if (!loan->listed) return;
  auto& allocations = Allocations::instance();
  const std::lock_guard lock(allocations.mutex);
  const auto entry = allocations.by_address.find(loan->owner.data());
  if (entry != allocations.by_address.end() && entry->second.storage._unsafe_get_target() == loan->listed)
    allocations.by_address.erase(entry);
}

inline Loan* loan_of(const c10::StorageImpl& storage) { return storage.data_ptr().cast_context<Loan>(end_loan); }

// Lists the storage of a new device tensor, and returns the tensor.
inline at::Tensor listed(at::Tensor tensor) {
  const c10::Storage& storage = tensor.storage();
  if (storage.nbytes() == 0) return tensor;
  loan_of(*storage.unsafeGetStorageImpl())->listed = storage.unsafeGetStorageImpl();
  auto& allocations = Allocations::instance();
  const std::lock_guard lock(allocations.mutex);
  allocations.by_address.insert_or_assign(storage.data(), Allocation{storage.getWeakStorageImpl(), tensor.dtype()});
  return tensor;
}

// Gives a flat tensor over all of the listed storage that holds an address, or nothing.
inline std::optional<at::Tensor> tensor_at(const char* address) {
  auto& allocations = Allocations::instance();
  std::unique_lock lock(allocations.mutex);
  auto entry = allocations.by_address.upper_bound(address);
  if (entry == allocations.by_address.begin()) return std::nullopt;
  const Allocation found = (--entry)->second;
  lock.unlock();
  c10::Storage storage(found.storage.lock());
  if (!storage || address >= static_cast<const char*>(storage.data()) + storage.nbytes()) return std::nullopt;
  const int64_t elements = storage.nbytes() / found.dtype.itemsize();
  const c10::DispatchKeySet keys(c10::DispatchKey::PrivateUse1);
  auto tensor = c10::make_intrusive<c10::TensorImpl>(std::move(storage), keys, found.dtype);
  tensor->set_sizes_contiguous({elements});
  return at::Tensor(std::move(tensor));
}

// Gives a pointer to the bytes of `owner` that says it is on `device`.
inline c10::DataPtr borrow(const c10::Storage& owner, c10::Device device, bool is_untouched = false) {
  return {const_cast<void*>(owner.data()), new Loan{owner, is_untouched}, end_loan, device};
}

// Allocates poisoned memory on the device.
class DeviceAllocator final : public c10::Allocator {
 public:
  c10::DataPtr allocate(size_t bytes) override {
    if (bytes >= LAZY_FROM_BYTES) {
      const auto results = call_python("map_lazily", {static_cast<int64_t>(bytes)});
      return borrow(results[0].toTensor().storage(), kNpu, true);
    }
    const size_t words = (bytes + 1) / 2;
    const c10::Storage memory(c10::Storage::use_byte_size_t(), 2 * words, c10::GetCPUAllocator());
    std::fill_n(static_cast<uint16_t*>(memory.mutable_data()), words, POISON);
    return borrow(memory, kNpu, true);
  }

  void copy_data(void* target, const void* source, size_t bytes) const override {
    default_copy_data(target, source, bytes);
  }
};

inline c10::Allocator* device_allocator() {
  static auto* allocator = new DeviceAllocator;
  return allocator;
}

// Allocates ordinary host memory, and remembers it so that `is_pinned` can answer.
class PinnedAllocator final : public c10::Allocator {
 public:
  static PinnedAllocator* instance() {
    static auto* allocator = new PinnedAllocator;
    return allocator;
  }

  c10::DataPtr allocate(size_t bytes) override {
    auto memory = c10::GetCPUAllocator()->allocate(std::max<size_t>(bytes, 1));
    void* address = memory.get();
    const std::lock_guard lock(mutex_);
    allocations_.emplace(address, std::move(memory));
    return {address, address, release, kCpu};
  }

  bool holds(const void* address) {
    const std::lock_guard lock(mutex_);
    return allocations_.count(address);
  }

  void copy_data(void* target, const void* source, size_t bytes) const override {
    default_copy_data(target, source, bytes);
  }

 private:
  static void release(void* address) {
    const std::lock_guard lock(instance()->mutex_);
    instance()->allocations_.erase(address);
  }

  std::mutex mutex_;
  std::unordered_map<const void*, c10::DataPtr> allocations_;
};

// torch_npu's storage has a description after torch's own fields. Bindings cast a storage to read its format.
struct DescribedStorage : c10::StorageImpl {
  using StorageImpl::StorageImpl;
  static constexpr int kNd = 2;

  c10::SmallVector<int64_t, 5> base_sizes, base_strides, storage_sizes;
  int64_t base_offset = 0;
  char unused = 0;
  int origin_format = kNd;
  int format = kNd;
  caffe2::TypeMeta data_type;
};

inline c10::Storage device_storage(size_t bytes, c10::DataPtr data, bool is_resizable) {
  const c10::intrusive_ptr<c10::StorageImpl> storage = c10::make_intrusive<DescribedStorage>(
      c10::StorageImpl::use_byte_size_t(), bytes, std::move(data), device_allocator(), is_resizable);
  return storage;
}

// Moves the memory of a tensor that torch has just allocated into a storage with a description.
inline at::Tensor described(at::Tensor tensor) {
  const c10::Storage plain = tensor.storage();
  tensor.unsafeGetTensorImpl()->set_storage_keep_dtype(device_storage(plain.nbytes(), plain.set_data_ptr({}), true));
  return tensor;
}

// Makes a storage on `device` with the same bytes as `owner`.
inline c10::Storage storage_on(c10::Device device, const c10::Storage& owner, bool is_resizable) {
  if (!device.is_cpu()) return device_storage(owner.nbytes(), borrow(owner, device), is_resizable);
  return {c10::Storage::use_byte_size_t(), owner.nbytes(), borrow(owner, device), c10::GetCPUAllocator(), is_resizable};
}

// Makes a tensor in `storage` with the type, shape and strides of `like`.
inline at::Tensor tensor_in(c10::Storage storage, const at::Tensor& like) {
  const auto key = storage.device().is_cpu() ? c10::DispatchKey::CPU : c10::DispatchKey::PrivateUse1;
  auto tensor = c10::make_intrusive<c10::TensorImpl>(std::move(storage), c10::DispatchKeySet(key), like.dtype());
  tensor->set_sizes_and_strides(like.sizes(), like.strides(), like.storage_offset());
  tensor->_set_conj(like.is_conj());
  tensor->_set_neg(like.is_neg());
  return at::Tensor(std::move(tensor));
}

}  // namespace ascend::device
