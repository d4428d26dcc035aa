import math

import pytest
from hypothesis import given, settings

from tests.reports.helpers import assessment, report
from tests.reports.strategies import valid_reports
from tidegate import ConfigurationError
from tidegate.reports import Finding, check, compare
from tidegate.reports._tally import Tally


def changes(before, after, **options):
    comparison = compare(report(before), report(after), **options)
    return {(case.scenario_id, case.evaluator): case.change for case in comparison.cases}


def revised(status):
    return assessment(status, revision="2")


@pytest.mark.parametrize(
    ("before", "after", "change"),
    [
        ("pass", "pass", "unchanged"),
        *(("pass", worse, "regressed") for worse in ("fail", "error", "unverified", "skipped", "crash")),
        *((bad, "pass", "fixed") for bad in ("fail", "error", "unverified", "crash")),
        ("fail", "fail", "still_failing"),
        ("fail", "error", "still_failing"),
        ("crash", "crash", "still_failing"),
        ("crash", "fail", "still_failing"),
        ("fail", "crash", "regressed"),
        ("fail", "skipped", "removed"),
        ("skipped", "skipped", "unchanged"),
        ("skipped", "pass", "added"),
        ("skipped", "fail", "regressed"),
        (None, "pass", "added"),
        (None, "fail", "added"),
        (None, "crash", "regressed"),
        ("pass", None, "removed"),
        (("pass", "pass", "fail"), ("pass", "fail", "fail"), "regressed"),
        (("pass", "fail"), ("fail", "pass", "pass", "fail"), "still_failing"),
        (("pass", "fail", "fail"), ("pass", "pass", "fail"), "still_failing"),
        (("pass",), ("pass", "pass", "crash"), "regressed"),
        (("pass", "pass", "pass"), ("pass", "skipped", "skipped"), "regressed"),
        (("pass", "fail"), ("pass", "skipped"), "removed"),
        (("pass", "skipped"), ("pass", "pass"), "unchanged"),
        (("pass", "skipped"), ("pass", "error"), "regressed"),
        ("pass", revised("fail"), "incompatible_revision"),
        ("pass", (revised("pass"), "crash"), "regressed"),
    ],
)
def test_what_became_of_a_case(before, after, change):
    assert changes({"a": before} if before else {}, {"a": after} if after else {}).popitem()[1] == change


def test_a_crash_counts_against_every_evaluator_even_in_a_report_that_names_none():
    both = [assessment(evaluator="x"), assessment(evaluator="y")]
    assert changes({"a": both}, {"a": "crash"}) == {("a", "x"): "regressed", ("a", "y"): "regressed"}
    assert changes({"a": "crash"}, {"a": both}) == {("a", "x"): "fixed", ("a", "y"): "fixed"}
    assert changes({"a": "crash"}, {"a": "crash", "b": "pass"}) == {
        ("a", "judge"): "still_failing",
        ("b", "judge"): "added",
    }


def test_a_case_tells_why_and_how_its_measurements_moved():
    failing = assessment("fail", score=0.25, tool_calls=3, findings=[Finding(code="rude", severity="high")])
    before = report({"a": (assessment(score=1), assessment(score=0.5)), "b": "pass"})
    comparison = compare(before, report({"a": (failing, "crash"), "b": "pass"}))
    (case,) = comparison.regressions
    assert (case.before, case.after, case.codes) == (Tally(passed=2), Tally(failed=1, crashed=1), ("failed", "rude"))
    moves = [(each.name, each.before, each.after) for each in case.measurements]
    assert moves == [("score", 0.75, 0.25), ("tool_calls", None, 3)]
    assert not comparison
    assert comparison.problems == ("1 case regressed",)


def test_a_mean_is_exact():
    before = report({"a": (assessment(score=0.1),) * 3, "b": (assessment(score=1.5e308), assessment(score=1.7e308))})
    cases = compare(before, before).cases
    assert [case.measurements[0].after for case in cases] == [0.1, 1.6e308]


@pytest.mark.parametrize(("tolerance", "cleared"), [(0, False), (0.29, False), (0.3, True)])
@pytest.mark.parametrize("bad", ["fail", "crash"])
def test_tolerance_is_the_fall_that_is_allowed(tolerance, cleared, bad):
    before, after = (report({"a": ("pass",) * passes + (bad,) * (10 - passes)}) for passes in (8, 5))
    assert bool(compare(before, after, tolerance=tolerance)) is cleared


@pytest.mark.parametrize("after", [{"a": "pass"}, {"a": revised("pass"), "b": revised("pass")}])
def test_only_a_strict_comparison_minds_what_it_could_not_compare(after):
    before = report({"a": "pass", "b": "pass"})
    assert compare(before, report(after))
    assert not compare(before, report(after), strict=True)


