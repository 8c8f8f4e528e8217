"""The project's kernels pass the suite, with every line run and every specialisation within the chip's memory."""

import pytest

from ascend_conformance._operators import OPERATORS

_FORWARD = ("attention", "varlen_attention", "paged_attention", "mla_attention")
_BACKWARD = ("attention_backward", "varlen_attention_backward")
_SHARING_A_KERNEL = (*_FORWARD, *_BACKWARD)


@pytest.mark.parametrize(
    "operators", [_FORWARD, _BACKWARD, *([n] for n in OPERATORS if n not in _SHARING_A_KERNEL)], ids="+".join
)
@pytest.mark.sweep(sample="^(?!attention|sparse|lightning|gated|mhc|write_cache|reverse)")
def test_passes_strictly_with_every_line_run(check, operators):
    results = [
        check(operator, f"ascend_kernels:{operator}", cases=150, strict=True, compiles=False) for operator in operators
    ]
    assert [(result.verdict, result.findings) for result in results] == [("pass", [])] * len(results)
    assert min(result.cases for result in results) >= 150
    assert not set.intersection(*(set(result.lines_never_run) for result in results))


@pytest.mark.ascend_compiler
@pytest.mark.parametrize(
    "operator", [name for name, operator in OPERATORS.items() if not operator.details.runs_on_host]
)
@pytest.mark.sweep(sample="^(causal_conv1d|gather|sinkhorn)$")
def test_every_specialisation_fits_the_chip(check, operator):
    """Attention has many, so only its widest dtype is compiled here; the ci profile compiles them all."""
    only = []
    if operator in ("mla_attention", "sparse_attention"):
        only = ["dtype=float32", "B=0..3", "H=1..8"]
    elif operator in _SHARING_A_KERNEL:
        only = ["dtype=float32", "B=0..3", "Hq=1..8"]
    result = check(operator, f"ascend_kernels:{operator}", only, cases=40, profile="ci", strict=True)
    assert (result.verdict, result.not_checked) == ("pass", [])
    assert set(result.specialisations.values()) == {True}
    assert 0 < max(result.on_chip_bytes.values()) <= result.on_chip_limit
