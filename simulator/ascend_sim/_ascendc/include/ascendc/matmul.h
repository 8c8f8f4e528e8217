// The high-level Matmul library. A product is computed by its meaning, and not by the vendor's steps towards it.
#pragma once

#include "kernel_operator.h"
#include "matmul_calls.h"

namespace ascend_sim::matmul {

constexpr MatmulApiStaticTiling as_static_tiling(const MatmulApiStaticTiling& tiling) { return tiling; }
constexpr MatmulApiStaticTiling as_static_tiling(const MatmulConfig& config) { return {.cfg = config}; }

template <bool is_client, class A, class B, class C, class Bias, const auto& settings, class Callbacks>
class Calls {
  template <class T>
  using Global = AscendC::GlobalTensor<T>;
  template <class T>
  using Local = AscendC::LocalTensor<T>;
  using Result = typename C::T;

 public:
  Calls() {
    object_.is_client = is_client;
    object_.config = &kFixed.cfg;
    object_.inputs[kLeft] = matrix_of<A>();
    object_.inputs[kRight] = matrix_of<B>();
    object_.result = matrix_of<C>();
  }

  void Init(const TCubeTiling* tiling, AscendC::TPipe* = nullptr) {
    if (!std::is_same_v<Callbacks, AscendC::MatmulCallBackFunc<>>) unsupported("Matmul with MatmulCallBackFunc");
    if (is_client && A::ibShare && B::ibShare) unsupported("a Matmul client that shares both of its matrices");
    // The kernel makes this copy itself, so that its reads are checked.
    const TCubeTiling copy = tiling ? *tiling : TCubeTiling{};
    start(object_, tiling ? &copy : nullptr, kFixed);
  }

  void SetOrgShape(int m, int n, int k) { SetOrgShape(m, n, k, k); }
  void SetOrgShape(int m, int n, int left_k, int right_k, int result_width = 0) {
    set_original_shape(object_, m, n, left_k, right_k, result_width);
  }

  void SetSingleShape(int m, int n, int k) { SetTail(m, n, k); }
  void SetTail(int m = -1, int n = -1, int k = -1) {
    if (m != -1) object_.tiling.singleCoreM = m;
    if (n != -1) object_.tiling.singleCoreN = n;
    if (k != -1) object_.tiling.singleCoreK = k;
  }

  void SetTensorA(const Global<typename A::T>& a, bool transposed = false) { set(kLeft, a, transposed); }
  void SetTensorA(const Local<typename A::T>& a, bool transposed = false) { set(kLeft, a, transposed); }
  void SetTensorB(const Global<typename B::T>& b, bool transposed = false) { set(kRight, b, transposed); }
  void SetTensorB(const Local<typename B::T>& b, bool transposed = false) { set(kRight, b, transposed); }
  void SetBias(const Global<typename Bias::T>& bias) { set(kBias, bias, false); }
  void SetBias(const Local<typename Bias::T>& bias) { set(kBias, bias, false); }
  void DisableBias() { object_.has_bias = false; }
  void ClearBias() { DisableBias(); }

  void SetQuantScalar(uint64_t scale) {
    object_.has_scale = true;
    object_.scale = scale;
    object_.scales = {};
  }

  void SetQuantVector(const Global<uint64_t>& scales) {
    object_.has_scale = true;
    object_.scales = scales;
  }

  void SetHF32(bool is_on = false, int32_t rounding = 0) {
    object_.uses_hf32 = is_on;
    object_.hf32_ties_to_zero = rounding != 0;
  }

  template <class T>
  void SetWorkspace(const Global<T>& workspace) {
    object_.workspace = workspace.address();
  }

  template <class T>
  void SetWorkspace(const T* workspace, int) {
    object_.workspace = address_of(workspace, Space::GM);
  }

  template <bool sync = true>
  bool Iterate(bool adds_to_earlier = false) {
    return iterate(object_, adds_to_earlier, sync);
  }

  template <bool sync = true>
  void GetTensorC(const Global<Result>& c, uint8_t atomic = 0, bool is_sequential = false) {
    take_tile(object_, {c, 0, wait_of(sync, false), atomic, is_sequential});
  }

  template <bool sync = true>
  void GetTensorC(const Local<Result>& c, uint8_t atomic = 0, bool is_sequential = false) {
    take_tile(object_, {c, c.GetSize(), wait_of(sync, false), atomic, is_sequential});
  }

  template <bool sync = true>
  Global<Result> GetTensorC(uint8_t = 0, bool = false) {
    Global<Result> tile;
    tile.SetGlobalBuffer(static_cast<Result*>(pointer_to(take_tile_in_workspace(object_))));
    return tile;
  }

  template <bool sync = true>
  void IterateAll(const Global<Result>& c, uint8_t atomic = 0, bool is_sequential = false, bool is_awaited = false,
                  bool is_only_a_message = false) {
    iterate_all(object_, {c, 0, wait_of(sync, is_awaited), atomic, is_sequential}, is_only_a_message);
  }

  template <bool sync = true>
  void IterateAll(const Local<Result>& c, uint8_t atomic = 0) {
    if (!sync) unsupported("an asynchronous IterateAll into a LocalTensor");
    iterate_all(object_, {c, c.GetSize(), Output::Wait::Now, atomic}, false);
  }

  // Callbacks and the other chips use these.
  void SetSubBlockIdx(uint8_t) {}
  void SetUserDefInfo(uint64_t) {}
  void SetSelfDefineData(uint64_t) {}
  void SetLocalWorkspace(const Local<uint8_t>&) {}

  void End() { end(object_); }

