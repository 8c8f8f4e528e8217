// How an aclnn entry hands its arguments to the simulator. The generated entries need only this header.
#pragma once

#include <initializer_list>

#include "aclnn/acl_meta.h"

namespace ascend_sim::aclnn {

// An input, an output or an attribute. It refers to its value, and lives only as long as the call that it is in.
struct Argument {
  enum class Kind { Absent, Tensor, Tensors, Integers, Floats, Bools, Text, Integer, Float, Double, Bool };

  Argument(decltype(nullptr)) : kind(Kind::Absent) {}
  Argument(const aclTensor* value) : kind(Kind::Tensor), pointer(value) {}
  Argument(const aclTensorList* value) : kind(Kind::Tensors), pointer(value) {}
  Argument(const aclIntArray* value) : kind(Kind::Integers), pointer(value) {}
  Argument(const aclFloatArray* value) : kind(Kind::Floats), pointer(value) {}
  Argument(const aclBoolArray* value) : kind(Kind::Bools), pointer(value) {}
  Argument(const char* value) : kind(Kind::Text), pointer(value) {}
  Argument(float value) : kind(Kind::Float), real(value) {}
  Argument(double value) : kind(Kind::Double), real(value) {}
  Argument(bool value) : kind(Kind::Bool), integer(value) {}
  // Every integer and enum reaches the tiling as an int64_t.
  template <class Integer, class = decltype(Integer() % 2)>
  Argument(Integer value) : kind(Kind::Integer), integer(value) {}

  Kind kind;
  const void* pointer = nullptr;
  int64_t integer = 0;
  double real = 0;
};
using Arguments = std::initializer_list<Argument>;

// The two phases of a generated entry. `project` is a number that Python has given to the operator's folder.
aclnnStatus plan_generated(uint64_t project, const char* type, uint32_t version, Arguments arguments,
                           uint64_t* workspace_size, aclOpExecutor** executor);
aclnnStatus run(void* workspace, uint64_t workspace_size, aclOpExecutor* executor);

}  // namespace ascend_sim::aclnn
