"""One specialisation of a kernel, translated and ready to launch."""

import copy
import dataclasses
import functools

import ascend_sim._triton.executor.operations  # noqa: F401
from ascend_sim._triton.executor.atomics import Atomics
from ascend_sim._triton.executor.operations.control import is_philox
from ascend_sim._triton.executor.provenance import Provenance
from ascend_sim._triton.executor.translator import Translated, Translator
from ascend_sim._triton.lowered import Lowered

# An integer factor from here up can wrap an offset even into a small tensor.
LARGE_FACTOR = 1 << 24


class Executable:
    """A lowered kernel, with what is known of it before any launch, and its translations."""

    def __init__(self, lowered: Lowered) -> None:
        self.lowered = lowered
        self.parameters = lowered.module.entry.regions[0].blocks[0].arguments
        self._provenance = Provenance(lowered.module)
        self.may_write = self._provenance.written_arguments()
        self.atomics = Atomics(lowered.module, self._provenance)
        self._translations: dict[bool, Translated] = {}
        self._original: Executable | None = None  # it must live as long as those that share with it

    def shared_with(self, lowered: Lowered) -> "Executable":
        """Gives an executable for a specialisation that runs this one's TTIR. The two share their translations."""
        twin = copy.copy(self)
        twin.lowered = dataclasses.replace(lowered, general=self.lowered)
        twin._original = self
        return twin

    def translated(self, tracks_overflow: bool) -> Translated:
        if tracks_overflow not in self._translations:
            translator = Translator(self.lowered, self._provenance, self.atomics, tracks_overflow)
            self._translations[tracks_overflow] = translator.translate()
        return self._translations[tracks_overflow]

    @functools.cached_property
    def narrowest_cast(self) -> int:
        """The smallest element, in bytes, that a pointer is converted to point at."""
        casts = (op.type.pointee for op in self.lowered.module.walk() if op.name in ("tt.bitcast", "tt.int_to_ptr"))
        return min((pointee.item_size for pointee in casts if pointee is not None), default=8)

    @functools.cached_property
    def draws_random_numbers(self) -> bool:
        return any(map(is_philox, self.lowered.module.functions))

    @functools.cached_property
    def has_large_factor(self) -> bool:
        """Says whether an int32 is multiplied or shifted by a constant that is large enough to wrap it."""
        operations = list(self.lowered.module.walk())
        constants = {op.results[0]: op.attributes["value"] for op in operations if op.name == "arith.constant"}
        for operation in operations:
            if operation.name in ("arith.muli", "arith.shli") and operation.type.element == "i32":
                factors = [constants.get(operand, 0) for operand in operation.operands]
                if operation.name == "arith.shli":
                    factors[1] = 1 << factors[1] % 32
                if max(map(abs, factors)) >= LARGE_FACTOR:
                    return True
        return False
