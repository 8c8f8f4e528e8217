"""Makes the huge case of a check. A kernel that takes only dense tensors shows a 32-bit offset in no other case."""

from ascend_conformance._generation.space import Space
from ascend_conformance._model.axes import Size
from ascend_conformance._model.case import Case
from ascend_conformance._model.expressions import evaluate

# Half as much again as 2**31, so that the last work of every program lies past it.
_ELEMENTS = 3 * 2**30


def huge_case(space: Space) -> Case | None:
    """Gives a case with a dense tensor of about 3 * 2**30 elements, if the domain has one."""
    batch = space.operator.details.batch
    if batch is None:
        return None
    small = space.closest_valid_case(batch.item)
    if small is None or batch.count not in small.axes:
        return None
    # The domain may ask for several items, though each of them alone is valid too.
    item = space.unrestricted.changed(small, {batch.count: 1})
    elements = evaluate(batch.elements, item.axes) if item else 0
    if item is None or not elements:
        return None
    count = space.operator.axis(batch.count)
    assert isinstance(count, Size)
    times = space.domain.nearest_size(count, _ELEMENTS // elements) or 0
    case = batch.repeated(item, times)
    return case if space.operator.is_huge(case) and case in space else None
