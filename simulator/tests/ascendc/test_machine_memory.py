"""Bounds, undefined bytes, the data cache, atomic copies, and kernels that crash or never end."""

import functools

import pytest
import torch

import ascend_sim

SOURCE = "machine_memory.cpp"
UB_SIZE = 192 * 1024


@pytest.fixture
def kernels(load, simulation):
    return load(SOURCE, auto_sync=False)


@pytest.fixture
def line(line_in):
    return functools.partial(line_in, SOURCE)


@pytest.fixture
def x(simulation):
    return torch.arange(1.0, 129.0, device="npu")


@pytest.fixture
def out(simulation):
    return torch.zeros(128, device="npu")


@pytest.mark.parametrize(
    ("source", "target", "marker", "argument"),
    [(65, 0, "// copy in", "x"), (-1, 0, "// copy in", "x"), (0, 65, "// copy out", "out")],
)
def test_a_copy_that_leaves_its_tensor(kernels, x, out, fault, line, source, target, marker, argument):
    kernels.copy_at[1](x, out, 64, 64)
    assert torch.equal(out[64:], x[64:])
    finding = fault("out-of-bounds", kernels.copy_at[1], x, out, source, target)
    assert (finding.location, finding.argument) == (line(marker), argument)


def test_a_copy_that_lands_in_another_tensor_is_out_of_bounds(kernels, x, out, fault):
    distance = (out.data_ptr() - x.data_ptr()) // 4
    assert fault("out-of-bounds", kernels.copy_at[1], x, out, distance, 0).argument == "x"


def test_a_stray_copy_changes_only_the_bytes_inside_its_tensor(kernels, x, out, known, simulation):
    known.append(lambda finding: True)
    kernels.copy_at[1](x, out[:64], 0, 8)
    assert out.tolist() == [0] * 8 + x[:56].tolist() + [0] * 64
    assert [finding.kind for finding in simulation.findings] == ["out-of-bounds"]


@pytest.mark.parametrize(
    ("source", "target", "marker"), [(128, 0, "// raw read"), (0, -1, "// raw write"), (0, 1 << 40, "// raw write")]
)
def test_raw_pointers_are_checked(kernels, x, out, fault, line, source, target, marker):
    kernels.through_pointers[1](x, out, 127, 127)
    assert out[127] == 128
    assert fault("out-of-bounds", kernels.through_pointers[1], x, out, source, target).location == line(marker)


def test_a_null_pointer(kernels, out, fault):
    assert "null" in fault("out-of-bounds", kernels.through_pointers[1], None, out, 0, 0).message


def test_a_struct_that_is_longer_than_its_tensor(kernels, x, out, fault):
    kernels.read_tiling[1](x[:8], out)
    assert "bytes 0 to 31" in fault("out-of-bounds", kernels.read_tiling[1], x[:7], out).message


def test_an_operand_that_reaches_into_the_next_buffer(kernels, fault, line):
    kernels.fill_buffer[1](256, 256, 8, 56)
    assert fault("out-of-bounds", kernels.fill_buffer[1], 256, 256, 8, 57).location == line("// filled")


