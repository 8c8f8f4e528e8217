"""The HTML report: one file that needs no network and no JavaScript."""

import functools
import re
from collections import Counter
from collections.abc import Callable

import jinja2
from markupsafe import Markup

from ascend_reports import _figures, _text
from ascend_reports._coverage import coverage_by_file
from ascend_reports._escaping import printable
from ascend_reports._grouping import group_checks
from ascend_reports._ranking import inputs_of, ranked_findings
from ascend_reports._results import LEVELS, WORST_FIRST, WORST_OUTCOME_FIRST, Check, Results
from ascend_reports._sources import listings
from ascend_reports._stored_text import PipeRace

# A page of thousands of checks stays usable: the rest get their row, and their findings in a line each.
_MOST_IN_FULL = 300
_MOST_IN_A_FILTER = 200
_MOST_IN_THE_INDEX = 40
_MOST_DTYPES = 12
_MOST_TESTS_IN_A_TABLE = 1000
_FILTERS: dict[str, Callable[[Check], str]] = {
    "verdict": lambda check: check.verdict.replace("_", " "),
    "operator": lambda check: check.operator,
    "implementation": lambda check: check.implementation,
    "target": lambda check: check.target,
}


def _breakable(name: str) -> Markup:
    """Lets a long name or path break between its parts, so that it need not break inside a word."""
    return Markup("<wbr>").join(re.split(r"(?<=[/:.])(?=\w)", name))


@functools.cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("ascend_reports", "_templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(describe=_text, figures=_figures, levels=LEVELS, web_address=re.compile(r"https?://\S+"))
    environment.globals.update(
        coverage_by_file=coverage_by_file, outcomes=WORST_OUTCOME_FIRST, most_tests=_MOST_TESTS_IN_A_TABLE
    )
    environment.globals.update(inputs_of=inputs_of, pipe_race_in=PipeRace.parse, most_in_index=_MOST_IN_THE_INDEX)
    environment.filters["breakable"] = _breakable
    environment.filters["count_of"] = "{:,}".format
    return environment.get_template("index.html")


def _number_filter_values(checks: list[Check]) -> dict[str, dict[str, int]]:
    """Numbers the values of each filter that is worth showing. The page's CSS classes use the numbers."""
    filters = {}
    for name, value_of in _FILTERS.items():
        values = sorted({value_of(check) for check in checks})
        if 1 < len(values) <= _MOST_IN_A_FILTER:
            filters[name] = {value: number for number, value in enumerate(values)}
    return filters


def _css_classes(filters: dict[str, dict[str, int]], check: Check) -> str:
    classes = [f"{name}-{numbers[_FILTERS[name](check)]}" for name, numbers in filters.items()]
    classes.append("check")
    classes += [f"has-{dtype}" for dtype in check.dtypes if dtype.isalnum()]
    return " ".join(classes)


def render_html(results: Results) -> str:
    worst_first = sorted(results.checks, key=lambda check: (WORST_FIRST.index(check.verdict), not check.findings))
    groups = group_checks(worst_first)
    in_full = {id(check) for check in worst_first[:_MOST_IN_FULL]}
    checks = [check for group in groups for check in group.checks]
    shown = [check for check in checks if id(check) in in_full]
    index = ranked_findings(results)
    section_numbers = {id(check): number for number, check in enumerate(shown, 1)}
    finding_numbers = {id(finding): number for number, (_, finding) in enumerate(index, 1)}
    filters = _number_filter_values(checks)
    cases_by_place = Counter[str]()
    for check in checks:
        cases_by_place[_text.place_of(check)] += check.cases
    dtypes = sorted({dtype for check in checks for dtype in check.dtypes if dtype.isalnum()})
    page = _template().render(
        results=results,
        checks=checks,
        groups=groups,
        shown=shown,
        others=worst_first[_MOST_IN_FULL:],
        index=index,
        section_number=lambda check: section_numbers.get(id(check)),
        finding_number=lambda finding: finding_numbers[id(finding)],
        listings=listings(results),
        verdicts=Counter(check.verdict for check in checks),
        places=+cases_by_place,  # without those that judged nothing
        filters=filters,
        classes_of=functools.partial(_css_classes, filters),
        dtypes=dtypes[:_MOST_DTYPES],
    )
    return printable(page)
