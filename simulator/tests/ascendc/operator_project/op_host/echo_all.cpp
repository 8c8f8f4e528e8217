// An operator with tiling macros, a template key, and every kind of parameter.
#include "../op_kernel/echo_key.h"
#include "register/op_def_registry.h"
#include "register/op_impl_registry.h"
#include "register/tilingdata_base.h"

namespace optiling {

BEGIN_TILING_DATA_DEF(EchoInner)
TILING_DATA_FIELD_DEF(uint16_t, last_length);
TILING_DATA_FIELD_DEF_ARR(int32_t, 2, pair);
END_TILING_DATA_DEF;
REGISTER_TILING_DATA_CLASS(EchoInnerOp, EchoInner)

BEGIN_TILING_DATA_DEF(EchoTiling)
TILING_DATA_FIELD_DEF(uint8_t, tensors);
TILING_DATA_FIELD_DEF_STRUCT(EchoInner, inner);
TILING_DATA_FIELD_DEF(float, factor);
TILING_DATA_FIELD_DEF(uint8_t, cores);
TILING_DATA_FIELD_DEF(int64_t, state_count);
END_TILING_DATA_DEF;
REGISTER_TILING_DATA_CLASS(EchoAll, EchoTiling)

struct EchoCompileInfo {
  uint32_t cores;
};

static ge::graphStatus Prepare(gert::TilingParseContext* context) {
  const platform_ascendc::PlatformAscendC platform(context->GetPlatformInfo());
  context->GetCompiledInfo<EchoCompileInfo>()->cores = platform.GetCoreNumAic();
  return ge::GRAPH_SUCCESS;
}

static ge::graphStatus Tile(gert::TilingContext* context) {
  const gert::RuntimeAttrs* attributes = context->GetAttrs();
  const gert::Tensor* lengths = context->GetRequiredInputTensor(2);
  const int32_t pair[] = {0, static_cast<int32_t>(attributes->GetListInt(2)->GetData()[1])};
  EchoTiling tiling;
  tiling.set_tensors(context->GetComputeNodeInputNum());
  tiling.inner.set_last_length(lengths->GetData<int64_t>()[lengths->GetShapeSize() - 1]);
  tiling.inner.set_pair(pair);
  tiling.set_factor(*attributes->GetFloat(1));
  tiling.set_cores(context->GetCompileInfo<EchoCompileInfo>()->cores);
  tiling.set_state_count(context->GetInputShape(1)->GetStorageShape().GetShapeSize());
  gert::TilingData* raw = context->GetRawTilingData();
  tiling.SaveToBuffer(raw->GetData(), raw->GetCapacity());
  raw->SetDataSize(tiling.GetDataSize());
  context->SetBlockDim(1);
  context->SetTilingKey(GET_TPL_TILING_KEY(context->GetOptionalInputDesc(0) != nullptr, *attributes->GetInt(0)));
  return ge::GRAPH_SUCCESS;
}

IMPL_OP_OPTILING(EchoAll).Tiling(Tile).TilingParse<EchoCompileInfo>(Prepare);

}  // namespace optiling

namespace ops {

static ge::graphStatus InferShape(gert::InferShapeContext* context) {
  *context->GetOutputShape(0) = {9};
  *context->GetOutputShape(1) = *context->GetRequiredInputShape(1);
  return ge::GRAPH_SUCCESS;
}

static ge::graphStatus InferDataType(gert::InferDataTypeContext* context) {
  return context->SetOutputDataType(0, ge::DT_INT64);
}

IMPL_OP_INFERSHAPE(EchoAll).InferShape(InferShape).InferDataType(InferDataType);

class EchoAll : public OpDef {
 public:
  explicit EchoAll(const char* name) : OpDef(name) {
    Input("bias").ParamType(OPTIONAL).DataTypeList({ge::DT_FLOAT, ge::DT_FLOAT16}).FormatList({ge::FORMAT_ND});
    Input("state").DataType({ge::DT_INT32, ge::DT_INT32}).FormatList({ge::FORMAT_ND}).AutoContiguous();
    Input("lengths").DataTypeList({ge::DT_INT64}).FormatList({ge::FORMAT_ND}).ValueDepend(REQUIRED);
    Input("parts").ParamType(DYNAMIC).DataTypeList({ge::DT_INT32}).FormatList({ge::FORMAT_ND});
    Output("seen").DataType({ge::DT_INT32, ge::DT_INT64}).FormatList({ge::FORMAT_ND});
    Output("state").DataType({ge::DT_INT32, ge::DT_INT32}).FormatList({ge::FORMAT_ND});
    Attr("width").Int();
    Attr("factor").AttrType(OPTIONAL).Float(1.5);
    Attr("pair").AttrType(OPTIONAL).ListInt({5, 6});
    AICore().AddConfig("ascend910b").AddConfig("ascend910_93");
  }
};
OP_ADD(EchoAll);

}  // namespace ops
