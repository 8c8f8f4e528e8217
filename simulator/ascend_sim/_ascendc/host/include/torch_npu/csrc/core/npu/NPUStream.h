// torch_npu's devices and streams. There is one device, and its work is done when a call returns.
#pragma once

#include <c10/core/DeviceGuard.h>

#include "acl/acl.h"

namespace c10_npu {

class NPUStream {
 public:
  aclrtStream stream(bool = true) const { return ascend_sim::acl::handle(); }
  operator aclrtStream() const { return stream(); }
  c10::Device device() const { return {c10::DeviceType::PrivateUse1, 0}; }
  c10::Stream unwrap() const { return c10::Stream(c10::Stream::DEFAULT, device()); }
  operator c10::Stream() const { return unwrap(); }
  c10::DeviceIndex device_index() const { return 0; }
  void synchronize() const { aclrtSynchronizeStream(stream()); }
};

inline NPUStream getCurrentNPUStream(c10::DeviceIndex = -1) { return {}; }
inline NPUStream getDefaultNPUStream(c10::DeviceIndex = -1) { return {}; }
inline NPUStream getNPUStreamFromPool(c10::DeviceIndex = -1) { return {}; }
inline void setCurrentNPUStream(NPUStream) {}

inline aclError GetDevice(int32_t* device) { return aclrtGetDevice(device); }
inline c10::DeviceIndex current_device() { return 0; }
inline c10::DeviceIndex device_count() { return 1; }
inline void set_device(c10::DeviceIndex) {}

struct NPUGuard {
  template <class... Device>
  explicit NPUGuard(Device&&...) {}
};
using OptionalNPUGuard = NPUGuard;
using NPUStreamGuard = NPUGuard;

}  // namespace c10_npu

namespace torch_npu::utils {

inline c10::DeviceType get_npu_device_type() { return c10::DeviceType::PrivateUse1; }
inline bool is_npu(const at::Tensor& tensor) { return tensor.is_privateuseone(); }

}  // namespace torch_npu::utils
