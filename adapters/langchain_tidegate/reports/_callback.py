"""The callback handler that turns runs into reports."""

import asyncio
import contextlib
import os
import time
import weakref
from concurrent.futures import Future
from functools import partial
from typing import Literal, Self

from langchain_tidegate.reports._trace import Trace, observe
from langchain_tidegate.reports._tracker import SCENARIO_KEY, RunTracker
from tidegate._telemetry import warn
from tidegate.evals import Scenario
from tidegate.evals._engine import (
    DEFAULT_TIMEOUT,
    MAX_NAME_BYTES,
    Assessor,
    Evaluators,
    EvaluatorSet,
    Outcome,
    Recorder,
    Run,
    checked_count,
    classify_error,
    describe_error,
    is_name,
)
from tidegate.reports import Sink

DEFAULT_SCENARIO = "default"

_live: "weakref.WeakValueDictionary[int, EvalReportCallback]" = weakref.WeakValueDictionary()


class EvalReportCallback(RunTracker):
    """Makes one content-free sample of each root run, and writes the samples to `sink` in reports.

    One handler serves any number of concurrent runs, sync and async. A run's scenario id is its `tidegate_scenario`
    metadata, or "default". Evaluators and writes run in the background, so they neither slow nor break a run.

    Args:
        sink: Where reports go, such as a `FileSink`.
        suite: The name and revision of the scenarios or the traffic, such as "support@1".
        target: The name and revision of the agent.
        evaluators: Functions and `Evaluator`s, which run after the built-in `tidegate.run`.
        evaluator_timeout: Seconds that an evaluator has for one run before its status is `error`. None is no limit.
        batch_size: How many samples make a batch, which is one report. `flush()` and `close()` end a batch early.
        flush_interval: The seconds after its end by which a run is written, if its evaluators have answered. None
            writes a batch only when it ends. "auto" is 1 for a `FileSink`, unless its `write_report` is overridden,
            and None for other sinks. A `FileSink` replaces the batch's file as it grows: at most twice in an
            interval, and less often once that would pass 16 MiB a second. Other sinks are given each sample once, in
            reports named `<batch id>`, `<batch id>.part2` and so on, as is a `FileSink` whose file was taken away.
        transcripts: A directory for each run's conversation, tool calls, exception and evaluators' explanations.
            Unlike reports, these hold content.
        hash_key: A secret. With it, tool evidence holds an HMAC of the arguments; without it, no hash.
        max_pending: How many runs may wait for the evaluators, and how many samples for a sink that fails. Past
            either, samples are dropped, which is logged and makes the next `flush()` raise.
        max_open_runs: How many runs may be unfinished. Past it, the oldest is recorded as cancelled.

    Example:
        >>> from tidegate.reports import FileSink
        >>> sink = FileSink("reports", create=True)
        >>> with EvalReportCallback(sink, suite="traffic@1", target="agent@7") as callback:
        ...     state = create_agent(model).invoke({"messages": ["Hello"]}, {"callbacks": [callback]})
    """

    def __init__(
        self,
        sink: Sink,
        *,
        suite: str,
        target: str,
        evaluators: Evaluators = (),
        evaluator_timeout: float | None = DEFAULT_TIMEOUT,
        batch_size: int = 100,
        flush_interval: float | Literal["auto"] | None = "auto",
        transcripts: str | os.PathLike[str] | None = None,
        hash_key: bytes | str | None = None,
        max_pending: int = 10_000,
        max_open_runs: int = 4096,
    ) -> None:
        super().__init__(checked_count(max_open_runs, "max_open_runs"), keeps_crashes=transcripts is not None)
        evaluator_set = EvaluatorSet(evaluators, evaluator_timeout)
        assessor = Assessor(
            suite=suite, target=target, evaluators=evaluator_set, hash_key=hash_key, transcripts=transcripts
        )
        self._recorder = Recorder(
            sink, assessor, batch_size=batch_size, max_pending=max_pending, flush_interval=flush_interval
        )
        self._assessor = assessor
        self._pid = os.getpid()
        self._warned_of_scenario = False
        weakref.finalize(self, self._recorder.release)
        _live[id(self)] = self

    def flush(self) -> None:
        """Wait until every finished run is assessed and written. With none waiting, nothing is written.

        Raises the sink's error if a write fails, and keeps the samples for the next try. Once writes succeed, it
        raises `SamplesDroppedError` if any were dropped.
        """
        self._recorder.flush().result()

    async def aflush(self) -> None:
        """`flush`, without blocking the event loop. If it is cancelled, the writing carries on."""
        await asyncio.wrap_future(self._recorder.flush())

    def close(self) -> None:
        """Record unfinished runs as cancelled, flush, and end the background thread. A later run starts it again."""
        self._close().result()

    async def aclose(self) -> None:
        """`close`, without blocking the event loop."""
        await asyncio.wrap_future(self._close())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        with _suppress_if_raising(error):
            self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        with _suppress_if_raising(error):
            await self.aclose()

    def _close(self) -> Future[None]:
        self._reset_after_fork()
        self._abandon(*self._open)
        return self._recorder.flush(stop=True)

    def _admit(self) -> bool:
        if self._recorder.is_caller():
            return False  # A judge whose model has this handler would otherwise judge its own calls for ever.
        self._reset_after_fork()
        self._recorder.start()
        return True

    def _reset_after_fork(self) -> None:
        """After a fork, drop the runs that were open, because the parent process reports them."""
        if self._pid != os.getpid():
            self._pid, self._open, self._spans = os.getpid(), {}, {}

    def _finished(self, trace: Trace) -> None:
        scenario_id = DEFAULT_SCENARIO if trace.scenario is None else self._scenario_id(trace.scenario)
        started_at = time.time_ns() - round(trace.duration * 1e9)
        outcome = partial(_outcome, trace, scenario_id, self._assessor)
        self._recorder.submit(Run(scenario_id, started_at, time.monotonic(), outcome))

    def _scenario_id(self, given: object) -> str:
        scenario_id = str(given) if type(given) is int else given
        if is_name(scenario_id):
            return scenario_id
        if not self._warned_of_scenario:
            self._warned_of_scenario = True
            message = "%s must be a whole number or text of 1 to %d bytes. Other runs are filed under %r."
            warn("evals", message, SCENARIO_KEY, MAX_NAME_BYTES, DEFAULT_SCENARIO)
        return DEFAULT_SCENARIO


