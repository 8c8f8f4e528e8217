"""A kernel as the front end left it: unoptimised TTIR, so that every access in the source is still there."""

import functools
import linecache
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import msgspec

from ascend_sim._session.findings import Location
from ascend_sim._triton.installation import Installation
from ascend_sim._triton.ir.nodes import Module, Operation, Region
from ascend_sim._triton.ir.parser import parse_module

# The attribute of an operation that makes a descriptor of a kernel's argument.
MADE_ON_THE_HOST = "made_on_the_host"
_OWN_FOLDER = str(Path(__file__).parents[1])


class FrontEndOutput(msgspec.Struct):
    """The part of a lowered kernel that is cached on disk."""

    ttir: str
    statements: list[Location]
    compiled_statements: list[Location]
    later_additions: list[str] = []  # what the kernel uses that triton-ascend 3.2.0 refuses, and later versions have


@dataclass(frozen=True, eq=False)
class Lowered:
    """One specialisation of a kernel, lowered to TTIR."""

    key: str
    family: str  # a key that all specialisations of the same source share, for one chip
    name: str
    location: Location
    output: FrontEndOutput
    installation: Installation
    options: dict[str, object]
    make_linalg: Callable[[], str]
    uses_later_names: bool = False  # such as `cann.extension`, which the simulator maps onto this version
    is_reusable: bool = True  # false if only the front end can tell whether the next launch needs the same code
    # The specialisation whose TTIR this one runs, and the arguments that are passed there and the constant 1 here.
    # Ascend's tools still get this one, constants and all.
    general: "Lowered | None" = None
    passed_ones: frozenset[str] = frozenset()

    @property
    def is_ascend(self) -> bool:
        return self.installation.is_ascend

    @property
    def is_for_later_versions(self) -> bool:
        """Says whether the installed triton-ascend could not run this kernel without the simulator's help."""
        return self.uses_later_names or bool(self.output.later_additions)

    @functools.cached_property
    def module(self) -> Module:
        return self.general.module if self.general else parse_module(self.output.ttir)

    @functools.cached_property
    def saturating(self) -> set[Operation]:
        """The casts that an annotation, which follows them, turns into saturating ones."""
        operations = list(self.module.walk())
        marked = {op.operands[0] for op in operations if op.attributes.get("overflow_mode") == "saturate"}
        return {operation for operation in operations if marked.intersection(operation.results)}

    @functools.cached_property
    def makes_descriptors(self) -> bool:
        """Says whether the kernel calls `tl.make_tensor_descriptor`."""
        made = (operation for operation in self.module.walk() if operation.name == "tt.make_tensor_descriptor")
        return any(MADE_ON_THE_HOST not in operation.attributes for operation in made)

    def is_library(self, file: str) -> bool:
        return self.installation.owns(file) or file.startswith(f"{_OWN_FOLDER}/")

    def is_return(self, location: Location | None) -> bool:
        return location is not None and linecache.getline(*location).lstrip().startswith("return")

    def lines_in(self, region: Region) -> set[Location]:
        """Returns the user's lines in a region and in the functions that it calls."""
        lines = set()
        for operation in self.module.reachable(region):
            if operation.location is None or operation.name in ("ub.poison", "tt.return"):
                continue
            if not self.is_library(operation.location.file):
                lines.add(operation.location)
        return lines
