"""Shows a finding again, from the .safetensors file beside it. Exits with 1 if the fault shows.

Usage: python THIS_FILE [cpu|npu|cuda|sim] [FILE.py:NAME|MODULE:NAME]
A fault that leaves the results right, such as a race or a stray read, shows only on `sim`, which needs ascend_sim.
"""

import contextlib
import functools
import importlib.util
import runpy
import sys
import warnings
from math import inf, nan
from pathlib import Path

import torch
from safetensors.torch import load_file

FINDING = 'out-of-bounds in gather on simulated Ascend910B4: program (2, 0, 0) reads `table` (element offset 1; shape [2, 1], strides [2, 2]), in a gap between its elements'
IMPLEMENTATION = 'kernels.py:gather'
FOLDER = '/home/user/project'
DEVICE = 'auto'
SOC = 'Ascend910B4'
ON_HOST = False
BOUND = 'loose'
CALLS = [{'positional': ['table', 'indices', 'default'],
  'values': {'default': 0.0},
  'tensors': {'table': {'shape': [2, 1], 'strides': [2, 2], 'offset': 0},
              'indices': {'shape': [3], 'strides': [1], 'offset': 0}},
  'results': [{'name': 'out', 'dtype': 'torch.float32', 'rule': 'exact', 'optional': False}]}]
GUARD = 256


def load(text):
    source, _, name = text.rpartition(":")
    places = [Path(source).expanduser(), Path(__file__).with_name(Path(source).name), Path(FOLDER, source)]
    path = next((path for path in places if path.is_file()), None)
    sys.path += [str(path.parent)] if path else [".", FOLDER]
    first, *rest = name.split(".")
    found = runpy.run_path(str(path))[first] if path else getattr(importlib.import_module(source), first)
    return functools.reduce(getattr, rest, found)


def place(values, rows, device, shape, strides, offset):
    """With its strides, between guard zones. Of a huge tensor, only the elements in use are filled."""
    span = offset + sum(max(size - 1, 0) * stride for size, stride in zip(shape, strides)) + 1 + 2 * GUARD
    memory = torch.empty(span, dtype=values.dtype, device=device)
    memory[: GUARD if span > 2**26 else span] = nan if values.is_floating_point() else 85
    view, once = memory.as_strided(shape, strides, GUARD + offset), [slice(None if step else 1) for step in strides]
    for at, content in [((), values)] if rows is None else zip(((row,) for row in rows.tolist()), values):
        view[at][tuple(once[len(at) :])] = content[tuple(once[len(at) :])].to(device)
    return memory[: 2**26], view


def compare(actual, stored, key, name, dtype, rule, optional):
    expected = stored[key]
    if actual is None and optional:
        return
    assert torch.is_tensor(actual), f"{name} is not a tensor"
    assert (actual.shape, str(actual.dtype)) == (expected.shape, dtype), f"{name} is {actual.dtype} {actual.shape}"
    actual = actual.detach().cpu()
    right = (actual == expected) | (rule == "any")
    if rule == "near":
        right |= (actual.double() - expected).abs() <= stored[f"{key}.{BOUND}"]
    elif actual.is_floating_point():
        right = right & (actual.signbit() == expected.signbit()) | actual.isnan() & expected.isnan()
    for at in (~right).nonzero()[:1].tolist():
        raise AssertionError(f"{name}{at} is {actual[tuple(at)].item()}, but should be {expected[tuple(at)].item()}")


def run(function, device, stored, number, positional, values, tensors, results):
    arguments, memories = dict(values), {}
    for name, layout in tensors.items():
        if "first_columns_of" in layout:
            arguments[name] = arguments[layout["first_columns_of"]][..., : layout["shape"][-1]]
        else:
            key = f"{number}.{name}"
            memories[name], arguments[name] = place(stored[key], stored.get(f"{key}.rows"), device, **layout)
    before = {name: memory.view(torch.uint8).clone() for name, memory in memories.items()}
    call = functools.partial(function, *[arguments.pop(name) for name in positional], **arguments)
    if not results:
        with contextlib.suppress(Exception):
            call()
            sys.exit("the invalid input was not refused")
        return lambda: None
    returned = call()
    returned = list(returned) if isinstance(returned, (tuple, list)) else [returned]
    assert len(returned) in (1, len(results)), f"{len(returned)} results were returned"
    for name, memory in memories.items():
        span = slice(GUARD if name == "out" and "out" in arguments else None)
        assert memory.view(torch.uint8)[span].equal(before[name][span]), f"{name}, or memory beside it, was written"
    returned[0] = returned[0] if arguments.get("out") is None else arguments["out"]
    pairs = zip(returned + [None] * len(results), results)
    return lambda: [compare(x, stored, f"{number}.expected.{result['name']}", **result) for x, result in pairs]


def main(device=DEVICE, implementation=IMPLEMENTATION):
    print(ascii(FINDING), flush=True)
    if device == "auto":
        found = [name for name, module in (("sim", "ascend_sim"), ("npu", "torch_npu")) if importlib.util.find_spec(module)]
        device = found[0] if found else "cuda" if torch.cuda.is_available() else "cpu"
    stored, stack = load_file(Path(__file__).with_suffix(".safetensors")), contextlib.ExitStack()
    if device == "sim":
        stack.enter_context(importlib.import_module("ascend_sim").simulate(SOC))
        warnings.simplefilter("error" if BOUND == "tight" else "default", sys.modules["ascend_sim"].KernelWarning)
    elif device == "npu":
        importlib.import_module("torch_npu")
    function, where = load(implementation), "cpu" if ON_HOST else device.replace("sim", "npu")
    # Results are compared after the last call, since a later call may overwrite them.
    for comparison in [run(function, where, stored, number, **call) for number, call in enumerate(CALLS, 1)]:
        comparison()
    print(f"It did not show on {device}. `ascend-conformance replay` checks more.")


if __name__ == "__main__":
    main(*sys.argv[1:])
