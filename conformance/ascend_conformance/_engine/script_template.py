"""Shows a finding again, from the .safetensors file beside it. Exits with 1 if the fault shows.

Usage: python THIS_FILE [cpu|npu|cuda|sim] [FILE.py:NAME|MODULE:NAME]
A fault that leaves the results right, such as a race or a stray read, shows only on `sim`, which needs ascend_sim.
"""

import contextlib
import functools
import importlib.util
import os
import runpy
import sys
import warnings
from collections.abc import Callable
from math import inf, nan  # noqa: F401 (CALLS may use inf)
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from torch import Tensor

# BEGIN CONSTANTS
FINDING = ""
IMPLEMENTATION = ""
FOLDER = ""
DEVICE = ""
SOC = ""
ON_HOST = False
BOUND = ""
CALLS: list[dict[str, Any]] = []
# END CONSTANTS
GUARD = 256  # elements before and after each tensor, which must not change
INTEGER_FILLER = 85
MOST_WATCHED = 2**26  # elements; of a larger tensor, only those in use are filled


def load(text: str) -> Any:
    """Imports FILE.py:NAME or MODULE:NAME."""
    source, _, name = text.rpartition(":")
    places = [Path(source).expanduser(), Path(__file__).with_name(Path(source).name), Path(FOLDER, source)]
    path = next((path for path in places if path.is_file()), None)
    first, *rest = name.split(".")
    if path:
        # Its own folder comes before this script's, and before anything else that has a module of the same name.
        sys.path[:] = [str(path.absolute().parent), *sys.path, FOLDER]
        found = runpy.run_path(str(path))[first]
    else:
        sys.path += [".", FOLDER]
        found = getattr(importlib.import_module(source), first)
    return functools.reduce(getattr, rest, found)


def in_this_process(function: Callable[..., Any], /, *arguments: Any, **options: Any) -> Any:
    """Calls a function. A process that it forks ends with the call, and does not go on to compare results."""
    process = os.getpid()
    try:
        return function(*arguments, **options)
    finally:
        if os.getpid() != process:
            error = sys.exc_info()[1]
            code = error.code if isinstance(error, SystemExit) else error
            os._exit(code if isinstance(code, int) else int(code is not None))


def place(
    values: Tensor, rows: Tensor | None, device: str, shape: list[int], strides: list[int], offset: int
) -> tuple[Tensor, Tensor]:
    """Lays a tensor out with its strides, between guard zones. Gives the memory to watch, and the tensor."""
    last = offset + sum(max(size - 1, 0) * stride for size, stride in zip(shape, strides))
    span = last + 1 + 2 * GUARD
    memory = torch.empty(span, dtype=values.dtype, device=device)
    filled = GUARD if span > MOST_WATCHED else span
    memory[:filled] = nan if values.is_floating_point() else INTEGER_FILLER
    tensor = memory.as_strided(shape, strides, GUARD + offset)
    # Along a stride of 0, only the first element may be written.
    once = tuple(slice(None) if stride else slice(1) for stride in strides)
    if rows is None:
        tensor[once] = values[once].to(device)
    else:
        for row, content in zip(rows.tolist(), values):
            tensor[row][once[1:]] = content[once[1:]].to(device)
    return memory[:MOST_WATCHED], tensor


