"""Labels the lanes that cannot be relied on, and reports them where they are used."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from ascend_sim import _core
from ascend_sim._core import Doubt
from ascend_sim._session.findings import Finding, Location
from ascend_sim._triton.executor.reporter import Reporter
from ascend_sim._triton.executor.tensors import Tensors
from ascend_sim._triton.executor.translator import Access
from ascend_sim._triton.executor.undefined import AS_LOADED, DEFINED, Labels, Origin, Origins, Rank, rank_of
from ascend_sim._triton.executor.values import Array

# The ticket that tells the memory core of a lane that is only a copy of never-written memory.
_COPY = -1

# The kind, rank and description of each doubt of the memory core.
_DOUBTS = {
    Doubt.unwritten: ("undefined-value", Rank.UNWRITTEN, "never-written memory, such as {}"),
    Doubt.computed: ("undefined-value", Rank.UNWRITTEN, "never-written memory, by way of a value stored in {}"),
    Doubt.raced: ("race", Rank.UNDEFINED, "racing writes to {}, which `mark_unread` says that nobody reads"),
    Doubt.unordered: (
        "race",
        Rank.UNORDERED,
        "the result of this atomic on {} depends on which programs ran first, and programs run in any order",
    ),
}


class Uses:
    """Holds the labels of one launch, and decides which uses of labelled lanes are findings."""

    def __init__(self, reporter: Reporter, memory: _core.Memory, tensors: Tensors, accesses: Sequence[Access]) -> None:
        self.labels: Labels = {}  # of the running program
        # By site: the known error that made the launch go on with undefined lanes.
        self.known_outside: dict[int, Finding] = {}
        # The first store that copied never-written memory. It is an error only if the host relies on the copy.
        self.first_copy: Finding | None = None
        self._reporter = reporter
        self._memory = memory
        self._tensors = tensors
        self._accesses = accesses
        self._origins = Origins()
        # Each is an error if its value is still in memory when the launch ends. Its ticket is its position, from 1.
        self._deferred: list[Finding] = []

    def mark(self, name: str, lanes: Any, origin: Origin) -> None:
        if origin.rank in (Rank.UNORDERED, Rank.SUSPECT) and self._reporter.has_passed(origin.kind, origin.location):
            return
        self._origins.mark(self.labels, name, lanes, origin)

    def read_doubtful(self, doubt: Doubt, site: int, lanes: Array, pointer: int) -> None:
        """Labels the lanes of a load or an atomic that the memory core has doubts about."""
        access = self._accesses[site]
        assert access.result is not None
        if doubt == Doubt.outside:
            known = self.known_outside[site]
            self.mark(access.result, lanes, Origin(known.kind, Rank.KNOWN, "", known.location, known=known))
            return
        place = self._tensors.describe(pointer)
        kind, rank, description = _DOUBTS[doubt]
        address = access.address if doubt == Doubt.unwritten else None
        origin = Origin(
            kind, rank, description.format(place.text), access.location, place.argument, place.index, address
        )
        self.mark(access.result, lanes, origin)
        if access.accumulates and doubt != Doubt.unordered:
            self._report(self._origins.label(origin), "a result", access.location)

    def require_defined(self, names: Sequence[str], live: Any, use: str, location: Location | None) -> None:
        self._require(self._merged(names, live), use, location)

    def check_access(self, site: int, live: Any) -> None:
        """Checks the mask, address and values of an access. It runs only while some variable has labels."""
        access = self._accesses[site]
        mask = self._merged([access.mask] if access.mask else [], True)
        address = self._merged([name for name, _ in access.address], live)
        passed_on = DEFINED
        for labels, use in ((mask, "a mask"), (address, "an address")):
            if not access.written and rank_of(labels.max()) == Rank.SUSPECT:
                # A load does no harm by itself, so what matters is whether its lanes are used.
                passed_on = np.maximum(passed_on, labels)
            else:
                self._require(labels, use, access.location)
        if access.result is None:
            self._check_store(access, self._merged(access.written, live))
            return
        self.require_defined(access.written, live, "a result", access.location)
        if access.fill in self.labels:
            passed_on = np.maximum(passed_on, np.where(live, DEFINED, self.labels[access.fill]))
        if passed_on.any():
            self.labels[access.result] = passed_on
        else:
            self.labels.pop(access.result, None)

    def finish(self) -> None:
        """Reports a value that was computed from never-written memory, and is still in memory."""
        if self._deferred and (ticket := self._memory.first_ticket_left()):
            self._reporter.stop(self._deferred[ticket - 1])

    def _merged(self, names: Sequence[str], live: Any) -> Array:
        labels = [self.labels[name] for name in names if name in self.labels]
        if not labels:
            return DEFINED
        return np.asarray(np.where(live, functools.reduce(np.maximum, labels), DEFINED), np.int32)

    def _require(self, labels: Array, use: str, location: Location | None) -> None:
        label = int(labels.max())
        # Sums of what atomics return can be the same in every order, so only a plain store is sure to keep the order.
        if label and rank_of(label) != Rank.UNORDERED:
            self._report(label, use, location)

    def _check_store(self, access: Access, labels: Array) -> None:
        """What comes from never-written memory is stored as never written. Any other label is reported now."""
        if not labels.any():
            return
        tickets = np.zeros(labels.shape, np.int32)
        for label in reversed(np.unique(labels[labels != 0]).tolist()):
            if rank_of(label) == Rank.UNWRITTEN:
                tickets[labels == label] = self._ticket_for(label, access)
            else:
                self._report(label, "a result", access.location)
        if tickets.any():
            self._memory.set_tickets(tickets)

    def _ticket_for(self, label: int, access: Access) -> int:
        """Returns what the memory core stores with a never-written lane: a mark of a copy, or a finding's number."""
        origin = self._origins[label]
        if not label & AS_LOADED:
            self._deferred.append(self._finding(origin, "a result", access.location))
            return len(self._deferred)
        # Putting lanes back where they came from, as in a masked update of a block, copies nothing.
        if self.first_copy is None and origin.address != access.address:
            self.first_copy = self._finding(origin, "a result", access.location)
        return _COPY

    def _report(self, label: int, use: str, location: Location | None) -> None:
        """Reports a use of a labelled lane. The launch cannot go on from an undefined one."""
        origin = self._origins[label]
        if origin.known is not None:
            self._reporter.stop(origin.known)
        if origin.rank > Rank.SUSPECT:
            self._reporter.stop(self._finding(origin, use, location))
        if not self._reporter.has_passed(origin.kind, origin.location):
            self._reporter.report(self._finding(origin, use, location))

    def _finding(self, origin: Origin, use: str, location: Location | None) -> Finding:
        """Makes the finding. An undefined value is reported where it is used, and anything else where it arises."""
        program = self._reporter.program
        details: dict[str, Any] = {"argument": origin.argument, "index": origin.index}
        if origin.rank > Rank.SUSPECT:
            source = f"it comes from {origin.description}, at {origin.location}"
            message = f"in program {program}, an undefined value reaches {use}: {source}"
            return self._reporter.finding(origin.kind, message, location, other_location=origin.location, **details)
        if origin.rank == Rank.HAZARD:
            details["severity"] = "warning"
            message = f"{origin.description} reaches {use} at {location}, in program {program}"
        else:
            message = f"{origin.description}. That reaches {use} at {location}, in program {program}"
        return self._reporter.finding(origin.kind, message, origin.location, other_location=location, **details)
