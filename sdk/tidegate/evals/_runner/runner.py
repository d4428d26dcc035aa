"""Runs scenarios against an agent and reports on them."""

import asyncio
import os
import threading
from collections.abc import Iterable
from concurrent.futures import wait
from contextlib import suppress

from tidegate import ConfigurationError
from tidegate.evals._arguments import checked_count, checked_name, checked_timeout
from tidegate.evals._assessor import Assessor
from tidegate.evals._panel import DEFAULT_TIMEOUT, Evaluators, Panel
from tidegate.evals._runner.ctrl_c import WAKE_SECONDS, on_ctrl_c
from tidegate.evals._runner.trials import Trial, Trials
from tidegate.evals._scenario_files import load_scenarios
from tidegate.evals._scenarios import Scenario
from tidegate.evals._targets import Agent, Target, as_target
from tidegate.evals._threads import Awaiter, in_thread
from tidegate.reports import DecodedTargetError, Report, TargetErrorClass

Scenarios = Iterable[Scenario] | str | os.PathLike[str]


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
        panel = Panel(evaluators, evaluator_timeout)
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
