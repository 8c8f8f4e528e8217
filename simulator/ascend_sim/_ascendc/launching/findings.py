"""Turns what the machine found into findings at the user's lines."""

import re
from collections.abc import Sequence

from ascend_sim._ascendc.launching.debug_info import demangled, lines_of_chain
from ascend_sim._ascendc.launching.machine import Chain, MachineFinding
from ascend_sim._ascendc.launching.programs import Kernel
from ascend_sim._ascendc.launching.regions import Span
from ascend_sim._session.findings import Finding, Location, Unsupported

_MOST_CALLERS = 4


class _Place:
    """Where something happened: the innermost line that is the user's, and the calls around it."""

    def __init__(self, chain: Chain, kernel: Kernel) -> None:
        lines = lines_of_chain(tuple(chain.addresses[: chain.length]))
        own = (index for index, line in enumerate(lines) if kernel.recipe.is_users_file(line.file))
        position = next(own, 0)
        self.location = lines[position] if lines else kernel.location
        self._in_libraries = lines[:position]
        self._callers = lines[position + 1 :][:_MOST_CALLERS]

    def chain_of_calls(self) -> str:
        """Returns sentences that give the other lines of the chain, or nothing if there are none."""
        text = ""
        if self._in_libraries:
            text += f" It happens in a library, through {_listed(self._in_libraries[::-1], ', then ')}."
        if self._callers:
            text += f" This line is called from {_listed(self._callers, ', from ')}."
        return text


def _listed(lines: Sequence[Location], separator: str) -> str:
    return separator.join(map(str, lines))


def translate(found: MachineFinding, kernel: Kernel, spans: Sequence[Span]) -> Finding:
    """Returns the finding for one of the machine's. Raises `Unsupported` if that is about a gap of the simulator."""
    places = [_Place(chain, kernel) for chain in found.chains[: found.chain_count]]
    kind = found.kind.decode()
    message = found.message.decode(errors="replace")
    location = places[0].location if places else kernel.location
    if kind == "unsupported":
        raise Unsupported(f"the simulator does not have `{demangled(message)}`", location)

    def line_of_chain(mention: re.Match[str]) -> str:
        return str(places[int(mention[1])].location) if int(mention[1]) < len(places) else mention[0]

    message = re.sub(r"\{(\d+)\}", line_of_chain, message).rstrip(".") + "."
    if found.core:
        message = f"on {found.core.decode()}: {message}"
    span = spans[found.region] if found.region >= 0 else None
    return Finding(
        kind=kind,
        message=message + (places[0].chain_of_calls() if places else ""),
        location=location,
        other_location=places[1].location if len(places) > 1 else None,
        program=(found.block, 0, 0),
        argument=span.name if span else None,
        index=span.index_at(found.offset - (found.offset >> 63 << 64)) if span else None,
    )
