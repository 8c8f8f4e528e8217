"""Operator projects: their own definition, inference and tiling, and then the kernel that those choose."""

import shutil
from pathlib import Path

import pytest
import torch

import ascend_sim
from ascend_sim import Unsupported, ascendc
from ascend_sim._ascendc.operators.folders import OperatorFolder

PROJECT = Path(__file__).parent / "operator_project"


def line_in(name, text, project=PROJECT):
    path = project / name
    (number,) = (number for number, line in enumerate(path.read_text().splitlines(), 1) if text in line)
    return str(path), number


@pytest.fixture(scope="module")
def loaded():
    return {name: ascendc.load_operator(PROJECT, name=name) for name in ("Shift", "EchoAll", "Product")}


@pytest.fixture
def shift(loaded, simulation):
    return loaded["Shift"]


@pytest.fixture
def x(simulation):
    return torch.arange(6, dtype=torch.int32, device="npu")


@pytest.fixture
def echo(loaded, x):
    def call(bias=None, state=None, **attributes):
        state = x.clone() if state is None else state
        return loaded["EchoAll"](bias, state, [3, 11], [x, x + 40], **attributes)

    return call


def test_each_type_gets_its_own_binary(shift, x, simulation):
    assert shift(x, step=2).tolist() == [2, 3, 4, 5, 6, 7]
    assert shift(x=x / 2, step=2).tolist() == [2, 2.5, 3, 3.5, 4, 4.5]
    assert simulation.launches == 2


def test_an_output_can_be_given(shift, x):
    y = torch.empty_like(x)
    assert shift(x, y=y, step=1) is y
    assert y.tolist() == [1, 2, 3, 4, 5, 6]


def test_empty_outputs_launch_nothing(shift, x, simulation):
    assert shift(x[:0], step=1000).shape == (0,)
    assert simulation.launches == 0


def test_all_kinds_of_argument_reach_the_tiling_and_the_kernel(echo, x):
    seen, state = echo(width=3)
    assert seen.dtype == torch.int64
    assert seen.tolist() == [3, 0, 1, 5, 11, 6, 3, 40, 20]
    assert state.tolist() == [1, 2, 3, 4, 5, 6]


def test_a_template_key_chooses_the_instance_and_its_cores(echo, x):
    with ascend_sim.simulate("Ascend910_9382"):
        seen, _ = echo(x.float(), width=64, factor=4, pair=[0, -9])
        assert seen.tolist() == [64, 1, 2, 5, 11, -9, 8, 40, 24]


def test_strided_inputs_are_copied_and_an_input_in_place_is_copied_back(shift, echo, x):
    assert shift(x.view(2, 3).T, step=0).tolist() == [[0, 3], [1, 4], [2, 5]]
    state = x.clone()
    echo(state=state[::2], width=3)
    assert state.tolist() == [1, 1, 3, 3, 5, 5]


def test_a_refusal_has_the_words_of_the_tiling(shift, x, simulation):
    file, line = line_in("op_host/shift.cpp", "more than 100")
    with pytest.raises(ascendc.Refused) as refusal:
        shift(x, step=101)
    assert str(refusal.value) == f"the tiling of Shift refuses this call: step 101 is more than 100 ({file}:{line})"
    with pytest.raises(NotImplementedError, match=r"refuses this call: x has 3 axes$"):
        shift(x.view(1, 2, 3), step=1)
    assert not simulation.capture.findings


def test_the_definition_refuses_other_types_and_other_chips(shift, x):
    with pytest.raises(ascendc.Refused, match=r"does not list these types: x: DT_FLOAT16$"):
        shift(x.half(), step=1)
    with pytest.raises(ascendc.Refused, match=r"x: DT_INT32, y: DT_FLOAT$"):
        shift(x, y=x.float(), step=1)
    with ascend_sim.simulate("Ascend910_9382"), pytest.raises(ascendc.Refused, match=r'AddConfig."ascend910_93".'):
        shift(x, step=1)


@pytest.mark.parametrize(
    ("planted", "bad_step", "kind", "words"),
    [
        ("divide", 0, "crash", "divides an integer by zero"),
        ("index", 2, "bad-tiling", "index outside an array"),
        ("null", None, "crash", "no memory"),
        ("values", None, "crash", "ValueDepend"),
        ("large", None, "bad-tiling", "gives 32 bytes of data, but there is room for 24"),
    ],
)
def test_a_fault_of_the_tiling_is_found_at_its_line(shift, x, fault, planted, bad_step, kind, words):
    finding = fault(kind, shift, x, step=bad_step or 0, fault=planted)
    assert words in finding.message
    assert finding.location == line_in("op_host/shift.cpp", f'fault == "{planted}"')
    assert shift(x, step=1, fault="" if bad_step is None else planted).shape == x.shape


def test_an_exception_of_the_tiling_is_a_crash(shift, x, fault):
    assert "nothing catches: vector" in fault("crash", shift, x, step=2, fault="throw").message
    assert shift(x, step=1, fault="throw").tolist() == x.tolist()


def test_a_function_that_no_source_defines_is_inconclusive(shift, x):
    with pytest.raises(Unsupported, match=r"`DefinedElsewhere`.*add that file to `sources`") as gap:
        shift(x, step=1, fault="missing")
    assert gap.value.location == line_in("op_host/shift.cpp", 'fault == "missing"')


