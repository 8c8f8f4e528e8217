"""The `init` command without an operator. It proposes the tables that name a project's Ascend C code."""

from pathlib import Path

from ascend_conformance._cli import terminal
from ascend_conformance._environment import nearest_project_file
from ascend_conformance._errors import UsageError
from ascend_conformance._options import NOT_JUDGED, PASSED
from ascend_sim import SetupError
from ascend_sim.internal import find_chip, propose_tables

_NOTHING_FOUND = (
    "No Ascend C code was found in a CMakeLists.txt, a setup.py or a folder with op_host and op_kernel. "
    "Triton kernels need no table. To find the domain of one, run `init OPERATOR --impl FILE.py:NAME`."
)


def propose_command(soc: str) -> int:
    """Prints the tables for the working folder's project, and gives the exit code. It writes no file."""
    folder = Path.cwd()
    project_file = nearest_project_file(folder) or folder / "pyproject.toml"
    try:
        proposal = propose_tables(folder, project_file, find_chip(soc).name)
    except (SetupError, ValueError, OSError) as error:
        raise UsageError(str(error)) from None
    for table in proposal.tables:
        terminal.print_stdout(f"\n{table}")
    if proposal.notes:
        terminal.print_stderr("\nCheck these by hand:")
    for note in proposal.notes:
        terminal.print_stderr(f"- {note}")
    if proposal.already_named:
        terminal.print_stderr(f"{project_file} already has a table for {', '.join(proposal.already_named)}.")
    if proposal.tables:
        terminal.print_stderr(f"Add the tables to {project_file}. No file was changed.")
    elif not proposal.already_named:
        terminal.print_stderr(_NOTHING_FOUND)
        return NOT_JUDGED
    return PASSED
