"""The registry of CPU answers for torch_npu's operators."""

from unittest import mock

import pytest

from ascend_conformance._torch_npu_cpu.install import answered_names
from ascend_conformance._torch_npu_cpu.registry import ANSWERS, UnsupportedArgument, answers
from ascend_sim import Unsupported


@pytest.fixture
def double():
    rules = [UnsupportedArgument("bias"), UnsupportedArgument("mode", when=lambda mode: mode > 1, feature="mode {}")]
    with mock.patch.dict(ANSWERS):
        answers("npu_double", unsupported=rules, ignored=["seed"])(lambda x, bias=None, mode=0, **others: 2 * x)
        yield ANSWERS["npu_double"].as_function()


def test_arguments_that_are_unused_or_ignored_are_accepted(double):
    assert double(3, None, 1, seed=5, quantise=False) == 6


def test_each_unsupported_argument_is_named(double):
    with pytest.raises(Unsupported, match=r"torch_npu\.npu_double .* lack bias, mode 2, offset$"):
        double(3, 0, mode=2, offset=0)


def test_the_summary_names_every_answer(double):
    assert {"npu_double", "npu_fusion_attention"} <= set(answered_names())


def test_a_mistake_in_a_registration_is_refused(double):
    with pytest.raises(ValueError, match="has an answer already"):
        answers("npu_double")(lambda x: x)
    with pytest.raises(ValueError, match="no parameter `bais`"):
        answers("npu_other", unsupported=[UnsupportedArgument("bais")])(lambda x, bias: x)
