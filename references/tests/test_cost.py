import runpy

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.utils.flop_counter import FlopCounterMode

from ascend_references import attention, attention_cost

sizes = st.integers(0, 9)


def meta(*shape, dtype=torch.float16):
    return torch.empty(shape, dtype=dtype, device="meta")


def test_operations_equal_pytorchs_count():
    q, k, v = (meta(*shape).requires_grad_() for shape in ((2, 6, 5, 24), (2, 6, 11, 24), (2, 6, 11, 8)))
    flash = torch.ops.aten._scaled_dot_product_flash_attention
    with FlopCounterMode(display=False) as forward:
        torch.nn.functional.scaled_dot_product_attention(q, k[:, :2], v[:, :2], enable_gqa=True)
    assert attention_cost(q, k[:, :2], v[:, :2]).operations == forward.get_total_flops() > 0
    out = flash(q, k, k)[0]
    with FlopCounterMode(display=False) as backward:
        out.backward(torch.ones_like(out))
    assert attention_cost(q, k, k, backward=True).operations == backward.get_total_flops() > 0


@given(sizes, sizes, st.booleans(), st.sampled_from(["top_left", "bottom_right"]), st.none() | st.tuples(sizes, sizes))
def test_only_visible_pairs_count(sq, skv, causal, align, window):
    q, k = torch.zeros(2, 4, sq, 3), torch.zeros(2, 2, skv, 3)
    pairs = attention(q, k, k, causal=causal, align=align, window=window)[1].exp().round().sum()
    assert attention_cost(q, k, k, causal=causal, align=align, window=window).operations == 12 * pairs


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.int8, torch.float8_e4m3fn])
def test_every_layout_has_one_cost(dtype):
    q, k, v = meta(2, 5, 6, 8), meta(2, 7, 3, 8, dtype=dtype), meta(2, 7, 3, 4, dtype=dtype)
    ends = {"cu_seqlens_q": torch.tensor([0, 5, 10]), "cu_seqlens_k": torch.tensor([0, 7, 14])}
    (cost,) = {
        attention_cost(q, k, v, layout="BSND", causal=True),
        attention_cost(*(x.transpose(1, 2) for x in (q, k, v)), causal=True),
        attention_cost(*(x.flatten(2) for x in (q, k, v)), layout="BSH", heads=6, causal=True),
        attention_cost(*(x.flatten(0, 1) for x in (q, k, v)), layout="TND", causal=True, **ends),
    }
    assert (cost.operations, cost.bytes_read, cost.bytes_written) == (7200, 960 + 504 * dtype.itemsize, 720)


@pytest.mark.parametrize(
    ("layout", "shapes"),
    [
        ("BNSD", [(3, 8, 1, 24), (3, 2, 50, 24), (3, 2, 50, 16)]),
        ("BSH", [(3, 1, 128), (3, 50, 32), (3, 50, 32)]),
        ("TND", [(4, 8, 24), (50, 2, 24), (50, 2, 16)]),
    ],
)
def test_it_equals_the_vendors_counters_where_they_hold(shared, layout, shapes):
    """They assume one query, or in TND one sequence, and in BSH that Dv is D."""
    vendor = runpy.run_path(str(shared / "subjects/attention_utils.py"))
    inputs = meta(*shapes[0]), *(meta(*shape, dtype=torch.int8) for shape in shapes[1:])
    cost = attention_cost(*inputs, layout=layout, heads=8)
    assert cost.operations == vendor["calc_num_ops"](*inputs, layout)
    assert cost.bytes_read == vendor["calc_mem_size"](*inputs, layout)
