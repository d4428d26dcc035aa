"""The trial that is running, through which a target can tell the runner what an agent did before it crashed."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

from tidegate._telemetry import warn
from tidegate.evals._errors import describe_error
from tidegate.evals._observation import Observation
from tidegate.evals._scenarios import Scenario


@dataclass(eq=False)
class Trial:
    """One run of one scenario."""

    report_id: str
    scenario: Scenario
    number: int
    duration: float = 0.0
    observe_so_far: Callable[[], Observation | None] | None = None
    """Set by a target. It is called on another thread if the agent raises or times out, so it may still be running."""
    account: str | None = None
    """Set by a target, if telemetry asks whose run it is."""

    def unfinished_observation(self) -> Observation | None:
        """What the agent had done when it raised or timed out, if its target can tell."""
        try:
            observation = self.observe_so_far and self.observe_so_far()
        except Exception as error:
            warn("evals", "An unfinished trial could not be observed: %s.", describe_error(error))
            return None
        return observation and observation.model_copy(update={"scenario": self.scenario, "duration": self.duration})


_current: ContextVar[Trial | None] = ContextVar("tidegate_trial", default=None)


def current_trial() -> Trial | None:
    """The trial whose agent is being called, or None outside a runner."""
    return _current.get()


@contextmanager
def running(trial: Trial) -> Iterator[None]:
    """Make `trial` the current one, and time it."""
    token, started = _current.set(trial), time.perf_counter()
    try:
        yield
    finally:
        trial.duration = time.perf_counter() - started
        _current.reset(token)
