"""The dict of arguments that the public strategy draws. It remembers the case that it was built from."""

from collections.abc import Iterable, Sequence
from typing import Any

import torch
from torch import Tensor

from ascend_conformance._declaration.schema import RunnableOperator
from ascend_conformance._errors import UsageError
from ascend_conformance._generation.space import Space
from ascend_conformance._model.case import Arguments, Case
from ascend_conformance._model.dtypes import name_of_dtype
from ascend_conformance._model.layouts import PART_OF, as_laid_out
from ascend_conformance._oracle.elements import bits_of
from ascend_conformance._running.placement import place_inputs

_MOST_PRINTED_ELEMENTS = 16


def space_with_cases(operator: RunnableOperator, clauses: Sequence[str], unsupported_options: Iterable[str]) -> Space:
    """Gives the operator's cases inside a domain. Raises an error if there are none."""
    space = Space.of(operator, clauses, set(unsupported_options))
    # Some choices are not valid with the smallest sizes.
    if space.closest_valid_case({}) is None and not space.edge_cases():
        raise UsageError(
            f"no case of {operator.name} was found that meets all of these: {' '.join(space.domain.clauses)}. "
            "Check whether they contradict each other, or allow only very large tensors"
        )
    return space


def _geometry(tensor: Tensor) -> tuple[object, ...]:
    return tensor.shape, tensor.stride(), tensor.data_ptr(), tensor.dtype


def _show(value: object) -> str:
    """Writes an argument in one line. A small tensor is shown with its values."""
    if not isinstance(value, Tensor):
        return repr(value)
    text = f"{name_of_dtype(value.dtype)}{list(value.shape)}"
    if not value.is_contiguous():
        text += f" with strides {list(value.stride())}"
    if 0 < value.numel() <= _MOST_PRINTED_ELEMENTS:
        style = ".4g" if value.is_floating_point() else ""
        text += ": " + " ".join(format(number, style) for number in value.flatten().tolist())
    return f"<{text}>"


class DrawnInputs(dict[str, Any]):
    """The arguments of one case, by name, without the options that its domain does not support."""

    def __init__(self, operator: RunnableOperator, space: Space, case: Case) -> None:
        arguments = operator.arguments(case)
        # The user may write to any of them. A view of another input is writable if that input is.
        writable = [name for name in arguments if not str(case.axes.get(f"strides.{name}")).startswith(PART_OF)]
        tensors = {placed.name: placed.host for placed in place_inputs(arguments, case.axes, writable)}
        for name, value in (arguments | tensors).items():
            if name not in space.domain.unsupported_options:
                self[name] = value
        self.operator = operator
        self.space = space
        self.case = case
        self._as_built = arguments
        self._as_drawn = dict(self)
        self._geometries = {name: _geometry(tensor) for name, tensor in tensors.items()}

    def is_unchanged(self) -> bool:
        """Says whether the arguments are still those of the case. The test may have changed some."""
        return self.keys() == self._as_drawn.keys() and all(map(self._is_as_drawn, self))

    def _is_as_drawn(self, name: str) -> bool:
        value = self[name]
        if value is not self._as_drawn[name]:
            return False
        if not isinstance(value, Tensor):
            return True
        if _geometry(value) != self._geometries[name]:
            return False
        built = self._as_built[name]
        layout = str(self.case.axes.get(f"strides.{name}", "contiguous"))
        if layout.startswith(PART_OF):
            # Its values are compared as those of the input that it is a part of.
            return True
        if isinstance(built, Tensor):
            return torch.equal(bits_of(value), bits_of(as_laid_out(built, layout)))
        # Only some rows of a very large tensor have values.
        return torch.equal(bits_of(value[built.rows]), bits_of(built.values))

    def __reduce__(self) -> tuple[type[Arguments], tuple[Arguments]]:
        """Makes a copy an ordinary dict."""
        return dict, (dict(self),)

    def __repr__(self) -> str:
        lines = [f"{{  # {self.operator.describe(self.case)}"]
        for name, value in self.items():
            if value is not None:
                lines.append(f"    {name!r}: {_show(value)},")
        return "\n".join([*lines, "}"])

    def _repr_pretty_(self, printer: Any, is_cycle: bool) -> None:
        """Prints the falsifying example for Hypothesis, which would otherwise print every tensor in full."""
        first, *others = repr(self).splitlines()
        printer.text(first)
        for line in others:
            printer.break_()
            printer.text(line)
