// The two passes of mHC. They take their tensors in the order of CANN's own operators.
#include "definition.h"
#include "tiling.h"

namespace conformance {
namespace {

constexpr size_t kForwardGamma = 4;
constexpr size_t kBackwardGamma = 10;
constexpr size_t kGradXPost = 11;
// This mode starts all blocks together, which blocks that wait for each other need.
constexpr uint32_t kBatchMode = 1;
constexpr const char* kWrongX = "x must be [..., n, D] and not empty, with n up to 8 and n * D up to 2^29";
constexpr const char* kWrongOthers = "the other tensors must fit x";

// The sizes that follow from x.
struct Sizes {
  size_t token_axes = 0;
  int64_t streams = 0;
  int64_t width = 0;
  int64_t token_width = 0;
  int64_t gates = 0;
  int64_t tokens = 0;

  explicit Sizes(const gert::Shape& x) {
    if (x.GetDimNum() < 3 || x.GetShapeSize() == 0) return;
    token_axes = x.GetDimNum() - 2;
    streams = x.GetDim(token_axes);
    width = x.GetDim(token_axes + 1);
    token_width = streams * width;
    gates = streams * (streams + 2);
    tokens = x.GetShapeSize() / token_width;
  }

  bool AreValid() const { return streams > 0 && streams <= kMostStreams && token_width <= kLongestRow; }
};

float FloatAttribute(const gert::TilingContext* context, size_t index) {
  return *context->GetAttrs()->GetAttrPointer<float>(index);
}

MhcTiling TileTokens(const gert::TilingContext* context, const Sizes& sizes) {
  MhcTiling tiling = {};
  tiling.tokens = sizes.tokens;
  tiling.width = sizes.width;
  tiling.streams = static_cast<int32_t>(sizes.streams);
  tiling.tile_rows = RowsInTile(context, sizes.tokens, kMhcTileRows);
  tiling.per_element = 1.0f / static_cast<float>(sizes.token_width);
  return tiling;
}

ge::graphStatus InferForwardShapes(gert::InferShapeContext* context) {
  const gert::Shape& x = *context->GetInputShape(0);
  const Sizes sizes(x);
  if (!sizes.AreValid()) return Refuse(context, kWrongX);
  const int64_t n = sizes.streams;
  const std::vector<std::vector<int64_t>> of_each_token = {{sizes.width}, {n}, {n, n}, {}, {sizes.gates}, {n}};
  for (size_t output = 0; output < of_each_token.size(); ++output) {
    *context->GetOutputShape(output) = WithLastAxes(x, sizes.token_axes, of_each_token[output]);
  }
  return ge::GRAPH_SUCCESS;
}

ge::graphStatus TileForward(gert::TilingContext* context) {
  const Sizes sizes(InputShape(context, 0));
  if (!sizes.AreValid()) return Refuse(context, kWrongX);
  const int64_t tokens = sizes.tokens;
  const int64_t streams = tokens * sizes.streams;
  const std::vector<int64_t> inputs = {tokens * sizes.token_width, sizes.gates * sizes.token_width, 3, sizes.gates};
  const std::vector<int64_t> outputs = {tokens * sizes.width, streams, streams * sizes.streams, tokens,
                                        tokens * sizes.gates, streams};
  if (!HasSizes(context, inputs, outputs) || !MayHaveSize(context, kForwardGamma, sizes.token_width)) {
    return Refuse(context, kWrongOthers);
  }

  MhcTiling tiling = TileTokens(context, sizes);
  tiling.norm_eps = FloatAttribute(context, 0);
  tiling.hc_eps = FloatAttribute(context, 1);
  tiling.has_gamma = HasInput(context, kForwardGamma);
  return Launch(context, tiling, VectorCoresFor(context, DivideUp(tokens, tiling.tile_rows)));
}

ge::graphStatus InferBackwardShapes(gert::InferShapeContext* context) {
  const Sizes sizes(*context->GetInputShape(0));
  if (!sizes.AreValid()) return Refuse(context, kWrongX);
  // x, phi and alpha come first, and so do their gradients.
  for (size_t index = 0; index < 3; ++index) *context->GetOutputShape(index) = *context->GetInputShape(index);
  *context->GetOutputShape(3) = gert::Shape({sizes.gates});
  *context->GetOutputShape(4) = gert::Shape({sizes.streams, sizes.width});
  return ge::GRAPH_SUCCESS;
}

bool FitsBackward(const gert::TilingContext* context, const Sizes& sizes) {
  const int64_t x = sizes.tokens * sizes.token_width;
  const int64_t phi = sizes.gates * sizes.token_width;
  const int64_t h_in = sizes.tokens * sizes.width;
  const int64_t h_pre = sizes.tokens * sizes.streams;
  const int64_t h_res = h_pre * sizes.streams;
  const int64_t h_mix = sizes.tokens * sizes.gates;
  return HasSizes(context, {x, phi, 3, h_in, h_pre, h_res, sizes.tokens, h_mix, h_pre, h_pre},
                  {x, phi, 3, sizes.gates, sizes.token_width}) &&
         MayHaveSize(context, kBackwardGamma, sizes.token_width) && MayHaveSize(context, kGradXPost, x);
}

ge::graphStatus TileBackward(gert::TilingContext* context) {
  const Sizes sizes(InputShape(context, 0));
  if (!sizes.AreValid()) return Refuse(context, kWrongX);
  if (!FitsBackward(context, sizes)) return Refuse(context, kWrongOthers);

  MhcTiling tiling = TileTokens(context, sizes);
  tiling.hc_eps = FloatAttribute(context, 0);
  tiling.has_gamma = HasInput(context, kBackwardGamma);
  tiling.has_grad_x_post = HasInput(context, kGradXPost);
  const int64_t token_tasks = DivideUp(sizes.tokens, tiling.tile_rows);
  const int64_t column_tasks = sizes.streams * DivideUp(sizes.width, kMhcTileColumns);
  // Between its phases, the kernel keeps two gradients of each gate, and one more number for each token.
  const int64_t workspace = sizes.tokens * (2 * sizes.gates + 1) * sizeof(float);
  context->SetScheduleMode(kBatchMode);
  return Launch(context, tiling, VectorCoresFor(context, std::max(token_tasks, column_tasks)), workspace);
}

Types Halves() { return {ge::DT_FLOAT16, ge::DT_BF16}; }
Types Floats() { return {ge::DT_FLOAT, ge::DT_FLOAT}; }

}  // namespace
}  // namespace conformance

