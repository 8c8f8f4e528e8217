"""The folder of reports of a pytest session, which its fixture and its recorder share."""

import os
from pathlib import Path

from ascend_conformance._output.folder import FolderBusy, ReportFolder

_folders: dict[str, ReportFolder] = {}


def session_folder(out: Path) -> ReportFolder:
    """Claims `out`, once. If another run has it, the session gets a subfolder, since its tests should still run."""
    key = os.path.realpath(out)
    if key not in _folders:
        folder = ReportFolder(Path(os.path.abspath(out)))
        try:
            folder.claim()
        except FolderBusy:
            folder = ReportFolder(folder.path / f"pytest-{os.getpid()}")
            folder.claim()
        _folders[key] = folder
        folder.callback(_folders.pop, key)
    return _folders[key]
