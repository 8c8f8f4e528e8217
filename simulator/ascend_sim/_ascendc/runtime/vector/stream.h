// An operand of a vector instruction, which is read or written one repeat at a time.
#pragma once

#include "numbers.h"
#include "plan.h"
#include "undefined.h"

namespace ascend_sim::vector {

// The elements of one repeat, side by side.
struct Register {
  alignas(64) uint8_t data[kRepeatBytes];
  alignas(64) uint8_t undefined[kRepeatBytes];

  Bytes bytes() { return {data, undefined}; }
};

// The elements of one repeat as numbers, with the reasons for which each is undefined.
template <class Number>
struct Values {
  alignas(64) Number value[kMostLanes];
  alignas(64) uint8_t undefined[kMostLanes];
};

// The bytes of UB that an operand covers. Strides are in bytes.
struct Footprint {
  uint64_t start = 0;
  uint64_t block_stride = kBlockBytes;
  uint64_t repeat_stride = kRepeatBytes;
  uint32_t usual[8] = {};  // For each block, one bit for each byte.
  uint32_t last[8] = {};

  void cover(const Lanes& usual_lanes, const Lanes& last_lanes, uint32_t element_bits);
};

enum class Access : uint8_t { Read, Write };

class Stream {
 public:
  // Checks the operand and its strides, and tells the machine about it. `role` is like "first source".
  Stream(Instruction& instruction, Access access, const char* role, const Operand& operand, const Stride& stride,
         const Plan& plan);

  const Footprint& footprint() const { return footprint_; }

  // Loading also fills the lanes in gaps of the mask. Storing leaves those alone.
  void load(uint64_t repeat, Register& elements) const;
  void load(uint64_t repeat, Values<float>& values) const;
  void load(uint64_t repeat, Values<int64_t>& values) const;
  void store(uint64_t repeat, Register& elements) const;
  void store(uint64_t repeat, const Values<float>& values) const;
  void store(uint64_t repeat, const Values<int64_t>& values) const;  // Keeps the low bits.

 private:
  Bytes start_of(uint64_t repeat) const;

  const Plan& plan_;
  Type type_;
  uint32_t bits_;
  Footprint footprint_;
  Bytes first_repeat_ = {};
  Bytes last_repeat_ = {};
};

// These convert between the records of bytes and those of whole elements.
void gather_reasons(uint8_t* of_lanes, const uint8_t* of_bytes, uint32_t element_bits, uint32_t lanes);
void spread_reasons(uint8_t* of_bytes, const uint8_t* of_lanes, uint32_t element_bits, uint32_t lanes);

// How a destination may overlap a source. No repeat may ever read what an earlier one wrote.
enum class Overlap : uint8_t {
  Any,        // In one repeat, they may overlap in any way. This is for elements of different sizes.
  Exact,      // In one repeat, they must be the same or be apart.
  ExactCopy,  // The same, and writing an element onto itself changes nothing.
};

void check_overlap(const Plan& plan, const Footprint& dst, const Footprint& src, Overlap rule);

}  // namespace ascend_sim::vector
