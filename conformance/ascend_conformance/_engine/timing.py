"""Times an implementation on the operator's workloads, bent to fit its domain."""

import contextlib
from collections.abc import Generator
from typing import NamedTuple

from ascend_conformance._engine.check import open_child, space_of
from ascend_conformance._model.plan import Job, Settings
from ascend_conformance._sandbox.processes import ForkServer
from ascend_conformance._sandbox.protocol import Request, Timing

_LARGEST_WORKLOAD = 1 << 32


class Measurement(NamedTuple):
    workload: str
    case: str
    timing: Timing | None
    reason: str = ""


def time_workloads(job: Job, settings: Settings, server: ForkServer) -> Generator[Measurement, None, None]:
    with contextlib.closing(open_child(job, settings, server)) as child:
        space = space_of(job, child.load())
        for name, axes in space.operator.details.workloads.items():
            case = space.nearest(axes, budget=_LARGEST_WORKLOAD, limit=_LARGEST_WORKLOAD)
            if case is None:
                yield Measurement(name, "no case", None, "the domain has nothing like it")
                continue
            outcome = child.run(Request(case, "time"))
            reason = "; ".join(observation.message for observation in outcome.observations) or outcome.reason
            yield Measurement(name, space.operator.describe(case), outcome.timing, reason)
