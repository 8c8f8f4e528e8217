// Sums, maxima and minima: of each pair, each block, each repeat, or all elements.
#pragma once

#include "masks.h"

namespace AscendC {

enum class ReduceType : uint8_t { SUM, MAX, MIN };
enum class ReduceOrder : uint8_t { ORDER_VALUE_INDEX, ORDER_INDEX_VALUE, ORDER_ONLY_VALUE, ORDER_ONLY_INDEX };

}  // namespace AscendC

namespace ascend_sim::vector {

// The elements that give one result.
enum class Group : uint8_t { Pair, Block, Repeat };

struct Reduction {
  const char* call;
  AscendC::ReduceType type;
  Group group;
  AscendC::ReduceOrder order = AscendC::ReduceOrder::ORDER_ONLY_VALUE;
};

// The repeat stride of dst counts the results of one repeat, and not blocks.
void reduce_groups(const Reduction& reduction, const Operand& dst, const Operand& src, const Request& request);
void reduce_all(AscendC::ReduceType type, const Operand& dst, const Operand& src, const Operand& scratch,
                bool with_index, const Request& request);

// These copy out what the latest reduction left in the chip's registers.
void read_sum_register(void* value, Type type);
void read_extreme_register(void* value, void* index, Type type);

inline Request to_reduce(bool sets_mask, Mask mask, int64_t repeats, uint32_t dst_repeat, uint32_t src_block,
                         uint32_t src_repeat) {
  return by_mask(sets_mask, mask, repeats, {1, dst_repeat, 1, 65535}, {src_block, src_repeat, 65535, 65535});
}

}  // namespace ascend_sim::vector

