// The functions that the compiler calls in instrumented code: before each access of memory and each comparison of
// integers, and in each basic block. Outside a kernel they do nothing.
#include <cstring>

#include "state.h"

using namespace ascend_sim::machine;

namespace {

[[gnu::always_inline]] inline bool is_in_kernel() {
  return is_on_running_stack(reinterpret_cast<uint64_t>(__builtin_frame_address(0)));
}

[[gnu::always_inline]] inline bool is_checked(const void* pointer) {
  return __builtin_expect(!is_on_running_stack(reinterpret_cast<uint64_t>(pointer)), 0) && is_in_kernel();
}

[[gnu::always_inline]] inline void on_access(const void* pointer, uint64_t size, bool is_write) {
  if (!is_checked(pointer)) return;
  if (now.watches_steps) finish_raw_access();
  access_through_pointer(reinterpret_cast<uint64_t>(pointer), size, is_write);
}

// Says whether a number is the value of an unset variable of 32 or 64 bits, which may have been widened.
bool is_unset(uint64_t number) {
  const uint32_t high = number >> 32;
  return uint32_t(number) == kUnsetPattern && (high == 0 || high == kUnsetPattern || high == ~uint32_t{0});
}

[[gnu::always_inline]] inline void on_compared(uint64_t number) {
  if (__builtin_expect(!is_unset(number) && !now.watches_steps, 1) || !is_in_kernel()) return;
  trace(number);
  if (is_unset(number)) report_unset_variable();
}

[[gnu::noinline]] void on_unusual_step(uint32_t* reached) {
  finish_raw_access();
  trace(reinterpret_cast<uint64_t>(reached));
  if (!state().trial) *reached = 1;
  if (now.steps_left < 0) end_turn();
}

// Constructors of other libraries use this, perhaps before those of this one have run.
std::deque<AscendSimCoverage>& libraries() {
  static std::deque<AscendSimCoverage> loaded;
  return loaded;
}

}  // namespace

extern "C" {

#define ASCEND_SIM_HOOKS(size)                                                         \
  void __tsan_read##size(void* pointer) { on_access(pointer, size, false); }           \
  void __tsan_write##size(void* pointer) { on_access(pointer, size, true); }           \
  void __tsan_unaligned_read##size(void* pointer) { on_access(pointer, size, false); } \
  void __tsan_unaligned_write##size(void* pointer) { on_access(pointer, size, true); }

ASCEND_SIM_HOOKS(1)
ASCEND_SIM_HOOKS(2)
ASCEND_SIM_HOOKS(4)
ASCEND_SIM_HOOKS(8)
ASCEND_SIM_HOOKS(16)

void* __tsan_memmove(void* target, const void* source, size_t size) {
  on_access(source, size, false);
  // This is one access with the read, so that must not be finished yet.
  if (is_checked(target)) access_through_pointer(reinterpret_cast<uint64_t>(target), size, true);
  return memmove(target, source, size);
}

void* __tsan_memcpy(void* target, const void* source, size_t size) { return __tsan_memmove(target, source, size); }

void* __tsan_memset(void* target, int value, size_t size) {
  on_access(target, size, true);
  return memset(target, value, size);
}

void __tsan_init() {}
void __tsan_func_entry(void*) {}
void __tsan_func_exit() {}
void __tsan_vptr_read(void**) {}
void __tsan_vptr_update(void**, void*) {}

void __sanitizer_cov_trace_pc_guard(uint32_t* reached) {
  if (!is_in_kernel()) return;
  if (__builtin_expect(--now.steps_left < 0 || now.watches_steps, 0)) return on_unusual_step(reached);
  *reached = 1;
}

#define ASCEND_SIM_COMPARISON_HOOKS(size, Number)                   \
  void __sanitizer_cov_trace_cmp##size(Number left, Number right) { \
    on_compared(left);                                              \
    on_compared(right);                                             \
  }                                                                 \
  void __sanitizer_cov_trace_const_cmp##size(Number, Number variable) { on_compared(variable); }

ASCEND_SIM_COMPARISON_HOOKS(1, uint8_t)
ASCEND_SIM_COMPARISON_HOOKS(2, uint16_t)
ASCEND_SIM_COMPARISON_HOOKS(4, uint32_t)
ASCEND_SIM_COMPARISON_HOOKS(8, uint64_t)

void __sanitizer_cov_trace_switch(uint64_t number, uint64_t*) { on_compared(number); }

// The compiler calls these two in turn for a library, perhaps more than once.
void __sanitizer_cov_trace_pc_guard_init(uint32_t* begin, uint32_t* end) {
  if (libraries().empty() || libraries().back().reached != begin)
    libraries().push_back({nullptr, begin, uint64_t(end - begin)});
}

void __sanitizer_cov_pcs_init(const uint64_t* begin, const uint64_t*) { libraries().back().table = begin; }

const AscendSimCoverage* ascend_sim_coverage(uint64_t index) {
  return index < libraries().size() ? &libraries()[index] : nullptr;
}

}  // extern "C"
