"""The `list` command."""

import contextlib
import textwrap
from pathlib import Path

from ascend_conformance._config.project import find_project
from ascend_conformance._declaration.schema import OperatorSchema
from ascend_conformance._engine.check import open_sandbox, space_of
from ascend_conformance._model.axes import Axis, Choice
from ascend_conformance._model.plan import Job, Settings
from ascend_conformance._operators import OPERATORS, find_operator, operator_name
from ascend_conformance._planning import named_operator
from ascend_conformance._sandbox.processes import ForkServer

_WIDTH = 100


def describe_operators() -> str:
    """Lists the built-in operators with their signatures."""
    width = max(map(len, OPERATORS))
    return "\n".join(f"{name:{width}}  {operator.details.signature}" for name, operator in OPERATORS.items())


def _values(axis: Axis) -> str:
    if isinstance(axis, Choice):
        return ", ".join(axis.values)
    text = f"{axis.lowest}..{axis.highest or ''}"
    if axis.multiple_of:
        text += f", a multiple of {axis.multiple_of}"
    return text


def _declared(text: str) -> OperatorSchema:
    """Loads a user's operator in a child process. Its reference takes the place of the implementation."""
    job = Job(operator_name(text), text, declaration=text)
    with ForkServer() as server, contextlib.closing(open_sandbox(job, Settings(), server)) as sandbox:
        return space_of(job, sandbox.load()).operator


def describe_operator(name: str) -> str:
    """Describes one operator, with its options and the axes that `--only` can limit."""
    name, declaration = named_operator(name, find_project(Path(), is_needed=False))
    operator = _declared(declaration) if declaration else find_operator(name)
    width = max(len(axis.name) for axis in operator.axes)
    lines = [f"{operator.name}: {operator.details.signature}", textwrap.fill(operator.summary, _WIDTH), ""]
    if operator.domain:
        lines.append(f"Sizes: {operator.domain}")
    lines += [f"Options: {', '.join(operator.options)}", "", "Axes, for --only:"]
    for axis in operator.axes:
        text = f"  {axis.name:{width}}  {axis.meaning}: {_values(axis)}"
        lines.append(textwrap.fill(text, _WIDTH, subsequent_indent=" " * (width + 4)))
    lines += ["", "`strides` and `values` stand for those of every tensor; `strides` also takes last_contiguous."]
    return "\n".join(lines)
