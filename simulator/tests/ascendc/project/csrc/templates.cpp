#include "acl/acl.h"

template <class T>
__global__ __aicore__ void fill(__gm__ T* out, int count, T value) {
  // This variant compiles for no core, which matters only if it is launched.
  static_assert(sizeof(T) != 1);
  for (int i = 0; i < count; ++i) out[i] = value;  // the store
}

#define LAUNCH(T, value) fill<<<1, nullptr, stream>>>(static_cast<T*>(out), count, T(value))

void launch_fill(aclrtStream stream, void* out, int count, bool as_float) {
  if (count < 0) return LAUNCH(char, 0);
  if (as_float)
    LAUNCH(float, 0.5);
  else
    LAUNCH(int32_t, 7);
}
