"""Hypothesis strategies for the arguments of an operator. `assert_conforms` judges an implementation on them."""

from collections.abc import Callable, Sequence
from typing import Any

from hypothesis import strategies as st

from ascend_conformance._errors import UsageError
from ascend_conformance._generation.case_strategies import shrinkable_cases
from ascend_conformance._generation.hypothesis_internals import read_constants_now
from ascend_conformance._in_process.drawn_inputs import DrawnInputs, space_with_cases
from ascend_conformance._in_process.naming import implementation_of, operator_of
from ascend_conformance._model.clauses import is_about, split_clauses
from ascend_conformance._options import PROFILES

__all__ = ["inputs"]

_Limit = str | Callable[..., object]


def inputs(
    operator: str | Callable[..., object], only: _Limit | Sequence[_Limit] | None = None
) -> st.SearchStrategy[dict[str, Any]]:
    """Draws the arguments of one call, as a dict by name. The tensors are on the CPU, and have all kinds of strides.

    `operator` is the name of a built-in operator, a function decorated with `operator`, or an `Operator`.

    `only` limits the cases. It is text in the syntax of `--only`, an implementation, or a list of these.
    An implementation stands for its `only` attribute and the options that it takes. The dict then has no other
    options, so `implementation(**inputs)` works.
    """
    runnable = operator_of(operator)
    clauses: list[str] = []
    unsupported_options: list[str] = []
    limits = only if isinstance(only, (list, tuple)) else [only]
    for limit in limits:
        if isinstance(limit, str):
            clauses.append(limit)
        elif callable(limit):
            implementation = implementation_of(limit, runnable)
            clauses += implementation.domain
            unsupported_options += runnable.unsupported_options(implementation.supported_options)
        elif limit is not None:
            raise UsageError(f'`only` must be text such as "dtype=float16", or an implementation, not {limit!r}')
    # A law takes further calls, so it is tried only if it is asked for.
    law_axes = [axis for axis in runnable.axes if axis.name == "law"]
    if law_axes and not any(is_about(clause, law_axes) for clause in split_clauses(clauses)):
        clauses.append("law=none")
    space = space_with_cases(runnable, clauses, unsupported_options)
    cases = shrinkable_cases(space, space.budget(PROFILES["quick"].case_size))
    read_constants_now()

    # With `map`, Hypothesis would print the call that made the dict in place of the dict.
    @st.composite
    def arguments(draw: st.DrawFn) -> dict[str, Any]:
        return DrawnInputs(runnable, space, draw(cases))

    return arguments()
