from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

POISON: int
REGION_SHIFT: int
MAX_RANK: int
LANE_FUNCTIONS: dict[tuple[str, np.dtype[Any]], Callable[..., NDArray[Any]]]
REDUCTIONS: dict[tuple[str, np.dtype[Any]], Callable[[NDArray[Any], int], Any]]

class Kind:
    __members__: ClassVar[dict[str, Kind]]

class Fault:
    outside: ClassVar[Fault]
    read_only: ClassVar[Fault]
    write_protected: ClassVar[Fault]
    race: ClassVar[Fault]
    lanes_collide: ClassVar[Fault]
    masked_lane_outside: ClassVar[Fault]
    rewrite_overlap: ClassVar[Fault]

class Doubt:
    unwritten: ClassVar[Doubt]
    computed: ClassVar[Doubt]
    raced: ClassVar[Doubt]
    outside: ClassVar[Doubt]
    unordered: ClassVar[Doubt]

class Protection:
    none: ClassVar[Protection]
    input: ClassVar[Protection]
    read_only_pages: ClassVar[Protection]

class Unwritten:
    def __init__(self, element_size: int, trusts_pattern: bool, /) -> None: ...
    @property
    def was_erased(self) -> bool: ...
    def find(self, data: int, offset: int, count: int, item_size: int, /) -> NDArray[Any] | None: ...
    def note_store(self, data: int, size: int, /) -> None: ...

class Mapping:
    GUARD: ClassVar[int]
    LAZY_FROM: ClassVar[int]
    def __init__(self, size: int, poisoned: bool = True) -> None: ...
    def __buffer__(self, flags: int, /) -> memoryview: ...
    def make_read_only(self) -> None: ...

class Memory:
    def __init__(self, observer: object, /) -> None: ...
    def add_storage(
        self, data: int, cell_size: int, may_race: bool, protection: Protection, unwritten: Unwritten | None, /
    ) -> int: ...
    def add_region(
        self, storage: int, offset: int, sizes: Sequence[int], strides: Sequence[int], element_size: int, /
    ) -> int: ...
    def add_unread_slot(
        self, storage: int, offset: int, sizes: Sequence[int], strides: Sequence[int], element_size: int, /
    ) -> None: ...
    def set_tickets(self, tickets: NDArray[Any], /) -> None: ...
    def first_ticket_left(self) -> int: ...
    def enter(self, program: int, /) -> None: ...
    def pass_barrier(self) -> None: ...
    def changes(self) -> int: ...
    def access_functions(self) -> tuple[Callable[..., Any], ...]: ...

def new_site(
    index: int,
    kind: Kind,
    shape: Sequence[int],
    scales: Sequence[int],
    checked_axes: Sequence[int],
    update: int,
    writes: bool,
    synchronising: bool,
    acquires: bool,
    returns_data: bool,
    /,
) -> object: ...
def fill_poison(data: int, size: int, /) -> None: ...
def round_f16(values: Any, /) -> NDArray[Any]: ...
def round_bf16(values: Any, /) -> NDArray[Any]: ...
def reinterpret_half(kind: Kind, values: Any, to_bits: bool, /) -> NDArray[Any]: ...
def expand(values: Any, shape: tuple[int, ...], /) -> NDArray[Any]: ...
