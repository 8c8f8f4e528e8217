// What the objects of the Matmul library ask of the runtime.
#pragma once

#include "matmul_config.h"
#include "tensor.h"

namespace ascend_sim::matmul {

struct Matrix {
  Operand operand;
  CubeFormat format = CubeFormat::ND;
  LayoutMode layout = LayoutMode::NONE;
  bool may_be_transposed = false;
  bool is_transposed = false;
};

enum Input { kLeft, kRight, kBias };

// All that the kernel has set. SetOrgShape and SetSingleShape change the sizes in `tiling`.
struct Object {
  bool is_client = false;  // It is used on a vector core, and sends its work to the cube core.
  const MatmulConfig* config = nullptr;
  Matrix inputs[3];
  Matrix result;

  bool has_tiling = false;
  TCubeTiling tiling;
  int32_t result_width = 0;  // The elements from one row of the result to the next. With 0 it is tiling.N.
  bool has_bias = false;
  bool has_scale = false;
  uint64_t scale = 0;
  Operand scales;  // One for each column, in place of `scale`.
  bool uses_hf32 = false;
  bool hf32_ties_to_zero = false;
  Address workspace;
  uint32_t number = 0;  // Of what the runtime keeps for this object, or 0 until it keeps something.
};

// Where a result goes, and whether a client waits for it.
struct Output {
  enum class Wait : uint8_t { Now, Later, Never };

  Operand operand;
  uint32_t count = 0;  // The elements of a LocalTensor.
  Wait wait = Wait::Now;
  uint8_t atomic = 0;
  bool is_sequential = false;
};

struct Batch {
  uint32_t counts[2];   // Of left and of right matrices.
  uint32_t strides[2];  // From one matrix to the next, or 0 if the layout says.
};

void connect(const void* system_workspace);
void start(Object& object, const TCubeTiling* tiling, const MatmulApiStaticTiling& fixed);
void set_original_shape(Object& object, int32_t m, int32_t n, int32_t left_k, int32_t right_k, int32_t result_width);
// `count` is the number of elements of a LocalTensor.
void set_input(Object& object, Input input, const Operand& operand, uint32_t count, bool is_transposed);

bool iterate(Object& object, bool adds_to_earlier, bool is_synchronous);
void take_tile(Object& object, const Output& output);
// Returns where an asynchronous Iterate has left its next tile.
Address take_tile_in_workspace(Object& object);
void iterate_all(Object& object, const Output& output, bool is_only_a_message);
void iterate_batch(Object& object, const Output& output, const Batch& batch);
void wait(Object& object, const char* call);
void end(Object& object);

}  // namespace ascend_sim::matmul
