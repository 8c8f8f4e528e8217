"""Finds the shapes, strides and dtypes of a call's results without computing them. A form is a meta tensor."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves, tree_map_only

from ascend_sim._device.allocator import Layout

_aten = torch.ops.aten
NEVER_WRITTEN = (_aten.empty, _aten.empty_like, _aten.empty_strided, _aten.new_empty, _aten.new_empty_strided)
_FROM_A_SHAPE = (_aten.empty, _aten.zeros, _aten.ones)
_FROM_A_TENSOR_AND_A_SHAPE = (_aten.new_empty, _aten.new_zeros, _aten.new_ones, _aten.new_full)
_LIKE_A_TENSOR = (_aten.empty_like, _aten.zeros_like, _aten.ones_like, _aten.full_like, _aten.clone, _aten._to_copy)


def tensors_in(*trees: object) -> list[Tensor]:
    return [leaf for leaf in tree_leaves(trees) if isinstance(leaf, Tensor)]


def form_of(shape: Sequence[int], dtype: torch.dtype, strides: Sequence[int] | None = None) -> Tensor:
    """Makes a form, which is contiguous unless it is given strides."""
    if strides is None:
        strides = [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
    form: Tensor = _aten.empty_strided(shape, strides, dtype=dtype, device="meta")
    return form


def form_of_new_tensor(operator: Any, arguments: Sequence[Any], options: Mapping[str, Any]) -> Tensor | None:
    """Gives the form of a tensor that is allocated or copied, and None for any other call.

    `forms_of_results` would give the same, but its first call imports torch's compiler, which takes two seconds.
    """
    kind = operator.overloadpacket
    dtype = options.get("dtype")
    if kind in _FROM_A_SHAPE:
        return form_of(arguments[0], dtype or torch.get_default_dtype())
    if kind is _aten.full:
        return form_of(arguments[0], dtype or torch.tensor(arguments[1]).dtype)
    if kind is _aten.empty_strided:
        return form_of(arguments[0], dtype or torch.get_default_dtype(), arguments[1])
    if kind in _FROM_A_TENSOR_AND_A_SHAPE:
        return form_of(arguments[1], dtype or arguments[0].dtype)
    if kind not in _LIKE_A_TENSOR:
        return None
    source = arguments[0]
    if source.is_contiguous() or options.get("memory_format") == torch.contiguous_format:
        return form_of(source.shape, dtype or source.dtype)
    has_no_gaps = Layout.of(source).span == source.numel()
    return form_of(source.shape, dtype or source.dtype, source.stride()) if has_no_gaps else None


def forms_of_results(operator: Any, arguments: Sequence[Any], options: Mapping[str, Any]) -> Any:
    """Gives the forms of any call's results, or None if they depend on values."""
    arguments, options = tree_map_only(
        Tensor, lambda tensor: form_of(tensor.shape, tensor.dtype, tensor.stride()), (arguments, dict(options))
    )
    if "device" in options:
        options = {**options, "device": torch.device("meta")}
    try:
        return operator(*arguments, **options)
    except RuntimeError:
        return None
