"""Lists what programs can rely on, one fact on each line. It runs under any release.

surface.txt is its output under commit 0867f3e, the first release. That file never changes.
"""

import importlib
import inspect
from types import SimpleNamespace

from ascend_conformance._cli import main
from ascend_conformance._operators import OPERATORS
from ascend_conformance._pytest.plugin import pytest_addoption

ANY_KEYWORD = "**="
MODULES = [
    "ascend_conformance",
    "ascend_kernels",
    "ascend_kernels.aclnn",
    "ascend_kernels.adaptive_cp",
    "ascend_kernels.npu",
    "ascend_references",
    "ascend_references.numpy",
    "ascend_reports",
    "ascend_sim",
]


def parameters_of(thing):
    """Describes each parameter as callers see it: `0:x` can go by position, and `x=1` can be left out."""
    try:
        parameters = inspect.signature(thing).parameters.values()
    except (TypeError, ValueError):
        return []
    described = []
    for position, parameter in enumerate(parameters):
        if parameter.kind is parameter.VAR_KEYWORD:
            return [*described, ANY_KEYWORD]
        text = parameter.name if parameter.kind is parameter.KEYWORD_ONLY else f"{position}:{parameter.name}"
        described.append(text if parameter.default is parameter.empty else f"{text}={parameter.default!r}")
    return described


def python_names():
    for module in map(importlib.import_module, MODULES):
        for name in module.__all__:
            yield f"python {module.__name__}.{name}", parameters_of(getattr(module, name))


def commands():
    for name, command in main.commands.items():
        words = []
        for parameter in command.params:
            for flag in parameter.opts:
                words += [flag, *(f"{flag}={choice}" for choice in getattr(parameter.type, "choices", ()))]
        yield f"command {name}", words


def pytest_flags():
    flags = []
    group = SimpleNamespace(addoption=lambda flag, **_: flags.append(flag))
    pytest_addoption(SimpleNamespace(getgroup=lambda *_: group, addini=lambda *_, **__: None))
    yield "pytest", flags


def axes():
    for operator in OPERATORS.values():
        for axis in operator.axes:
            yield f"axis {operator.name} {axis.name}", list(getattr(axis, "values", ()))


def describe():
    """Gives the parameters, flags or values of each name."""
    return dict([*python_names(), *commands(), *pytest_flags(), *axes()])


if __name__ == "__main__":
    for name, words in sorted(describe().items()):
        print(name, *words, sep="\t")