def test_a_key_with_no_kernel_is_found(shift, echo, x, fault):
    finding = fault("bad-tiling", shift, x, step=1, key=4)
    assert "key 4, but no kernel has that key: its TILING_KEY_IS has 1, 2, 3." in finding.message
    assert finding.location == line_in("op_host/shift.cpp", "SetTilingKey")
    assert finding.other_location == line_in("op_kernel/shift.cpp", "__global__")
    assert "kHasBias = 0, kWidth = 4, which ASCENDC_TPL_SEL does not" in fault("bad-tiling", echo, width=4).message
    assert "may not be declared" in fault("bad-tiling", echo, width=5).message


def test_the_workspace_is_poisoned_and_no_larger_than_asked_for(shift, x, fault):
    assert shift(x, step=1, key=2).tolist() == [1, 2, 3, 4, 5, 6]
    finding = fault("out-of-bounds", shift, x, step=1, key=2, fault="workspace")
    assert (finding.location, finding.argument) == (line_in("op_kernel/shift.cpp", "// writes"), "workspace")
    finding = fault("undefined-value", shift, x, step=-1, key=2)
    assert finding.location == line_in("op_kernel/shift.cpp", "// reads")


def test_blocks_that_meet_must_fit_the_chip(shift, x, fault):
    assert shift(x, step=1, key=3).tolist() == [1, 2, 3, 4, 5, 6]
    assert "41 blocks" in fault("deadlock", shift, x, step=1, key=3, fault="blocks").message
    assert "0 blocks" in fault("grid-limit", shift, x, step=1, fault="no blocks").message


def test_tiling_data_that_is_not_set_holds_garbage(shift, x):
    assert shift(x, step=0, fault="unset")[0] == -0x54545455


def test_a_graph_replays_an_operator(shift, x):
    graph = torch.npu.NPUGraph()
    with torch.npu.graph(graph):
        y = shift(x, step=1, key=2)
    x += 10
    graph.replay()
    assert y.tolist() == [11, 12, 13, 14, 15, 16]


@pytest.mark.parametrize(
    ("inputs", "named", "message"),
    [
        (1, {}, "needs the attribute `step`"),
        (0, {"step": 1}, "`x` is required"),
        (2, {"step": 1}, "has the inputs x, but got 2"),
        (1, {"step": 0.5}, "`step` takes int, not 0.5"),
        (1, {"steps": 1}, "has no `steps`. It has: x, y, step, key, fault"),
        (0, {"x": 3, "step": 1}, "`x` takes a tensor, not int"),
    ],
)
def test_wrong_arguments_are_explained(shift, x, inputs, named, message):
    with pytest.raises(TypeError, match=message):
        shift(*[x] * inputs, **named)


def test_a_wrong_folder_or_name_is_explained(tmp_path):
    with pytest.raises(FileNotFoundError, match="no C\\+\\+ source in op_host"):
        ascendc.load_operator(tmp_path)
    with pytest.raises(ValueError, match=r"one of the operators in .*: EchoAll, Product, Shift"):
        ascendc.load_operator(PROJECT)


def test_auto_sync_comes_from_the_cmake_files(tmp_path):
    def auto_sync(folder, operator, given=None):
        return OperatorFolder.checked(folder, (), (), None, given).has_auto_sync(operator)

    assert (auto_sync(PROJECT, "Shift"), auto_sync(PROJECT, "EchoAll")) == (False, True)
    assert auto_sync(PROJECT, "Shift", True)
    copy = shutil.copytree(PROJECT, tmp_path / "copy")
    (copy / "CMakeLists.txt").write_text("options(ALL --cce-auto-sync=false)\noptions(Shift --cce-auto-sync=on)")
    assert not auto_sync(copy, "EchoAll")
    with pytest.raises(ValueError, match="both on and off for Shift"):
        auto_sync(copy, "Shift")


@pytest.fixture
def product(loaded, simulation):
    def call(m, n, k, **attributes):
        a = torch.randint(-3, 4, (m, k)).float()
        b = torch.randint(-3, 4, (k, n)).float()
        c = loaded["Product"](a.npu(), b.npu(), c=torch.empty(m, n, device="npu"), **attributes)
        assert torch.equal(c.cpu(), a @ b)

    return call


@pytest.mark.parametrize("sizes", [(1, 1, 1), (17, 100, 9), (300, 20, 70), (530, 600, 3)])
def test_our_matmul_tiling_covers_the_result_and_the_report_says_that_it_stood_in(product, simulation, sizes):
    product(*sizes)
    product(*sizes, tile=32)
    (note,) = simulation.not_checked
    assert "Matmul: the simulator's own tiling stood in" in note


def test_an_operator_without_a_library_tiling_gets_no_such_note(shift, x, simulation):
    shift(x, step=1)
    assert not simulation.not_checked


def test_our_matmul_tiling_refuses_a_tile_that_does_not_fit(product):
    with pytest.raises(ascendc.Refused):
        product(600, 600, 8, tile=256)


def test_matmul_needs_the_workspace_of_the_system(product, fault):
    assert "GetLibApiWorkSpaceSize" in fault("bad-parameter", lambda: product(1, 1, 1, has_workspace=False)).message


def test_the_host_sources_of_other_chips_are_not_built(tmp_path):
    for name in ("op_host/arch32/tiling.cpp", "op_host/arch35/tiling.cpp", "op_kernel/kernel.cpp"):
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).touch()
    assert OperatorFolder.checked(tmp_path, [], [], None, None).recipe.sources == (
        tmp_path / "op_host/arch32/tiling.cpp",
    )
