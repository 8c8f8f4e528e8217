"""Stores the tensors of a case's calls and of their expected results, for a standalone script."""

import pprint
from collections.abc import Collection
from typing import Any

import safetensors.torch
import torch
from torch import Tensor

from ascend_conformance._declaration.schema import RunnableOperator
from ascend_conformance._model.case import Arguments, Case
from ascend_conformance._model.values import Sparse
from ascend_conformance._oracle.expected import BoundedResult, CheckedResult, Expected
from ascend_conformance._sandbox.placement import Placed, PlacedView, place_buffer, place_inputs
from ascend_conformance._sandbox.protocol import Packed

_MAX_BYTES = 64 << 20


def _pack_argument(placed: Placed, values: object, tensors: dict[str, Tensor]) -> dict[str, Any]:
    host, name = placed.host, placed.name
    if isinstance(placed, PlacedView):
        return {"first_columns_of": placed.base.name, "shape": list(host.shape)}
    if isinstance(values, Sparse):
        tensors[f"{name}.rows"], tensors[name] = values.rows, host[values.rows]
    else:
        tensors[name] = host
    return {"shape": list(host.shape), "strides": list(host.stride()), "offset": host.storage_offset()}


def _pack_result(expected: Expected, tensors: dict[str, Tensor]) -> dict[str, Any]:
    name = f"expected.{expected.name}"
    tensors[name] = expected.value
    if isinstance(expected, BoundedResult):
        for level in ("tight", "loose"):
            tensors[f"{name}.{level}"] = getattr(expected, level).masked_fill(
                expected.value < expected.floor, torch.inf
            )
    rule = "any" if isinstance(expected, CheckedResult) else "near" if isinstance(expected, BoundedResult) else "exact"
    return {
        "name": expected.name,
        "dtype": str(expected.dtype),
        "rule": rule,
        "optional": expected.optional,
        "in_place": expected.before is not None,
    }


def _is_literal(value: object) -> bool:
    if type(value) in (list, tuple, dict):
        return all(map(_is_literal, value.items() if isinstance(value, dict) else value))  # type: ignore[call-overload]
    return type(value) in (type(None), bool, int, float, str, torch.dtype)


def pack(operator: RunnableOperator, supported_options: Collection[str], case: Case) -> Packed | None:
    """None if the tensors are too large to attach to a bug report, or an option cannot be written as a literal."""
    pending, calls, stored = [operator.arguments(case)], list[dict[str, Any]](), dict[str, Tensor]()
    for arguments in pending:
        placed, tensors = place_inputs(arguments, case.axes), dict[str, Tensor]()
        on_host: Arguments = arguments | {each.name: each.host for each in placed}
        expected = () if case.invalid else operator.expect(**on_host)
        if expected and case.axes.get("out") == "given":
            placed.append(place_buffer(expected[0], case.axes))
        if expected and not calls and (further := operator.law_and_follow_up(case, on_host)):
            pending += further[1].calls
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
    if not _is_literal(calls) or sum(tensor.numel() * tensor.element_size() for tensor in stored.values()) > _MAX_BYTES:
        return None
    dense = {name: tensor.clone(memory_format=torch.contiguous_format) for name, tensor in stored.items()}
    return Packed(pprint.pformat(calls, width=120, sort_dicts=False, compact=True), safetensors.torch.save(dense))
