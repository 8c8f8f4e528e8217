"""Imports a user's implementation and operator."""

import importlib
import os
import sys
from pathlib import Path
from typing import Any

from ascend_conformance._declaration.building import make_runnable
from ascend_conformance._declaration.declaration import declaration_of
from ascend_conformance._declaration.schema import RunnableOperator
from ascend_conformance._errors import NotSimulated, UsageError, unknown
from ascend_conformance._naming import resolved, split_implementation
from ascend_conformance._operators import operator_name
from ascend_conformance._running.implementation import Implementation, read_signature
from ascend_conformance._running.imports import Imports
from ascend_conformance._running.scope import Scope
from ascend_conformance._running.tracebacks import describe_error, users_location
from ascend_sim import KernelFault, SetupError, Unsupported
from ascend_sim.internal import missing_triton


def _find(text: str, scope: Scope) -> Any:
    """Imports the callable that FILE.py:NAME or MODULE:NAME names."""
    source, name = split_implementation(text)
    file = source.absolute() if isinstance(source, Path) else None
    folder = os.getcwd()
    try:
        with scope.entered():
            if file:
                found = scope.imports.import_file(file)
            else:
                sys.path.append(folder)
                found = importlib.import_module(str(source))
            for part in name.split("."):
                if not hasattr(found, part):
                    public = [n for n, value in vars(found).items() if callable(value) and not n.startswith("_")]
                    raise unknown(f"name in {source}", part, public)
                found = getattr(found, part)
    except (UsageError, SetupError):
        raise
    except Unsupported as gap:
        raise NotSimulated(f"{source} cannot be imported on the simulator: {gap}") from None
    except BaseException as error:
        if isinstance(error, KernelFault) and error.finding.kind == "compile-error":
            raise UsageError(f"cannot import {source}: {error.finding.message}") from None
        if isinstance(error, ModuleNotFoundError) and error.name == "triton":
            raise missing_triton() from None
        where = f" at {location}" if (location := users_location(error)) else ""
        raise UsageError(f"cannot import {source}: {describe_error(error)}{where}") from None
    if hasattr(found, "arg_names") and hasattr(found, "run"):
        raise UsageError(f"{text} is a Triton kernel; name the Python function that launches it")
    if not callable(found):
        raise UsageError(f"{text} is a {type(found).__name__}, which cannot be called")
    return found


class Loader:
    """Imports an implementation, and then the user's own operator if there is one.

    The implementation comes first. So a global setting that is made by a file that both import, or that holds both,
    counts as the implementation's and does not reach the reference.
    """

    def __init__(self, implementation: str, declaration: str | None = None) -> None:
        self._text = implementation
        self._declaration = declaration
        imports = Imports()
        self._scope = Scope(imports, imports.implementation)
        reference_side = imports.implementation
        if declaration and _source_of(declaration) != _source_of(implementation):
            source, _ = split_implementation(declaration)
            if isinstance(source, Path):
                imports.reference.path.insert(0, str(source.absolute().parent))
            imports.separate()
            reference_side = imports.reference
        self._reference_scope = Scope(imports, reference_side)
        self._function = _find(implementation, self._scope)

    def declared(self) -> RunnableOperator | None:
        """Loads the user's own operator, if there is one."""
        if self._declaration is None:
            return None
        scope = self._reference_scope
        declared = declaration_of(_find(self._declaration, scope))
        if declared is None:
            raise UsageError(f"{self._declaration} is no operator: decorate it with ascend_conformance.operator")
        return make_runnable(declared, operator_name(self._declaration), scope.around)

    def implementation(self, operator: RunnableOperator) -> Implementation:
        return read_signature(self._function, operator, self._text, self._scope)


def _source_of(text: str) -> str:
    return resolved(text, Path()).rpartition(":")[0]
