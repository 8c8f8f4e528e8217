"""Triton as a front end of the simulator."""

import importlib

from ascend_sim._session.patches import Patches
from ascend_sim._session.session import Session
from ascend_sim._triton.installation import find_installation, missing_triton


class TritonFrontEnd:
    """Implements `FrontEnd`. It imports Triton only when that is needed, since Triton may be missing."""

    def is_installed(self) -> bool:
        return find_installation() is not None

    def why_missing(self) -> str:
        return str(missing_triton())

    def describe(self) -> str:
        return str(find_installation())

    def preload(self) -> None:
        importlib.import_module("ascend_sim._triton.frontend.hooks")

    def install(self, session: Session, patches: Patches) -> None:
        """Gives the session a launcher, and sends Triton's launches to it."""
        from ascend_sim._triton.frontend.hooks import Hooks
        from ascend_sim._triton.launcher import Launcher

        installation = find_installation()
        assert installation is not None
        session.library_packages.add("triton")
        launcher = Launcher(session, installation)
        patches.attribute(Launcher, "active", launcher)
        Hooks(launcher).install(patches)
