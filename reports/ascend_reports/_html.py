"""The HTML report: one file that needs no network and no JavaScript."""

import functools
import re
from collections import Counter
from collections.abc import Callable

import jinja2

from ascend_reports import _figures, text
from ascend_reports._escaping import printable
from ascend_reports._results import LEVELS, WORST_FIRST, Check, Results

# A page of thousands of checks stays usable: the rest get their row, and their findings in a line each.
_MOST_IN_FULL = 300
_MOST_IN_A_FILTER = 200
_FILTERS: dict[str, Callable[[Check], str]] = {
    "verdict": lambda check: check.verdict.replace("_", " "),
    "operator": lambda check: check.operator,
    "implementation": lambda check: check.implementation,
    "target": lambda check: check.target,
}


@functools.cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("ascend_reports", "_templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(describe=text, figures=_figures, levels=LEVELS, web_address=re.compile(r"https?://\S+"))
    environment.filters["count_of"] = "{:,}".format
    return environment.get_template("index.html")


def render_html(results: Results) -> str:
    checks = sorted(results.checks, key=lambda check: (WORST_FIRST.index(check.verdict), not check.findings))
    values = {name: sorted({value_of(check) for check in checks}) for name, value_of in _FILTERS.items()}
    numbered = {
        name: {value: number for number, value in enumerate(found)}
        for name, found in values.items()
        if 1 < len(found) <= _MOST_IN_A_FILTER
    }
    places = Counter[str]()
    for check in checks:
        places[check.where] += check.cases
    page = _template().render(
        results=results,
        checks=checks,
        most_in_full=_MOST_IN_FULL,
        verdicts=Counter(check.verdict for check in checks),
        places=+places,
        filters=numbered,
        classes_of=lambda check: " ".join(
            [*(f"{name}-{numbers[_FILTERS[name](check)]}" for name, numbers in numbered.items()), "check"]
            + [f"has-{dtype}" for dtype in check.dtypes if dtype.isalnum()]
        ),
        dtypes=[dtype for dtype in sorted({d for check in checks for d in check.dtypes}) if dtype.isalnum()][:12],
    )
    return printable(page)
