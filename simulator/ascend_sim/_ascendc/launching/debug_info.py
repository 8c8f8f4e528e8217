"""Finds the lines of source that the addresses in a library of kernels belong to."""

import bisect
import ctypes
import functools
import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from ascend_sim._ascendc.compiling.compiler import run_tool
from ascend_sim._session import cache
from ascend_sim._session.findings import Location

_LINE = re.compile(r"(/.*):([1-9]\d*)(?: \(discriminator \d+\))?")
_LINE_TABLE_ROW = re.compile(r"^(.+?) +([1-9]\d*) +0x([0-9a-f]+)\b", re.M)
_SYSTEM_FOLDERS = ("/usr/include/", "/usr/lib/", "/usr/bin/")


class _LibraryInfo(ctypes.Structure):
    _fields_ = (("file", ctypes.c_char_p), ("base", ctypes.c_uint64), ("symbol", ctypes.c_void_p * 2))


def library_at(address: int) -> tuple[Path, int] | None:
    """Returns the loaded library that holds an address, and where that library starts."""
    info = _LibraryInfo()
    if not ctypes.CDLL(None).dladdr(ctypes.c_void_p(address), ctypes.byref(info)):
        return None
    return Path(os.fsdecode(info.file)), info.base


def lines_at(library: Path, offsets: Iterable[int]) -> dict[int, list[Location]]:
    """Returns the lines of each offset: more than one if a call was inlined, with the innermost first.

    Our own headers are left out, since only they have relative paths. So are the system's.
    """
    command: list[str | Path] = ["addr2line", "--addresses", "--inlines", "--exe", library]
    lines: dict[int, list[Location]] = {}
    current: list[Location] = []
    for text in run_tool(command, "\n".join(map(hex, offsets))).stdout.splitlines():
        if text.startswith("0x"):
            current = lines.setdefault(int(text, 16), [])
        elif (found := _LINE.fullmatch(text)) and not found[1].startswith(_SYSTEM_FOLDERS):
            current.append(Location(os.path.normpath(found[1]), int(found[2])))
    return lines


@functools.cache
def _known_lines(library: Path) -> dict[int, list[Location]]:
    """Returns what has been looked up in a library so far. Most chains share their outer and inner calls."""
    return {}


@functools.lru_cache(maxsize=4096)
def lines_of_chain(return_addresses: tuple[int, ...]) -> list[Location]:
    """Returns the lines of a chain of calls, with the innermost first."""
    offsets: dict[Path, list[int]] = {}
    for address in return_addresses:
        if found := library_at(address):
            # The byte before a return address is in the call itself.
            offsets.setdefault(found[0], []).append(address - 1 - found[1])
    chain = []
    for library, each in offsets.items():
        lines = _known_lines(library)
        if unknown := [offset for offset in each if offset not in lines]:
            lines |= {offset: [] for offset in unknown} | lines_at(library, dict.fromkeys(unknown))
        chain += [line for offset in each for line in lines.get(offset, [])]
    return chain


def lines_of_blocks(library: Path, starts: Sequence[int]) -> list[list[Location]]:
    """Returns the lines of each basic block, given the offsets at which the blocks start."""

    def find() -> list[list[Location]]:
        order = sorted(range(len(starts)), key=starts.__getitem__)
        sorted_starts = sorted(starts)
        table = run_tool(["readelf", "--debug-dump=decodedline", "--wide", library]).stdout
        # The table has only the last part of each path, so one address of each line is looked up in full.
        samples: dict[tuple[int, str, str], int] = {}
        for file, line, address in _LINE_TABLE_ROW.findall(table):
            position = bisect.bisect_right(sorted_starts, int(address, 16)) - 1
            if position >= 0:
                samples.setdefault((order[position], file, line), int(address, 16))
        lines = lines_at(library, samples.values())
        blocks: list[set[Location]] = [set() for _ in starts]
        for (block, _, _), address in samples.items():
            blocks[block].update(lines.get(address, []))
        return [sorted(block) for block in blocks]

    return cache.get_or_compute(cache.digest("lines of blocks", library.name), list[list[Location]], find)


def demangled(symbol: str) -> str:
    """Returns the C++ name of a symbol, without its parameters. Any other text stays as it is."""
    if not re.fullmatch(r"_Z\w+", symbol):
        return symbol
    return run_tool(["c++filt", "--no-params", symbol]).stdout.strip()
