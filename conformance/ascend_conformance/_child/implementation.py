"""Loads a user's callable and reads what its signature offers."""

import difflib
import functools
import importlib
import importlib.machinery
import importlib.util
import inspect
import os
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from types import ModuleType
from typing import Any

from ascend_conformance._cases.case import Arguments
from ascend_conformance._child.tracebacks import describe_error, users_location
from ascend_conformance._errors import UsageError, unknown
from ascend_conformance._naming import split_implementation
from ascend_conformance._operator import Operator
from ascend_conformance._own.declaration import ATTRIBUTE, Declared
from ascend_sim import SetupError
from ascend_sim._frontend.installation import missing_triton


@dataclass(frozen=True)
class Implementation:
    function: Callable[..., Any]
    positional: list[str]
    offered: list[str]
    near_misses: dict[str, str]
    domain: list[str]

    def __call__(self, arguments: Arguments) -> Any:
        options = {name: arguments.get(name) for name in self.offered}
        return self.function(*(arguments[name] for name in self.positional), **options)


@functools.cache
def _import_file(path: Path) -> ModuleType:
    sys.path.insert(0, str(path.parent))
    # A file named like a loaded module, such as select.py, must not take that module's place.
    name = path.stem if path.stem not in sys.modules else f"_implementation_{path.stem}"
    spec = importlib.util.spec_from_file_location(
        name, path, loader=importlib.machinery.SourceFileLoader(name, str(path))
    )
    assert spec is not None and spec.loader is not None  # noqa: PT018
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _find(text: str) -> Any:
    source, name = split_implementation(text)
    try:
        if isinstance(source, Path):
            found = _import_file(source.absolute())
        else:
            sys.path.append(os.getcwd())
            found = importlib.import_module(source)
        for part in name.split("."):
            if not hasattr(found, part):
                raise unknown(
                    f"name in {source}", part, (n for n, v in vars(found).items() if callable(v) and n[0] != "_")
                )
            found = getattr(found, part)
    except (UsageError, SetupError):
        raise
    except BaseException as error:
        if isinstance(error, ModuleNotFoundError) and error.name == "triton":
            raise missing_triton() from None
        where = f" at {location}" if (location := users_location(error)) else ""
        raise UsageError(f"cannot import {source}: {describe_error(error)}{where}") from None
    if hasattr(found, "arg_names") and hasattr(found, "run"):
        raise UsageError(f"{text} is a Triton kernel; name the Python function that launches it")
    if not callable(found):
        raise UsageError(f"{text} is a {type(found).__name__}, which cannot be called")
    return found


def _named_parameters(function: Any, operator: Operator, text: str) -> list[inspect.Parameter]:
    """The parameters that the operator's positional arguments leave over."""
    try:
        signature = inspect.signature(getattr(function, "forward", function))
    except ValueError:  # compiled functions often have none
        return []
    try:
        taken = signature.bind_partial(*operator.positional).arguments
    except TypeError:
        raise UsageError(
            f"{text} cannot take {operator.name}'s arguments, ({', '.join(operator.positional)})"
        ) from None
    variadic = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)
    return [p for p in signature.parameters.values() if p.name not in taken and p.kind not in variadic]


def load_operator(text: str) -> Declared:
    declared = getattr(_find(text), ATTRIBUTE, None)
    if not isinstance(declared, Declared):
        raise UsageError(f"{text} is no operator: decorate it with ascend_conformance.operator")
    return replace(declared, declaration=replace(declared.declaration, name=text.rpartition(":")[2]))


def load_implementation(text: str, operator: Operator) -> Implementation:
    function = _find(text)
    parameters = _named_parameters(function, operator, text)
    offered = [p.name for p in parameters if p.name in operator.options and p.kind != p.POSITIONAL_ONLY]
    others = [parameter for parameter in parameters if parameter.name not in offered]
    near_misses = {}
    for option in (option for option in operator.options if option not in offered):
        similar = [other.name for other in others if option in other.name.split("_")]
        if similar := similar or difflib.get_close_matches(option, [other.name for other in others], n=1, cutoff=0.65):
            near_misses[option] = similar[0]
    if required := [parameter.name for parameter in others if parameter.default is parameter.empty]:
        known = ", ".join([*operator.positional, *operator.options])
        raise UsageError(
            f"{text} requires `{required[0]}`, which {operator.name} does not have (it has {known}); give it a default"
        )
    domain = getattr(function, "only", [])
    domain = [domain] if isinstance(domain, str) else domain
    if not isinstance(domain, (list, tuple)) or not all(isinstance(clause, str) for clause in domain):
        raise UsageError(f"the `only` attribute of {text} must be a string or a list of strings, as given to --only")
    return Implementation(function, operator.positional, offered, near_misses, list(domain))
