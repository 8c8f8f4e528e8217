// Two handwritten entries: one lists its steps in an executor, and one wraps a generated entry.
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
