"""Gives the simulator's fake torch_npu the operators of the registry."""

import sys
from collections.abc import Callable
from typing import Any

# Importing these modules fills the registry.
from ascend_conformance._torch_npu_cpu import fusion, inference, merging, mhc  # noqa: F401
from ascend_conformance._torch_npu_cpu.namespace import answer_in_namespace
from ascend_conformance._torch_npu_cpu.registry import ANSWERS

# The release whose operators the answers follow. The adapters choose their limits by it.
_CANN_VERSION = "9.0.0"


def answered_names() -> list[str]:
    return sorted(ANSWERS)


def answer_from_references(watched: Callable[[Any], Any] = lambda answer: answer) -> None:
    """Answers `torch_npu.X` and `torch.ops.npu.X`. Call it inside a simulation, whose end takes the answers away.

    `watched` is a decorator that makes an answer report what it cannot do to the simulation.
    """
    functions = {name: watched(answer.as_function()) for name, answer in ANSWERS.items()}
    vars(sys.modules["torch_npu"]).update(functions, _answers_as_cann=_CANN_VERSION)
    answer_in_namespace(functions, watched)
