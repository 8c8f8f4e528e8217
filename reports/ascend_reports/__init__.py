"""The results format, and the reports that are made from it."""

from ascend_reports._files import write_reports
from ascend_reports._kinds import Severity
from ascend_reports._results import (
    Check,
    Comparison,
    DtypeCounts,
    Excerpt,
    Finding,
    KnownEntry,
    Outcome,
    Precision,
    ProjectTest,
    Results,
    ResultsError,
    Sample,
    Score,
    Verdict,
    read_results,
)

__all__ = [
    "Check",
    "Comparison",
    "DtypeCounts",
    "Excerpt",
    "Finding",
    "KnownEntry",
    "Outcome",
    "Precision",
    "ProjectTest",
    "Results",
    "ResultsError",
    "Sample",
    "Score",
    "Severity",
    "Verdict",
    "read_results",
    "write_reports",
]
