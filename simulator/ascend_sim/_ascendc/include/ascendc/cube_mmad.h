// Mmad multiplies a matrix in L0A by one in L0B, into L0C.
#pragma once

#include "tensor.h"

namespace AscendC {

struct MmadParams {
  uint32_t m = 0;
  uint32_t n = 0;
  uint32_t k = 0;
  uint32_t unitFlag = 0;
  bool cmatrixSource = false;    // The sum starts from the bias table, and not from L0C.
  bool cmatrixInitVal = true;    // The sum starts from zero.
  bool isBias = false;           // The old way to say that the sum does not start from zero.
  bool kDirectionAlign = false;  // The rows of a float matrix in L0A are padded to 16 elements, and not to 8.

  // The A2 and A3 ignore these.
  int32_t fmOffset = 0;
  bool enSsparse = false;
  bool enWinogradA = false;
  bool enWinogradB = false;

  MmadParams() {}
  MmadParams(uint32_t rows, uint32_t columns, uint32_t depth, uint32_t unit_flag, bool from_bias, bool from_zero)
      : m(rows), n(columns), k(depth), unitFlag(unit_flag), cmatrixSource(from_bias), cmatrixInitVal(from_zero) {}
  MmadParams(uint32_t rows, uint32_t columns, uint32_t depth, bool accumulate, int32_t, bool, bool, bool)
      : m(rows), n(columns), k(depth), isBias(accumulate) {}
};

enum class HF32Mode { DISABLE, ENABLE };
enum class HF32TransMode { NEAREST_EVEN, NEAREST_ZERO };

}  // namespace AscendC

namespace ascend_sim::cube {

void multiply(const Operand& dst, const Operand& left, const Operand& right, const AscendC::MmadParams& params);
void multiply(const Operand& dst, const Operand& left, const Operand& right, const Operand& bias,
              const AscendC::MmadParams& params);
void multiply_sparse(const Operand& dst, const Operand& left, const Operand& right, const AscendC::MmadParams& params);
void use_hf32(bool enable);
void round_hf32_ties_to_zero(bool enable);

}  // namespace ascend_sim::cube

namespace AscendC {

template <class T, class U, class S>
void Mmad(const LocalTensor<T>& dst, const LocalTensor<U>& left, const LocalTensor<S>& right,
          const MmadParams& params) {
  ascend_sim::cube::multiply(dst, left, right, params);
}

template <class T, class U, class S, class V>
void Mmad(const LocalTensor<T>& dst, const LocalTensor<U>& left, const LocalTensor<S>& right,
          const LocalTensor<V>& bias, const MmadParams& params) {
  ascend_sim::cube::multiply(dst, left, right, bias, params);
}

template <class T = int32_t, class U = int8_t>
void MmadWithSparse(const LocalTensor<T>& dst, const LocalTensor<U>& left, const LocalTensor<U>& right,
                    const MmadParams& params) {
  ascend_sim::cube::multiply_sparse(dst, left, right, params);
}

inline void SetHF32Mode(bool enable) { ascend_sim::cube::use_hf32(enable); }
inline void SetHF32Mode(HF32Mode mode) { SetHF32Mode(mode == HF32Mode::ENABLE); }
inline void SetHF32TransMode(bool to_zero) { ascend_sim::cube::round_hf32_ties_to_zero(to_zero); }
inline void SetHF32TransMode(HF32TransMode mode) { SetHF32TransMode(mode == HF32TransMode::NEAREST_ZERO); }

// The order in which Mmad produces its fractals changes only the speed.
inline void SetMMLayoutTransform(bool) {}
inline void SetMMRowMajor() {}
inline void SetMMColumnMajor() {}

}  // namespace AscendC
