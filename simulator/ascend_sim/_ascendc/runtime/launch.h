// The C interface through which a kernel is launched on the checked machine.
//
// Kernels are compiled once for each kind of core, with the flags in compiling/kernels.py. Those make the compiler call
// hooks before each access of memory, each comparison and each basic block. The runtime is one shared library,
// optimised, with -fno-omit-frame-pointer and no sanitizer. It has those hooks, in machine/hooks.cpp.
#pragma once

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

// What a region of global memory is for. This decides whether undefined bytes may be left in it.
enum {
  ASCEND_SIM_ROLE_UNKNOWN = 0,    // It counts as a workspace if the kernel reads back what it wrote there.
  ASCEND_SIM_ROLE_WORKSPACE = 1,  // Undefined bytes that the kernel leaves in it are no finding.
};

// Memory that the kernel may use. Regions do not overlap. A region costs nothing until it is touched.
typedef struct {
  void* begin;
  uint64_t size;
  const char* name;  // For messages, such as "x" or "argument 3".
  uint32_t role;
  // Aligned elements of `poison_size` bytes (2 or 4) that equal `poison` were never written; 0 means none.
  // Undefined bytes that the kernel leaves in the region are set to this poison when the launch ends.
  uint32_t poison_size;
  uint64_t poison;
  uint32_t written;  // In the outcome, 1 if the kernel wrote to the region.
} AscendSimRegion;

typedef struct {
  uint32_t blocks;
  // The cores of one block: (0, 1) for a vector kernel, (1, 0) for a cube kernel, (1, 2) or (1, 1) for a mixed one.
  uint32_t cubes_per_block, vectors_per_block;
  uint32_t auto_sync;
  void (*cube_entry)(void* arguments);
  void (*vector_entry)(void* arguments);
  void* arguments;  // Each core gets its own copy of these bytes.
  uint64_t arguments_size;
  AscendSimRegion* regions;
  uint64_t region_count;
  uint32_t cube_cores;     // Of the chip, which has twice as many vector cores.
  void* system_workspace;  // What GetSysWorkSpacePtr returns at first. It may be null.
  uint64_t step_budget;    // How many basic blocks one core may run before that is a hang; 0 means the default.
  // If not null, this is asked about an address that lies in no region, as one from a table of pointers does.
  // It fills in `region` and returns 1, or returns 0. It runs on the caller's own stack.
  int (*find_region)(uint64_t address, AscendSimRegion* region);
} AscendSimLaunch;

// Return addresses, innermost first. They include frames of the runtime and of our headers.
// Subtract 1 from each before looking up its line.
typedef struct {
  const uint64_t* addresses;
  uint64_t length;
} AscendSimChain;

typedef struct {
  // "out-of-bounds", "undefined-value", "race", "on-chip-overflow", "pipe-race", "deadlock", "unpaired-flag",
  // "misaligned-access", "bad-parameter", "queue-misuse", "shared-cache-line", "assertion", "crash",
  // "endless-loop", or "unsupported", whose message is only the name of what is missing.
  const char* kind;
  const char* message;  // "{1}", "{2}" and so on stand for the lines of chains[1], chains[2] and so on.
  const char* core;     // Such as "vector core 1 of block 3".
  uint32_t block;
  int32_t region;                // The index of the region that it is about, or -1.
  uint64_t offset;               // The first byte in that region.
  const AscendSimChain* chains;  // chains[0] is where it happened.
  uint64_t chain_count;
} AscendSimFinding;

typedef struct {
  const AscendSimFinding* findings;
  uint64_t finding_count;
  const char* printed;             // What the kernel gave to printf.
  uint64_t completed;              // 0 if a finding ended the launch early.
  const AscendSimRegion* regions;  // The launch's regions, and then those that find_region gave.
  uint64_t region_count;
} AscendSimOutcome;

// Runs a kernel to its end. Launches from several threads take turns.
// The outcome is valid until this thread's next launch.
const AscendSimOutcome* ascend_sim_launch(const AscendSimLaunch* launch);

// The basic blocks of one loaded library of kernels.
typedef struct {
  const uint64_t* table;  // Two numbers for each block: its address, and 1 if it starts a function.
  uint32_t* reached;      // For each block, 1 if a kernel ran it. The caller may clear these.
  uint64_t count;
} AscendSimCoverage;

// Returns the coverage of the index-th library that was loaded, or null if there are not that many.
const AscendSimCoverage* ascend_sim_coverage(uint64_t index);

#ifdef __cplusplus
}
#endif
