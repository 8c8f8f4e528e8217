// The macros and helpers of a handwritten aclnn entry. The headers in CANN's folder `opdev` stand for this one.
#pragma once

#include "aclnn/executor.h"
#include "cann/logging.h"
#include "cann/secure_c.h"

// The build defines this for each library of entries.
extern "C" const uint64_t ascend_sim_project;

class UniqueExecutor : public std::unique_ptr<aclOpExecutor> {
 public:
  UniqueExecutor() : unique_ptr(new aclOpExecutor) {}
  void ReleaseTo(aclOpExecutor** executor) { *executor = release(); }
};

inline aclnnStatus CommonOpExecutorRun(void* workspace, uint64_t size, aclOpExecutor* executor, aclrtStream) {
  return ascend_sim::aclnn::run(workspace, size, executor);
}

#define CREATE_EXECUTOR() UniqueExecutor()
#define OP_TYPE_REGISTER(type)
#define OP_INPUT(...) {__VA_ARGS__}
#define OP_OUTPUT(...) {__VA_ARGS__}
#define OP_ATTR(...) {__VA_ARGS__}
#define INFER_SHAPE(type, ...) ::ascend_sim::aclnn::infer_shapes(ascend_sim_project, #type, {__VA_ARGS__})
#define ADD_TO_LAUNCHER_LIST_AICORE(type, ...) \
  ::ascend_sim::aclnn::add_launch(ascend_sim_project, #type, {__VA_ARGS__}, executor)

// Nothing defines this, so a call that takes the way to the AI CPU is inconclusive.
aclnnStatus operators_of_the_ai_cpu();
#define ADD_TO_LAUNCHER_LIST_AICPU(...) operators_of_the_ai_cpu()

// These serve a profiler, and CANN's cache of executors.
#define L2_DFX_PHASE_1(...)
#define L2_DFX_PHASE_2(...)
#define L0_DFX(...)

#define OP_CHECK(holds, logging, leaving) OP_CHECK_IF(!(holds), logging, leaving)
#define CHECK_RET(holds, status) OP_CHECK(holds, OP_LOGE(status, "the check %s fails", #holds), return status)
#define CHECK_COND(holds, status, ...) OP_CHECK(holds, OP_LOGE(status, __VA_ARGS__), return status)

namespace ge {
enum UnknowShapeOpType { DEPEND_IN_SHAPE = 1 };
}

namespace op {

using std::string;

namespace internal {

struct AicpuTaskSpace {
  AicpuTaskSpace(const char*, ge::UnknowShapeOpType = ge::DEPEND_IN_SHAPE, bool = false) {}
  void SetRef(size_t) {}
};

}  // namespace internal

// Entries compare these by their order.
enum class SocVersion { ASCEND910, ASCEND910B, ASCEND910_93, ASCEND950, ASCEND910E, ASCEND310, ASCEND310B, ASCEND310P };

struct PlatformInfo {
  SocVersion GetSocVersion() const {
    const bool is_a3 = std::strstr(ascend_sim_soc_name(), "910_93") != nullptr;
    return is_a3 ? SocVersion::ASCEND910_93 : SocVersion::ASCEND910B;
  }
  NpuArch GetCurNpuArch() const { return NpuArch::DAV_2201; }
};

inline PlatformInfo GetCurrentPlatformInfo() { return {}; }

inline aclDataType ToAclDataType(DataType type) { return static_cast<aclDataType>(type); }
inline DataType ToOpDataType(aclDataType type) { return static_cast<DataType>(type); }

inline bool CheckType(DataType type, const std::initializer_list<DataType>& allowed) {
  return std::count(allowed.begin(), allowed.end(), type) != 0;
}

template <class Value>
auto ToString(const Value& value) -> decltype(Ops::Base::ToString(value), ge::AscendString()) {
  return Ops::Base::ToString(value).c_str();
}

inline ge::AscendString ToString(const char* text) { return text; }

inline ge::AscendString ToString(const std::initializer_list<DataType>& types) {
  std::string text;
  for (DataType type : types) text += (text.empty() ? "" : ", ") + Ops::Base::ToString(type);
  return ("[" + text + "]").c_str();
}

}  // namespace op
