"""The outcome of a gate, and `check`, which judges one run."""

import math
from collections.abc import Iterable
from typing import TYPE_CHECKING

from tidegate._errors import ConfigurationError
from tidegate._model import Model
from tidegate.reports._report import Report
from tidegate.reports._tally import Tally, samples_of, tally_samples


class GateResult(Model):
    """The outcome of a gate. It is true when the gate is cleared, so `assert` works on it."""

    problems: tuple[str, ...] = ()
    """Why the gate is not cleared, in words that hold no identifier."""

    def __bool__(self) -> bool:
        return not self.problems


class Gate(GateResult):
    """What `check` found. It is true when the gate is cleared."""

    tally: Tally
    """The run's samples, each counted once under the worst of its assessments.

    A tally has the counts `passed`, `failed`, `unverified`, `errors`, `skipped` and `crashed`. `counted` is all but the
    skipped ones, `pass_rate` is the share of those that passed, and `interval` is Wilson's 95% interval for that rate.
    """

    if TYPE_CHECKING:

        def __init__(self, *, problems: Iterable[str] = ..., tally: Tally) -> None: ...


def check(reports: Report | Iterable[Report], *, min_pass_rate: float = 1.0, min_samples: int = 1) -> Gate:
    """Whether enough of a run's samples pass. A run in which none passed never clears the gate.

    Each sample counts once, under the worst of its assessments: fail, error, unverified, pass and skipped, in that
    order. One with no assessments is unverified. The pass rate is the samples that passed over all that were not
    skipped, so crashes count against it.

    A pass of `tidegate.run` counts only in a run that has no other evaluator. Otherwise a sample that your evaluators
    all skipped is skipped, and one that none of them saw is unverified.

    Args:
        reports: The run: a report, or its batches as `load` returns them.
        min_pass_rate: The lowest pass rate that clears the gate, from 0 to 1.
        min_samples: The fewest samples that clear it, not counting skipped ones. Use it to notice that a shard's
            batches are missing, or that most samples were skipped.

    Example:
        >>> from tidegate.reports import Sample
        >>> crash = Sample(scenario_id="refund", target_error=TimeoutError())
        >>> gate = check(Report.build([crash], id="nightly", suite="support@1", target="agent@7"), min_pass_rate=0.9)
        >>> bool(gate), gate.problems
        (False, ('no sample passed',))
    """
    check_share(min_pass_rate, "the minimum pass rate")
    if min_samples < 1:
        raise ConfigurationError("the minimum number of samples must be at least 1")
    tally = tally_samples(samples_of(reports))
    problems = []
    if not tally.passed:
        problems.append("no sample passed")
    elif tally.pass_rate < min_pass_rate:
        problems.append(f"the pass rate is {percent(tally.pass_rate)}, below the {min_pass_rate * 100:.12g}% required")
    if min_samples > max(tally.counted, 1):
        problems.append(f"{tally.counted:,} of the {min_samples:,} samples required were counted")
    return Gate(problems=tuple(problems), tally=tally)


def check_share(value: float, what: str) -> None:
    """Refuse a value outside 0 to 1."""
    if not 0 <= value <= 1:  # This refuses NaN too, which would clear every gate.
        raise ConfigurationError(f"{what} must be from 0 to 1, such as 0.95 for 95%")


def plural(count: int, noun: str) -> str:
    """Such as `1 sample` or `5,000 samples`."""
    return f"{count:,} {noun if count == 1 else noun + 's'}"


def percent(rate: float) -> str:
    """A rate as a percentage, rounded down to one decimal so that it never appears to meet a minimum that it missed."""
    return f"{math.floor(round(rate * 1000, 6)) / 10:g}%"
