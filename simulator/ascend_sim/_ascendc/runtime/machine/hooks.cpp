// The functions that the compiler calls in instrumented code: before each access of memory, and in each basic block.
// Host code may be instrumented too. It runs on another stack, and is left alone.
#include <cstring>

#include "state.h"

using namespace ascend_sim::machine;

namespace {

[[gnu::always_inline]] inline bool is_in_kernel() {
  return is_on_running_stack(reinterpret_cast<uint64_t>(__builtin_frame_address(0)));
}

[[gnu::always_inline]] inline void on_access(const void* pointer, uint64_t size, bool is_write) {
  const uint64_t address = reinterpret_cast<uint64_t>(pointer);
  if (__builtin_expect(is_on_running_stack(address), 1) || !is_in_kernel()) return;
  access_through_pointer(address, size, is_write);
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
  on_access(target, size, true);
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
  *reached = 1;
  if (__builtin_expect(--now.steps_left < 0, 0)) end_turn();
}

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
