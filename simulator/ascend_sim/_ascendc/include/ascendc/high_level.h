// High-level calls. Each computes its documented result, and not the vendor's steps towards it.
#pragma once

#include "data_copy.h"
#include "reduce.h"
#include "synchronisation.h"

namespace AscendC {

// In a pattern, R is the axis that is reduced, and A the one that stays.
namespace Pattern::Reduce {
struct AR {};
struct RA {};
}  // namespace Pattern::Reduce

struct SumParams {
  uint32_t outter = 1;
  uint32_t inner = 0;
  uint32_t n = 0;
};

struct SelectWithBytesMaskShapeInfo {
  uint32_t firstAxis = 0;
  uint32_t srcLastAxis = 0;
  uint32_t maskLastAxis = 0;
};

struct DropOutShapeInfo {
  uint32_t firstAxis = 0;
  uint32_t srcLastAxis = 0;
  uint32_t maskLastAxis = 0;
};

// A mask has a byte or a bit for each element. Where it is misaligned, each of its rows has padding.
constexpr uint32_t DROPOUT_MODE_BYTE_MISALIGN = 1;
constexpr uint32_t DROPOUT_MODE_BYTE_ALIGN = 2;
constexpr uint32_t DROPOUT_MODE_BIT_ALIGN = 3;
constexpr uint32_t DROPOUT_MODE_BIT_MISALIGN = 4;

}  // namespace AscendC

namespace ascend_sim::vector {

enum class Function : uint8_t { Log, Sigmoid, Silu, Tanh };

// A call without a scratch buffer passes an empty operand.
void apply(Function function, const Operand& dst, const Operand& src, const Operand& scratch, uint32_t count);
void broadcast(const Operand& dst, const Operand& src, const uint32_t* dst_shape, const uint32_t* src_shape, int rank,
               int axis, const Operand& scratch);
void reduce_axis(AscendC::ReduceType type, bool reduces_rows, bool spoils_source, const Operand& dst,
                 const Operand& src, const Operand& scratch, const uint32_t* shape, bool is_padded);
void sum_rows(const Operand& dst, const Operand& src, const Operand& scratch, const AscendC::SumParams& params);
void select_by_bytes(const Operand& dst, const Operand& src, uint64_t scalar_bits, bool scalar_is_first,
                     const Operand& mask, const Operand& scratch, const AscendC::SelectWithBytesMaskShapeInfo& shape);
void drop_out(uint32_t mode, const Operand& dst, const Operand& src, const Operand& mask, const Operand& scratch,
              float kept_share, const AscendC::DropOutShapeInfo& shape);
void progression(const Operand& dst, uint64_t first_bits, uint64_t step_bits, int32_t count);
void fill_gm(const char* call, const Operand& dst, uint64_t count, uint64_t scalar_bits);

}  // namespace ascend_sim::vector

namespace AscendC {

#define ASCEND_SIM_FUNCTION(Name)                                                                        \
  template <class T, bool isReuseSource = false>                                                         \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<uint8_t>& scratch,   \
            uint32_t count) {                                                                            \
    apply(ascend_sim::vector::Function::Name, dst, src, scratch, count);                                 \
  }                                                                                                      \
  template <class T, bool isReuseSource = false>                                                         \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<uint8_t>& scratch) { \
    apply(ascend_sim::vector::Function::Name, dst, src, scratch, src.GetSize());                         \
  }                                                                                                      \
  template <class T, bool isReuseSource = false>                                                         \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, uint32_t count) {                      \
    apply(ascend_sim::vector::Function::Name, dst, src, {}, count);                                      \
  }                                                                                                      \
  template <class T, bool isReuseSource = false>                                                         \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src) {                                      \
    apply(ascend_sim::vector::Function::Name, dst, src, {}, src.GetSize());                              \
  }

#define ASCEND_SIM_BROADCAST(Name)                                                            \
  template <class T, int32_t rank, int32_t axis, bool isReuseSource = false>                  \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, const uint32_t dst_shape[], \
            const uint32_t src_shape[], const LocalTensor<uint8_t>& scratch = {}) {           \
    ascend_sim::vector::broadcast(dst, src, dst_shape, src_shape, rank, axis, scratch);       \
  }

#define ASCEND_SIM_REDUCE_AXIS(Name, type)                                                                   \
  template <class T, class Axes, bool isReuseSource = false>                                                 \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<uint8_t>& scratch,       \
            const uint32_t shape[], bool is_padded) {                                                        \
    constexpr bool reduces_rows = std::is_same_v<Axes, Pattern::Reduce::RA>;                                 \
    ascend_sim::vector::reduce_axis(ReduceType::type, reduces_rows, isReuseSource, dst, src, scratch, shape, \
                                    is_padded);                                                              \
  }                                                                                                          \
  template <class T, class Axes, bool isReuseSource = false>                                                 \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, const uint32_t shape[], bool is_padded) {  \
    Name<T, Axes, isReuseSource>(dst, src, {}, shape, is_padded);                                            \
  }

