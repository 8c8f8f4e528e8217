import pytest
import torch

import ascend_sim

pytestmark = pytest.mark.filterwarnings("ignore:removed-name")

X = torch.randperm(128, generator=torch.Generator().manual_seed(0)).float().view(8, 16) - 60
COMBINERS = """
@triton.jit
def affine(a1, b1, a2, b2):
    return a1 * a2, b1 * a2 + b2

@triton.jit
def larger_magnitude(a, b):
    return tl.where(tl.abs(a) > tl.abs(b), a, b)
"""
EXTENSION = "import triton.language.extra.cann.extension as extension"
LIBDEVICE = "import triton.language.extra.ascend.libdevice as libdevice"


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("tl.sum(x, 0)", X.sum(0)),
        ("tl.max(x)", X.max()),
        ("tl.min(x, 1, keep_dims=True)", X.amin(1, keepdim=True)),
        ("tl.argmax(x, 1)", X.argmax(1).int()),
        ("tl.argmin(x * 0, 1)", torch.zeros(8, dtype=torch.int32)),
        ("tl.reduce(x, 1, larger_magnitude) * tl.reduce(x, 1, larger_magnitude)", X.square().amax(1)),
        ("tl.cumsum(x, 1)", X.cumsum(1)),
        ("tl.cumsum(x, 0, reverse=True)", X.flip(0).cumsum(0).flip(0)),
        ("tl.sort(x, descending=True)", X.sort(descending=True).values),
        ("tl.flip(x, 1)", X.flip(1)),
        ("tl.trans(x)", X.T),
        ("tl.permute(tl.reshape(x, 2, 4, 16), 2, 0, 1)", X.view(2, 4, 16).permute(2, 0, 1)),
        ("tl.join(x, -x)", torch.stack([X, -X], -1)),
        ("tl.split(tl.reshape(x, 64, 2))[1]", X.view(64, 2)[:, 1]),
        ("tl.gather(x, (x + 60).to(tl.int32) % 16, 1)", X.gather(1, (X + 60).long() % 16)),
        ("tl.sum(tl.full([8, 16], 3.0, tl.float32), 1)", torch.full([8], 48.0)),
    ],
)
def test_reductions_scans_and_shapes(evaluate, expression, expected):
    assert torch.equal(evaluate(expression, expected, COMBINERS, x=X), expected)


def test_a_scan_keeps_the_order_of_a_combiner_that_does_not_commute(evaluate):
    a, b, state, expected = torch.tensor([2, 1, 3, 2, 1, 2, 3, 1]), torch.arange(8), 0, []
    for factor, term in zip(a.tolist(), b.tolist()):
        expected.append(state := state * factor + term)
    assert evaluate("tl.associative_scan((a, b), 0, affine)[1]", a, COMBINERS, a=a, b=b).tolist() == expected


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32, torch.int8])
@pytest.mark.parametrize("batch", [(), (2,)])
def test_dot_sums_in_a_wide_type(evaluate, dtype, batch):
    a, b = (torch.randint(-100, 100, (*batch, *shape)).to(dtype) for shape in ((16, 32), (32, 16)))
    expected = (a.double() @ b.double()).to(torch.float32 if dtype.is_floating_point else torch.int32)
    assert torch.equal(evaluate("tl.dot(a, b)", expected, a=a, b=b), expected)


@pytest.mark.ascend_front_end
@pytest.mark.parametrize("owner", ["tl", "extension"])
@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("{}.extract_slice(x, (1, 2), (3, 5), (2, 1))", X[1:7:2, 2:7]),
        (
            "{}.insert_slice(x, tl.zeros([1, 16], tl.float32), (7, 0), (1, 16), (1, 1))",
            X * (torch.arange(8) < 7)[:, None],
        ),
        ("{}.get_element(x, (3, 4))", X[3, 4]),
        ("{}.cast((x * 4).to(tl.int32), tl.int8, overflow_mode='saturate')", (X * 4).clamp(-128, 127).to(torch.int8)),
    ],
)
def test_ascend_extensions_under_both_names(evaluate, owner, expression, expected):
    assert torch.equal(evaluate(expression.format(owner), expected, EXTENSION, x=X), expected)


@pytest.mark.ascend_front_end
def test_blocks_need_not_be_powers_of_two(evaluate):
    assert torch.equal(evaluate("tl.sum(x, 1)", X[:3, 0], x=X[:3, :7]), X[:3, :7].sum(1))


@pytest.mark.ascend_front_end
def test_indexed_loads(evaluate):
    rows = torch.tensor([5, 0, 7, 2], dtype=torch.int32)
    selected = "libdevice.index_select_simd(x_at, 0, i, [8, 16], [-1, {}], [-1, 8])"
    assert torch.equal(evaluate(selected.format(4), X[rows, :8], LIBDEVICE, x=X, i=rows), X[rows, 4:12])
    cut_short = f"tl.where(tl.arange(0, 8)[None, :] < 4, {selected.format(12)}, 0.0)"
    assert torch.equal(evaluate(cut_short, X[rows, :8], LIBDEVICE, x=X, i=rows)[:, :4], X[rows, 12:])
    embedded = "tl.index_select(x_at, i, 8, 16, (0, 0), (4, 16))"
    assert torch.equal(evaluate(embedded, X[rows], LIBDEVICE, x=X, i=rows), X[rows])
    gathered, index = "libdevice.gather_out_to_ub(x_at, i, 8, 0, (16, 1), (2, 2), (0, 0))", rows.view(2, 2)
    assert torch.equal(evaluate(gathered, X[:2, :2], LIBDEVICE, x=X, i=index), X.gather(0, index.long()))


@pytest.mark.ascend_front_end
def test_indexed_store(values_only, module_from):
    kernel = module_from(f"""
        {LIBDEVICE}
        @triton.jit
        def kernel(out, rows):
            values = (tl.arange(0, 2)[:, None] * 2 + tl.arange(1, 3)[None, :]).to(tl.float32)
            libdevice.index_put(out, tl.load(rows + tl.arange(0, 2)), values, 0, (4, 2), (0, 0))
    """)["kernel"]
    kernel[(1,)](out := torch.zeros(4, 2), torch.tensor([2, 0]))
    assert out.tolist() == [[3, 4], [0, 0], [1, 2], [0, 0]]


def test_what_is_missing_is_unsupported_with_its_name_and_line(evaluate):
    assembly = "tl.inline_asm_elementwise('mov.b32 $0, $1;', '=r,r', [x], tl.float32, True, 1)"
    with pytest.raises(ascend_sim.Unsupported, match="elementwise_inline_asm") as caught:
        evaluate(assembly, X, x=X)
    assert caught.value.location.line == 7
