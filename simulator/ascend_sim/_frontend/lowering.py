"""Has Triton's real front end lower a specialisation to TTIR, with no device."""

import ast
import functools
import inspect
import os
import re
from collections.abc import Callable
from typing import Any

from triton._C import libtriton
from triton._C.libtriton import ir
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource, CompilationError, make_backend
from triton.compiler.code_generator import CodeGenerator

from ascend_sim import _cache
from ascend_sim._chips import Chip
from ascend_sim._findings import Location
from ascend_sim._frontend import fingerprint
from ascend_sim._frontend.aliases import uses_later_names
from ascend_sim._frontend.installation import Installation
from ascend_sim._frontend.lowered import FrontEndOutput, Lowered
from ascend_sim._frontend.native_errors import as_a_tool
from ascend_sim._frontend.refusal import refusal
from ascend_sim._patches import Patches

# Assertions are kept, and overflow is left to the simulator's own check.
_FRONT_END_OPTIONS = {"debug": True, "sanitize_overflow": False}
# The parts of libtriton that bring more dialects, from triton-ascend 3.2.1 on.
_LATER_DIALECTS = ("buffer_ir", "ascend.ir")


def target_for(chip: Chip, installation: Installation) -> Any:
    return GPUTarget("npu", chip.name, 0) if installation.is_ascend else GPUTarget("cuda", 90, 32)


def _call_with_some(function: Callable[..., Any], **available: Any) -> Any:
    """Triton's versions differ in which of these arguments they take."""
    return function(**{name: available[name] for name in inspect.signature(function).parameters if name in available})


def _make_module(source: Any, backend: Any, options: Any) -> Any:
    context = ir.context()
    # The passes' threads would be missing in a forked process.
    if hasattr(context, "disable_multithreading"):
        context.disable_multithreading()
    ir.load_dialects(context)
    for name in _LATER_DIALECTS:
        # To build an operation of a dialect that is not loaded ends the process.
        if dialects := functools.reduce(lambda owner, part: getattr(owner, part, None), name.split("."), libtriton):
            dialects.load_dialects(context)
    backend.load_dialects(context)
    # Ascend's cube unit takes blocks of any size.
    helpers = _call_with_some(backend.get_codegen_implementation, options=options) | {
        "min_dot_size": lambda *_: (1, 1, 1)
    }
    available = {"target": backend.target, "options": options, "codegen_fns": helpers, "context": context}
    with Patches() as patches:
        patches.environment("TRITON_DISABLE_LINE_INFO", "0")
        return _call_with_some(source.make_ir, module_map=backend.get_module_map(), **available)


def _make_linalg(source: Any, target: Any, launch_options: dict[str, object], key: str) -> str:
    """Runs Ascend's own stages as a device build would, but with source positions."""
    backend = make_backend(target)
    options = backend.parse_options(launch_options | {"compile_on_910_95": target.arch.startswith("Ascend950")})
    stages: dict[str, Callable[..., object]] = {}
    _call_with_some(backend.add_stages, stages=stages, options=options, language=None)
    metadata = {**vars(options), "hash": key, "target": target}
    with Patches() as patches:
        patches.environment("TRITON_DISABLE_LINE_INFO", "0")
        module = _make_module(source, backend, options)
        with as_a_tool():
            return str(stages["ttadapter"](stages["ttir"](module, metadata), metadata))


def _make_ttir(source: Any, target: Any, installation: Installation) -> FrontEndOutput:
    backend = make_backend(target)
    statements: set[Location] = set()
    compiled: set[Location] = set()

    def note_statements(visit: Callable[..., Any], generator: Any, body: Any) -> Any:
        if not installation.owns(generator.file_name):
            for statement in body if isinstance(body, list) else [body]:
                compiled.add(Location(generator.file_name, generator.begin_line + statement.lineno))
                inner = (node for node in ast.walk(statement) if isinstance(node, ast.stmt))
                statements.update(Location(generator.file_name, generator.begin_line + node.lineno) for node in inner)
        return visit(generator, body)

    with Patches() as patches:
        patches.wrap(CodeGenerator, "visit_compound_statement", note_statements)
        module = _make_module(source, backend, backend.parse_options(_FRONT_END_OPTIONS))
    # An attribute that fails verification makes MLIR print its generic form, which is regular and complete.
    module.set_attr("force_generic", ir.builder(module.context).get_bool_attr(True))
    return FrontEndOutput(str(module), sorted(statements), sorted(compiled))


@functools.lru_cache(maxsize=1024)
def definition(function: Any) -> Location:
    lines, first = inspect.getsourcelines(function)
    return Location(
        function.__code__.co_filename, first + next(i for i, line in enumerate(lines) if re.match(r"\s*def ", line))
    )


def specialisation_key(source: Any, target: Any, installation: Installation, options: dict[str, object]) -> str:
    kernel = source.fn
    known = vars(kernel).get("_ascend_sim_fingerprint")
    if known is None or known[0] is not kernel.src:
        known = kernel._ascend_sim_fingerprint = kernel.src, _cache.digest(*fingerprint.describe(kernel, set()))
    constants = [(name, *fingerprint.describe(value, set())) for name, value in source.constants.items()]
    lenient = os.environ.get("TRITON_ALLOW_NON_CONSTEXPR_GLOBALS")
    return _cache.digest(installation, target, known[1], source.signature, constants, options, lenient)


def lower(key: str, source: Any, target: Any, installation: Installation, options: dict[str, object]) -> Lowered:
    # Leaving out the divisibility hints, which change no result, makes for far fewer specialisations.
    plain = ASTSource(source.fn, source.signature, source.constants)
    try:
        output = _cache.remembered(key, FrontEndOutput, lambda: _make_ttir(plain, target, installation))
    except CompilationError as error:
        raise refusal(error, source.fn, definition(source.fn.fn), installation) from error
    make_linalg = functools.partial(_make_linalg, plain, target, options, key)
    return Lowered(
        key,
        source.name,
        definition(source.fn.fn),
        output,
        installation,
        options,
        make_linalg,
        uses_later_names(source.fn),
    )
