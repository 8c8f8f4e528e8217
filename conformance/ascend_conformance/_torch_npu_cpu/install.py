"""Gives the simulator's fake torch_npu the operators of the registry."""

import sys

# Importing these modules fills the registry.
from ascend_conformance._torch_npu_cpu import (  # noqa: F401
    delta_rule,
    fusion,
    inference,
    layers,
    merging,
    mhc,
    norms,
    quantisation,
    sampling,
    serving,
    sparse,
)
from ascend_conformance._torch_npu_cpu.registry import ANSWERS
from ascend_sim.internal import add_answers, run_in_subprocesses

# The release whose operators the answers follow. The adapters choose their limits by it.
_CANN_VERSION = "9.0.0"


def answered_names() -> list[str]:
    return sorted(ANSWERS)


def answer_from_references() -> None:
    """Answers `torch_npu.X` and `torch.ops.npu.X`. Call it inside a simulation, whose end takes the answers away."""
    add_answers({name: answer.as_function() for name, answer in ANSWERS.items()})
    vars(sys.modules["torch_npu"]).update(_answers_as_cann=_CANN_VERSION)
    run_in_subprocesses(answer_from_references)
