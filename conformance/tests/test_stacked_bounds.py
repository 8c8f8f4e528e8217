"""Requests that are padded into one problem get the bounds that each would get alone."""

import pytest
import torch

from ascend_conformance._generation.space import Space
from ascend_conformance._operators import OPERATORS
from ascend_conformance._operators.attention import _stacks

BATCH = {"B": 6, "Tq": 20, "Tk": 50, "Skv": 30, "page_size": 4, "cu_seqlens_q": "given", "sinks": "normal"}
SIZES = {"Hkv": 2, "Hq": 4, "D": 5, "Dv": 3, "H": 3, "C": 4, "R": 2, "K": 7}
WINDOW = {"window": "given", "left": 3, "right": 1, "softcap": "3"}


@pytest.mark.parametrize(
    "name", ["varlen_attention", "varlen_attention_backward", "paged_attention", "mla_attention", "sparse_attention"]
)
@pytest.mark.parametrize(
    "axes", [{"values.lengths": "few_keys", "sinks": "none"}, {"values.lengths": "few_queries", **WINDOW}]
)
def test_padding_changes_no_value_and_no_bound(monkeypatch, name, axes):
    operator = OPERATORS[name]
    arguments = operator.arguments(Space.of(operator).closest_valid_case(BATCH | SIZES | axes))
    monkeypatch.setattr(_stacks, "_CHEAP_PADDING", 1 << 30)
    together = operator.expect(**arguments)
    monkeypatch.setattr(_stacks, "_CHEAP_PADDING", -1)
    for stacked, alone in zip(together, operator.expect(**arguments), strict=True):
        torch.testing.assert_close(stacked.value, alone.value, rtol=1e-9, atol=1e-13)
        for bound in ("tight", "loose"):
            torch.testing.assert_close(getattr(stacked, bound), getattr(alone, bound), rtol=1e-4, atol=0)
