"""Works out the paths, texts and lists of a setup.py from its syntax, without running it."""

import ast
import glob
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ascend_sim._ascendc.proposing.parts import unknown, unknown_names

_ERRORS = (TypeError, ValueError, LookupError, OSError)
_MODULES = ("glob", "os", "os.environ", "os.path", "osp", "pathlib")
_ENVIRONMENT = unknown("the environment")


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def is_known(value: Any) -> bool:
    if isinstance(value, list):
        return all(map(is_known, value))
    return not (isinstance(value, str) and unknown_names(value))


class PythonValues:
    """Evaluates expressions. A path is a text, a tuple is a list, and what cannot be worked out is `unknown`."""

    def __init__(self, file: Path) -> None:
        self._folder = file.parent
        self.names: dict[str, Any] = {"__file__": str(file), "__name__": "__main__"}
        # By the last part of a function's name. A method of a path or a text gets that as its first argument.
        self._functions: dict[str, Callable[..., Any]] = {
            **dict.fromkeys(("abspath", "realpath", "resolve", "absolute"), self._absolute),
            **dict.fromkeys(("Path", "joinpath"), os.path.join),
            **dict.fromkeys(("str", "fspath", "as_posix", "list", "tuple", "sorted"), lambda value: value),
            **dict.fromkeys(("exists", "isfile", "isdir"), lambda path: os.path.exists(self._absolute(path))),
            "getcwd": lambda: str(self._folder),
            "getenv": lambda name, default=_ENVIRONMENT: default,
            "dirname": os.path.dirname,
            "relpath": lambda path, *start: path,
            "relative_to": lambda path, start: path,
            "glob": self._glob,
            "rglob": lambda folder, pattern: self._glob(folder, f"**/{pattern}"),
            "replace": str.replace,
            "lower": str.lower,
            "upper": str.upper,
        }

    def _absolute(self, path: str) -> str:
        return os.path.normpath(self._folder / path)

    def _glob(self, *pieces: str) -> list[str]:
        pattern = os.path.relpath(self._absolute(os.path.join(*pieces)), self._folder)
        return [self._absolute(match) for match in sorted(glob.glob(pattern, root_dir=self._folder, recursive=True))]

    def of(self, node: ast.expr) -> Any:
        try:
            return self._evaluate(node)
        except _ERRORS:
            return unknown(ast.unparse(node))

    def _known(self, node: ast.expr) -> Any:
        value = self._evaluate(node)
        if not is_known(value):
            raise ValueError
        return value

    def _evaluate(self, node: ast.expr) -> Any:
        match node:
            case ast.Constant(value):
                return value
            case ast.Name(name):
                return self.names[name]
            case ast.List(items) | ast.Tuple(items):
                values = [
                    as_list(self.of(item.value)) if isinstance(item, ast.Starred) else [self.of(item)] for item in items
                ]
                return [value for some in values for value in some]
            case ast.Dict(keys, items):
                return {self.of(key): self.of(item) for key, item in zip(keys, items) if key}
            case ast.JoinedStr(pieces):
                return "".join(str(self.of(piece)) for piece in pieces)
            case ast.FormattedValue(inner):
                return self.of(inner)
            case ast.BinOp(left, ast.Add(), right):
                return self.added(self.of(left), self.of(right))
            case ast.BinOp(left, ast.Div(), right):
                return os.path.join(self.of(left), self.of(right))
            case ast.Attribute(path, "parent"):
                return os.path.dirname(self._known(path))
            case ast.Subscript(ast.Attribute(path, "parents"), index):
                return str(Path(self._known(path)).parents[self._known(index)])
            case ast.Attribute():
                return self.names[ast.unparse(node)]
            case ast.Subscript(whole, index):
                return self._known(whole)[self._known(index)]
            case ast.IfExp(test, if_true, if_false):
                return self.of(if_true if self._known(test) else if_false)
            case ast.ListComp(item, [loop]) | ast.GeneratorExp(item, [loop]):
                return self._comprehension(item, loop)
            case ast.Call():
                return self._call(node)
        return self._truth(node)

    def _truth(self, node: ast.expr) -> bool:
        match node:
            case ast.UnaryOp(ast.Not(), operand):
                return not self._known(operand)
            case ast.BoolOp(operation, operands):
                return (all if isinstance(operation, ast.And) else any)(map(self._known, operands))
            case ast.Compare(left, [ast.Eq() | ast.NotEq() as test], [right]):
                return bool(self._known(left) == self._known(right)) == isinstance(test, ast.Eq)
            case ast.Compare(left, [ast.In() | ast.NotIn() as test], [right]):
                return (self._known(left) in self._known(right)) == isinstance(test, ast.In)
        raise ValueError

    @staticmethod
    def added(left: Any, right: Any) -> Any:
        if isinstance(left, list) or isinstance(right, list):
            return [*as_list(left), *as_list(right)]
        return f"{left}{right}"

    def _comprehension(self, item: ast.expr, loop: ast.comprehension) -> list[Any]:
        values = []
        for each in as_list(self.of(loop.iter)):
            self.names[ast.unparse(loop.target)] = each
            if all(map(self._known, loop.ifs)):
                values.append(self.of(item))
        return values

    def _call(self, call: ast.Call) -> Any:
        function = ast.unparse(call.func).replace("environ.get", "getenv")
        arguments = [self.of(argument) for argument in call.args]
        if function in ("os.path.join", "osp.join", "path.join", "join"):
            return os.path.join(*arguments)
        if isinstance(call.func, ast.Attribute) and ast.unparse(call.func.value) not in _MODULES:
            arguments.insert(0, self.of(call.func.value))
        name = function.rpartition(".")[2]
        if name not in ("str", "list", "sorted", "Path") and not is_known(arguments):
            raise ValueError
        return self._functions[name](*arguments)
