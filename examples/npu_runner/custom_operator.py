"""Checks an operator of your own Ascend C package, with no binding to write.

    export ASCEND_CUSTOM_OPP_PATH=/path/to/vendors/my_package
    ascend-conformance run mhc_pre --impl examples/npu_runner/custom_operator.py:mhc_pre --target npu

Custom packages are searched first, so this calls yours if it has an aclnnMhcPre, and otherwise CANN's.
"""

import torch

from ascend_kernels.aclnn import Operator

# The parameters of aclnnMhcPreGetWorkspaceSize, less its last two.
MHC_PRE = Operator(
    "aclnnMhcPre",
    """const aclTensor* x, const aclTensor* phi, const aclTensor* alpha, const aclTensor* bias, const aclTensor* gamma,
    double normEps, double hcEps,
    aclTensor* hIn, aclTensor* hPost, aclTensor* hRes, aclTensor* invRms, aclTensor* hMix, aclTensor* hPre""",
)


def mhc_pre(x, phi, alpha, bias, *, gamma, norm_eps, hc_eps):
    *tokens, n, width = x.shape
    shapes = [n], [n, n], [], [len(phi)], [n]
    results = [x.new_empty(*tokens, width), *(x.new_empty(tokens + shape, dtype=torch.float32) for shape in shapes)]
    MHC_PRE(x, phi, alpha, bias, gamma, norm_eps, hc_eps, *results)
    return results


mhc_pre.only = "n=4,6,8 D=16..16384:16"
