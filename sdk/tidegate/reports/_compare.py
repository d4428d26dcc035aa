"""What `compare` returns. Pickles and checkpoints name this module."""

from collections.abc import Iterable
from enum import StrEnum
from typing import TYPE_CHECKING

from pydantic import Field

from tidegate._model import Model, is_unset
from tidegate.reports._format import Unit
from tidegate.reports._gate import GateResult
from tidegate.reports._tally import Tally

NOTHING_PASSED = "nothing passed in the candidate"
NOTHING_COMPARED = "no case could be compared with the baseline, and not all pass"

_REPR_LENGTH = 240  # pytest cuts the middle out of a longer one.
_NAME_LENGTH = 48
_SUGGEST_ALPHA = (
    "Some cases pass in one trial and not in another, so a change may be chance. "
    "To tell a regression from noise, use --alpha 0.05, or alpha=0.05 in Python."
)
_REVIEW_EDITS = "An edited scenario can hide a regression. Review the edit, then record a new baseline."


class Change(StrEnum):
    """How the result of one scenario under one evaluator changed. The members are in order of urgency."""

    REGRESSED = "regressed"
    """A smaller share of trials passes, or a larger share does not, or crashes (even in a new or revised case)."""
    INCOMPATIBLE_REVISION = "incompatible_revision"
    """The evaluator's revision differs, so its verdicts and measurements are not compared."""
    EDITED = "edited"
    """Both runs used the same `hash_key`, and the scenario's hash differs. A case that got worse is still regressed."""
    REMOVED = "removed"
    """Only the baseline has the case, or what did not pass is now skipped."""
    WITHIN_NOISE = "within_noise"
    """Only with `alpha`: the result moved, up or down, by no more than chance explains."""
    STILL_FAILING = "still_failing"
    """Both runs have trials that do not pass, and the candidate is no worse."""
    ADDED = "added"
    """Only the candidate has the case, or it was skipped and now passes."""
    FIXED = "fixed"
    """The baseline had trials that did not pass. The candidate has none, and a larger share of passes."""
    UNCHANGED = "unchanged"
    """Every trial of the baseline passed or was skipped, and the candidate is within the tolerance."""


UNJUDGED = frozenset({Change.INCOMPATIBLE_REVISION, Change.EDITED, Change.REMOVED})
"""The changes that could hide a regression. They fail a strict gate."""


class MeasurementChange(Model):
    """One measurement's mean over a case's trials, in each run. It is `None` in a run that lacks it."""

    name: str
    unit: Unit
    before: float | None
    after: float | None


class Case(Model):
    """One scenario under one evaluator, over all its trials in both runs."""

    scenario_id: str
    """The scenario's id."""
    evaluator: str
    """The evaluator's name. Empty for a scenario that only crashed, when neither run names an evaluator for it."""
    change: Change
    """What became of the case."""
    before: Tally | None
    """The baseline's trials, as a tally like `Gate.tally`. `None` when the baseline lacks the case."""
    after: Tally | None
    """The same for the candidate."""
    codes: tuple[str, ...] = ()
    """Why the candidate's trials did not pass: classes of target errors, then finding codes."""
    measurements: tuple[MeasurementChange, ...] = ()
    """Each measurement's `name` and `unit`, and its means `before` and `after`, whether or not it changed.

    Empty unless both runs have the case, at the same revision. A mean is `None` in a run that lacks the measurement.
    """
    edited: bool = Field(default=False, exclude_if=is_unset)
    """Whether the scenario's hash differs between the runs, under the same `hash_key`."""
    p_value: float | None = Field(default=None, exclude_if=is_unset)
    """With `alpha`, for a case that fell: the least `alpha` at which it alone would fail the gate.

    It is adjusted for all the other tests. A regressed case with a larger one is part of a fall of the whole suite,
    and one with none broke a rule that allows no noise.
    """

    if TYPE_CHECKING:

        def __init__(
            self,
            *,
            scenario_id: str,
            evaluator: str,
            change: Change | str,
            before: Tally | None,
            after: Tally | None,
            codes: Iterable[str] = ...,
            measurements: Iterable[MeasurementChange] = ...,
            edited: bool = ...,
            p_value: float | None = ...,
        ) -> None: ...


class EvaluatorChange(Model):
    """One evaluator over the scenarios that both runs have at the same revision.

    The figures leave out edited scenarios, unless all are. `p_value` is for the suite with or without them.
    """

    evaluator: str
    before: Tally
    after: Tally
    difference: float
    """The change in the share of trials that pass, from -1 to 1: a weighted mean of the changes within scenarios."""
    interval: tuple[float, float]
    """An approximate 95% interval for `difference`. It describes, and `p_value` decides."""
    p_value: float | None
    """The least `alpha` at which the suite's fall would fail the gate. `None` for an evaluator in `exact=`."""
    regressed: bool
    """Whether the suite as a whole fell by more than chance explains."""


