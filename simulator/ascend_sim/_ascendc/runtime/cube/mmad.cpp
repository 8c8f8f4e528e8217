// Mmad: its checks, and where its operands lie. product.cpp has the arithmetic.
#include <vector>

#include "ascendc/cube_mmad.h"
#include "call.h"
#include "product.h"
#include "sparse_indices.h"

namespace ascend_sim::cube {
namespace {

using AscendC::MmadParams;

// An Mmad of at least so many fractals takes long enough that the next one needs no barrier.
constexpr uint32_t kFractalsWithoutBarrier = 10;

struct MmadSettings {
  bool hf32 = false;
  bool ties_to_zero = false;

  FloatPrecision precision() const {
    if (!hf32) return FloatPrecision::Full;
    return ties_to_zero ? FloatPrecision::Hf32TiesToZero : FloatPrecision::Hf32TiesToEven;
  }
};

void check(const Call& call, const Operand& dst, const Operand& left, const Operand& right, const MmadParams& params) {
  call.require_range("m", params.m, 0, 4095);
  call.require_range("n", params.n, 0, 4095);
  call.require_range("k", params.k, 0, 4095);
  call.require_unit_flag(params.unitFlag);
  call.require_place("left matrix", left, {Space::L0A});
  call.require_place("right matrix", right, {Space::L0B});
  call.require_aligned("result", dst.address, kResultFractal);
  call.require_place("result", dst, {Space::L0C});
  const bool floats = left.type == Type::Half || left.type == Type::BFloat16 || left.type == Type::Float;
  const bool integers = left.type == Type::Int8 || left.type == Type::Int4;
  if (left.type != right.type || !((floats && dst.type == Type::Float) || (integers && dst.type == Type::Int32))) {
    stop(Fault::BadParameter, "%s cannot multiply %s by %s into %s.", call.name, name_of(left.type),
         name_of(right.type), name_of(dst.type));
  }
}

// The left matrix has its fractals row by row. A single row is a plain vector instead.
Factor read_left(Instruction& mmad, const Operand& left, const MmadParams& params) {
  const uint32_t blocks = ceil_div(params.k * left.bits, kBlock * 8);
  if (params.m == 1) return {mmad.read(left.address, Shape{blocks * kBlock}), 1, 0, kBlock};
  const bool padded = params.kDirectionAlign && left.type == Type::Float;
  const int64_t stride = round_up(blocks, padded ? 2 : 1) * kFractal;
  return {mmad.read(left.address, Shape{blocks * kFractal, {ceil_div(params.m, kRows), stride}}), params.m, stride,
          kFractal};
}

// The right matrix has its fractals row by row too, but each of them is transposed.
Factor read_right(Instruction& mmad, const Operand& right, uint32_t depth, uint32_t columns) {
  const uint32_t blocks = ceil_div(depth * right.bits, kBlock * 8);
  const uint32_t stride = ceil_div(columns, kRows) * kFractal;
  return {mmad.read(right.address, Shape{uint64_t{blocks} * stride}), columns, kFractal, stride};
}

// A sparse right matrix with its zeros put back. Two bits place each stored element within a group of four.
class Expanded {
 public:
  Expanded(const Factor& stored, const Address& address, uint32_t depth) : factor(stored) {
    const uint32_t size = depth / 2 / kBlock * stored.next_depth;
    const Bytes indices = core_state<SparseIndices>().of(address, size);
    data_.resize(2 * size);
    undefined_.resize(2 * size);
    factor.bytes = {data_.data(), undefined_.data()};
    for (uint32_t at = 0; at < size; ++at) {
      const uint32_t line_start = at % stored.next_depth / kBlock * kBlock;
      const uint32_t group = at / stored.next_depth * 2 * kBlock + at % kBlock / 2 * 4;
      const Bytes to = factor.bytes + (group / kBlock * stored.next_depth + line_start + group % kBlock);
      const uint32_t index = indices.data[at / 4] >> at % 4 * 2 & 3;
      const uint8_t unknown_place = index == 3 ? kUnspecified : indices.undefined[at / 4];
      if (unknown_place != 0) {
        __builtin_memset(to.undefined, unknown_place, 4);
        continue;
      }
      to.data[index + at % 2] += stored.bytes.data[at];
      to.undefined[index + at % 2] |= stored.bytes.undefined[at];
    }
  }

