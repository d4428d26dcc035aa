"""The state of one pass over a suite: which trials are left, what the others gave, and the progress shown."""

import logging
import threading
from collections import deque
from collections.abc import Sequence
from contextlib import AbstractContextManager
from copy import deepcopy
from typing import NamedTuple

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from tidegate.evals._assessor import Assessor
from tidegate.evals._errors import describe
from tidegate.evals._observation import Observation
from tidegate.evals._scenarios import Scenario
from tidegate.evals._threads import Awaiter
from tidegate.reports import DecodedTargetError, Report, Sample, Status, TargetErrorClass, Timestamp
from tidegate.reports._compare import tally_samples
from tidegate.reports._report import classify_error

logger = logging.getLogger("tidegate.evals")


class Trial(NamedTuple):
    scenario: Scenario
    number: int

    def fresh_scenario(self) -> Scenario:
        """A copy for the agent, which may change its input: LangGraph gives messages their ids in place."""
        try:
            return self.scenario.model_copy(update={"input": deepcopy(self.scenario.input)})
        except TypeError:  # The input holds something that cannot be copied, such as a connection.
            return self.scenario


class Trials(AbstractContextManager["Trials"]):
    """Safe to use from many threads. Leaving the `with` block ends the pass, and later results are ignored."""

    def __init__(
        self, assessor: Assessor, awaiter: Awaiter, scenarios: Sequence[Scenario], *, trials: int, progress: bool
    ) -> None:
        self._assessor = assessor
        self._awaiter = awaiter
        # Every scenario has its first trial before any has a second, so a pass that is cut short covers the most.
        self._all = [Trial(scenario, number) for number in range(trials) for scenario in scenarios]
        self._left = deque(self._all)
        self._samples: dict[tuple[str, int], Sample] = {}
        self._tally = dict.fromkeys(("passed", "failed", "errors", "skipped"), 0)
        self._lock = threading.Lock()
        self._ended = False
        self._started_at = Timestamp.now()
        self._progress = Progress(
            BarColumn(),
            MofNCompleteColumn(),
            TextColumn(", ".join(f"{{task.fields[{name}]}} {name}" for name in self._tally)),
            TimeElapsedColumn(),
            console=Console(stderr=True),
            redirect_stdout=False,
            disable=not progress,
        )
        self._bar = self._progress.add_task("", total=len(self._all), passed=0, failed=0, errors=0, skipped=0)

    def __len__(self) -> int:
        return len(self._all)

    def __enter__(self) -> "Trials":
        if not self._progress.disable:
            self._progress.start()
        return self

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            self._ended = True
        self._awaiter.close()
        if not self._progress.disable:
            self._progress.stop()

    def take(self) -> Trial | None:
        """The next trial to run, if any."""
        with self._lock:
            return self._left.popleft() if self._left and not self._ended else None

    def finish(self, trial: Trial, outcome: object) -> None:
        """Assess what the agent returned or raised. It runs the evaluators, so keep it off an event loop."""
        if self._ended:
            return
        sample = self._sample(trial, outcome)
        with self._lock:
            if isinstance(outcome, KeyboardInterrupt):  # The Ctrl-C landed in the agent's own code.
                self._left.clear()
            if not self._ended:
                self._samples[trial.scenario.id, trial.number] = sample
                self._tally[_column(sample)] += 1
                self._progress.update(self._bar, advance=1, **self._tally)  # type: ignore[arg-type]

    def report(self, report_id: str | None) -> Report:
        """All trials, with those that did not finish as cancelled, so that no gate takes a part for the whole."""
        if unfinished := len(self._all) - len(self._samples):
            logger.warning("Stopped early: %d of %d trials are reported as cancelled.", unfinished, len(self._all))
        samples = [
            self._samples.get((scenario.id, number))
            or Sample(scenario_id=scenario.id, trial_index=number, target_error=TargetErrorClass.CANCELLED)
            for scenario, number in self._all
        ]
        return self._assessor.report(samples, self._started_at, report_id)

    def _sample(self, trial: Trial, outcome: object) -> Sample:
        scenario, number = trial
        if isinstance(outcome, Observation):
            observation = outcome.model_copy(update={"scenario": scenario})
            sample = self._assessor.sample(scenario.id, number, observation, self._awaiter)
            return sample.model_copy(update={"observation": observation})
        error = outcome
        if not isinstance(error, BaseException):
            error = DecodedTargetError(TargetErrorClass.INVALID_OBSERVATION)
        cause = "" if isinstance(error, DecodedTargetError) else f" ({describe(error)})"
        logger.warning("Trial %d of %r ended as %s%s.", number, scenario.id, classify_error(error).value, cause)
        return Sample(scenario_id=scenario.id, trial_index=number, target_error=error)


def _column(sample: Sample) -> str:
    statuses = {assessment.status for assessment in sample.assessments}
    if sample.target_error is not None or Status.ERROR in statuses:
        return "errors"
    if statuses & {Status.FAIL, Status.UNVERIFIED}:
        return "failed"
    return "skipped" if tally_samples([sample]).skipped else "passed"
