"""Times an implementation on the operator's workloads, bent to fit its domain."""

import contextlib
from collections.abc import Generator
from typing import NamedTuple

from ascend_conformance._checking.check import open_child, space_of
from ascend_conformance._checking.processes import ForkServer
from ascend_conformance._child.protocol import Request, Timing
from ascend_conformance._plan import Job, Settings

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
            reason = "; ".join(symptom.message for symptom in outcome.symptoms) or outcome.reason
            yield Measurement(name, space.operator.describe(case), outcome.timing, reason)
