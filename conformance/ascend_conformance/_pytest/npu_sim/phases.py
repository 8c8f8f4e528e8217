"""What each phase of a test came to. It is plain data, since xdist carries it from a worker to the controller."""

import msgspec

from ascend_conformance._model.observation import Observation
from ascend_conformance._model.plan import KnownFailureEntry
from ascend_reports import Outcome
from ascend_sim.internal import Coverage

# Stands for a node id where no test or test file is running.
OUTSIDE_ANY_TEST = "outside any test"


class Sighting(msgspec.Struct, kw_only=True):
    """One thing that was wrong in a test."""

    observation: Observation
    fails: bool  # it fails the test, unless it is excused
    entries: list[KnownFailureEntry] = []  # that excuse it
    is_expected: bool = False  # by an xfail mark
    is_tests_own: bool = False  # the test raised it, and the simulator did not

    @property
    def is_fault(self) -> bool:
        return self.fails and not self.entries and not self.is_expected


class Phase(msgspec.Struct, kw_only=True):
    """The setup, call or teardown of a test, or the import of a test file."""

    node_id: str
    outcome: Outcome | None = None  # None if this phase decides nothing, as with a setup that went well
    reason: str | None = None
    stopped_by: str | None = None  # the place of the known failure that kept the test from going on
    ends_process: bool = False  # the test could not be stopped in any other way
    sightings: list[Sighting] = []
    launches: int = 0
    seconds: float = 0.0
    coverage: Coverage = msgspec.field(default_factory=Coverage)
    not_checked: set[str] = set()


def encode_phases(phases: list[Phase]) -> bytes:
    return msgspec.msgpack.encode(phases, enc_hook=int)  # An index may be a numpy integer.


def decode_phases(encoded: bytes) -> list[Phase]:
    return msgspec.msgpack.decode(encoded, type=list[Phase])
