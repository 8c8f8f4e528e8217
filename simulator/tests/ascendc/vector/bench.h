// What each snippet of the vector tests runs in. conftest.py describes the tensors.
#include "kernel_operator.h"
#include "kernel_operator_list_tensor_intf.h"

using namespace AscendC;

constexpr uint32_t kSize = 4096;

template <class T>
LocalTensor<T> slot(uint32_t number) {
  return LocalTensor<uint8_t>(TPosition::VECCALC, number * kSize, kSize).ReinterpretCast<T>();
}

template <class T, class Tensor>
LocalTensor<T> as(const Tensor& tensor) {
  return tensor.template ReinterpretCast<T>();
}

template <class D, class T>
struct Bench {
  LocalTensor<D> d = slot<D>(0);
  LocalTensor<T> a = slot<T>(1);
  LocalTensor<T> b = slot<T>(2);
  LocalTensor<uint8_t> m = slot<uint8_t>(3);
  LocalTensor<T> u = slot<T>(4);
  LocalTensor<uint8_t> t = slot<uint8_t>(5);
  GlobalTensor<T> g;
};

template <class Snippet>
void run_snippet(GM_ADDR g) {
  Snippet snippet;
  snippet.g.SetGlobalBuffer(reinterpret_cast<typename decltype(snippet.g)::PrimType*>(g));
  snippet.run();
}

void run_snippet(int number, GM_ADDR g);

inline void barrier() { PipeBarrier<PIPE_ALL>(); }

extern "C" __global__ __vector__ void bench(GM_ADDR tensors, GM_ADDR g, int number) {
  GlobalTensor<uint8_t> outside;
  outside.SetGlobalBuffer(tensors);
  const LocalTensor<uint8_t> inside(TPosition::VECCALC, 0, 4 * kSize);
  DataCopy(inside, outside, 4 * kSize);
  barrier();
  run_snippet(number, g);
  barrier();
  DataCopy(outside, inside, 4 * kSize);
}
