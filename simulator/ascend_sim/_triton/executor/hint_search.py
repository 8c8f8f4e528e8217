"""Finds a kernel's hints, and the values that they are about.

Triton keeps a hint as an attribute of the operation that makes the value, with one number for each axis.
It drops a hint on an argument of a function, so that one cannot be checked, and cannot do harm.
"""

import itertools
import linecache
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from ascend_sim._session.findings import Location
from ascend_sim._triton.executor.hints import Hint
from ascend_sim._triton.executor.provenance import Provenance
from ascend_sim._triton.ir.nodes import Module, Operation, Variable

_FUNCTIONS = {"tt.divisibility": "multiple_of", "tt.contiguity": "max_contiguous", "tt.constancy": "max_constancy"}
_ASSIGNED_NAME = re.compile(r"\s*(?:for\s+)?(\w+)")
_ASSIGNED_NAMES = re.compile(r"\s*(\w+(?:\s*,\s*\w+)+)\s*=[^=]")
_END_OF_FUNCTION = ("def ", "@", "class ")


def _line_of_hint(function: str, definition: Location | None) -> Location | None:
    """Finds the hint in the source, since Triton keeps only the line that makes the value."""
    if definition is None:
        return None
    line = linecache.getline(*definition)
    name = _ASSIGNED_NAME.match(line)
    if function in line or name is None:
        return definition
    return _later_call(function, name[1], definition) or definition


def _later_call(function: str, name: str, definition: Location) -> Location | None:
    """Finds the first line after a definition that gives this name to a hint function."""
    call = re.compile(rf"{function}\((?:[\w.]+\()*{name}\b")
    for number in itertools.count(definition.line + 1):
        line = linecache.getline(definition.file, number)
        if not line or line.startswith(_END_OF_FUNCTION):
            break
        if call.search(line):
            return Location(definition.file, number)
    return None


def _hinted_result(operation: Operation, function: str) -> tuple[Variable, Location] | None:
    """Finds which of a call's results has the hint, and the hint's line. Only the source can tell."""
    if operation.name != "tt.call" or operation.location is None:
        return None
    line = linecache.getline(*operation.location)
    assigned = _ASSIGNED_NAMES.match(line)
    if assigned is None or function in line:
        return None
    names = assigned[1].split(",")
    if len(names) != len(operation.results):
        return None
    found = []
    for name, result in zip(names, operation.results):
        if location := _later_call(function, name.strip(), operation.location):
            found.append((result, location))
    return found[0] if len(found) == 1 else None


def _hints_on_one_of_several(operation: Operation) -> Iterator[tuple[Variable, Hint]]:
    """Gives the hints of an operation with several results, where it is clear which result they are about."""
    for attribute, function in _FUNCTIONS.items():
        if attribute in operation.attributes and (found := _hinted_result(operation, function)):
            result, location = found
            for _, hint in _hints_on(operation, result):
                if hint.function == function:
                    yield result, replace(hint, location=location)


def _hints_on(operation: Operation, variable: Variable, suffix: str = "") -> Iterator[tuple[Variable, Hint]]:
    """Gives the hints among an operation's attributes, as hints on this variable."""
    for attribute, function in _FUNCTIONS.items():
        numbers = operation.attributes.get(attribute + suffix)
        if isinstance(numbers, int):
            numbers = [numbers] * max(len(variable.type.shape), 1)
        if isinstance(numbers, list):
            yield variable, Hint(function, tuple(numbers), _line_of_hint(function, operation.location))


def _counter_in_source(loop: Operation) -> Variable:
    """Returns the variable that is the loop's counter in the user's source.

    A loop that counts down is made to count up, and its body starts with `stop - counter + start`.
    """
    body = loop.regions[0].blocks[0]
    counter = body.arguments[0]
    start, stop = loop.operands[:2]
    first = body.operations[0]
    if first.name == "arith.subi" and first.operands == [stop, counter]:
        second = body.operations[1]
        if second.name == "arith.addi" and second.operands == [*first.results, start]:
            return second.results[0]
    return counter


def _hints_in_loop(loop: Operation, previous: Operation) -> Iterator[tuple[Variable, Hint]]:
    """The hints on a `for` loop's counter and on the values that it carries."""
    counter = _counter_in_source(loop)
    carried = loop.regions[0].blocks[0].arguments[1:]
    # The front end puts a placeholder for the counter before the loop.
    placeholders = previous.results if previous.name == "ub.poison" else []
    if placeholders:
        yield from _hints_on(previous, counter)
    for number, (variable, initial) in enumerate(zip(carried, loop.operands[3:]), 1):
        if initial not in placeholders:
            yield from _hints_on(loop, variable, f"_arg{number}")


def _all_hints(module: Module) -> Iterator[tuple[Variable, Hint]]:
    """Gives each hint of a module, with the variable that it is about."""
    previous = module.entry
    for operation in module.walk():
        if operation.name == "scf.for":
            yield from _hints_in_loop(operation, previous)
        if len(operation.results) > 1:
            yield from _hints_on_one_of_several(operation)
        elif operation.results and operation.name != "ub.poison":
            yield from _hints_on(operation, operation.results[0])
        previous = operation


def has_unplaced_hints(module: Module) -> bool:
    """Says whether some hint cannot be checked, because the value that it is about is not known."""
    for operation in module.walk():
        for attribute, function in _FUNCTIONS.items():
            is_on_several = attribute in operation.attributes and len(operation.results) > 1
            if is_on_several and _hinted_result(operation, function) is None:
                return True
            if operation.name == "scf.while" and any(
                name.startswith(f"{attribute}_arg") for name in operation.attributes
            ):
                return True
    return False


def find_hints(module: Module, provenance: Provenance) -> dict[Variable, list[Hint]]:
    """Returns the hints on each variable that has any."""
    hints = defaultdict(list)
    for variable, hint in _all_hints(module):
        hints[variable].append(replace(hint, has_runs=provenance.may_look_contiguous(variable)))
    return dict(hints)
