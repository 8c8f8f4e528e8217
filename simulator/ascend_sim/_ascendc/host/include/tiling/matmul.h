// The tiling of the Matmul library. It keeps what the caller fixes, and takes the largest tiles that fit for the rest.
#pragma once

#include "tiling/stand_in.h"

namespace matmul_tiling {

// A host has no such type. The vendor's header has this name, and its size is that of a double.
#ifndef __CCE__
using half = double;
#endif

enum class DataType : int32_t {
  DT_FLOAT = 0,
  DT_FLOAT16 = 1,
  DT_INT8 = 2,
  DT_INT32 = 3,
  DT_UINT8 = 4,
  DT_INT16 = 6,
  DT_UINT16 = 7,
  DT_UINT32 = 8,
  DT_INT64 = 9,
  DT_UINT64 = 10,
  DT_BOOL = 12,
  DT_BF16 = 27,
  DT_UNDEFINED = 28,
  DT_INT4 = 29,
  DT_BFLOAT16 = 33,
  DT_MAX = 40,
};

enum class TPosition : int32_t {
  GM,
  A1,
  A2,
  B1,
  B2,
  C1,
  C2,
  CO1,
  CO2,
  VECIN,
  VECOUT,
  VECCALC,
  LCM = VECCALC,
  SPM,
  TSCM
};
enum class CubeFormat : int32_t { ND, NZ, ZN, ZZ, NN, ND_ALIGN, SCALAR, VECTOR };
enum class MatrixTraverse : int32_t { NOSET, FIRSTM, FIRSTN };
enum class MatrixMadType : int32_t { NORMAL, HF32 };
enum class DequantType : int32_t { SCALAR, TENSOR };
enum class ScheduleType : int32_t { INNER_PRODUCT, OUTER_PRODUCT, N_BUFFER_33 };

struct PlatformInfo {
  platform_ascendc::SocVersion socVersion;
  uint64_t l1Size = 0, l0CSize = 0, ubSize = 0, l0ASize = 0, l0BSize = 0;
};

// A setter returns 0, and GetTiling returns -1 if there is no tiling. A size of -1 is one that is not set.
class MatmulApiTilingBase {
 public:
  MatmulApiTilingBase() {}
  explicit MatmulApiTilingBase(const platform_ascendc::PlatformAscendC&) {}
  explicit MatmulApiTilingBase(const PlatformInfo&) {}

  int32_t SetAType(TPosition, CubeFormat, DataType type, bool = false) { return set(bits_, bits_of(type)); }
  int32_t SetBType(TPosition, CubeFormat, DataType, bool = false) { return 0; }
  int32_t SetCType(TPosition, CubeFormat, DataType) { return 0; }
  int32_t SetBiasType(TPosition, CubeFormat, DataType) { return 0; }
  int32_t EnableBias(bool has_bias = false) { return set(tiling_.isBias, has_bias); }
  int32_t SetBias(bool has_bias = false) { return EnableBias(has_bias); }

  int32_t SetShape(int32_t m, int32_t n, int32_t k) { return set(shape_, {m, n, k}); }
  int32_t SetOrgShape(int32_t m, int32_t n, int32_t k) { return SetOrgShape(m, n, k, k); }
  int32_t SetOrgShape(int32_t m, int32_t n, int32_t left_k, int32_t right_k) {
    right_k_ = right_k;
    return set(original_, {m, n, left_k});
  }

  int32_t SetFixSplit(int32_t m = -1, int32_t n = -1, int32_t k = -1) {
    if (m == 0 || n == 0 || (m > 0 && m % 16 != 0) || (n > 0 && n % 16 != 0)) return -1;
    return set(fixed_base_, {m, n, k});
  }

  int32_t SetBufferSpace(int32_t = -1, int32_t l0c = -1, int32_t = -1, int32_t = -1) {
    return set(l0c_bytes_, l0c == -1 ? kL0CBytes : l0c);
  }