@pytest.mark.parametrize("scenarios", [{}, {"a": "fail"}, {"a": "skipped"}, {"a": "crash"}, {"a": []}])
def test_a_run_with_no_passes_clears_no_gate(scenarios):
    run = report(scenarios)
    assert check(run, min_pass_rate=0).problems == ("no sample passed",)
    assert compare(run, run, tolerance=1).problems == ("nothing passed in the candidate",)


def observed(*statuses):
    """A sample as the callback makes it, with `tidegate.run` beside the judge."""
    return [assessment(evaluator="tidegate.run"), *map(assessment, statuses)]


@pytest.mark.parametrize("status", ["fail", "error", "unverified", "skipped"])
def test_the_built_in_evaluator_s_pass_is_no_verdict(status):
    run = report({"a": observed(status)})
    assert check(run, min_pass_rate=0).problems == ("no sample passed",)
    assert compare(run, run).problems == ("nothing passed in the candidate",)


def test_alone_the_built_in_evaluator_gates_on_crashes():
    bare, judged = report({"a": observed()}), report({"a": observed("pass")})
    assert check(bare)
    assert compare(bare, bare)
    assert compare(bare, judged)
    assert not compare(bare, report({"a": (observed(), "crash")}))


def test_forgetting_the_evaluators_clears_no_gate():
    bare, judged = report({"a": observed()}), report({"a": observed("pass")})
    assert compare(judged, bare).problems == ("nothing passed in the candidate",)
    assert check([judged, bare]).tally == Tally(passed=1, unverified=1)


@pytest.mark.parametrize("before", [{}, {"elsewhere": observed("pass")}, {"a": [*observed(), revised("pass")]}])
def test_with_nothing_to_compare_everything_must_pass(before):
    assert compare(report(before), report({"a": observed("pass"), "b": observed("pass")}))
    failing = compare(report(before), report({"a": observed("pass"), "b": observed("fail")}))
    assert failing.problems == ("no case could be compared with the baseline, and not all pass",)


def test_a_new_scenario_may_fail_beside_one_that_was_compared():
    assert compare(report({"a": "pass"}), report({"a": "pass", "b": "fail"}))


def test_crashes_and_errors_stay_in_the_denominator():
    gate = check(report({"a": ("pass", "pass", "error", *["crash"] * 7)}), min_pass_rate=0.5)
    assert gate.tally == Tally(passed=2, errors=1, crashed=7)
    assert gate.problems == ("the pass rate is 20%, below the 50% required",)


def test_a_sample_counts_once_under_its_worst_assessment():
    pairs = [("pass", "fail"), ("error", "fail"), ("pass", "unverified"), ("skipped", "pass"), ("skipped", "skipped")]
    run = report({f"{x}{y}": [assessment(x, evaluator="x"), assessment(y, evaluator="y")] for x, y in pairs})
    assert check(run).tally == Tally(passed=1, failed=2, unverified=1, skipped=1)
    assert check(run, min_pass_rate=0.25)


def test_batches_that_repeat_a_trial_all_count():
    batches = [report({"a": "pass"}), report({"a": "fail"}), report({"a": "crash"}), report({"a": "pass"})]
    assert check(iter(batches)).tally == Tally(passed=2, failed=1, crashed=1)
    assert compare(batches[0], iter(batches)).cases[0].after == Tally(passed=2, failed=1, crashed=1)


def test_a_missing_shard_can_be_noticed():
    assert check(report(), min_samples=2).problems == ("1 of the 2 samples required were counted",)


def test_a_rate_is_never_rounded_up_to_the_bar():
    assert "99.9%, below the 100%" in check(report({"a": ("pass",) * 2999 + ("fail",)})).problems[0]


@pytest.mark.parametrize("share", [-0.1, 95, math.nan])
def test_a_share_outside_0_to_1_is_refused(share):
    with pytest.raises(ConfigurationError, match="from 0 to 1"):
        check(report(), min_pass_rate=share)
    with pytest.raises(ConfigurationError, match="from 0 to 1"):
        compare(report(), report(), tolerance=share)


def test_a_path_is_not_mistaken_for_batches(tmp_path):
    for source in (tmp_path, "reports"):
        with pytest.raises(ConfigurationError, match="load"):
            check(source)


@settings(max_examples=30)
@given(valid_reports())
def test_nothing_changes_between_a_run_and_itself_twice_over(run):
    cases = compare(run, [run, run]).cases
    assert {case.change for case in cases} <= {"unchanged", "still_failing"}
    assert all(each.before == each.after for case in cases for each in case.measurements)
