"""The commands that take a user from a finding back to its case."""

import shlex
from pathlib import Path

from ascend_conformance._engine.updates import CheckUpdate
from ascend_conformance._model.plan import Job, Settings
from ascend_conformance._output.case_store import case_path, script_path


def add_commands(account: CheckUpdate, job: Job, settings: Settings, out: Path) -> None:
    usual = Settings()
    flags = ["--operator", job.declaration] if job.declaration else []
    flags += ["--impl", job.implementation, "--target", settings.target]
    flags += ["--soc", settings.soc] * (settings.soc != usual.soc)
    flags += ["--timeout", f"{settings.timeout:g}"] * (settings.timeout != usual.timeout)
    for finding, script in account.with_scripts():
        strict = ["--strict"] * (finding.severity == "warning")
        path = case_path(out, account.check, finding)
        finding.replay = shlex.join(["ascend-conformance", "replay", str(path), *flags, *strict])
        finding.script = str(script_path(out, account.check, finding)) if script else None
