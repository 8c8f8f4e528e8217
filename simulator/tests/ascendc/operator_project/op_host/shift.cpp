// An operator with a plain tiling struct and numbered keys. The attribute `fault` plants a fault in its host code.
#include "../op_kernel/shift_tiling.h"
#include "log/log.h"
#include "register/op_def_registry.h"

int DefinedElsewhere();

namespace optiling {

struct LargerTiling {
  ShiftTiling own;
  int64_t more[2];
};

static ge::graphStatus TileShift(gert::TilingContext* context) {
  const gert::Shape& shape = context->GetInputShape(0)->GetStorageShape();
  const int64_t step = *context->GetAttrs()->GetInt(0);
  const int64_t key = *context->GetAttrs()->GetInt(1);
  const std::string fault = context->GetAttrs()->GetStr(2);
  OP_CHECK_IF(step > 100, OP_LOGE(context, "step %ld is more than 100", step), return ge::GRAPH_FAILED);
  if (shape.GetDimNum() > 2) {
    printf("x has %zu axes\n", shape.GetDimNum());
    return ge::GRAPH_FAILED;
  }

  ShiftTiling* tiling = context->GetTilingData<ShiftTiling>();
  tiling->count = shape.GetShapeSize();
  if (fault != "unset") tiling->step = step;
  int64_t steps[2] = {};
  if (fault == "divide") tiling->step = 6 / step;
  if (fault == "null") tiling->step = context->GetOptionalInputShape(1)->GetStorageShape().GetDim(0);
  if (fault == "values") tiling->step = *context->GetInputTensor(0)->GetData<int32_t>();
  if (fault == "throw") tiling->step = std::vector<int64_t>(2).at(step);
  if (fault == "index") tiling->step = steps[step];
  if (fault == "missing") tiling->step = DefinedElsewhere();
  if (fault == "large") context->GetTilingData<LargerTiling>();

  const platform_ascendc::PlatformAscendC platform(context->GetPlatformInfo());
  const size_t bytes = shape.GetShapeSize() * ge::GetSizeByDataType(context->GetInputDesc(0)->GetDataType());
  context->GetWorkspaceSizes(1)[0] = platform.GetLibApiWorkSpaceSize() + bytes - (fault == "workspace");
  if (fault != "no blocks") context->SetBlockDim(key == 3 ? platform.GetCoreNumAiv() + (fault == "blocks") : 1);
  context->SetTilingKey(key);
  return ge::GRAPH_SUCCESS;
}

}  // namespace optiling

namespace ops {

class Shift : public OpDef {
 public:
  explicit Shift(const char* name) : OpDef(name) {
    Input("x").DataType({ge::DT_FLOAT, ge::DT_INT32}).Format({ge::FORMAT_ND, ge::FORMAT_ND}).AutoContiguous();
    Output("y").Follow("x");
    Attr("step").Int();
    Attr("key").AttrType(OPTIONAL).Int(1);
    Attr("fault").AttrType(OPTIONAL).Version(1).String("");
    AICore().SetTiling(optiling::TileShift).AddConfig("ascend910b");
  }
};
OP_ADD(Shift);

}  // namespace ops
