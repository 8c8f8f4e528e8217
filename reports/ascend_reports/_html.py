"""The HTML report: one file that needs no network and no JavaScript."""

import jinja2

from ascend_reports._describe import details_of, facts_of, grade_of
from ascend_reports._results import Results
from ascend_reports._text import printable

_WORST_FIRST = ["fail", "inconclusive", "not_run", "known", "pass"]


def render_html(results: Results) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("ascend_reports", "_templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    checks = sorted(results.checks, key=lambda check: _WORST_FIRST.index(check.verdict))
    page = environment.get_template("index.html").render(
        results=results, checks=checks, details_of=details_of, facts_of=facts_of, grade_of=grade_of
    )
    return printable(page)
