"""A user's callable, and what its signature offers."""

import difflib
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ascend_conformance._declaration.schema import RunnableOperator
from ascend_conformance._errors import UsageError
from ascend_conformance._model.case import Arguments
from ascend_conformance._running.scope import Scope


@dataclass(frozen=True)
class Implementation:
    """A user's function, and what its signature says that it supports."""

    function: Callable[..., Any]
    positional: list[str]
    supported_options: list[str]
    near_misses: dict[str, str]  # for an option that it lacks, its parameter with a similar name
    domain: list[str]
    scope: Scope

    def __call__(self, arguments: Arguments) -> object:
        options = {name: arguments.get(name) for name in self.supported_options}
        with self.scope.entered():
            return self.function(*(arguments[name] for name in self.positional), **options)


def _named_parameters(function: Any, operator: RunnableOperator, text: str) -> list[inspect.Parameter]:
    """Gives the parameters that the operator's positional arguments leave over."""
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


def _similar_name(option: str, names: list[str]) -> str | None:
    """Finds the parameter that was probably meant as an option, such as `is_causal` for `causal`."""
    similar = [name for name in names if option in name.split("_")]
    similar = similar or difflib.get_close_matches(option, names, n=1, cutoff=0.65)
    return similar[0] if similar else None


def read_signature(function: Any, operator: RunnableOperator, text: str, scope: Scope) -> Implementation:
    """Works out which of the operator's options a function takes, and reads its `only` attribute."""
    supported_options = []
    others = []
    for parameter in _named_parameters(function, operator, text):
        if parameter.name in operator.options and parameter.kind != parameter.POSITIONAL_ONLY:
            supported_options.append(parameter.name)
        else:
            others.append(parameter)
    near_misses = {}
    for option in operator.options:
        if option not in supported_options and (name := _similar_name(option, [other.name for other in others])):
            near_misses[option] = name
    if required := [parameter.name for parameter in others if parameter.default is parameter.empty]:
        known = ", ".join([*operator.positional, *operator.options])
        raise UsageError(
            f"{text} requires `{required[0]}`, which {operator.name} does not have (it has {known}); give it a default"
        )
    domain = getattr(function, "only", [])
    if isinstance(domain, str):
        domain = [domain]
    if not isinstance(domain, (list, tuple)) or not all(isinstance(clause, str) for clause in domain):
        raise UsageError(f"the `only` attribute of {text} must be a string or a list of strings, as given to --only")
    return Implementation(function, list(operator.positional), supported_options, near_misses, list(domain), scope)
