"""Stores the tensors of a case's calls and of their expected results, for a standalone script."""

import pprint
from collections.abc import Collection

import safetensors.torch
import torch
from torch import Tensor

from ascend_conformance._declaration.schema import RunnableOperator
from ascend_conformance._model.case import Arguments, Case
from ascend_conformance._model.values import Sparse
from ascend_conformance._oracle.expected import BoundedResult, CheckedResult, Expected
from ascend_conformance._running.placement import Placed, PlacedView, place_buffer, place_inputs
from ascend_conformance._running.results import Packed

_MAX_BYTES = 64 << 20


def _pack_argument(placed: Placed, values: object, tensors: dict[str, Tensor]) -> dict[str, object]:
    """Adds an argument's values to `tensors`, and gives its layout."""
    host = placed.host
    name = placed.name
    if isinstance(placed, PlacedView):
        return {"first_columns_of": placed.base.name, "shape": list(host.shape)}
    if isinstance(values, Sparse):
        tensors[f"{name}.rows"] = values.rows
        tensors[name] = host[values.rows]
    else:
        tensors[name] = host
    return {"shape": list(host.shape), "strides": list(host.stride()), "offset": host.storage_offset()}


def _pack_result(expected: Expected, tensors: dict[str, Tensor]) -> dict[str, object]:
    """Adds an expected result and its bounds to `tensors`, and says how to compare it."""
    name = f"expected.{expected.name}"
    tensors[name] = expected.value
    rule = "exact"
    if isinstance(expected, CheckedResult):
        rule = "any"
    elif isinstance(expected, BoundedResult):
        rule = "near"
        is_unjudged = expected.value < expected.floor
        tensors[f"{name}.tight"] = expected.tight.masked_fill(is_unjudged, torch.inf)
        tensors[f"{name}.loose"] = expected.loose.masked_fill(is_unjudged, torch.inf)
    if not isinstance(expected, CheckedResult):
        if expected.rows is not None:
            tensors[f"{name}.rows"] = expected.rows
        if expected.ignored is not None:
            tensors[f"{name}.ignored"] = expected.ignored
    return {
        "name": expected.name,
        "dtype": str(expected.dtype),
        "rule": rule,
        "optional": expected.optional,
        "in_place": expected.before is not None,
    }


def _is_literal(value: object) -> bool:
    """True if the value's `repr` gives it back in a script. That of a subclass may not."""
    if type(value) is dict:
        return all(map(_is_literal, value.items()))
    if type(value) is list or type(value) is tuple:
        return all(map(_is_literal, value))
    return type(value) in (type(None), bool, int, float, str, torch.dtype)


def pack(operator: RunnableOperator, supported_options: Collection[str], case: Case) -> Packed | None:
    """Packs a case's call, after its earlier call and before the further calls of its law.

    Gives None if the tensors are too large to attach to a bug report, or an option cannot be written as a literal.
    """
    if operator.is_huge(case):
        return None
    pending = [(each, operator.arguments(each)) for each in (case.earlier_case, case) if each is not None]
    law_follows = len(pending) - 1
    calls: list[dict[str, object]] = []
    stored: dict[str, Tensor] = {}
    while pending:
        case, arguments = pending.pop(0)
        placed = place_inputs(arguments, case.axes)
        tensors: dict[str, Tensor] = {}
        on_host: Arguments = arguments | {each.name: each.host for each in placed}
        expected = () if case.invalid else operator.expect(**on_host)
        if expected and case.axes.get("out") == "given":
            placed.append(place_buffer(expected[0], case.axes))
        if expected and len(calls) == law_follows and (further := operator.law_and_follow_up(case, on_host)):
            _law, follow_up = further
            pending += [(case, each) for each in follow_up.calls]
        layouts = {each.name: _pack_argument(each, arguments.get(each.name), tensors) for each in placed}
        names = [*operator.positional, *supported_options]
        calls.append(
            {
                "positional": operator.positional,
                "values": {name: arguments.get(name) for name in names if name not in layouts},
                "tensors": {name: layout for name, layout in layouts.items() if name in names},
                "results": [_pack_result(each, tensors) for each in expected],
            }
        )
        stored |= {f"{len(calls)}.{name}": tensor for name, tensor in tensors.items()}
    size = sum(tensor.numel() * tensor.element_size() for tensor in stored.values())
    if size > _MAX_BYTES or not _is_literal(calls):
        return None
    dense = {name: tensor.clone(memory_format=torch.contiguous_format) for name, tensor in stored.items()}
    return Packed(pprint.pformat(calls, width=120, sort_dicts=False, compact=True), safetensors.torch.save(dense))
