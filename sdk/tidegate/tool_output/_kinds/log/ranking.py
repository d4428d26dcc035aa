"""Orders the lines of a log by how much each helps to diagnose it.

A small linear model weighs the features of each line and its neighbours into log-odds that it explains the failure.
Those become a priority for each byte. Repeats are lowered, so that a root cause survives thousands of retries, and the
lines around a good one are raised. In a CI job, the step that failed comes before any clean-up.

`python -m tests.benchmarks.fit_salient` fits the weights.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tidegate.tool_output._arrays import (
    Integers,
    Reals,
    best_of_run,
    closeness,
    count_around,
    fading_down,
    fading_up,
    group_sizes,
    last_flagged,
    lines_since,
    lines_until,
    log2,
    rank_in_group,
    shifted,
)
from tidegate.tool_output._kinds.log import weights
from tidegate.tool_output._kinds.log.lines import LogLines
from tidegate.tool_output._lines import excerpt

_READ_BYTES = 4096
_LONGEST_TRACE = 60
_CHATTER_LINES = 128
_MESSAGE_LINES = 3

# A landmark, such as the exit status, goes right after the best line if it is short, and else after the best 40.
_SHORT_CLOSING_BYTES = 240
_SHORT_STEP_BYTES = 64
_CORE_LINES = 40

# In log-odds, like the weights. The first three apply at each doubling: of a line's size, and of its repeats.
_SIZE_COST = 0.7
_COPY_COST = 1.5
_REPEAT_COST = 0.2
_EVERY_REPEAT_COST = 1 / 32
_CHATTER_COST = 0.75
_NEW_FAILURE_LAGS = (0.25, 1.25, 2.25)
_TRACE_LAG = 0.5
_NEIGHBOUR_LAG = 2.0
_FADE_DOWN = 0.5
_FADE_UP = 0.6
_OTHER_STEP_COST = 1.0
_CLEAN_UP_COST = 4.0


def rank_lines(log: LogLines) -> list[int]:
    """Indexes of the lines that `log` was read from, the most useful first."""
    return rank(log, _likelihoods(log))


def rank(log: LogLines, likelihoods: Reals) -> list[int]:
    """The order in which to keep lines, given how likely each is to explain the failure. An index may recur."""
    order = np.argsort(-_priorities(log, likelihoods), kind="stable")
    closing, step = _closing_landmarks(log), _step_landmarks(log, int(order[0]))
    short = (closing[log.width[closing] <= _SHORT_CLOSING_BYTES], step[log.width[step] <= _SHORT_STEP_BYTES])
    early, late = np.split(order, [_CORE_LINES])
    parts = (early[:1], *short, early, closing, step, late)
    indexes: list[int] = log.index[np.concatenate(parts)].tolist()
    return indexes


def read_lines(lines: Sequence[bytes]) -> LogLines:
    if max(map(len, lines)) > _READ_BYTES:
        lines = [line if len(line) <= _READ_BYTES else excerpt(line.strip(), _READ_BYTES) for line in lines]
    return LogLines(lines)


def has_trouble(log: LogLines) -> bool:
    return bool((log.alarms | log.having("exit", "tally", "verdict", "timeout", "absence", "location")).any())


def _likelihoods(log: LogLines) -> Reals:
    own = weigh(line_features(log), weights.LINE, len(log))
    return weigh(context_features(log, own), weights.CONTEXT, len(log))


def _priorities(log: LogLines, likelihoods: Reals) -> Reals:
    """Score per byte, lowered for repeats and raised near lines that score well."""
    scores = likelihoods - _SIZE_COST * log2(log.width.clip(0, 512) + 16)

    # The weights describe a log's main failure. A report far from it may be another, or the cause of it.
    for flags, lag in zip((log.signals["annotation"], log.reports, log.alarms), _NEW_FAILURE_LAGS, strict=True):
        new = flags & log.failed & log.novel
        floor = scores.max() - lag - log2(np.array(max(1, new.sum()))) / 2
        scores = np.where(new, scores.clip(floor), scores)

    scores -= _COPY_COST * log2(1 + rank_in_group(log.copies, scores))
    repeat = rank_in_group(log.repeats, scores)
    scores -= _REPEAT_COST * log2(1 + repeat) + _EVERY_REPEAT_COST * repeat
    # What a program says hundreds of times matters less than what it said just around a failure.
    scores -= _CHATTER_COST * ~log.alarms * log2((group_sizes(log.repeats) / _CHATTER_LINES).clip(1))

    scores = np.maximum(_messages_first(log, scores), _best_of_trace(log, scores) - _TRACE_LAG)
    nearby = np.maximum(fading_down(scores, _FADE_DOWN), fading_up(scores, _FADE_UP))
    scores = np.maximum(scores, nearby - _NEIGHBOUR_LAG)
    scores -= ~log.failed * np.where(last_flagged(log.signals["clean_up"]) >= 0, _CLEAN_UP_COST, _OTHER_STEP_COST)
    # Carets and quoted source mean nothing without the line that introduces them.
    introductions: Reals = scores[last_flagged(~log.signals["pointer"]).clip(0)]
    return scores.clip(max=introductions)


def _messages_first(log: LogLines, scores: Reals) -> Reals:
    """A new report just above a stack trace says what went wrong, so it goes no later than any of the frames."""
    frames, new = log.signals["frame"], log.reports & log.failed & log.novel
    ahead = lines_until(frames)
    messages = np.flatnonzero((new | shifted(new, 1, False)) & ~frames & (ahead <= _MESSAGE_LINES))
    raised = scores.copy()
    raised[messages] = np.maximum(scores[messages], best_of_run(scores, ~frames)[messages + ahead[messages]])
    return raised


def _best_of_trace(log: LogLines, scores: Reals) -> Reals:
    """Each line's score, or the best in its traceback or diff, which is of little use with lines missing."""
    frames = log.signals["frame"]
    source = shifted(frames, 1, False) & (log.indent > shifted(log.indent, 1, 0))
    within = log.having("frame", "pointer", "diff") | source
    within |= log.having("exception", "crash") & shifted(within, 1, False)
    starts = ~within
    short = group_sizes(np.cumsum(starts)) <= _LONGEST_TRACE
    return np.where(short, best_of_run(scores, starts), scores)


