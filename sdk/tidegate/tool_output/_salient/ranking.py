"""Orders the lines of a log by how much each helps to diagnose it."""

from collections.abc import Sequence

import numpy as np

from tidegate.tool_output._salient import weights
from tidegate.tool_output._salient.excerpt import excerpt
from tidegate.tool_output._salient.features import context_features, line_features, weigh
from tidegate.tool_output._salient.log import Log
from tidegate.tool_output._salient.series import (
    Integers,
    Reals,
    best_of_run,
    fading_down,
    fading_up,
    group_sizes,
    latest,
    lines_until,
    log2,
    rank_in_group,
    shifted,
)

_READ_BYTES = 4096
_LONGEST_TRACE = 60
_CHATTER_LINES = 128
_MESSAGE_LINES = 3

# A landmark goes right after the best line if it is short, and otherwise waits for the heart of the failure.
_SHORT_CLOSING_BYTES = 240
_SHORT_STEP_BYTES = 64
_HEART_LINES = 40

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


def rank_lines(lines: Sequence[bytes]) -> list[int] | None:
    """Indexes of `lines`, the most useful first. None when nothing has gone wrong and little is repeated."""
    if not any(map(bytes.strip, lines)):
        return None
    log = _read(lines)
    return rank(log, _likelihoods(log)) if _has_trouble(log) or 2 * log.novel.sum() < len(log) else None


def rank_records(lines: Sequence[bytes]) -> list[int]:
    """`rank_lines` for JSON Lines. Records that report no failure are taken from both ends in turn."""
    log = _read([line.replace(b"\\n", b"  ").replace(b"\\t", b"  ") for line in lines])
    if _has_trouble(log):
        return rank(log, _likelihoods(log))
    order: list[int] = np.column_stack((log.index, log.index[::-1])).ravel()[: len(log)].tolist()
    return order


def rank(log: Log, likelihoods: Reals) -> list[int]:
    """The order in which to keep lines, given how likely each is to explain the failure. An index may recur."""
    order = np.argsort(-_priorities(log, likelihoods), kind="stable")
    closing, step = _closing_landmarks(log), _step_landmarks(log, int(order[0]))
    short = (closing[log.width[closing] <= _SHORT_CLOSING_BYTES], step[log.width[step] <= _SHORT_STEP_BYTES])
    early, late = np.split(order, [_HEART_LINES])
    parts = (early[:1], *short, early, closing, step, late)
    indexes: list[int] = log.index[np.concatenate(parts)].tolist()
    return indexes


def _read(lines: Sequence[bytes]) -> Log:
    if max(map(len, lines)) > _READ_BYTES:
        lines = [line if len(line) <= _READ_BYTES else excerpt(line.strip(), _READ_BYTES) for line in lines]
    return Log(lines)


def _has_trouble(log: Log) -> bool:
    return bool((log.alarms | log.having("exit", "tally", "verdict", "timeout", "absence", "location")).any())


def _likelihoods(log: Log) -> Reals:
    own = weigh(line_features(log), weights.LINE, len(log))
    return weigh(context_features(log, own), weights.CONTEXT, len(log))


def _priorities(log: Log, likelihoods: Reals) -> Reals:
    """Worth per byte, with repeats held back and with context drawn along."""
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
    scores -= ~log.failed * np.where(latest(log.signals["clean_up"]) >= 0, _CLEAN_UP_COST, _OTHER_STEP_COST)
    # Carets and quoted source mean nothing without the line that introduces them.
    introductions: Reals = scores[latest(~log.signals["pointer"]).clip(0)]
    return scores.clip(max=introductions)


def _messages_first(log: Log, scores: Reals) -> Reals:
    """A new report just above a stack trace says what went wrong, so it goes no later than any of the frames."""
    frames, new = log.signals["frame"], log.reports & log.failed & log.novel
    ahead = lines_until(frames)
    messages = np.flatnonzero((new | shifted(new, 1, False)) & ~frames & (ahead <= _MESSAGE_LINES))
    raised = scores.copy()
    raised[messages] = np.maximum(scores[messages], best_of_run(scores, ~frames)[messages + ahead[messages]])
    return raised


def _best_of_trace(log: Log, scores: Reals) -> Reals:
    """Each line's score, or the best in its traceback or diff, which is of little use with lines missing."""
    frames = log.signals["frame"]
    source = shifted(frames, 1, False) & (log.indent > shifted(log.indent, 1, 0))
    within = log.having("frame", "pointer", "diff") | source
    within |= log.having("exception", "crash") & shifted(within, 1, False)
    starts = ~within
    short = group_sizes(np.cumsum(starts)) <= _LONGEST_TRACE
    return np.where(short, best_of_run(scores, starts), scores)


def _closing_landmarks(log: Log) -> Integers:
    """The last line, the closing count of failures, and the first line."""
    return np.concatenate(([len(log) - 1], np.flatnonzero(log.signals["tally"] & log.failed)[-1:], [0]))


def _step_landmarks(log: Log, line: int) -> Integers:
    """The exit status and the command of the CI step that printed `line`."""
    command = latest(log.commands)[line : line + 1]
    return np.concatenate((line + np.flatnonzero(log.signals["verdict"][line:])[:1], command[command >= 0]))
