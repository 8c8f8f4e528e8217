"""The table of torch_npu's operators that have an answer on the CPU.

To add one, write a function with the operator's own parameters, and decorate it with `@answers`.
"""

import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from ascend_sim import Unsupported
from ascend_sim.internal import note_gap

_Function = TypeVar("_Function", bound=Callable[..., object])
# An answer with this `**` parameter takes keywords that it does not implement, as long as they are not used.
_OTHERS = "others"


def _is_given(value: object) -> bool:
    return value is not None and value is not False


@dataclass(frozen=True)
class UnsupportedArgument:
    """A parameter, or some of its values, that an answer does not implement."""

    parameter: str
    when: Callable[[Any], bool] = _is_given
    # What the message calls it, if not by the parameter's name. `{}` stands for the value.
    feature: str = ""


@dataclass(frozen=True)
class Answer:
    """Computes one operator on the CPU. It raises `Unsupported` for arguments that it does not implement."""

    name: str
    function: Callable[..., object]
    unsupported: Sequence[UnsupportedArgument]
    # The keywords in `**others` that change no result.
    ignored: Sequence[str]

    def as_function(self) -> Callable[..., object]:
        """Returns the function with its arguments checked, under its own name and signature."""
        signature = inspect.signature(self.function)

        @functools.wraps(self.function)
        def checked(*arguments: object, **options: object) -> object:
            missing = self._missing_features(signature.bind(*arguments, **options).arguments)
            if missing:
                features = ", ".join(missing)
                raise note_gap(f"torch_npu.{self.name} is answered from the references, which lack {features}")
            try:
                return self.function(*arguments, **options)
            except Unsupported as error:
                raise note_gap(error.reason) from None

        return checked

    def _missing_features(self, given: Mapping[str, Any]) -> list[str]:
        """Names the features that a call uses and this answer lacks."""
        features = []
        for rule in self.unsupported:
            if rule.parameter in given and rule.when(given[rule.parameter]):
                features.append(rule.feature.format(given[rule.parameter]) or rule.parameter)
        for name, value in given.get(_OTHERS, {}).items():
            if _is_given(value) and name not in self.ignored:
                features.append(name)
        return features


ANSWERS: dict[str, Answer] = {}


def answers(
    name: str, *, unsupported: Sequence[UnsupportedArgument] = (), ignored: Sequence[str] = ()
) -> Callable[[_Function], _Function]:
    """Registers a function as the answer for `torch_npu.NAME`."""

    def register(function: _Function) -> _Function:
        if name in ANSWERS:
            raise ValueError(f"torch_npu.{name} has an answer already")
        parameters = inspect.signature(function).parameters
        for rule in unsupported:
            if rule.parameter not in parameters:
                raise ValueError(f"the answer for torch_npu.{name} has no parameter `{rule.parameter}`")
        ANSWERS[name] = Answer(name, function, unsupported, ignored)
        return function

    return register