namespace ops {

using conformance::Floats;
using conformance::Halves;

class ConformanceMhcPre : public conformance::Definition {
 public:
  explicit ConformanceMhcPre(const char* name) : Definition(name, conformance::TileForward) {
    AddInput("x", Halves());
    for (const char* input : {"phi", "alpha", "bias"}) AddInput(input, Floats());
    AddInput("gamma", Floats(), OPTIONAL);
    Attr("norm_eps").AttrType(OPTIONAL).Float(1e-6f);
    Attr("hc_eps").AttrType(OPTIONAL).Float(1e-6f);
    AddOutput("h_in", Halves());
    for (const char* output : {"h_post", "h_res", "inv_rms", "h_mix", "h_pre"}) AddOutput(output, Floats());
    SetInferShape(conformance::InferForwardShapes).SetInferDataType(conformance::InferTypes);
  }
};
OP_ADD(ConformanceMhcPre);

class ConformanceMhcPreBackward : public conformance::Definition {
 public:
  explicit ConformanceMhcPreBackward(const char* name) : Definition(name, conformance::TileBackward) {
    AddInput("x", Halves());
    AddInput("phi", Floats());
    AddInput("alpha", Floats());
    AddInput("grad_h_in", Halves());
    for (const char* input : {"grad_h_post", "grad_h_res", "inv_rms", "h_mix", "h_pre", "h_post"}) {
      AddInput(input, Floats());
    }
    AddInput("gamma", Floats(), OPTIONAL);
    AddInput("grad_x_post", Halves(), OPTIONAL);
    Attr("hc_eps").AttrType(OPTIONAL).Float(1e-6f);
    AddOutput("grad_x", Halves());
    for (const char* output : {"grad_phi", "grad_alpha", "grad_bias", "grad_gamma"}) AddOutput(output, Floats());
    SetInferShape(conformance::InferBackwardShapes).SetInferDataType(conformance::InferTypes);
  }
};
OP_ADD(ConformanceMhcPreBackward);

}  // namespace ops
