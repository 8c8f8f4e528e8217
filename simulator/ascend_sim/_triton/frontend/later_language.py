"""Teaches the front end of triton-ascend 3.2.0 what 3.2.1 added to the language. It was read from 3.2.1's source.

Each addition changes only what 3.2.0 refuses, and notes that the kernel needs it.
"""

import ast
from collections.abc import Callable
from typing import Any

import triton.language as tl
from triton.compiler.code_generator import CodeGenerator

from ascend_sim._session.chips import Chip
from ascend_sim._session.findings import Unsupported
from ascend_sim._session.patches import Patches

# The key, among the code generator's helpers, of the set of additions that a kernel has needed.
NEEDED = "ascend_sim_needed"
_IN_A_SCOPE = "ascend_sim_in_a_scope"


def note_needed(builder: Any, addition: str) -> None:
    """Notes that the kernel which is being lowered uses something that 3.2.0 lacks."""
    builder.codegen_fns[NEEDED].add(addition)


def plain(value: Any) -> Any:
    """Unwraps a `tl.constexpr`."""
    return value.value if isinstance(value, tl.constexpr) else value


class Scope:
    """`cann.extension.scope`, which names the kind of core for the statements of a `with`."""

    def __init__(self, core_mode: Any, **hints: Any) -> None:
        if plain(core_mode) not in ("cube", "vector"):
            raise ValueError(f'core_mode must be "cube" or "vector", not {plain(core_mode)!r}')


def _visit_with(generator: Any, node: ast.With) -> None:
    """Lowers the body of a `with scope(...)` in its place. The kind of core changes no value."""
    item = node.items[0]
    if len(node.items) > 1 or item.optional_vars or not isinstance(generator.visit(item.context_expr), Scope):
        raise Unsupported("the simulator knows `with` only for one `cann.extension.scope`")
    note_needed(generator.builder, "cann.extension.scope")
    with Patches() as patches:
        patches.item(generator.builder.codegen_fns, _IN_A_SCOPE, True)
        generator.visit_compound_statement(node.body)


def refuse_in_a_scope(builder: Any, name: str) -> None:
    """Refuses a call that makes sense only if scopes run at the same time. The simulator runs them in turn."""
    if _IN_A_SCOPE in builder.codegen_fns:
        raise Unsupported(f"the simulator runs scopes one after another, so it cannot judge {name} in a scope")


def _with_booleans(logic: Callable[..., Any]) -> Callable[..., Any]:
    """Makes a wrapper of `minimum` or `maximum` that gives two booleans to `logic`."""

    def choose(original: Callable[..., Any], x: Any, y: Any, propagate_nan: Any, builder: Any) -> Any:
        if x.dtype.is_bool() and y.dtype.is_bool():
            note_needed(builder, "the minimum or maximum of booleans")
            return logic(x, y, builder)
        return original(x, y, propagate_nan, builder)

    return choose


def _dot_with_later_precisions(original: Callable[..., Any]) -> Any:
    """Makes a `tl.dot` for which "tf32" means "hf32", and "hf32" is ignored unless the matrices are fp32."""

    def dot(
        input: Any, other: Any, acc: Any = None, input_precision: Any = None, *rest: Any, _builder: Any, **options: Any
    ) -> Any:
        asked = plain(input_precision)
        if asked == "tf32x3":
            # The message of 3.2.0 would not tell this from "tf32".
            raise ValueError('Ascend has no input_precision="tf32x3". Use "ieee" or "hf32"')
        if asked in ("tf32", "hf32"):
            input_precision = "hf32" if input.dtype.is_fp32() else "ieee"
            if input_precision != asked:
                note_needed(_builder, f'input_precision="{asked}" on {input.dtype}')
        return original(input, other, acc, input_precision, *rest, _builder=_builder, **options)

    return tl.core.builtin(dot)


def _umulhi_with_64_bits(original: Callable[..., Any]) -> Any:
    def umulhi(x: Any, y: Any, _builder: Any = None) -> Any:
        wide = (tl.int64, tl.uint64)
        if not any(isinstance(each, tl.tensor) and each.dtype in wide for each in (x, y)):
            return original(x, y, _builder=_builder)
        note_needed(_builder, "tl.umulhi of 64-bit integers")
        x, y = tl.core.binary_op_type_legalization(x, y, _builder)
        if x.dtype not in wide:
            raise ValueError(f"tl.umulhi takes integers, not {x.dtype}")
        return tl.tensor(_builder.create_umulhi(x.handle, y.handle), x.type)

    return tl.core.builtin(umulhi)


def _to_with_overflow_mode(original: Callable[..., Any]) -> Any:
    """Makes a `tensor.to` that takes `overflow_mode`. Only "trunc", which is what `to` does anyway, is simulated."""

    def to(self: Any, *arguments: Any, overflow_mode: Any = None, _builder: Any = None, **options: Any) -> Any:
        if plain(overflow_mode) is not None:
            note_needed(_builder, "overflow_mode in tensor.to")
            if plain(overflow_mode) != "trunc":
                raise Unsupported("the simulator has a saturating cast only as `cann.extension.cast`")
        return original(self, *arguments, _builder=_builder, **options)

    return tl.core.builtin(to)


def _allow_fp8(patches: Patches) -> None:
    """Lets fp8 through, as later versions do on the Ascend 950."""
    from triton.triton_patch.language import core, semantic

    def to_ir(original: Callable[..., Any], dtype: Any, builder: Any) -> Any:
        if dtype.is_fp8():
            note_needed(builder, "fp8")
            if dtype not in (tl.float8e4nv, tl.float8e5):
                raise Unsupported(f"the simulator has no {dtype} values")
        return original(dtype, builder)

    def cast(original: Callable[..., Any], value: Any, dtype: Any, builder: Any, *modes: Any) -> Any:
        if value.dtype.is_fp8() or plain(dtype).scalar.is_fp8():
            return tl.semantic.cast(value, dtype, builder, *modes[:1])
        return original(value, dtype, builder, *modes)

    patches.attribute(core, "is_compile_on_910_95", True)
    patches.wrap(tl.dtype, "to_ir", to_ir)
    patches.wrap(semantic, "cast", cast)


def teach(patches: Patches, chip: Chip) -> None:
    """Adds the later language to the front end of 3.2.0, until the patches are undone."""
    patches.attribute(CodeGenerator, "visit_With", _visit_with)
    patches.wrap(tl.semantic, "minimum", _with_booleans(tl.semantic.and_))
    patches.wrap(tl.semantic, "maximum", _with_booleans(tl.semantic.or_))
    patches.attribute(tl, "dot", _dot_with_later_precisions(tl.dot))
    patches.attribute(tl.tensor, "to", _to_with_overflow_mode(tl.tensor.to))
    umulhi = _umulhi_with_64_bits(tl.umulhi)
    patches.attribute(tl, "umulhi", umulhi)
    patches.attribute(tl.math, "umulhi", umulhi)
    if chip.is_950:
        _allow_fp8(patches)
