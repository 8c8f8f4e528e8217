"""The table of torch_npu's operators that have an answer on the CPU.

To add one, write a function with the operator's own parameters, and decorate it with `@answers`.
"""

import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import torch
from torch.utils._pytree import tree_leaves, tree_map_only

from ascend_sim import Unsupported
from ascend_sim.internal import host_view, is_current_stream_capturing, is_on_device, note_gap

_Function = TypeVar("_Function", bound=Callable[..., object])
# An answer with this `**` parameter takes keywords that it does not implement, as long as they are not used.
_OTHERS = "others"


def _is_given(value: object) -> bool:
    return value is not None and value is not False


def require(condition: object, feature: str) -> None:
    """Lets an answer decline a call. `feature` names what the call uses if the condition is false."""
    if not condition:
        raise Unsupported(feature)


def _on_the_host(tensor: torch.Tensor) -> torch.Tensor:
    """Copies a tensor only for its gradient. A cache of pages may be huge, and mostly not mapped."""
    if is_on_device(tensor) and not (tensor.requires_grad and torch.is_grad_enabled()):
        return host_view(tensor)
    return tensor.cpu()


def _computed_on_the_host(function: Callable[..., object], arguments: Any, options: Any) -> object:
    """Calls a function with CPU tensors, and moves its results to the device of its arguments.

    A project may have replaced torch's own operators on the device. Its kernels must not compute their own reference.
    """
    require(not is_current_stream_capturing(), "the capture into a graph")
    tensors = [leaf for leaf in tree_leaves((arguments, options)) if isinstance(leaf, torch.Tensor)]
    device = next((tensor.device for tensor in tensors if not tensor.is_cpu), "cpu")
    arguments, options = tree_map_only(torch.Tensor, _on_the_host, (arguments, options))
    with torch.device("cpu"):
        results = function(*arguments, **options)
    return tree_map_only(torch.Tensor, lambda tensor: tensor.to(device), results)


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
            __tracebackhide__ = True
            try:
                self._check_arguments(signature, arguments, options)
                return _computed_on_the_host(self.function, arguments, options)
            except Unsupported as error:
                reason = f"torch_npu.{self.name} is answered from the references, which lack {error.reason}"
                raise note_gap(reason) from None

        return checked

    def _check_arguments(
        self, signature: inspect.Signature, arguments: Sequence[object], options: Mapping[str, object]
    ) -> None:
        try:
            given = signature.bind(*arguments, **options).arguments
        except TypeError as error:
            # The parameters differ between versions of torch_npu, so the call may be right.
            raise Unsupported(f"this form of the call: {error}") from None
        if missing := self._missing_features(given):
            raise Unsupported(", ".join(missing))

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
