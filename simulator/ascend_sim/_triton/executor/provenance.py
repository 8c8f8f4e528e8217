"""Where the values of a kernel may come from."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator

from ascend_sim._triton.ir.nodes import Module, Operation, Region, Variable

_WRITING = ("tt.store", "tt.atomic_rmw", "tt.atomic_cas", "tt.descriptor_store", "tt.index_put")
_KEEPS_VALUES = ("tt.splat", "tt.broadcast", "tt.expand_dims", "tt.reshape", "tt.trans", "arith.extf")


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
        yield operation.results, operation.operands * len(operation.results)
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
        self._made_by: dict[Variable, Operation] = {}
        for operation in module.walk():
            self._made_by.update(dict.fromkeys(operation.results, operation))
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

    def is_always_finite(self, variable: Variable) -> bool:
        """Says whether a value is an integer, or was converted from one, so that no bits make it NaN or infinite."""
        if variable.type.is_integer:
            return True
        operation = self._made_by.get(variable)
        if operation is None:
            return False
        if operation.name in ("arith.sitofp", "arith.uitofp"):
            return variable.type.element != "f16" or operation.operands[0].type.bits <= 8
        return operation.name in _KEEPS_VALUES and self.is_always_finite(operation.operands[0])

    def may_look_contiguous(self, variable: Variable) -> bool:
        """Says whether the compiler may take neighbouring lanes of a block for consecutive numbers.

        It learns that only from `tl.arange` or `tl.max_contiguous`, and never from what a load finds in memory.
        """
        pending = [variable]
        reached = set()
        while pending:
            block = pending.pop()
            if block in reached or not block.type.shape:
                continue
            reached.add(block)
            operation = self._made_by.get(block)
            # An argument of a loop or of a function may have a hint elsewhere.
            if operation is None or operation.name == "tt.make_range" or "tt.contiguity" in operation.attributes:
                return True
            if block not in self._loaded:
                pending += self._sources[block]
        return False

    def written_arguments(self) -> list[bool]:
        """For each argument, whether the kernel may write through it. The others need no race shadow."""
        written = [operation.operands[0] for operation in self._module.walk() if operation.name in _WRITING]
        reached = self.sources_of(written, follows=_is_pointer)
        arguments = self._module.entry.regions[0].blocks[0].arguments
        # A pointer with no known source came from an integer or across a branch, and could be any of them.
        roots = [variable for variable in reached if not any(map(_is_pointer, self._sources[variable]))]
        is_unknown = any(root not in arguments for root in roots)
        return [is_unknown or argument in reached for argument in arguments]
