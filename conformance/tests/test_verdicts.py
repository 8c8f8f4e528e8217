"""From the results of cases to the verdict of a check, without a child process."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from ascend_conformance._cli.exit_codes import exit_code
from ascend_conformance._engine.findings import findings_of
from ascend_conformance._engine.grouping import group_without_shrinking
from ascend_conformance._engine.known_failures import KnownFailure
from ascend_conformance._engine.stats import CheckStats
from ascend_conformance._engine.summary import build_check
from ascend_conformance._generation.space import Space
from ascend_conformance._model.observation import Observation, missing_refusal
from ascend_conformance._model.plan import Job, KnownFailureEntry, Settings
from ascend_conformance._operators import OPERATORS
from ascend_conformance._oracle.judge import ComparisonResult
from ascend_conformance._running.results import CaseResult
from ascend_conformance._running.setup import Loaded
from ascend_reports import Check, Results
from ascend_reports._phrases import is_count_of_cases
from ascend_reports.internal import merge_by_identity

SPACE = Space.of(OPERATORS["softmax_lse"])
CASE = SPACE.closest_valid_case({"N": 5})
KNOWN = KnownFailureEntry("known.toml:1", ["race"], [], "", "a reason", None)
RACE = Observation(kind="race", message="m")

COMPARED = ComparisonResult(elements=10, bound_used=0.25)
RIGHT = CaseResult(comparison=COMPARED)
TRIVIAL = replace(RIGHT, status="trivial")
WRONG = replace(RIGHT, observations=[Observation(kind="wrong-value", message="m")])
ROUGH = replace(RIGHT, observations=[Observation(kind="reduced-precision", message="m")])
KNOWN_AND_RIGHT = replace(RIGHT, observations=[RACE])
STOPPED = CaseResult(observations=[RACE])
TOO_WIDE = CaseResult(comparison=ComparisonResult(elements=1, unjudged_elements=1, is_bound_too_wide=True))
PARTLY_JUDGED = CaseResult(comparison=ComparisonResult(elements=10, unjudged_elements=3))
DECLINED = CaseResult(status="declined", reason="no")
INCONCLUSIVE = CaseResult(status="inconclusive", reason="unsupported")


def check_of(results, *, case=CASE, counts=True, is_final=True, **options):
    """Builds the check that wanted four cases, and got these results."""
    job = Job("softmax_lse", "a.py:f")
    stats = CheckStats(Settings(cases=4, **options), [KnownFailure.of(KNOWN, SPACE)], SPACE.operator.ordinary_values)
    for seed, result in enumerate(results):
        stats.add(replace(case, seed=seed), result, counts)
    findings = findings_of(job, SPACE, stats, group_without_shrinking(SPACE, stats.observed), is_final)
    return build_check(job, SPACE, Loaded(), stats, findings, is_final)


@pytest.mark.parametrize(
    ("results", "verdict"),
    [([RIGHT, RIGHT], "pass"), ([RIGHT, ROUGH], "pass"), ([RIGHT, KNOWN_AND_RIGHT], "known"), ([WRONG], "fail")],
)
def test_a_finished_check_needs_no_reason(results, verdict):
    check = check_of(results)
    assert check.verdict == verdict
    assert check.reason is None


@pytest.mark.parametrize(
    ("results", "reason"),
    [
        ([RIGHT, DECLINED, TRIVIAL], "only 1 of 4 cases were judged (1 were declined and 1 trivial)"),
        ([RIGHT, RIGHT, INCONCLUSIVE], "1 cases could not be judged: unsupported"),
        ([STOPPED] * 4, "known failures stopped 4"),
        ([RIGHT, TOO_WIDE], "the error bound was too wide in 1"),
        ([PARTLY_JUDGED] * 4, "too wide to judge 30% of the result elements"),
    ],
)
def test_what_was_not_judged_is_no_pass(results, reason):
    check = check_of(results)
    assert check.verdict == "inconclusive"
    assert reason in check.reason


def test_a_warning_fails_only_a_strict_check():
    assert check_of([RIGHT, ROUGH], strict=True).verdict == "fail"


def test_a_running_check_can_fail_but_not_pass():
    assert check_of([RIGHT] * 4, is_final=False).verdict == "inconclusive"
    assert check_of([WRONG], is_final=False).verdict == "fail"


def test_a_case_that_does_not_count_can_still_fail():
    check = check_of([RIGHT, WRONG], counts=False)
    assert check.verdict == "fail"
    assert check.cases == 0


def test_a_part_that_was_all_declined_did_not_run_but_spoils_no_other_part():
    declined = check_of([DECLINED] * 4)
    assert declined.verdict == "not_run"
    assert declined.was_all_declined
    (whole,) = merge_by_identity([declined, check_of([RIGHT] * 4)]).values()
    assert whole.verdict == "pass"


def test_diff_recognises_the_count_of_cases_that_a_failing_check_left_undecided():
    (gap,) = check_of([WRONG, INCONCLUSIVE]).not_checked
    assert is_count_of_cases(gap)


def test_one_finding_lists_every_invalid_input_that_was_accepted():
    results = [CaseResult(observations=[missing_refusal(name)]) for name in ("a 0-d x", "an integer x")]
    (finding,) = check_of(results, case=replace(CASE, invalid="any"), counts=False).findings
    assert finding.message == "no exception for an invalid input: a 0-d x; an integer x"


@settings(max_examples=100, deadline=None, database=None)
@given(st.lists(st.sampled_from([RIGHT, TRIVIAL, WRONG, ROUGH, KNOWN_AND_RIGHT, STOPPED, TOO_WIDE, DECLINED])))
def test_each_case_is_counted_once_and_a_pass_rests_on_judged_ones(results):
    check = check_of(results)
    judged = sum(result in (RIGHT, WRONG, ROUGH, KNOWN_AND_RIGHT) for result in results)
    assert check.cases == judged == sum(check.bound_shares)
    assert check.trivial_cases == results.count(TRIVIAL)
    assert check.cases_too_wide == results.count(TOO_WIDE)
    assert sum(check.cases_stopped.values()) == results.count(STOPPED)
    assert sum(check.declined.values()) == results.count(DECLINED)
    assert (check.verdict == "fail") == (WRONG in results)
    assert judged >= 2 or not check.has_passed


def test_replaying_an_invalid_input_passes_once_it_is_refused(check):
    operator = OPERATORS["gather"]
    case = replace(Space.of(operator).edge_cases()[0], invalid=operator.invalid[0])
    assert check("gather", "ascend_kernels:gather", case=case, strict=True).verdict == "pass"


def test_a_listed_domain_in_which_nothing_ran_is_not_hidden_by_another():
    checks = [Check(operator="gather", implementation="f", target="sim", verdict=each) for each in ("pass", "not_run")]
    assert exit_code(Results(checks=checks)) == 0
    assert exit_code(Results(checks=checks, required=["f"])) == 2


@pytest.mark.parametrize("name", ["scaled", "scaled_by_a_product"])
def test_an_operator_may_have_only_a_builder(check, name):
    assert check("built_operators.py:" + name, "built_operators.py:times", cases=5).verdict == "pass"
