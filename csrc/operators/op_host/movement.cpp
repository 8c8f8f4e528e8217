// The operators that only move data. They take it as bytes, with a last axis for the bytes of an element.
// So one binary serves every dtype. The caller must check the values of the indices and the lengths.
#include "definition.h"
#include "tiling.h"

namespace conformance {
namespace {

// One repeat of a vector instruction fills so many bytes.
constexpr int64_t kRepeatBytes = 256;

int64_t IntegerAttribute(const gert::TilingContext* context, size_t index) {
  return *context->GetAttrs()->GetAttrPointer<int64_t>(index);
}

bool IsElementSize(int64_t bytes) { return bytes == 1 || bytes == 2 || bytes == 4 || bytes == 8; }

RowCopyTiling TileRows(const gert::TilingContext* context, int64_t rows, int64_t columns, int64_t element_bytes,
                       int64_t column_stride) {
  RowCopyTiling copy;
  copy.element_bytes = static_cast<int32_t>(element_bytes);
  copy.column_stride = columns == 1 ? element_bytes : column_stride;
  // An element that is not next to its neighbours takes a whole block in UB.
  const int64_t bytes_in_ub = copy.column_stride == element_bytes ? element_bytes : kBlockBytes;
  const int64_t tile_columns = std::min(columns, kCopyTileBytes / bytes_in_ub);
  const int64_t row_bytes = RoundUp(tile_columns * bytes_in_ub, kBlockBytes);
  // A row that is cut fills a whole tile. The kernel relies on that.
  const int32_t tile_rows = RowsInTile(context, rows, kCopyTileBytes / row_bytes);
  copy.matrix = {rows, columns, tile_rows, static_cast<int32_t>(tile_columns)};
  copy.tile_bytes = static_cast<int32_t>(RoundUp(tile_rows * row_bytes, kRepeatBytes));
  return copy;
}

ge::graphStatus InferGatherShape(gert::InferShapeContext* context) {
  *context->GetOutputShape(0) = *context->GetInputShape(0);
  context->GetOutputShape(0)->SetDim(0, context->GetInputShape(1)->GetShapeSize());
  return ge::GRAPH_SUCCESS;
}

ge::graphStatus TileGather(gert::TilingContext* context) {
  const gert::Shape& table = InputShape(context, 0);
  if (table.GetDimNum() != 3 || !IsElementSize(table.GetDim(2))) {
    return Refuse(context, "table must be [R, C, E], with E = 1, 2, 4 or 8");
  }
  const int64_t rows = InputShape(context, 1).GetShapeSize();
  const int64_t size = rows * table.GetDim(1) * table.GetDim(2);
  if (size == 0 || !HasSizes(context, {}, {size})) return Refuse(context, "out must be [M, C, E], and not empty");

  GatherTiling tiling;
  tiling.row_stride = IntegerAttribute(context, 0);
  tiling.copy = TileRows(context, rows, table.GetDim(1), table.GetDim(2), IntegerAttribute(context, 1));
  tiling.default_bits = static_cast<uint64_t>(IntegerAttribute(context, 2));
  return Launch(context, tiling, VectorCoresFor(context, CountTiles(tiling.copy.matrix)));
}

ge::graphStatus InferReverseShape(gert::InferShapeContext* context) {
  *context->GetOutputShape(0) = *context->GetInputShape(0);
  return ge::GRAPH_SUCCESS;
}

ge::graphStatus TileReverse(gert::TilingContext* context) {
  const gert::Shape& values = InputShape(context, 0);
  const int64_t size = values.GetShapeSize();
  if (values.GetDimNum() != 4 || size == 0 || !IsElementSize(values.GetDim(3))) {
    return Refuse(context, "values must be [B, S, D, E] and not empty, with E = 1, 2, 4 or 8");
  }
  if (!HasSizes(context, {size, values.GetDim(0)}, {size})) return Refuse(context, "lengths and out must fit values");

  ReverseTiling tiling;
  tiling.steps = values.GetDim(1);
  tiling.sequence_stride = IntegerAttribute(context, 0);
  tiling.step_stride = IntegerAttribute(context, 1);
  const int64_t rows = values.GetDim(0) * tiling.steps;
  tiling.copy = TileRows(context, rows, values.GetDim(2), values.GetDim(3), IntegerAttribute(context, 2));
  return Launch(context, tiling, VectorCoresFor(context, CountTiles(tiling.copy.matrix)));
}

}  // namespace
}  // namespace conformance

namespace ops {

class ConformanceGather : public conformance::Definition {
 public:
  explicit ConformanceGather(const char* name) : Definition(name, conformance::TileGather) {
    AddStridedInput("table", {ge::DT_INT8});
    AddInput("indices", {ge::DT_INT64});
    Attr("row_stride").Int();
    Attr("column_stride").Int();
    Attr("default_bits").Int();
    AddOutput("out", {ge::DT_INT8});
    SetInferShape(conformance::InferGatherShape).SetInferDataType(conformance::InferTypes);
  }
};
OP_ADD(ConformanceGather);

class ConformanceReverseByLength : public conformance::Definition {
 public:
  explicit ConformanceReverseByLength(const char* name) : Definition(name, conformance::TileReverse) {
    AddStridedInput("values", {ge::DT_INT8});
    AddInput("lengths", {ge::DT_INT64});
    Attr("sequence_stride").Int();
    Attr("step_stride").Int();
    Attr("column_stride").Int();
    AddOutput("out", {ge::DT_INT8});
    SetInferShape(conformance::InferReverseShape).SetInferDataType(conformance::InferTypes);
  }
};
OP_ADD(ConformanceReverseByLength);

}  // namespace ops
