import copy
import io
import multiprocessing
import os
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
import torch
import torch.nn.functional as F
import triton
import triton.language as tl

import ascend_sim
from ascend_sim._device.backend import tensor_at

pytestmark = pytest.mark.filterwarnings("error::ascend_sim.DeviceWarning")


@triton.jit
def double(x, out, N: tl.constexpr):
    offsets = tl.arange(0, N)
    tl.store(out + offsets, 2 * tl.load(x + offsets))


@pytest.mark.parametrize(
    "make",
    [
        lambda: torch.ones(2).npu(),
        lambda: torch.ones(2, device="npu:0"),
        lambda: torch.ones(2, device=0),
        lambda: torch.tensor([1, 1], device="npu"),
        lambda: torch.ones(2).to(torch.device("npu", 0), torch.float16),
        lambda: torch.ones(2, device=torch.zeros(1, device="npu").device),
        lambda: torch.rand(2, device="npu", generator=torch.Generator(device="npu")) * 0 + 1,
        lambda: ThreadPoolExecutor(1).submit(lambda: torch.ones(2, device="npu")).result(),
        lambda: torch.ones(2, pin_memory=True).to("npu", non_blocking=True),
        lambda: copy.deepcopy(torch.ones(2, device="npu")),
        lambda: pickle.loads(pickle.dumps(torch.ones(2, device="npu"))),
        lambda: torch.ones(3, device="npu")[torch.tensor([0, 2])] * torch.tensor(1.0),
    ],
)
def test_ways_to_make_a_tensor_on_the_npu(values_only, make):
    tensor = make()
    assert (tensor.device, tensor.is_npu, tensor.is_cpu) == (torch.device("npu:0"), True, False)
    assert (tensor.cpu().device.type, tensor.cpu().is_npu) == ("cpu", False)
    assert tensor.tolist() == [1, 1]


def test_a_move_is_a_copy(values_only):
    host = torch.zeros(2)
    device = host.npu().add_(1)
    device.cpu().add_(1)
    assert (host.tolist(), device.tolist()) == ([0, 0], [1, 1])
    assert device.npu() is device


def test_a_strided_copy_within_one_tensor_shifts_it(values_only):
    x = torch.arange(6, device="npu").view(2, 3)
    x[:, 1:] = x[:, :-1]
    assert x.tolist() == [[0, 0, 1], [3, 3, 4]]


@pytest.mark.filterwarnings("ignore:Warning only once")
def test_a_loss_sums_half_floats_in_fp32_unless_a_kernel_is_registered(values_only):
    scores = torch.full([4096, 2], -1.0, dtype=torch.bfloat16, device="npu")
    targets = torch.zeros(4096, dtype=torch.int64, device="npu")
    assert F.nll_loss(scores, targets, reduction="sum").item() == 4096
    seen = []
    with torch.library._scoped_library("aten", "IMPL") as library:
        library.impl("nll_loss_forward", lambda x, *_: seen.append(x.dtype) or (x.sum(), x.sum()), "PrivateUse1")
        F.nll_loss(scores, targets)
    assert seen == [torch.bfloat16]


def test_log_softmax_and_its_gradient_lose_no_precision_on_long_rows(values_only):
    scores = torch.randn(4, 32000, generator=torch.Generator().manual_seed(0))
    halves = scores.bfloat16()
    assert halves.npu().log_softmax(-1).cpu().equal(halves.float().log_softmax(-1).bfloat16())

    def gradient(x):
        targets = torch.zeros(4, dtype=torch.int64, device=x.device)
        F.cross_entropy(x.requires_grad_(), targets, label_smoothing=0.2, reduction="sum").backward()
        return x.grad.cpu().double()

    torch.testing.assert_close(gradient(scores.npu()), gradient(scores.double()), rtol=2e-6, atol=1e-10)


def _into_out(x):
    out = x.new_empty(0)
    torch.add(x, x, out=out)
    return out


def _through_views(x):
    y = x.clone()
    y[1:, ::2].mul_(3)
    y.view(-1)[0] = 7
    y.t().unfold(0, 2, 2)[0].zero_()
    return y.resize_(2, 3)


