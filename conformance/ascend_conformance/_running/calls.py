"""One call of an implementation, and what it came to before its results are compared."""

import re
import traceback
from dataclasses import dataclass, field

from ascend_conformance._model.case import Arguments
from ascend_conformance._running.results import CaseResult
from ascend_conformance._running.simulated import Simulated
from ascend_conformance._running.targets import Target
from ascend_conformance._running.tracebacks import (
    describe_error,
    is_lack_of_memory,
    message_of,
    observation_of,
    users_location,
)
from ascend_kernels.aclnn import Unavailable
from ascend_sim import SetupError, Unsupported

# torch raises NotImplementedError for these, but the implementation did not mean to decline.
_TORCH_LACKS = re.compile(r"not implemented for '|Could not run '")
_ABOUT_THE_CPU = re.compile(r"cpu|\bhost\b", re.IGNORECASE)


@dataclass
class Call:
    """What went into a call, and how it ended."""

    arguments: Arguments = field(default_factory=dict)  # as the implementation got them
    returned: object = None
    error: BaseException | None = None
    broke_the_device: bool = False


def result_of(call: Call, target: Target) -> tuple[CaseResult, bool]:
    """Gives what the target saw and how the call ended, and says whether it has results to compare."""
    result = CaseResult(needs_restart=call.broke_the_device, broke_the_device=call.broke_the_device)
    result.observations = target.observations()
    result.launches = target.launches
    result.not_checked = target.notes()
    if target.was_stopped():
        return result, False
    if reason := why_inconclusive(call, target):
        result.status = "inconclusive"
        result.reason = reason
    elif isinstance(call.error, Unavailable):
        result.status = "not_runnable"
        result.reason = message_of(call.error)
    elif isinstance(call.error, NotImplementedError):
        result.status = "declined"
        result.reason = message_of(call.error) or "NotImplementedError"
    elif call.error is not None:
        result.observations.append(observation_of(call.error))
    else:
        result.observations += target.swallowed_errors()
        return result, True
    return result, False


def wants_cpu_tensors(call: Call, target: Target) -> bool:
    """Says whether a simulated call was refused before any launch, by a message or an assertion about the CPU."""
    error = call.error
    if not isinstance(target, Simulated) or not isinstance(error, Exception) or isinstance(error, Unsupported):
        return False
    if target.observations() or target.launches:
        return False
    asserted = traceback.extract_tb(error.__traceback__)[-1].line if isinstance(error, AssertionError) else ""
    return bool(_ABOUT_THE_CPU.search(f"{message_of(error)} {asserted}"))


def why_inconclusive(call: Call, target: Target) -> str | None:
    """Gives a reason if the call met a limit of the simulator, of torch or of this machine."""
    if reason := target.inconclusive():
        return reason
    error = call.error
    if error is None:
        return None
    if isinstance(error, (Unsupported, SetupError)):
        return str(error)
    is_from_torch = isinstance(error, NotImplementedError) and _TORCH_LACKS.search(str(error))
    if is_from_torch and not observation_of(error).is_refusal:
        return (
            f"torch raised {describe_error(error)} at {users_location(error)}. That may be a mistake in a dtype. "
            "To decline such cases, raise NotImplementedError yourself or use --only"
        )
    if is_lack_of_memory(error):
        return f"there was too little memory for a case ({describe_error(error)})"
    return None
