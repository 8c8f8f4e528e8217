// What the high-level calls share.
#pragma once

#include "numbers.h"
#include "plan.h"
#include "undefined.h"

namespace ascend_sim::vector {

// A number, with the reasons for which it is undefined.
struct Tracked {
  float value = 0;
  uint8_t undefined = 0;
};

// Rows of half or float in UB.
struct Matrix {
  Bytes bytes = {};
  Type type = Type::Float;
  uint64_t pitch = 0;  // The elements from one row to the next.

  Tracked get(uint64_t row, uint64_t column) const {
    const uint64_t index = row * pitch + column;
    if (type == Type::Half) return {element_at<half>(bytes.data, index), reasons_in(bytes.undefined + 2 * index, 2)};
    return {element_at<float>(bytes.data, index), reasons_in(bytes.undefined + 4 * index, 4)};
  }

  void set(uint64_t row, uint64_t column, Tracked number) const {
    const uint64_t index = row * pitch + column;
    if (type == Type::Half) {
      set_element<half>(bytes.data, index, number.value);
      std::memset(bytes.undefined + 2 * index, number.undefined, 2);
    } else {
      set_element(bytes.data, index, number.value);
      std::memset(bytes.undefined + 4 * index, number.undefined, 4);
    }
  }
};

// A high-level call, as one vector instruction. Like the vendor's, it resets the mask and has barriers inside.
class HighLevelCall {
 public:
  explicit HighLevelCall(const char* call) : call_(call), instruction_(Pipe::V, call) { mask_register() = {}; }

  Matrix read(const char* role, const Operand& operand, uint64_t rows, uint64_t columns, uint64_t pitch) {
    require_in_ub(call_, role, operand.address);
    return {instruction_.read(operand.address, shape_of(operand, rows, columns, pitch)), operand.type, pitch};
  }

  Matrix write(const char* role, const Operand& operand, uint64_t rows, uint64_t columns, uint64_t pitch) {
    require_in_ub(call_, role, operand.address);
    return {instruction_.write(operand.address, shape_of(operand, rows, columns, pitch)), operand.type, pitch};
  }

  // Says that the vendor's call leaves the barrier after its last instruction to the kernel.
  void end_without_barrier() { barrier_.is_wanted = false; }

  // How much of its scratch buffer a call uses is not documented. So only the first block counts as used.
  void use_scratch(const Operand& scratch) {
    if (scratch.address.space == Space::None) return;
    spoil(write("scratch buffer", {scratch.address, Type::UInt8, 8}, 1, kBlockBytes, 0).bytes, kBlockBytes);
  }

 private:
  struct Barrier {
    bool is_wanted = true;
    ~Barrier() {
      if (is_wanted) order_within(Pipe::V);
    }
  };

  static Shape shape_of(const Operand& operand, uint64_t rows, uint64_t columns, uint64_t pitch) {
    const uint32_t size = operand.bits / 8;
    return {columns * size, {rows, static_cast<int64_t>(pitch * size)}};
  }

  const char* call_;
  Barrier barrier_;  // It comes before the instruction here, so it runs after that has ended.
  Instruction instruction_;
};

}  // namespace ascend_sim::vector
