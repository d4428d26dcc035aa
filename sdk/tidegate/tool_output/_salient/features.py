"""What is known about each line of a log, as named numbers for `weights` to weigh."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tidegate.tool_output._salient.log import Log
from tidegate.tool_output._salient.series import (
    FAR,
    Flags,
    Reals,
    best_of_run,
    closeness,
    fading_down,
    fading_up,
    group_sizes,
    latest,
    lines_since,
    lines_until,
    log2,
    shifted,
)

Features = Iterator[tuple[str, NDArray[Any]]]

_FLOOR = -12.0


def alarms(log: Log) -> Flags:
    """The lines that plainly report a failure."""
    loud = log.having("error_label", "shout", "exception", "crash", "cross", "annotation", "failure", "error")
    return loud & ~log.having("tick", "exit")


def own_features(log: Log) -> Features:
    """What a line says, how common it is, and where it lies."""
    yield from log.signals.items()
    yield "echoed", log.echoed
    yield "width", log2(log.width.clip(8, 256)) - 6
    yield "very_wide", log2(log.width.clip(256, 4096)) - 8
    yield "indented", log.indent > 0
    yield "after_blank", log.after_blank
    yield "copies", log2(group_sizes(log.copies)) / 2
    yield "repeats", log2(group_sizes(log.repeats)) / 2
    yield "family", log2(group_sizes(log.family)) / 2
    first = log.repeats == np.arange(len(log))
    yield "first_of_kind", first

    alarm = alarms(log)
    yield "alarm", alarm
    for name in ("location", "warning", "absence", "assertion"):
        yield f"{name}_when_common", log.signals[name] * log2(np.full(1, 1 + log.signals[name].sum())) / 4
    yield "alarm_when_common", alarm * log2(np.full(1, 1 + (alarm & first).sum())) / 4
    yield "alarm_with_location", alarm & log.signals["location"]
    yield from _place(log)

    for name, flags in (
        ("alarm", alarm & first),
        ("assertion", log.having("assertion", "pointer") & first),
        ("tally", log.signals["tally"]),
        ("routine", log.having("tick", "success", "progress")),
        ("warning", log.signals["warning"]),
    ):
        yield f"below_{name}", closeness(lines_since(flags), 4)
        yield f"above_{name}", closeness(lines_until(flags), 4)


def _place(log: Log) -> Features:
    """Where a line lies in relation to the exit statuses, which CI servers follow with clean-up of any length."""
    index = np.arange(len(log))
    exits = log.having("exit")
    failed = failed_steps(log)
    yield "in_failed_step", failed
    ends = failed & ~shifted(failed, -1, False)
    if not ends.any():
        ends[-1] = True
    until_end = lines_until(ends)
    aftermath = until_end >= FAR
    yield "aftermath", aftermath
    yield "lines_to_failure", np.where(aftermath, 0, log2(until_end)) / 2
    yield "just_before_failure", closeness(until_end, 12)
    yield "lines_to_end", log2(len(log) - index) / 2
    yield "just_before_exit", closeness(lines_until(exits), 8)
    yield "after_an_exit", lines_since(exits) < FAR
    yield "alarms_below", log2(1 + np.cumsum((alarms(log) & failed)[::-1])[::-1]) / 2
    yield "alarms_above", log2(1 + np.cumsum(alarms(log) & failed)) / 2


def failed_steps(log: Log) -> Flags:
    """The lines from the start of a CI step to its last failing exit status. All lines, if nothing has one."""
    starts = log.having("step", "script")
    verdicts = log.having("exit", "annotation") & ~log.signals["marker"]
    if not verdicts.any():
        return np.ones(len(log), np.bool_)
    return verdicts | (lines_until(verdicts) < np.minimum(lines_until(starts), FAR))


def context_features(log: Log, scores: Reals) -> Features:
    """How the lines around a line scored on their own features."""
    own = (scores - scores.max()).clip(_FLOOR)
    yield "own", own
    for by in (1, 2):
        yield f"above_{by}", shifted(own, by, _FLOOR)
        yield f"below_{by}", shifted(own, -by, _FLOOR)
    for name, slope in (("near", 0.5), ("far", 0.0625)):
        yield f"{name}_above", fading_down(own, slope)
        yield f"{name}_below", fading_up(own, slope)
    yield "paragraph", best_of_run(own, log.after_blank)
    yield "block", best_of_run(own, log.indent == 0)
    yield "run", best_of_run(own, log.family != shifted(log.family, 1, -1))
