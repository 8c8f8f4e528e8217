"""JUnit XML: one test case for each check, or for each of a project's own tests."""

from collections.abc import Iterator
from typing import NamedTuple
from xml.etree import ElementTree

from ascend_reports._escaping import printable
from ascend_reports._results import Check, Finding, Results
from ascend_reports._text import as_text, facts_of

# The element for each verdict of a check or outcome of a test. A pass has none.
_ELEMENTS = {
    "fail": "failure",
    "inconclusive": "error",
    "not_run": "skipped",
    "known": "skipped",
    "skipped": "skipped",
    "no_kernel": "skipped",
}


class _Case(NamedTuple):
    """One JUnit test case."""

    classname: str
    name: str
    seconds: float
    verdict: str
    element: str | None
    message: str
    findings: list[Finding]
    output: list[str]


def _case_of_check(check: Check) -> _Case:
    return _Case(
        classname=check.operator,
        # CI servers drop a test case whose name is repeated.
        name=" ".join([check.implementation, *check.only, f"[{check.where}]"]),
        seconds=check.seconds,
        verdict=check.verdict,
        element="error" if check.is_setup_error else _ELEMENTS.get(check.verdict),
        message=check.reason or (check.findings[0].message if check.findings else check.verdict),
        findings=check.findings,
        output=[f"{check.cases} cases judged", *(f"{label}: {text}" for label, text in facts_of(check))],
    )


def _cases_of_tests(check: Check) -> Iterator[_Case]:
    """Gives a case for each of a project's tests. One more is added if they alone would not show the verdict."""
    findings: dict[str, list[Finding]] = {}
    for finding in check.findings:
        for test_id in finding.tests:
            findings.setdefault(test_id, []).append(finding)
    for test in check.tests:
        file, _, name = test.id.partition("::")
        yield _Case(
            classname=file,
            name=f"{name or file} [{check.where}]",
            seconds=test.seconds,
            verdict=test.outcome,
            element=_ELEMENTS.get(test.outcome),
            message="it passed, but launched no kernel" if test.outcome == "no_kernel" else test.reason or test.outcome,
            findings=findings.get(test.id, []),
            output=[f"{test.launches} launches simulated"],
        )
    if check.verdict == "inconclusive" and all(test.outcome != "inconclusive" for test in check.tests):
        yield _case_of_check(check)


def _cases(results: Results) -> list[_Case]:
    cases: list[_Case] = []
    for check in results.checks:
        cases += _cases_of_tests(check) if check.tests else [_case_of_check(check)]
    if results.incomplete:
        run = Check(operator="run", implementation="all", target="all", verdict="inconclusive")
        run.reason = results.incomplete
        cases.append(_case_of_check(run))
    return cases


def render_junit(results: Results) -> str:
    cases = _cases(results)
    elements = [case.element for case in cases]
    root = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(
        root,
        "testsuite",
        name="ascend-conformance",
        tests=str(len(elements)),
        failures=str(elements.count("failure")),
        errors=str(elements.count("error")),
        skipped=str(elements.count("skipped")),
    )
    for case in cases:
        _add_case(suite, case)
    ElementTree.indent(root)
    return ElementTree.tostring(root, encoding="unicode", xml_declaration=True) + "\n"


def _add_case(suite: ElementTree.Element, case: _Case) -> None:
    node = ElementTree.SubElement(
        suite, "testcase", classname=printable(case.classname), name=printable(case.name), time=f"{case.seconds:.3f}"
    )
    findings = printable("\n".join(map(as_text, case.findings)))
    output = list(case.output)
    if case.element:
        ElementTree.SubElement(node, case.element, type=case.verdict, message=printable(case.message)).text = findings
    else:
        output.append(findings)
    ElementTree.SubElement(node, "system-out").text = printable("\n".join(output))
