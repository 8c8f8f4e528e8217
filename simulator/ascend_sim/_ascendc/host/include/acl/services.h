// What the simulator does for host code. These are defined in bridge.cpp.
#pragma once

#include <stddef.h>
#include <stdint.h>

extern "C" {
// Global memory, which starts as never written. To free an address that was not allocated gives false.
void* ascend_sim_allocate(size_t bytes);
bool ascend_sim_free(void* address);

// Says that the host waits for the device in `call`, which is a fault while a graph is being captured.
void ascend_sim_wait(const char* call);
// Copies now, or at each replay of the graph that is being captured.
void ascend_sim_copy(void* target, const void* source, size_t bytes, bool is_from_host);

// Does one step of an aclnn call. See host/aclnn.cpp.
const int64_t* ascend_sim_aclnn_step(const char* step);
// Returns why aclnn calls have failed since the last time that this was asked.
const char* ascend_sim_recent_error();

bool ascend_sim_is_capturing();
// Graphs. Each of these gives false or null if it is called out of turn, or with an unknown graph.
bool ascend_sim_begin_capture();
void* ascend_sim_end_capture();
bool ascend_sim_replay(void* graph);
bool ascend_sim_destroy_graph(void* graph);

uint32_t ascend_sim_cube_cores();
const char* ascend_sim_soc_name();
}