@pytest.mark.parametrize(
    "function",
    [
        _into_out,
        _through_views,
        lambda x: x @ x.T,
        lambda x: torch.cat([x, x]).sort(0).values,
        lambda x: x[x > 0],
        lambda x: x.bfloat16().softmax(-1).float(),
        lambda x: F.scaled_dot_product_attention(*[x[None, None]] * 3, is_causal=True),
        lambda x: F.conv1d(x[None], x.view(4, 4, 1)),
        lambda x: F.rms_norm(x, [4]) + F.layer_norm(x, [4]) + F.group_norm(x, 2),
        lambda x: F.batch_norm(x, None, None, training=True),
        lambda x: F.cross_entropy(x, x.argmax(1)),
        lambda x: F.embedding(x.argmax(1), x),
        lambda x: torch.linalg.solve_triangular(x.tril() + 5 * torch.eye(4, device=x.device), x, upper=False),
        lambda x: torch.view_as_real(torch.fft.rfft(x).conj() * 2),
        lambda x: x[torch.tril_indices(4, 4, device=x.device).unbind()],
        lambda x: torch._foreach_add([x, x], 1.0)[1],
    ],
)
def test_operators_and_their_gradients_equal_the_cpus(values_only, function):
    has_gradient = function not in (_into_out, _through_views)
    host = torch.randn(4, 4, generator=torch.Generator().manual_seed(0), requires_grad=has_gradient)
    device = host.detach().npu().requires_grad_(has_gradient)
    expected = function(host)
    result = function(device)
    assert result.is_npu
    torch.testing.assert_close(result.cpu(), expected)
    if has_gradient:
        expected.square().sum().backward()
        result.square().sum().backward()
        torch.testing.assert_close(device.grad.cpu(), host.grad, atol=1e-4, rtol=1e-4)


def test_a_module_moves_in_place_and_can_be_saved(values_only):
    layer = torch.nn.Linear(2, 2)
    optimizer = torch.optim.SGD(layer.parameters(), lr=1)
    bias = layer.bias.detach().clone()
    layer.npu()(torch.ones(2, device="npu")).sum().backward()
    optimizer.step()
    file = io.BytesIO()
    torch.save(layer.state_dict(), file)
    loaded = torch.load(io.BytesIO(file.getvalue()))["bias"]
    assert loaded.is_npu
    assert torch.equal(loaded.cpu(), bias - 1)


@pytest.mark.filterwarnings("ignore:Warning only once")
def test_a_kernel_that_is_registered_for_the_device_runs_there_alone(values_only):
    def twice(x, dim, half_to_float):
        out = torch.empty_like(x)
        double[(1,)](x, out, len(x))
        return out

    with torch.library._scoped_library("aten", "IMPL") as library:
        library.impl("_softmax", twice, "PrivateUse1")
        assert torch.ones(2, device="npu").softmax(0).tolist() == [2, 2]
        assert torch.ones(2).softmax(0).tolist() == [0.5, 0.5]
    assert torch.ones(2, device="npu").softmax(0).tolist() == [0.5, 0.5]
    assert values_only.launches == 1


@pytest.mark.parametrize(
    "make",
    [
        lambda x: torch.empty_like(x),
        lambda x: x.new_empty(4),
        lambda x: torch.empty_like(x, device="cpu"),
        torch.ops.aten.empty_like.default,
    ],
)
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32])
def test_empty_tensors_are_poisoned(values_only, make, dtype):
    assert make(torch.zeros(4, dtype=dtype, device="npu")).isnan().all()


def test_integers_that_native_code_allocates_are_never_written_until_torch_writes_them(values_only, module_from, fault):
    kernel = module_from("""
        @triton.jit
        def kernel(index, out):
            tl.store(out + tl.load(index), 1.0)
    """)["kernel"]
    out = torch.zeros(1, device="npu")
    allocate = lambda: torch.ops.aten.empty.memory_format([1], dtype=torch.int32, device="npu")  # noqa: E731
    fault("undefined-value", kernel[(1,)], allocate(), out)
    kernel[(1,)](allocate().zero_(), out)
    assert out.item() == 1


def test_an_address_leads_to_its_storage_while_that_lives(values_only):
    tensor = torch.ones(8, device="npu") * 2
    address = torch._C.TensorBase.data_ptr(tensor)
    assert tensor_at(address + 31).untyped_storage() is tensor.untyped_storage()
    assert tensor_at(address + 32) is None
    del tensor
    assert tensor_at(address) is None


