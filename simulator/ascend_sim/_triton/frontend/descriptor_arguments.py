"""Passes a descriptor that was made on the host through the front end of triton-ascend 3.2.0, which has none.

The parameter becomes the base pointer. The shape and the strides become further parameters, after the kernel's own.
The kernel's first operations then make a descriptor of them, as `tl.make_tensor_descriptor` would.
"""

import operator
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import triton.language as tl
from triton.compiler import ASTSource
from triton.compiler.code_generator import CodeGenerator

from ascend_sim._session.findings import Unsupported
from ascend_sim._session.patches import Patches
from ascend_sim._triton.frontend.host_descriptor import TensorDescriptor
from ascend_sim._triton.frontend.later_language import note_needed
from ascend_sim._triton.ir.attributes import PAD_WITH_NAN
from ascend_sim._triton.lowered import MADE_ON_THE_HOST

_PREFIX = "descriptor "


class DescriptorType(NamedTuple):
    """What a kernel is specialised for. Its text stands in the signature, and so in every cache key."""

    pointer: str  # such as "*fp32"
    padding: str
    block_shape: tuple[int, ...]

    def __str__(self) -> str:
        return _PREFIX + " ".join(map(str, (self.pointer, self.padding, *self.block_shape)))

    def parameters(self, name: str) -> dict[str, str]:
        """Returns the types of the further parameters, by name. The last stride is always 1, so it has none."""
        rank = len(self.block_shape)
        shape = {f"{name}.shape[{axis}]": "i32" for axis in range(rank)}
        return shape | {f"{name}.strides[{axis}]": "i64" for axis in range(rank - 1)}

    def arguments(self, name: str, descriptor: object) -> dict[str, int]:
        """Returns the values of the further parameters, by name."""
        if not isinstance(descriptor, TensorDescriptor) or descriptor.padding != self.padding:
            raise Unsupported(f"argument `{name}` is not the kind of descriptor that the kernel was compiled for")
        shape = list(map(operator.index, descriptor.shape))
        strides = list(map(operator.index, descriptor.strides))
        if not len(shape) == len(strides) == len(self.block_shape) or strides[-1] != 1:
            raise Unsupported(f"descriptor `{name}` was changed: its ranks must agree, and its last stride must be 1")
        if not all(0 < size < 2**31 for size in shape):
            raise Unsupported(f"descriptor `{name}` has the shape {shape}; the simulator takes sizes of 1 to 2**31 - 1")
        return dict(zip(self.parameters(name), shape + strides[:-1], strict=True))


def descriptors_in(signature: Mapping[str, Any]) -> dict[str, DescriptorType]:
    """Returns the types of the parameters that are descriptors, by name."""
    descriptors = {}
    for name, text in signature.items():
        if isinstance(text, str) and text.startswith(_PREFIX):
            pointer, padding, *block_shape = text.removeprefix(_PREFIX).split()
            descriptors[name] = DescriptorType(pointer, padding, tuple(map(int, block_shape)))
    return descriptors


def let_bind(kernel: Any, backend: Any, patches: Patches) -> None:
    """Lets Triton bind descriptors to this kernel's parameters, until the patches are undone."""
    if kernel.binder is None:
        kernel.create_binder(backend)
    names = kernel.binder.__globals__
    type_of = names["mangle_type"]

    def mangle_type(value: Any, is_const: bool) -> Any:
        if not isinstance(value, TensorDescriptor):
            return type_of(value, is_const)
        block_shape = tuple(map(operator.index, value.block_shape))
        if not block_shape or min(block_shape) < 1:
            raise Unsupported(f"the simulator has no descriptors with the block shape {list(block_shape)}")
        return str(DescriptorType(type_of(value.base, False), value.padding, block_shape))

    patches.item(names, "mangle_type", mangle_type)


def _make_descriptor(builder: Any, base: Any, numbers: list[Any], kind: DescriptorType) -> Any:
    """Makes the descriptor that the kernel sees. Unlike `tl.make_tensor_descriptor`, it takes narrow blocks."""
    from triton.triton_patch.language.tensor_descriptor import tensor_descriptor

    class LaterDescriptor(tensor_descriptor):  # type: ignore[misc]
        """As in later versions, the block's sizes are constexprs, and a store converts its value."""

        @property
        def block_shape(self) -> list[Any]:
            return [tl.constexpr(size) for size in kind.block_shape]

        def store(self, offsets: Any, value: Any, _builder: Any = None) -> Any:
            return super().store(offsets, value.to(self.dtype, _builder=_builder), _builder=_builder)

    element = base.dtype.element_ty
    if element.is_bool():
        raise Unsupported("the simulator has no descriptors of booleans")
    rank = len(kind.block_shape)
    shape = numbers[:rank]
    strides = [*numbers[rank:], tl.tensor(builder.get_int64(1), tl.int64)]
    handle = builder.create_make_tensor_descriptor(
        base.handle,
        [size.handle for size in shape],
        [stride.handle for stride in strides],
        list(kind.block_shape),
        element.is_int_signed(),
    )
    handle.set_attr(MADE_ON_THE_HOST, builder.get_int32_attr(1))
    if kind.padding == "nan":
        handle.set_attr("padding", builder.get_int32_attr(PAD_WITH_NAN))
    return LaterDescriptor(handle, shape, strides, tl.block_type(element, list(kind.block_shape)))


def taken_apart(source: Any, patches: Patches) -> Any:
    """Returns the specialisation with pointers and numbers for descriptors. Has the code generator join them again."""
    descriptors = descriptors_in(source.signature)
    if not descriptors:
        return source
    signature = dict(source.signature)
    for name, kind in descriptors.items():
        signature |= {name: kind.pointer, **kind.parameters(name)}
    passed = [name for name in signature if name not in source.constants]

    def parameter(generator: Any, name: str) -> Any:
        position = passed.index(name)
        return tl.tensor(generator.fn.args(position), generator.prototype.param_types[position])

    def join_at_entry(visit: Callable[..., Any], generator: Any, body: Any) -> Any:
        # The first statements that are visited are the kernel's own body.
        for name, kind in descriptors.items():
            note_needed(generator.builder, "descriptors made on the host (on main since August 2026)")
            numbers = [parameter(generator, each) for each in kind.parameters(name)]
            generator.set_value(name, _make_descriptor(generator.builder, parameter(generator, name), numbers, kind))
        descriptors.clear()
        return visit(generator, body)

    patches.wrap(CodeGenerator, "visit_compound_statement", join_at_entry)
    return ASTSource(source.fn, signature, source.constants)
