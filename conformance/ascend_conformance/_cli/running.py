"""The `run` command."""

from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from ascend_conformance._cli import stages, terminal
from ascend_conformance._errors import UsageError
from ascend_conformance._model.plan import Plan, in_parts
from ascend_conformance._output.folder import ReportFolder
from ascend_conformance._output.recorder import Recorder
from ascend_conformance._planning import with_kept


def run_command(
    workers: int | None, gateways: Sequence[str], shard: stages.Shard, folder: ReportFolder, **options: Any
) -> int:
    settings, jobs, named = stages.prepare(options)
    jobs = with_kept(jobs, folder.path, terminal.say)
    parts = [
        replace(part, kept=[] if part.part else part.kept) for job in jobs for part in in_parts(job, settings.cases)
    ]
    if shard:
        if shard[0] > len(parts):
            raise UsageError(
                f"shard {shard[0]}/{shard[1]} is empty, since the run has only {len(parts)} parts to share"
            )
        parts = parts[shard[0] - 1 :: shard[1]]
        named &= {name for part in parts for name in (part.operator, part.implementation)}
    chosen = stages.choose_workers(settings, workers, gateways, len(parts))
    recorder = Recorder(folder, stages.shown_settings(settings, jobs, shard), named, warn=terminal.say)
    stages.execute(Plan(settings, parts), chosen, recorder)
    return stages.conclude(recorder, recorder.checks, None)