def test_the_chip_has_only_so_much_memory(kernels, fault, line):
    kernels.fill_buffer[1](UB_SIZE - 32, 32, 0, 8)
    assert fault("on-chip-overflow", kernels.fill_buffer[1], UB_SIZE - 32, 33, 0, 8).location == line(
        "// second buffer"
    )
    fault("on-chip-overflow", kernels.fill_buffer[1], UB_SIZE, 0, UB_SIZE // 4 - 8, 9)
    fault("on-chip-overflow", kernels.fill_buffer[1], 256, 256, -8, 8)


def test_padding_may_be_computed_on_and_stored_but_may_not_reach_a_result(kernels, x, out, fault, line):
    scratch = torch.empty(64, device="npu")
    kernels.pad[1](x, out, scratch, 8)
    torch.testing.assert_close(out[:8], x[:8].exp())
    finding = fault("undefined-value", kernels.pad[1], x, out, scratch, 16)
    assert (finding.location, finding.argument, finding.index) == (line("// result"), "out", (8,))


def test_an_input_that_was_never_written_may_not_reach_a_result(kernels, out, fault):
    finding = fault("undefined-value", kernels.copy_at[1], torch.empty(64, device="npu"), out, 0, 0)
    assert "global memory that was never written" in finding.message


def test_the_scalar_unit_may_not_read_undefined_bytes(kernels, x, out, fault, line):
    kernels.branch_on[1](x, 7)
    assert fault("undefined-value", kernels.branch_on[1], x, 8).location == line("// branch")
    index = torch.empty(8, device="npu")
    assert fault("undefined-value", kernels.through_pointers[1], index, out, 0, 0).location == line("// raw read")


def test_scalar_stores_of_two_cores_may_not_share_a_cache_line(kernels, out, fault, line):
    kernels.scalar_stores[4](out, 16, 0)
    assert out[:64:16].tolist() == [0, 1, 2, 3]
    finding = fault("shared-cache-line", kernels.scalar_stores[4], out, 15, 0)
    assert finding.location == finding.other_location == line("// scalar store")
    fault("race", kernels.scalar_stores[4], out, 0, 0)


def test_stores_past_the_cache_may_share_a_line(kernels, out):
    kernels.scalar_stores[4](out, 1, 1)
    assert out[:4].tolist() == [0, 1, 2, 3]


def test_cores_may_share_a_line_if_they_flush_it_in_turn(kernels, out, fault):
    kernels.take_turns_on_line[3](out, 0)
    assert out[:4].tolist() == [1, 2, 3, 0]
    fault("shared-cache-line", kernels.take_turns_on_line[3], out, 1)


def test_a_copy_does_not_see_a_scalar_store_until_its_line_is_flushed(kernels, x, out, fault):
    kernels.scalar_then_copy[1](x, out, 0)
    assert out[0] == 5
    assert "DataCacheCleanAndInvalid" in fault("pipe-race", kernels.scalar_then_copy[1], x, out, 16).message


def test_a_scalar_read_does_not_see_a_copy_until_its_line_is_dropped(kernels, x, out, fault, line, capsys):
    kernels.copy_then_scalar[1](x, out, 0)
    assert capsys.readouterr().out == "0.0 then 2.0 in block 0 of one\n"
    finding = fault("race", kernels.copy_then_scalar[1], -x, out, 1)
    assert (finding.location, finding.other_location) == (line("// may be old"), line("// fills the cache"))


DTYPES = [torch.float32, torch.float16, torch.bfloat16, torch.int32, torch.int16, torch.int8]


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_atomic_copies_of_several_cores_do_not_race(kernels, dtype, fault):
    rows = torch.randint(-20, 20, (4, 64), generator=torch.Generator().manual_seed(0))
    for kind, expected in enumerate([rows.sum(0), rows.amax(0), rows.amin(0)], start=1):
        result = rows[3].to("npu", dtype)
        kernels.update_atomically[3](rows.to("npu", dtype), result, kind, DTYPES.index(dtype))
        assert result.tolist() == expected.tolist()
    fault("race", kernels.update_atomically[3], rows.to("npu", dtype), result, 0, DTYPES.index(dtype))


def test_an_atomic_copy_needs_a_value_to_add_to(kernels, x, fault):
    fault("undefined-value", kernels.update_atomically[2], x, torch.empty(64, device="npu"), 1, 0)


def test_an_atomic_copy_races_with_a_plain_one(kernels, x, out, fault):
    kernels.clear_then_add[2](x, out, 0)
    assert torch.equal(out[:64], x[:64] + x[64:])
    fault("race", kernels.clear_then_add[2], x, out, 1)


@pytest.mark.parametrize(
    ("how", "kind", "words"),
    [
        (1, "crash", "by zero"),
        (2, "crash", "out of stack"),
        (3, "crash", "no memory"),
        (5, "assertion", "`how != 5` is false. how is 5"),
        (6, "assertion", "Trap"),
    ],
)
def test_the_process_goes_on_after_a_kernel_stops(kernels, fault, how, kind, words):
    result = torch.zeros(1, dtype=torch.int32, device="npu")
    assert words in fault(kind, kernels.go_wrong[2], result, how, 0).message
    kernels.go_wrong[2](result, 0, 0)
    assert result.item() == 1


def test_a_crash_has_its_line(kernels, out, fault, line):
    assert fault("crash", kernels.go_wrong[1], out, 1, 0).location == line("// divides")


def test_an_endless_loop(load, fault, line):
    with ascend_sim.simulate(max_loop_steps=1000):
        finding = fault("endless-loop", load(SOURCE).go_wrong[1], torch.zeros(1, device="npu"), 4, 0)
    assert finding.location == line("// loops")


def test_each_core_and_each_launch_has_its_own_global_variables(kernels, out):
    for _ in range(2):
        kernels.count_in_variable[3](out)
        assert out[:48:16].tolist() == [101, 102, 103]