def test_a_tensor_that_an_operator_has_resized_is_found_by_its_address(simulation):
    tensor = torch.arange(6, device="npu")
    assert tensor_at(tensor.data_ptr()).untyped_storage() is tensor.untyped_storage()


def test_a_huge_tensor_costs_only_the_pages_that_are_written(values_only):
    before = psutil.Process().memory_info().rss
    cache = torch.empty(2**16, 2**18, dtype=torch.float16, device="npu")
    rows = torch.tensor([0, 2**16 - 1], device="npu")
    cache[rows] = 1
    assert cache[rows].float().mean().item() == 1
    assert cache[7, 7].isnan()
    assert psutil.Process().memory_info().rss - before < 100 << 20


@pytest.mark.parametrize(
    "refused_by_a_device",
    [
        lambda host, device: (host + device).sum().item() == 4,
        lambda host, device: torch.equal(device, host),
        lambda host, device: host.add_(device).tolist() == [2, 2],
        lambda host, device: torch.cat([host, device]).tolist() == [1] * 4,
        lambda host, device: device.numpy().tolist() == [1, 1],
        lambda host, device: torch.testing.assert_close(device, host) is None,
        lambda host, device: double[(1,)](host, device, 2) and device.tolist() == [2, 2],
        lambda host, device: torch.autograd.grad(device.requires_grad_() * 3, device, host)[0].tolist() == [3, 3],
        lambda host, device: device.normal_(generator=torch.Generator()).is_npu,
        lambda host, device: torch.rand(2, generator=torch.Generator("npu")).is_cpu,
    ],
)
def test_a_tensor_on_the_wrong_device_is_a_warning_at_its_line(values_only, refused_by_a_device):
    with pytest.warns(ascend_sim.DeviceWarning, match="an NPU raises an error"):
        assert refused_by_a_device(torch.ones(2), torch.ones(2, device="npu"))
    (warning,) = values_only.capture.device_warnings
    assert warning.location == (__file__, refused_by_a_device.__code__.co_firstlineno)
    assert not values_only.findings


def test_a_comparison_across_devices_still_compares(values_only):
    with pytest.warns(ascend_sim.DeviceWarning), pytest.raises(AssertionError, match="not close"):
        torch.testing.assert_close(torch.ones(2, device="npu"), torch.zeros(2))


@pytest.mark.parametrize("call", [lambda x: x.to(torch.float8_e4m3fn).cumsum(0), lambda x: x.to_sparse()])
def test_what_the_cpu_cannot_do_is_unsupported(values_only, call):
    with pytest.raises(ascend_sim.Unsupported, match="the simulated device cannot run aten::"):
        call(torch.ones(2, device="npu"))
    assert len(values_only.capture.unsupported) == 1


def test_the_device_has_a_generator_of_its_own(values_only):
    torch.manual_seed(3)
    host_state = torch.get_rng_state()
    draw = lambda: F.dropout(torch.rand(64, device="npu")).tolist()  # noqa: E731
    first = draw()
    with torch.random.fork_rng(device_type="npu"):
        second = draw()
    assert draw() == second != first
    assert torch.equal(torch.get_rng_state(), host_state)
    generator = torch.npu.default_generators[0].manual_seed(3)
    assert draw() == first
    assert generator.get_state().view(torch.int64).tolist() == [3, generator.get_offset()]


def test_autocast_casts_on_the_device_alone(values_only):
    class Twice(torch.autograd.Function):
        @staticmethod
        @torch.amp.custom_fwd(device_type="npu", cast_inputs=torch.float32)
        def forward(ctx, x):
            return 2 * x

    x = torch.ones(2, 2, device="npu", requires_grad=True)
    with torch.autocast("npu", torch.bfloat16):
        low = F.linear(x, x)
        assert (low.dtype, (x.cpu() @ x.cpu()).dtype) == (torch.bfloat16, torch.float32)
        assert {each.dtype for each in (low.softmax(0), low.exp(), low.sum(), Twice.apply(low))} == {torch.float32}
        assert (low.relu().dtype, low.sum(dtype=torch.float16).dtype) == (torch.bfloat16, torch.float16)
    with torch.autocast("cpu"):
        assert (x @ x).dtype == torch.float32
    low.sum().backward()
    assert x.grad.tolist() == [[4, 4], [4, 4]]