 protected:
  static constexpr Output::Wait wait_of(bool sync, bool is_awaited) {
    return sync ? Output::Wait::Now : is_awaited ? Output::Wait::Later : Output::Wait::Never;
  }

  Object object_;

 private:
  static constexpr MatmulApiStaticTiling kFixed = as_static_tiling(settings);

  template <class Described>
  static Matrix matrix_of() {
    using T = typename Described::T;
    return {{{}, kTypeOf<T>, AscendC::SizeOfBits<T>::value}, Described::format, Described::layout, Described::isTrans};
  }

  template <class T>
  void set(Input input, const Global<T>& tensor, bool is_transposed) {
    set_input(object_, input, tensor, 0, is_transposed);
  }

  template <class T>
  void set(Input input, const Local<T>& tensor, bool is_transposed) {
    set_input(object_, input, tensor, tensor.GetSize(), is_transposed);
  }
};

}  // namespace ascend_sim::matmul

namespace AscendC {

// The object that a cube core uses directly. A vector core skips its calls.
template <class A, class B, class C, class Bias = C, const auto& settings = CFG_NORM,
          class Callbacks = MatmulCallBackFunc<>>
class MatmulImpl : public ascend_sim::matmul::Calls<false, A, B, C, Bias, settings, Callbacks> {
 public:
  MatmulImpl() {}

  void SetBatchNum(int32_t left, int32_t right) { batch_ = {{uint32_t(left), uint32_t(right)}}; }

  void IterateBatch(const GlobalTensor<typename C::T>& c, bool adds_to_earlier, uint8_t atomic, bool is_sequential,
                    uint32_t left_stride = 0, uint32_t right_stride = 0, uint32_t = 0) {
    if (adds_to_earlier) ascend_sim::unsupported("IterateBatch with enPartialSum");
    iterate_batch(this->object_, {c, 0, {}, atomic, is_sequential},
                  {{batch_.counts[0], batch_.counts[1]}, {left_stride, right_stride}});
  }

 private:
  ascend_sim::matmul::Batch batch_ = {};
};

// The object that a vector core uses. The cube core of its block does the work.
template <class A, class B, class C, class Bias = C, const auto& settings = CFG_NORM,
          class Callbacks = MatmulCallBackFunc<>>
class MatmulClient : public ascend_sim::matmul::Calls<true, A, B, C, Bias, settings, Callbacks> {
 public:
  MatmulClient() {}

  template <bool sync = true, bool is_awaited = false>
  void IterateBatch(const GlobalTensor<typename C::T>& c, uint32_t lefts, uint32_t rights, bool is_sequential,
                    uint32_t left_stride = 0, uint32_t right_stride = 0, uint32_t = 0, bool adds_to_earlier = false,
                    uint8_t atomic = 0) {
    if (adds_to_earlier) ascend_sim::unsupported("IterateBatch with enPartialSum");
    iterate_batch(this->object_, {c, 0, this->wait_of(sync, is_awaited), atomic, is_sequential},
                  {{lefts, rights}, {left_stride, right_stride}});
  }

  void WaitIterateAll() { wait(this->object_, "WaitIterateAll"); }
  void WaitIterateBatch() { wait(this->object_, "WaitIterateBatch"); }
};

template <class A, class B, class C, class Bias = C, const auto& settings = CFG_NORM,
          class Callbacks = MatmulCallBackFunc<>>
#ifdef ASCENDC_CUBE_ONLY
using Matmul = MatmulImpl<A, B, C, Bias, settings, Callbacks>;
#else
using Matmul = MatmulClient<A, B, C, Bias, settings, Callbacks>;
#endif

// A call with two different types gets these. As on a device, they cut their arguments to 16 bits.
inline uint16_t CeilDiv(uint16_t value, uint16_t step) { return (value + step - 1) / step; }
inline uint16_t CeilAlign(uint16_t value, uint16_t step) { return CeilDiv(value, step) * step; }

template <class T, class = std::enable_if_t<std::is_integral_v<T>>>
T Ceil(T value, T step) {
  return (value + step - 1) / step;
}

template <class T>
T CeilAlign(T value, T step) {
  return Ceil(value, step) * step;
}

}  // namespace AscendC

namespace matmul = AscendC;

// Kernels that include this library name this struct in helpers of their own. No simulated call takes it.
struct ConfusionTransposeTiling {
  uint32_t param0, param1, param2, param3, param4, param5, param6, param7, param8;
  uint32_t param9, param10, param11, param12, param13, param14, param15, param16, param17;
};

namespace ascend_sim::matmul {

// Each object is followed by its tiling. A single one may get its tiling later, from Init.
inline void start_all() {}

template <class Object>
void start_all(Object&) {}

template <class Object, class... Others>
void start_all(Object& object, const TCubeTiling* tiling, Others&&... others) {
  object.Init(tiling);
  start_all(others...);
}

}  // namespace ascend_sim::matmul

// One kind of core leaves the kernel here. On a device, a cube core first serves the requests of its vector cores.
#ifdef ASCENDC_CUBE_ONLY
#define REGIST_MATMUL_OBJ(pipe, workspace, ...) \
  if (!::ascend_sim::on_cube_core()) return;    \
  ::ascend_sim::matmul::start_all(__VA_ARGS__)
#else
#define REGIST_MATMUL_OBJ(pipe, workspace, ...) \
  if (::ascend_sim::on_cube_core()) return;     \
  ::ascend_sim::matmul::connect(workspace);     \
  ::ascend_sim::matmul::start_all(__VA_ARGS__)
#endif
#define REGIST_MATMUL_OBJ_STATIC REGIST_MATMUL_OBJ