def _closing_landmarks(log: LogLines) -> Integers:
    """The last line, the closing count of failures, and the first line."""
    return np.concatenate(([len(log) - 1], np.flatnonzero(log.signals["tally"] & log.failed)[-1:], [0]))


def _step_landmarks(log: LogLines, line: int) -> Integers:
    """The exit status and the command of the CI step that printed `line`."""
    command = last_flagged(log.commands)[line : line + 1]
    return np.concatenate((line + np.flatnonzero(log.signals["verdict"][line:])[:1], command[command >= 0]))


# Features: what is known about each line, as named numbers that `weights` weighs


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
        if values.dtype == np.bool_:
            total[values.nonzero()] += weights[name]  # Most flags are rare.
        else:
            total += weights[name] * values
    return total


def line_features(log: LogLines) -> Features:
    """What a line says, how common it is, where it lies and what lies around it."""
    yield from _wording(log)
    yield from _rarity(log)
    yield from _place(log)
    yield from _surroundings(log)


def context_features(log: LogLines, scores: Reals) -> Features:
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


def _wording(log: LogLines) -> Features:
    for name in (*TROUBLE, *DETAIL, *ROUTINE, *_OUTCOME):
        yield name, log.signals[name]
    yield "alarm", log.alarms
    yield "report", log.reports
    yield "tick", log.having("tick", "passing")
    yield "echoed", log.echoed
    yield "width", log2(log.width.clip(8, 256)) - 6
    yield "indented", log.indent > 0


def _rarity(log: LogLines) -> Features:
    repeats, family = log2(group_sizes(log.repeats)) / 2, log2(group_sizes(log.family)) / 2
    yield "novel", log.novel
    yield "copies", log2(group_sizes(log.copies)) / 2
    yield "repeats", repeats
    yield "family", family
    yield "alarm_repeats", log.alarms * repeats
    yield "alarm_family", log.alarms * family
    warnings = log.signals["warning"]
    yield "warning_among_many", warnings * log2(np.array(1 + warnings.sum())) / 4


def _place(log: LogLines) -> Features:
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


def _surroundings(log: LogLines) -> Features:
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
