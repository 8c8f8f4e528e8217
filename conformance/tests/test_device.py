"""The device target, with the CPU in the place of a card. What needs torch_npu is tested in csrc/stand_in/tests."""

import contextlib

import pytest
import torch
import triton
from triton.runtime.errors import OutOfResources
from triton.runtime.jit import JITFunction, KernelInterface

from ascend_conformance._running.device import Device
from ascend_conformance._running.tracebacks import message_of


@pytest.fixture
def device(monkeypatch):
    monkeypatch.setattr(torch.cpu, "get_device_name", lambda number: "a CPU", raising=False)
    device = Device("cpu")
    yield device
    device.finish()
    device._patches.close()


@pytest.fixture
def kernel(monkeypatch):
    """A kernel for a device that has no room for blocks above 8."""

    def run(self, *arguments, BLOCK, **options):
        if BLOCK > 8:
            raise OutOfResources(BLOCK, 8, "memory")

    monkeypatch.setattr(JITFunction, "run", run)

    @triton.jit
    def empty(n, BLOCK: triton.language.constexpr):
        pass

    return empty


def tuned(kernel, *blocks):
    def measure(call, quantiles):
        call()
        return [1.0, 1.0, 1.0]

    configs = [triton.Config({"BLOCK": block}) for block in blocks]
    return triton.runtime.Autotuner(kernel, kernel.arg_names, configs, ["n"], None, None, do_bench=measure)


def test_a_swallowed_launch_error_is_found_at_its_line(device, kernel, source_at):
    launcher = kernel[(1,)]
    device.begin(0)
    for _ in range(2):
        with contextlib.suppress(OutOfResources):
            kernel[(1,)](1, BLOCK=16)
    with contextlib.suppress(OutOfResources):
        launcher(2, BLOCK=16)
    with contextlib.suppress(OutOfResources):
        kernel.run(3, BLOCK=16, grid=(1,), warmup=False)
    device.finish()
    observations = device.swallowed_errors()
    assert {(observation.kind, observation.severity) for observation in observations} == {("swallowed-error", "error")}
    assert "OutOfResources" in observations[0].message
    assert [source_at(observation.location).strip() for observation in observations] == [
        "kernel[(1,)](1, BLOCK=16)",
        "launcher(2, BLOCK=16)",
        "kernel.run(3, BLOCK=16, grid=(1,), warmup=False)",
    ]
    device.begin(0)
    kernel[(1,)](1, BLOCK=8)
    assert device.swallowed_errors() == []


def test_a_config_that_the_autotuner_passes_over_is_no_error(device, kernel):
    device.begin(0)
    tuned(kernel, 16, 8)[(1,)](1)
    assert device.swallowed_errors() == []
    with contextlib.suppress(OutOfResources):
        tuned(kernel, 16, 32)[(1,)](1)
    assert [observation.kind for observation in device.swallowed_errors()] == ["swallowed-error"]


def test_triton_is_as_it_was_when_timing_starts(device):
    before = JITFunction.run, KernelInterface.__getitem__
    device.begin(0)
    device.finish()
    assert before == (JITFunction.run, KernelInterface.__getitem__)


def test_a_long_message_keeps_its_end():
    message = message_of(RuntimeError("The launch failed. " + "Some advice. " * 500 + "The head size is too large."))
    assert message.startswith("The launch failed.")
    assert message.endswith("The head size is too large.")
    assert len(message) < 1300
