"""Runs a suite of scenarios against an agent and reports on them. One async loop over the trials serves both
`Runner.run` and `Runner.arun`, which differ only in where the agent is called.
"""

import asyncio
import inspect
import os
import threading
import time
from collections import deque
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from copy import deepcopy
from functools import partial
from typing import Any, Protocol, runtime_checkable

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from tidegate import ConfigurationError
from tidegate._telemetry import current_span, warn
from tidegate.evals._assessor import Assessor, Outcome, new_report_id
from tidegate.evals._concurrency import Waiter, in_thread, run_blocking, run_until_ctrl_c, when_done
from tidegate.evals._errors import checked_count, checked_name, checked_timeout, describe_error
from tidegate.evals._evaluator_set import DEFAULT_TIMEOUT, Evaluators, EvaluatorSet
from tidegate.evals._observation import Observation
from tidegate.evals._scenario_files import load_scenarios
from tidegate.evals._scenarios import Scenario
from tidegate.evals._trial import Trial, running
from tidegate.reports import DecodedTargetError, Report, Sample, Status, TargetErrorClass, Timestamp
from tidegate.reports._report import classify_error
from tidegate.reports._tally import tally_samples


@runtime_checkable
class Target(Protocol):
    """An agent that returns an `Observation` of each trial, such as `langchain_tidegate.reports.ObservedAgent`.

    Implement it, in place of a plain function, for an agent that must hear of a timeout.
    """

    def observe(self, scenario: Scenario, *, stop: threading.Event) -> Observation:
        """Run one trial, or raise. `stop` is set on a timeout or Ctrl-C, when the result is no longer wanted."""

    async def aobserve(self, scenario: Scenario) -> Observation:
        """Run one trial, or raise.

        It is cancelled on a timeout or Ctrl-C, or when the run is cancelled.
        """


_Agent = Target | Callable[[Scenario], Any]
_Scenarios = Iterable[Scenario] | str | os.PathLike[str]
_CallAgent = Callable[[Scenario], Awaitable[object]]


