"""Evidence recall and CPU time of `salient` on failed CI logs, beside `tail` and Headroom's LogCompressor.

`salient` runs without a focus, and with a short and a long task that have nothing to do with the log.

Recall is the share of a log's labelled lines that are found within a line of the output, averaged over logs. Terminal
escapes and runs of white space are ignored. Nearly all of these logs report a failure, and so are searched for only a
few words of the focus. A log with no failure is matched against all of it, which costs more.
`python -m tests.benchmarks.fit_salient` scores each project with weights fitted without it, in five folds: on whole
logs, on the failing command's output alone, and on logs restated in GitHub Actions' format, which is a simulation.
"""

import argparse
import logging
import os
import statistics
import time
from collections import defaultdict
from itertools import cycle

from tests.benchmarks.log_corpus import ESCAPE, cases_by_source, recall, unrelated_tasks
from tests.benchmarks.measure import show
from tidegate.tool_output import Rule, process

BUDGETS = (2000, 4000, 8000, 16_000)
TARGETS = {2000: 72, 8000: 90}
TIMED_BUDGET = 8000


def salient(log, budget, task=None):
    return process(log, Rule(max_bytes=budget, truncation="salient"), task)


def tail(log, budget):
    return process(ESCAPE.sub("", log[-20 * budget :]), Rule(max_bytes=budget))


def load_headroom():
    os.environ.update(HEADROOM_OFFLINE="1", HEADROOM_BEACON="off", DO_NOT_TRACK="1")
    logging.disable(logging.WARNING)
    try:
        from headroom.transforms.log_compressor import LogCompressor, LogCompressorConfig
    except ImportError:
        print("Headroom is not installed, so it is left out")
        return None
    # Its store of originals is off, so that only selection is timed.
    compressor = LogCompressor(LogCompressorConfig(enable_ccr=False))
    return lambda log: compressor.compress(log).compressed


def timed(function, *arguments):
    start = time.process_time()
    return function(*arguments), time.process_time() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--every", type=int, default=1, metavar="N", help="use every Nth log, for a quick look")
    every = parser.parse_args().every
    headroom = load_headroom()
    salient("ERROR warm-up\n" * 999, 99, "Warm up.")
    tasks = {f"salient with a {length} task": cycle(texts) for length, texts in unrelated_tasks().items()}

    recalls, seconds, megabytes = defaultdict(list), defaultdict(float), 0
    for source, case in cases_by_source(every):
        if source != "Travis CI":
            for budget in TARGETS:
                recalls[f"salient, {source}", budget].append(recall(salient(case.log, budget), case.evidence))
            continue
        megabytes += len(case.log.encode()) / 1e6
        focuses = {"salient": None} | {name: next(texts) for name, texts in tasks.items()}
        for budget in BUDGETS:
            for name, task in focuses.items():
                output, spent = timed(salient, case.log, budget, task)
                seconds[name] += spent * (budget == TIMED_BUDGET)
                recalls[name, budget].append(recall(output, case.evidence))
            recalls["tail without colour codes", budget].append(recall(tail(case.log, budget), case.evidence))
        if headroom:
            output, spent = timed(headroom, case.log)
            seconds["Headroom"] += spent
            for budget in BUDGETS:
                kept = output.encode()[:budget].decode(errors="ignore")
                recalls["Headroom, cut to the budget", budget].append(recall(kept, case.evidence))

    for (name, budget), values in sorted(recalls.items()):
        target = TARGETS.get(budget) if name == "salient" else None
        show(f"recall of {name}, {budget:,} bytes", 100 * statistics.mean(values), "%", at_least=target)
    for name, spent in seconds.items():
        show(f"CPU time of {name}", 1000 * spent / megabytes, "ms/MB")
    for name in ("salient", *tasks) if headroom else ():
        show(f"{name} / Headroom", seconds[name] / seconds["Headroom"], "x", at_most=0.25)


if __name__ == "__main__":
    main()
