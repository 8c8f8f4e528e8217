"""Runs snippets of Ascend C on one vector core, without auto-sync. All the snippets of a test run share one build.

A test takes its snippets as the parameters `code` and `twin`. Each starts with its types: `half: ...` if there is one,
and `float <- half: ...` if `d` has another type than the rest. A snippet has these tensors, of 4,096 bytes each:

    d, a, b    in UB, and copied out afterwards
    m          the same, of uint8_t
    u, t       in UB, and never written or copied out; t is of uint8_t
    g          in GM
"""

from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from ascend_sim import ascendc

SIZE = 4096
DTYPES = {"half": "float16", "float": "float32", "bfloat16_t": "uint16", "int4b_t": "uint8"}


def split(snippet):
    types, _, statements = snippet.partition(": ")
    result, _, source = types.partition(" <- ")
    return result, source or result, statements


def random_elements(generator, type_name):
    dtype = np.dtype(DTYPES.get(type_name, type_name.removesuffix("_t")))
    if dtype.kind == "f":
        return generator.uniform(-4, 4, SIZE // dtype.itemsize).astype(dtype)
    return generator.integers(0, 256, SIZE, dtype=np.uint8).view(dtype)


class Bench:
    def __init__(self, snippets, folder):
        self.snippets = snippets
        self.source = folder / "snippets.cpp"
        lines = ['#include "bench.h"']
        for number, snippet in enumerate(snippets):
            result, source, statements = split(snippet)
            lines.append(f"struct Snippet{number} : Bench<{result}, {source}> {{ void run() {{ {statements}; }} }};")
        lines.append("void run_snippet(int number, GM_ADDR g) {")
        lines += [f"  if (number == {number}) run_snippet<Snippet{number}>(g);" for number in range(len(snippets))]
        self.source.write_text("\n".join([*lines, "}"]))
        self.kernels = ascendc.load(self.source, include_dirs=[Path(__file__).parent], auto_sync=False)

    def location_of(self, snippet):
        return str(self.source), self.snippets.index(snippet) + 2

    def inputs(self, snippet, **first_elements):
        """Returns random tensors for a snippet. A keyword gives the first elements of that tensor."""
        result, source, _ = split(snippet)
        generator = np.random.default_rng(0)
        types = {"d": result, "a": source, "b": source, "m": "uint8_t", "g": source}
        tensors = {name: random_elements(generator, type_name) for name, type_name in types.items()}
        for name, elements in first_elements.items():
            tensors[name][: len(elements)] = elements
        return SimpleNamespace(**tensors)

    def run(self, snippet, inputs=None):
        """Returns the tensors as the snippet leaves them."""
        inputs = inputs or self.inputs(snippet)
        in_ub = torch.from_numpy(np.concatenate([getattr(inputs, name).view(np.uint8) for name in "dabm"]))
        in_gm = torch.from_numpy(inputs.g.view(np.uint8).copy())
        self.kernels.bench[1](in_ub, in_gm, self.snippets.index(snippet))
        parts = [*in_ub.numpy().reshape(4, SIZE), in_gm.numpy()]
        return SimpleNamespace(**{name: part.view(getattr(inputs, name).dtype) for name, part in zip("dabmg", parts)})

    def check(self, snippet, expect, ulps=0, **first_elements):
        """Asserts that a snippet changes the tensors as `expect` does. That is a function, or a line of Python."""
        expected = self.inputs(snippet, **first_elements)
        seen = self.run(snippet, expected)
        with np.errstate(all="ignore"):
            if callable(expect):
                expect(expected)
            else:
                exec(expect, {"np": np, **vars(expected)})
        for name, tensor in vars(expected).items():
            if ulps and tensor.dtype.kind == "f":
                limits = np.finfo(tensor.dtype)
                tolerance = {"rtol": ulps * float(limits.eps), "atol": float(limits.smallest_subnormal)}
                np.testing.assert_allclose(getattr(seen, name), tensor, err_msg=name, **tolerance)
            else:
                np.testing.assert_array_equal(getattr(seen, name), tensor, err_msg=name)


@pytest.fixture(scope="session")
def built_bench(request, tmp_path_factory):
    here = [item for item in request.session.items if item.path.parent == Path(__file__).parent]
    parameters = [item.callspec.params for item in here if hasattr(item, "callspec")]
    snippets = {values[name] for values in parameters for name in ("code", "twin") if name in values}
    return Bench(sorted(snippets), tmp_path_factory.mktemp("bench"))


@pytest.fixture
def bench(simulation, built_bench):
    return built_bench
