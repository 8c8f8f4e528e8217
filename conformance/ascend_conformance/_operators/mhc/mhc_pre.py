"""The step of mHC that mixes a token's streams into a block's input."""

import ascend_references
from ascend_conformance._declaration.declaration import Details, Operator
from ascend_conformance._model.batches import Batch
from ascend_conformance._model.layouts import strides_axis
from ascend_conformance._operators.mhc import _shared as shared
from ascend_conformance._oracle.laws import repeat
from ascend_conformance.tolerances import Derived

OPERATOR = Operator(
    ascend_references.mhc_pre,
    axes=[*shared.AXES, shared.epsilon_axis("norm_eps", "added to the mean square", "0.25"), strides_axis("bias")],
    build=shared.build_forward,
    results=shared.FORWARD_RESULTS,
    tolerance=Derived(fp32_inside=True),
    cost=shared.cost,
    edge_cases=shared.edges({"norm_eps": "0.25", "strides.bias": "stepped"}),
    invalid={**shared.INVALID, "a bias twice as long": lambda given: {"bias": given["bias"].repeat(2)}},
    laws=[repeat("x")],
    _details=Details(
        signature="x [T, n, D], phi [n² + 2n, nD], alpha [3], bias -> h_in, h_post, h_res, inv_rms, h_mix, h_pre",
        batch=Batch(count="T", elements="T*n*D", tensors={"x": 0}, item={"dtype": "bfloat16", "n": 4, "D": 1024}),
        octave_base={"n": 1},
        npu_adapters=["mhc_pre", "aclnn_mhc_pre"],
    ),
)
