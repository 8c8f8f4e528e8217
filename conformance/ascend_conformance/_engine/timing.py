"""Times an implementation on the operator's workloads, adjusted to the sizes that it supports."""

import contextlib
from collections.abc import Generator
from typing import NamedTuple

from ascend_conformance._engine.check import open_sandbox, space_of
from ascend_conformance._model.plan import Job, Settings
from ascend_conformance._running.results import Timing
from ascend_conformance._sandbox.processes import ForkServer
from ascend_conformance._sandbox.protocol import Request

_LARGEST_WORKLOAD = 1 << 32


class Measurement(NamedTuple):
    """The time of one workload, or the reason why it has none."""

    workload: str
    case: str
    timing: Timing | None
    reason: str = ""


def time_workloads(job: Job, settings: Settings, server: ForkServer) -> Generator[Measurement, None, None]:
    """Times each workload in turn."""
    with contextlib.closing(open_sandbox(job, settings, server)) as sandbox:
        space = space_of(job, sandbox.load())
        for name, axes in space.operator.details.workloads.items():
            case = space.closest_valid_case(axes, budget=_LARGEST_WORKLOAD, limit=_LARGEST_WORKLOAD)
            if case is None:
                yield Measurement(name, "no case", None, "the domain has nothing like it")
                continue
            result = sandbox.run(Request(case, "time"))
            reason = "; ".join(observation.message for observation in result.observations) or result.reason
            yield Measurement(name, space.operator.describe(case), result.timing, reason)
