"""What the simulator asks of a front end, which is the part that runs the kernels of one language."""

from typing import Protocol

from ascend_sim._session.patches import Patches
from ascend_sim._session.session import Session


class FrontEnd(Protocol):
    """Diverts the launches of one kernel language to a session. `ascend_sim._simulation` lists the front ends.

    A front end surrounds each launch with `Session.launching`. It raises `KernelFault` for a fault and `Unsupported`
    for what it cannot run. It reports all else through `Session.warn`, `Session.goes_past` and `Session.record`.
    """

    def is_installed(self) -> bool:
        """Says whether the language's tools are present. Raises `SetupError` if they are broken."""

    def why_missing(self) -> str:
        """Says what is missing and how to install it. It is asked only if the front end is not installed."""

    def describe(self) -> str:
        """Gives the name and version of the installed tools."""

    def preload(self) -> None:
        """Imports whatever is slow to import."""

    def install(self, session: Session, patches: Patches) -> None:
        """Diverts launches to the session, until the patches are undone."""
