"""The commands that take a user from a finding back to its case."""

from pathlib import Path

from ascend_conformance._engine.events import CheckFinished, Event
from ascend_conformance._model.plan import Job, Settings
from ascend_conformance._output.case_store import case_path, script_path
from ascend_reports import Finding
from ascend_reports.internal import ReplayCommand


def add_commands(event: Event, job: Job, settings: Settings, out: Path) -> None:
    """Gives each finding its replay command and its script's path. The engine cannot: it does not know the folder."""
    check = event.check
    for finding in check.findings:
        case_file = str(case_path(out, check, finding))
        finding.replay = str(ReplayCommand(case_file, _replay_options(job, settings, finding)))
        if isinstance(event, CheckFinished) and event.script_for(finding):
            finding.script = str(script_path(out, check, finding))


def _replay_options(job: Job, settings: Settings, finding: Finding) -> list[str]:
    defaults = Settings()
    options = []
    if job.declaration:
        options += ["--operator", job.declaration]
    options += ["--impl", job.implementation, "--target", settings.target]
    if settings.soc != defaults.soc:
        options += ["--soc", settings.soc]
    if settings.timeout != defaults.timeout:
        options += ["--timeout", f"{settings.timeout:g}"]
    if finding.severity == "warning":
        options.append("--strict")
    return options
