// The softmax of rows, and the merge, which is a softmax over parts.
#include "definition.h"
#include "tiling.h"

namespace conformance {
namespace {

ge::graphStatus InferSoftmaxShapes(gert::InferShapeContext* context) {
  const gert::Shape& x = *context->GetInputShape(0);
  if (x.GetDimNum() == 0) return Refuse(context, "x must have at least one axis");
  *context->GetOutputShape(0) = x;
  *context->GetOutputShape(1) = WithLastAxes(x, x.GetDimNum() - 1, {1});
  return ge::GRAPH_SUCCESS;
}

ge::graphStatus TileSoftmax(gert::TilingContext* context) {
  const gert::Shape& x = InputShape(context, 0);
  const int64_t size = x.GetShapeSize();
  if (x.GetDimNum() == 0 || size == 0) return Refuse(context, "x must have an axis, and must not be empty");
  const int64_t columns = x.GetDim(x.GetDimNum() - 1);
  const int64_t rows = size / columns;
  if (columns > kLongestRow) return Refuse(context, "a row of x may have at most 2^29 elements");
  if (!HasSizes(context, {size}, {size, rows})) return Refuse(context, "out and lse must fit x");

  const MatrixTiling tiling = CutIntoTiles(context, rows, columns);
  return Launch(context, tiling, VectorCoresFor(context, DivideUp(rows, tiling.tile_rows)));
}

ge::graphStatus InferMergeShapes(gert::InferShapeContext* context) {
  const gert::Shape& outs = *context->GetInputShape(0);
  if (outs.GetDimNum() != 4) return Refuse(context, "outs must be [P, T, H, D]");
  *context->GetOutputShape(0) = gert::Shape({outs.GetDim(1), outs.GetDim(2), outs.GetDim(3)});
  *context->GetOutputShape(1) = gert::Shape({outs.GetDim(1), outs.GetDim(2)});
  return ge::GRAPH_SUCCESS;
}

ge::graphStatus TileMerge(gert::TilingContext* context) {
  const gert::Shape& outs = InputShape(context, 0);
  if (outs.GetDimNum() != 4 || outs.GetShapeSize() == 0) {
    return Refuse(context, "outs must be [P, T, H, D], and must not be empty");
  }
  const int64_t parts = outs.GetDim(0);
  const int64_t rows = outs.GetDim(1) * outs.GetDim(2);
  const int64_t columns = outs.GetDim(3);
  if (columns > kLongestRow) return Refuse(context, "the head size of outs may be at most 2^29");
  if (!HasSizes(context, {outs.GetShapeSize(), parts * rows}, {rows * columns, rows})) {
    return Refuse(context, "lses, out and lse must fit outs");
  }

  const MergeTiling tiling = {CutIntoTiles(context, rows, columns), parts};
  return Launch(context, tiling, VectorCoresFor(context, CountTiles(tiling.matrix)));
}

}  // namespace
}  // namespace conformance

namespace ops {

class ConformanceSoftmaxLse : public conformance::Definition {
 public:
  explicit ConformanceSoftmaxLse(const char* name) : Definition(name, conformance::TileSoftmax) {
    const conformance::Types any = {ge::DT_FLOAT16, ge::DT_BF16, ge::DT_FLOAT};
    const conformance::Types floats(any.size(), ge::DT_FLOAT);
    AddInput("x", any);
    AddOutput("out", any);
    AddOutput("lse", floats);
    SetInferShape(conformance::InferSoftmaxShapes).SetInferDataType(conformance::InferTypes);
  }
};
OP_ADD(ConformanceSoftmaxLse);

class ConformanceMergeAttention : public conformance::Definition {
 public:
  explicit ConformanceMergeAttention(const char* name) : Definition(name, conformance::TileMerge) {
    const conformance::Types any = {ge::DT_FLOAT16, ge::DT_BF16, ge::DT_FLOAT};
    const conformance::Types floats(any.size(), ge::DT_FLOAT);
    AddInput("outs", any);
    AddInput("lses", floats);
    AddOutput("out", any);
    AddOutput("lse", floats);
    SetInferShape(conformance::InferMergeShapes).SetInferDataType(conformance::InferTypes);
  }
};
OP_ADD(ConformanceMergeAttention);

}  // namespace ops
