"""Has Triton's real front end lower a specialisation to TTIR, with no device."""

import ast
import contextlib
import inspect
from collections.abc import Callable
from typing import Any

from triton._C import libtriton
from triton._C.libtriton import ir
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource, CompilationError, make_backend
from triton.compiler.code_generator import CodeGenerator

from ascend_sim._session import cache
from ascend_sim._session.chips import Chip, find_chip
from ascend_sim._session.findings import KernelFault, Location, Unsupported
from ascend_sim._session.patches import Patches
from ascend_sim._triton.frontend import descriptor_arguments, keys, later_language, ones
from ascend_sim._triton.frontend.aliases import is_alias, uses_later_names
from ascend_sim._triton.frontend.later_versions import is_first_version
from ascend_sim._triton.frontend.native_errors import run_here, run_in_a_fork
from ascend_sim._triton.frontend.refusal import refusal
from ascend_sim._triton.frontend.source import definition
from ascend_sim._triton.installation import Installation
from ascend_sim._triton.lowered import FrontEndOutput, Lowered

# Assertions are kept, and overflow is left to the simulator's own check.
_FRONT_END_OPTIONS = {"debug": True, "sanitize_overflow": False}
# The parts of libtriton that bring more dialects, from triton-ascend 3.2.1 on.
_LATER_DIALECTS = ("buffer_ir", "ascend.ir")


def target_for(chip: Chip, installation: Installation) -> Any:
    return GPUTarget("npu", chip.name, 0) if installation.is_ascend else GPUTarget("cuda", 90, 32)


def _call_with_some(function: Callable[..., Any], **available: Any) -> Any:
    """Calls a function with those of the arguments that it takes. Triton's versions differ in that."""
    return function(**{name: available[name] for name in inspect.signature(function).parameters if name in available})


def _make_module(source: Any, backend: Any, options: Any, installation: Installation) -> tuple[Any, list[str]]:
    """Runs Triton's code generator, with source positions. Returns the module, and what it needs of later versions."""
    context = ir.context()
    # The passes' threads would be missing in a forked process.
    if hasattr(context, "disable_multithreading"):
        context.disable_multithreading()
    ir.load_dialects(context)
    for name in _LATER_DIALECTS:
        # To build an operation of a dialect that is not loaded ends the process.
        dialects = libtriton
        for part in name.split("."):
            dialects = getattr(dialects, part, None)
        if dialects and not is_alias(dialects):
            dialects.load_dialects(context)
    backend.load_dialects(context)
    helpers = dict(_call_with_some(backend.get_codegen_implementation, options=options))
    # Ascend's cube unit takes blocks of any size.
    helpers["min_dot_size"] = lambda *_: (1, 1, 1)
    needed: set[str] = set()
    helpers[later_language.NEEDED] = needed
    available = {"target": backend.target, "options": options, "codegen_fns": helpers, "context": context}
    with Patches() as patches:
        patches.environment("TRITON_DISABLE_LINE_INFO", "0")
        if is_first_version(installation):
            later_language.teach(patches, find_chip(backend.target.arch))
            source = descriptor_arguments.taken_apart(source, patches)
        module = _call_with_some(source.make_ir, module_map=backend.get_module_map(), **available)
    return module, sorted(needed)


def _make_linalg(
    source: Any, target: Any, installation: Installation, launch_options: dict[str, object], key: str
) -> str:
    """Runs Ascend's own stages as a device build would, but with source positions."""
    backend = make_backend(target)
    options = backend.parse_options(launch_options | {"compile_on_910_95": target.arch.startswith("Ascend950")})
    stages: dict[str, Callable[..., object]] = {}
    _call_with_some(backend.add_stages, stages=stages, options=options, language=None)
    metadata = {**vars(options), "hash": key, "target": target}
    with Patches() as patches:
        patches.environment("TRITON_DISABLE_LINE_INFO", "0")
        module, _ = _make_module(source, backend, options, installation)
        # 3.2.0 has a program of its own for the stage that may crash. Later versions run it in the caller's process.
        run = run_here if is_first_version(installation) else run_in_a_fork
        return run(lambda: str(stages["ttadapter"](stages["ttir"](module, metadata), metadata)))


