"""Timing and reporting that every benchmark shares."""

import os
import statistics
import sys
import time
from pathlib import Path


def data_folder():
    if not os.environ.get("TIDEGATE_DATA"):
        print("skipped: set TIDEGATE_DATA to the folder of public data sets")
        sys.exit(0)
    return Path(os.environ["TIDEGATE_DATA"])


def race(contenders, *, rounds=9, clock=time.process_time):
    """Median seconds for each named function. They take turns after a warm-up, so that noise falls on all alike."""
    times = {name: [] for name in contenders}
    for _ in range(rounds + 1):
        for name, function in contenders.items():
            start = clock()
            function()
            times[name].append(clock() - start)
    return {name: statistics.median(samples[1:]) for name, samples in times.items()}


def show(name, value, unit="", *, at_most=None, at_least=None):
    """Print one figure, and whether it meets its target if it has one."""
    verdict = ""
    if at_most is not None:
        verdict = f"target <= {at_most:g}: {'met' if value <= at_most else 'MISSED'}"
    if at_least is not None:
        verdict = f"target >= {at_least:g}: {'met' if value >= at_least else 'MISSED'}"
    figure = f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}"
    print(f"{name:<68} {figure:>10} {unit:<8} {verdict}".rstrip(), flush=True)
