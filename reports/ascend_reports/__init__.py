"""The results format, and the reports that are made from it.

This module has the format's types, and reads, merges and writes results. Three more modules are public: `text`
describes findings and checks in words, `diff` compares two results, and `files` writes single files of a report.
"""

from ascend_reports._merge import merge_by_identity, merge_results
from ascend_reports._results import (
    OWN_PREFIX,
    Check,
    Comparison,
    DtypeCounts,
    Excerpt,
    Finding,
    KnownEntry,
    Precision,
    Results,
    ResultsError,
    Sample,
    Score,
    Verdict,
    read_results,
)
from ascend_reports.files import write_reports

__all__ = [
    "OWN_PREFIX",
    "Check",
    "Comparison",
    "DtypeCounts",
    "Excerpt",
    "Finding",
    "KnownEntry",
    "Precision",
    "Results",
    "ResultsError",
    "Sample",
    "Score",
    "Verdict",
    "merge_by_identity",
    "merge_results",
    "read_results",
    "write_reports",
]
