"""What `ascend_conformance` needs of this package.

The two are released together, so these names may change at any time.
"""

from ascend_reports._coverage import coverage_by_file
from ascend_reports._diff import compare, conclusion, render_changes
from ascend_reports._escaping import printable
from ascend_reports._files import as_json, replace_file, write_pages
from ascend_reports._kinds import KINDS, Kind, kind_named
from ascend_reports._merge import merge_by_identity
from ascend_reports._phrases import ALL_DECLINED, NOT_RETURNED, OTHER_OPTIONS
from ascend_reports._ranking import inputs_of, rank_of, ranked_findings
from ascend_reports._results import OWN_PREFIX, WORST_OUTCOME_FIRST, InputClass, PassingDomain
from ascend_reports._same_bug import Signature, is_same_bug
from ascend_reports._shards import merge_results
from ascend_reports._sources import kernel_lines
from ascend_reports._stored_text import Place, ReplayCommand
from ascend_reports._text import (
    as_text,
    count_tests,
    details_of,
    facts_of,
    fate_of,
    launch_remark,
    name_of,
    passing_remark,
    ran_on,
)

__all__ = [
    "ALL_DECLINED",
    "KINDS",
    "NOT_RETURNED",
    "OTHER_OPTIONS",
    "OWN_PREFIX",
    "WORST_OUTCOME_FIRST",
    "InputClass",
    "Kind",
    "PassingDomain",
    "Place",
    "ReplayCommand",
    "Signature",
    "as_json",
    "as_text",
    "compare",
    "conclusion",
    "count_tests",
    "coverage_by_file",
    "details_of",
    "facts_of",
    "fate_of",
    "inputs_of",
    "is_same_bug",
    "kernel_lines",
    "kind_named",
    "launch_remark",
    "merge_by_identity",
    "merge_results",
    "name_of",
    "passing_remark",
    "printable",
    "ran_on",
    "rank_of",
    "ranked_findings",
    "render_changes",
    "replace_file",
    "write_pages",
]