def live_callbacks() -> list[EvalReportCallback]:
    """The callbacks of this process. One that was collected has already handed its samples to its thread."""
    # Only `valuerefs` takes its copy at once, while other threads may be adding.
    return [callback for ref in _live.valuerefs() if (callback := ref()) is not None]


def _outcome(trace: Trace, scenario_id: str, assessor: Assessor) -> Outcome:
    """How the run ended, with as much of what it did as `assessor` will read."""
    observation, crashed = None, trace.error is not None
    if not crashed or assessor.reads_crashes():
        try:
            scenario = Scenario(id=scenario_id, input=trace.input)
            observation = observe(trace, scenario, conversation=assessor.reads_content(crashed=crashed))
        except Exception as error:  # With no error either, it becomes the target error `invalid_observation`.
            warn("evals", "A run could not be observed: %s.", describe_error(error))
    explained = trace.exception is not None and classify_error(trace.exception) is trace.error
    return Outcome(observation, trace.exception if explained else trace.error, trace.span, trace.account)


def _suppress_if_raising(error: BaseException | None) -> contextlib.AbstractContextManager[None]:
    """A failed write, which is logged, must not take the place of the exception that is leaving a `with` block."""
    return contextlib.nullcontext() if error is None else contextlib.suppress(Exception)
