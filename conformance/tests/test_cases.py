import dataclasses
import hashlib
import importlib
import itertools
import json
import sys
import tempfile
from pathlib import Path

import msgspec
import pytest
import torch

from ascend_conformance._errors import UsageError
from ascend_conformance._generation.sampling import generate
from ascend_conformance._generation.space import Space
from ascend_conformance._model.axes import Choice
from ascend_conformance._model.case import Case, read_case
from ascend_conformance._model.layouts import FAR, PART_OF, lay_out
from ascend_conformance._model.values import Sparse
from ascend_conformance._operators import OPERATORS


def space_of(name, only=""):
    return Space.of(OPERATORS[name], [only])


def drawn(space, seed=0, count=300):
    return list(itertools.islice(generate(space, seed, 1 << 16), count))


def test_a_seed_fixes_the_cases():
    assert drawn(space_of("gather")) == drawn(space_of("gather")) != drawn(space_of("gather"), seed=1)


def test_the_modules_that_are_loaded_do_not_change_the_cases(monkeypatch):
    """Hypothesis would mix the numbers of this module into its draws."""
    before = drawn(space_of("gather"))
    # It passes over any path that looks like a test's.
    with tempfile.TemporaryDirectory(prefix="kernels") as folder:
        Path(folder, "many_numbers.py").write_text(f"SIZES = {list(range(1001, 1400))}")
        monkeypatch.syspath_prepend(folder)
        monkeypatch.setitem(sys.modules, "many_numbers", importlib.import_module("many_numbers"))
        assert drawn(space_of("gather")) == before


@pytest.mark.parametrize("name", OPERATORS)
@pytest.mark.slow
@pytest.mark.sweep(sample="^(attention|gather|softmax_lse|mla_attention|write_cache)$")
def test_a_quick_run_reaches_every_choice(name):
    space = space_of(name)
    seen = {pair for case in space.edge_cases() + drawn(space) for pair in case.axes.items()}
    for axis in space.operator.axes:
        if isinstance(axis, Choice):
            unseen = {value for value in axis.values if (axis.name, value) not in seen}
            assert unseen <= set(FAR), axis.name


@pytest.mark.parametrize("name", OPERATORS)
def test_edge_cases_are_run_as_they_are_written(name):
    for edge in [*OPERATORS[name].edges, *OPERATORS[name].details.models]:
        assert edge.items() <= space_of(name).closest_valid_case(edge).axes.items()


@pytest.mark.parametrize("name", OPERATORS)
@pytest.mark.slow
@pytest.mark.sweep(sample="^(?!mhc_pre|.*backward)")
def test_the_reference_takes_even_the_smallest_cases(name):
    sizes = [axis.name for axis in OPERATORS[name].axes if not isinstance(axis, Choice) and "page" not in axis.name]
    for case in drawn(space_of(name, " ".join(f"{size}=0..2" for size in sizes)), count=100):
        arguments = OPERATORS[name].arguments(case)
        expected = OPERATORS[name].expect(**arguments)[0]
        results = OPERATORS[name].reference(**arguments)
        if results is None:
            results = arguments[expected.name]
        first = results if isinstance(results, torch.Tensor) else results[0]
        assert (first.shape, first.dtype) == (expected.value.shape, expected.dtype), case
        assert first.isnan().equal(expected.value.isnan()), case


def test_cases_stay_inside_the_domain():
    space = space_of("gather", "DTYPE = fp16, torch.bfloat16; C=16..256:16 M=R R=3,100..110 strides=last_contiguous")
    for case in space.edge_cases() + drawn(space):
        axes = case.axes
        assert axes["dtype"] in ("float16", "bfloat16")
        assert axes["C"] in range(16, 257, 16)
        assert axes["M"] == axes["R"] in (3, *range(100, 111))
        assert lay_out(axes["strides.table"], (axes["R"], axes["C"])).strides[-1] == 1


@pytest.mark.parametrize(
    ("only", "message"),
    [
        ("dtyp=float16", "did you mean dtype"),
        ("dtype=float17", "did you mean float16"),
        ("C=1..9:0", "is not a size"),
        ("C=9..1", "leaves no value"),
        ("C", "AXIS=VALUES"),
    ],
)
def test_a_bad_domain_is_explained(only, message):
    with pytest.raises(UsageError, match=message):
        space_of("gather", only)


def test_a_stored_case_that_lacks_a_newer_axis_has_its_default():
    old = OPERATORS["attention"]
    case = Space.of(old).edge_cases()[2]
    new = dataclasses.replace(
        old, declared_axes=[*old.declared_axes, Choice("dropout", "a newer option", ["0", "0.1"])]
    )
    assert case in Space.of(new)
    assert Space.of(new).completed(case).axes == case.axes | {"dropout": "0"}
    assert case not in Space.of(new, ["dropout=0.1"])
    assert Space.of(new).completed(case) not in Space.of(old)


def fingerprint(case):
    """Of every argument's bytes and layout."""
    digest = hashlib.sha256()
    for name, value in OPERATORS[case.operator].arguments(case).items():
        digest.update(name.encode())
        if not isinstance(value, (torch.Tensor, Sparse)):
            digest.update(repr(value).encode())
            continue
        strides = case.axes.get(f"strides.{name}", "contiguous")
        layout = lay_out("contiguous" if strides.startswith(PART_OF) else strides, value.shape)
        digest.update(repr((list(value.shape), str(value.dtype), tuple(layout))).encode())
        for tensor in (value.rows, value.values) if isinstance(value, Sparse) else (value,):
            canonical = tensor.double().nan_to_num(7, torch.inf, -torch.inf) if tensor.is_floating_point() else tensor
            digest.update(canonical.contiguous().numpy().tobytes())
    return digest.hexdigest()[:16]


def test_stored_cases_give_the_inputs_that_they_always_gave():
    """Lines may be added to this file, and never changed."""
    lines = Path(__file__).with_name("pinned_cases.jsonl").read_text().splitlines()
    pinned = {msgspec.convert(case, Case): expected for expected, case in map(json.loads, lines)}
    assert {case.operator for case in pinned} == set(OPERATORS)
    for case, expected in pinned.items():
        assert case in space_of(case.operator)
        assert fingerprint(space_of(case.operator).completed(case)) == expected, case


@pytest.mark.parametrize(
    ("text", "message"),
    [("{", "not a readable case"), ('{"format": 9}', "upgrade"), (" " * 2**21, "larger than")],
    ids=len,
)
def test_other_files_are_not_cases(tmp_path, text, message):
    (tmp_path / "case.json").write_text(text)
    with pytest.raises(UsageError, match=message):
        read_case(tmp_path / "case.json")
