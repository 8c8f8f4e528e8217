"""Writes the entry of the known-failure file that would mark a bug as known."""

import json
import textwrap
from collections.abc import Mapping, Sequence

from ascend_conformance._engine.failing_region import failing_region
from ascend_conformance._engine.grouping import FailureGroup
from ascend_conformance._generation.space import Space
from ascend_conformance._model.case import Case
from ascend_conformance._model.observation import Observation
from ascend_conformance._model.plan import Job
from ascend_reports.internal import printable

_LONGEST_REASON = 100


def entry_for(job: Job, space: Space, group: FailureGroup, passed: Sequence[Case]) -> str:
    """Writes the TOML that would mark a bug as a known failure, with an entry for each of its lines.

    `passed` are the cases that showed no error.
    """
    # An invalid input is made from whichever case was taken first, so its axes mean nothing.
    region = "" if group.case.invalid else " ".join(failing_region(space, group, passed))
    by_line: dict[str | None, list[Observation]] = {}
    for observation in [group.observation, *group.also]:
        by_line.setdefault(observation.source_line or group.observation.source_line, []).append(observation)
    entries = []
    for line, observations in by_line.items():
        fields: dict[str, str | list[str]] = {
            "operator": job.declaration or job.operator,
            "implementation": job.implementation,
            "kind": _one_or_list([observation.kind for observation in observations]),
            "where": region,
        }
        if line:
            fields["line"] = line
        if results := [observation.result for observation in observations if observation.result]:
            fields["result"] = _one_or_list(results)
        entries.append(write_entry(fields, observations[0].message))
    return "\n\n".join(entries)


def write_entry(keys: Mapping[str, str | list[str]], message: str) -> str:
    """Writes a `[[known]]` table. The finding's message stands in for the reason."""
    reason = textwrap.shorten(printable(message), _LONGEST_REASON, placeholder=" …")
    fields = {**keys, "reason": reason or "not given", "link": ""}
    # JSON's strings are TOML's too.
    lines = [f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in fields.items()]
    return "\n".join(["[[known]]", *lines])


def _one_or_list(names: list[str]) -> str | list[str]:
    distinct = list(dict.fromkeys(names))
    return distinct[0] if len(distinct) == 1 else distinct
