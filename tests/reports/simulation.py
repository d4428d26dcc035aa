"""Seeded runs of an agent with known pass rates, for the tests and the benchmark of the statistical gate."""

import random
from functools import cache

from tests.reports.helpers import assessment
from tidegate.reports import Report, Sample, compare

SCENARIOS = 20


@cache
def _sample(scenario, trial, statuses):
    if statuses is None:
        return Sample(scenario_id=f"s{scenario:02}", trial_index=trial, target_error="timeout")
    judges = [assessment(status, evaluator=f"judge-{number}") for number, status in enumerate(statuses)]
    assessments = [assessment(evaluator="tidegate.run"), *judges]
    return Sample(scenario_id=f"s{scenario:02}", trial_index=trial, assessments=assessments)


_SHELL = Report.build([], id="run", suite="simulated@1", target="")


def simulate(dice, rates, trials, *, evaluators=1, agreement=0.0, crashes=0.0, skips=0.0):
    """A run. A rate is a scenario's, or a tuple with one for each evaluator.

    `agreement` is the chance that an evaluator shares its luck in a trial with the others.
    """
    samples = []
    for scenario, rate in enumerate(rates):
        each = rate if isinstance(rate, tuple) else (rate,) * evaluators
        for trial in range(trials):
            shared = dice.random()
            statuses = tuple(
                "skipped"
                if skips and dice.random() < skips
                else "pass"
                if (shared if agreement and dice.random() < agreement else dice.random()) < chance
                else "fail"
                for chance in each
            )
            samples.append(_sample(scenario, trial, None if dice.random() < crashes else statuses))
    return _SHELL.model_copy(update={"samples": tuple(samples)})  # Checking each report would take most of the time.


def comparisons(before, after, trials, *, runs, seed=16, **agent):
    """`runs` comparisons at alpha 0.05. A number is the rate of every scenario, and `trials` may be a pair."""
    dice = random.Random(f"{seed} {before} {after} {trials} {agent}")
    rates = [each if isinstance(each, list) else [each] * SCENARIOS for each in (before, after)]
    counts = trials if isinstance(trials, tuple) else (trials, trials)
    for _ in range(runs):
        yield compare(*(simulate(dice, *side, **agent) for side in zip(rates, counts, strict=True)), alpha=0.05)


def blocked(*arguments, runs, **options):
    """The percentage of the comparisons that do not clear the gate."""
    return 100 * sum(not each for each in comparisons(*arguments, runs=runs, **options)) / runs


def one_at(rate, others=0.9):
    return [rate, *[others] * (SCENARIOS - 1)]
