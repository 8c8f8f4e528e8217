"""The built-in operators, one to a module."""

from ascend_conformance._errors import UsageError, unknown
from ascend_conformance._operator import Operator
from ascend_conformance._operators import (
    attention,
    attention_backward,
    coarsen_mask,
    gather,
    mask_block,
    merge_attention,
    mhc_pre,
    mhc_pre_backward,
    paged_attention,
    reverse_by_length,
    search_order,
    select_mask,
    softmax_lse,
    varlen_attention,
)

_MODULES = (
    attention,
    attention_backward,
    varlen_attention,
    paged_attention,
    merge_attention,
    mhc_pre,
    mhc_pre_backward,
    softmax_lse,
    gather,
    reverse_by_length,
    coarsen_mask,
    select_mask,
    mask_block,
    search_order,
)
OPERATORS = {module.OPERATOR.name: module.OPERATOR for module in _MODULES}


def find_operator(name: str) -> Operator:
    operator: Operator | None = OPERATORS.get(name.lower().replace("-", "_"))
    if operator is None:
        raise unknown("operator", name, OPERATORS)
    return operator


def operator_name(text: str) -> str:
    """Of a built-in operator, or of one that is declared at FILE.py:NAME or MODULE:NAME."""
    if ":" not in text:
        return find_operator(text).name
    name = text.rpartition(":")[2]
    if name in OPERATORS:
        raise UsageError(f"{text} has the name of a built-in operator; give it another")
    return name
