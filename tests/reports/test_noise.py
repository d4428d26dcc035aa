"""`compare` with `alpha`."""

import math
import pickle
import subprocess
import sys

import pytest
from hypothesis import given, settings

from tests.reports.helpers import assessment, report
from tests.reports.simulation import blocked, comparisons, one_at
from tests.reports.strategies import valid_reports
from tidegate import ConfigurationError
from tidegate.reports import Comparison, compare


def trials(letters, *evaluators, **options):
    """A trial for each letter, on which all the evaluators agree."""
    statuses = {"p": "pass", "f": "fail", "s": "skipped", "e": "error"}
    return tuple(
        "crash"
        if letter == "c"
        else [
            assessment(evaluator="tidegate.run"),
            *(assessment(statuses[letter], evaluator=name, **options) for name in evaluators or ["judge"]),
        ]
        for letter in letters
    )


def run(*evaluators, **scenarios):
    return report({name: trials(letters, *evaluators) for name, letters in scenarios.items()})


def changes(comparison, evaluator="judge"):
    return {case.scenario_id: case.change for case in comparison.cases if case.evaluator == evaluator}


@pytest.mark.parametrize(
    ("rate", "count", "agent"),
    [
        (0.1, 1, {}),
        (0.9, 5, {}),
        (0.5, 3, {"evaluators": 5}),
        (0.8, (4, 2), {"evaluators": 2, "agreement": 0.9, "crashes": 0.1, "skips": 0.1}),
    ],
    ids=str,
)
def test_an_unchanged_agent_is_seldom_blocked(rate, count, agent):
    # Two standard errors above 5%. The bound itself is checked by enumeration in test_significance.py.
    assert blocked(rate, rate, count, runs=200, **agent) <= 8


@pytest.mark.parametrize(
    ("before", "after", "count", "evaluators", "target"),
    [
        (0.9, 0.75, 5, 1, 75),
        (0.9, 0.75, 10, 1, 95),
        (1.0, 0.67, 3, 1, 95),
        (one_at(1.0), one_at(0.0), 5, 1, 95),
        (one_at(1.0), one_at((0.0, 1.0, 1.0)), 5, 3, 95),
    ],
)
def test_a_real_fall_is_blocked_and_its_cases_are_named(before, after, count, evaluators, target):
    found = list(comparisons(before, after, count, runs=150, evaluators=evaluators))
    assert sum(not each for each in found) >= target * 1.5
    assert all(each or each.regressions for each in found)
    assert all(case.after.passed < case.before.passed for each in found for case in each.regressions)


@pytest.mark.parametrize(
    ("before", "after", "change"),
    [
        ("ppppp", "ppppp", "unchanged"),
        ("ppppp", "ppppf", "within_noise"),
        ("ppppp", "ppppc", "within_noise"),
        ("ppppf", "ppppp", "within_noise"),
        ("ppppf", "pppps", "within_noise"),
        ("ppppf", "fpppp", "still_failing"),
        ("fffff", "ppppp", "fixed"),
        ("fffff", "sssss", "removed"),
        *(("ppppp", letter * 5, "regressed") for letter in "fesc"),
        ("sssss", "fffff", "regressed"),
        ("fffff", "ccccc", "regressed"),
        ("p" * 30, "ff", "regressed"),
        ("p" * 30, "pf", "within_noise"),
    ],
)
def test_what_became_of_a_case_beside_a_noisy_one(before, after, change):
    comparison = compare(run(a=before, b="ppfpp"), run(a=after, b="pfppf"), alpha=0.05)
    assert changes(comparison) == {"a": change, "b": "within_noise"}
    assert bool(comparison) is (change != "regressed")


def test_a_fall_of_the_suite_points_at_the_cases_that_fell():
    before = run(**dict.fromkeys("abcdefgh", "ppppp"), same="ppppp", better="ppppf")
    comparison = compare(before, run(**dict.fromkeys("abcdefgh", "ppppf"), same="ppppp", better="ppppp"), alpha=0.05)
    assert comparison.problems == ("the suite as a whole regressed", "8 cases regressed")
    assert [case.scenario_id for case in comparison.regressions] == [*"abcdefgh"]
    assert all(case.p_value > 0.05 for case in comparison.regressions)
    judge, built_in = comparison.evaluators
    assert (judge.regressed, judge.before.passed, judge.after.passed, judge.difference) == (True, 49, 42, -0.14)
    assert judge.p_value == pytest.approx(10 / 512)  # Eight or nine of the nine failures, each on either side.
    assert judge.interval[0] < judge.difference < judge.interval[1] < 0
    assert (built_in.regressed, built_in.p_value, built_in.difference) == (False, 1, 0)
    assert built_in.interval[0] < 0 < built_in.interval[1]


