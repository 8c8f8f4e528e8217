"""A user's program, written for the first release."""

import pytest
import torch
from kernels import gather

import ascend_sim

with ascend_sim.simulate("Ascend910B4", compile_seconds=0, max_loop_steps=99) as simulation:
    table, indices = torch.eye(4, device="npu"), torch.tensor([0], dtype=torch.int32, device="npu")
    assert gather(table, indices, 0).tolist() == [[1, 0, 0, 0]]
    assert (simulation.launches, simulation.findings) == (1, [])
    assert simulation.coverage.lines_run()
    assert not simulation.coverage.lines_never_run()
    assert all(isinstance(reason, str) for reason in simulation.not_checked)
    with pytest.raises(ascend_sim.KernelFault) as caught:
        gather(table[:, ::2], indices, 0)

finding = caught.value.finding
assert (finding.kind, finding.severity, finding.argument) == ("out-of-bounds", "error", "table")
assert (finding.program, finding.location.line) == ((0, 0, 0), 23)
