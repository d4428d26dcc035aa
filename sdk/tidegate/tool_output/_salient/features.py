"""What is known about each line of a log, as named numbers for `weights` to weigh."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tidegate.tool_output._salient.log import Log
from tidegate.tool_output._salient.series import (
    Reals,
    best_of_run,
    closeness,
    count_around,
    fading_down,
    fading_up,
    group_sizes,
    lines_since,
    lines_until,
    log2,
    shifted,
)

Features = Iterator[tuple[str, NDArray[Any]]]

_FLOOR = -12.0
TROUBLE = ("error_label", "error", "failure", "crash", "exception", "timeout", "absence", "refusal", "cross")
DETAIL = ("assertion", "advice", "location", "frame", "pointer", "diff")
ROUTINE = ("success", "progress", "prompt", "marker", "warning", "retry")
_OUTCOME = ("exit", "tally", "verdict")


def weigh(features: Features, weights: Mapping[str, float], count: int) -> Reals:
    """The weighted sum for each of `count` lines: its log-odds, up to a constant, of explaining the failure."""
    total = np.zeros(count)
    for name, values in features:
        total += weights[name] * values
    return total


def line_features(log: Log) -> Features:
    """What a line says, how common it is, where it lies and what lies around it."""
    yield from _wording(log)
    yield from _rarity(log)
    yield from _place(log)
    yield from _surroundings(log)


def context_features(log: Log, scores: Reals) -> Features:
    """How a line's neighbours scored on their line features, since an explanation runs over several lines."""
    own = (scores - scores.max()).clip(_FLOOR)
    yield "own", own
    yield "best_near_below", fading_up(own, 0.5)
    yield "best_far_above", fading_down(own, 0.0625)
    yield "best_far_below", fading_up(own, 0.0625)
    yield "best_of_paragraph", best_of_run(own, log.after_blank)
    yield "best_of_indented_block", best_of_run(own, log.indent == 0)
    routine = log.having("tick", "passing", "progress", "prompt", "success")
    yield "best_between_routine_lines", np.where(routine, _FLOOR, best_of_run(own, routine))


def _wording(log: Log) -> Features:
    for name in (*TROUBLE, *DETAIL, *ROUTINE, *_OUTCOME):
        yield name, log.signals[name]
    yield "alarm", log.alarms
    yield "report", log.reports
    yield "tick", log.having("tick", "passing")
    yield "echoed", log.echoed
    yield "width", log2(log.width.clip(8, 256)) - 6
    yield "indented", log.indent > 0


def _rarity(log: Log) -> Features:
    repeats, family = log2(group_sizes(log.repeats)) / 2, log2(group_sizes(log.family)) / 2
    yield "novel", log.novel
    yield "copies", log2(group_sizes(log.copies)) / 2
    yield "repeats", repeats
    yield "family", family
    yield "alarm_repeats", log.alarms * repeats
    yield "alarm_family", log.alarms * family
    warnings = log.signals["warning"]
    yield "warning_among_many", warnings * log2(np.array(1 + warnings.sum())) / 4


def _place(log: Log) -> Features:
    """CI servers follow a failure with clean-up of any length, so the end of the failed step counts as an end."""
    step_ends = log.failed & ~shifted(log.failed, -1, False)
    to_step_end = np.where(step_ends, 1, np.where(log.failed, lines_until(step_ends), 4096))
    yield "in_failed_step", log.failed
    yield "lines_to_step_end", log2(to_step_end.clip(1, 4096)) / 2
    yield "lines_to_end", log2(np.arange(len(log), 0, -1)) / 2
    yield "above_exit", closeness(lines_until(log.signals["exit"] & ~log.signals["marker"]), 8)
    alarms = log.alarms & log.novel & log.failed
    yield "alarms_above", log2(1 + np.cumsum(alarms)) / 2
    yield "alarms_below", log2(1 + np.cumsum(alarms[::-1])[::-1]) / 2


def _surroundings(log: Log) -> Features:
    details = log.having("absence", "assertion", "refusal", "location", "pointer", "advice")
    yield "alarms_around", log2(1 + count_around(log.alarms & log.novel, 8))
    yield "details_around", log2(1 + count_around(details & log.novel, 8))
    for name, flags in (
        ("alarm", log.alarms & log.novel),
        ("report", log.reports),
        ("assertion", log.having("assertion", "pointer") & log.novel),
        ("frame", log.signals["frame"]),
        ("tally", log.signals["tally"]),
        ("routine", log.having("tick", "passing", "success", "progress")),
    ):
        yield f"below_{name}", closeness(lines_since(flags), 4)
        yield f"above_{name}", closeness(lines_until(flags), 4)
