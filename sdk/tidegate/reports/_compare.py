"""What `compare` returns. Pickles and checkpoints name this module."""

from enum import StrEnum

from pydantic import Field

from tidegate._model import Model, is_unset
from tidegate.reports._format import Unit
from tidegate.reports._gate import Verdict
from tidegate.reports._tally import Tally

_SUGGEST_ALPHA = (
    "Some cases pass in one trial and not in another, so a change may be chance. "
    "To tell a regression from noise, use --alpha 0.05, or alpha=0.05 in Python."
)


class Change(StrEnum):
    """How the result of one scenario under one evaluator changed. The members are in order of urgency."""

    REGRESSED = "regressed"
    INCOMPATIBLE_REVISION = "incompatible_revision"
    EDITED = "edited"
    """The scenario's input or expectation differs, by its hash, and the case did not regress."""
    REMOVED = "removed"
    WITHIN_NOISE = "within_noise"
    """Only with `alpha`: the result moved, up or down, by no more than chance explains."""
    STILL_FAILING = "still_failing"
    ADDED = "added"
    FIXED = "fixed"
    UNCHANGED = "unchanged"


UNJUDGED = frozenset({Change.INCOMPATIBLE_REVISION, Change.EDITED, Change.REMOVED})
"""The changes that could hide a regression. They fail a strict gate."""


class MeasurementChange(Model):
    """One measurement's mean over a case's trials, in each run. It is `None` in a run that lacks it."""

    name: str
    unit: Unit
    before: float | None
    after: float | None


class Case(Model):
    """One scenario under one evaluator, in both runs."""

    scenario_id: str
    evaluator: str
    """Empty for a scenario that only crashed, when neither run names an evaluator for it."""
    change: Change
    before: Tally | None
    """`None` when the baseline lacks the case."""
    after: Tally | None
    """`None` when the candidate lacks the case."""
    codes: tuple[str, ...] = ()
    """Why the candidate's trials did not pass: classes of target errors, then finding codes."""
    measurements: tuple[MeasurementChange, ...] = ()
    """Changed or not. Empty unless both runs have the case, at the same revision."""
    edited: bool = Field(default=False, exclude_if=is_unset)
    """Whether the scenario's hash differs between the runs, under the same `hash_key`."""
    exact: bool = Field(default=False, exclude_if=is_unset)
    """Whether `exact=` names the evaluator."""
    p_value: float | None = Field(default=None, exclude_if=is_unset)
    """With `alpha`, for a case that fell: the least `alpha` at which it alone would fail the gate.

    It is adjusted for all the other tests. A regressed case with a larger one is part of a fall of the whole suite.
    """


class EvaluatorChange(Model):
    """One evaluator over the scenarios that both runs have, unedited and at the same revision."""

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


class Comparison(Verdict):
    """What `compare` found. It is true when the candidate clears the gate."""

    cases: tuple[Case, ...] = Field(default=(), repr=False)
    """The most urgent change first, then by scenario and evaluator."""
    alpha: float | None = Field(default=None, repr=False, exclude_if=is_unset)
    """As given to `compare`."""
    evaluators: tuple[EvaluatorChange, ...] = Field(default=(), repr=False, exclude_if=is_unset)
    """With `alpha`, how the suite as a whole changed under each evaluator, by name."""
    too_few_trials: bool = Field(default=False, repr=False, exclude_if=is_unset)
    """With `alpha`, whether no outcome of so few trials could have reached it."""
    trials_needed: int | None = Field(default=None, repr=False, exclude_if=is_unset)
    """With `alpha`, the fewest trials in each run that can tell one scenario's collapse. `None` if all have enough."""

    @property
    def advice(self) -> tuple[str, ...]:
        """What limits the verdict and what to do about it, in sentences that hold no identifier."""
        if self.alpha is None:
            tallies = (tally for case in self.cases for tally in (case.before, case.after) if tally)
            mixed = any(0 < tally.passed < tally.counted for tally in tallies)
            return (_SUGGEST_ALPHA,) if mixed else ()
        if self.trials_needed is None:
            return ()
        what = "any regression" if self.too_few_trials else "one scenario's collapse"
        return (
            f"There were too few trials to tell {what} from noise at alpha={self.alpha:g}. "
            f"Give each scenario at least {self.trials_needed} in both runs.",
        )

    @property
    def regressions(self) -> tuple[Case, ...]:
        """The cases that got worse."""
        return tuple(case for case in self.cases if case.change is Change.REGRESSED)
