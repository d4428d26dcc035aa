"""Runs a suite of scenarios against an agent and reports on them."""

import asyncio
import inspect
import os
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import wait
from contextlib import AbstractContextManager, contextmanager, suppress
from copy import deepcopy
from types import FrameType
from typing import Any, NamedTuple, Protocol, runtime_checkable

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from tidegate import ConfigurationError
from tidegate._telemetry import warn
from tidegate.evals._assessor import DEFAULT_TIMEOUT, Assessor, Evaluators, EvaluatorSet
from tidegate.evals._errors import checked_count, checked_name, checked_timeout, describe
from tidegate.evals._observation import Observation
from tidegate.evals._scenarios import Scenario, load_scenarios
from tidegate.evals._threads import Awaiter, in_thread
from tidegate.reports import DecodedTargetError, Report, Sample, Status, TargetErrorClass, Timestamp
from tidegate.reports._compare import tally_samples
from tidegate.reports._report import classify_error


@runtime_checkable
class Target(Protocol):
    """An agent that can say what it did. `langchain_tidegate.reports.ObservedAgent` is one."""

    def observe(self, scenario: Scenario, *, stop: threading.Event) -> Observation:
        """Run one trial, or raise. `stop` is set when nobody is waiting for the result any more."""

    async def aobserve(self, scenario: Scenario) -> Observation:
        """Run one trial, or raise. It is cancelled when nobody is waiting for the result any more."""


Agent = Target | Callable[[Scenario], Any]


def as_target(agent: Agent, awaiter: Awaiter) -> Target:
    """`agent` itself if it is a target, or a target that calls it."""
    if isinstance(agent, Target):
        return agent
    if hasattr(agent, "invoke"):
        raise ConfigurationError("Wrap a LangChain agent in langchain_tidegate.reports.ObservedAgent(agent).")
    if not callable(agent):
        raise ConfigurationError(f"The agent is a {type(agent).__name__}. Pass a function of the scenario or a Target.")
    return _FunctionTarget(agent, awaiter)


class _FunctionTarget:
    """A plain or async function that returns the answer, a structured response or an `Observation`."""

    def __init__(self, function: Callable[[Scenario], Any], awaiter: Awaiter) -> None:
        self._function = function
        self._awaiter = awaiter

    def observe(self, scenario: Scenario, *, stop: threading.Event) -> Observation:
        started = time.perf_counter()
        result = self._function(scenario)
        if inspect.isawaitable(result):
            result = self._awaiter.wait(result)
        return _observation(result, scenario, time.perf_counter() - started)

    async def aobserve(self, scenario: Scenario) -> Observation:
        started = time.perf_counter()
        if inspect.iscoroutinefunction(self._function):
            result = self._function(scenario)
        else:
            result = await asyncio.wrap_future(in_thread(self._function, scenario))
        if inspect.isawaitable(result):
            result = await result
        return _observation(result, scenario, time.perf_counter() - started)


def _observation(result: object, scenario: Scenario, duration: float) -> Observation:
    if result is None:
        raise DecodedTargetError(TargetErrorClass.INVALID_OBSERVATION)
    if isinstance(result, Observation):
        return result if "duration" in result.model_fields_set else result.model_copy(update={"duration": duration})
    if not isinstance(result, str):
        return Observation(output=result, structured=result, duration=duration)
    asked = [{"role": "user", "content": scenario.input}] if isinstance(scenario.input, str) else []
    messages = (*asked, {"role": "assistant", "content": result})
    return Observation(output=result, answer=result, messages=messages, duration=duration)


Scenarios = Iterable[Scenario] | str | os.PathLike[str]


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
            warn("evals", "Stopped early: %d of %d trials are reported as cancelled.", unfinished, len(self._all))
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
        warn("evals", "Trial %d of %r ended as %s%s.", number, scenario.id, classify_error(error).value, cause)
        return Sample(scenario_id=scenario.id, trial_index=number, target_error=error)


def _column(sample: Sample) -> str:
    statuses = {assessment.status for assessment in sample.assessments}
    if sample.target_error is not None or Status.ERROR in statuses:
        return "errors"
    if statuses & {Status.FAIL, Status.UNVERIFIED}:
        return "failed"
    return "skipped" if tally_samples([sample]).skipped else "passed"


WAKE_SECONDS = 0.2
"""Any thread may be given a signal, but only the main one runs its handler, and not until it wakes."""


@contextmanager
def on_ctrl_c(action: Callable[[], object]) -> Iterator[None]:
    """Take the first Ctrl-C, which `asyncio.run` would turn into a cancellation that leaves no result to return.

    Blocks may overlap, and one Ctrl-C then reaches them all. It does nothing off the main thread.
    """
    previous = signal.getsignal(signal.SIGINT)
    if threading.current_thread() is not threading.main_thread() or not callable(previous):
        yield
        return
    handler = previous if isinstance(previous, _Handler) else _Handler(previous)
    handler.actions.append(action)
    signal.signal(signal.SIGINT, handler)
    waker = asyncio.create_task(_keep_waking())
    try:
        yield
    finally:
        waker.cancel()
        handler.actions.remove(action)
        if not handler.actions:
            handler.step_aside()


async def _keep_waking() -> None:
    while True:  # noqa: ASYNC110
        await asyncio.sleep(WAKE_SECONDS)


class _Handler:
    def __init__(self, previous: Callable[[int, FrameType | None], object]) -> None:
        self._previous = previous
        self.actions: list[Callable[[], object]] = []

    def __call__(self, number: int, frame: FrameType | None) -> None:
        self.step_aside()
        for action in self.actions:
            action()

    def step_aside(self) -> None:
        installed: object = signal.getsignal(signal.SIGINT)
        if installed is self:
            signal.signal(signal.SIGINT, self._previous)


