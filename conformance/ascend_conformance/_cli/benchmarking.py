"""The `bench` command."""

import contextlib
from typing import Any

from ascend_conformance._cli import stages, terminal
from ascend_conformance._engine.timing import Measurement, time_workloads
from ascend_conformance._errors import UsageError
from ascend_conformance._model.plan import Plan
from ascend_conformance._operators import OPERATORS, find_operator
from ascend_conformance._output.recorder import Recorder
from ascend_conformance._pytest.front import Workers
from ascend_conformance._sandbox.processes import ForkServer


def describe(measurement: Measurement) -> str:
    timing, heading = measurement.timing, f"  {measurement.workload} ({measurement.case})"
    if timing is None:
        return f"{heading}\n      not timed: {measurement.reason}"
    tops, terabytes = (amount / timing.seconds / 1e12 for amount in (timing.operations, timing.bytes_moved))
    return f"{heading}\n      {timing.seconds * 1e3:.3f} ms, {tops:.3g} TOPS, {terabytes:.3g} TB/s"


def bench_command(operator: str, **options: Any) -> int:
    chosen = find_operator(operator)
    if not chosen.details.workloads:
        timed = ", ".join(name for name, each in OPERATORS.items() if each.details.workloads)
        raise UsageError(f"{chosen.name} has no cost model; bench takes {timed}")
    settings, jobs, named = stages.prepare(options | {"operators": [operator], "known": None})
    if own := next((job.declaration for job in jobs if job.declaration), None):
        raise UsageError(f"{operator} is {own} in this project, which has no cost model")
    if settings.target == "sim":
        raise UsageError(
            "bench needs a device, since simulated time says nothing of throughput: use --target npu or cuda"
        )
    recorder = Recorder(None, {}, named)
    stages.execute(Plan(settings, jobs), Workers({}), recorder)
    checks = recorder.checks
    code = stages.conclude(recorder, checks, None)
    measured = []
    with ForkServer() as server:
        for job, check in zip(jobs, checks):
            if not check.has_passed:
                terminal.tell(f"{job.implementation} is not timed, since it did not pass")
                continue
            terminal.tell(f"{job.implementation} on {check.where}, host code included:")
            with contextlib.closing(time_workloads(job, settings, server)) as measurements:
                for measurement in measurements:
                    terminal.tell(describe(measurement))
                    measured.append(measurement.timing is not None)
    return code or (0 if all(measured) else 2)