def compare(actual: Any, stored: dict[str, Tensor], number: int, result: dict[str, Any]) -> None:
    """Raises AssertionError if one result of call `number` is wrong."""
    name = result["name"]
    key = f"{number}.expected.{name}"
    expected = stored[key]
    if actual is None and result["optional"]:
        return
    assert torch.is_tensor(actual), f"{name} is not a tensor"
    rows = stored.get(f"{key}.rows")  # of a very large tensor, only these are compared
    if rows is not None:
        actual = actual[rows]
    has_right_form = actual.shape == expected.shape and str(actual.dtype) == result["dtype"]
    assert has_right_form, f"{name} is {actual.dtype} {actual.shape}"
    actual = actual.detach().cpu()
    right = (actual == expected) | (result["rule"] == "any")
    if result["rule"] == "near":
        right |= (actual.double() - expected).abs() <= stored[f"{key}.{BOUND}"]
        if actual.dtype == torch.float16:
            # A result whose bound reaches past the largest number may be rounded to an infinity.
            reach = expected * actual.sign() + stored[f"{key}.tight"]
            right |= actual.isinf() & (reach >= torch.finfo(torch.float16).max)
    elif actual.is_floating_point():
        right &= actual.signbit() == expected.signbit()
    right |= actual.isnan() & expected.isnan()
    right |= stored.get(f"{key}.ignored", False)
    if not right.all():
        at = tuple((~right).nonzero()[0].tolist())
        index = list(at) if rows is None else [int(rows[at[0]]), *at[1:]]
        raise AssertionError(f"{name}{index} is {actual[at].item()}, but should be {expected[at].item()}")


def run(
    function: Callable[..., Any], device: str, stored: dict[str, Tensor], number: int, call: dict[str, Any]
) -> list[Any]:
    """Makes one call, and checks that it wrote nothing that it should not. Gives its results."""
    arguments = dict(call["values"])
    memories = {}
    for name, layout in call["tensors"].items():
        if "first_columns_of" in layout:
            arguments[name] = arguments[layout["first_columns_of"]][..., : layout["shape"][-1]]
        else:
            key = f"{number}.{name}"
            memories[name], arguments[name] = place(stored[key], stored.get(f"{key}.rows"), device, **layout)
    before = {name: memory.view(torch.uint8).clone() for name, memory in memories.items()}
    changed = {result["name"]: arguments[result["name"]] for result in call["results"] if result["in_place"]}
    positional = [arguments.pop(name) for name in call["positional"]]
    if not call["results"]:
        with contextlib.suppress(Exception):
            in_this_process(function, *positional, **arguments)
            sys.exit("the invalid input was not refused")
        return []
    returned = in_this_process(function, *positional, **arguments)
    results = list(returned) if isinstance(returned, (tuple, list)) else [returned]
    count = len(call["results"]) - len(changed)
    assert not count or len(results) in (1, count), f"{len(results)} results were returned"
    for name, memory in memories.items():
        is_output = name in changed or (name == "out" and "out" in arguments)
        watched = slice(GUARD if is_output else None)
        is_untouched = memory.view(torch.uint8)[watched].equal(before[name][watched])
        assert is_untouched, f"{name}, or memory beside it, was written"
    if arguments.get("out") is not None:
        results[0] = arguments["out"]
    results += [None] * count  # for optional results that were left out
    return [*results[:count], *changed.values()]


def best_device() -> str:
    if importlib.util.find_spec("ascend_sim"):
        return "sim"
    if importlib.util.find_spec("torch_npu"):
        return "npu"
    return "cuda" if torch.cuda.is_available() else "cpu"


def main(device: str = DEVICE, implementation: str = IMPLEMENTATION) -> None:
    print(ascii(FINDING), flush=True)
    if device == "auto":
        device = best_device()
    stored = load_file(Path(__file__).with_suffix(".safetensors"))
    with contextlib.ExitStack() as stack:
        if device == "sim":
            simulator = importlib.import_module("ascend_sim")
            stack.enter_context(simulator.simulate(SOC))
            warnings.simplefilter("error" if BOUND == "tight" else "default", simulator.KernelWarning)
        elif device == "npu":
            importlib.import_module("torch_npu")
        function = in_this_process(load, implementation)
        tensor_device = "cpu" if ON_HOST else device.replace("sim", "npu")
        # Results are compared after the last call, since a later call may overwrite them.
        returned = [run(function, tensor_device, stored, number, call) for number, call in enumerate(CALLS, 1)]
        for number, (call, results) in enumerate(zip(CALLS, returned), 1):
            for actual, result in zip(results, call["results"]):
                compare(actual, stored, number, result)
    print(f"It did not show on {device}. `ascend-conformance replay` checks more.")


if __name__ == "__main__":
    main(*sys.argv[1:])