class Runner:
    """Runs each scenario `trials` times and returns one report. One runner can be used any number of times.

    Args:
        suite: The name and revision of the scenarios, such as "support@1".
        target: The name and revision of the agent.
        evaluators: Functions and `Evaluator`s, which run after the built-in `tidegate.run`. Trials are assessed
            concurrently.
        trials: How many times each scenario runs.
        concurrency: How many trials run at once.
        timeout: Seconds that the agent has for each trial, or None for no limit. Evaluators are not counted.
        evaluator_timeout: Seconds that an evaluator has for one trial before its status is `error`. None is no limit.
        progress: Whether to show a bar and a tally on standard error.
        hash_key: A secret. With it, tool evidence holds an HMAC of the arguments; without it, no hash.
    """

    def __init__(
        self,
        *,
        suite: str,
        target: str,
        evaluators: Evaluators = (),
        trials: int = 1,
        concurrency: int = 4,
        timeout: float | None = None,
        evaluator_timeout: float | None = DEFAULT_TIMEOUT,
        progress: bool = True,
        hash_key: bytes | str | None = None,
    ) -> None:
        panel = EvaluatorSet(evaluators, evaluator_timeout)
        self._assessor = Assessor(suite=suite, target=target, panel=panel, hash_key=hash_key)
        self._trials = checked_count(trials, "trials")
        self._concurrency = checked_count(concurrency, "concurrency")
        self._timeout = checked_timeout(timeout, "timeout")
        self._progress = progress

    def run(self, agent: Agent, scenarios: Scenarios, *, report_id: str | None = None) -> Report:
        """Run `scenarios`, or those in a JSON Lines file, on threads.

        `agent` is a `Target`, or a function of the scenario that returns the answer or an `Observation`. What it raises
        becomes a target error. On Ctrl-C the report is returned at once, with unfinished trials as cancelled.
        `report_id` defaults to the time and a random part.
        """
        awaiter = Awaiter()
        target, trials = as_target(agent, awaiter), self._plan(scenarios, report_id, awaiter)
        stops: set[threading.Event] = set()

        def work() -> None:
            while True:
                stops.add(stop := threading.Event())
                if (trial := trials.take()) is None:
                    return
                trials.finish(trial, self._observe(target, trial, stop))
                stops.discard(stop)

        try:
            with suppress(KeyboardInterrupt), trials:
                for worker in [in_thread(work) for _ in range(min(self._concurrency, len(trials)))]:
                    while not wait([worker], WAKE_SECONDS).done:
                        pass
                    worker.result()
        finally:
            for stop in list(stops):
                stop.set()
        return trials.report(report_id)

    async def arun(self, agent: Agent, scenarios: Scenarios, *, report_id: str | None = None) -> Report:
        """`run` on this event loop. Plain functions run on threads, and async ones on the loop.

        Ctrl-C returns the report, as in `run`. Cancelling the task cancels the trials and returns nothing.
        """
        loop = asyncio.get_running_loop()
        awaiter = Awaiter(loop)
        target, trials = as_target(agent, awaiter), await asyncio.to_thread(self._plan, scenarios, report_id, awaiter)

        async def work() -> None:
            while trial := trials.take():
                outcome = await self._aobserve(target, trial)
                await asyncio.wrap_future(in_thread(trials.finish, trial, outcome))

        def stop() -> None:
            for worker in workers:
                worker.cancel()

        workers = [asyncio.create_task(work()) for _ in range(min(self._concurrency, len(trials)))]
        with trials, on_ctrl_c(lambda: loop.call_soon_threadsafe(stop)):
            results = await asyncio.gather(*workers, return_exceptions=True)
        for result in results:
            if isinstance(result, Exception):
                raise result
        return await asyncio.to_thread(trials.report, report_id)

    def _plan(self, scenarios: Scenarios, report_id: str | None, awaiter: Awaiter) -> Trials:
        if report_id is not None:
            checked_name(report_id, "report_id")
        listed = load_scenarios(scenarios) if isinstance(scenarios, str | os.PathLike) else list(scenarios)
        if not listed or not all(isinstance(scenario, Scenario) for scenario in listed):
            raise ConfigurationError("Pass a list of at least one Scenario, or the path of a JSON Lines file.")
        positions: dict[str, int] = {}
        for position, scenario in enumerate(listed, 1):
            if (first := positions.setdefault(scenario.id, position)) != position:
                raise ConfigurationError(f"Scenarios {first} and {position} have the same id. Give each its own.")
        return Trials(self._assessor, awaiter, listed, trials=self._trials, progress=self._progress)

    def _observe(self, target: Target, trial: Trial, stop: threading.Event) -> object:
        """What the agent returned or raised."""
        attempt = in_thread(lambda: target.observe(trial.fresh_scenario(), stop=stop))
        if not wait([attempt], self._timeout).done:
            stop.set()
            return DecodedTargetError(TargetErrorClass.TIMEOUT)
        error = attempt.exception()
        return attempt.result() if error is None else error

    async def _aobserve(self, target: Target, trial: Trial) -> object:
        outcome: object
        try:
            async with asyncio.timeout(self._timeout) as deadline:
                outcome = await target.aobserve(trial.fresh_scenario())
        except BaseException as error:  # As on a thread: users' code may call sys.exit or pytest.fail.
            outcome = error
        # The agent may have swallowed a cancellation, or raised one that nobody asked for.
        if (task := asyncio.current_task()) and task.cancelling():
            raise asyncio.CancelledError
        return DecodedTargetError(TargetErrorClass.TIMEOUT) if deadline.expired() else outcome
