"""Collects the extensions of a setup.py."""

import ast
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ascend_sim._ascendc.proposing.parts import Part, Product, text_of, unknown
from ascend_sim._ascendc.proposing.python_values import PythonValues, as_list, is_known

_FLAGS = ("-D", "-I", "--cce-auto-sync")


def _texts(value: Any) -> list[str]:
    """Flattens a list, or a dict of lists such as torch's `extra_compile_args`."""
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list):
        return [text for each in value for text in _texts(each)]
    return [] if value is None else [str(value)]


def _is_flag(node: ast.AST) -> bool:
    first = node.values[0] if isinstance(node, ast.JoinedStr) and node.values else node
    return isinstance(first, ast.Constant) and isinstance(first.value, str) and first.value.startswith(_FLAGS)


class _Flow:
    """Follows statements as they run without environment variables. Of an unknown condition it takes both ways."""

    def __init__(self, values: PythonValues, visit: Callable[[ast.stmt], None]) -> None:
        self._values = values
        self._visit = visit
        self._functions: dict[str, ast.FunctionDef] = {}
        self.guesses: set[str] = set()  # the unknown conditions under which a list grew, or an extension was made
        self.conditions: list[str] = []  # the unknown ones around the present statement

    def run(self, statements: list[ast.stmt]) -> None:
        for statement in statements:
            match statement:
                case ast.FunctionDef(name):
                    self._functions[name] = statement
                case ast.If(test, body, otherwise):
                    self._branch(test, body, otherwise)
                case ast.For(target, items, body):
                    for item in as_list(self._values.of(items)):
                        self._assign(target, item)
                        self.run(body)
                case ast.With(_, body) | ast.Try(body):
                    self.run(body)
                case ast.Assign() | ast.AnnAssign() | ast.AugAssign() | ast.Expr() | ast.Return():
                    self._follow_calls(statement)
                    self._visit(statement)
                    self._change_names(statement)

    def _branch(self, test: ast.expr, body: list[ast.stmt], otherwise: list[ast.stmt]) -> None:
        holds = self._values.of(test)
        if is_known(holds):
            self.run(body if holds else otherwise)
            return
        self.conditions.append(ast.unparse(test))
        self.run([*otherwise, *body])
        self.conditions.pop()

    def _follow_calls(self, statement: ast.stmt) -> None:
        """Runs the script's own functions that a statement calls, for the extensions that they make."""
        for call in ast.walk(statement):
            # While a function runs it is not listed, so one that calls itself ends.
            if isinstance(call, ast.Call) and (function := self._functions.pop(ast.unparse(call.func), None)):
                given = dict(zip((each.arg for each in function.args.args), map(self._values.of, call.args)))
                given |= {each.arg: self._values.of(each.value) for each in call.keywords if each.arg}
                outer = self._values.names
                self._values.names = outer | given
                self.run(function.body)
                self._values.names = outer
                self._functions[function.name] = function

    def _change_names(self, statement: ast.stmt) -> None:
        value_of = self._values.of
        match statement:
            case ast.Assign([target, *_], value) | ast.AnnAssign(target, _, ast.expr() as value):
                self._assign(target, value_of(value))
            case ast.AugAssign(target, ast.Add(), value):
                self._assign(target, self._values.added(value_of(target), value_of(value)))
            case ast.Expr(ast.Call(ast.Attribute(target, "append" | "extend"), [value])):
                self._assign(target, [*as_list(value_of(target)), *as_list(value_of(value))])
            case ast.Expr(ast.Call(ast.Attribute(target, "remove"), [value])):
                self._assign(target, [each for each in as_list(value_of(target)) if each != value_of(value)])

    def _assign(self, target: ast.expr, value: Any) -> None:
        if isinstance(target, ast.Tuple):
            fits = isinstance(value, list) and len(value) == len(target.elts)
            for number, each in enumerate(target.elts):
                self._assign(each, value[number] if fits else unknown(ast.unparse(each)))
            return
        self._values.names[ast.unparse(target)] = value
        if isinstance(value, list):
            self.guesses.update(self.conditions)


class SetupScript:
    """The extensions of one script. One that has no sources is built by something else, such as CMake."""

    def __init__(self, file: Path, root: Path) -> None:
        self._folder = file.parent
        self._shown = os.path.relpath(file, root)
        self._values = PythonValues(file)
        self.notes: list[str] = []
        self.products: list[Product] = []
        try:
            tree = ast.parse(text_of(file))
        except (SyntaxError, ValueError) as error:
            self.notes.append(f"{self._shown} is not valid Python: {error}.")
            return
        self._flow = _Flow(self._values, self._add_extensions)
        self._flow.run(tree.body)
        with_sources = [product for product in self.products if product.parts[0].sources]
        for node in tree.body:
            if isinstance(node, ast.ClassDef) and any("build_ext" in ast.unparse(base) for base in node.bases):
                for product in with_sources:
                    self._add_flags_of(node, product)
        if with_sources:
            self.notes += [f"{self._shown}: `{test}` is taken to hold." for test in sorted(self._flow.guesses)]

    def _add_extensions(self, statement: ast.stmt) -> None:
        for call in ast.walk(statement):
            if isinstance(call, ast.Call) and ast.unparse(call.func).endswith("Extension"):
                self._flow.guesses.update(self._flow.conditions)
                given = dict(zip(("name", "sources", "include_dirs"), map(self._values.of, call.args)))
                self._add_extension(
                    given | {each.arg: self._values.of(each.value) for each in call.keywords if each.arg}
                )

    def _add_extension(self, given: dict[str, Any]) -> None:
        name = given.get("name")
        if not isinstance(name, str) or not all(word.isidentifier() for word in name.split(".")):
            self.notes.append(f"{self._shown}: an extension is left out, because its name could not be worked out.")
            return
        part = Part(f"the extension {name} in {self._shown}")
        part.add_sources(_texts(given.get("sources")), self._folder)
        part.add_include_dirs(_texts(given.get("include_dirs")), self._folder)
        part.add_defines("=".join(_texts(macro)) for macro in as_list(given.get("define_macros", [])))
        part.add_flags(_texts(given.get("extra_compile_args")), self._folder)
        self.products = [*(each for each in self.products if each.name != name), Product("module", name, [part])]

    def _add_flags_of(self, builder: ast.ClassDef, product: Product) -> None:
        """Reads the flags that a script's own `build_ext` gives the compiler for one extension."""
        (part,) = product.parts
        flags: list[str] = []

        def add_flags(statement: ast.stmt) -> None:
            pending: list[ast.AST] = [statement]
            while pending:
                node = pending.pop(0)
                if isinstance(node, ast.expr) and _is_flag(getattr(node, "elt", node)):
                    flags.extend(_texts(self._values.of(node)))
                else:
                    pending[:0] = ast.iter_child_nodes(node)

        for name in ("ext", "extension"):
            self._values.names |= {f"{name}.name": product.name, f"{name}.sources": list(map(str, part.sources))}
        for method in builder.body:
            # Code for the AI CPU has a compiler and flags of its own.
            if isinstance(method, ast.FunctionDef) and "aicpu" not in method.name:
                _Flow(self._values, add_flags).run(method.body)
        part.add_flags([flag for flag in flags if flag not in _FLAGS[:2]], self._folder)
        script = ast.unparse(builder)
        for folder in dict.fromkeys(source.parent for source in part.sources):
            part.sources += [file for file in sorted(folder.glob("*.aicpu")) if file.name in script]
        self.notes.append(f"{self._shown}: the flags that {builder.name} writes are taken to reach the compiler.")
