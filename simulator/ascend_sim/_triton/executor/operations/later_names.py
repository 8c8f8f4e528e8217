"""The names that triton-ascend gives its own operations from 3.2.1 on."""

from ascend_sim._session.findings import Unsupported
from ascend_sim._triton.executor.operations import control, indexed_memory, reductions, shapes  # noqa: F401
from ascend_sim._triton.executor.table import TRANSLATIONS, translates
from ascend_sim._triton.executor.translator import Translator
from ascend_sim._triton.executor.values import AnyValue
from ascend_sim._triton.ir.nodes import Operation

# These kept their operands and attributes. `index_put` and `gather_out_to_ub` did not, so they stay unsupported.
for _name in ("annotation", "custom", "flip", "index_select_simd", "sort"):
    TRANSLATIONS[f"ascend.{_name}"] = TRANSLATIONS[f"tt.{_name}"]


@translates("annotation.mark")
def _mark(translator: Translator, operation: Operation, *operands: AnyValue) -> None:
    """A hint to the compiler. The cast that an `overflow_mode` marks reads that for itself."""
    if len(operands) > 1:
        raise Unsupported("the simulator cannot bind a value to a buffer")
    if operation.attributes.get("saturate_src_unsigned") or operation.attributes.get("saturate_dst_unsigned"):
        raise Unsupported("the simulator lacks the Ascend 950's saturating cast of unsigned integers")