class Runner:
    """Runs each scenario `trials` times and returns one report. One runner can be used any number of times.

    An agent that raises or times out gives a sample with a target error, and the other trials go on. The report that is
    returned still holds each sample's `observation`, its exception and its evaluators' reasons. Writing it leaves them
    out.

    Args:
        suite: The name and revision of the scenarios, such as "support@1".
        target: The name and revision of the agent.
        evaluators: Functions and `Evaluator`s, which run one after another, after the built-in `tidegate.run`.
        trials: How many times each scenario runs. All scenarios have their first trial before any has a second.
        concurrency: How many trials run, or are assessed, at once.
        timeout: Seconds that the agent has for each trial, or None for no limit. Evaluators are not counted.
        evaluator_timeout: Seconds that an evaluator has for one trial, or None for no limit. After that its status is
            `error`, with the finding `evaluator_timed_out`, and the next one is called. An async one is cancelled. A
            plain one keeps its thread until it returns, so give a judge's client a timeout too.

            So that a judge that is down does not cost every run a whole timeout, it gets that error without being
            called for 60 seconds after its fourth timeout in a row and after each further one, and while four of its
            overdue calls have not returned.
        progress: Whether to show a bar and a tally on standard error.
        hash_key: A secret. Use 32 random bytes, keep them out of the repository, and give the runs that you compare the
            same key. Without one there is no hash, because a plain hash of a phone number can be guessed.

            With it, each tool call's evidence has an HMAC-SHA256 of its arguments, so equal hashes show a repeated
            call. Each scenario's input or turns and its `expected` are hashed too, as the evidence `scenario`, by which
            `compare` tells an edited scenario from a fixed one.
        transcripts: A directory in which to keep what was said in each trial and why it was judged so, for
            `tidegate report show --transcripts`. The files hold content. By default there are none.

    Example:
        >>> runner = Runner(suite="returns@1", target="agent@7", evaluators=[required_text("30 days")], trials=3)
        >>> report = runner.run(lambda scenario: "You have 14 days.", [Scenario(id="deadline", input="How long?")])
        >>> report.summary.count("fail")
        3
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
        transcripts: str | os.PathLike[str] | None = None,
    ) -> None:
        evaluator_set = EvaluatorSet(evaluators, evaluator_timeout)
        self._assessor = Assessor(
            suite=suite, target=target, evaluators=evaluator_set, hash_key=hash_key, transcripts=transcripts
        )
        self._trials = checked_count(trials, "trials")
        self._concurrency = checked_count(concurrency, "concurrency")
        self._timeout = checked_timeout(timeout, "timeout")
        self._progress = progress

    def run(self, agent: _Agent, scenarios: _Scenarios, *, report_id: str | None = None) -> Report:
        """Run the scenarios on threads and return the report. It also works where an event loop is running.

        A thread cannot be cancelled, so at a timeout the runner moves on. A LangChain agent stops once its current
        model or tool call returns. A function, plain or async, is left running beside the later trials.

        On Ctrl-C the report is returned at once, and no `KeyboardInterrupt` is raised. The unfinished trials are in it
        as `cancelled`, so that a gate cannot take it for a complete one. At exit, Python still waits for a LangChain
        tool that is running on a thread.

        It keeps time on an event loop of its own. So under pytest-socket it needs `--allow-unix-socket`, and no timeout
        fires while `time.monotonic` is frozen.

        Args:
            agent: A `Target` such as `ObservedAgent`, or a plain or async function of the scenario. A function returns
                the answer as text, a structured response, or an `Observation` if it has tool calls and usage to tell.
                Returning None is the target error `invalid_observation`.
            scenarios: `Scenario`s with different ids, or the path of a file for `load_scenarios`.
            report_id: The report's id, by default the time and a random part.
        """
        waiter = Waiter()
        target, trials = _as_target(agent, waiter), self._plan(scenarios, report_id, waiter)
        # Users' code never runs on this loop, so even an async function that blocks cannot delay a timeout or Ctrl-C.
        with suppress(KeyboardInterrupt), trials:
            run_blocking(self._run_trials(trials, partial(_observe_in_thread, target)))
        return trials.report()

    async def arun(self, agent: _Agent, scenarios: _Scenarios, *, report_id: str | None = None) -> Report:
        """Like `run`, on this event loop.

        It runs async functions on your event loop and plain ones on threads, and cancels an async agent at its timeout.
        Ctrl-C returns the report here too, but `asyncio.run` then waits for any tool on a thread, so write the report
        inside your coroutine. Cancelling the task cancels the trials and returns nothing.
        """
        waiter = Waiter(asyncio.get_running_loop())
        target, trials = _as_target(agent, waiter), await asyncio.to_thread(self._plan, scenarios, report_id, waiter)
        with trials:
            await run_until_ctrl_c(self._run_trials(trials, lambda scenario: target.aobserve(_copy_input(scenario))))
        return await asyncio.to_thread(trials.report)

    def _plan(self, scenarios: _Scenarios, report_id: str | None, waiter: Waiter) -> "_Trials":
        if report_id is not None:
            checked_name(report_id, "report_id")
        listed = load_scenarios(scenarios) if isinstance(scenarios, str | os.PathLike) else list(scenarios)
        if not listed or not all(isinstance(scenario, Scenario) for scenario in listed):
            raise ConfigurationError(
                'Pass a list of at least one Scenario, such as [Scenario(id="greeting", input="Hi")], or the path of a '
                "JSON Lines or YAML file."
            )
        positions: dict[str, int] = {}
        for position, scenario in enumerate(listed, 1):
            if (first := positions.setdefault(scenario.id, position)) != position:
                raise ConfigurationError(f"Scenarios {first} and {position} have the same id. Give each its own.")
        # Every scenario has its first trial before any has a second, so a run that is cut short covers the most.
        report_id = report_id or new_report_id()
        order = [Trial(report_id, scenario, number) for number in range(self._trials) for scenario in listed]
        return _Trials(report_id, order, self._assessor, waiter, progress=self._progress)

    async def _run_trials(self, trials: "_Trials", call_agent: _CallAgent) -> None:
        async def work() -> None:
            while trial := trials.take():
                with running(trial):
                    outcome = await self._outcome(call_agent, trial.scenario)
                (await when_done(in_thread(trials.finish, trial, outcome))).result()

        workers = [work() for _ in range(min(self._concurrency, len(trials)))]
        for result in await asyncio.gather(*workers, return_exceptions=True):
            if isinstance(result, Exception):
                raise result

    async def _outcome(self, call_agent: _CallAgent, scenario: Scenario) -> object:
        """What the agent returned or raised, or a timeout error."""
        try:
            async with asyncio.timeout(self._timeout) as deadline:
                outcome = await call_agent(scenario)
        except BaseException as error:  # Users' code may call sys.exit or pytest.fail.
            outcome = error
        # The agent may have swallowed a cancellation, or raised one that nobody asked for.
        if (task := asyncio.current_task()) and task.cancelling():
            raise asyncio.CancelledError
        return DecodedTargetError(TargetErrorClass.TIMEOUT) if deadline.expired() else outcome


async def _observe_in_thread(target: Target, scenario: Scenario) -> object:
    """What `target.observe` returned or raised. A thread cannot be cancelled, so it is asked to stop instead."""
    stop = threading.Event()
    try:
        call = await when_done(in_thread(lambda: target.observe(_copy_input(scenario), stop=stop)))
    except asyncio.CancelledError:
        stop.set()
        raise
    error = call.exception()
    return call.result() if error is None else error


def _copy_input(scenario: Scenario) -> Scenario:
    """A copy for the agent, which may change its inputs: LangGraph gives messages their ids in place."""
    try:
        return scenario.model_copy(update=deepcopy({"input": scenario.input, "turns": scenario.turns}))
    except TypeError:  # The input holds something that cannot be copied, such as a connection.
        return scenario


def _as_target(agent: _Agent, waiter: Waiter) -> Target:
    if isinstance(agent, Target):
        return agent
    if hasattr(agent, "invoke"):
        raise ConfigurationError("Wrap a LangChain agent in langchain_tidegate.reports.ObservedAgent(agent).")
    if not callable(agent):
        raise ConfigurationError(f"The agent is a {type(agent).__name__}. Pass a function of the scenario or a Target.")
    return _FunctionTarget(agent, waiter)


class _FunctionTarget:
    """A plain or async function that returns the answer, a structured response or an `Observation`."""

    def __init__(self, function: Callable[[Scenario], Any], waiter: Waiter) -> None:
        self._function = function
        self._waiter = waiter

    def observe(self, scenario: Scenario, *, stop: threading.Event) -> Observation:
        started = time.perf_counter()
        result = self._function(scenario)
        if inspect.isawaitable(result):
            result = self._waiter.run(result)
        return _observation(result, scenario, time.perf_counter() - started)

    async def aobserve(self, scenario: Scenario) -> Observation:
        started = time.perf_counter()
        if inspect.iscoroutinefunction(self._function):
            result = self._function(scenario)
        else:
            result = (await when_done(in_thread(self._function, scenario))).result()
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


class _Trials:
    """The trials of one run: those left, the samples of the others, and the progress bar. Thread-safe.

    Leaving the `with` block ends the run, and later results are ignored.
    """

    def __init__(
        self, report_id: str, order: list[Trial], assessor: Assessor, waiter: Waiter, *, progress: bool
    ) -> None:
        self._report_id = report_id
        self._all = order
        # Taken now, since an agent or an evaluator may change a scenario's values.
        self._hashes = {
            trial.scenario.id: assessor.scenario_hash(trial.scenario) for trial in order if not trial.number
        }
        self._left = deque(order)
        self._assessor = assessor
        self._waiter = waiter
        self._samples: dict[tuple[str, int], Sample] = {}
        self._lock = threading.Lock()
        self._started_at = Timestamp.now()
        self._bar = _ProgressBar(len(order)) if progress else None

    def __len__(self) -> int:
        return len(self._all)

    def __enter__(self) -> None:
        if self._bar:
            self._bar.start()

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            self._waiter.close()
        if self._bar:
            self._bar.stop()

    def take(self) -> Trial | None:
        """The next trial to run, if any."""
        with self._lock:
            return self._left.popleft() if self._left else None

    def finish(self, trial: Trial, outcome: object) -> None:
        """Assess what the agent returned or raised. It waits for the evaluators, so keep it off an event loop."""
        if self._waiter.closed:
            return
        sample = self._sample(trial, outcome)
        with self._lock:
            if isinstance(outcome, KeyboardInterrupt):  # The Ctrl-C landed in the agent's own code.
                self._left.clear()
            if not self._waiter.closed:
                self._samples[trial.scenario.id, trial.number] = sample
                if self._bar:
                    self._bar.count(sample)

    def report(self) -> Report:
        """All trials, with the unfinished ones as cancelled, so that a partial run cannot pass for a whole one."""
        if unfinished := len(self._all) - len(self._samples):
            warn("evals", "Stopped early: %d of %d trials are reported as cancelled.", unfinished, len(self._all))
        samples = [
            self._samples.get((trial.scenario.id, trial.number))
            or Sample(scenario_id=trial.scenario.id, trial_index=trial.number, target_error=TargetErrorClass.CANCELLED)
            for trial in self._all
        ]
        return self._assessor.report(samples, self._started_at, self._report_id)

    def _sample(self, trial: Trial, result: object) -> Sample:
        scenario, error = trial.scenario, None
        if isinstance(result, Observation):
            observation: Observation | None = result.model_copy(update={"scenario": scenario})
        else:
            observation, error = trial.unfinished_observation(), _target_error(trial, result)
        trial.observe_so_far = None  # It holds the trial's traces, and trials are kept until the report.
        known = observation or Observation(scenario=scenario, duration=trial.duration)
        outcome = Outcome(known, error, current_span(), trial.account, self._hashes[scenario.id])
        sample = self._assessor.sample(self._report_id, scenario.id, trial.number, outcome, self._waiter)
        return sample.model_copy(update={"observation": observation})


def _target_error(trial: Trial, result: object) -> BaseException:
    """The error for what an agent raised, or returned in place of an observation. It is logged."""
    error = result if isinstance(result, BaseException) else DecodedTargetError(TargetErrorClass.INVALID_OBSERVATION)
    cause = "" if isinstance(error, DecodedTargetError) else f" ({describe_error(error)})"
    warn("evals", "Trial %d of %r ended as %s%s.", trial.number, trial.scenario.id, classify_error(error).value, cause)
    return error


class _ProgressBar(Progress):
    """A bar and a tally of the finished trials, on standard error."""

    def __init__(self, total: int) -> None:
        self._tally: dict[str, Any] = dict.fromkeys(("passed", "failed", "errors", "skipped"), 0)
        tally = TextColumn(", ".join(f"{{task.fields[{name}]}} {name}" for name in self._tally))
        columns = BarColumn(), MofNCompleteColumn(), tally, TimeElapsedColumn()
        super().__init__(*columns, console=Console(stderr=True), redirect_stdout=False)
        self._row = self.add_task("", total=total, **self._tally)

    def count(self, sample: Sample) -> None:
        statuses = {assessment.status for assessment in sample.assessments}
        if sample.target_error is not None or Status.ERROR in statuses:
            column = "errors"
        elif statuses & {Status.FAIL, Status.UNVERIFIED}:
            column = "failed"
        else:
            column = "skipped" if tally_samples([sample]).skipped else "passed"
        self._tally[column] += 1
        self.update(self._row, advance=1, **self._tally)
