"""The results format, and the reports that are made from it.

This module has the format's types and the table of finding kinds. It reads, merges and writes results.
Three more modules are public: `text` describes findings and checks in words, `diff` compares two results, and
`files` writes single files of a report.
"""

from ascend_reports._kinds import KINDS, Kind, Severity, kind_named
from ascend_reports._merge import merge_by_identity
from ascend_reports._results import (
    ALL_DECLINED,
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
from ascend_reports._same_bug import Signature, is_same_bug
from ascend_reports._shards import merge_results
from ascend_reports._stored_text import Place, ReplayCommand
from ascend_reports.files import write_reports

__all__ = [
    "ALL_DECLINED",
    "KINDS",
    "OWN_PREFIX",
    "Check",
    "Comparison",
    "DtypeCounts",
    "Excerpt",
    "Finding",
    "Kind",
    "KnownEntry",
    "Place",
    "Precision",
    "ReplayCommand",
    "Results",
    "ResultsError",
    "Sample",
    "Score",
    "Severity",
    "Signature",
    "Verdict",
    "is_same_bug",
    "kind_named",
    "merge_by_identity",
    "merge_results",
    "read_results",
    "write_reports",
]