  Factor factor;

 private:
  std::vector<uint8_t> data_, undefined_;
};

void run(const Call& call, const Operand& dst, const Operand& left, const Operand& right, const Address& bias,
         const MmadParams& params, bool sparse) {
  if (!on_cube_core() || params.m == 0 || params.n == 0 || params.k == 0) return;
  check(call, dst, left, right, params);
  const uint32_t fractals = ceil_div(params.m, kRows) * ceil_div(params.n, kRows);
  const bool large = fractals >= kFractalsWithoutBarrier;
  const Shape result{uint64_t{fractals} * kResultFractal};
  {
    Instruction mmad(Pipe::M, call.name);
    if (large) mmad.follow_own_pipe();
    mmad.use_unit_flag(dst.address, result, params.unitFlag);
    Product product{left.type};
    product.depth = params.k;
    product.precision = core_state<MmadSettings>().precision();
    product.left = read_left(mmad, left, params);
    product.right = read_right(mmad, right, sparse ? params.k / 2 : params.k, params.n);
    if (params.cmatrixInitVal && !params.isBias) {
      product.start = Start::Zero;
    } else if (bias.space == Space::BT) {
      product.start = Start::Bias;
      product.bias = mmad.read(bias, Shape{ceil_div(params.n, kRows) * kResultRow});
    } else {
      product.start = Start::Result;
    }
    product.result = mmad.write(dst.address, result);
    if (sparse) {
      const Expanded expanded(product.right, right.address, params.k);
      product.right = expanded.factor;
      compute(product);
    } else {
      compute(product);
    }
  }
  if (large) order_within(Pipe::M);
}

// Without a bias tensor, cmatrixSource means the start of the bias table.
Address implied_bias(const MmadParams& params) { return {params.cmatrixSource ? Space::BT : Space::None}; }

}  // namespace

void multiply(const Operand& dst, const Operand& left, const Operand& right, const MmadParams& params) {
  run({"Mmad"}, dst, left, right, implied_bias(params), params, false);
}

void multiply(const Operand& dst, const Operand& left, const Operand& right, const Operand& bias,
              const MmadParams& params) {
  constexpr Call call{"Mmad"};
  if (!on_cube_core()) return;
  call.require_place("bias", bias, {Space::BT, Space::L0C});
  if (bias.type != dst.type) {
    stop(Fault::BadParameter, "The bias of Mmad is %s. It must be %s, as the result is.", name_of(bias.type),
         name_of(dst.type));
  }
  if (bias.address.space == Space::L0C && bias.address.at != dst.address.at)
    unsupported("Mmad with a bias elsewhere in L0C");
  run(call, dst, left, right, bias.address, params, false);
}

void multiply_sparse(const Operand& dst, const Operand& left, const Operand& right, const MmadParams& params) {
  if (!on_cube_core()) return;
  if (left.type != Type::Int8)
    stop(Fault::BadParameter, "MmadWithSparse multiplies only int8_t, and not %s.", name_of(left.type));
  if (params.m == 1) stop(Fault::BadParameter, "MmadWithSparse cannot multiply a single row.");
  if (params.k % 64 != 0) unsupported("MmadWithSparse with a k that is no multiple of 64");
  run({"MmadWithSparse"}, dst, left, right, implied_bias(params), params, true);
}

void use_hf32(bool enable) { core_state<MmadSettings>().hf32 = enable; }
void round_hf32_ties_to_zero(bool enable) { core_state<MmadSettings>().ties_to_zero = enable; }

}  // namespace ascend_sim::cube
