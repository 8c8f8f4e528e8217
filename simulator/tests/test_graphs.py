import pytest
import torch
import triton
import triton.language as tl

import ascend_sim

pytestmark = pytest.mark.usefixtures("values_only")


@triton.jit
def add(x, out, amount, N: tl.constexpr):
    offsets = tl.arange(0, N)
    tl.store(out + offsets, tl.load(x + offsets) + amount)


def captured(function, *arguments):
    graph = torch.npu.NPUGraph()
    with torch.npu.graph(graph):
        result = function(*arguments)
    return graph, result


def test_nothing_runs_in_a_capture_and_each_replay_runs_it_all(values_only):
    def step(x):
        x += 1
        out = torch.empty_like(x)
        add[(1,)](x * 2, out, 0.5, 2)
        return out.view(1, 2).sum(0)

    x = torch.zeros(2, device="npu")
    graph, out = captured(step, x)
    assert x.tolist() == [0, 0]
    assert out.isnan().all().item()
    assert values_only.launches == 0
    graph.replay()
    graph.replay()
    assert (x.tolist(), out.tolist(), values_only.launches) == ([2, 2], [4.5, 4.5], 2)


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_a_replay_uses_the_captured_addresses_and_arguments(mode):
    with mode():
        x = torch.zeros(2, device="npu")
        first_memory = x[:]
        out = torch.empty_like(x)
        amount = torch.tensor(1.0)

        def step():
            add[(1,)](x.contiguous(), out, amount.item(), 2)
            return x.float() + amount

        graph, total = captured(step)
        amount.fill_(100)
        first_memory.fill_(10)
        x.set_(torch.full([2], 50.0, device="npu"))
    graph.replay()
    assert out.tolist() == total.tolist() == [11, 11]


@pytest.mark.parametrize(
    "wait",
    [
        lambda x: x.min().item(),
        lambda x: bool(x.min() < 0),
        lambda x: x.tolist(),
        lambda x: x.cpu(),
        lambda x: x[x > 0],
        lambda x: x.nonzero(),
        lambda x: x.unique(),
        lambda x: x.repeat_interleave(x),
        lambda x: torch.equal(x, x),
        lambda x: torch.tensor([1, 2], device="npu"),
        lambda x: x.copy_(torch.ones(4)),
        lambda x: torch.npu.synchronize(),
        lambda x: torch.npu.current_stream().synchronize(),
        lambda x: torch.npu.Event().synchronize(),
        lambda x: torch.accelerator.synchronize(),
    ],
)
@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_a_host_wait_is_an_error_in_a_capture_alone(values_only, fault, wait, mode):
    x = torch.arange(4, device="npu")
    with mode():
        wait(x)
        assert not values_only.findings
        finding = fault("host-wait", captured, wait, x)
    assert finding.location == (__file__, wait.__code__.co_firstlineno)
    assert not torch.npu.is_current_stream_capturing()


@pytest.mark.parametrize(
    "work",
    [
        lambda x: x[x.flip(0)],
        lambda x: x + len(torch.tensor([], device="npu")),
        lambda x: torch.where(x > 1, x, 0).clamp(max=2),
        lambda x: x.repeat_interleave(x, output_size=6),
        lambda x: torch.arange(4, device="npu") + torch.tensor(3).item(),
        lambda x: torch.zeros(4, device="npu").index_put_((x,), x.float()),
        lambda x: x.clone().__setitem__(0, 5) or x,
        lambda x: torch.ones(4, pin_memory=True).to("npu", non_blocking=True),
        lambda x: x.to("cpu", non_blocking=True),
        lambda x: x.float().sort(descending=True).indices,
    ],
)
def test_work_without_a_wait_can_be_captured(values_only, work):
    x = torch.arange(4, device="npu")
    graph, result = captured(work, x)
    graph.replay()
    assert result.tolist() == work(x).tolist()
    assert not values_only.findings


def test_a_wait_inside_a_custom_operator_is_seen(fault):
    with torch.library._scoped_library("graph_test", "DEF") as library:
        library.define("scale(Tensor x, bool waits) -> Tensor")
        library.impl("scale", lambda x, waits: x * (x.max().item() if waits else 2), "PrivateUse1")
        x = torch.ones(2, device="npu")
        fault("host-wait", captured, torch.ops.graph_test.scale, x, True)
        graph, result = captured(torch.ops.graph_test.scale, x, False)
        graph.replay()
    assert result.tolist() == [2, 2]


def test_a_replay_checks_its_kernels(fault):
    x = torch.zeros(2, device="npu")
    graph, _ = captured(add[(1,)], x, x, 1.0, 4)
    fault("out-of-bounds", graph.replay)


def test_an_autotuned_kernel_must_be_warmed_up_before_the_capture(fault):
    tuned = triton.autotune([triton.Config({"N": 2}), triton.Config({"N": 2}, num_warps=8)], key=[])(add)
    x = torch.zeros(2, device="npu")
    out = torch.empty_like(x)
    assert "triton.autotune" in fault("host-wait", captured, tuned[(1,)], x, out, 1.0).message
    tuned[(1,)](x, out, 1.0)
    graph, _ = captured(tuned[(1,)], x, out, 3.0)
    assert out.tolist() == [1, 1]
    graph.replay()
    assert out.tolist() == [3, 3]


def test_a_graph_without_a_capture_cannot_be_replayed_or_updated():
    with pytest.raises(RuntimeError, match="holds no capture"):
        torch.npu.NPUGraph().replay()
    with pytest.raises(ascend_sim.Unsupported):
        torch.npu.NPUGraph().update([])


def test_an_update_is_a_gap_even_if_its_error_is_caught(simulation):
    with pytest.raises(ascend_sim.Unsupported):
        torch.npu.NPUGraph().update([])
    assert len(simulation.capture.unsupported) == 1