def test_streams_and_events(values_only):
    side = torch.npu.Stream()
    start = torch.npu.current_stream().record_event()
    with torch.npu.stream(side):
        assert torch.npu.current_stream() == side != torch.npu.default_stream()
        x = torch.ones(2, device="npu")
        x.record_stream(side)
    torch.npu.current_stream().wait_stream(side)
    side.synchronize()
    torch.accelerator.synchronize()
    torch.accelerator.empty_cache()
    assert torch.npu.current_stream() == torch.npu.default_stream()
    assert str(start.elapsed_time(side.record_event())) == "nan"


def _backward():
    x = torch.ones(2, device="npu", requires_grad=True)
    (x * 3).sum().backward()
    assert x.grad.tolist() == [3, 3]


@pytest.mark.skipif(torch.cuda.is_available(), reason="torch starts a thread for a GPU, and then refuses the fork")
def test_a_forked_process_can_use_the_device_after_a_backward_pass(values_only):
    _backward()
    child = multiprocessing.get_context("fork").Process(target=_backward)
    child.start()
    child.join()
    assert child.exitcode == 0


def test_a_vendor_operator_is_unsupported_not_made_up(simulation):
    import torch_npu

    with pytest.raises(ascend_sim.Unsupported, match="npu_rms_norm"):
        torch_npu.npu_rms_norm(torch.ones(2), torch.ones(2))
    assert len(simulation.capture.unsupported) == 1, "a caller that falls back must not hide it"


def test_everything_is_put_back_and_tensors_stay_usable():
    before = torch.empty, torch.device, torch.Tensor.to, sys.modules.get("torch_npu")
    with ascend_sim.simulate():
        assert torch.npu.is_available()
        torch.set_default_device("npu")
        tensor = torch.ones(2)
    assert (torch.empty, torch.device, torch.Tensor.to, sys.modules.get("torch_npu")) == before
    assert not hasattr(torch.Tensor, "npu")
    assert not torch.npu.is_available()
    assert (tensor.device.type, torch.ones(2).device.type) == ("npu", "cpu")
    with pytest.warns(ascend_sim.DeviceWarning):
        torch.testing.assert_close(tensor + 1, torch.full([2], 2.0))


def test_the_watch_on_a_partly_written_output_ends_with_the_simulation():
    before = torch.Tensor.sum, torch.sum, torch.testing.assert_close
    with ascend_sim.Simulation(ascend_sim.Options(compile_kernels=False)):
        double[(1,)](torch.ones(2, device="npu"), torch.empty(4, device="npu"), 2)
        assert torch.sum is not before[1]
    assert (torch.Tensor.sum, torch.sum, torch.testing.assert_close) == before


@pytest.mark.slow
def test_a_missing_compiler_and_a_taken_name_get_clear_errors(tmp_path):
    program = """
import ascend_sim, torch
for _ in range(2):
    try:
        ascend_sim.Simulation().__enter__()
    except ascend_sim.SetupError as error:
        print(error)
    torch.utils.rename_privateuse1_backend("npu")
"""
    environment = os.environ | {"ASCEND_SIM_BUILDS": str(tmp_path), "CXX": "no-such-compiler"}
    finished = subprocess.run([sys.executable, "-c", program], env=environment, capture_output=True, text=True)
    assert "Building the simulated npu device" in finished.stderr
    assert "`no-such-compiler` was not found. Install g++" in finished.stdout
    assert "Set TORCH_DEVICE_BACKEND_AUTOLOAD=0" in finished.stdout


def test_a_loss_of_half_floats_is_summed_in_fp32(simulation):
    logits = torch.zeros(4096, 2000, dtype=torch.float16, device="npu", requires_grad=True)
    targets = torch.tensor([-100, 0] * 2048, device="npu")
    loss = torch.nn.functional.cross_entropy(logits, targets)
    loss.backward()
    assert (loss.dtype, loss.item()) == (torch.float16, pytest.approx(7.601, rel=1e-3))
    assert logits.grad[1, 0].item() == pytest.approx(-1 / 2048, rel=1e-2)
