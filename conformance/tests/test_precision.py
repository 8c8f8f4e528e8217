import pytest
import torch

from ascend_conformance._oracle.huawei_ratios import measure_errors

GOLDEN = torch.tensor([1.0, 2.0, 4.0, 0.0], dtype=torch.float64)


def errors(*actual):
    return measure_errors(torch.tensor(actual), torch.tensor([1.01, 2.02, 4.04, 0.0]), GOLDEN)


@pytest.mark.parametrize(("factor", "grade"), [(1.1, "L2"), (1.4, "L1"), (1.9, "L0"), (2.1, "none")])
def test_each_ratio_is_that_of_the_errors(factor, grade):
    row = errors(*(GOLDEN * (1 + 0.01 * factor)).tolist()).graded("out", "float32")
    assert ([row.mare, row.mere, row.rmse], row.grade) == (pytest.approx([factor] * 3, rel=1e-3), grade)


def test_cases_are_pooled_and_small_values_are_counted():
    row = (errors(1.03, 2, 4, 1e-3) + errors(1.0, 2, 4, 1e-3) + errors(1.0, 2, 4, 1e-3)).graded("out", "float32")
    assert [row.mare, row.mere, row.small_values] == pytest.approx([3, 1 / 3, 3], rel=1e-3)
    assert row.grade == "none"
