// Kernels for the tests of loading and launching.
#include "kernel_operator.h"
#include "third_party/library.h"

using namespace AscendC;

struct Settings {
  int16_t small;
  int64_t large;
};

extern "C" __global__ __aicore__ void echo(GM_ADDR out, int8_t a, uint64_t b, bool c, half d, double e, Settings f, int) {
  const double values[] = {double(a), double(b), double(c), double(d), e, double(f.small), double(f.large)};
  for (int i = 0; i < 7; ++i) reinterpret_cast<double*>(out)[i] = values[i];
}

#define DEFINE_READER(name)                                                             \
  __global__ __aicore__ void name(__gm__ const int32_t* source, __gm__ int32_t* out) { \
    *out = source ? *source : -1;                                                       \
  }
DEFINE_READER(read_first)

__global__ __aicore__ void follow_pointer(__gm__ int32_t** table, __gm__ int32_t* out) { *out = *table[0]; }

__global__ __aicore__ void branch(__gm__ int32_t* out, int32_t which) {
  if (which == 0) {
    *out = 10;  // first arm
  } else {
    *out = 20;  // second arm
  }
}

__aicore__ inline void helper(__gm__ int32_t* out, int32_t index) {
  library::store(out, index);  // call of the library
}

__global__ __aicore__ void through_library(__gm__ int32_t* out, int32_t index) {
  helper(out, index);  // call of the helper
}

__global__ __aicore__ void crash(__gm__ int32_t* out) {
  __builtin_trap();  // the crash
}

namespace AscendC {
void NotImplementedAnywhere();
}

__global__ __aicore__ void maybe_missing(bool calls) {
  if (calls) NotImplementedAnywhere();  // the missing call
}

template <class T>
__global__ __aicore__ void only_a_template(__gm__ T* out) {}

__global__ __aicore__ void calls_a_kernel(__gm__ int32_t* out) {
  only_a_template(out);  // the call of a kernel
}

// Each core counts itself, in a cache line of its own.
__aicore__ inline void count_core(__gm__ int32_t* counts) {
  counts[16 * (g_coreType == AIC ? 0 : 1 + GetSubBlockIdx())] += 1;
}

__aicore__ inline void multiply_if(bool never) {
  if ASCEND_IS_AIC {
    if (never) Mmad(LocalTensor<float>(), LocalTensor<half>(), LocalTensor<half>(), MmadParams());
  }
}

__global__ __aicore__ void inferred_vector(__gm__ int32_t* counts, bool) { count_core(counts); }

__global__ __aicore__ void inferred_cube(__gm__ int32_t* counts, bool never) {
  count_core(counts);
  multiply_if(never);
}

__global__ __aicore__ void inferred_mix(__gm__ int32_t* counts, bool never) {
  count_core(counts);
  multiply_if(never);
  if (never) CrossCoreWaitFlag(1);
}

__global__ __aicore__ void by_task_type(__gm__ int32_t* counts, bool) {
  KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_MIX_AIC_1_1);
  count_core(counts);
}

__cube__ __global__ void by_attribute(__gm__ int32_t* counts, bool) { count_core(counts); }