class Comparison(GateResult):
    """What `compare` found. It is true when the candidate clears the gate.

    So a release test is `assert compare(...)`. When that fails, pytest shows the problems and the worst cases.
    """

    cases: tuple[Case, ...] = Field(default=(), repr=False)
    """Every case: the most urgent change first, then by scenario and evaluator."""
    alpha: float | None = Field(default=None, repr=False, exclude_if=is_unset)
    """As given to `compare`."""
    evaluators: tuple[EvaluatorChange, ...] = Field(default=(), repr=False, exclude_if=is_unset)
    """With `alpha`, how the suite as a whole changed under each evaluator, in order of name.

    Each has the `evaluator`, the tallies `before` and `after`, and whether the suite `regressed`. `difference` is the
    Mantel-Haenszel change in the share of passes, from -1 to 1, and `interval` is a normal 95% interval around it, not
    adjusted. These leave out edited scenarios, unless all are edited. `p_value`, which decides, is the least `alpha` at
    which the fall would fail the gate, and `None` for an evaluator in `exact`.
    """
    too_few_trials: bool = Field(default=False, repr=False, exclude_if=is_unset)
    """With `alpha`, whether no outcome of so few trials could have reached it."""
    trials_needed: int | None = Field(default=None, repr=False, exclude_if=is_unset)
    """With `alpha`, how many trials in each run would detect one scenario's collapse, if these may be too few.

    They may be if a collapse could not reach `alpha` (under four trials at 0.05), or if one was put down to noise. The
    more cases vary, the more trials a collapse needs.
    """

    if TYPE_CHECKING:

        def __init__(
            self,
            *,
            problems: Iterable[str] = ...,
            cases: Iterable[Case] = ...,
            alpha: float | None = ...,
            evaluators: Iterable[EvaluatorChange] = ...,
            too_few_trials: bool = ...,
            trials_needed: int | None = ...,
        ) -> None: ...

    @property
    def advice(self) -> tuple[str, ...]:
        """What limits the verdict and what to do about it, in sentences that hold no identifier."""
        advice = []
        tallies = (tally for case in self.cases for tally in (case.before, case.after) if tally)
        if self.alpha is None and any(0 < tally.passed < tally.counted for tally in tallies):
            advice.append(_SUGGEST_ALPHA)
        if self.trials_needed is not None:
            what = "tell any regression" if self.too_few_trials else "be sure of telling one scenario's collapse"
            advice.append(
                f"There were too few trials to {what} from noise at alpha={self.alpha:g}. "
                f"Give each scenario at least {self.trials_needed} in both runs."
            )
        if any(case.edited for case in self.cases):
            advice.append(_REVIEW_EDITS)
        return tuple(advice)

    @property
    def regressions(self) -> tuple[Case, ...]:
        """The cases that got worse."""
        return tuple(case for case in self.cases if case.change is Change.REGRESSED)

    def __repr__(self) -> str:
        """The problems and the worst of the cases behind them, which is what a failed `assert` shows."""
        label, blamed = "regressed", sorted(self.regressions, key=_worst_first)
        if not blamed and {NOTHING_PASSED, NOTHING_COMPARED}.intersection(self.problems):
            label, blamed = "not_passing", [it for it in self.cases if it.after and it.after.passed < it.after.counted]
        if not blamed:
            label, blamed = "not_compared", [case for case in self.cases if case.change in UNJUDGED]
        names = list(dict.fromkeys(map(_name, blamed))) if self.problems else []
        if not names:
            return super().__repr__()
        start = f"Comparison(problems={self.problems!r}, {label}=["
        shown = 1
        while shown < len(names) and len(start + _listed(names, shown + 1)) <= _REPR_LENGTH:
            shown += 1
        return start + _listed(names, shown)


def only_crashed(case: Case) -> bool:
    """Whether the case regressed through crashes, with no more of its trials failing in other ways."""
    if case.change is not Change.REGRESSED or not (case.after and case.after.crashed):
        return False
    old, new = case.before or Tally(), case.after
    old_trials, new_trials = old.counted + old.skipped or 1, new.counted + new.skipped
    old_failures, new_failures = (tally.failed + tally.errors + tally.unverified for tally in (old, new))
    more_crashes = new.crashed * old_trials > old.crashed * new_trials
    return more_crashes and new_failures * old_trials <= old_failures * new_trials


def _worst_first(case: Case) -> tuple[bool, float]:
    """The largest falls first. With `alpha`, cases that broke an exact rule have no p-value, and come before them."""
    return case.p_value is not None, (case.after or Tally()).pass_rate - (case.before or Tally()).pass_rate


def _name(case: Case) -> str:
    """Quoted, so that an id holds no line break or terminal control. A crash has one name for all its cases."""
    by_scenario = "crashed" if only_crashed(case) else "edited" if case.change is Change.EDITED else None
    scenario, detail = (_shortened(text) for text in (case.scenario_id, by_scenario or case.evaluator))
    return repr(f"{scenario}: {detail}")


def _shortened(text: str) -> str:
    half = _NAME_LENGTH // 2
    return text if len(text) <= _NAME_LENGTH else f"{text[: half - 3]}...{text[-half:]}"


def _listed(names: list[str], shown: int) -> str:
    more = f" and {len(names) - shown:,} more" if shown < len(names) else ""
    return f"{', '.join(names[:shown])}]{more})"
