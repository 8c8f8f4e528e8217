// The core's number and settings, the workspace, atomic copies, the data cache, and printing.
#pragma once

#include "masks.h"
#include "runtime_calls.h"
#include "tensor.h"

// The compiler's intrinsics.

enum cache_line_t { SINGLE_CACHE_LINE, ENTIRE_DATA_CACHE };
enum mem_dsb_t { DSB_ALL, DSB_DDR, DSB_UB, DSB_SEQ };
enum dcci_dst_t { CACHELINE_ALL, CACHELINE_UB, CACHELINE_OUT, CACHELINE_ATOMIC };

inline int64_t get_block_idx() { return ascend_sim::block_of_core(); }
inline int64_t get_block_num() { return ascend_sim::block_count(); }
inline int64_t get_subblockid() { return ascend_sim::sub_block_index(); }
inline int64_t get_subblockdim() { return ascend_sim::sub_block_count(); }
inline void set_atomic_none() { ascend_sim::set_atomic_kind(ascend_sim::AtomicKind::None); }
inline void set_atomic_add() { ascend_sim::set_atomic_kind(ascend_sim::AtomicKind::Add); }
inline void set_atomic_max() { ascend_sim::set_atomic_kind(ascend_sim::AtomicKind::Max); }
inline void set_atomic_min() { ascend_sim::set_atomic_kind(ascend_sim::AtomicKind::Min); }
inline void set_atomic_f32() { ascend_sim::set_atomic_type(ascend_sim::Type::Float); }
inline void set_atomic_f16() { ascend_sim::set_atomic_type(ascend_sim::Type::Half); }
inline void set_atomic_bf16() { ascend_sim::set_atomic_type(ascend_sim::Type::BFloat16); }
inline void set_atomic_s32() { ascend_sim::set_atomic_type(ascend_sim::Type::Int32); }
inline void set_atomic_s16() { ascend_sim::set_atomic_type(ascend_sim::Type::Int16); }
inline void set_atomic_s8() { ascend_sim::set_atomic_type(ascend_sim::Type::Int8); }
[[noreturn]] inline void trap() { ascend_sim::stop(ascend_sim::Fault::Assertion, "The kernel calls Trap."); }

// Waits for the scalar unit's own accesses. Those of UB are then complete for every pipe.
inline void dsb(mem_dsb_t memory) {
  if (memory == DSB_ALL || memory == DSB_DDR) ascend_sim::complete_scalar_writes_to_gm();
  if (memory == DSB_ALL || memory == DSB_UB) ascend_sim::order_pipes(ascend_sim::Pipe::S, ascend_sim::Pipe::S);
}

inline void dcci(const volatile void* pointer, uint64_t lines, uint64_t memory = CACHELINE_OUT) {
  if (memory != CACHELINE_UB)
    ascend_sim::flush_data_cache(reinterpret_cast<uint64_t>(pointer), lines == ENTIRE_DATA_CACHE);
}

namespace ascend_sim {

// A built-in variable of the vendor's compiler, whose value depends on the core.
template <int64_t (*read)()>
struct CoreVariable {
  operator int64_t() const { return read(); }
};

template <class Value>
Printable printable(Value value) {
  if constexpr (std::is_convertible_v<Value, const char*>) {
    return {0, 0, value};
  } else if constexpr (std::is_pointer_v<Value>) {
    return {reinterpret_cast<int64_t>(value)};
  } else if constexpr (std::is_enum_v<Value>) {
    return printable(static_cast<int64_t>(value));
  } else {
    return {static_cast<int64_t>(value), static_cast<double>(value)};
  }
}

template <class... Values>
void check_assertion(bool holds, const char* condition, const char* pattern = "", Values... values) {
  if (holds) return;
  const Printable printables[] = {printable(values)..., {}};
  fail_assertion(condition, pattern, printables, sizeof...(values));
}

}  // namespace ascend_sim

inline constexpr ascend_sim::CoreVariable<ascend_sim::block_of_core> block_idx;
inline constexpr ascend_sim::CoreVariable<ascend_sim::block_count> block_num;

