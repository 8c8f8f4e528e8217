"""Makes mutants of Triton kernels: one small change each, by rule, to a kernel's source."""

import ast
import itertools
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from mutants import Edit, Mutant, Names

_COMPARISONS = {
    ast.Lt: ast.LtE,
    ast.LtE: ast.Lt,
    ast.Gt: ast.GtE,
    ast.GtE: ast.Gt,
    ast.Eq: ast.NotEq,
    ast.NotEq: ast.Eq,
}
_ACCESSES = re.compile(r"tl\.load|tl\.store|_?(load|store|copy)_\w+|_per_token|_gather")
_STRIDE = re.compile(r"(?!by_|first_|end_)(\w+)_(batch|head|token|part|stride|page|slot|row|column|stream)")
_ACCUMULATORS = r"squares|totals?|pulls|mixed|\w*sums|pre|post|res|state|acc\w*"
Change = tuple[str, ast.AST, str]  # a family, a node, and the text that takes its place


def _called(node: ast.AST) -> str:
    return ast.unparse(node.func) if isinstance(node, ast.Call) else ""


def _with(call: ast.Call, arguments: list[ast.expr], keywords: list[ast.keyword]) -> str:
    return ast.unparse(ast.Call(call.func, arguments, keywords))


def _of_a_call(call: ast.Call) -> Iterator[Change]:
    name = _called(call)
    arguments = call.args
    unmasked = {"tl.load": 1, "tl.store": 2}.get(name)
    keywords = [keyword.arg for keyword in call.keywords]
    if unmasked and (len(arguments) > unmasked or "mask" in keywords):
        yield "dropped mask", call, _with(call, arguments[:unmasked], [])
    # triton-ascend fills masked lanes with 0 by itself, so dropping `other=0` changes nothing.
    if name == "tl.load" and any(each.arg == "other" and ast.unparse(each.value) != "0" for each in call.keywords):
        yield (
            "dropped fill value",
            call,
            _with(call, arguments, [each for each in call.keywords if each.arg != "other"]),
        )
    if name == "tl.where":
        yield "dropped mask", call, ast.unparse(arguments[1 if isinstance(arguments[1], (ast.Name, ast.BinOp)) else 2])
        yield "swapped operands", call, _with(call, [arguments[0], arguments[2], arguments[1]], [])
    for offset in arguments[:1] if _ACCESSES.fullmatch(name) else arguments[:2] if name == "range" else ():
        for sign in "+-":
            yield "off by one", offset, f"{ast.unparse(offset)} {sign} 1"
    if name in ("tl.minimum", "tl.maximum"):
        for sign in "+-":
            yield "off by one", call, f"{ast.unparse(call)} {sign} 1"
    if isinstance(call.func, ast.Attribute) and call.func.attr == "to":
        yield "removed cast", call, ast.unparse(call.func.value)


def _of_an_expression(node: ast.AST, strides: list[str]) -> Iterator[Change]:
    if isinstance(node, ast.Call):
        yield from _of_a_call(node)
    elif isinstance(node, ast.Compare) and type(node.ops[0]) in _COMPARISONS:
        changed = ast.Compare(node.left, [_COMPARISONS[type(node.ops[0])]()], node.comparators)
        yield "changed comparison", node, ast.unparse(changed)
    elif isinstance(node, ast.BinOp) and isinstance(node.op, ast.BitAnd):
        yield from (("dropped mask", node, ast.unparse(side)) for side in (node.left, node.right))
    elif isinstance(node, ast.BinOp) and isinstance(node.op, (ast.Sub, ast.Div, ast.FloorDiv, ast.Mod)):
        yield "swapped operands", node, ast.unparse(ast.BinOp(node.right, node.op, node.left))
    elif isinstance(node, ast.Name) and node.id in strides:
        # The next stride of the same tensor, and the same stride of the next tensor.
        at = strides.index(node.id)
        for part in (1, 2):
            alike = (s for s in strides[at + 1 :] + strides[:at] if _part(s, part) == _part(node.id, part))
            yield from (("swapped strides", node, other) for other in itertools.islice(alike, 1))
    elif isinstance(node, ast.Constant) and type(node.value) in (int, float):
        yield "changed constant", node, repr(node.value + 1)
    elif isinstance(node, ast.UnaryOp) and ast.unparse(node) == "-float('inf')":
        yield from (("changed constant", node, value) for value in ("0.0", "-50000.0"))


