"""The functions that `cann.extension` and `cann.libdevice` have from triton-ascend 3.2.1 on, in terms of 3.2.0."""

import types
from collections.abc import Callable
from typing import Any

import triton.language as tl

from ascend_sim._triton.frontend.later_language import Scope, note_needed, refuse_in_a_scope

_VECTOR_CORES_PER_CUBE_CORE = 2


def _without_pipes(signal: Callable[..., Any]) -> Callable[..., Any]:
    def call(sender: Any, receiver: Any, event_id: Any, *pipes: Any, _builder: Any = None, **named_pipes: Any) -> Any:
        refuse_in_a_scope(_builder, signal.__name__)
        return signal(sender, receiver, event_id, _builder=_builder)

    return call


def _library_call(name: str, *signatures: tuple[Any, ...]) -> Callable[..., Any]:
    """Makes a function of libdevice. Each signature lists the operands' types, and the first is the result's too."""

    def call(arg0: Any, arg1: Any, _builder: Any = None) -> Any:
        note_needed(_builder, f"libdevice.{name}")
        symbols = {operands: (f"__hmf_{name}_{operands[0]}", operands[0]) for operands in signatures}
        return tl.core.extern_elementwise("", "", [arg0, arg1], symbols, is_pure=True, _builder=_builder)

    return call


def _ldexp(libdevice: types.ModuleType) -> Callable[..., Any]:
    """Makes an `ldexp` whose exponent may be an int32. In 3.2.0 it is a float."""
    with_integers = _library_call("ldexp", (tl.float32, tl.int32), (tl.float16, tl.int32))

    def ldexp(arg0: Any, arg1: Any, _builder: Any = None) -> Any:
        is_float = tl.semantic.to_tensor(arg1, _builder).dtype.is_floating()
        function = libdevice.ldexp if is_float else with_integers
        return function(arg0, arg1, _builder=_builder)

    return ldexp


def _tanh(libdevice: types.ModuleType) -> Callable[..., Any]:
    """Makes a `tanh` that also takes bf16, which it computes in fp32."""

    def tanh(arg0: Any, _builder: Any = None) -> Any:
        value = tl.semantic.to_tensor(arg0, _builder)
        if not value.dtype.is_bf16():
            return libdevice.tanh(value, _builder=_builder)
        note_needed(_builder, "libdevice.tanh of bf16")
        wide = libdevice.tanh(value.to(tl.float32, _builder=_builder), _builder=_builder)
        return wide.to(tl.bfloat16, _builder=_builder)

    return tanh


def later_builtins(libdevice: types.ModuleType) -> types.SimpleNamespace:
    """Returns what later versions added or changed. `libdevice` is the module of 3.2.0."""
    functions = {
        "debug_barrier": lambda sync_mode=None, _builder=None: tl.debug_barrier(_builder=_builder),
        "div_rz": _library_call("div_rz", (tl.float32, tl.float32)),
        "fast_dividef": lambda x, y, _builder=None: tl.fdiv(x, y, _builder=_builder),
        "fast_expf": lambda x, _builder=None: tl.exp(x, _builder=_builder),
        "float_as_int": lambda x, _builder=None: tl.cast(x, tl.int32, bitcast=True, _builder=_builder),
        "fmod": _library_call("fmod", (tl.float32, tl.float32)),
        "ldexp": _ldexp(libdevice),
        "sub_vec_num": lambda _builder=None: tl.constexpr(_VECTOR_CORES_PER_CUBE_CORE),
        "sync_block_set": _without_pipes(tl.sync_block_set),
        "sync_block_wait": _without_pipes(tl.sync_block_wait),
        "tanh": _tanh(libdevice),
        "umulhi": lambda x, y, _builder=None: tl.umulhi(x, y, _builder=_builder),
    }
    builtins = {name: tl.core.builtin(function) for name, function in functions.items()}
    return types.SimpleNamespace(**builtins, atan2=tl.math.atan2, scope=Scope)
