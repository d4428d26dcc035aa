import math
import random
import statistics
import subprocess
import sys

import pytest
from hypothesis import given, settings

from tests.reports.helpers import assessment, report
from tests.reports.strategies import valid_reports
from tidegate import ConfigurationError
from tidegate.evals import Runner, Scenario, required_text
from tidegate.reports import ExcerptEvidence, FileSink, Finding, check, compare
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


def test_a_mean_is_that_of_the_standard_library():
    dice = random.Random(1)
    scores = {str(n): [dice.uniform(-1, 1) * 10 ** dice.randint(-20, 20) for _ in range(3)] for n in range(200)}
    run = report({name: tuple(assessment(score=score) for score in each) for name, each in scores.items()})
    means = {case.scenario_id: case.measurements[0].after for case in compare(run, run).cases}
    assert means == {name: statistics.mean(each) for name, each in scores.items()}


@pytest.mark.parametrize(
    ("tally", "interval"),
    [
        (Tally(passed=81, failed=180, crashed=2, skipped=9), (0.2553, 0.3662)),
        (Tally(failed=20), (0, 0.1611)),
        (Tally(passed=5), (0.5655, 1)),
        (Tally(skipped=1), (0, 1)),
    ],
)
def test_a_pass_rate_has_wilson_s_interval(tally, interval):
    assert tally.interval == pytest.approx(interval, abs=5e-5)


def judged(*statuses):
    return [assessment(status, evaluator=f"judge-{number}") for number, status in enumerate(statuses)]


@pytest.mark.parametrize("alpha", [None, 0.05])
def test_the_headline_counts_each_crash_once(alpha):
    before = report({name: (judged(*["pass"] * 4),) * 8 for name in "abcdefg"})
    after = dict.fromkeys("abcde", ("crash",) * 8)
    after |= {"f": (judged("fail", "fail", "pass", "pass"),) * 8, "g": (judged(*["pass"] * 4),) * 8}
    comparison = compare(before, report(after), alpha=alpha)
    assert comparison.problems == ("5 scenarios crashed", "2 cases regressed")
    assert len(comparison.regressions) == 22


def test_a_crash_does_not_hide_a_failure_beside_it():
    comparison = compare(report({"a": judged(*["pass"] * 3)}), report({"a": (judged("fail", "pass", "pass"), "crash")}))
    assert comparison.problems == ("1 scenario crashed", "1 case regressed")


def hashed(status, digest, key="a"):
    evidence = [ExcerptEvidence(id="scenario", role="scenario", hash=f"hmac-sha256:{key * 8}:{digest * 64}")]
    return [assessment(evaluator="tidegate.run", evidence=evidence if digest else []), assessment(status)]


@pytest.mark.parametrize("alpha", [None, 0.05])
@pytest.mark.parametrize(
    ("before", "after", "change", "edited"),
    [
        (("fail", "1"), ("pass", "1"), "fixed", False),
        (("fail", "1"), ("pass", "2"), "edited", True),
        (("fail", "1"), ("fail", "2"), "edited", True),
        (("pass", "1"), ("pass", "2"), "edited", True),
        (("pass", "1"), ("fail", "2"), "regressed", True),
        (("fail", "1"), ("pass", "2", "b"), "fixed", False),
        (("fail", ""), ("pass", "2"), "fixed", False),
        (("fail", "1"), ("pass", ""), "fixed", False),
    ],
)
def test_an_edited_scenario_is_told_from_a_fixed_one(before, after, change, edited, alpha):
    runs = [report({"a": (hashed(*side),) * 5, "b": hashed("pass", "0")}) for side in (before, after)]
    comparison = compare(*runs, alpha=alpha)
    (case,) = [case for case in comparison.cases if (case.scenario_id, case.evaluator) == ("a", "judge")]
    assert (case.change, case.edited) == (change, edited)
    assert bool(comparison) is (change != "regressed")
    assert any("edited" in each for each in comparison.advice) is edited
    assert ("1 scenario was edited" in compare(*runs, alpha=alpha, strict=True).problems) is edited


@pytest.mark.parametrize("edited", ["easy", "abcdef"], ids=["offsetting", "hiding"])
def test_edits_neither_offset_nor_hide_a_fall_of_the_suite(edited):
    def run(status, digest):
        outcomes = {name: hashed(status, digest if edited == "abcdef" else "0") for name in "abcdef"}
        easy = hashed("pass" if status == "fail" else "fail", digest) if edited == "easy" else hashed("pass", "0")
        return report({**outcomes, "easy": (easy,) * 10})

    comparison = compare(run("pass", "1"), run("fail", "2"), alpha=0.05)
    assert [case.scenario_id for case in comparison.regressions] == [*"abcdef"]


