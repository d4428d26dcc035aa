"""The statistical gate: how often it blocks simulated agents, and its time against decoding the same reports.

A shape is scenarios x trials x evaluators.
An argument sets the simulated comparisons for each row, which is 2,000 by default. They are seeded, and with that many
a figure's standard error is at most 1.1 points.
"""

import gc
import random
import sys

from tests.benchmarks.bench_codec import sample as measured_sample
from tests.benchmarks.measure import race, show
from tests.reports.helpers import assessment
from tests.reports.simulation import SCENARIOS, blocked, comparisons, one_at
from tidegate.reports import Report, Sample, compare, decode, encode

SAMPLES = 10_000
SPREAD = [0.3 + 0.7 * number / (SCENARIOS - 1) for number in range(SCENARIOS)]


def false_alarms(runs):
    # The bound is on a chance. Each figure pools a row's settings, since one of many estimates may pass it by luck.
    settings = [(trials, evaluators) for trials in range(1, 11) for evaluators in range(1, 6)]
    each = max(runs // len(settings), 1)
    for rate in (0.1, 0.3, 0.5, 0.7, 0.9, 0.99, SPREAD):
        share = sum(blocked(rate, rate, n, evaluators=e, runs=each) for n, e in settings) / len(settings)
        name = "30% to 100%" if rate is SPREAD else f"{rate:.0%}"
        show(f"unchanged at {name}, 1-10 trials, 1-5 evaluators", share, "%", at_most=5)
    for name, rate, trials, agent in [
        ("50%, 10 trials", 0.5, 10, {}),
        ("50%, 10 trials, 5 evaluators", 0.5, 10, {"evaluators": 5}),
        ("90%, 5 trials", 0.9, 5, {}),
        ("90%, 5 trials, 5 evaluators that mostly agree", 0.9, 5, {"evaluators": 5, "agreement": 0.9}),
        ("80%, 10 trials then 3, crashes and skips", 0.8, (10, 3), {"crashes": 0.1, "skips": 0.1}),
        ("10%, 1 trial", 0.1, 1, {}),
        ("5%, 1 trial, where often neither run passes anything", 0.05, 1, {}),
    ]:
        show(f"unchanged at {name}", blocked(rate, rate, trials, runs=runs, **agent), "%", at_most=5)


def power(runs):
    only_first = [(0.0, *[1.0] * 4), *[0.9] * (SCENARIOS - 1)]
    for name, before, after, trials, agent, target in [
        ("90% to 75%, 5 trials", 0.9, 0.75, 5, {}, 75),
        ("90% to 75%, 10 trials", 0.9, 0.75, 10, {}, 95),
        ("90% to 75%, 5 trials, 2% of trials crash", 0.9, 0.75, 5, {"crashes": 0.02}, None),
        ("100% to 67%, 3 trials", 1.0, 0.67, 3, {}, 95),
        ("100% to 67%, 3 trials, 5 evaluators", 1.0, 0.67, 3, {"evaluators": 5}, 95),
        ("one scenario from 100% to 0, 5 trials", one_at(1.0), one_at(0.0), 5, {}, 95),
        ("the same under all of 5 evaluators", one_at(1.0), one_at(0.0), 5, {"evaluators": 5}, 95),
        ("the same under one of 5 evaluators", one_at(1.0), only_first, 5, {"evaluators": 5}, 95),
        ("the same among others at 70%, 1 evaluator", one_at(1.0, 0.7), one_at(0.0, 0.7), 5, {}, None),
        ("the same among others at 50%, 1 evaluator", one_at(1.0, 0.5), one_at(0.0, 0.5), 5, {}, None),
        ("one scenario from 100% to 0, 4 trials", one_at(1.0), one_at(0.0), 4, {}, None),
        ("one scenario from 100% to 0, 3 trials", one_at(1.0), one_at(0.0), 3, {}, None),
    ]:
        show(name, blocked(before, after, trials, runs=runs, **agent), "%", at_least=target)


def coverage(runs):
    for before, after, trials in [(0.9, 0.75, 1), (0.9, 0.75, 5), (1.0, 0.95, 3), (0.5, 0.5, (10, 2))]:
        intervals = [each.evaluators[0].interval for each in comparisons(before, after, trials, runs=runs)]
        share = 100 * sum(low <= after - before <= high for low, high in intervals) / runs
        show(f"intervals that hold the change, {before:.0%} to {after:.0%}, trials: {trials}", share, "%")


def document(scenarios, seed, measured, evaluators):
    """Half of the samples. A measured one has what a Runner writes, and any other only verdicts."""
    dice, samples = random.Random(seed), []
    for number in range(SAMPLES // 2):
        statuses = ["pass" if dice.random() < 0.7 else "fail" for _ in range(evaluators)]
        assessments = [assessment(status, evaluator=f"judge-{n}") for n, status in enumerate(statuses)]
        assessments += measured_sample(number, dice).assessments if measured else []
        trial, scenario = divmod(number, scenarios)
        samples.append(Sample(scenario_id=f"scenario-{scenario}", trial_index=trial, assessments=assessments))
    return encode(Report.build(samples, id="bench", suite="support@1", target="agent@7"))


def speed(scenarios, measured, evaluators=1):
    data = [document(scenarios, seed, measured, evaluators) for seed in (1, 2)]
    runs = [decode(each) for each in data]
    contenders = {
        "decode": lambda: [decode(each) for each in data],
        "default": lambda: compare(*runs),
        "alpha": lambda: compare(*runs, alpha=0.05),
    }
    times = race(contenders, rounds=5)
    gc.disable()  # The collector takes much of decoding's time, and how much depends on what else is in memory.
    quiet = race(contenders, rounds=3)
    gc.enable()
    shape = (
        f"{scenarios:,} x {SAMPLES // 2 // scenarios:,} x {evaluators}, {'measured' if measured else 'verdicts only'}"
    )
    for rule in ("default", "alpha"):
        show(f"compare / decode, {shape}, {rule}", times[rule] / times["decode"], "x", at_most=1)
        show("  with the collector off", quiet[rule] / quiet["decode"], "x")


if __name__ == "__main__":
    runs = int(sys.argv[1]) if len(sys.argv) > 1 else 2000
    for measured in (True, False):
        for scenarios in (1, 100, 1000, 5000):
            speed(scenarios, measured)
        speed(5000, measured, evaluators=5)
    power(runs)
    false_alarms(runs)
    coverage(runs)
