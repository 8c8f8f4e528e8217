// The native module `ascend_sim._core`. Its parts are headers, since each file that includes pybind11 is slow to build.
#include "bind_allocation.h"
#include "bind_block_math.h"
#include "bind_elements.h"
#include "bind_memory.h"

PYBIND11_MODULE(_core, module) {
  ascend::sim::bind_elements(module);
  ascend::sim::bind_block_math(module);
  ascend::sim::bind_allocation(module);
  ascend::sim::bind_memory(module);
}
