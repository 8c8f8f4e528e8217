"""Makes mutants of the project's Triton kernels: one small change each, by rule, to a kernel's source."""

import ast
import hashlib
import itertools
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

KERNELS = Path(__file__).resolve().parents[2] / "kernels/ascend_kernels/_triton"
_AT_LEAST_OF_A_FAMILY = 24
_COMPARISONS = {
    ast.Lt: ast.LtE,
    ast.LtE: ast.Lt,
    ast.Gt: ast.GtE,
    ast.GtE: ast.Gt,
    ast.Eq: ast.NotEq,
    ast.NotEq: ast.Eq,
}
_ACCESSES = ("tl.load", "tl.store", "load_tile", "store_tile", "load_row", "copy_row", "_load_keys", "_per_token")
_STRIDE = re.compile(r"(\w+)_(batch|head|token|part|stride)")
_FORWARD, _MHC = ["attention", "paged_attention", "varlen_attention"], ["mhc_pre", "mhc_pre_backward"]
# Those that use each file.
OPERATORS = {
    "attention/backward.py": ["attention_backward"],
    "attention/forward.py": _FORWARD,
    "attention/merge.py": ["merge_attention", "paged_attention"],
    "attention/tiles.py": [*_FORWARD, "attention_backward", "merge_attention"],
    "blocks.py": [*_FORWARD, "attention_backward", "merge_attention", *_MHC],
    "gather.py": ["gather"],
    "mhc/backward.py": _MHC[1:],
    "mhc/forward.py": _MHC[:1],
    "mhc/gates.py": _MHC,
    "reverse.py": ["reverse_by_length"],
    "rows.py": ["gather", "reverse_by_length"],
    "softmax.py": ["softmax_lse"],
}
Change = tuple[str, ast.AST, str]  # a family, a node, and the text that takes its place


@dataclass(frozen=True)
class Mutant:
    name: str  # stays the same when other lines are edited
    family: str
    file: str
    function: str
    line: int  # of its statement
    before: str
    after: str
    source: str

    def rank(self, purpose: str) -> str:
        return hashlib.sha256(f"{purpose}/{self.name}".encode()).hexdigest()

    def half(self, seed: int) -> str:
        return ("tuning", "reported")[int(self.rank(f"half/{seed}"), 16) % 2]

    def __str__(self) -> str:
        return f"{self.name} {self.file}:{self.line} {self.before} -> {self.after}"


def _called(node: ast.AST) -> str:
    return ast.unparse(node.func) if isinstance(node, ast.Call) else ""


def _with(call: ast.Call, arguments: list[ast.expr], keywords: list[ast.keyword]) -> str:
    return ast.unparse(ast.Call(call.func, arguments, keywords))


def _of_a_call(call: ast.Call) -> Iterator[Change]:
    name, arguments = _called(call), call.args
    if name == "tl.load" and len(arguments) > 1:
        yield "dropped mask", call, _with(call, arguments[:1], [])
    if name == "tl.load" and call.keywords:
        yield "dropped fill value", call, _with(call, arguments, [])
    if name == "tl.store" and len(arguments) > 2:
        yield "dropped mask", call, _with(call, arguments[:2], [])
    if name == "tl.where":
        yield "dropped mask", call, ast.unparse(arguments[1 if isinstance(arguments[1], (ast.Name, ast.BinOp)) else 2])
        yield "swapped operands", call, _with(call, [arguments[0], arguments[2], arguments[1]], [])
    for offset in arguments[:1] if name in _ACCESSES else arguments[:2] if name == "range" else ():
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
    return (_STRIDE.fullmatch(stride) or "")[number]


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
    sums = r"squares|total|pulls|mixed|\w*sums|pre|post|res"
    if re.fullmatch(sums, target) and re.match(rf"{target} (\+=|= {target} \*)", text := ast.unparse(statement)):
        for dtype in ("float16", "bfloat16"):
            yield "narrowed accumulator", statement, f"{text}; {target} = {target}.to(tl.{dtype}).to(tl.float32)"


def _replaced(source: str, node: ast.AST, text: str) -> str:
    """Every other line keeps its number."""
    lines, place = source.splitlines(keepends=True), vars(node)
    first, last = place["lineno"] - 1, place["end_lineno"] - 1
    text = f"({text}{chr(10) * (last - first)})" if isinstance(node, ast.expr) else text + "\n" * (last - first)
    lines[first : last + 1] = [lines[first][: place["col_offset"]] + text + lines[last][place["end_col_offset"] :]]
    return "".join(lines)


def all_mutants() -> Iterator[Mutant]:
    for path in sorted(KERNELS.rglob("*.py")):
        source, file, repeats = path.read_text(encoding="utf-8"), str(path.relative_to(KERNELS)), Counter[str]()
        for function in ast.parse(source).body:
            if not isinstance(function, ast.FunctionDef) or not function.decorator_list:
                continue
            if not re.match(r"kernel|triton\.jit", ast.unparse(function.decorator_list[0])):
                continue
            strides = [argument.arg for argument in function.args.args if _STRIDE.fullmatch(argument.arg)]
            strides = [name for name in strides if name != "by_token"]
            for statement in (node for node in ast.walk(function) if isinstance(node, ast.stmt) and node != function):
                changes = [change for node in _expressions(statement) for change in _of_an_expression(node, strides)]
                for family, node, after in [*_of_a_statement(statement, function), *changes]:
                    before = ast.unparse(node)
                    repeats[key := f"{file} {function.name} {before} {after}"] += 1
                    name = hashlib.sha256(f"{key} {repeats[key]}".encode()).hexdigest()[:8]
                    changed = _replaced(source, node, after)
                    yield Mutant(name, family, file, function.name, statement.lineno, before, after, changed)


def sample(count: int, seed: int) -> list[Mutant]:
    """At random, except that every family is well represented."""
    shuffled, taken = sorted(all_mutants(), key=lambda mutant: mutant.rank(f"sample/{seed}")), Counter[str]()

    def is_surplus(mutant: Mutant) -> bool:
        taken[mutant.family] += 1
        return taken[mutant.family] > _AT_LEAST_OF_A_FAMILY

    return sorted(shuffled, key=is_surplus)[:count]


_LOADER = """import importlib.util
import sys

spec = importlib.util.spec_from_file_location({module!r}, {path!r})
sys.modules[spec.name] = importlib.util.module_from_spec(spec)
spec.loader.exec_module(sys.modules[spec.name])
"""


def write_loader(mutant: Mutant | None, folder: Path) -> Path:
    """A file that puts the mutant in its module's place, and then stands for `ascend_kernels`."""
    folder.mkdir(parents=True, exist_ok=True)
    text, name = "", mutant.name if mutant else "control"
    if mutant:
        (path := folder / f"source_{name}.py").write_text(mutant.source, encoding="utf-8")
        module = "ascend_kernels._triton." + mutant.file.removesuffix(".py").replace("/", ".")
        text = _LOADER.format(module=module, path=str(path.absolute()))
    (loader := folder / f"load_{name}.py").write_text(f"{text}from ascend_kernels import __getattr__\n", "utf-8")
    return loader
