// Element types, and conversions between memory and registers.
// Half floats live in registers as fp32 values that the half type represents exactly.
#pragma once

#include <cstdint>
#include <cstring>

#if !defined(__x86_64__) || !defined(__GLIBC__) || defined(__clang__)
#define ASCEND_VECTORISED
#elif __GNUC__ >= 12
#define ASCEND_VECTORISED __attribute__((target_clones("arch=x86-64-v4", "avx2", "default")))
#else
#define ASCEND_VECTORISED __attribute__((target_clones("avx2", "default")))
#endif

namespace ascend::sim {

enum class Kind { i8, i16, i32, i64, f16, bf16, f32, f64 };

inline bool is_half(Kind kind) { return kind == Kind::f16 || kind == Kind::bf16; }

inline int memory_size(Kind kind) {
  constexpr int sizes[] = {1, 2, 4, 8, 2, 2, 4, 8};
  return sizes[static_cast<int>(kind)];
}

inline int register_size(Kind kind) { return is_half(kind) ? 4 : memory_size(kind); }

template <class T>
inline T read_as(const void* address) {
  T value;
  std::memcpy(&value, address, sizeof value);
  return value;
}

template <class T>
inline void write_as(void* address, T value) {
  std::memcpy(address, &value, sizeof value);
}

// Widening and packing keep NaN payloads, so that bit casts through a half type are exact.
void to_registers(Kind kind, const char* memory, char* registers, int64_t count);
void to_memory(Kind kind, const char* registers, char* memory, int64_t count);

// Rounds fp32 values to the nearest value of a half type, ties to even.
void round_to_half(Kind kind, const uint32_t* values, uint32_t* rounded, int64_t count);

}  // namespace ascend::sim