def _make_ttir(source: Any, target: Any, installation: Installation) -> FrontEndOutput:
    """Lowers a kernel to TTIR text, and notes which of its statements were compiled."""
    backend = make_backend(target)
    statements: set[Location] = set()
    compiled: set[Location] = set()

    def note_statements(visit: Callable[..., Any], generator: Any, body: Any) -> Any:
        if not installation.owns(generator.file_name):
            body_statements = body if isinstance(body, list) else [body]
            for statement in body_statements:
                compiled.add(Location(generator.file_name, generator.begin_line + statement.lineno))
                for node in ast.walk(statement):
                    if isinstance(node, ast.stmt):
                        statements.add(Location(generator.file_name, generator.begin_line + node.lineno))
        return visit(generator, body)

    with Patches() as patches:
        patches.wrap(CodeGenerator, "visit_compound_statement", note_statements)
        module, needed = _make_module(source, backend, backend.parse_options(_FRONT_END_OPTIONS), installation)
    # An attribute that fails verification makes MLIR print its generic form, which is regular and complete.
    module.set_attr("force_generic", ir.builder(module.context).get_bool_attr(True))
    return FrontEndOutput(str(module), sorted(statements), sorted(compiled), needed)


def lower(source: Any, target: Any, installation: Installation, options: dict[str, object]) -> Lowered:
    """Lowers a specialisation, or takes it from the cache. Raises a fault or `Unsupported` if Triton refuses it."""
    # Leaving out the divisibility hints, which change no result, makes for far fewer specialisations.
    plain = ASTSource(source.fn, source.signature, source.constants)
    location = definition(source.fn.fn)

    def make_ttir() -> FrontEndOutput:
        try:
            return _make_ttir(plain, target, installation)
        except CompilationError as error:
            raise refusal(error, source, location, installation) from error

    source_key = keys.specialisation_key(source, target, installation, options)
    general, passed_ones = _more_general(source, target, installation, options) if source_key else (None, frozenset())
    if general is not None:
        output = general.output
    else:
        output = cache.get_or_compute(source_key, FrontEndOutput, make_ttir) if source_key else make_ttir()
    key = source_key or keys.output_key(output, target, installation, options)

    def make_linalg() -> str:
        """This runs the front end again, perhaps much later, and the result is kept under the same key."""
        is_same = keys.specialisation_key(source, target, installation, options) == source_key
        if not is_same or (source_key is None and make_ttir() != output):
            raise RuntimeError("what the kernel reads has changed since it was compiled")
        return _make_linalg(plain, target, installation, options, key)

    return Lowered(
        key=key,
        family=keys.family_key(source, target, installation) if source_key else key,
        name=source.name,
        location=location,
        output=output,
        installation=installation,
        options=options,
        make_linalg=make_linalg,
        uses_later_names=uses_later_names(source.fn),
        is_reusable=source_key is not None,
        general=general,
        passed_ones=passed_ones,
    )


def _more_general(
    source: Any, target: Any, installation: Installation, options: dict[str, object]
) -> tuple[Lowered | None, frozenset[str]]:
    """Lowers the kernel with some arguments that are 1 left as arguments, if that gives the same results."""
    passed = ones.harmless_ones(source) if is_first_version(installation) else frozenset()
    if passed:
        constants = {name: value for name, value in source.constants.items() if name not in passed}
        # If Triton refuses this form, it may still take the one that was asked for.
        with contextlib.suppress(KernelFault, Unsupported):
            general = lower(ASTSource(source.fn, source.signature, constants), target, installation, options)
            if not ones.may_widen(general.output.ttir):
                return general.general or general, passed | general.passed_ones
    return None, frozenset()
