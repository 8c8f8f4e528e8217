// An operator that takes its tiling from the Matmul library.
#include "register/op_def_registry.h"
#include "tiling/tiling_api.h"

namespace optiling {

BEGIN_TILING_DATA_DEF(ProductTiling)
TILING_DATA_FIELD_DEF(int32_t, cores_down);
TILING_DATA_FIELD_DEF_STRUCT(TCubeTiling, cube);
END_TILING_DATA_DEF;
REGISTER_TILING_DATA_CLASS(Product, ProductTiling)

static ge::graphStatus TileProduct(gert::TilingContext* context) {
  const gert::Shape& a = context->GetInputShape(0)->GetStorageShape();
  const gert::Shape& b = context->GetInputShape(1)->GetStorageShape();
  const int64_t tile = *context->GetAttrs()->GetInt(0);
  const platform_ascendc::PlatformAscendC platform(context->GetPlatformInfo());
  matmul_tiling::MultiCoreMatmulTiling library(platform);
  library.SetDim(6);
  library.SetAType(matmul_tiling::TPosition::GM, matmul_tiling::CubeFormat::ND, matmul_tiling::DataType::DT_FLOAT);
  library.SetOrgShape(a[0], b[1], a[1]);
  library.SetFixSplit(tile, tile);

  ProductTiling tiling;
  if (library.GetTiling(tiling.cube) == -1) return ge::GRAPH_FAILED;
  int32_t cores, down, across;
  library.GetCoreNum(cores, down, across);
  tiling.set_cores_down(down);
  tiling.SaveToBuffer(context->GetRawTilingData()->GetData(), context->GetRawTilingData()->GetCapacity());
  context->GetRawTilingData()->SetDataSize(tiling.GetDataSize());
  context->SetBlockDim((cores + 1) / 2);
  context->GetWorkspaceSizes(1)[0] = *context->GetAttrs()->GetBool(1) ? platform.GetLibApiWorkSpaceSize() : 0;
  return ge::GRAPH_SUCCESS;
}

}  // namespace optiling

namespace ops {

class Product : public OpDef {
 public:
  explicit Product(const char* name) : OpDef(name) {
    // The parameters stand only in a chip's settings, as in the vendor's flash attention.
    OpAICoreConfig config;
    config.Input("a").DataType({ge::DT_FLOAT});
    config.Input("b").DataType({ge::DT_FLOAT});
    config.Output("c").DataType({ge::DT_FLOAT});
    Attr("tile").AttrType(OPTIONAL).Int(-1);
    Attr("has_workspace").AttrType(OPTIONAL).Bool(true);
    AICore().SetTiling(optiling::TileProduct).AddConfig("ascend910b", config);
  }
};
OP_ADD(Product);

}  // namespace ops