  int32_t SetTraverse(MatrixTraverse first) { return set(tiling_.iterateOrder, first == MatrixTraverse::FIRSTN); }
  int32_t SetBatchNum(int32_t count) { return set(tiling_.BatchNum, count); }

#define ASCEND_SIM_SET_LAYOUT(X, Rows, Width)                                     \
  int32_t Set##X##Layout(int32_t b, int32_t s, int32_t n, int32_t g, int32_t d) { \
    tiling_.X##LayoutInfoB = b;                                                   \
    tiling_.X##LayoutInfo##Rows = s;                                              \
    tiling_.X##LayoutInfoN = n;                                                   \
    tiling_.X##LayoutInfoG = g;                                                   \
    return set(tiling_.X##LayoutInfo##Width, d);                                  \
  }
  ASCEND_SIM_SET_LAYOUT(A, S, D)
  ASCEND_SIM_SET_LAYOUT(B, S, D)
  ASCEND_SIM_SET_LAYOUT(C, S1, S2)
#undef ASCEND_SIM_SET_LAYOUT

  int32_t SetBatchInfoForNormal(int32_t lefts, int32_t rights, int32_t m, int32_t n, int32_t k) {
    SetALayout(lefts, m, 1, 1, k);
    SetBLayout(rights, n, 1, 1, k);
    return SetCLayout(std::max(lefts, rights), m, 1, 1, n);
  }

  // These do not change our tiles.
  int32_t SetDequantType(DequantType) { return 0; }
  int32_t SetMadType(MatrixMadType) { return 0; }
  int32_t SetDoubleBuffer(bool, bool, bool, bool, bool = true, bool = true) { return 0; }
  int32_t SetSplitRange(int32_t = -1, int32_t = -1, int32_t = -1, int32_t = -1, int32_t = -1, int32_t = -1) {
    return 0;
  }
  void SetMatmulConfigParams(int32_t = 1, bool = false, ScheduleType = {}, MatrixTraverse first = {}, bool = false) {
    if (first != MatrixTraverse::NOSET) SetTraverse(first);
  }

  int32_t GetBaseM() const { return tiling_.baseM; }
  int32_t GetBaseN() const { return tiling_.baseN; }
  int32_t GetBaseK() const { return tiling_.baseK; }

  template <class Output>
  int64_t GetTiling(Output& tiling) {
    ascend_sim_stand_in_for("Matmul");
    if (!choose_sizes() || !choose_tiles()) return -1;
    ascend_sim::host::hand_over(tiling_, tiling);
    return 0;
  }

 protected:
  struct Sizes {
    int32_t m = -1, n = -1, k = -1;
  };

  template <class T>
  static int32_t set(T& field, const std::common_type_t<T>& value) {
    field = value;
    return 0;
  }

  TCubeTiling tiling_;
  int32_t cores_ = 1;
  Sizes split_ = {1, 1, 1};  // How many cores share each axis.
  Sizes fixed_single_, largest_single_, smallest_single_, single_unit_;

 private:
  static constexpr int32_t kL0ABytes = 64 << 10;
  static constexpr int32_t kL0CBytes = 128 << 10;

  static int32_t bits_of(DataType type) {
    if (type == DataType::DT_INT4) return 4;
    if (type == DataType::DT_INT8) return 8;
    return type == DataType::DT_FLOAT ? 32 : 16;
  }

  static int32_t first_set(int32_t size, int32_t otherwise) { return size > 0 ? size : otherwise; }

  // Returns the size of one core's part, if `count` cores share an axis.
  int32_t share_of(int32_t Sizes::* axis, int32_t count) const {
    using namespace ascend_sim::host;
    if (fixed_single_.*axis > 0) return fixed_single_.*axis;
    const int32_t whole = first_set(shape_.*axis, original_.*axis);
    const int32_t unit = first_set(single_unit_.*axis, first_set(fixed_base_.*axis, 16));
    const int32_t share = std::max<int32_t>(padded(pieces(whole, count), unit), smallest_single_.*axis);
    return std::min({share, whole, first_set(largest_single_.*axis, whole)});
  }

  // Shares M and N among the cores, so that the largest part is as small as it can be. K is never split.
  bool choose_sizes() {
    using namespace ascend_sim::host;
    const Sizes whole = {first_set(shape_.m, original_.m), first_set(shape_.n, original_.n),
                         first_set(shape_.k, original_.k)};
    if (whole.m <= 0 || whole.n <= 0 || whole.k <= 0) return false;
    tiling_.M = first_set(original_.m, whole.m);
    tiling_.N = first_set(original_.n, whole.n);
    tiling_.Ka = first_set(original_.k, whole.k);
    tiling_.Kb = first_set(right_k_, whole.k);
    tiling_.singleCoreK = first_set(fixed_single_.k, whole.k);

    int64_t least = INT64_MAX;
    for (int32_t down = 1; down <= cores_; ++down) {
      const int32_t m = share_of(&Sizes::m, down);
      const int32_t n = share_of(&Sizes::n, cores_ / down);
      if (int64_t{m} * n >= least) continue;
      least = int64_t{m} * n;
      tiling_.singleCoreM = m;
      tiling_.singleCoreN = n;
      split_ = {int32_t(pieces(whole.m, m)), int32_t(pieces(whole.n, n)),
                int32_t(pieces(whole.k, tiling_.singleCoreK))};
    }
    tiling_.usedCoreNum = std::min(cores_, split_.m * split_.n * split_.k);
    return cores_ > 0;
  }

