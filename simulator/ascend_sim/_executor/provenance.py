"""Which of a kernel's pointer arguments it may write through. The others need no race shadow."""

from collections import defaultdict
from collections.abc import Iterator

from ascend_sim._ir.nodes import Module, Operation, Region, Variable

_WRITING = ("tt.store", "tt.atomic_rmw", "tt.atomic_cas", "tt.descriptor_store", "tt.index_put")


def _leaving(region: Region) -> Iterator[list[Variable]]:
    return (block.operations[-1].operands for block in region.blocks if not block.operations[-1].successors)


def _flows(module: Module, operation: Operation) -> Iterator[tuple[list[Variable], list[Variable]]]:
    """Lists of variables that receive, item by item, the values of other lists."""
    if operation.name == "tt.call":
        body = module.functions[operation.attributes["callee"]]
        yield body.blocks[0].arguments, operation.operands
        yield from ((operation.results, values) for values in _leaving(body))
    elif operation.name == "scf.if":
        yield from ((operation.results, values) for region in operation.regions for values in _leaving(region))
    elif operation.name == "scf.for":
        for values in (operation.operands[3:], *_leaving(operation.regions[0])):
            yield operation.regions[0].blocks[0].arguments[1:], values
            yield operation.results, values
    elif operation.name == "scf.while":
        test, step = (region.blocks[0] for region in operation.regions)
        yield from ((test.arguments, values) for values in (operation.operands, step.operations[-1].operands))
        yield from ((targets, test.operations[-1].operands[1:]) for targets in (step.arguments, operation.results))
    else:
        yield from (([result], [operand]) for result in operation.results for operand in operation.operands)


def written_arguments(module: Module) -> list[bool]:
    sources: defaultdict[Variable, list[Variable]] = defaultdict(list)
    pending = []
    for operation in module.walk():
        if operation.name in _WRITING:
            pending.append(operation.operands[0])
        for targets, values in _flows(module, operation):
            for target, value in zip(targets, values):
                if value.type.pointee is not None:
                    sources[target].append(value)
    reached = set()
    while pending:
        if (variable := pending.pop()) not in reached:
            reached.add(variable)
            pending += sources[variable]
    arguments = module.entry.regions[0].blocks[0].arguments
    # A pointer with no known source came from an integer or across a branch, and could be any of them.
    is_unknown = any(not sources[variable] and variable not in arguments for variable in reached)
    return [is_unknown or argument in reached for argument in arguments]