#define ascendc_assert(condition, ...) \
  ::ascend_sim::check_assertion(static_cast<bool>(condition), #condition, ##__VA_ARGS__)

// Host code keeps the assert of its own library.
#ifdef __CCE_AICORE__
#undef assert
#define assert(...) ascendc_assert(__VA_ARGS__)
#endif

// These do something only in the vendor's build for debugging on a CPU.
#ifndef ASSERT
#define ASSERT(...)
#endif
#define ASCENDC_ASSERT(...)
#define ASCENDC_DEBUG_ASSERT(...)
#define KERNEL_LOG(...)

#ifndef TILING_KEY_IS
#ifdef TILING_KEY_VAR
#define TILING_KEY_IS(key) (TILING_KEY_VAR == (key))
#else
#define TILING_KEY_IS(key) (0 == (key))
#endif
#endif

namespace AscendC {

constexpr uint32_t RESERVED_WORKSPACE = 16 << 20;

inline int64_t GetBlockIdx() { return ascend_sim::block_index(); }
inline int64_t GetBlockNum() { return ascend_sim::block_count(); }
inline int64_t GetSubBlockIdx() { return ascend_sim::sub_block_index(); }
inline int64_t GetSubBlockNum() { return ascend_sim::sub_block_count(); }
inline int64_t GetTaskRatio() { return ascend_sim::sub_block_count(); }
inline int64_t GetTaskRation() { return ascend_sim::sub_block_count(); }
inline int64_t GetSystemCycle() { return ascend_sim::system_cycle(); }
inline int64_t GetProgramCounter() { return reinterpret_cast<int64_t>(__builtin_return_address(0)); }
inline void GetArchVersion(uint32_t&) { ascend_sim::unsupported("GetArchVersion"); }
constexpr int16_t GetDataBlockSizeInBytes() { return 32; }

}  // namespace AscendC

inline uint8_t* GetSysWorkSpacePtr() { return ascend_sim::system_workspace(); }

namespace AscendC {

using ::GetSysWorkSpacePtr;

inline void SetSysWorkspaceForce(uint8_t* workspace) { ascend_sim::set_system_workspace(workspace); }

inline void SetSysWorkspace(uint8_t* workspace) {
  if (GetSysWorkSpacePtr() == nullptr) SetSysWorkspaceForce(workspace);
}

// The user's part follows the system's. If the launch has set the system's workspace, the argument is not used.
inline uint8_t* GetUserWorkspace(uint8_t* workspace) {
  return (GetSysWorkSpacePtr() != nullptr ? GetSysWorkSpacePtr() : workspace) + RESERVED_WORKSPACE;
}

// Atomic copies.

template <class T>
void SetAtomicType() {
  ascend_sim::set_atomic_type(ascend_sim::kTypeOf<T>);
}

template <class T>
void SetAtomicAdd() {
  SetAtomicType<T>();
  set_atomic_add();
}

template <class T>
void SetAtomicMax() {
  SetAtomicType<T>();
  set_atomic_max();
}

template <class T>
void SetAtomicMin() {
  SetAtomicType<T>();
  set_atomic_min();
}

inline void SetAtomicNone() { set_atomic_none(); }
inline void DisableDmaAtomic() { set_atomic_none(); }

// The data cache.

enum class CacheLine : uint64_t { SINGLE_CACHE_LINE, ENTIRE_DATA_CACHE };
enum class DcciDst : uint64_t { CACHELINE_ALL, CACHELINE_UB, CACHELINE_OUT, CACHELINE_ATOMIC };

template <class T, CacheLine lines, DcciDst memory = DcciDst::CACHELINE_OUT>
void DataCacheCleanAndInvalid(const GlobalTensor<T>& tensor) {
  dcci(tensor.GetPhyAddr(), static_cast<uint64_t>(lines), static_cast<uint64_t>(memory));
}

template <class T, CacheLine lines, DcciDst memory>
void DataCacheCleanAndInvalid(const LocalTensor<T>&) {
  dcci(nullptr, static_cast<uint64_t>(lines), static_cast<uint64_t>(memory));
}

template <class T>
T ReadGmByPassDCache(const T* pointer) {
  T value;
  ascend_sim::read_past_cache(pointer, &value, sizeof(value));
  return value;
}

template <class T>
void WriteGmByPassDCache(T* pointer, T value) {
  ascend_sim::write_past_cache(pointer, &value, sizeof(value));
}

// These change only the speed, or serve a profiler.
template <class Offset>
void DataCachePreload(const GlobalTensor<uint64_t>&, Offset) {}
inline void ICachePreLoad(int64_t) {}
inline int64_t GetICachePreloadStatus() { return 0; }
inline void MetricsProfStart() {}
inline void MetricsProfStop() {}
inline void PrintTimeStamp(uint32_t) {}

// Printing.

template <class... Values>
void printf(const char* pattern, Values... values) {
  const ascend_sim::Printable printables[] = {ascend_sim::printable(values)..., {}};
  ascend_sim::print(pattern, printables, sizeof...(values));
}

template <class... Values>
void PRINTF(const char* pattern, Values... values) {
  AscendC::printf(pattern, values...);
}

[[noreturn]] inline void Trap() { trap(); }

// Puts the core's atomic mode and its mask into their first state.
inline void InitSocState() {
  set_atomic_none();
  SetMaskNorm();
  ResetMask();
}

}  // namespace AscendC
