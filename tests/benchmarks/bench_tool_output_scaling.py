"""How the time and memory of a cut grow with the size of the output.

The budget is 16,000 bytes, and `salient` has a focus unless a row says otherwise. Memory is tracemalloc's peak over the
input's size.
"""

import argparse
import json
import tracemalloc
from functools import partial

from tests.benchmarks.measure import race, show
from tests.tool_output.outputs import chatter
from tests.tool_output.samples import SAMPLES
from tidegate.tool_output import Rule, process

SALIENT = Rule(max_bytes=16_000, truncation="salient")
SMALL, LARGE, HUGE = 300_000, 3_000_000, 30_000_000
FOCUS = "Why did the silver violin fail in the harbour, and what does winter_bridge return?"


def lines_of(line, size):
    return "".join(line(number) for number in range(size // len(line(9999))))


def log(size):
    half = chatter(size // 70)
    return f"{half}ERROR cart.py:9 bad total\n{half.title()}"


def record(number):
    return json.dumps({"id": number, "name": f"room {number}", "tags": ["quiet", "north"], "note": "aired daily " * 4})


SHAPES = {
    "log": log,
    "JSON": lambda size: f"[{lines_of(lambda number: record(number) + ',', size)}{{}}]",
    "JSON Lines": partial(lines_of, lambda number: record(number) + "\n"),
    "a log as bytes": lambda size: str(log(size).encode()),
    "one giant line": lambda size: "error 7, " * (size // 9),
    "all lines errors": partial(lines_of, lambda number: f"ERROR worker {number}: cannot reach db-{number % 7}:5432\n"),
    "lines of 3 bytes": partial(lines_of, lambda number: f"{number % 90 + 10}\n"),
    "JSON of tiny arrays": lambda size: json.dumps([[number % 10] for number in range(size // 5)]),
}


def peak_bytes(text, focus=None):
    tracemalloc.start()
    process(text, SALIENT, focus)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def show_growth(name, make, focus=None):
    texts = {size: make(size) for size in (SMALL, LARGE)}
    seconds = race({size: partial(process, text, SALIENT, focus) for size, text in texts.items()}, rounds=3)
    show(f"{name}: CPU time on 3 MB", 1000 * seconds[LARGE], "ms")
    show(f"{name}: time on 3 MB / time on 0.3 MB", seconds[LARGE] / seconds[SMALL], "x", at_most=13)
    for size, text in texts.items():
        show(f"{name}: peak memory on {size / 1e6:g} MB / input", peak_bytes(text, focus) / len(text), "x", at_most=15)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kinds", nargs="+", choices=SAMPLES, help="measure only these kinds, with a focus")
    if kinds := parser.parse_args().kinds:
        for name in kinds:
            show_growth(f"{name}, with a focus", SAMPLES[name], FOCUS)
        return

    huge = log(LARGE) * 10
    cuts = {mode: partial(process, huge, Rule(max_bytes=16_000, truncation=mode)) for mode in ("head", "tail")}
    seconds = race({"count": lambda: huge.encode().count(b"\n"), **cuts}, rounds=5)
    for mode in cuts:
        show(f"{mode} on 30 MB / encoding it and counting its lines", seconds[mode] / seconds["count"], "x", at_most=2)

    for name, make in SHAPES.items():
        show_growth(name, make)
    for name, make in SAMPLES.items():
        show_growth(f"{name}, with a focus", make, FOCUS)

    for name, text in (("log", huge), ("all lines errors", SHAPES["all lines errors"](HUGE))):
        seconds = race({name: partial(process, text, SALIENT)}, rounds=1)
        show(f"{name}: CPU time on 30 MB", 1000 * seconds[name], "ms")
        show(f"{name}: peak memory on 30 MB / input", peak_bytes(text) / len(text), "x", at_most=15)


if __name__ == "__main__":
    main()