def test_a_failure_of_the_built_in_evaluator_is_a_verdict():
    def flow(status):
        return [run(b="ppfpp"), report({"a": ([assessment(status, evaluator="tidegate.run"), assessment()],) * 5})]

    regressions = compare(flow("pass"), flow("fail"), alpha=0.05).regressions
    assert [(case.scenario_id, case.evaluator) for case in regressions] == [("a", "tidegate.run")]


def test_gains_elsewhere_do_not_hide_a_collapse():
    comparison = compare(run(a="ppppp", b="fffff", c="fffff"), run(a="fffff", b="ppppp", c="ppppp"), alpha=0.05)
    assert changes(comparison) == {"a": "regressed", "b": "fixed", "c": "fixed"}


@pytest.mark.parametrize("bad", "fc")
def test_evaluators_that_agree_or_never_vary_cost_no_power(bad):
    names = [f"judge-{number}" for number in range(30)]
    comparison = compare(run(*names, a="ppp", b="ppp"), run(*names, a=bad * 3, b="ppp"), alpha=0.05)
    assert {(case.scenario_id, case.p_value) for case in comparison.regressions} == {("a", 0.05)}


def test_a_case_s_p_value_is_the_least_alpha_that_blocks():
    runs = run(a="pppppp", b="pfpfff", c="ffpfpf"), run(a="pfffff", b="pppppf", c="ppfppp")
    (least,) = [case.p_value for case in compare(*runs, alpha=0.001).cases if case.p_value]
    assert compare(*runs, alpha=least * 0.999)
    assert not any(compare(*runs, alpha=alpha) for alpha in (least, least * 2, 0.5))


def test_what_cannot_be_compared_is_not_tested():
    before = run(gone="ppppp", revised="ppppp", kept="ppppp")
    after = [run(new="ffffc", kept="ppppp"), report({"revised": trials("ffffc", revision="2")})]
    comparison = compare(before, after, alpha=0.05)
    assert comparison
    assert changes(comparison) == {
        "revised": "incompatible_revision",
        "gone": "removed",
        "new": "added",
        "kept": "unchanged",
    }
    assert comparison.evaluators[0].after.counted == 5
    assert not compare(before, after, alpha=0.05, strict=True)


def test_dropping_an_evaluator_does_not_turn_as_many_crashes_into_a_fall():
    before = run("judge", "dropped", **dict.fromkeys("abcdefgh", "p"), **dict.fromkeys("ijklmnop", "c"), z="p")
    after = run("judge", **dict.fromkeys("abcdefgh", "c"), **dict.fromkeys("ijklmnop", "p"), z="p")
    assert compare(before, after, alpha=0.05)


def test_crashes_count_in_a_revised_case_and_in_a_new_scenario_that_never_finishes():
    before = report({"a": ("pass",) * 9, "b": "pass"})
    after = [report({"a": (assessment(revision="2"), *["crash"] * 8)}), report({"b": "pass", "new": ("crash",) * 2})]
    assert changes(compare(before, after, alpha=0.05)) == {"a": "regressed", "new": "regressed", "b": "unchanged"}


@pytest.mark.parametrize(
    ("before", "after", "cleared"),
    [("pp", "ff", False), ("ff", "ff", False), ("pff", "ccc", False), ("pff", "eee", False), ("pff", "fff", True)],
)
def test_no_pass_is_chance_only_for_an_agent_that_seldom_passed(before, after, cleared):
    problems = compare(run(a=before), run(a=after), alpha=0.01).problems
    assert problems == (() if cleared else ("nothing passed in the candidate",))


@pytest.mark.parametrize(
    ("scenarios", "count", "alpha", "too_few", "needed"),
    [
        (1, 2, 0.05, True, 3),
        (1, 3, 0.05, False, None),
        (4, 1, 0.05, True, 4),
        (5, 1, 0.05, False, 4),
        (20, 3, 0.05, False, 4),
        (20, 4, 0.05, False, None),
        (20, 4, 0.01, False, 5),
    ],
)
def test_it_says_when_there_are_too_few_trials(scenarios, count, alpha, too_few, needed):
    good, bad = (run(**{f"s{n}": letter * count for n in range(scenarios)}) for letter in "pf")
    comparison = compare(good, good, alpha=alpha)
    assert comparison
    assert (comparison.too_few_trials, comparison.trials_needed) == (too_few, needed)
    assert [f"at least {needed} " in each for each in comparison.advice] == [True] * bool(needed)
    assert bool(compare(good, bad, alpha=alpha).regressions) is not too_few
    assert bool(compare(good, good, alpha=alpha, strict=True)) is not too_few


