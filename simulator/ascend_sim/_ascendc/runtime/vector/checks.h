// Checks of a call's arguments. Each ends the launch when it fails, because the call then has no meaning.
#pragma once

#include <initializer_list>

#include "ascendc/tensor.h"
#include "bytes.h"

namespace ascend_sim::vector {

constexpr uint32_t kBlockBytes = 32;
constexpr uint32_t kRepeatBytes = 256;
constexpr uint32_t kMostRepeats = 255;

// A set of types, with one bit for each.
using Types = uint32_t;

constexpr Types types(std::initializer_list<Type> members) {
  Types set = 0;
  for (Type member : members) set |= 1u << static_cast<int>(member);
  return set;
}

constexpr Types kFloats = types({Type::Half, Type::Float});
constexpr Types kSigned = kFloats | types({Type::Int16, Type::Int32});
constexpr Types kTwoByteTypes = types({Type::Int16, Type::UInt16, Type::Half, Type::BFloat16});
constexpr Types kTwoOrFourByteTypes = kTwoByteTypes | types({Type::Int32, Type::UInt32, Type::Float});
constexpr Types kUpToFourByteTypes = kTwoOrFourByteTypes | types({Type::Int8, Type::UInt8});

// `role` names an operand, as in "destination". `parameter` is a phrase, as in "number of repeats".
void require_type(const char* call, Type type, Types allowed);
void require_in_range(const char* call, const char* parameter, int64_t value, int64_t lowest, int64_t highest);
void require_aligned(const char* call, const char* role, const Address& address, uint32_t alignment);
void require_in_ub(const char* call, const char* role, const Address& address, uint32_t alignment = kBlockBytes);

// Reports two ranges of UB that share a byte. The kernel goes on.
void forbid_overlap(const char* call, const Address& dst, uint64_t dst_size, const Address& src, uint64_t src_size);

constexpr uint64_t divide_up(uint64_t dividend, uint64_t divisor) { return (dividend + divisor - 1) / divisor; }
constexpr uint64_t whole_blocks(uint64_t bytes) { return divide_up(bytes, kBlockBytes) * kBlockBytes; }

}  // namespace ascend_sim::vector
