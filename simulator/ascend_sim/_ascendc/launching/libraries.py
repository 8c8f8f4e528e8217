"""A loaded library of kernels: which kernels it has, and which of their lines have run."""

import ctypes
import functools
import itertools
import re
from ctypes import POINTER, c_char, c_char_p, c_uint32, c_uint64
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ascend_sim._ascendc.compiling.call_graph import families_of_calls, functions_of_other_kernels
from ascend_sim._ascendc.compiling.kernels import Binary
from ascend_sim._ascendc.compiling.recipe import Recipe
from ascend_sim._ascendc.compiling.rewriting import Definition
from ascend_sim._ascendc.launching.debug_info import library_at, lines_of_blocks
from ascend_sim._ascendc.launching.machine import BasicBlocks, machine
from ascend_sim._session.coverage import Coverage
from ascend_sim._session.findings import Location

# The compiler gives code to such a line, but it is no statement.
_ONLY_PUNCTUATION = re.compile(rb"[\s{};)]*(else[\s{]*)?(//.*)?\s*")


@functools.cache
def _lines_of_punctuation(file: str) -> set[int]:
    """Reads the file as bytes, since its comments may have any encoding."""
    try:
        lines = Path(file).read_bytes().splitlines()
    except OSError:
        return set()
    return {number for number, text in enumerate(lines, 1) if _ONLY_PUNCTUATION.fullmatch(text)}


def _is_statement(line: Location) -> bool:
    return line.line not in _lines_of_punctuation(line.file)


class Type(ctypes.Structure):
    """The type of a parameter, as `include/ascendc/entry.h` declares it."""

    _fields_ = (("kind", c_char), ("size", c_uint32), ("offset", c_uint32))


class _KernelRecord(ctypes.Structure):
    _fields_ = (
        ("signature", c_char_p),
        ("number", c_uint64),
        ("run", c_uint64),
        ("parameters", POINTER(Type)),
        ("parameter_count", c_uint64),
        ("padding", c_char * 24),
    )


@dataclass(frozen=True)
class Entry:
    """A kernel that was compiled for one kind of core."""

    library: "KernelLibrary"
    definition: Definition
    address: int
    parameters: list[Type]

    def families_of_calls(self) -> list[str]:
        binary = self.library.binary
        return families_of_calls(binary.object_file, binary.library, self.address - self.library.base)


class KernelLibrary:
    """Loads a library. It stays loaded, since the machine keeps its basic blocks."""

    def __init__(self, binary: Binary, recipe: Recipe) -> None:
        self.binary = binary
        self._recipe = recipe
        machine()
        span = (c_uint64 * 2).in_dll(ctypes.CDLL(str(binary.library)), "ascend_sim_kernel_list")
        found = library_at(ctypes.addressof(span))
        assert found is not None
        self.base = found[1]
        # The kernels by their signatures.
        self.entries: dict[str, Entry] = {}
        for address in range(span[0], span[1], ctypes.sizeof(_KernelRecord)):
            record = _KernelRecord.from_address(address)
            definition = binary.unit.definitions[record.number]
            parameters = record.parameters[: record.parameter_count]
            self.entries[record.signature.decode()] = Entry(self, definition, record.run, parameters)

    @functools.cached_property
    def _blocks(self) -> BasicBlocks:
        for index in itertools.count():
            blocks: BasicBlocks = machine().ascend_sim_coverage(index).contents
            if blocks.count and library_at(blocks.table[0]) == (self.binary.library, self.base):
                break
        return blocks

    @functools.cached_property
    def _lines_of_blocks(self) -> list[list[Location]]:
        """For each basic block, those of its lines that are the user's."""
        starts = [address - self.base for address in self._blocks.table[: 2 * self._blocks.count : 2]]
        blocks = lines_of_blocks(self.binary.library, starts)
        lines = {line for block in blocks for line in block}
        users_files = set(filter(self._recipe.is_users_file, {line.file for line in lines}))
        statements = {line for line in lines if line.file in users_files and _is_statement(line)}
        return [[line for line in block if line in statements] for block in blocks]

    @functools.cached_property
    def _functions_of_other_kernels(self) -> dict[int, list[int]]:
        if len(self.entries) == 1:
            return {}
        return functions_of_other_kernels(self.binary.object_file, self.binary.library)

    def lines_of(self, entry: Entry) -> Coverage:
        """Returns every line that a kernel can reach, as one that has not run.

        Which other kernels the library holds depends on the cache, so their lines are left out.
        """
        others = set(self._functions_of_other_kernels.get(entry.address - self.base, []))
        table = self._blocks.table[: 2 * self._blocks.count]
        coverage = Coverage()
        is_reachable = True
        for address, starts_function, lines in zip(table[::2], table[1::2], self._lines_of_blocks):
            if starts_function:
                is_reachable = address - self.base not in others
            if is_reachable:
                coverage.lines.update(dict.fromkeys(lines, False))
        return coverage

    def take_lines_run(self) -> Coverage:
        """Returns the lines that have run since the last call."""
        reached = np.ctypeslib.as_array(self._blocks.reached, (self._blocks.count,))
        lines = self._lines_of_blocks
        coverage = Coverage(lines={line: True for block in reached.nonzero()[0].tolist() for line in lines[block]})
        reached[:] = 0
        return coverage