@pytest.mark.parametrize("noisy", [10, 200])
def test_a_collapse_lost_among_noisy_scenarios_asks_for_enough_trials(noisy):
    def comparison(count):
        # Half of each one's trials fail, so that every one of them could have collapsed by chance.
        old, new = ({f"s{n}": ("pf" * count)[side : side + count] for n in range(noisy)} for side in (0, 1))
        return compare(run(a="p" * count, **new), run(a="f" * count, **old), alpha=0.01)

    lost = comparison(5)
    assert lost
    assert "too few trials" in lost.advice[0]
    enough = comparison(lost.trials_needed)
    assert ([case.scenario_id for case in enough.regressions], enough.advice) == (["a"], ())


def test_the_default_rule_suggests_alpha_only_when_trials_are_mixed():
    assert compare(run(a="pp", b="ff"), run(a="ff", b="ps")).advice == ()
    assert "--alpha" in compare(run(a="pp"), run(a="pf")).advice[0]


@pytest.mark.parametrize("options", [{"alpha": 0.05}, {"tolerance": 0.5}], ids=str)
@pytest.mark.parametrize(
    ("name", "held"),
    [
        ("ban", {"ban", "ban#2", "ban:x", "ban:x#2", "ban:xy"}),
        ("ban:x", {"ban:x", "ban:x#2"}),
        ("ban#2", {"ban#2"}),
    ],
    ids=["family", "detail", "namesake"],
)
def test_one_failure_of_an_exact_evaluator_blocks(name, held, options):
    names = ["ban", "ban#2", "ban:x", "ban:x#2", "ban:xy", "banner"]
    comparison = compare(run(*names, a="ppppp"), run(*names, a="ppppf"), exact=[name], **options)
    assert {case.evaluator for case in comparison.regressions} == held
    assert {case.p_value for case in comparison.regressions} == {None}


def test_a_failed_assert_names_a_broken_prohibition_before_a_larger_fall():
    def both(ban, judge):
        pairs = zip(ban, judge, strict=True)
        return report({"a": tuple([*trials(one, "ban")[0], trials(other)[0][1]] for one, other in pairs)})

    comparison = compare(both("ppppp", "ppppp"), both("ppppf", "fffff"), alpha=0.05, exact=["ban"])
    assert repr(comparison).endswith("regressed=['a: ban', 'a: judge'])")


@pytest.mark.parametrize(
    ("after", "exact", "cleared"),
    [
        ("ppppc", ["judge"], True),
        ("ccccc", ["judge"], False),
        ("pppce", ["judge"], False),
        ("pppps", ["judge"], False),
        ("ppppc", ["tidegate.run"], False),
        ("ppppf", ["tidegate.run"], True),
    ],
)
def test_a_crash_is_no_verdict_of_an_exact_evaluator(after, exact, cleared):
    assert bool(compare(run(a="ppppp", b="p"), run(a=after, b="p"), alpha=0.05, exact=exact)) is cleared


@pytest.mark.parametrize("after", [{"new": trials("pf")}, {"b": trials("pf", revision="2")}], ids=["new", "revised"])
def test_an_exact_evaluator_may_not_fail_where_there_is_no_baseline(after):
    runs = run(a="pp", b="ff"), [run(a="pp"), report(after)]
    assert compare(*runs, alpha=0.05)
    assert not compare(*runs, alpha=0.05, exact=iter(["judge"]))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        *(({"alpha": bad}, "such as 0.05") for bad in (0, -0.05, 0.95, 5, math.nan, math.inf, True, False, "0.05")),
        ({"alpha": 10**400}, "such as 0.05"),
        ({"alpha": 0.05, "tolerance": 0.1}, "not both"),
        *(({"exact": bad}, "takes a list") for bad in ("judge", None, [len], [""])),
        ({"exact": ["judge", "jud"]}, "names 'jud'.*there are 'judge', 'tidegate.run'"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(ConfigurationError, match=message):
        compare(run(a="p"), run(a="p"), **options)


@settings(max_examples=30, derandomize=True)
@given(valid_reports(), valid_reports())
def test_alpha_only_forgives_and_ignores_the_order_of_batches(one, other):
    comparison = compare([one, other], [other, other], alpha=0.5)
    exact_rule = {(case.scenario_id, case.evaluator) for case in compare([one, other], [other, other]).regressions}
    assert {(case.scenario_id, case.evaluator) for case in comparison.regressions} <= exact_rule
    assert comparison.evaluators == compare([other, one], [other, other], alpha=0.5).evaluators
    assert not compare(one, [one, one], alpha=0.5).regressions


def test_a_comparison_can_be_stored():
    comparison = compare(run(a="ppppp", b="pf"), run(a="fffff", b="ff"), alpha=0.05, exact=["tidegate.run"])
    assert {Comparison.model_validate_json(comparison.model_dump_json()), pickle.loads(pickle.dumps(comparison))} == {
        comparison
    }


def test_the_default_rule_does_not_load_numpy():
    script = "import sys; from tidegate.reports import compare; compare([], []); assert 'numpy' not in sys.modules"
    subprocess.run([sys.executable, "-c", script], check=True)
