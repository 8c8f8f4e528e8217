// What the tiling functions of all operators share.
#pragma once

#include <algorithm>
#include <cstdio>
#include <vector>

#include "../op_kernel/tiling_data.h"
#include "register/op_def_registry.h"
#include "tiling/platform/platform_ascendc.h"

namespace conformance {

// A copy holds the gap between two rows in 32 bits, as a number of bytes.
constexpr int64_t kLongestRow = int64_t{1} << 29;
// With fewer rows in a tile, a core would spend its time on issuing instructions.
constexpr int64_t kFewestTileRows = 8;

inline int64_t DivideUp(int64_t dividend, int64_t divisor) { return (dividend + divisor - 1) / divisor; }
inline int64_t RoundUp(int64_t number, int64_t step) { return DivideUp(number, step) * step; }

template <class Context>
ge::graphStatus Refuse(const Context* context, const char* reason) {
  std::fprintf(stderr, "%s: %s\n", context->GetNodeType(), reason);
  return ge::GRAPH_FAILED;
}

// Gives the shape of a required input. The optional ones come after those.
inline const gert::Shape& InputShape(const gert::TilingContext* context, size_t input) {
  return context->GetInputShape(input)->GetOriginShape();
}

inline bool HasInput(const gert::TilingContext* context, size_t input) {
  return context->GetOptionalInputShape(input) != nullptr;
}

// Says whether an optional input is absent, or has so many elements.
inline bool MayHaveSize(const gert::TilingContext* context, size_t input, int64_t size) {
  return !HasInput(context, input) || context->GetOptionalInputShape(input)->GetOriginShape().GetShapeSize() == size;
}

// Says whether the required tensors have so many elements, so that the kernel stays inside them.
inline bool HasSizes(const gert::TilingContext* context, const std::vector<int64_t>& inputs,
                     const std::vector<int64_t>& outputs) {
  for (size_t input = 0; input < inputs.size(); ++input) {
    if (InputShape(context, input).GetShapeSize() != inputs[input]) return false;
  }
  for (size_t output = 0; output < outputs.size(); ++output) {
    if (context->GetOutputShape(output)->GetOriginShape().GetShapeSize() != outputs[output]) return false;
  }
  return true;
}

inline platform_ascendc::PlatformAscendC Chip(const gert::TilingContext* context) {
  return platform_ascendc::PlatformAscendC(context->GetPlatformInfo());
}

// Chooses how many rows a tile has: at most `most`, and fewer if that gives more of the vector cores some work.
inline int32_t RowsInTile(const gert::TilingContext* context, int64_t rows, int64_t most) {
  const int64_t share = DivideUp(rows, Chip(context).GetCoreNumAiv());
  return static_cast<int32_t>(std::min({std::max(share, kFewestTileRows), most, rows}));
}

// Cuts a matrix of floats into tiles that fit into UB.
inline MatrixTiling CutIntoTiles(const gert::TilingContext* context, int64_t rows, int64_t columns) {
  MatrixTiling matrix;
  matrix.rows = rows;
  matrix.columns = columns;
  matrix.tile_columns = static_cast<int32_t>(std::min<int64_t>(columns, kMostTileColumns));
  const int64_t fitting = kTileElements / RoundUp(matrix.tile_columns, kRowAlignment);
  matrix.tile_rows = RowsInTile(context, rows, std::min<int64_t>(fitting, kMostTileRows));
  return matrix;
}

inline int64_t CountTiles(const MatrixTiling& matrix) {
  return DivideUp(matrix.rows, matrix.tile_rows) * DivideUp(matrix.columns, matrix.tile_columns);
}

inline int64_t VectorCoresFor(const gert::TilingContext* context, int64_t tasks) {
  return std::min<int64_t>(tasks, Chip(context).GetCoreNumAiv());
}

// Hands the result of a tiling to CANN. A kernel's own workspace lies after the one that the system keeps.
template <class Tiling>
ge::graphStatus Launch(gert::TilingContext* context, const Tiling& tiling, int64_t blocks, int64_t workspace = 0) {
  *context->GetTilingData<Tiling>() = tiling;
  context->SetBlockDim(static_cast<uint32_t>(blocks));
  context->GetWorkspaceSizes(1)[0] = workspace == 0 ? 0 : Chip(context).GetLibApiWorkSpaceSize() + workspace;
  return ge::GRAPH_SUCCESS;
}

}  // namespace conformance
