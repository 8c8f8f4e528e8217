"""Turns the samples of a reference's results into error bounds."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

from ascend_conformance._errors import CannotJudge
from ascend_conformance._oracle.bias import LEAST_GAIN_LIMIT, gain_of
from ascend_conformance._oracle.expected import BoundedResult, ExactResult
from ascend_conformance._oracle.judge import as_results
from ascend_conformance._oracle.rounding import FP32_ROUNDOFF, cap_by_values, roundoff, size_of, underflow
from ascend_conformance._oracle.tracing.machines import Machines
from ascend_conformance._oracle.tracing.modes import EagerMode
from ascend_conformance._oracle.tracing.sampler import DEPENDS_ON_A_TIE, Sampler
from ascend_conformance._oracle.tracing.tracer import ErrorTracer, ForbidNumpy
from ascend_conformance._oracle.tracing.traces import Traces

# A bound is this many times an element's own spread, plus as many times that of its neighbours.
_SPREADS = 6
_SMALLEST_POOL = 16
# In fp32 no coarser dtype is at hand, so the loose bound allows for a less stable way to the same result.
_FP32_LOOSENESS = 16
_NO_LIMIT = 1e300
_ANY_INTEGER = 2.0**64
_MOST_STEPS = 10_000
_PRODUCTS_IN_A_RECURRENCE = 6
# Chunked forms of a recurrence err by up to a third of this many roundings of the result's peak, in any element.
_ROUNDINGS_OF_THE_PEAK = 16
# A reference with more steps than this is a loop, and may make at most so many elements in all.
_LONGEST_FORMULA, _MOST_ELEMENTS_IN_A_LOOP = 300, 1 << 24


@dataclass(frozen=True)
class _Sampling:
    """Fewer samples cost less, but are more often close together by chance."""

    largest_tensor: float
    samples: int
    most_underestimate: float  # the factor by which an element's spread may come out too small


_SAMPLINGS = _Sampling(1 << 17, 8, 4), _Sampling(1 << 21, 4, 64), _Sampling(torch.inf, 2, 1 << 14)


class _WorkCounter(EagerMode):
    """Measures a plain run of the reference, and ends it early if it is too long to trace."""

    steps = products = elements = largest_tensor = 0

    @property
    def is_recurrence(self) -> bool:
        return self.steps > _LONGEST_FORMULA or self.products >= _PRODUCTS_IN_A_RECURRENCE

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        if not func.is_view:
            size = sum(each.numel() for each in as_results(result) if isinstance(each, Tensor))
            self.steps += 1
            self.products += func.overloadpacket.__name__ in ("mm", "bmm", "mv", "dot")
            self.elements += size
            self.largest_tensor = max(self.largest_tensor, size)
        if self.steps > _MOST_STEPS or (self.steps > _LONGEST_FORMULA and self.elements > _MOST_ELEMENTS_IN_A_LOOP):
            raise CannotJudge("declined", "at this size, the reference loops for too long to derive an error bound")
        return result


def _mean_nearby(values: Tensor) -> Tensor:
    """Averages over each row, or over the whole tensor if rows are short."""
    return values.mean(-1, keepdim=True) if values.shape[-1] >= _SMALLEST_POOL else values.mean()


def variance_of(value: Tensor, samples: Tensor) -> Tensor:
    """Gives the mean square of each element's deviations in the samples."""
    deviations = (samples - value).masked_fill_(samples == value, 0).nan_to_num_(torch.inf, torch.inf, torch.inf)
    return deviations.square_().mean(0)


def radius_of(spread: Tensor, pooled: Tensor) -> Tensor:
    """Turns an element's own spread, and the spread that is pooled from its neighbours, into a bound."""
    return _SPREADS * (spread + pooled)


def last_rounding(size: Tensor, dtype: torch.dtype) -> Tensor:
    """Gives what a bound allows for the rounding of the result itself."""
    return 2 * ((max(roundoff(dtype), FP32_ROUNDOFF) + 2 * FP32_ROUNDOFF) * size + underflow(dtype))


def _radius(value: Tensor, samples: Tensor, sampling: _Sampling) -> Tensor:
    """Gives how far rounding can move each element, judging by its samples and by those of its neighbours."""
    variance = variance_of(value, samples)
    spread = variance.sqrt()
    pooled = spread * sampling.most_underestimate
    if value.numel() >= _SMALLEST_POOL:
        nearby = _mean_nearby(variance.nan_to_num(posinf=0))
        squares = size_of(value).square()
        # Large elements tend to have large errors.
        larger = (squares / _mean_nearby(squares)).nan_to_num_(0, 0).clamp_(min=1)
        pooled = pooled.minimum((nearby * larger).sqrt())
    return radius_of(spread, pooled)


@dataclass(frozen=True)
class _Result:
    name: str
    plain: Tensor  # as the reference computed it
    stack: Tensor
    machines: Machines
    sampling: _Sampling
    is_recurrence: bool

    @property
    def value(self) -> Tensor:
        return self.stack[0].double().clone()

    def samples(self, level: int) -> Tensor:
        return self.machines.level(self.machines.expanded(self.stack), min(level, self.machines.levels - 1)).double()

    def gain_limit(self, input_dtype: torch.dtype, is_left_alone: Tensor | None = None) -> float:
        """Gives the common factor by which rounding can scale the result: that of one constant, and the samples'."""
        value = self.value if is_left_alone is None else self.value.masked_fill(is_left_alone, 0)
        gains = torch.tensor([gain_of(sample, value) for sample in self.samples(1)])
        coarsest = max(roundoff(dtype) for dtype in (input_dtype, self.plain.dtype) if dtype.is_floating_point)
        return max(1.5 * coarsest, LEAST_GAIN_LIMIT) + 3 * float(gains.square().mean().sqrt())


