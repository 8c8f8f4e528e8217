// Sorting, from the largest score down. A sorted list has entries of 8 bytes: a score, and then a uint32_t index.
#pragma once

#include "constants.h"
#include "library_tilings.h"
#include "tensor.h"

namespace AscendC {

template <class T>
struct MrgSortSrcList {
  LocalTensor<T> src1, src2, src3, src4;

  MrgSortSrcList() {}
  MrgSortSrcList(const LocalTensor<T>& first, const LocalTensor<T>& second, const LocalTensor<T>& third,
                 const LocalTensor<T>& fourth)
      : src1(first), src2(second), src3(third), src4(fourth) {}
};

struct MrgSort4Info {
  uint16_t elementLengths[MRG_SORT_ELEMENT_LEN] = {};
  bool ifExhaustedSuspension = false;
  uint32_t validBit = 0;
  uint32_t repeatTimes = 1;

  MrgSort4Info() {}
  MrgSort4Info(const uint16_t lengths[], bool stops_early, uint32_t valid_lists, uint32_t repeats)
      : elementLengths{lengths[0], lengths[1], lengths[2], lengths[3]},
        ifExhaustedSuspension(stops_early),
        validBit(valid_lists),
        repeatTimes(repeats) {}
};

// The rows of the source, their padded length, and their real length.
struct TopKInfo {
  int32_t outter = 1;
  int32_t inner;
  int32_t n;
};

}  // namespace AscendC

namespace ascend_sim::vector {

// Sorts each run of 32 scores. With a scratch buffer, it sorts all of them as one run.
void sort(const char* call, const Operand& dst, const Operand& scores, const Operand& indices, const Operand* scratch,
          int64_t repeats);
void merge(const Operand& dst, const Operand (&lists)[4], const AscendC::MrgSort4Info& info);
void extract(const Operand& scores, const Operand& indices, const Operand& sorted, int64_t repeats);

// The arguments of TopK. An operand that the call does not use stays empty.
struct Ranking {
  Operand values, indices, src, given_indices, finished_rows, scratch;
  int32_t k;
  AscendC::TopKInfo shape;
  bool is_small;
  bool takes_largest;
};

void top_k(const Ranking& call);

// Returns how many entries of a list the latest merge used.
uint16_t merged_count(int list);

}  // namespace ascend_sim::vector

namespace AscendC {

template <class T>
void Sort32(const LocalTensor<T>& dst, const LocalTensor<T>& scores, const LocalTensor<uint32_t>& indices,
            int32_t repeats) {
  ascend_sim::vector::sort("Sort32", dst, scores, indices, nullptr, repeats);
}

template <class T, bool isFullSort>
void Sort(const LocalTensor<T>& dst, const LocalTensor<T>& scores, const LocalTensor<uint32_t>& indices,
          const LocalTensor<T>& scratch, int32_t repeats) {
  const ascend_sim::Operand buffer = scratch;
  ascend_sim::vector::sort("Sort", dst, scores, indices, isFullSort ? &buffer : nullptr, repeats);
}

template <class T>
void MrgSort(const LocalTensor<T>& dst, const MrgSortSrcList<T>& lists, const MrgSort4Info& info) {
  ascend_sim::vector::merge(dst, {lists.src1, lists.src2, lists.src3, lists.src4}, info);
}

template <class T, bool isExhaustedSuspension = false>
void MrgSort(const LocalTensor<T>& dst, const MrgSortSrcList<T>& lists, const uint16_t lengths[4], uint32_t used[4],
             uint32_t valid_lists, int32_t repeats) {
  MrgSort(dst, lists, MrgSort4Info(lengths, isExhaustedSuspension, valid_lists, repeats));
  if constexpr (isExhaustedSuspension) {
    for (int list = 0; list < 4; ++list) used[list] = ascend_sim::vector::merged_count(list);
  }
}

inline void GetMrgSortResult(uint16_t& first, uint16_t& second, uint16_t& third, uint16_t& fourth) {
  first = ascend_sim::vector::merged_count(0);
  second = ascend_sim::vector::merged_count(1);
  third = ascend_sim::vector::merged_count(2);
  fourth = ascend_sim::vector::merged_count(3);
}

// On the A2 and A3, Sort takes plain scores. So there is nothing to prepare.
template <class T>
void Concat(LocalTensor<T>& prepared, const LocalTensor<T>& scores, const LocalTensor<T>&, int32_t) {
  prepared = scores;
}

template <class T>
void Extract(const LocalTensor<T>& scores, const LocalTensor<uint32_t>& indices, const LocalTensor<T>& sorted,
             int32_t repeats) {
  ascend_sim::vector::extract(scores, indices, sorted, repeats);
}

template <class T, bool isInitIndex = false, bool isHasfinish = false, bool isReuseSrc = false,
          TopKMode mode = TopKMode::TOPK_NORMAL>
void TopK(const LocalTensor<T>& values, const LocalTensor<int32_t>& indices, const LocalTensor<T>& src,
          const LocalTensor<int32_t>& given_indices, const LocalTensor<bool>& finished_rows,
          const LocalTensor<uint8_t>& scratch, int32_t k, const TopkTiling&, const TopKInfo& shape,
          bool takes_largest = true) {
  using ascend_sim::Operand;
  ascend_sim::vector::top_k({values, indices, src, isInitIndex ? Operand(given_indices) : Operand(),
                             isHasfinish ? Operand(finished_rows) : Operand(), scratch, k, shape,
                             mode == TopKMode::TOPK_NSMALL, takes_largest});
}

template <class T, bool isInitIndex = false, bool isHasfinish = false, bool isReuseSrc = false,
          TopKMode mode = TopKMode::TOPK_NORMAL>
void TopK(const LocalTensor<T>& values, const LocalTensor<int32_t>& indices, const LocalTensor<T>& src,
          const LocalTensor<int32_t>& given_indices, const LocalTensor<bool>& finished_rows, int32_t k,
          const TopkTiling& tiling, const TopKInfo& shape, bool takes_largest = true) {
  TopK<T, isInitIndex, isHasfinish, isReuseSrc, mode>(values, indices, src, given_indices, finished_rows, {}, k, tiling,
                                                      shape, takes_largest);
}

template <class T>
constexpr uint32_t GetSortLen(uint32_t entries) {
  return entries * (8 / sizeof(T));
}

template <class T>
constexpr uint32_t GetSortOffset(uint32_t entries) {
  return GetSortLen<T>(entries);
}

}  // namespace AscendC
