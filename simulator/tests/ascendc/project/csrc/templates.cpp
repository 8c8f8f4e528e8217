#include "acl/acl.h"

// Each side must call its own function of this name. Together they leave the count as it is.
__aicore__ inline int same(int count) { return count + 1; }
int same(int count) { return count - 2; }

template <class T>
__global__ __aicore__ void fill(__gm__ T* out, int count, T value) {
  // This variant compiles for no core, which matters only if it is launched.
  static_assert(sizeof(T) != 1);
  for (int i = 0; i < same(count); ++i) out[i] = value;  // the store
}

struct OnlyForCores {
  __aicore__ OnlyForCores(int = {}) : first{1}, second(2) {
#ifndef __CCE_AICORE__
    the_host_must_not_see_this();
#endif
  }
  int first, second;
};

#define LAUNCH(T, value) fill<<<1, nullptr, stream>>>(static_cast<T*>(out), same(count + 1), T(value))

void launch_fill(aclrtStream stream, void* out, int count, bool as_float) {
  if (count < 0) return LAUNCH(char, 0);
  if (as_float)
    LAUNCH(float, 0.5);
  else
    LAUNCH(int32_t, 7);
}
