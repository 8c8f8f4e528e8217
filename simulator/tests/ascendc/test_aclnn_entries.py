"""The aclnn entries of an operator project, as bindings reach them through its table."""

import ctypes
from pathlib import Path

import pytest
import torch

import ascend_sim
from ascend_kernels import aclnn
from ascend_sim import SetupError, Unsupported, ascendc
from ascend_sim._ascendc.operators.entries import ENTRIES

PROJECT = Path(__file__).parent / "operator_project"
SHIFT = aclnn.Operator("aclnnShift", "aclTensor* x, int64_t step, int64_t key, aclTensor* y")
SHIFT_V1 = aclnn.Operator("aclnnShiftV1", "aclTensor* x, int64_t step, int64_t key, char* fault, aclTensor* y")
SHIFT_TWICE = aclnn.Operator("aclnnShiftTwice", "aclTensor* x, int64_t step, aclTensor* y")
ECHO = aclnn.Operator("aclnnEchoAll", "aclTensor*, aclIntArray*, aclTensorList*, double, aclIntArray*, aclTensor*")


@pytest.fixture(autouse=True)
def nothing_is_loaded(monkeypatch):
    monkeypatch.setattr(ENTRIES, "loaded_folders", {})


@pytest.fixture
def simulation(monkeypatch):
    monkeypatch.chdir(PROJECT)
    with ascend_sim.simulate() as running:
        yield running


@pytest.fixture
def x(simulation):
    return torch.arange(6, dtype=torch.int32, device="npu")


@pytest.fixture
def y(x):
    return torch.empty_like(x)


def test_a_generated_entry_takes_inputs_attributes_and_outputs(x, y, simulation):
    SHIFT(x.view(2, 3).T, 10, 1, y.view(3, 2))
    assert y.tolist() == [10, 13, 11, 14, 12, 15]
    SHIFT(x[4:], 1, 1, y[1:3])
    assert y.tolist() == [10, 5, 6, 14, 12, 15]
    assert simulation.launches == 2


def test_faults_come_back_through_the_entry(x, y, fault, simulation):
    SHIFT_V1(x, 1, 1, "divide", y)
    assert "divides" in fault("crash", SHIFT_V1, x, 0, 1, "divide", y).message
    assert fault("out-of-bounds", SHIFT, x, 0, 1, y[:5]).argument == "y"
    assert [finding.kind for finding in simulation.findings] == ["crash", "out-of-bounds"]


def test_a_refusal_is_a_status_that_the_suite_takes_as_declined(x, y):
    with pytest.raises(aclnn.StatusError, match="step 101 is more than 100") as refusal:
        SHIFT(x, 101, 1, y)
    assert refusal.value.status == 561002
    assert isinstance(refusal.value, NotImplementedError)


def test_a_mistake_of_the_caller_is_a_plain_status(x, y):
    with pytest.raises(aclnn.StatusError, match="161001, a null argument: `x` is required") as error:
        SHIFT(None, 1, 1, y)
    assert not isinstance(error.value, NotImplementedError)
    with pytest.raises(aclnn.StatusError, match=r"161002, an invalid argument: step 0 moves nothing$"):
        SHIFT_TWICE(x, 0, y)
    with pytest.raises(aclnn.StatusError, match=r"ViewCopy cannot copy DT_INT32 \[6\] to DT_INT32 \[5\]"):
        SHIFT_TWICE(x, 1, y[:5])


def test_a_handwritten_entry_runs_the_steps_of_its_executor(x, simulation):
    out = torch.zeros_like(x)
    SHIFT_TWICE(x[1::2], 10, out[::2])
    assert out.tolist() == [21, 0, 23, 0, 25, 0]
    assert simulation.launches == 2


def test_a_handwritten_entry_transposes_pads_and_slices(x):
    out = torch.empty(4, 3, dtype=torch.int32, device="npu")
    aclnn.Operator("aclnnRearrange", "aclTensor* x, aclTensor* out")(x, out)
    assert out.tolist() == [[0, 0, 0], [3, 0, 0], [4, 0, 0], [5, 0, 0]]


def test_a_handwritten_entry_wraps_a_generated_one(x):
    seen = torch.empty(9, dtype=torch.int64, device="npu")
    state = x.clone()
    ECHO(state[::2], [3, 12], [x, x + 50], 2.5, None, seen)
    assert seen.tolist() == [3, 0, 1, 5, 12, 6, 5, 50, 20]
    assert state.tolist() == [1, 1, 3, 3, 5, 5]


def test_a_binding_in_host_code_finds_the_entries(x, y):
    binding = ctypes.CDLL("libbinding.so")
    binding.recent_error.restype = ctypes.c_char_p
    tensors = ctypes.c_void_p(x.data_ptr()), ctypes.c_void_p(y.data_ptr()), 6
    assert binding.shift(b"aclnnShift", *tensors, 2, 0) == 0
    assert y.tolist() == [2, 3, 4, 5, 6, 7]
    assert binding.shift(b"aclnnShift", *tensors, 2, 1) == 161002
    assert binding.recent_error() == b"the workspace has 16777239 bytes, but the call needs 16777240"
    with pytest.raises(ascendc.Refused, match="more than 100"):
        binding.shift(b"aclnnShift", *tensors, 101, 0)
    with pytest.raises(Unsupported, match=r"does not have `aclnnAbs`.* `operator` table"):
        binding.shift(b"aclnnAbs", *tensors, 2, 0)


def test_load_operator_needs_no_table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with ascend_sim.simulate():
        x = torch.ones(2, dtype=torch.int32, device="npu")
        with pytest.raises(aclnn.Unavailable):
            SHIFT(x, 1, 1, x)
        ascendc.load_operator(PROJECT, name="Shift")
        SHIFT(x, 1, 1, x)
        assert x.tolist() == [2, 2]


@pytest.mark.parametrize(("folder", "message"), [("csrc", "no file matches 'csrc'"), (".", "not the folder of an op")])
def test_a_wrong_table_is_explained(tmp_path, monkeypatch, folder, message):
    (tmp_path / "pyproject.toml").write_text(f'[[tool.ascend-conformance.ascendc]]\noperator = "{folder}"')
    monkeypatch.chdir(tmp_path)
    with pytest.raises(SetupError, match=message), ascend_sim.simulate():
        pass
