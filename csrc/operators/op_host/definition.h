// What the definitions of all operators share. CANN compiles host code as C++11.
//
// Every name starts with Conformance, so that none hides an operator of CANN's own.
#pragma once

#include <vector>

#include "register/op_def_registry.h"

namespace conformance {

// The dtype of a tensor in each of the operator's binaries.
using Types = std::vector<ge::DataType>;

class Definition : public ops::OpDef {
 protected:
  Definition(const char* name, ge::graphStatus (*tiling)(gert::TilingContext*)) : OpDef(name) {
    AICore().SetTiling(tiling).AddConfig("ascend910b").AddConfig("ascend910_93");
  }

  // The kernel gets a contiguous copy if the caller's tensor is strided.
  void AddInput(const char* name, const Types& types, ops::Option presence = ops::REQUIRED) {
    Describe(Input(name), types, presence).AutoContiguous();
  }

  // The kernel gets the caller's tensor as it is, so its strides must come as attributes.
  void AddStridedInput(const char* name, const Types& types) {
    Describe(Input(name), types, ops::REQUIRED).IgnoreContiguous();
  }

  void AddOutput(const char* name, const Types& types) { Describe(Output(name), types, ops::REQUIRED); }

 private:
  static ops::OpParamDef& Describe(ops::OpParamDef& tensor, const Types& types, ops::Option presence) {
    return tensor.ParamType(presence).DataType(types).Format(std::vector<ge::Format>(types.size(), ge::FORMAT_ND));
  }
};

// The first output has the dtype of the first input, and the others are float.
inline ge::graphStatus InferTypes(gert::InferDataTypeContext* context) {
  context->SetOutputDataType(0, context->GetInputDataType(0));
  for (size_t output = 1; output < context->GetComputeNodeOutputNum(); ++output) {
    context->SetOutputDataType(output, ge::DT_FLOAT);
  }
  return ge::GRAPH_SUCCESS;
}

// Gives the first `kept` axes of a shape, followed by some more.
inline gert::Shape WithLastAxes(const gert::Shape& shape, size_t kept, const std::vector<int64_t>& more) {
  gert::Shape result = shape;
  result.SetDimNum(kept);
  for (const int64_t size : more) result.AppendDim(size);
  return result;
}

}  // namespace conformance
