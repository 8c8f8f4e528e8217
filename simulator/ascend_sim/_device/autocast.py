"""Autocast on the device. Each operator is cast as torch_npu casts it."""

import functools
import types
from collections.abc import Callable
from typing import Any

import torch
from torch.utils._pytree import tree_leaves, tree_map_only

from ascend_sim._device import backend
from ascend_sim._session.patches import Patches

_KEY = "AutocastPrivateUse1"
_IN_LOW_PRECISION = """addbmm addmm addmv addr baddbmm bmm chain_matmul conv1d conv2d conv3d conv_tbc conv_transpose1d
    conv_transpose2d.input conv_transpose3d.input convolution einsum gru_cell linalg_multi_dot linear lstm_cell matmul
    mm mv prelu rnn_relu_cell rnn_tanh_cell scaled_dot_product_attention"""
_IN_FLOAT32 = """acos asin binary_cross_entropy_with_logits cdist cosh cosine_embedding_loss cosine_similarity dist
    erfinv exp expm1 frobenius_norm.dim group_norm hinge_embedding_loss huber_loss kl_div l1_loss layer_norm log log10
    log1p log2 logsumexp margin_ranking_loss mse_loss multi_margin_loss multilabel_margin_loss native_layer_norm
    nll_loss nll_loss2d norm.Scalar norm.ScalarOpt_dim nuclear_norm nuclear_norm.dim pdist poisson_nll_loss pow.Scalar
    pow.Tensor_Scalar pow.Tensor_Tensor reciprocal renorm rsqrt sinh smooth_l1_loss soft_margin_loss softplus tan
    triplet_margin_loss"""
_IN_FLOAT32_UNLESS_A_DTYPE_IS_GIVEN = """cumprod cumsum linalg_matrix_norm linalg_matrix_norm.str_ord linalg_vector_norm
    log_softmax.int prod prod.dim_int softmax.int sum sum.dim_IntList"""
_IN_THE_WIDEST_TYPE = "addcdiv addcmul atan2 bilinear cross dot grid_sampler index_put scatter_add tensordot"

# Gives the dtype in which to run, from the arguments of a call. None leaves them as they are.
_Policy = Callable[[list[Any]], torch.dtype | None]


def supported_dtypes() -> list[torch.dtype]:
    return [torch.float16, torch.bfloat16, torch.float32]


def _may_be_cast(value: object) -> bool:
    if not isinstance(value, torch.Tensor):
        return False
    return backend.is_on_device(value) and value.is_floating_point() and value.dtype != torch.float64


def _float32_unless_given(arguments: list[Any]) -> torch.dtype | None:
    return None if any(isinstance(argument, torch.dtype) for argument in arguments) else torch.float32


def _widest(arguments: list[Any]) -> torch.dtype:
    has_float32 = any(_may_be_cast(argument) and argument.dtype == torch.float32 for argument in arguments)
    return torch.float32 if has_float32 else torch.get_autocast_dtype("npu")


_POLICIES: dict[str, _Policy] = {
    _IN_LOW_PRECISION: lambda arguments: torch.get_autocast_dtype("npu"),
    _IN_FLOAT32: lambda arguments: torch.float32,
    _IN_FLOAT32_UNLESS_A_DTYPE_IS_GIVEN: _float32_unless_given,
    _IN_THE_WIDEST_TYPE: _widest,
}


def _cast_and_run(name: str, policy: _Policy, /, *arguments: Any, **options: Any) -> Any:
    packet, _, overload = name.partition(".")
    operator = getattr(getattr(torch.ops.aten, packet), overload or "default")
    dtype = policy(tree_leaves((arguments, options)))

    def cast(tensor: torch.Tensor) -> torch.Tensor:
        return tensor.to(dtype) if dtype is not None and _may_be_cast(tensor) else tensor

    with torch._C._ExcludeDispatchKeyGuard(torch._C.DispatchKeySet(getattr(torch._C.DispatchKey, _KEY))):
        arguments, options = tree_map_only(torch.Tensor, cast, (arguments, options))
        return operator(*arguments, **options)


def register_casts(patches: Patches) -> None:
    """Registers the casts with torch's dispatcher. Other operators run in the types that they are given."""
    others = patches.enter_context(torch.library._scoped_library("_", "IMPL"))
    others.fallback(torch.library.fallthrough_kernel, _KEY)
    library = patches.enter_context(torch.library._scoped_library("aten", "IMPL"))
    for names, policy in _POLICIES.items():
        for name in names.split():
            library.impl(name, functools.partial(_cast_and_run, name, policy), _KEY)


class _Autocast(torch.autocast):
    def __init__(self, enabled: bool = True, dtype: torch.dtype = torch.float16, cache_enabled: bool = True) -> None:
        super().__init__("npu", dtype, enabled, cache_enabled)


class _GradScaler(torch.GradScaler):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__("npu", *arguments, **options)


# This is `torch.npu.amp`.
amp = types.ModuleType("torch.npu.amp")
vars(amp).update(
    autocast=_Autocast,
    GradScaler=_GradScaler,
    custom_fwd=functools.partial(torch.amp.custom_fwd, device_type="npu"),
    custom_bwd=functools.partial(torch.amp.custom_bwd, device_type="npu"),
)
