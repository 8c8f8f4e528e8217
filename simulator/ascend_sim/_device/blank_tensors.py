"""Host code on tensors that are too large to compute. Their floats are all 0, and take no memory until written."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map_only

from ascend_sim import _core
from ascend_sim._device.allocator import Layout, place_on_npu
from ascend_sim._device.result_forms import NEVER_WRITTEN, form_of_new_tensor, forms_of_results, tensors_in
from ascend_sim._session.findings import Unsupported
from ascend_sim._session.session import recorded_gap

# Integers decide the addresses, so they are never made up.
MOST_REAL_INTEGERS = 1 << 25
_MOST_REAL_FLOATS = 1 << 21
# A call with a larger operand may have a result that grows with the batch.
_LARGEST_SMALL_TENSOR = 1 << 12
# Host code that makes more calls has a loop over the batch.
_MOST_CALLS = 2000
_aten = torch.ops.aten
_NO_WORK = (_aten.set_, _aten.detach_, _aten.squeeze_, _aten.unsqueeze_, _aten._unsafe_view)


def blank_tensor(form: Tensor) -> Tensor:
    """Makes a CPU tensor of zeros with the dtype, shape and strides of `form`."""
    size = Layout.of(form).span * form.element_size()
    memory = np.frombuffer(memoryview(_core.Mapping(size, poisoned=False)), np.uint8)
    data = torch.from_numpy(memory[_core.Mapping.GUARD :][:size])
    # `.data` is no view, and so is like a tensor from `torch.empty`.
    return data.view(form.dtype).as_strided(form.shape, form.stride()).data


def _is_too_large(tensor: Tensor) -> bool:
    return tensor.numel() > (_MOST_REAL_FLOATS if tensor.is_floating_point() else MOST_REAL_INTEGERS)


def _may_give_large_floats(operands: Sequence[Tensor]) -> bool:
    has_floats = any(each.is_floating_point() for each in operands)
    return has_floats and any(each.numel() > _LARGEST_SMALL_TENSOR for each in operands)


def _known_forms(operator: Any, arguments: Sequence[Any], options: Mapping[str, Any]) -> Any:
    """Gives the forms of a call's results, or None if they are surely small or cannot be known.

    For a change in place, that is the tensor which is changed.
    """
    if operator._schema.is_mutable:
        return options.get("out", arguments[0])
    form = form_of_new_tensor(operator, arguments, options)
    if form is None and _may_give_large_floats(tensors_in(arguments, options)):
        return forms_of_results(operator, arguments, options)
    return form


def _blanks(forms: Any, device: torch.device | str) -> Any:
    """Makes a blank tensor on the device for each form."""
    blanks = tree_map_only(Tensor, blank_tensor, forms)
    return blanks if torch.device(device).type == "cpu" else tree_map_only(Tensor, place_on_npu, blanks)


class BlankResults(TorchDispatchMode):
    """Gives zeros in place of every large result of floats, and of `torch.empty`. Refuses other large work."""

    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._calls = 0

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        """Keeps torch from importing its compiler, which takes seconds."""
        return False

    def __torch_dispatch__(
        self, operator: Any, types: object, arguments: Sequence[Any] = (), options: Mapping[str, Any] | None = None
    ) -> Any:
        options = options or {}
        self._calls += 1
        if self._calls > _MOST_CALLS:
            raise recorded_gap(Unsupported(f"the host code makes more than {_MOST_CALLS:,} calls of torch"))
        if operator.is_view or operator.overloadpacket in _NO_WORK:
            return operator(*arguments, **options)

        operands = tensors_in(arguments, options)
        forms = _known_forms(operator, arguments, options)
        results = tensors_in(forms)
        gives_floats = bool(results) and all(each.is_floating_point() and each.numel() for each in results)
        is_large = any(map(_is_too_large, operands + results))
        # Poison in a new tensor would be reported, since the programs that write it are left out.
        is_never_written = operator.overloadpacket in NEVER_WRITTEN

        if gives_floats and operator._schema.is_mutable and is_large:
            return forms
        if gives_floats and (is_large or is_never_written):
            return _blanks(forms, options.get("device") or (operands[0].device if operands else "cpu"))
        if is_large and not is_never_written:
            raise recorded_gap(Unsupported(f"the host code needs the real values of a huge tensor for {operator}"))
        return operator(*arguments, **options)
