// How an operator registers its tiling and its inference.
#pragma once

#include "cann/contexts.h"

namespace ascend_sim::host {

struct Functions {
  uint32_t (*infer_shape)(gert::InferShapeContext*) = nullptr;
  uint32_t (*infer_data_type)(gert::InferDataTypeContext*) = nullptr;
  uint32_t (*tiling)(gert::TilingContext*) = nullptr;
  uint32_t (*prepare_tiling)(gert::TilingParseContext*) = nullptr;
  std::shared_ptr<void> (*new_compile_info)() = nullptr;
};

// Returns the functions of an operator, which several sources may add to.
Functions& functions_of(const std::string& type);

}  // namespace ascend_sim::host

namespace gert {

class InferShapeRangeContext;

enum class TilingPlacement { TILING_ON_HOST, TILING_ON_AICPU };

class OpImplRegisterV2 {
 public:
  explicit OpImplRegisterV2(const char* type) : functions_(&ascend_sim::host::functions_of(type)) {}

  OpImplRegisterV2& InferShape(uint32_t (*function)(InferShapeContext*)) {
    functions_->infer_shape = function;
    return *this;
  }

  OpImplRegisterV2& InferDataType(uint32_t (*function)(InferDataTypeContext*)) {
    functions_->infer_data_type = function;
    return *this;
  }

  OpImplRegisterV2& Tiling(uint32_t (*function)(TilingContext*), size_t = 0) {
    functions_->tiling = function;
    return *this;
  }

  template <class CompileInfo>
  OpImplRegisterV2& TilingParse(uint32_t (*function)(TilingParseContext*)) {
    functions_->prepare_tiling = function;
    functions_->new_compile_info = []() -> std::shared_ptr<void> { return std::make_shared<CompileInfo>(); };
    return *this;
  }

  // These matter only in a graph. For an aclnn call, ValueDepend says which inputs are on the host.
  OpImplRegisterV2& InputsDataDependency(std::initializer_list<int32_t>) { return *this; }
  OpImplRegisterV2& TilingInputsDataDependency(std::initializer_list<int32_t>,
                                               std::initializer_list<TilingPlacement> = {}) {
    return *this;
  }

 private:
  ascend_sim::host::Functions* functions_;
};

}  // namespace gert

#define ASCEND_SIM_JOIN_NOW(first, second) first##second
#define ASCEND_SIM_JOIN(first, second) ASCEND_SIM_JOIN_NOW(first, second)
#define ASCEND_SIM_NEW_NAME ASCEND_SIM_JOIN(ascend_sim_registration_, __COUNTER__)

#define IMPL_OP(type) static ::gert::OpImplRegisterV2 ASCEND_SIM_NEW_NAME = ::gert::OpImplRegisterV2(#type)
#define IMPL_OP_INFERSHAPE(type) IMPL_OP(type)
#define IMPL_OP_OPTILING(type) IMPL_OP(type)
