"""The report in headless Chromium, with JavaScript off and no network."""

import shutil

import pytest
from playwright.sync_api import Error, expect, sync_playwright

from ascend_reports import Comparison, DtypeCounts, Results, Sample, write_reports

REPLAY = "ascend-conformance replay cases/a.json --impl a.py:f"


@pytest.fixture(scope="module")
def browser():
    path = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    with sync_playwright() as playwright:
        try:
            yield playwright.chromium.launch(executable_path=path)
        except Error as error:
            if path:
                raise
            pytest.skip(f"needs chromium on PATH, or `playwright install chromium`: {error.message[:60]}")


@pytest.fixture
def results(check, finding):
    edge = Comparison(
        result="out", shape=[2, 96], axes=(0, 1), spans=[(0, 1), (64, 95)], cells=["0" * 64 + "4" * 32] * 2
    )
    edge.samples = [Sample((0, 64), "1.5", "7.25", "± 0.1", True)]
    counts = {"float16": DtypeCounts(cases=9, failing=4), "float32": DtypeCounts(cases=7)}
    passing = {"operator": "softmax_lse", "cases": 5, "dtypes": {"float32": DtypeCounts(cases=5)}}
    return Results(
        checks=[
            check(**passing, bound_shares=[3, 2] + [0] * 9, reached={"N": {"0": 1, "1": 0}}),
            check("fail", cases=16, dtypes=counts, findings=[finding(line=7, replay=REPLAY, comparisons=[edge])]),
            check("not_run", operator="mhc_pre", target="npu", reason="no usable npu device"),
        ]
    )


@pytest.fixture
def show(browser, tmp_path):
    def open_page(results, **options):
        page, requests = browser.new_page(**{"java_script_enabled": False, "offline": True} | options), []
        page.on("request", lambda request: requests.append(request.url))
        page.goto(address := write_reports(results, tmp_path).as_uri())
        assert requests == [address]
        return page

    return open_page


def test_the_top_says_what_ran_and_what_did_not(show, results):
    page = show(results)
    assert page.inner_text("h1") == "ascend-conformance: fail"
    assert "mhc_pre: no usable npu device" in page.inner_text("dl")
    assert page.locator(".matrix tbody tr").first.inner_text().split("\t")[-2:] == ["✗ 4 of 9", "✓ 7"]


@pytest.mark.parametrize(
    ("name", "value", "operators"),
    [
        ("verdict", "pass", ["softmax_lse"]),
        ("operator", "gather", ["gather"]),
        ("target", "npu", ["mhc_pre"]),
        ("dtype", "float32", ["gather", "softmax_lse"]),
    ],
)
def test_filters_hide_rows_and_their_sections(show, results, name, value, operators):
    page = show(results)
    page.select_option(f"#{name}", label=value)
    assert page.locator(".matrix a:visible").all_inner_texts() == operators
    expect(page.locator("section:visible")).to_have_count(len(operators))


def test_a_finding_shows_its_line_its_tile_edge_and_a_command_to_copy(show, results):
    page = show(results, java_script_enabled=True)
    assert page.inner_text("mark").split() == ["7", "x", "=", "load(p)"]
    assert "1.5\t7.25" in page.inner_text(".samples")
    whole, wrong = (page.locator(f".map .level-{level}").bounding_box() for level in (0, 4))
    assert (wrong["x"] - whole["x"]) / whole["width"] == pytest.approx(64 / 96, abs=0.01)
    page.click("code.copy")
    assert page.evaluate("getSelection().toString()") == REPLAY


def test_a_pass_shows_how_hard_it_was_tried(show, results):
    section = show(results).locator("section", has_text="softmax_lse")
    expect(section.locator(".plot rect")).to_have_count(2)
    section.get_by_text("Edge conditions: 1 of 2 reached").click()
    expect(section.locator(".missed")).to_be_visible()


def test_it_fits_a_phone_and_follows_dark_mode(show, results):
    results.checks[1].implementation = "a_very_long_name/" * 12 + "a.py:f"
    page = show(results, java_script_enabled=True, viewport={"width": 360, "height": 700}, color_scheme="dark")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    expect(page.locator("body")).to_have_css("background-color", "rgb(18, 22, 28)")


def test_markup_in_users_text_makes_no_element(show, hostile_results):
    page = show(hostile_results, java_script_enabled=True)
    expect(page.locator("script, img, a:not([href^='#'])")).to_have_count(0)
    assert "<script>alert(" in page.inner_text("mark")
