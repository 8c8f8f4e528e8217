"""Changes code that the vendor's compiler accepts and a new clang refuses. Only a refusal sets off a change."""

import re

_MISSING_MEMBER = re.compile(r"error: no member named '(\w+)' in '\w+<")
_UNTYPED_POINTER = re.compile(r"call to '(\w+)'\n(?:.*\n){0,4}?.*cannot convert argument of incomplete type 'void \*'")
# Older catlass matches a pack of T with one of size_t. The vendor's clang allows it, but a new one finds it ambiguous.
_MISTYPED_PACK = re.compile(r"size_t(?=\.\.\. Ns>\s*struct MakeIntegerSequenceImpl<IntegerSequence<T, Ns\.\.\.>)")
_CALL_WITH_CASTS = (
    "[]<class... Parameters>(void (*kernel)(Parameters...), auto... arguments)"
    " { kernel(static_cast<Parameters>(arguments)...); }"
)


def adapted(text: str, compiler_output: str) -> str:
    """Gives a rewritten source with the changes that its errors call for. No line moves."""
    # An unused template may name a member that is not there. The type of a sum is looked into only when it is used.
    for member in _MISSING_MEMBER.findall(compiler_output):
        text = re.sub(rf"\bthis->{member}\b", f"(this + 0)->{member}", text)
    # A launch may pass a `void*` for any pointer.
    for kernel in _UNTYPED_POINTER.findall(compiler_output):
        launch = rf"\b{kernel} *\((?=[^;]*\), ::ascend_sim::entry::fire\()"
        text = re.sub(launch, f"{_CALL_WITH_CASTS}({kernel}, ", text)
    if "MakeIntegerSequenceImpl" in compiler_output:
        text = _MISTYPED_PACK.sub("T", text)
    return text
