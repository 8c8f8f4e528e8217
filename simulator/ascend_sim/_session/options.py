"""The settings of a simulation."""

from dataclasses import dataclass

from ascend_sim._session.chips import DEFAULT_SOC

DEFAULT_COMPILE_SECONDS = 10.0


@dataclass(frozen=True, kw_only=True)
class Options:
    """What a simulation checks, and how it reports what it finds."""

    # The chip that is simulated.
    soc: str = DEFAULT_SOC
    # Whether Ascend's own tools are asked to accept each kernel, and to plan its on-chip memory.
    compile_kernels: bool = True
    # The time that those tools may spend on specialisations other than a kernel's largest.
    compile_seconds: float = DEFAULT_COMPILE_SECONDS
    # Whether, whatever time it takes, one specialisation is compiled for each set of block shapes and dtypes.
    compile_every_layout: bool = False
    # When a `while` loop counts as endless. None means 250,000 plus the number of elements in the launch's tensors.
    max_loop_steps: int | None = None
    # Whether a hazard also emits a `KernelWarning`. It is recorded in either case.
    emit_warnings: bool = True
    # Whether an overflow of on-chip memory also raises `KernelFault`. It is recorded in either case.
    raise_on_chip_overflow: bool = True
    # Whether it is a fault for host code to rely on never-written memory that a kernel has copied.
    check_host_reads: bool = True
