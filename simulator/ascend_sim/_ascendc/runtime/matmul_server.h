// The cube core, as the Matmul clients of a vector core see it.
//
// The vector core does the work itself, on a pipe that it does not otherwise have. That pipe starts a request after
// the core's earlier copies to GM, does requests in order, and can be waited for only through the library.
#pragma once

#include <memory>

#include "ascendc/runtime_calls.h"

namespace ascend_sim {

constexpr Pipe kServerPipe = Pipe::FIX;

// Sends a message. While this exists, instructions may run on kServerPipe, and the core's atomics are off.
class MatmulRequest {
 public:
  MatmulRequest();
  ~MatmulRequest();

  // Returns a number that stands for all the work that has been requested so far.
  static uint32_t ticket();
  static void wait_for(uint32_t ticket);

 private:
  AtomicKind atomic_kind_;
  int atomic_type_;  // A Type, or -1.
};

}  // namespace ascend_sim
