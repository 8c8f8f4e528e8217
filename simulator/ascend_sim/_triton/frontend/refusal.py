"""Tells a kernel that the front end rightly refuses from one that this version of it cannot judge."""

import re
from typing import Any

from triton.compiler import CompilationError
from triton.compiler.code_generator import CodeGenerator
from triton.compiler.errors import CompileTimeAssertionFailure

from ascend_sim._session.findings import Finding, KernelFault, Location, Unsupported
from ascend_sim._session.launching import causes
from ascend_sim._triton.frontend import later_versions
from ascend_sim._triton.frontend.aliases import uses_later_names
from ascend_sim._triton.frontend.descriptor_arguments import descriptors_in
from ascend_sim._triton.installation import Installation


class _Refused(KernelFault, CompilationError):  # type: ignore[misc]
    """Code that expects Triton's own error catches this too."""

    def __init__(self, finding: Finding) -> None:
        Exception.__init__(self, finding)
        self.finding = finding
        self.message = str(finding)
        self.error_message = finding.message
        self.src = self.node = None

    def __reduce__(self) -> Any:
        return KernelFault, (self.finding,)


def refused_by_this_version(installation: Installation, reason: str, location: Location) -> Unsupported:
    message = f"{installation} refuses this, but later versions do not: {reason}"
    if re.search(r"type (is )?fp8", reason):
        message += " Only the Ascend 950 has fp8. To run this kernel, simulate one, such as Ascend950PR_9589."
    return Unsupported(message, location)


def refusal(error: CompilationError, specialisation: Any, location: Location, installation: Installation) -> Exception:
    """Finds the innermost line of the user's code that the front end refused, and decides whose fault that is."""
    reason = ""
    refused_node = None
    source = ""
    for cause in causes(error):
        traceback = cause.__traceback__
        while traceback is not None:
            generator = traceback.tb_frame.f_locals.get("self")
            node = traceback.tb_frame.f_locals.get("node")
            if isinstance(generator, CodeGenerator) and hasattr(node, "lineno"):
                if not installation.owns(generator.file_name):
                    location = Location(generator.file_name, generator.begin_line + getattr(node, "lineno", 0))
                    refused_node = node
                    source = generator.jit_fn.src
            traceback = traceback.tb_next
        if isinstance(cause, Unsupported):
            return Unsupported(cause.reason, location)
        if isinstance(cause, CompilationError):
            reason = getattr(cause, "error_message", None) or reason
        else:
            reason = repr(cause)
    if not installation.is_ascend:
        return Unsupported(f"upstream Triton refuses this kernel, which says nothing of Ascend's: {reason}", location)
    is_assertion = isinstance(error, CompileTimeAssertionFailure)
    if later_versions.accept(installation, reason, refused_node) and not is_assertion:
        return refused_by_this_version(installation, reason, location)
    if later_versions.is_first_version(installation) and later_versions.indexes_a_tuple(refused_node, source):
        return refused_by_this_version(installation, "a variable that holds a tuple", location)
    if descriptors_in(specialisation.signature) and not is_assertion:
        message = (
            f"{installation} refuses this kernel, which takes a descriptor made on the host. The simulator has its "
            f"load, store and attributes, but cannot pass it to a function or choose it at run time: {reason}"
        )
        return Unsupported(message, location)
    if uses_later_names(specialisation.fn) and not is_assertion:
        return Unsupported(
            f"{installation} refuses this kernel, which is written for a later version: {reason}", location
        )
    if re.search(r"module '?triton[\w.]*'? has no attribute", reason):
        return Unsupported(f"{installation} lacks a name that later versions may have: {reason}", location)
    return _Refused(Finding(kind="compile-error", message=f"{installation} refuses this: {reason}", location=location))
