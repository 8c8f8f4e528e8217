"""Runs one launch on the machine, and reports it to the session."""

import contextlib
import ctypes
import functools
import operator
import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from ascend_sim._ascendc.launching import machine
from ascend_sim._ascendc.launching.arguments import Packed, pack
from ascend_sim._ascendc.launching.findings import translate
from ascend_sim._ascendc.launching.programs import Kernel
from ascend_sim._ascendc.launching.regions import Regions, Span
from ascend_sim._device import graphs, leniency, outputs, reads
from ascend_sim._session.coverage import Coverage
from ascend_sim._session.findings import Finding, KernelFault, Unsupported
from ascend_sim._session.record import RecordEntry
from ascend_sim._session.session import Session

_MOST_BLOCKS = 65535


def active_session() -> Session:
    if Session.active is None:
        raise RuntimeError(
            "a kernel that was built for the simulator can be launched only in a simulation. "
            "Launch it inside `with ascend_sim.simulate():`, or run pytest with --npu-sim."
        )
    return Session.active


def require_a2_or_a3(session: Session) -> None:
    if session.chip.is_950:
        reason = f"the simulator runs Ascend C for the A2 and the A3, and not for the {session.chip.name}"
        raise Unsupported(reason, session.launching_line())


def watching() -> contextlib.AbstractContextManager[None]:
    """Records a fault or a gap that leaves the block, if a simulation is running."""
    return Session.active.watching() if Session.active else contextlib.nullcontext()


def launch(find_kernel: Callable[[], Kernel], blocks: int, arguments: Callable[[Kernel], Sequence[object]]) -> None:
    """Launches a kernel. The kernel and its arguments are asked for inside the launch, which records their errors."""
    __tracebackhide__ = True
    session = active_session()
    with session.launching():
        require_a2_or_a3(session)
        kernel = find_kernel()
        _check_blocks(session, kernel, operator.index(blocks))
        run = functools.partial(_run, kernel, operator.index(blocks), pack(kernel, arguments(kernel)))
        if not graphs.defer(functools.partial(_replay, run)):
            run(session)


def _replay(run: Callable[[Session], None]) -> None:
    """Makes a launch that was captured in a graph."""
    __tracebackhide__ = True
    session = active_session()
    with session.launching():
        run(session)


def _check_blocks(session: Session, kernel: Kernel, blocks: int) -> None:
    if not 1 <= blocks <= _MOST_BLOCKS:
        message = f"`{kernel.definition.name}` is launched with {blocks} blocks, but a device takes 1 to {_MOST_BLOCKS}"
        location = session.launching_line() or kernel.location
        raise KernelFault(Finding(kind="grid-limit", message=message, location=location))


def _run(kernel: Kernel, blocks: int, packed: Packed, session: Session) -> None:
    regions = Regions(packed.tensors)

    def find_region(address: int, result: Any) -> bool:
        region = regions.find(address)
        if region is not None:
            result[0] = region
        return region is not None

    addresses = {side: entry.address for side, entry in kernel.entries.items()}
    request = machine.Launch(
        blocks=blocks,
        cubes_per_block=kernel.cubes_per_block,
        vectors_per_block=kernel.vectors_per_block,
        auto_sync=kernel.recipe.auto_sync,
        cube_entry=addresses.get("cube"),
        vector_entry=addresses.get("vector"),
        arguments=bytes(packed.data),
        arguments_size=len(packed.data),
        regions=(machine.Region * len(regions.regions))(*regions.regions),
        region_count=len(regions.regions),
        cube_cores=session.chip.cube_cores,
        system_workspace=packed.system_workspace,
        step_budget=session.options.max_loop_steps or 0,
        find_region=machine.FindRegion(find_region),
    )
    with session.activity("simulating"):
        outcome = machine.machine().ascend_sim_launch(ctypes.byref(request)).contents
        session.record.add(RecordEntry(launches=1, coverage=_coverage(session, kernel)))
        sys.stdout.write((outcome.printed or b"").decode(errors="replace"))
        written = [
            span for span, region in zip(regions.spans, outcome.regions[: outcome.region_count]) if region.written
        ]
        for span in written:
            # Real values of a narrow type often look like the poison, and the machine does not list those it wrote.
            if span.state.is_narrow:
                span.state.unwritten = None
        for span in regions.spans:
            if span.tensor is None and span.storage.device.type == "cpu":
                leniency.warn(f"`{kernel.definition.name}` uses the memory of a CPU tensor", "Move it with .npu()")
        _report(session, kernel, outcome, regions.spans, written)
        if session.options.check_host_reads:
            _watch_outputs(kernel, written)


def _coverage(session: Session, kernel: Kernel) -> Coverage:
    """Returns the lines that the launch ran. A kernel's first launch in a session adds those that it did not."""
    coverage = Coverage()
    for entry in kernel.entries.values():
        if (entry.library, entry.address) not in session.seen_launches:
            session.seen_launches.add((entry.library, entry.address))
            coverage.merge(entry.library.lines_of(entry))
        coverage.merge(entry.library.take_lines_run())
    return coverage


def _report(
    session: Session, kernel: Kernel, outcome: machine.Outcome, spans: Sequence[Span], written: Sequence[Span]
) -> None:
    """Raises the first error that is not known. A known one is raised too, if it ended the launch."""
    changed_input = next((span for span in written if span.state.is_input), None)
    finding = None
    for found in outcome.findings[: outcome.finding_count]:
        finding = translate(found, kernel, spans)
        if finding.kind == "crash" and changed_input and changed_input.state.has_read_only_pages:
            finding = replace(_input_modified(kernel, changed_input), location=finding.location)
        if not session.goes_past(finding):
            raise KernelFault(finding)
    if finding and not outcome.completed:
        raise KernelFault(finding)
    if changed_input and not session.goes_past(change := _input_modified(kernel, changed_input)):
        raise KernelFault(change)


def _input_modified(kernel: Kernel, span: Span) -> Finding:
    message = f"the kernel writes to `{span.name}`, but that tensor is an input"
    return Finding(kind="input-modified", message=message, location=kernel.location, argument=span.name)


def _watch_outputs(kernel: Kernel, written: Sequence[Span]) -> None:
    """Has the host's reads checked, for each output that is still partly unwritten."""
    for span in written:
        if span.tensor is not None and not span.is_workspace and outputs.is_newly_left_unwritten(span.tensor):
            message = f"the kernel left elements of `{span.name}` unwritten"
            finding = Finding(kind="undefined-value", message=message, location=kernel.location, argument=span.name)
            reads.watch_output(span.tensor, finding)