def _part(stride: str, number: int) -> str:
    """Gives a stride's tensor or its axis. Strides that are named in another way count as those of one tensor."""
    return (_STRIDE.fullmatch(stride) or ("", "", stride))[number]


def _expressions(node: ast.AST) -> Iterator[ast.AST]:
    """Less the shapes, axes and subscripts, which give kernels that do not compile."""
    yield node
    name = _called(node)
    if name in ("tl.arange", "tl.zeros", "tl.program_id", "tl.num_programs"):
        return
    children = list(ast.iter_child_nodes(node))
    if isinstance(node, ast.Subscript):
        children = [node.value]
    elif isinstance(node, ast.Call) and name in ("tl.sum", "tl.max", "tl.full"):
        children = [node.args[name == "tl.full"]]
    for child in children:
        if not isinstance(child, ast.stmt) and not (isinstance(child, ast.Constant) and child.value in (16, 64)):
            yield from _expressions(child)


def _of_a_statement(statement: ast.stmt, function: ast.FunctionDef) -> Iterator[Change]:
    if isinstance(statement, ast.Expr):
        if isinstance(statement.value, ast.Call):
            yield "removed statement", statement, "pass"
        return
    if not isinstance(statement, (ast.Assign, ast.AugAssign)):
        return
    target = ast.unparse(statement.target if isinstance(statement, ast.AugAssign) else statement.targets[0])
    earlier = [n for n in ast.walk(function) if isinstance(n, ast.Assign) and n.lineno < statement.lineno]
    defined = {name.id for n in earlier for name in ast.walk(n.targets[0]) if isinstance(name, ast.Name)}
    if set(re.findall(r"\w+", target)) <= defined | {argument.arg for argument in function.args.args}:
        yield "removed statement", statement, "pass"
    text = ast.unparse(statement)
    if re.fullmatch(_ACCUMULATORS, target) and re.match(rf"{target} (\+=|= .*\b{target} [*+])", text):
        for dtype in ("float16", "bfloat16"):
            yield "narrowed accumulator", statement, f"{text}; {target} = {target}.to(tl.{dtype}).to(tl.float32)"


def _edit(file: Path, lines: list[str], node: ast.AST, text: str) -> Edit:
    place = vars(node)
    start = sum(map(len, lines[: place["lineno"] - 1])) + place["col_offset"]
    end = sum(map(len, lines[: place["end_lineno"] - 1])) + place["end_col_offset"]
    if isinstance(node, ast.expr):
        text = "(" + text + "\n" * (place["end_lineno"] - place["lineno"]) + ")"
    return Edit(file, start, end, text)


def _kernels(source: str) -> Iterator[ast.FunctionDef]:
    for node in ast.parse(source).body:
        if isinstance(node, ast.FunctionDef):
            if any(re.match(r"kernel|triton\.jit", ast.unparse(decorator)) for decorator in node.decorator_list):
                yield node


def triton_mutants(folder: Path, files: Sequence[Path]) -> Iterator[Mutant]:
    names = Names()
    for file in files:
        source = file.read_text(encoding="utf-8")
        lines = source.splitlines(keepends=True)
        for function in _kernels(source):
            parameters = [argument.arg for argument in function.args.args]
            strides = [name for name in parameters if _STRIDE.fullmatch(name) or "stride" in name]
            for statement in (node for node in ast.walk(function) if isinstance(node, ast.stmt) and node != function):
                changes = [change for node in _expressions(statement) for change in _of_an_expression(node, strides)]
                for family, node, after in [*_of_a_statement(statement, function), *changes]:
                    before = ast.unparse(node)
                    name = names.next(str(file.relative_to(folder)), function.name, before, after)
                    own_lines = range(statement.lineno, vars(node)["end_lineno"] + 1)
                    yield Mutant(name, family, file, own_lines, before, after, (_edit(file, lines, node, after),))
