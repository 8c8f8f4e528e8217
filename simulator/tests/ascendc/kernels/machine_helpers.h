// What the kernels that test the machine share.
#pragma once

#include "kernel_operator.h"

using namespace AscendC;

constexpr uint32_t kCount = 64;
constexpr uint32_t kBytes = kCount * sizeof(float);

template <class T = float>
__aicore__ inline GlobalTensor<T> global(GM_ADDR address) {
  GlobalTensor<T> tensor;
  tensor.SetGlobalBuffer(reinterpret_cast<__gm__ T*>(address));
  return tensor;
}

// Returns one of several tensors that lie side by side in UB.
template <class T = float>
__aicore__ inline LocalTensor<T> local(uint32_t index) {
  return LocalTensor<T>(TPosition::VECCALC, index * kBytes, kBytes / sizeof(T));
}

template <HardEvent event>
__aicore__ inline void order() {
  SetFlag<event>(EVENT_ID0);
  WaitFlag<event>(EVENT_ID0);
}
