"""What triton-ascend 3.2.0 refuses, a later version accepts, and `later_language` does not add.

It was read from the source of 3.2.1 and of main.
"""

import ast
import re

from ascend_sim._triton.installation import Installation

_NEWER_KEYWORDS = {
    "cumsum": "dtype",
    "device_assert": "mask",
    "dot_scaled": "fast_math",
    "flip": "x",
    "histogram": "mask",
    "make_tensor_descriptor": "padding_option",
    "ravel": "can_reorder",
    "softmax": "dim|keep_dims",
    "sort": "x",
    "sum": "dtype",
}
_REFUSALS = (
    r"unexpected type fp8|\[fp8, fp64\] is unsupported|type fp8\w+ not supported",
    r"Expected dtype \[.*'fp8e5'\] but got fp64",
    r"Expected dtype \['int32', 'uint32'\] but got u?int64",  # umulhi
    r"tf32x3 is invalid",
    r"'hf32' must be used with",
    r"chained boolean operators",
    r"unsupported AST node type: (ListComp|Starred)\b",
    r"hasattr is not defined",
    r"object has no attribute '?(reduce_or|with_element_ty)\b",
    r"'constexpr' object is not subscriptable",
    r"Callable constexpr at index",
    r"'tuple' object has no attribute 'dtype'",
    *(rf"\b{name}\(\) got an unexpected keyword argument '({words})'" for name, words in _NEWER_KEYWORDS.items()),
)


def is_first_version(installation: Installation) -> bool:
    return installation.is_ascend and installation.version.startswith("3.2.0")


def indexes_a_tuple(node: ast.AST | None, function_source: str) -> bool:
    """Says whether a node indexes a name that was given a tuple. Version 3.2 keeps only the tuple's first item."""
    if not (isinstance(node, ast.Subscript) and isinstance(node.value, ast.Name)):
        return False
    assignments = [each for each in ast.walk(ast.parse(function_source)) if isinstance(each, ast.Assign)]
    tuples = [each for each in assignments if isinstance(each.value, (ast.Tuple, ast.List))]
    return any(ast.unparse(each.targets[0]) == node.value.id for each in tuples)


def accept(installation: Installation, reason: str, node: ast.AST | None = None) -> bool:
    """Says whether a later version than this one accepts what it refused, at this node, for this reason."""
    if not (installation.is_ascend and installation.version.startswith("3.2")):
        return False
    if isinstance(node, ast.Call) and ast.unparse(node.func).endswith("dot_scaled"):
        return True  # It takes more types.
    reason = reason.replace("\\'", "'")
    return any(re.search(refusal, reason) for refusal in _REFUSALS)
