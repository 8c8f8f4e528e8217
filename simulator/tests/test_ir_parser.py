"""The parser of MLIR's generic form. These tests need no Triton."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ascend_sim import Location, Unsupported
from ascend_sim._triton.ir.attributes import parse_attributes, split_list, unquote
from ascend_sim._triton.ir.parser import SourcePositions, parse_module
from ascend_sim._triton.ir.types import Type, parse_type

MODULE = """\
#loc = loc("kernels.py":3:0)
"builtin.module"() ({
  "tt.func"() <{function_type = (!tt.ptr<f32>, i1) -> (), sym_name = "kernel", sym_visibility = "public"}> ({
  ^bb0(%arg0: !tt.ptr<f32> loc("kernels.py":3:0), %arg1: i1 loc(#loc), %arg2: i32 loc(#loc)):
    %0:2 = "scf.if"(%arg1) ({
      %1 = "arith.constant"() <{value = 1.500000e+00 : f32}> : () -> f32 loc(#loc1)
      "scf.yield"(%1, %arg1) : (f32, i1) -> () loc(#loc)
    }, {
      %1 = "tt.call"() <{callee = @helper}> : () -> f32 loc(#loc3)
      "scf.yield"(%1, %arg1) : (f32, i1) -> () loc(#loc)
    }) {tt.divisibility = dense<16> : tensor<1xi32>} : (i1) -> (f32, i1) loc(#loc)
    "cf.br"(%0#0)[^bb1] : (f32) -> () loc(unknown)
  ^bb1(%2: f32 loc(unknown)):  // pred: ^bb0
    "tt.store"(%arg0, %2) : (!tt.ptr<f32>, f32) -> () loc(#loc1)
    "tt.return"() : () -> () loc(#loc)
  }) {noinline = false} : () -> () loc(#loc)
  "tt.func"() <{function_type = () -> f32, sym_name = "helper", sym_visibility = "private"}> ({
    %0 = "ub.poison"() : () -> f32 loc(#loc2)
    "tt.return"(%0) : (f32) -> () loc(#loc2)
  }) : () -> () loc(#loc2)
}) : () -> () loc(#loc)
#loc1 = loc("kernels.py":5:8)
#loc2 = loc("helpers.py":9:4)
#loc3 = loc(callsite(#loc2 at #loc1))
"""

texts = st.text(st.sampled_from('ab ,=:{}()[]<>"\\\n\t%#@é核'), max_size=12)
shapes = st.lists(st.integers(1, 4096), max_size=4).map(tuple)
scalars = st.builds(Type, st.sampled_from(["i1", "i8", "i32", "i64", "f16", "bf16", "f32", "f8E4M3FN"]))
blocks = st.builds(Type.with_shape, scalars, shapes)
pointers = st.builds(Type, st.just("ptr"), shapes, scalars) | st.builds(Type, st.just("ptr"), st.just(()), blocks)
types = blocks | pointers
values = st.recursive(st.booleans() | st.integers(-(2**63), 2**63) | texts, st.lists, max_leaves=6)
attributes = st.dictionaries(st.sampled_from(["axis", "message", "tt.contiguity", "value"]), values, max_size=3)


def print_string(text):
    """As MLIR does: a byte that is not printable, or is a quote, becomes a backslash and two hex digits."""
    printed = ""
    for byte in text.encode():
        if chr(byte) == "\\":
            printed += "\\\\"
        elif 32 <= byte < 127 and chr(byte) != '"':
            printed += chr(byte)
        else:
            printed += f"\\{byte:02X}"
    return f'"{printed}"'


def print_value(value):
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int):
        return f"{value} : i64"
    if isinstance(value, str):
        return print_string(value)
    return f"[{', '.join(map(print_value, value))}]"


def print_attributes(named):
    return ", ".join(f"{name} = {print_value(value)}" for name, value in named.items())


def print_type(type):
    element = f"!tt.ptr<{print_type(type.pointee)}>" if type.pointee else type.element
    if not type.shape:
        return element
    return f"tensor<{'x'.join(map(str, type.shape))}x{element}>"


def operations_of(lines):
    """Parses these lines as the body of a kernel."""
    head = ['"builtin.module"() ({', '"tt.func"() <{sym_name = "kernel", sym_visibility = "public"}> ({']
    module = parse_module("\n".join([*head, *lines, "}) : () -> ()", "}) : () -> ()"]))
    return list(module.walk())


def test_regions_blocks_and_results_are_connected():
    module = parse_module(MODULE)
    first, second = module.entry.regions[0].blocks
    branch, jump = first.operations
    assert list(module.functions) == ["kernel", "helper"]
    assert [argument.is_used for argument in first.arguments] == [True, True, False]
    assert [result.type for result in branch.results] == [Type("f32"), Type("i1")]
    assert branch.attributes == {"tt.divisibility": 16}
    assert jump.operands == [branch.results[0]]
    assert jump.successors == [second.label]
    assert second.operations[0].operands == [first.arguments[0], second.arguments[0]]


def test_a_name_that_two_regions_use_is_two_variables():
    branch = next(parse_module(MODULE).walk())
    for region in branch.regions:
        definition, terminator = region.blocks[0].operations
        assert terminator.operands[0] is definition.results[0]


def test_what_is_reachable_includes_callees():
    module = parse_module(MODULE)
    body = module.entry.regions[0]
    assert "ub.poison" not in [operation.name for operation in body.walk()]
    assert "ub.poison" in [operation.name for operation in module.reachable(body)]


def test_positions_go_through_aliases_to_the_innermost_call():
    operations = {operation.name: operation for operation in parse_module(MODULE).walk()}
    assert operations["tt.store"].location == Location("kernels.py", 5)
    assert operations["tt.store"].column == 8
    assert operations["tt.call"].location == Location("helpers.py", 9)
    assert operations["cf.br"].location is None
    assert SourcePositions("").resolve('loc("offsets"("a.py":2:1))') == (Location("a.py", 2), 1)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("array<i32: 1, 0>", [1, 0]),
        ("array<i32>", []),
        ("dense<-3> : tensor<4xi32>", -3),
        ("dense<true> : tensor<4xi1>", True),
        ("0xFF800000 : f32", "0xFF800000"),
        ('@"a name"', "a name"),
        ("(i32, f32) -> i32", "(i32, f32) -> i32"),
    ],
)
def test_each_form_of_attribute(text, value):
    assert parse_attributes(f"first = {text}, flag") == {"first": value, "flag": True}


@pytest.mark.parametrize(
    ("text", "type"),
    [
        ("index", Type("i64")),
        ("!tt.ptr<f16, 1>", Type("ptr", pointee=Type("f16"))),
        ("!tt.tensordesc<tensor<8x4xsi32>>", Type("descriptor", pointee=Type("i32", (8, 4)))),
        ("!tt.tensordesc<8xui8>", Type("descriptor", pointee=Type("i8", (8,)))),
    ],
)
def test_other_spellings_of_types(text, type):
    assert parse_type(text) == type


@pytest.mark.parametrize("line", ["%0 = arith.constant 1 : i32", '%0 = "arith.constant"() with no types'])
def test_an_unknown_form_is_unsupported(line):
    with pytest.raises(Unsupported, match="cannot read"):
        operations_of([line])


@given(texts)
def test_a_string_survives_printing(text):
    assert unquote(print_string(text)) == text


@given(st.lists(values.map(print_value) | types.map(print_type), max_size=4))
def test_a_list_splits_only_at_its_own_commas(items):
    assert split_list(", ".join(items)) == items


@given(types)
def test_a_type_survives_printing(type):
    assert parse_type(print_type(type)) == type


@given(attributes, attributes, st.lists(types, min_size=2, max_size=3), texts, st.integers(1, 9999))
def test_an_operation_survives_printing(properties, others, results, file, line):
    result_types = ", ".join(map(print_type, results))
    maker, user = operations_of(
        [
            f'%0:{len(results)} = "test.make"() <{{{print_attributes(properties)}}}> {{{print_attributes(others)}}}'
            f" : () -> ({result_types}) loc({print_string(file)}:{line}:7)",
            f'"test.use"(%0#1) : ({print_type(results[1])}) -> ()',
        ]
    )
    assert maker.attributes == properties | others
    assert [result.type for result in maker.results] == results
    assert maker.location == Location(file, line)
    assert user.operands == [maker.results[1]]
    assert user.results == []
