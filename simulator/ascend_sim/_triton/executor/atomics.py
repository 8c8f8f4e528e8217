"""What each atomic of a kernel is used for, read from where its result goes."""

import functools

from ascend_sim._triton.executor.provenance import Provenance
from ascend_sim._triton.ir.nodes import Module, Operation, Variable

# Numbered as Triton's `atomic_rmw_op` attribute, followed by compare-and-swap.
_FLOAT_ADD = 5
_EXTREMES = (6, 7, 8, 9)
EXCHANGE = 10
COMPARE_AND_SWAP = 11

_STORES_ITS_SECOND_OPERAND = ("tt.store", "tt.atomic_rmw", "tt.descriptor_store")
_PASSES_VALUES_ON = ("tt.call", "tt.return", "scf.yield", "scf.while")
_ONLY_COMPUTES = ("arith.", "math.", "scf.yield", "tt.splat", "tt.broadcast")


def update_of(operation: Operation) -> int:
    """The number of an atomic's update, or 0 for any other operation."""
    if operation.name == "tt.atomic_cas":
        return COMPARE_AND_SWAP
    return int(operation.attributes.get("atomic_rmw_op", 0))


def is_synchronising(operation: Operation) -> bool:
    return bool(update_of(operation) or operation.attributes.get("isVolatile"))


def _only_chooses_values(branch: Operation) -> bool:
    """Says whether a branch does no more than `tl.where` does."""
    return all(inner.name.startswith(_ONLY_COMPUTES) for arm in branch.regions for inner in arm.walk())


def _is_number(variable: Variable) -> bool:
    return variable.type.pointee is None and variable.type.element != "i1"


def _deciding_operands(operation: Operation) -> list[Variable]:
    """The operands that become a condition, an address, an index or the bound of a loop."""
    operands = operation.operands
    if operation.name == "scf.for":
        return operands[:3]
    if operation.name == "scf.if":
        return [] if _only_chooses_values(operation) else operands
    if operation.name == "scf.condition":
        return operands[:1]
    if operation.name.startswith(("cf.", "tt.int_to_ptr")):
        return operands
    if operation.name in _STORES_ITS_SECOND_OPERAND:
        return [operands[0], *operands[2:]]
    if operands and operands[0].type.pointee is not None and operation.name not in _PASSES_VALUES_ON:
        return operands
    return []


class Atomics:
    """Answers questions about the atomics of one kernel."""

    def __init__(self, module: Module, provenance: Provenance) -> None:
        self._module = module
        self._provenance = provenance

    @functools.cached_property
    def _steering(self) -> set[Variable]:
        deciding = [operand for operation in self._module.walk() for operand in _deciding_operands(operation)]
        return self._provenance.sources_of(deciding)

    @functools.cached_property
    def _only_tested(self) -> set[Variable]:
        """The variables that are compared, and whose own value is not stored."""
        compared = []
        stored = []
        for operation in self._module.walk():
            if operation.name.startswith("arith.cmp"):
                compared += operation.operands
            elif operation.name in ("tt.store", "tt.descriptor_store"):
                stored.append(operation.operands[1])
        return self._provenance.sources_of(compared) - self._provenance.sources_of(stored, follows=_is_number)

    def returns_data(self, operation: Operation) -> bool:
        """Says whether the result is a running sum of floats or a running extreme, and steers nothing.

        An integer sum is never taken for data: it may be a ticket, such as a token's slot, which is right in any order.
        Nor is a result that is only tested, as when programs find out which of them came first.
        """
        update = update_of(operation)
        if update != _FLOAT_ADD and update not in _EXTREMES:
            return False
        (result,) = operation.results
        return result.is_used and result not in self._steering and result not in self._only_tested

    def acquires(self, operation: Operation) -> bool:
        """Says whether the program can learn from the result that another program has got somewhere."""
        return is_synchronising(operation) and operation.results[0].is_used and not self.returns_data(operation)

    @functools.cached_property
    def stored_ticket(self) -> Operation | None:
        """An atomic whose result is stored. That is right for a ticket, but not for a sum that needs an order."""
        operations = list(self._module.walk())
        stored = self._provenance.sources_of(
            (operation.operands[1] for operation in operations if operation.name == "tt.store"),
            follows=lambda source: source.type.pointee is None,
        )
        return next((each for each in operations if self.acquires(each) and each.results[0] in stored), None)

    @functools.cached_property
    def can_see_order(self) -> bool:
        """Says whether the order of programs can change a result by more than rounding, even with no race."""
        operations = [operation for operation in self._module.walk() if is_synchronising(operation)]
        updates = {update_of(operation) for operation in operations}
        if len(updates) > 1 or updates & {EXCHANGE, COMPARE_AND_SWAP}:
            return True
        return any(operation.results[0].is_used for operation in operations)
