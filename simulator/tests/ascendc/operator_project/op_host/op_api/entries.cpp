// Handwritten entries: two list their steps in an executor, and one wraps a generated entry.
#include "aclnn_kernels/contiguous.h"
#include "opdev/make_op_executor.h"

OP_TYPE_REGISTER(Shift);

static const aclTensor* Shifted(const aclTensor* x, int step, aclOpExecutor* executor) {
  aclTensor* y = executor->AllocTensor(x->GetDataType(), op::Format::FORMAT_ND, op::Format::FORMAT_ND);
  CHECK_RET(INFER_SHAPE(Shift, OP_INPUT(x), OP_OUTPUT(y), OP_ATTR(step)) == ACLNN_SUCCESS, nullptr);
  CHECK_RET(ADD_TO_LAUNCHER_LIST_AICORE(Shift, OP_INPUT(x), OP_OUTPUT(y), OP_ATTR(step, 2)) == ACLNN_SUCCESS, nullptr);
  return y;
}

extern "C" {

aclnnStatus aclnnShiftTwiceGetWorkspaceSize(const aclTensor* x, int64_t step, const aclTensor* out, uint64_t* size,
                                            aclOpExecutor** result) {
  CHECK_COND(step != 0, ACLNN_ERR_PARAM_INVALID, "step %ld moves nothing", step);
  auto executor = CREATE_EXECUTOR();
  const aclTensor* y = l0op::Contiguous(x, executor.get());
  for (int turn = 0; turn < 2 && y != nullptr; ++turn) y = Shifted(y, step, executor.get());
  CHECK_RET(l0op::ViewCopy(y, out, executor.get()) != nullptr, ACLNN_ERR_INNER_NULLPTR);
  *size = executor->GetWorkspaceSize();
  executor.ReleaseTo(result);
  return ACLNN_SUCCESS;
}

aclnnStatus aclnnShiftTwice(void* workspace, uint64_t size, aclOpExecutor* executor, aclrtStream stream) {
  return CommonOpExecutorRun(workspace, size, executor, stream);
}

// Transposes a matrix, puts a row of zeros above it and two columns after it, and drops its first column.
aclnnStatus aclnnRearrangeGetWorkspaceSize(const aclTensor* x, const aclTensor* out, uint64_t* size,
                                           aclOpExecutor** result) {
  auto executor = CREATE_EXECUTOR();
  const auto list = [&](std::vector<int64_t> items) { return executor->AllocIntArray(items.data(), items.size()); };
  const aclTensor* y = l0op::Transpose(l0op::Reshape(x, list({2, -1}), executor.get()), list({1, 0}), executor.get());
  y = l0op::Pad(y, executor->ConvertToTensor(list({1, 0, 0, 2}), op::DataType::DT_INT64), executor.get());
  y = l0op::Slice(y, list({0, 1}), list({-1, 3}), executor.get());
  CHECK_RET(l0op::ViewCopy(y, out, executor.get()) != nullptr, ACLNN_ERR_INNER_NULLPTR);
  *size = executor->GetWorkspaceSize();
  executor.ReleaseTo(result);
  return ACLNN_SUCCESS;
}

aclnnStatus aclnnRearrange(void* workspace, uint64_t size, aclOpExecutor* executor, aclrtStream stream) {
  return CommonOpExecutorRun(workspace, size, executor, stream);
}

aclnnStatus aclnnInnerEchoAllGetWorkspaceSize(const aclTensor*, aclTensor*, const aclIntArray*, const aclTensorList*,
                                              int64_t, double, const aclIntArray*, const aclTensor*, uint64_t*,
                                              aclOpExecutor**);

// It takes no bias and no width. Its second phase is the generated one.
aclnnStatus aclnnEchoAllGetWorkspaceSize(aclTensor* state, const aclIntArray* lengths, const aclTensorList* parts,
                                         double factor, const aclIntArray* pair, const aclTensor* seen, uint64_t* size,
                                         aclOpExecutor** executor) {
  return aclnnInnerEchoAllGetWorkspaceSize(nullptr, state, lengths, parts, 3, factor, pair, seen, size, executor);
}
}
