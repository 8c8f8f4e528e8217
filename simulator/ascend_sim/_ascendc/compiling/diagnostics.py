"""Tells a mistake in the user's source from a part of Ascend C that the simulator lacks."""

import functools
import re
from pathlib import Path

from ascend_sim._ascendc.compiling.compiler import ROOT
from ascend_sim._session.findings import Finding, KernelFault, Location, SetupError, Unsupported

_MOST_LINES = 24
_LONGEST_LINE = 500
_DIAGNOSTIC = re.compile(r"^(?P<file>\S.*?):(?P<line>\d+):\d+: (?P<level>fatal error|error|note): (?P<text>.*)$", re.M)
_MISSING_MEMBER = re.compile(r"no (?:member|type|template) named '(\w+)' in (?:namespace )?'((?:\w+::)*\w+)")
_UNKNOWN_NAME = re.compile(
    r"(?:undeclared identifier|unknown type name|no (?:member|type|template) named|unknown template name) '(\w+)'"
)
_MISSING_HEADER = re.compile(r"'(.+)' file not found")
_NO_OVERLOAD = re.compile(r"no matching (?:member )?(?:function for call to|constructor for initialization of) '(.+?)'")
# Such an error, with a note in our headers, may come from a name or an overload that the vendor's headers lack.
_CLASHES = ("redefinition", "typedef redefinition", "type alias redefinition", "call to", "reference to", "no viable")
_VENDOR_NAMESPACE = re.compile(
    r"(AscendC|ascend_sim|matmul\w*|platform_ascendc|c10_npu|at_npu|gert?|fe|optiling|ops::Op\w*(Def|Config)|Ops::Base"
    r"|op|l0op|NpuArch|acl\w+)\b"
)
_VENDOR_NAME = re.compile(
    r"(acl[A-Za-z]|ACL(NN)?_|OP_LOG|IMPL_OP|matmul(_tiling)?$|\w+_s$"
    r"|rt[A-Z]|asc_|ascend_sim_|ASCENDC?_|__\w+__$|\w*_(to|from)_(gm|ub|ubuf|cbuf|ca|cb|cc)\w*$"
    r"|(sff|bcnt|sbitset)[01]$|sflbits$"
    r"|v(conv_|cmp|sel$|copy$|ml|madd|axpy|lrelu|sh[lr]$|and$|or$|not$|transpose|reducev2|gather|bitsort|mrgsort))"
)
_VENDOR_HEADER = re.compile(
    r"(acl|aclnn|aclnnop|adv_api|basic_api|c_api|simt_api|tensor_api|lib|tiling|runtime|register|graph|exe_graph|opdev"
    r"|platform|hccl|torch_npu|third_party/acl|experiment|op_plugin|pto|utils/debug|ascendc|toolchain|aclnn_kernels|op_common|impl|log)/"
    r"|kernel_(operator|tiling|tpipe|tensor|utils|struct_|check|common|log|reg)"
    r"|(aicpu_api|securec|tikicpulib|cpu_debug_launch)\.h"
)


class CompileError(Exception):
    """The compiler refused a source. The argument is what it printed."""

    def explained(self) -> Exception:
        """Returns the exception to show: `Unsupported` for a gap of the simulator, or else a `KernelFault`."""
        output = str(self)
        errors = _errors(output)
        if not errors:
            return SetupError(f"the compiler failed:\n{_shortened(output)}")
        # Later errors mostly follow from the first.
        error, *notes = errors[0]
        location = _users_line([error, *notes])
        shown = _shortened(output[error.start() :])
        if missing := _what_is_missing(error, notes):
            return Unsupported(f"the simulator does not have {missing}", location)
        clashes = error["text"].startswith(_CLASHES) and any(_is_ours(note["file"]) for note in notes)
        if clashes or (_is_ours(error["file"]) and not error["text"].startswith("static assertion")):
            return Unsupported(f"the simulator cannot compile this use of Ascend C:\n{shown}", location)
        message = f"the source does not compile:\n{shown}"
        return KernelFault(Finding(kind="compile-error", message=message, location=location))


def _errors(output: str) -> list[list[re.Match[str]]]:
    """Returns each error, followed by its notes."""
    errors: list[list[re.Match[str]]] = []
    for diagnostic in _DIAGNOSTIC.finditer(output):
        if diagnostic["level"] != "note":
            errors.append([diagnostic])
        elif errors:
            errors[-1].append(diagnostic)
    return errors


def _is_ours(file: str) -> bool:
    return (ROOT / file).is_relative_to(ROOT)


def _users_line(diagnostics: list[re.Match[str]]) -> Location | None:
    for diagnostic in diagnostics:
        if not _is_ours(diagnostic["file"]):
            return Location(diagnostic["file"], int(diagnostic["line"]))
    return None


def _shortened(output: str) -> str:
    """Cuts long lines too, since the compiler quotes a line with its macros expanded."""
    return "\n".join(line[:_LONGEST_LINE] for line in output.splitlines()[:_MOST_LINES])


@functools.cache
def _vendor_names() -> frozenset[str]:
    """Returns the names in the reference of Ascend C. They tell a missing call from a typing mistake."""
    return frozenset(Path(__file__).with_name("api_names.txt").read_text(encoding="utf-8").split())


def _what_is_missing(error: re.Match[str], notes: list[re.Match[str]]) -> str | None:
    """Names the part of the vendor's software that an error is about, if it is about one."""
    text = error["text"]
    if (header := _MISSING_HEADER.match(text)) and _VENDOR_HEADER.match(header[1]):
        return f"the header `{header[1]}`"
    if (member := _MISSING_MEMBER.match(text)) and _VENDOR_NAMESPACE.match(member[2]):
        return f"`{member[2]}::{member[1]}`"
    if name := _UNKNOWN_NAME.search(text):
        is_of_users_type = member is not None
        if not is_of_users_type and (name[1] in _vendor_names() or _VENDOR_NAME.match(name[1])):
            return f"`{name[1]}`"
    has_our_candidate = any(_is_ours(note["file"]) and note["text"].startswith("candidate") for note in notes)
    if (call := _NO_OVERLOAD.match(text)) and has_our_candidate:
        return f"a form of `{call[1]}` that takes these arguments. Check them against the reference of Ascend C"
    return None
