"""Each check of the cube's calls fires on a faulty call, and not on its twin."""

import pytest
import torch

from ascend_sim import Unsupported

from .cube_steps import BT, F16, FB, GM, I4, I8, L0A, L0B, L0C, L1, UB, at, enumerators, numbers

# Calls without a fault: the action, its fields and its operands.
CORRECT = {
    "nd_to_nz": ([2, 2, 16, 32, 16, 2, 1, 32], {"dst": L1}),
    "copy_to_table": ([1, 1], {"dst": BT, "src": L1}),
    "fill": ([2, 1, 0, 0], {"dst": L0A}),
    "load": ([0, 2, 1, 0, 1, 0], {"dst": L0A, "src": L1, "of": F16}),
    "load_squares": ([0, 2, 1, 1, 0, 0], {"dst": L0A, "src": L1, "of": I8}),
    "load_3d": ([1, 16, 32, 32, 16, 0, 0, 1, 1, 1, 1, 1, 1], {"dst": L0B, "src": L1, "of": F16}),
    "set_boundary": ([1024], {}),
    "set_repeats": ([0, 1, 1], {}),
    "mmad": ([16, 16, 16, 0, 0, 1], {"dst": L0C, "src": L0A, "third": L0B}),
    "mmad_with_bias": ([16, 16, 16, 0, 0, 0], {"dst": L0C, "src": L0A, "third": L0B, "fourth": BT}),
    "mmad_sparse": ([16, 16, 64, 0, 0, 1], {"dst": L0C, "src": L0A, "third": L0B, "of": I8}),
    "fixpipe": ([32, 16, 16, 32, 0, 0, 0, 1, 0, 0, 0], {"src": L0C}),
    "fixpipe_nz": ([32, 16, 16, 32, 0, 0, 0, 1, 0, 0, 0, 1], {"src": L0C}),
    "fixpipe_to_l1": ([32, 16, 16, 16, 0, 1, 0, 1], {"dst": L1, "src": L0C, "to": F16}),
    "copy_result": ([16, 16, 32, 16, 0, 0, 0, 0], {"src": L0C}),
}

# What to change in a correct call, by the number of a field or the name of an operand, and a part of the message.
MISALIGNED = [
    ("nd_to_nz", {"dst": at(L1, 16)}, "multiple of 32"),
    ("nd_to_nz", {7: 36}, "second matrix"),
    ("copy_to_table", {"dst": at(BT, 32)}, "multiple of 64"),
    ("copy_to_table", {"dst": at(FB, 64)}, "multiple of 128"),
    ("fill", {"dst": at(L0A, 32)}, "multiple of 512"),
    ("load", {"dst": at(L0B, 256)}, "destination of LoadData"),
    ("load", {"src": at(L1, 8)}, "source of LoadData"),
    ("load_squares", {"dst": at(L0A, 256)}, "multiple of 512"),
    ("load_3d", {"dst": at(L0B, 256)}, "multiple of 512"),
    ("mmad", {"dst": at(L0C, 512)}, "multiple of 1024"),
    ("mmad", {"src": at(L0A, 32)}, "left matrix"),
    ("mmad", {"third": at(L0B, 32)}, "right matrix"),
    ("mmad_with_bias", {"fourth": at(BT, 32)}, "bias"),
    ("fixpipe", {"src": at(L0C, 32)}, "multiple of 64"),
    ("fixpipe_nz", {"dst": at(GM, 4)}, "multiple of 32"),
]
BAD = [
    ("nd_to_nz", {4: 65536}, "srcDValue = 65536"),
    ("nd_to_nz", {3: 65536}, "srcNdMatrixStride"),
    ("nd_to_nz", {5: 16385}, "dstNzC0Stride"),
    ("nd_to_nz", {5: 1}, "twice"),
    ("nd_to_nz", {"dst": L0A}, "must be in L1 or UB"),
    ("copy_to_table", {"to": F16}, "cannot turn float into half"),
    ("fill", {0: 32768}, "repeatTimes"),
    ("fill", {"dst": UB}, "is in UB"),
    ("load", {1: 256}, "repeatTimes = 256"),
    ("load", {2: 65536}, "srcStride"),
    ("load", {"of": I8}, "only 16-bit"),
    ("load", {"dst": L1}, "must be in L0A or L0B"),
    ("load_squares", {3: 0}, "twice"),
    ("load_squares", {"of": I4}, "cannot load int4b_t"),
    ("load_3d", {5: 8}, "kStartPt"),
    ("load_3d", {10: 2}, "larger than the image"),
    ("load_3d", {"of": I8}, "cannot transpose"),
    ("load_3d", {"action": "load_3d_as_set"}, "Call SetFmatrix"),
    ("set_boundary", {0: 512}, "boundaryValue"),
    ("set_repeats", {2: 2}, "repeatMode"),
    ("mmad", {2: 4096}, "k = 4096"),
    ("mmad", {3: 1}, "unitFlag"),
    ("mmad", {"src": L0B}, "must be in L0A"),
    ("mmad", {"to": F16}, "float by float into half"),
    ("mmad_sparse", {0: 1}, "single row"),
    ("fixpipe", {0: 4096}, "nSize"),
    ("fixpipe", {3: 31}, "twice"),
    ("fixpipe", {"to": F16}, "NoQuant, which does not turn float into half"),
    ("fixpipe", {5: 6, "to": I8}, "a scale for each column"),
    ("fixpipe", {5: 5, 6: 0x7F800000, "to": I8}, "must be finite"),
    ("fixpipe_nz", {0: 28}, "multiple of 8"),
    ("fixpipe_nz", {10: 3}, "unit flag"),
    ("fixpipe_to_l1", {5: 0, "to": torch.float32}, "must change the type"),
    ("copy_result", {7: 1}, "SetFixpipeNz2ndFlag"),
    ("copy_result", {4: 5, "to": I8}, "SetFixpipePreQuantFlag"),
]
MISSING = [
    ("copy_to_table", {0: 2}, "several bursts"),
    ("load_3d", {2: 24}, "24 channels"),
    ("mmad_sparse", {2: 32}, "no multiple of 64"),
    ("mmad_with_bias", {"fourth": at(L0C, 1024)}, "elsewhere in L0C"),
    ("fixpipe", {5: 3, 6: 1 << 36, "of": torch.int32, "to": F16}, "bit 36"),
]


