"""The built-in operators, one to a module."""

from ascend_conformance._errors import unknown
from ascend_conformance._operator import Operator
from ascend_conformance._operators import coarsen_mask, gather, reverse_by_length, softmax_lse

OPERATORS = {module.OPERATOR.name: module.OPERATOR for module in (softmax_lse, gather, reverse_by_length, coarsen_mask)}


def find_operator(name: str) -> Operator:
    operator: Operator | None = OPERATORS.get(name.lower().replace("-", "_"))
    if operator is None:
        raise unknown("operator", name, OPERATORS)
    return operator
