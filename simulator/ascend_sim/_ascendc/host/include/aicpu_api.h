// What a kernel for the AI CPU can call. Such a kernel runs as ordinary host code.
#pragma once

#include <atomic>
#include <cstdint>

namespace AscendC {

// Completes the stores before it.
inline void DataStoreBarrier() { std::atomic_thread_fence(std::memory_order_seq_cst); }

}  // namespace AscendC