def test_the_runner_s_hashes_show_an_edit():
    def run(expected, key):
        evaluators = [required_text(lambda scenario: scenario.expected)]
        runner = Runner(suite="s", target="t", evaluators=evaluators, hash_key=key, progress=False)
        return runner.run(lambda _: "In 14 days.", [Scenario(id="a", input="When?", expected=expected)])

    baseline = run("30 days", "secret")
    assert {case.change for case in compare(baseline, run("14 days", "secret")).cases} == {"edited"}
    assert {case.change for case in compare(baseline, run("14 days", "other")).cases} == {"fixed", "unchanged"}


def test_a_failed_assert_names_the_cases_under_pytest(tmp_path):
    hostile = "a\n::error::\x1b[31m%s{" + "x" * 200
    names = [hostile, *(f"refund-{number:02}" for number in range(40))]
    sink = FileSink(tmp_path)
    sink.write_report(report({name: (judged("pass", "pass"),) * 2 for name in [*names, "slow"]}, id="base"))
    after = {name: (judged("fail", "pass"), judged("pass", "pass")) for name in names}
    sink.write_report(report({**after, "slow": "crash"}, id="new"))
    (tmp_path / "test_release.py").write_text(
        "from tidegate.reports import compare, load\n"
        "def test_release():\n"
        "    assert compare(load('base.json'), load('new.json'), alpha=0.05)\n"
    )
    command = [sys.executable, "-m", "pytest", "--disable-plugin-autoload", "--color=no", "test_release.py"]
    output = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False).stdout
    line = next(line for line in output.splitlines() if line.startswith("E") and "assert Comparison" in line)
    assert "regressed=['slow: crashed', 'a\\n::error::\\x1b[31m%s{" in line
    assert line.endswith(" more)")
    assert line.count("...") == 1  # The long id's. pytest cut nothing.
    assert "\x1b" not in output
    assert "\n::error::" not in output


def test_a_strict_failure_names_what_went_missing():
    comparison = compare(report({"a": "pass", "b": "pass"}), report({"a": "pass"}), strict=True)
    assert repr(comparison) == "Comparison(problems=('1 case went missing',), not_compared=['b: judge'])"


@pytest.mark.parametrize(
    ("before", "after"),
    [({"gone": "pass", "b": "fail"}, {"b": "fail"}), ({"gone": "pass"}, {"a": "pass", "b": "fail"})],
    ids=["nothing passed", "nothing compared"],
)
def test_a_failure_with_no_regression_names_what_does_not_pass(before, after):
    assert repr(compare(report(before), report(after))).endswith(", not_passing=['b: judge'])")


_COMPARE_ALL = """
import sys
from tidegate.reports import compare, load
runs = [load(f"{sys.argv[1]}/{number}.json") for number in range(8)]
for old in runs:
    for new in runs:
        for options in ({}, {"tolerance": 0.34, "strict": True}):
            result = compare(old, new, **options)
            print(bool(result), result.model_dump_json(exclude={"problems"}))
"""


def test_without_alpha_the_cases_and_the_verdict_are_the_release_s(tmp_path, released):
    dice = random.Random(2)

    def trial(revision, evaluators):
        statuses = dice.choices(["pass", "fail", "skipped", "error"], [9, 2, 1, 1], k=2)
        return [
            assessment(
                status, evaluator=name, revision=revision, **{"score": dice.random()} if status == "pass" else {}
            )
            for name, status in zip(["judge", "tidegate.run"], statuses, strict=True)
        ][:evaluators]

    for number in range(8):
        setup = dice.choice("1112"), dice.randint(1, 2)
        scenarios = {
            name: tuple("crash" if dice.random() < 0.2 else trial(*setup) for _ in range(dice.randint(0, 3)))
            for name in "abcd"
        }
        FileSink(tmp_path).write_report(report(scenarios, id=str(number)))
    command = [sys.executable, "-c", _COMPARE_ALL, tmp_path]
    assert subprocess.check_output(command, cwd=tmp_path) == subprocess.check_output(
        command, cwd=tmp_path, env=released
    )