// Where the mask is 0, the first of the two choices is taken.
#define ASCEND_SIM_SELECT_BY_BYTES(Name)                                                                       \
  template <class T, class U, bool isReuseMask = true>                                                         \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, PrimT<T> scalar, const LocalTensor<U>& mask, \
            const LocalTensor<uint8_t>& scratch, const SelectWithBytesMaskShapeInfo& shape) {                  \
    using namespace ascend_sim::vector;                                                                        \
    select_by_bytes(dst, src, bits_of(scalar), false, mask, scratch, shape);                                   \
  }                                                                                                            \
  template <class T, class U, bool isReuseMask = true>                                                         \
  void Name(const LocalTensor<T>& dst, PrimT<T> scalar, const LocalTensor<T>& src, const LocalTensor<U>& mask, \
            const LocalTensor<uint8_t>& scratch, const SelectWithBytesMaskShapeInfo& shape) {                  \
    using namespace ascend_sim::vector;                                                                        \
    select_by_bytes(dst, src, bits_of(scalar), true, mask, scratch, shape);                                    \
  }

#define ASCEND_SIM_PROGRESSION(Name)                                                   \
  template <class T>                                                                   \
  void Name(const LocalTensor<T>& dst, PrimT<T> first, PrimT<T> step, int32_t count) { \
    using namespace ascend_sim::vector;                                                \
    progression(dst, bits_of(first), bits_of(step), count);                            \
  }

#define ASCEND_SIM_FILL_GM(Name)                                                        \
  template <class T>                                                                    \
  void Name(const GlobalTensor<T>& dst, uint64_t count, PrimT<T> value = 0) {           \
    ascend_sim::vector::fill_gm(#Name, dst, count, ascend_sim::vector::bits_of(value)); \
  }

ASCEND_SIM_FUNCTION(Log)
ASCEND_SIM_FUNCTION(Sigmoid)
ASCEND_SIM_FUNCTION(Silu)
ASCEND_SIM_FUNCTION(Tanh)
ASCEND_SIM_BROADCAST(Broadcast)
ASCEND_SIM_BROADCAST(BroadCast)
ASCEND_SIM_REDUCE_AXIS(ReduceSum, SUM)
ASCEND_SIM_REDUCE_AXIS(ReduceMax, MAX)
ASCEND_SIM_REDUCE_AXIS(ReduceMin, MIN)
ASCEND_SIM_SELECT_BY_BYTES(Select)
ASCEND_SIM_SELECT_BY_BYTES(SelectWithBytesMask)
ASCEND_SIM_PROGRESSION(Arange)
ASCEND_SIM_PROGRESSION(ArithProgression)
ASCEND_SIM_FILL_GM(Fill)
ASCEND_SIM_FILL_GM(InitGlobalMemory)
ASCEND_SIM_FILL_GM(InitOutput)

#undef ASCEND_SIM_FUNCTION
#undef ASCEND_SIM_BROADCAST
#undef ASCEND_SIM_REDUCE_AXIS
#undef ASCEND_SIM_SELECT_BY_BYTES
#undef ASCEND_SIM_PROGRESSION
#undef ASCEND_SIM_FILL_GM

template <class T, int32_t reduceDim = -1, bool isReuseSource = false, bool isBasicBlock = false>
void Sum(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<uint8_t>& scratch,
         const SumParams& params) {
  ascend_sim::vector::sum_rows(dst, src, scratch, params);
}

template <class T, int32_t reduceDim = -1, bool isReuseSource = false, bool isBasicBlock = false>
void Sum(const LocalTensor<T>& dst, const LocalTensor<T>& src, const SumParams& params) {
  ascend_sim::vector::sum_rows(dst, src, {}, params);
}

// On a device, this prepares for a DropOut with `isInitBitMode`. Ours needs only its effect on the mask and the pipe.
template <class... Scratch>
void DropOutBitModeInit(const LocalTensor<Scratch>&...) {
  ResetMask();
  PipeBarrier<PIPE_V>();
}

template <class T, bool isInitBitMode = false, uint32_t mode = 0>
void DropOut(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<uint8_t>& mask,
             const LocalTensor<uint8_t>& scratch, float kept_share, const DropOutShapeInfo& shape) {
  ascend_sim::vector::drop_out(mode, dst, src, mask, scratch, kept_share, shape);
}

template <class T, bool isInitBitMode = false, uint32_t mode = 0>
void DropOut(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<uint8_t>& mask, float kept_share,
             const DropOutShapeInfo& shape) {
  ascend_sim::vector::drop_out(mode, dst, src, mask, {}, kept_share, shape);
}

}  // namespace AscendC