def _expected_integers(result: _Result, is_from_places: bool) -> BoundedResult:
    value = result.value
    tight, loose = ((result.samples(level) - value).abs().amax(0) for level in (0, 1))
    if is_from_places:
        # The place of a tied value may be anywhere, so it is not judged.
        tight, loose = (_ANY_INTEGER * (bound > 0).double() for bound in (tight, loose.maximum(tight)))
        return BoundedResult(result.name, value, result.plain.dtype, tight, loose)
    return BoundedResult(
        result.name, value, result.plain.dtype, tight, cap_by_values(tight, loose.maximum(tight), value)
    )


def _expected_floats(result: _Result, input_dtype: torch.dtype, is_fp32_inside: bool) -> BoundedResult:
    value, dtype = result.value, result.plain.dtype
    size = size_of(value)
    tight = _radius(value, result.samples(0), result.sampling)
    if value.isnan().any() or not (size + tight <= torch.finfo(dtype).max).all():
        raise CannotJudge("declined", DEPENDS_ON_A_TIE)
    if result.machines.levels > 1:
        loose = _radius(value, result.samples(1), result.sampling).maximum(tight).nan_to_num_(posinf=_NO_LIMIT)
    else:
        loose = (_FP32_LOOSENESS * tight).maximum(tight.max() * (tight + size > 0))
    if is_fp32_inside and dtype == input_dtype:
        # Such a result may be a sum of parts that were each rounded to its dtype.
        loose += 2 * roundoff(dtype) * size.max()
    own_rounding = last_rounding(size, dtype)
    tight, loose = tight + own_rounding, loose + own_rounding
    # In half precision a reference may overflow by itself, which says nothing against the bound.
    own_error = (result.plain.double() - value).abs().nan_to_num_(0, 0)
    if input_dtype == torch.float32 and (own_error > loose).any():
        raise CannotJudge("inconclusive", "the derived bound does not hold for the reference itself; give it a `bound`")
    capped = cap_by_values(tight, loose, value)
    if result.is_recurrence:
        # Kernels take many steps at once, which carries the errors of large elements into small ones.
        capped = capped.maximum(
            torch.minimum(loose.max() / 2, _ROUNDINGS_OF_THE_PEAK * roundoff(input_dtype) * size.max())
        )
    gain_limit = result.gain_limit(input_dtype)
    return BoundedResult(result.name, value, dtype, tight, capped, benchmark=result.plain, gain_limit=gain_limit)


def _left_alone(expected: BoundedResult, result: _Result, before: Tensor, input_dtype: torch.dtype) -> BoundedResult:
    """Allows no error in the elements of an input that no sample has changed."""
    is_untouched = (result.stack == before.double()).all(0)
    tight, loose = (bound.masked_fill(is_untouched, 0) for bound in (expected.tight, expected.loose))
    return replace(expected, tight=tight, loose=loose, gain_limit=result.gain_limit(input_dtype, is_untouched))


def derive_bounds(
    run_reference: Callable[[], Mapping[str, Tensor]],
    input_dtype: torch.dtype,
    is_fp32_inside: bool = False,
    before: Mapping[str, Tensor] | None = None,
    run_plainly: Callable[[], object] | None = None,
) -> list[ExactResult | BoundedResult]:
    """Says what is expected of each result of a reference.

    `run_reference` gives the results by name. `input_dtype` is the coarsest among the inputs.
    `before` has the first contents of the results that are inputs changed in place. `run_plainly` takes the place of
    `run_reference` in a first run, which only measures the work.
    """
    with _WorkCounter() as work:
        (run_plainly or run_reference)()
    sampling = next(each for each in _SAMPLINGS if work.largest_tensor <= each.largest_tensor)
    machines = Machines(sampling.samples, levels=1 if input_dtype.itemsize >= 4 else 2)
    traces = Traces(machines)
    with ForbidNumpy(), ErrorTracer(Sampler(machines, traces, input_dtype, is_fp32_inside)):
        results = run_reference()
    expected: list[ExactResult | BoundedResult] = []
    for name, plain in results.items():
        result = _Result(name, plain, traces.stack_of(plain), machines, sampling, work.is_recurrence)
        is_exact = traces.is_exact(plain) or not plain.numel()
        if is_exact and (
            traces.history_of(plain).is_rearranged_only or not plain.is_floating_point() or plain.isnan().any()
        ):
            expected.append(ExactResult(name, plain))
        elif is_exact:
            # A bound of 0 differs from equal bits only in the sign of a zero.
            no_error = torch.zeros(plain.shape, dtype=torch.float64)
            expected.append(BoundedResult(name, plain.double(), plain.dtype, no_error, no_error))
        elif plain.is_floating_point():
            bounded = _expected_floats(result, input_dtype, is_fp32_inside)
            if before and name in before:
                bounded = _left_alone(bounded, result, before[name], input_dtype)
            expected.append(bounded)
        else:
            expected.append(_expected_integers(result, traces.history_of(plain).is_from_places))
    return expected