def add_call(steps, action, changes):
    fields, operands = CORRECT[action]
    steps.in_gm(torch.zeros(1024))
    steps.put(L0C, torch.zeros(1024))
    named = {name: value for name, value in changes.items() if isinstance(name, str)}
    action = named.pop("action", action)
    steps.add(action, *(changes.get(index, field) for index, field in enumerate(fields)), **(operands | named))


@pytest.mark.parametrize("action", CORRECT)
def test_a_correct_call_is_quiet(steps, simulation, action):
    add_call(steps, action, {})
    steps.run()
    assert not simulation.findings


@pytest.mark.parametrize(
    ("kind", "action", "changes", "text"),
    [("misaligned-access", *case) for case in MISALIGNED] + [("bad-parameter", *case) for case in BAD],
)
def test_a_faulty_call_is_found(steps, fault, kind, action, changes, text):
    add_call(steps, action, changes)
    assert text in fault(kind, steps.run).message


@pytest.mark.parametrize(("action", "changes", "text"), MISSING)
def test_a_form_that_the_simulator_lacks_is_named(steps, action, changes, text):
    add_call(steps, action, changes)
    with pytest.raises(Unsupported, match=text):
        steps.run()


def test_unit_flags_can_be_cleared(steps, fault):
    hand_over = {3: 3}
    add_call(steps, "mmad", hand_over)
    steps.add("set_scales", 1, dst=L0C)
    add_call(steps, "mmad", hand_over)
    steps.run()
    add_call(steps, "mmad", hand_over)
    fault("deadlock", steps.run)


MISTAKES = enumerators("cube_matmul.cpp", "Mistake")


@pytest.fixture
def multiply(simulation, load):
    def run(mistake, m=21, n=40, k=50):
        a, b, c = numbers(m, k, dtype=F16), numbers(n, k, dtype=F16), torch.zeros(m + 16, n)
        load("cube_matmul.cpp").twice[1](a, b, c, m, n, k, MISTAKES.index(mistake))
        return torch.equal(c[:m], 2 * a.float() @ b.float().T)

    return run


@pytest.mark.parametrize(("mistake", "m"), [("none", 21), ("unit_flags", 21), ("no_barrier", 64)])
def test_a_product_with_padding_is_quiet(multiply, simulation, mistake, m):
    assert multiply(mistake, m)
    assert not simulation.findings


@pytest.mark.parametrize(
    ("mistake", "kind", "line"),
    [
        ("no_wait_for_l1", "pipe-race", "LoadData(a2"),
        ("no_wait_for_l0", "pipe-race", "b2, first)"),
        ("no_barrier", "pipe-race", "b2, second)"),
        ("no_wait_for_result", "pipe-race", "Fixpipe(global"),
        ("unit_flag_kept", "deadlock", "Fixpipe(global"),
        ("depth_rounded_up", "undefined-value", "Fixpipe(global"),
        ("rows_rounded_up", "undefined-value", "Fixpipe(global"),
        ("small_result", "out-of-bounds", "b2, first)"),
    ],
)
def test_a_mistake_in_a_product_is_found_at_its_line(multiply, fault, line_in, mistake, kind, line):
    assert fault(kind, multiply, mistake).location == line_in("cube_matmul.cpp", line)


def test_the_intrinsics(simulation, load):
    a, b, c = numbers(16, 32, dtype=F16), numbers(32, 16, dtype=F16), torch.zeros(16, 16)
    load("cube_matmul.cpp").with_intrinsics[1](a, b, c)
    assert torch.equal(c, a.float() @ b.float())


@pytest.mark.parametrize("is_by_column", [False, True])
def test_the_intrinsics_for_quantised_products(simulation, load, is_by_column):
    a = numbers(16, 32, dtype=torch.int8)
    b = a.flip(0).contiguous()
    factors = 2.0 ** -(torch.arange(16) % 3) if is_by_column else torch.full((16,), 0.5)
    scales = factors.view(torch.int32).long()
    c = torch.zeros(16, 16, dtype=F16)
    load("cube_matmul.cpp").quantized_with_intrinsics[1](a, b, scales, c, 0 if is_by_column else int(scales[0]))
    assert torch.equal(c, (a.float() @ b.float().T * factors).half())


@pytest.mark.parametrize(("is_load", "name"), [(True, "LoadData2DParamsV2"), (False, "FixpipeParams")])
def test_a_form_of_another_chip_compiles_but_is_inconclusive(simulation, load, is_load, name):
    with pytest.raises(Unsupported, match=name):
        load("cube_matmul.cpp").for_other_chips[1](is_load)
