// Flash attention in the layout BNSD. Query i sees the keys from i + first_diagonal to i + last_diagonal.
#include "definition.h"
#include "tiling.h"

namespace conformance {
namespace {

// A copy into L1 holds the distance between two rows in 16 bits.
constexpr int64_t kMostKeyColumns = 65535;

ge::graphStatus InferAttentionShapes(gert::InferShapeContext* context) {
  const gert::Shape& q = *context->GetInputShape(0);
  const gert::Shape& v = *context->GetInputShape(2);
  if (q.GetDimNum() != 4 || v.GetDimNum() != 4) return Refuse(context, "q and v must be [B, N, S, D]");
  *context->GetOutputShape(0) = WithLastAxes(q, 3, {v.GetDim(3)});
  *context->GetOutputShape(1) = WithLastAxes(q, 3, {});
  return ge::GRAPH_SUCCESS;
}

// Gives what is wrong with the shapes, or null.
const char* ProblemWith(const gert::Shape& q, const gert::Shape& k, const gert::Shape& v) {
  for (const gert::Shape* shape : {&q, &k, &v}) {
    if (shape->GetDimNum() != 4 || shape->GetShapeSize() == 0) return "q, k and v must be [B, N, S, D], and not empty";
  }
  if (q.GetDim(0) != k.GetDim(0) || q.GetDim(3) != k.GetDim(3)) return "q and k must have one batch and one head size";
  if (q.GetDim(1) % k.GetDim(1) != 0) return "the heads of q must be a multiple of those of k";
  for (size_t axis = 0; axis < 3; ++axis) {
    if (k.GetDim(axis) != v.GetDim(axis)) return "k and v may differ only in their head size";
  }
  if (k.GetDim(3) > kMostKeyColumns) return "the head size of q and k may be at most 65,535";
  if (v.GetDim(3) > kMostValueColumns) return "the head size of v may be at most 512";
  return nullptr;
}

// A diagonal outside the scores acts like the nearest one that is. So no position overflows in the kernel.
int64_t Diagonal(const gert::TilingContext* context, size_t attribute, const AttentionTiling& tiling) {
  const int64_t diagonal = *context->GetAttrs()->GetAttrPointer<int64_t>(attribute);
  return std::min(std::max(diagonal, -tiling.queries), tiling.keys);
}

ge::graphStatus TileAttention(gert::TilingContext* context) {
  const gert::Shape& q = InputShape(context, 0);
  const gert::Shape& k = InputShape(context, 1);
  const gert::Shape& v = InputShape(context, 2);
  if (const char* problem = ProblemWith(q, k, v)) return Refuse(context, problem);

  AttentionTiling tiling = {};
  tiling.kv_heads = k.GetDim(0) * k.GetDim(1);
  tiling.queries = q.GetDim(2);
  tiling.keys = k.GetDim(2);
  // The heads that share their keys also share tiles. That fills the tiles when there are few queries.
  tiling.rows = q.GetDim(1) / k.GetDim(1) * tiling.queries;
  tiling.width = static_cast<int32_t>(q.GetDim(3));
  tiling.value_width = static_cast<int32_t>(v.GetDim(3));
  tiling.scale = *context->GetAttrs()->GetAttrPointer<float>(0);
  tiling.first_diagonal = Diagonal(context, 1, tiling);
  tiling.last_diagonal = Diagonal(context, 2, tiling);
  const int64_t all_rows = tiling.kv_heads * tiling.rows;
  if (!HasSizes(context, {}, {all_rows * tiling.value_width, all_rows})) {
    return Refuse(context, "out and lse must fit q and v");
  }

  const int64_t scores_in_tile = kQueryTileRows * kKeyTileRows;
  tiling.weights_offset = scores_in_tile * sizeof(float);
  tiling.sums_offset = tiling.weights_offset + scores_in_tile * sizeof(uint16_t);
  tiling.slot_bytes = tiling.sums_offset + kQueryTileRows * tiling.value_width * sizeof(float);
  const int64_t tasks = tiling.kv_heads * DivideUp(tiling.rows, kQueryTileRows);
  const int64_t blocks = std::min<int64_t>(tasks, Chip(context).GetCoreNumAic());
  return Launch(context, tiling, blocks, blocks * kStages * tiling.slot_bytes);
}

}  // namespace
}  // namespace conformance

namespace ops {

class ConformanceAttention : public conformance::Definition {
 public:
  explicit ConformanceAttention(const char* name) : Definition(name, conformance::TileAttention) {
    const conformance::Types halves = {ge::DT_FLOAT16, ge::DT_BF16};
    for (const char* input : {"q", "k", "v"}) AddInput(input, halves);
    Attr("scale").Float();
    Attr("first_diagonal").Int();
    Attr("last_diagonal").Int();
    AddOutput("out", halves);
    AddOutput("lse", {ge::DT_FLOAT, ge::DT_FLOAT});
    SetInferShape(conformance::InferAttentionShapes).SetInferDataType(conformance::InferTypes);
  }
};
OP_ADD(ConformanceAttention);

}  // namespace ops
