import pytest

from ascend_conformance._operators import OPERATORS


@pytest.mark.parametrize("operator", OPERATORS)
def test_passes_strictly(check, operator):
    result = check(operator, f"ascend_kernels:{operator}", cases=200, strict=True)
    assert (result.verdict, result.findings, result.lines_never_run) == ("pass", [], [])
    assert result.cases >= 200


@pytest.mark.ascend_compiler
@pytest.mark.parametrize("operator", [name for name, operator in OPERATORS.items() if not operator.runs_on_host])
def test_every_specialisation_fits_the_chip(check, operator):
    result = check(operator, f"ascend_kernels:{operator}", cases=40, profile="ci", strict=True)
    assert (result.verdict, result.not_checked) == ("pass", [])
    planned, _, total = result.notes[-1].split()[-4:-1]
    assert planned == total != "0"