  bool choose_tiles() {
    using namespace ascend_sim::host;
    const int32_t widest_m = padded(tiling_.singleCoreM, 16);
    const int32_t widest_n = padded(tiling_.singleCoreN, 16);
    const int32_t sums = l0c_bytes_ / 4;
    const int32_t room_for_m = sums / first_set(fixed_base_.n, 16) / 16 * 16;
    const int32_t m = std::min(widest_m, first_set(fixed_base_.m, std::min(128, room_for_m)));
    if (m <= 0) return false;
    const int32_t n = std::min(widest_n, first_set(fixed_base_.n, std::min(256, sums / m / 16 * 16)));

    const int32_t unit = std::max(16, 256 / bits_);
    const int32_t deepest = kL0ABytes * 8 / bits_ / std::max(m, n) / unit * unit;
    const int32_t with_two_buffers = std::max(unit, deepest / 2 / unit * unit);
    const int32_t k = std::min<int32_t>(padded(tiling_.singleCoreK, unit), first_set(fixed_base_.k, with_two_buffers));
    if (n <= 0 || m * n > sums || k > deepest) return false;

    tiling_.baseM = m;
    tiling_.baseN = n;
    tiling_.baseK = k;
    tiling_.stepM = tiling_.stepN = tiling_.stepKa = tiling_.stepKb = 1;
    tiling_.depthA1 = tiling_.depthB1 = 2;
    tiling_.dbL0A = tiling_.dbL0B = 2 * k <= deepest ? 2 : 1;
    tiling_.dbL0C = tiling_.batchM = tiling_.batchN = tiling_.singleBatchM = tiling_.singleBatchN = 1;
    tiling_.shareL1Size = 2 * (m + n) * k * bits_ / 8;
    tiling_.shareL0CSize = m * n * 4;
    return true;
  }

  int32_t bits_ = 16;
  int32_t l0c_bytes_ = kL0CBytes;
  int32_t right_k_ = -1;
  Sizes shape_, original_, fixed_base_;
};

class MatmulApiTiling : public MatmulApiTilingBase {
 public:
  using MatmulApiTilingBase::MatmulApiTilingBase;
};

class MultiCoreMatmulTiling : public MatmulApiTilingBase {
 public:
  using MatmulApiTilingBase::MatmulApiTilingBase;

  int32_t SetDim(int32_t cores) { return cores > 0 ? set(cores_, cores) : -1; }
  int32_t SetSingleShape(int32_t m = -1, int32_t n = -1, int32_t k = -1) { return set(fixed_single_, {m, n, k}); }
  int32_t SetAlignSplit(int32_t m, int32_t n, int32_t k) { return set(single_unit_, {m, n, k}); }
  int32_t SetSingleRange(int32_t most_m = -1, int32_t most_n = -1, int32_t most_k = -1, int32_t least_m = -1,
                         int32_t least_n = -1, int32_t least_k = -1) {
    largest_single_ = {most_m, most_n, most_k};
    return set(smallest_single_, {least_m, least_n, least_k});
  }
  void EnableMultiCoreSplitK(bool) {}

  int32_t GetSingleShape(int32_t& m, int32_t& n, int32_t& k) const {
    m = tiling_.singleCoreM;
    n = tiling_.singleCoreN;
    return set(k, tiling_.singleCoreK);
  }

  int32_t GetCoreNum(int32_t& cores, int32_t& down, int32_t& across) const {
    down = split_.m;
    across = split_.n;
    return set(cores, tiling_.usedCoreNum);
  }
};

class BatchMatmulTiling : public MatmulApiTilingBase {
 public:
  using MatmulApiTilingBase::MatmulApiTilingBase;
};

}  // namespace matmul_tiling
