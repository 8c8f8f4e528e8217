"""Runs an operator's own `check`, for results with several right answers."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from ascend_conformance._errors import CannotJudge
from ascend_conformance._model.case import Arguments

_NONSENSE = 0, 111
_FAILS = "fails the operator's check"


def copies_of(arguments: Arguments) -> Arguments:
    """Gives contiguous copies of the tensors, for code that may work in place."""
    return {
        name: value.clone(memory_format=torch.contiguous_format) if isinstance(value, Tensor) else value
        for name, value in arguments.items()
    }


class OwnCheck:
    """The check for one case. `right` has the reference's results, which must pass it."""

    def __init__(self, function: Callable[..., object], arguments: Arguments, right: dict[str, Tensor]) -> None:
        self._function = function
        self._arguments = arguments
        self._right = right
        if mistake := self.problem(list(right.values())):
            raise CannotJudge("inconclusive", f"the reference's own result {mistake[1]}")

    def problem(self, answers: Sequence[Tensor]) -> tuple[str, str] | None:
        """Gives the variety of fault and what to say of it, or None if the check accepts the answers."""
        given = tuple(answer.clone() for answer in answers[: len(self._right)])
        try:
            verdict = self._function(given[0] if len(given) == 1 else given, **copies_of(self._arguments))
        except (AssertionError, IndexError, RuntimeError) as error:
            # A wrong index makes most checks raise before they assert. The reference's own answer does not.
            return "check", f"{_FAILS}: {str(error) or type(error).__name__}"
        return None if verdict is None or verdict else ("check", _FAILS)

    def accepts_zeros(self) -> bool:
        return self.problem([torch.zeros_like(value) for value in self._right.values()]) is None

    def ignores(self, name: str) -> bool:
        """Says whether the check accepts nonsense in this result."""
        right = self._right[name]
        nonsense = (False, True) if right.dtype == torch.bool else _NONSENSE
        answers = (self._right | {name: torch.full_like(right, value)} for value in nonsense)
        return right.numel() > 0 and not any(self.problem(list(answer.values())) for answer in answers)
