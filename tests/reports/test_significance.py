"""The exact tests against enumeration, in whole numbers."""

import itertools
import math
import random
from fractions import Fraction

import pytest

from tests.reports.helpers import assessment, report
from tidegate.reports import compare
from tidegate.reports._significance import Table, p_value


def random_table(dice):
    before, after = dice.randint(1, 3), dice.randint(1, 3)
    return Table(before, dice.randint(0, before), after, dice.randint(0, after))


@pytest.mark.parametrize("seed", range(25))
def test_a_p_value_is_the_share_of_all_deals_that_are_as_bad(seed):
    dice = random.Random(seed)
    tables = dice.choices([random_table(dice) for _ in range(3)], k=3)
    deals = [
        [
            sum(trial < each.failures_before + each.failures_after for trial in hand)
            for hand in itertools.combinations(range(each.trials_before + each.trials_after), each.trials_after)
        ]
        for each in tables
    ]
    totals = list(map(sum, itertools.product(*deals)))
    observed = sum(each.failures_after for each in tables)
    assert p_value(tables) == pytest.approx(sum(total >= observed for total in totals) / len(totals), rel=1e-7)


@pytest.mark.parametrize("after", [480, 560, 900])
def test_one_scenario_of_thousands_of_trials_is_accurate_far_into_the_tail(after):
    failures = 500 + after
    ways = sum(math.comb(failures, k) * math.comb(4000 - failures, 2000 - k) for k in range(after, failures + 1))
    expected = float(Fraction(ways, math.comb(4000, 2000)))
    assert p_value([Table(2000, 500, 2000, after)]) == pytest.approx(expected, rel=1e-7, abs=0)


@pytest.mark.parametrize("fell", [740, 800, 1100])
def test_thousands_of_scenarios_of_one_trial_give_the_sign_test(fell):
    tables = [Table(1, 0, 1, 1)] * fell + [Table(1, 1, 1, 0)] * (1500 - fell) + [Table(1, 0, 1, 0)] * 3500
    expected = float(Fraction(sum(math.comb(1500, k) for k in range(fell, 1501)), 2**1500))
    assert p_value(tables) == pytest.approx(expected, rel=1e-7, abs=0)


def test_a_fall_too_unlikely_for_a_float_still_blocks():
    comparison = compare(report({"a": ("pass",) * 1500}), report({"a": ("pass", *["fail"] * 1499)}), alpha=1e-12)
    assert 0 < comparison.regressions[0].p_value < 1e-90


def random_trial(dice):
    if dice.random() < 0.2:
        return "crash"
    return [assessment(dice.choice(["pass", "pass", "fail", "fail", "skipped"]), evaluator=name) for name in "xyz"]


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("shape", [[(3, 3), (2, 2)], [(4, 3)], [(1, 3), (2, 1), (1, 1), (2, 2)]], ids=str)
def test_over_all_deals_of_the_same_trials_no_more_than_alpha_are_blocked(shape, seed):
    dice = random.Random(seed)
    deals = []
    for before, after in shape:
        trials = [random_trial(dice) for _ in range(before + after)]
        deals.append(
            [
                [tuple(each for n, each in enumerate(trials) if (n in hand) == side) for side in (False, True)]
                for hand in itertools.combinations(range(before + after), after)
            ]
        )
    least, blocked = [], []
    for deal in itertools.product(*deals):
        runs = [report({str(n): sides[side] for n, sides in enumerate(deal)}) for side in (0, 1)]
        comparison = compare(*runs, alpha=0.3)
        least.append(min(each.p_value or 1 for each in (*comparison.cases, *comparison.evaluators)))
        blocked.append(bool(comparison.regressions))
        assert blocked[-1] or least[-1] > 0.3
    assert sum(blocked) <= 0.3 * len(blocked)
    for alpha in set(least):
        assert sum(each <= alpha for each in least) / len(least) <= alpha + 1e-7
