"""Digests that are equal for specialisations which Ascend's tools are taken to treat alike."""

import functools

from ascend_sim._session import cache
from ascend_sim._triton.ir.nodes import Variable
from ascend_sim._triton.ir.types import Type
from ascend_sim._triton.lowered import Lowered

_TAKES_NO_MEMORY = ("tt.splat", "tt.broadcast", "tt.expand_dims", "tt.addptr", "arith.constant", "ub.poison")
_CASTS = ("arith.extf", "arith.truncf", "arith.extsi", "arith.trunci")


@functools.lru_cache(maxsize=512)
def outline(kernel: Lowered) -> str:
    """Returns a digest that ignores dtypes, constants and block sizes above 1."""
    steps: list[object] = []
    # Which step made each value. An edit may change only which values an operation is given.
    origins: dict[Variable, object] = {}
    for operation in kernel.module.walk():
        operands = [origins.get(operand, "argument") for operand in operation.operands]
        if operation.name in _CASTS:
            origins[operation.results[0]] = operands[0]
        elif operation.name == "arith.constant":
            origins[operation.results[0]] = "constant"
        else:
            arguments = [each for region in operation.regions for block in region.blocks for each in block.arguments]
            for number, value in enumerate([*operation.results, *arguments]):
                origins[value] = (len(steps), number)
            shapes = [[size > 1 for size in result.type.shape] for result in operation.results]
            position = (operation.location, operation.column)
            steps.append((operation.name, position, operation.attributes.get("predicate"), operands, shapes))
    return cache.digest("outline", kernel.installation, kernel.options, steps)


@functools.lru_cache(maxsize=512)
def structure(kernel: Lowered) -> str:
    """Returns a digest that ignores block sizes above 1, and constants other than 0 and 1."""
    details: list[object] = []
    for operation in kernel.module.walk():
        if operation.name == "arith.constant":
            details.append([operation.attributes["value"] == special for special in (0, 1)])
        details += [(result.type.pointee or result.type).element for result in operation.results]
    return cache.digest(outline(kernel), details)


@functools.lru_cache(maxsize=512)
def blocks(kernel: Lowered) -> frozenset[Type]:
    """Returns the shape and the type of each block that takes on-chip memory."""
    operations = (operation for operation in kernel.module.walk() if operation.name not in _TAKES_NO_MEMORY)
    types = (result.type for operation in operations for result in operation.results)
    return frozenset(type for type in types if type.shape and type.pointee is None)


def layout(kernel: Lowered) -> str:
    """Returns a digest that is equal for the specialisations of one kernel that have the same blocks and options."""
    shapes = sorted((type.shape, type.element) for type in blocks(kernel))
    return cache.digest("layout", kernel.family, kernel.options, shapes)
