"""Builders and costs get the axes as a dict that also gives values of a known type."""

import pytest
import torch

from ascend_conformance import Choice, Operator, Size
from ascend_conformance._declaration.building import make_runnable
from ascend_conformance._model.case import Case
from ascend_conformance._model.case_axes import CaseAxes


def test_an_axis_of_the_other_kind_is_refused():
    axes = CaseAxes(N=3, fill="ones")
    with pytest.raises(TypeError, match="fill is a choice"):
        axes.sizes("N", "fill")
    with pytest.raises(TypeError, match="N is a size"):
        axes.choice("N")


@pytest.mark.parametrize(
    "build",
    [
        lambda axes, random: {"x": getattr(torch, axes["fill"])(axes["N"])},
        lambda axes, random: {"x": getattr(torch, axes.choice("fill"))(axes.size("N"))},
    ],
    ids=["as a dict", "by its methods"],
)
def test_a_builder_reads_the_axes(build):
    def double(x):
        return 2 * x

    axes = [Size("N", "elements", typical_max=9), Choice("fill", "the values", ["zeros", "ones"])]
    operator = make_runnable(Operator(double, axes=axes, build=build, cost=lambda axes: 2 * axes.size("N")))
    case = Case(operator="double", axes={"N": 3, "fill": "ones"})
    assert operator.arguments(case)["x"].tolist() == [1, 1, 1]
    assert operator.cost(case.axes) == 6
