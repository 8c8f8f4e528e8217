"""The results format, and the reports that are made from it."""

from ascend_reports._folder import write_reports
from ascend_reports._results import Check, Finding, Results, ResultsError, read_results

__all__ = ["Check", "Finding", "Results", "ResultsError", "read_results", "write_reports"]
