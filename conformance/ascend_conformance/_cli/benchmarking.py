"""The `bench` command."""

import contextlib

from ascend_conformance._cli import stages, terminal
from ascend_conformance._engine.timing import Measurement, time_workloads
from ascend_conformance._errors import UsageError
from ascend_conformance._model.plan import Plan
from ascend_conformance._operators import OPERATORS, find_operator
from ascend_conformance._options import NOT_JUDGED
from ascend_conformance._output.recorder import Recorder
from ascend_conformance._pytest.gateways import Workers
from ascend_conformance._sandbox.processes import ForkServer


def describe(measurement: Measurement) -> str:
    """Gives a workload's time and throughput, or says why it was not timed."""
    timing = measurement.timing
    heading = f"  {measurement.workload} ({measurement.case})"
    if timing is None:
        return f"{heading}\n      not timed: {measurement.reason}"
    tops = timing.operations / timing.seconds / 1e12
    terabytes = timing.bytes_moved / timing.seconds / 1e12
    return f"{heading}\n      {timing.seconds * 1e3:.3f} ms, {tops:.3g} TOPS, {terabytes:.3g} TB/s"


def bench_command(options: stages.Options) -> int:
    """Checks each implementation, times those that pass, and gives the exit code."""
    (operator,) = options.operators
    chosen = find_operator(operator)
    if not chosen.details.workloads:
        timed = ", ".join(name for name, each in OPERATORS.items() if each.details.workloads)
        raise UsageError(f"{chosen.name} has no cost model; bench takes {timed}")
    settings, jobs, required, _ = stages.prepare(options)
    if own := next((job.declaration for job in jobs if job.declaration), None):
        raise UsageError(f"{operator} is {own} in this project, which has no cost model")
    if settings.target == "sim":
        raise UsageError(
            "bench needs a device, since simulated time says nothing of throughput: use --target npu or cuda"
        )
    recorder = Recorder(None, {}, required)
    stages.execute(Plan(settings, jobs), Workers(), recorder)
    checks = recorder.checks
    code = stages.conclude(options, recorder, checks)
    with ForkServer() as server:
        for job, check in zip(jobs, checks):
            if not check.has_passed:
                terminal.print_stdout(f"{job.implementation} is not timed, since it did not pass")
                continue
            terminal.print_stdout(f"{job.implementation} on {check.where}, host code included:")
            with contextlib.closing(time_workloads(job, settings, server)) as measurements:
                for measurement in measurements:
                    terminal.print_stdout(describe(measurement))
                    if measurement.timing is None:
                        code = code or NOT_JUDGED
    return code
