"""Host code that launches kernels, and the tables that name it."""

import ctypes
import importlib
from pathlib import Path

import pytest
import torch

import ascend_sim
from ascend_sim import KernelFault, SetupError, Unsupported, ascendc

PROJECT = Path(__file__).parent / "project"
HEADING = "[[tool.ascend-conformance.ascendc]]\n"


@pytest.fixture
def extension(simulation, monkeypatch):
    """The table is found from the package's folder, since the working folder is elsewhere."""
    monkeypatch.syspath_prepend(PROJECT)
    return importlib.import_module("my_ops._C")


@pytest.fixture(params=["pybind11", "torch.ops"])
def fill(request, extension):
    return extension.fill if request.param == "pybind11" else torch.ops.my_ops.fill


def test_host_code_launches_the_variant_that_it_names(fill, simulation):
    assert fill(torch.zeros(1, device="npu"), 4).tolist() == [0.5] * 4
    assert fill(torch.zeros(1, dtype=torch.int32, device="npu"), 4).tolist() == [7] * 4
    assert simulation.launches == 2


def test_a_fault_comes_back_through_the_host_code(fill, fault):
    finding = fault("out-of-bounds", fill, torch.zeros(1, device="npu"), 5)
    assert (finding.location, finding.argument) == ((str(PROJECT / "csrc/templates.cpp"), 11), "out")


def test_a_variant_is_compiled_only_when_it_is_launched(extension, fault):
    assert "sizeof(char) != 1" in fault("compile-error", extension.fill, torch.zeros(1, device="npu"), -1).message


def test_what_a_kernel_leaves_unwritten_cannot_pass_a_test(extension):
    out = extension.fill(torch.zeros(1, dtype=torch.int32, device="npu"), 3)
    with pytest.raises(KernelFault, match="left elements of `out` unwritten"):
        assert (out > 0).all()


def test_a_source_with_a_gap_spoils_only_its_own_functions(extension, simulation):
    with pytest.raises(Unsupported, match=r"the header `hccl/hccl.h`. So needs_more.cpp is left out"):
        extension.needs_more()
    assert simulation.capture.unsupported[0].location == (str(PROJECT / "csrc/needs_more.cpp"), 1)


def test_host_code_sees_the_simulated_chip(extension):
    assert extension.vector_cores() == 40
    with ascend_sim.simulate("Ascend910B1"):
        assert extension.vector_cores() == 48


def test_a_library_launches_by_name_with_the_settings_of_each_table(simulation, fault):
    library = ctypes.CDLL(str(PROJECT / "my_ops/lib/libmy_ops.so"))
    assert fault("out-of-bounds", library.add_step_on_device, 10, 2).argument == "data"
    assert library.add_step_on_device(10, 1) == 16
    torch.ops.load_library(str(PROJECT / "libmy_ops.so"))


@pytest.mark.parametrize(
    ("source", "error", "words"),
    [
        ("int main() { return oops; }", KernelFault, "oops"),
        ('#include "hccl/hccl.h"\nint main() {}', Unsupported, "hccl/hccl.h"),
        (None, SetupError, "no file matches"),
    ],
)
def test_torch_does_not_hide_why_a_library_was_not_built(simulation, tmp_path, source, error, words):
    (tmp_path / "pyproject.toml").write_text(HEADING + 'library = "libbroken.so"\nsources = ["*.cpp"]')
    if source:
        (tmp_path / "broken.cpp").write_text(source)
    with pytest.raises(error, match=words):
        torch.ops.load_library(str(tmp_path / "libbroken.so"))


def test_a_whole_program_gets_its_arguments_and_may_set_marks_for_the_profiler(simulation):
    program = ascendc.load_extension("program", [PROJECT / "csrc/program.cpp"])
    assert program.main(1, (ctypes.c_char_p * 2)(b"demo")) == len("demo")


def test_load_extension_needs_no_table(simulation):
    sources = [PROJECT / "csrc/plain.cpp", PROJECT / "csrc/by_name.cpp"]
    library = ascendc.load_extension("plain", sources, defines={"HAVE_WORKSPACE": None, "STEP": 4})
    assert library.add_step_on_device(10, 1) == 18


def test_host_code_captures_a_graph_of_a_kernel_that_calls_into_another_source(simulation):
    library = ascendc.load_extension("graph", [PROJECT / "csrc/graph.cpp", PROJECT / "csrc/doubled.cpp"])
    assert library.double_by_graph(5, 0) == 5
    assert library.double_by_graph(5, 3) == 40


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ('module = "m"\nsource = ["a.cpp"]', "unknown field `source`. The keys are module, "),
        ('module = "m"\nlibrary = "l.so"\nsources = ["a.cpp"]', "exactly one of"),
        ('module = "m"', "needs `sources`"),
        ('module = "m"\nsources = ["a.cpp"]\nauto-sync = "off"', "Expected `bool`"),
        ('module = "m"\nsources = ["*.cpp"]', r"entry 1 of .* no file matches '\*.cpp'"),
        ("module = ", "not valid TOML"),
    ],
)
def test_a_wrong_table_is_explained(tmp_path, monkeypatch, table, message):
    (tmp_path / "pyproject.toml").write_text(HEADING + table)
    monkeypatch.chdir(tmp_path)
    with pytest.raises(SetupError, match=message), ascend_sim.simulate():
        importlib.import_module("m")


WITH_ITS_OWN_HEADER = """
#include "acl/acl.h"
#include "kernel_operator.h"

extern "C" uint32_t aclrtlaunch_store_seven(uint32_t blocks, aclrtStream stream,
                                            void* out);
extern "C" __global__ __aicore__ void store_seven(GM_ADDR out) { *reinterpret_cast<__gm__ int32_t*>(out) = 7; }
extern "C" void launch(void* out) { aclrtlaunch_store_seven(1, nullptr, out); }
extern "C" void launch_with_brackets(void* out) { store_seven<<<1, nullptr, nullptr>>>(out); }
"""


@pytest.mark.parametrize("name", ["launch", "launch_with_brackets"])
def test_a_launch_may_be_declared_by_hand_or_take_an_untyped_pointer(tmp_path, simulation, name):
    source = tmp_path / "seven.cpp"
    source.write_text(WITH_ITS_OWN_HEADER)
    out = torch.zeros(1, dtype=torch.int32, device="npu")
    launch = getattr(ascendc.load_extension("seven", [source]), name)
    launch(ctypes.c_void_p(out.data_ptr()))
    assert out.item() == 7
