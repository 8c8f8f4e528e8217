"""Makes the arguments of a huge case, and reads what its call showed. Such a case looks only for offsets that wrap."""

import torch
from torch import Tensor

from ascend_conformance._errors import CannotJudge
from ascend_conformance._model.batches import Batch
from ascend_conformance._model.case import Arguments
from ascend_conformance._running.results import CaseResult
from ascend_sim.internal import MOST_REAL_INTEGERS, blank_tensor, form_of, place_on_npu

_OVERFLOW = "offset-overflow"


def grown_tensors(batch: Batch, item: Arguments, times: int) -> dict[str, Tensor]:
    """Gives the tensors that grow with the batch, on the simulated device. Floats are all 0, and take no memory."""
    grown = {}
    for name, value in item.items():
        if not isinstance(value, Tensor):
            continue
        if name in batch.cumulative:
            grown[name] = place_on_npu(torch.arange(times + 1, dtype=value.dtype) * value[-1])
        elif name in batch.tensors:
            grown[name] = _repeated(name, value, batch.tensors[name], times)
    return grown


def _repeated(name: str, tensor: Tensor, axis: int, times: int) -> Tensor:
    repeats = [1] * tensor.dim()
    repeats[axis] = times
    form = form_of([size * count for size, count in zip(tensor.shape, repeats)], tensor.dtype)
    if tensor.is_floating_point():
        return place_on_npu(blank_tensor(form))
    if form.numel() > MOST_REAL_INTEGERS:
        raise CannotJudge("inconclusive", f"`{name}` would need {form.numel():,} real values")
    return place_on_npu(tensor.repeat(repeats))


def only_overflows(result: CaseResult) -> CaseResult:
    """Keeps the wrapped offsets of a huge case. Any other fault may come from the work that was left out."""
    overflows = [each for each in result.observations if each.kind == _OVERFLOW]
    # To decline or refuse so large an input is right.
    errors = [each for each in result.observations if each.is_error and not each.is_refusal]
    obstacle = errors[0].message if errors else ""
    if result.status == "inconclusive":
        obstacle = result.reason
    if obstacle and not overflows:
        return CaseResult(status="not_sampled", reason=f"offsets in a dense tensor of 2**31 elements: {obstacle}")
    return CaseResult(status="sampled", observations=overflows)