namespace AscendC {

#define ASCEND_SIM_REDUCE_GROUPS(...) \
  using namespace ascend_sim::vector; \
  reduce_groups({__VA_ARGS__}, dst, src, to_reduce(isSetMask, mask, repeats, dst_repeat, src_block, src_repeat))

template <ReduceType type, class T, class U, bool isSetMask = true>
void ReducePairElem(const LocalTensor<T>& dst, const LocalTensor<U>& src, ascend_sim::vector::Mask mask,
                    int64_t repeats, uint32_t dst_repeat, uint32_t src_block, uint32_t src_repeat) {
  static_assert(type == ReduceType::SUM, "ReducePairElem can only add.");
  ASCEND_SIM_REDUCE_GROUPS("ReducePairElem", type, Group::Pair);
}

template <ReduceType type, class T, class U, bool isSetMask = true>
void ReduceDataBlock(const LocalTensor<T>& dst, const LocalTensor<U>& src, ascend_sim::vector::Mask mask,
                     int64_t repeats, uint32_t dst_repeat, uint32_t src_block, uint32_t src_repeat) {
  ASCEND_SIM_REDUCE_GROUPS("ReduceDataBlock", type, Group::Block);
}

template <ReduceType type, class T, class U, bool isSetMask = true>
void ReduceRepeat(const LocalTensor<T>& dst, const LocalTensor<U>& src, ascend_sim::vector::Mask mask, int64_t repeats,
                  uint32_t dst_repeat, uint32_t src_block, uint32_t src_repeat,
                  ReduceOrder order = ReduceOrder::ORDER_VALUE_INDEX) {
  if (type == ReduceType::SUM) order = ReduceOrder::ORDER_ONLY_VALUE;
  ASCEND_SIM_REDUCE_GROUPS("ReduceRepeat", type, Group::Repeat, order);
}

// The older names. Some take the number of repeats before the mask.

#define ASCEND_SIM_REPEATS_FIRST(Name, type, group)                                                               \
  template <class T, bool isSetMask = true>                                                                       \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, int64_t repeats, ascend_sim::vector::Mask mask, \
            uint32_t dst_repeat, uint32_t src_block, uint32_t src_repeat) {                                       \
    ASCEND_SIM_REDUCE_GROUPS(#Name, ReduceType::type, Group::group);                                              \
  }

#define ASCEND_SIM_WHOLE_EXTREME(Name, type)                                                                      \
  template <class T, bool isSetMask = true>                                                                       \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, ascend_sim::vector::Mask mask, int64_t repeats, \
            uint32_t dst_repeat, uint32_t src_block, uint32_t src_repeat,                                         \
            ReduceOrder order = ReduceOrder::ORDER_VALUE_INDEX) {                                                 \
    ASCEND_SIM_REDUCE_GROUPS(#Name, ReduceType::type, Group::Repeat, order);                                      \
  }

ASCEND_SIM_REPEATS_FIRST(PairReduceSum, SUM, Pair)
ASCEND_SIM_REPEATS_FIRST(BlockReduceSum, SUM, Block)
ASCEND_SIM_REPEATS_FIRST(BlockReduceMax, MAX, Block)
ASCEND_SIM_REPEATS_FIRST(BlockReduceMin, MIN, Block)
ASCEND_SIM_WHOLE_EXTREME(WholeReduceMax, MAX)
ASCEND_SIM_WHOLE_EXTREME(WholeReduceMin, MIN)

template <class T, bool isSetMask = true>
void WholeReduceSum(const LocalTensor<T>& dst, const LocalTensor<T>& src, ascend_sim::vector::Mask mask,
                    int64_t repeats, uint32_t dst_repeat, uint32_t src_block, uint32_t src_repeat) {
  ASCEND_SIM_REDUCE_GROUPS("WholeReduceSum", ReduceType::SUM, Group::Repeat);
}

template <class T, bool isSetMask = true>
void RepeatReduceSum(const LocalTensor<T>& dst, const LocalTensor<T>& src, int64_t repeats,
                     ascend_sim::vector::Mask mask, uint32_t /* unused */, uint32_t src_block, uint32_t dst_repeat,
                     uint32_t src_repeat) {
  ASCEND_SIM_REDUCE_GROUPS("RepeatReduceSum", ReduceType::SUM, Group::Repeat);
}

template <class T, bool isSetMask = true>
void ReduceSum(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<T>& scratch, int32_t count) {
  using namespace ascend_sim::vector;
  reduce_all(ReduceType::SUM, dst, src, scratch, false, by_count(count, isSetMask));
}

template <class T>
void ReduceSum(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<T>& scratch,
               ascend_sim::vector::Mask mask, int64_t repeats, uint32_t src_repeat) {
  reduce_all(ReduceType::SUM, dst, src, scratch, false, to_reduce(true, mask, repeats, 1, 1, src_repeat));
}

#define ASCEND_SIM_EXTREME(Name, type)                                                                             \
  template <class T>                                                                                               \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<T>& scratch, int32_t count,    \
            bool with_index = false) {                                                                             \
    using namespace ascend_sim::vector;                                                                            \
    reduce_all(ReduceType::type, dst, src, scratch, with_index, by_count(count));                                  \
  }                                                                                                                \
  template <class T>                                                                                               \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<T>& scratch,                   \
            ascend_sim::vector::Mask mask, int64_t repeats, uint32_t src_repeat, bool with_index = false) {        \
    reduce_all(ReduceType::type, dst, src, scratch, with_index, to_reduce(true, mask, repeats, 1, 1, src_repeat)); \
  }

ASCEND_SIM_EXTREME(ReduceMax, MAX)
ASCEND_SIM_EXTREME(ReduceMin, MIN)

#undef ASCEND_SIM_REDUCE_GROUPS
#undef ASCEND_SIM_REPEATS_FIRST
#undef ASCEND_SIM_WHOLE_EXTREME
#undef ASCEND_SIM_EXTREME

template <class T>
T GetReduceRepeatSumSpr() {
  T sum;
  ascend_sim::vector::read_sum_register(&sum, ascend_sim::kTypeOf<T>);
  return sum;
}

template <class T>
T GetAccVal() {
  return GetReduceRepeatSumSpr<T>();
}

template <class T>
void GetReduceRepeatMaxMinSpr(T& value, T& index) {
  ascend_sim::vector::read_extreme_register(&value, &index, ascend_sim::kTypeOf<T>);
}

template <class T>
void GetReduceMaxMinCount(T& value, T& index) {
  GetReduceRepeatMaxMinSpr(value, index);
}

}  // namespace AscendC
