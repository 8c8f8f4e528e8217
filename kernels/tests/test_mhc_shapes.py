import pytest
import torch

import ascend_kernels
import ascend_references
from ascend_kernels._mhc_shapes import GRADIENTS, RESULTS, forms

BACKWARD = "phi alpha grad_h_in grad_h_post grad_h_res inv_rms h_mix h_pre h_post gamma grad_x_post".split()  # noqa: SIM905


def arguments(shape, names=BACKWARD):
    x = torch.ones(shape, dtype=torch.bfloat16)
    return {"x": x} | {
        name: torch.ones(form.shape, dtype=form.dtype) for name, form in forms(x).items() if name in names
    }


@pytest.mark.parametrize("shape", [(5, 3, 7), (2, 5, 3, 7)])
def test_the_rule_gives_the_references_forms(shape):
    results = ascend_references.mhc_pre(**arguments(shape, ["phi", "alpha", "bias"]))
    results += ascend_references.mhc_pre_backward(**arguments(shape))
    known = forms(**arguments(shape))
    assert [known[name] for name in RESULTS + GRADIENTS] == [(x.shape, x.dtype) for x in results]


@pytest.mark.parametrize("name", BACKWARD)
@pytest.mark.parametrize("change", [lambda x: x[None], lambda x: x[1:], lambda x: x[..., :0], torch.Tensor.double])
def test_an_argument_that_disagrees_is_named(name, change):
    given = arguments((5, 3, 7))
    with pytest.raises((TypeError, ValueError), match=f"^{name} must"):
        ascend_kernels.mhc_pre_backward(**given | {name: change(given[name])})


@pytest.mark.parametrize("x", [torch.ones(3, 7).half(), torch.ones(0, 3, 7).half(), torch.ones(5, 3, 7)])
def test_a_bad_x_is_named(x):
    with pytest.raises((TypeError, ValueError), match=r"^x must"):
        forms(x)
