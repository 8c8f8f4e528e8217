"""JUnit XML: one test case for each check."""

from xml.etree import ElementTree

from ascend_reports._escaping import printable
from ascend_reports._results import Check, Results
from ascend_reports._text import as_text, facts_of


def _element_for(check: Check) -> str | None:
    """Names the JUnit element for a check's verdict. A pass has none."""
    if check.verdict == "inconclusive" or check.is_setup_error:
        return "error"
    return {"fail": "failure", "not_run": "skipped", "known": "skipped"}.get(check.verdict)


def _name_of(check: Check) -> str:
    """Tells a check from the others of its operator. CI servers drop a test case whose name is repeated."""
    return " ".join([check.implementation, *check.only, f"[{check.where}]"])


def render_junit(results: Results) -> str:
    checks = list(results.checks)
    if results.incomplete:
        checks.append(
            Check(operator="run", implementation="all", target="all", verdict="inconclusive", reason=results.incomplete)
        )
    elements = [_element_for(check) for check in checks]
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
    for check in checks:
        _add_test_case(suite, check)
    ElementTree.indent(root)
    return ElementTree.tostring(root, encoding="unicode", xml_declaration=True) + "\n"


def _add_test_case(suite: ElementTree.Element, check: Check) -> None:
    name = printable(_name_of(check))
    case = ElementTree.SubElement(
        suite, "testcase", classname=printable(check.operator), name=name, time=f"{check.seconds:.3f}"
    )
    findings = printable("\n".join(map(as_text, check.findings)))
    output = [f"{check.cases} cases judged"]
    output += [f"{label}: {text}" for label, text in facts_of(check)]
    if element := _element_for(check):
        message = check.reason or (check.findings[0].message if check.findings else check.verdict)
        ElementTree.SubElement(case, element, type=check.verdict, message=printable(message)).text = findings
    else:
        output.append(findings)
    ElementTree.SubElement(case, "system-out").text = printable("\n".join(output))
