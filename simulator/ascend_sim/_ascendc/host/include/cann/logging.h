// The macros with which host code logs, and checks its arguments.
#pragma once

#include "cann/contexts.h"
#include "cann/reporting.h"

#define OP_LOGD(...) static_cast<void>(0)
#define OP_LOGI(...) static_cast<void>(0)
#define OP_LOGW(...) static_cast<void>(0)
// The first argument is a context, a name or a status. It only labels the line.
#define OP_LOGE(label, ...) REPORT_INNER_ERR_MSG("", __VA_ARGS__)
#define OP_LOGE_WITHOUT_REPORT(label, ...) ::ascend_sim::host::log(__VA_ARGS__)
#define OpLogSub(module, level, label, ...) ::ascend_sim::host::log(__VA_ARGS__)

#define OP_CHECK_IF(condition, logging, leaving) \
  do {                                           \
    if (condition) {                             \
      logging;                                   \
      leaving;                                   \
    }                                            \
  } while (0)

#define OP_CHECK_NULL_WITH_CONTEXT(context, pointer) \
  OP_CHECK_IF((pointer) == nullptr, OP_LOGE(context, "%s is null", #pointer), return ge::GRAPH_FAILED)

namespace Ops::Base {

inline std::string ToString(ge::DataType type) { return ge::TypeUtils::DataTypeToSerialString(type); }
inline std::string ToString(ge::Format format) { return ge::TypeUtils::FormatToSerialString(format); }

inline std::string ToString(const gert::Shape& shape) {
  std::string text;
  for (size_t axis = 0; axis < shape.GetDimNum(); ++axis) text += (axis ? ", " : "") + std::to_string(shape[axis]);
  return "[" + text + "]";
}

}  // namespace Ops::Base
