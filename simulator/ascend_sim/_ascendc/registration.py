"""Ascend C as a front end of the simulator."""

from ascend_sim._ascendc.compiling.compiler import MISSING_COMPILER, find_compiler
from ascend_sim._ascendc.hosting.declared import DeclaredCode
from ascend_sim._session.patches import Patches
from ascend_sim._session.session import Session


class AscendCFrontEnd:
    """Implements `FrontEnd`. A launch finds the active session by itself, so only imports are diverted."""

    def is_installed(self) -> bool:
        return find_compiler() is not None

    def why_missing(self) -> str:
        return MISSING_COMPILER

    def describe(self) -> str:
        compiler = find_compiler()
        assert compiler is not None
        return f"Ascend C with {compiler.description}"

    def preload(self) -> None:
        pass

    def install(self, session: Session, patches: Patches) -> None:
        DeclaredCode(session).install(patches)
