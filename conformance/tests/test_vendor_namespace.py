"""`torch.ops.npu` inside a simulation."""

import pytest
import torch

import ascend_sim
from ascend_conformance._torch_npu_cpu.install import answer_from_references

ANSWERED = [
    "npu_attention_update",
    "npu_fused_infer_attention_score",
    "npu_fusion_attention",
    "npu_fusion_attention_grad",
    "npu_mhc_pre",
    "npu_mhc_pre_backward",
]


@pytest.fixture
def simulation():
    with ascend_sim.simulate() as simulation:
        answer_from_references()
        yield simulation


def test_every_spelling_gives_the_same_answer(simulation):
    import torch_npu

    q, k, v = torch.randn(3, 1, 2, 3, 4)
    wanted = torch_npu.npu_fusion_attention(q, k, v, 2, "BNSD", scale=0.5)[0]
    operator = torch.ops.npu.npu_fusion_attention
    by_position = operator(q, k, v, 2, "BNSD", None, None, None, 0.5)
    by_name = operator.default(query=q, key=k, value=v, head_num=2, input_layout="BNSD", scale=0.5, seed=0)
    assert torch.equal(by_position[0], wanted)
    assert torch.equal(by_name[0], wanted)


@pytest.mark.parametrize("name", ANSWERED)
def test_each_answer_is_reached(simulation, name):
    with pytest.raises((ascend_sim.Unsupported, TypeError), match=r"missing .* required"):
        getattr(torch.ops.npu, name).default()


def test_the_mhc_gradient_takes_the_names_of_the_vendors_schema(simulation):
    given = {"x": torch.randn(2, 4, 16).half(), "phi": torch.randn(24, 64), "alpha": torch.ones(3)}
    h_in, h_post, h_res, inv_rms, h_mix, h_pre = torch.ops.npu.npu_mhc_pre(**given, bias=torch.ones(24), out_flag=1)
    given |= {"grad_h_in": h_in, "grad_h_post": h_post, "grad_h_res": h_res}
    given |= {"inv_rms": inv_rms, "h_mix": h_mix, "h_pre": h_pre, "h_post": h_post}
    backward = torch.ops.npu.npu_mhc_pre_backward
    torch.testing.assert_close(backward(**given), backward(*given.values()))


@pytest.mark.parametrize(
    "path", ["npu_nms_v4", "npu_nms_v4.default", "fast_gelu", "npu_fused_infer_attention_score.out"]
)
def test_any_other_operator_is_noted_as_unsupported(simulation, path):
    name, _, overload = path.partition(".")
    operator = getattr(torch.ops.npu, name)
    call = getattr(operator, overload) if overload else operator
    with pytest.raises(ascend_sim.Unsupported, match=f"torch.ops.npu.{path} needs a device") as caught:
        call(torch.ones(1))
    assert list(map(str, simulation.capture.unsupported)) == [str(caught.value)]


def test_a_projects_own_operator_comes_first(simulation):
    with torch.library._scoped_library("npu", "FRAGMENT") as library:
        library.define("twice(Tensor x) -> Tensor")
        library.impl("twice", lambda x: 2 * x, "CPU")
        assert torch.ops.npu.twice(torch.ones(1)).item() == 2


def test_nothing_is_left_after_the_simulation():
    with ascend_sim.simulate():
        answer_from_references()
        assert all(hasattr(torch.ops.npu, name) for name in ANSWERED)
    assert not any(hasattr(torch.ops.npu, name) for name in ANSWERED)
