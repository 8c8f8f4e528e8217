"""Where the values of a kernel may come from."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator

from ascend_sim._triton.ir.nodes import Module, Operation, Region, Variable

_WRITING = ("tt.store", "tt.atomic_rmw", "tt.atomic_cas", "tt.descriptor_store", "tt.index_put")


def _leaving(region: Region) -> Iterator[list[Variable]]:
    return (block.operations[-1].operands for block in region.blocks if not block.operations[-1].successors)


def _flows(module: Module, operation: Operation) -> Iterator[tuple[list[Variable], list[Variable]]]:
    """Lists of variables that receive, item by item, the values of other lists."""
    if operation.name == "tt.call":
        body = module.functions[operation.attributes["callee"]]
        yield body.blocks[0].arguments, operation.operands
        for values in _leaving(body):
            yield operation.results, values
    elif operation.name == "scf.if":
        for region in operation.regions:
            for values in _leaving(region):
                yield operation.results, values
    elif operation.name == "scf.for":
        for values in (operation.operands[3:], *_leaving(operation.regions[0])):
            yield operation.regions[0].blocks[0].arguments[1:], values
            yield operation.results, values
    elif operation.name == "scf.while":
        test, step = (region.blocks[0] for region in operation.regions)
        _condition, *passed_on = test.operations[-1].operands
        yield test.arguments, operation.operands
        yield test.arguments, step.operations[-1].operands
        yield step.arguments, passed_on
        yield operation.results, passed_on
    else:
        for result in operation.results:
            for operand in operation.operands:
                yield [result], [operand]


def _is_pointer(variable: Variable) -> bool:
    return variable.type.pointee is not None


class Provenance:
    """The graph of which variables each variable is computed from."""

    def __init__(self, module: Module) -> None:
        self._module = module
        self._sources: defaultdict[Variable, list[Variable]] = defaultdict(list)
        self._loaded: set[Variable] = set()
        for operation in module.walk():
            if operation.name == "tt.load":
                self._loaded.update(operation.results)
            for targets, values in _flows(module, operation):
                for target, value in zip(targets, values):
                    self._sources[target].append(value)

    def sources_of(
        self, variables: Iterable[Variable], follows: Callable[[Variable], bool] = lambda source: True
    ) -> set[Variable]:
        """The variables, and all that they are computed from by way of sources that `follows` accepts."""
        pending = list(variables)
        reached = set()
        while pending:
            variable = pending.pop()
            if variable not in reached:
                reached.add(variable)
                pending += filter(follows, self._sources[variable])
        return reached

    def depends_on_a_load(self, variable: Variable) -> bool:
        return not self._loaded.isdisjoint(self.sources_of([variable]))

    def written_arguments(self) -> list[bool]:
        """For each argument, whether the kernel may write through it. The others need no race shadow."""
        written = [operation.operands[0] for operation in self._module.walk() if operation.name in _WRITING]
        reached = self.sources_of(written, follows=_is_pointer)
        arguments = self._module.entry.regions[0].blocks[0].arguments
        # A pointer with no known source came from an integer or across a branch, and could be any of them.
        roots = [variable for variable in reached if not any(map(_is_pointer, self._sources[variable]))]
        is_unknown = any(root not in arguments for root in roots)
        return [is_unknown or argument in reached for argument in arguments]
