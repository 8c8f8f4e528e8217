"""Works out from a kernel's calls which cores it needs, as the vendor's compiler does if the source does not say."""

import re
from collections.abc import Iterator
from pathlib import Path

from ascend_sim._ascendc.compiling.compiler import run_tool
from ascend_sim._session import cache

_SECTION = re.compile(r"RELOCATION RECORDS FOR \[\.(?:text|data\.rel\.ro|rodata)\.(\S+)\]")
_TARGET = re.compile(r"[0-9a-f]+ +R_\w+ +(?:\.(?:text|data\.rel\.ro|rodata)\.)?([\w.$]+)")
_FUNCTION = re.compile(r"^([0-9a-f]+) .* F .* (\S+)$", re.M)
# These match mangled names, in which a number gives the length of each word.
_CUBE_CALL = re.compile(r"^_ZN\w*7AscendC\w*\d(Mmad|LoadData|Fixpipe|Gemm|Matmul)|^_Z\d+(mad|load_cbuf_to_c)")
_CROSS_CORE_CALL = re.compile(
    r"^_ZN7AscendC\d+(CrossCore|IB(Set|Wait)|MatmulClient)|^_Z\d+(ffts_cross_core_sync|wait_flag_dev)"
    r"|^_ZN7AscendC7SyncAllILb0E"
)
# All forms of a vector call end in one of these functions of the runtime.
_VECTOR_CALL = re.compile(
    r"^_ZN10ascend_sim6vector\d+(unary|binary|with_scalar|cast|cast_dequantized|compare\w*|select\w*|gather\w*"
    r"|duplicate|count_up|copy_masked|fill_\w+|transpose_\w+|reduce_\w+|sort|merge|extract|top_k|apply|broadcast"
    r"|sum_rows|drop_out|progression|softmax\w*|replace_rows)E"
)
_FAMILIES = {"cube": _CUBE_CALL, "cross-core": _CROSS_CORE_CALL, "vector": _VECTOR_CALL}


def _calls_by_function(object_file: Path) -> dict[str, set[str]]:
    calls: dict[str, set[str]] = {}
    current: set[str] = set()
    for line in run_tool(["objdump", "--reloc", object_file]).stdout.splitlines():
        if line.startswith("RELOCATION"):
            section = _SECTION.match(line)
            current = calls.setdefault(section[1], set()) if section else set()
        elif target := _TARGET.match(line):
            current.add(target[1])
    return calls


def _reached_by_entry(calls: dict[str, set[str]]) -> Iterator[tuple[str, set[str]]]:
    """Gives the entry of each kernel, with all the functions that it can reach."""
    for entry in calls:
        if entry.startswith("_ZN10ascend_sim5entry8Unpacker"):
            reached = {entry}
            pending = [entry]
            while pending:
                new = calls.get(pending.pop(), set()) - reached
                reached |= new
                pending += new
            yield entry, reached


def _families_by_entry(object_file: Path) -> dict[str, list[str]]:
    """For the entry of each kernel, says which of "cube", "cross-core" and "vector" calls it can reach."""
    families = {}
    for entry, reached in _reached_by_entry(_calls_by_function(object_file)):
        families[entry] = [name for name, pattern in _FAMILIES.items() if any(map(pattern.search, reached))]
    return families


def families_of_calls(object_file: Path, library: Path, entry_offset: int) -> list[str]:
    """Says which families of calls the kernel with this entry can reach."""
    patterns = [each.pattern for each in _FAMILIES.values()]

    def find() -> list[str]:
        symbol = run_tool(["addr2line", "--functions", "--exe", library, hex(entry_offset)]).stdout.partition("\n")[0]
        key = cache.digest("calls", object_file.name, patterns)
        return cache.get_or_compute(key, dict[str, list[str]], lambda: _families_by_entry(object_file))[symbol]

    return cache.get_or_compute(cache.digest("calls", library.name, entry_offset, patterns), list[str], find)


def functions_of_other_kernels(object_file: Path, library: Path) -> dict[int, list[int]]:
    """For the offset of each kernel's entry, gives the offsets of the functions that only other kernels can reach."""

    def find() -> dict[int, list[int]]:
        table = run_tool(["objdump", "--syms", library]).stdout
        offsets = {name: int(offset, 16) for offset, name in _FUNCTION.findall(table)}
        reached = {}
        for entry, names in _reached_by_entry(_calls_by_function(object_file)):
            if entry in offsets:
                reached[offsets[entry]] = {offsets[name] for name in names if name in offsets}
        of_any_kernel = set().union(*reached.values())
        return {entry: sorted(of_any_kernel - own) for entry, own in reached.items()}

    return cache.get_or_compute(cache.digest("functions of other kernels", library.name), dict[int, list[int]], find)


def infer_cores(on_cube: list[str], on_vector: list[str]) -> tuple[int, int]:
    """Returns the cube cores and the vector cores of a block, given the families of calls that each would make."""
    if "cube" not in on_cube:
        return 0, 1
    return (1, 2) if "cross-core" in on_vector or "vector" in on_vector else (1, 0)
