// What torch asks of a device besides its operators. There is one device, and its work is done when a call returns.
#pragma once

#include <ATen/detail/PrivateUse1HooksInterface.h>
#include <c10/core/impl/DeviceGuardImplInterface.h>

#include <atomic>
#include <limits>

#include "generator.h"

namespace ascend::device {

// Autograd starts a thread for each device that it can count, and then forbids a fork. `autograd.py` prevents that.
inline std::atomic<bool> is_hidden = false;

class Guard final : public c10::impl::DeviceGuardImplInterface {
 public:
  c10::DeviceType type() const override { return kNpu.type(); }
  c10::DeviceIndex deviceCount() const noexcept override { return is_hidden ? 0 : 1; }
  c10::Device getDevice() const override { return kNpu; }
  c10::Device exchangeDevice(c10::Device) const override { return kNpu; }
  void setDevice(c10::Device) const override {}
  void uncheckedSetDevice(c10::Device) const noexcept override {}
  void synchronizeDevice(c10::DeviceIndex) const override { wait("synchronize"); }

  c10::Stream getStream(c10::Device) const noexcept override { return stream(); }
  c10::Stream getDefaultStream(c10::Device) const override { return stream(); }
  c10::Stream getNewStream(c10::Device, int) const override { return stream(); }
  c10::Stream getStreamFromGlobalPool(c10::Device, bool) const override { return stream(); }
  c10::Stream exchangeStream(c10::Stream) const noexcept override { return stream(); }
  bool queryStream(const c10::Stream&) const override { return true; }
  void synchronizeStream(const c10::Stream&) const override { wait("Stream.synchronize"); }

  void record(void**, const c10::Stream&, c10::DeviceIndex, c10::EventFlag) const override {}
  void block(void*, const c10::Stream&) const override {}
  bool queryEvent(void*) const override { return true; }
  void synchronizeEvent(void*) const override { wait("Event.synchronize"); }
  // Simulated time says nothing of a device's.
  double elapsedTime(void*, void*, c10::DeviceIndex) const override { return std::numeric_limits<double>::quiet_NaN(); }

 private:
  static c10::Stream stream() { return c10::Stream(c10::Stream::DEFAULT, kNpu); }
  static void wait(const std::string& call) { call_python("host_waits", {call}); }
};

class Hooks final : public at::PrivateUse1HooksInterface {
 public:
  bool isBuilt() const override { return true; }
  bool isAvailable() const override { return true; }
  bool hasPrimaryContext(c10::DeviceIndex) const override { return true; }
  c10::DeviceIndex deviceCount() const override { return 1; }
  c10::DeviceIndex getCurrentDevice() const override { return 0; }
  c10::Device getDeviceFromPtr(void*) const override { return kNpu; }

  const at::Generator& getDefaultGenerator(c10::DeviceIndex) const override { return default_generator(); }
  at::Generator getNewGenerator(c10::DeviceIndex) const override { return at::make_generator<Generator>(); }

  c10::Allocator* getPinnedMemoryAllocator() const override { return PinnedAllocator::instance(); }
  bool isPinnedPtr(const void* address) const override { return PinnedAllocator::instance()->holds(address); }

  void resizePrivateUse1Bytes(const c10::Storage& storage, size_t bytes) const override {
    TORCH_CHECK(storage.resizable(), "Trying to resize storage that is not resizable");
    auto memory = device_allocator()->allocate(bytes);
    if (const size_t kept = std::min(bytes, storage.nbytes())) std::memcpy(memory.get(), storage.data(), kept);
    storage.set_data_ptr_noswap(std::move(memory));
    storage.set_nbytes(bytes);
  }
};

}  // namespace ascend::device
