import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

import ascend_sim


@pytest.mark.parametrize(
    "make",
    [
        lambda: torch.ones(2).npu(),
        lambda: torch.ones(2, device="npu:0"),
        lambda: torch.ones(2).to(torch.device("npu", 0), torch.float16),
        lambda: torch.ones(2, device=torch.zeros(1, device="npu").device),
        lambda: torch.rand(2, device="npu", generator=torch.Generator(device="npu")) * 0 + 1,
        lambda: ThreadPoolExecutor(1).submit(lambda: torch.ones(2, device="npu")).result(),
    ],
)
def test_ways_to_make_a_tensor_on_the_npu(simulation, make):
    tensor = make()
    assert tensor.device.type == "npu"
    assert tensor.cpu().tolist() == [1, 1]


def test_a_move_is_a_copy(simulation):
    host = torch.zeros(2)
    device = host.npu().add_(1)
    device.cpu().add_(1)
    assert (host.tolist(), device.tolist()) == ([0, 0], [1, 1])
    assert device.npu() is device


@pytest.mark.parametrize("make", [lambda x: torch.empty(4), lambda x: torch.empty_like(x), lambda x: x.new_empty(4)])
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32])
def test_empty_tensors_are_poisoned(simulation, make, dtype):
    assert make(torch.zeros(4, dtype=dtype)).isnan().all()


def test_a_vendor_operator_is_unsupported_not_made_up(simulation):
    import torch_npu

    with pytest.raises(ascend_sim.Unsupported, match="npu_rms_norm"):
        torch_npu.npu_rms_norm(torch.ones(2), torch.ones(2))
    assert len(simulation.capture.unsupported) == 1, "a caller that falls back must not hide it"


def test_everything_is_put_back():
    before = torch.empty, torch.device, torch.Tensor.to, sys.modules.get("torch_npu")
    with ascend_sim.simulate():
        assert torch.npu.is_available()
    assert (torch.empty, torch.device, torch.Tensor.to, sys.modules.get("torch_npu")) == before
    assert not hasattr(torch.Tensor, "npu")


def test_a_name_that_needs_a_device_can_be_mentioned_but_not_called(simulation):
    assert isinstance(None, torch.npu.NPUGraph | None)
    with pytest.raises(ascend_sim.Unsupported, match="NPUGraph needs a device"):
        torch.npu.NPUGraph()
