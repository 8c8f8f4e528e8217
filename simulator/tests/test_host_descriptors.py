"""Tensor descriptors that are made on the host, as later versions of triton-ascend take them."""

import pytest
import torch
import triton
import triton.language as tl

import ascend_sim

pytestmark = pytest.mark.ascend_front_end


@pytest.fixture
def descriptor(simulation):
    from triton.tools.tensor_descriptor import TensorDescriptor

    return TensorDescriptor


def numbers(rows, columns, dtype=torch.float32):
    return torch.arange(rows * columns).view(rows, columns).to(dtype).npu()


@triton.jit
def copy(source, step, target, unused=None, SHIFT: tl.constexpr = 0):
    row = tl.program_id(0) * source.block_shape[0] * step
    for column in range(0, target.shape[1], source.block_shape[1] * 1):
        block = source.load([row + SHIFT, column])
        target.store([row, column], block.to(source.dtype))


@pytest.mark.parametrize(("dtype", "padding"), [(torch.float32, "zero"), (torch.float32, "nan"), (torch.int32, "zero")])
def test_loads_are_padded_and_stores_are_clipped(values_only, descriptor, dtype, padding):
    x = numbers(3, 8, dtype)
    out = torch.full((6, 12), -1.0, device="npu")
    source = descriptor(x, [3, 6], [8, 1], [2, 8], padding)
    copy[lambda bound: (triton.cdiv(bound["target"].shape[0], 2),)](
        source, 1, target=descriptor(out, [5, 9], [12, 1], [2, 8]), SHIFT=-1
    )
    expected = torch.full((6, 12), -1.0)
    expected[:5, :9] = 0.0 if padding == "zero" else torch.nan
    expected[1:4, :6] = x.cpu()[:, :6]
    assert out.cpu().allclose(expected, rtol=0, atol=0, equal_nan=True)


@pytest.mark.parametrize(("name", "text"), [("source", "source.load"), ("target", "target.store")])
def test_a_shape_that_exceeds_the_tensor_is_out_of_bounds(values_only, descriptor, fault, line_of, name, text):
    arguments = {each: descriptor.from_tensor(numbers(3, 8), [2, 8]) for each in ("source", "target")}
    copy[(2,)](step=1, **arguments)
    arguments[name].shape = [4, 8]
    finding = fault("out-of-bounds", copy[(2,)], step=1, **arguments)
    assert (finding.argument, finding.location) == (name, line_of(copy, text))


def test_programs_that_store_one_block_race(values_only, descriptor, fault):
    @triton.jit
    def overlap(target):
        target.store([0, 0], tl.zeros(target.block_shape, target.dtype) + tl.program_id(0))

    fault("race", overlap[(2,)], descriptor.from_tensor(numbers(2, 8), [2, 8]))


def test_each_config_runs_with_the_block_shape_of_its_hook(values_only, descriptor, fault):
    def set_blocks(arguments):
        arguments["source"].block_shape = arguments["target"].block_shape = [arguments["ROWS"], 8]

    @triton.autotune([triton.Config({"ROWS": rows}, pre_hook=set_blocks) for rows in (2, 4)], key=[])
    @triton.jit
    def double(source, target, ROWS: tl.constexpr, STEP: tl.constexpr):
        tl.static_assert(source.block_shape[0] == ROWS)
        row = tl.program_id(0) * (STEP if STEP else ROWS)
        target.store([row, 0], source.load([row, 0]) * 2 + tl.program_id(0) * STEP)

    x = numbers(5, 8)
    out = torch.empty_like(x)
    launch = double[lambda bound: (triton.cdiv(5, bound["ROWS"]),)]
    launch(descriptor.from_tensor(x, [1, 1]), descriptor.from_tensor(out, [1, 1]), STEP=0)
    assert torch.equal(out, x * 2)
    finding = fault("race", launch, descriptor.from_tensor(x, [1, 1]), descriptor.from_tensor(out, [1, 1]), STEP=2)
    assert "'ROWS': 4" in str(finding)


def test_the_block_shape_is_in_the_cache_key(values_only, descriptor):
    x = numbers(4, 8)
    for rows in (2, 4):
        out = torch.zeros_like(x)
        copy[(1,)](descriptor.from_tensor(x, [rows, 8]), 1, descriptor.from_tensor(out, [rows, 8]))
        assert torch.equal(out[:rows], x[:rows])
        assert not out[rows:].any()


@pytest.mark.slow
def test_the_version_is_listed_as_not_checked(simulation, descriptor):
    x = numbers(2, 8)
    copy[(1,)](descriptor.from_tensor(x, [2, 8]), 1, descriptor.from_tensor(torch.empty_like(x), [2, 8]))
    assert any("whether copy compiles" in reason and "August 2026" in reason for reason in simulation.not_checked)
    assert "edge of a descriptor" not in " ".join(simulation.not_checked)


@pytest.mark.slow
def test_the_edges_of_a_descriptor_that_a_kernel_makes_are_listed_as_not_checked(values_only):
    @triton.jit
    def clear(x, rows):
        tl.make_tensor_descriptor(x, [rows, 8], [8, 1], [4, 8]).store([0, 0], tl.zeros([4, 8], tl.float32))

    lowered = clear[(1,)](numbers(3, 8), 3).asm["ttadapter"]
    assert "subview" not in lowered  # The lowering does not clip the store.
    assert "edge of a descriptor in clear" in " ".join(values_only.not_checked)


def test_what_triton_refuses_to_describe_is_refused(values_only, descriptor):
    x = numbers(4, 8)
    for arguments, message in [
        ((x, [4, 8], [8, 1], [2]), "rank"),
        ((x[:, 1:], [4, 7], [8, 1], [2, 4]), "base must be 16-byte"),
        ((x, [4, 6], [6, 1], [2, 4]), "strides but the last"),
        ((x, [4, 4], [8, 2], [2, 4]), "last stride"),
        ((x.int(), [4, 8], [8, 1], [2, 4], "nan"), "only floats"),
    ]:
        with pytest.raises(AssertionError, match=message):
            descriptor(*arguments)


@triton.jit
def first_block(source):
    return source.load([0, 0])


@pytest.mark.parametrize("HOW", ["call", "choice", "atomic"])
def test_other_uses_are_not_judged(values_only, descriptor, HOW):
    @triton.jit
    def kernel(one, other, HOW: tl.constexpr):
        if HOW == "call":
            first_block(one)
        elif HOW == "atomic":
            one.atomic_add([0, 0], other.load([0, 0]))
        else:
            if tl.program_id(0) == 0:
                one = other
            one.load([0, 0])

    both = [descriptor.from_tensor(numbers(2, 8), [2, 8]) for _ in range(2)]
    with pytest.raises(ascend_sim.Unsupported, match="made on the host"):
        kernel[(1,)](*both, HOW)
