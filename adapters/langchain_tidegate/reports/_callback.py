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

    Make one for the life of the process. It serves any number of threads and tasks, and one made before a fork works in
    each child. Report ids are the time and a random part, so many processes can share a directory.

    **Samples.** A root run may come from `invoke`, `stream`, `batch` or their async forms. Subagents, subgraphs and the
    attempts of `with_fallbacks` count towards the run that started them, unless a nested run is given the callback
    again under another scenario id. Your evaluators' own calls are never samples. A run that stops at an interrupt or a
    breakpoint is assessed as a pause, and its resume is the next sample. One that raises becomes a sample with a
    `TargetErrorClass`, and the exception still reaches your code.

    **Scenario ids.** The id is the run's `tidegate_scenario` metadata, a whole number or text of at most 256 bytes, or
    else "default". It is written as given, and no other metadata is read. Repeats take the next `trial_index`. Past
    10,000 ids a new one may start above 0, so that no pair of id and index repeats.

    **In the background.** Runs are assessed and written one at a time, on another thread. Async evaluators share an
    event loop that lasts as long as the process, so their clients stay usable. Faults never affect a run, and go to the
    `tidegate.evals` logger. Samples whose write failed are tried again with the next write, or on a timer if there is a
    flush interval.

    **At exit.** When the interpreter or a `multiprocessing` worker exits, runs that nobody flushed get 15 seconds for
    their evaluators, whose status is `error` after that, and 15 more to be written. A process that is killed, as by an
    unhandled SIGTERM, loses the runs that are not yet written.

    Args:
        sink: Where reports go: a `FileSink`, or any other `Sink`.
        suite: The name and revision of the scenarios or the traffic, such as "support@1", in at most 256 bytes.
        target: The name and revision of the agent, in at most 256 bytes.
        evaluators: Functions and `Evaluator`s, which run after the built-in `tidegate.run`.
        evaluator_timeout: Seconds that an evaluator has for one run before its status is `error`, as in `Runner`. The
            default is 120, and None is no limit.
        batch_size: How many samples make a batch, which is normally one report. `flush()` and `close()` end a batch
            early. Where a batch takes several reports, as when it is too large for one, the later ones have the ids
            `<batch id>.part2`, `<batch id>.part3` and so on.
        flush_interval: The seconds after its end by which a run is written, if its evaluators have answered. None
            writes a batch once, when it ends. "auto" is 1 for a `FileSink` and None for other sinks, among which a
            `FileSink` whose `write_report` is overridden counts. An idle callback writes nothing.

            A `FileSink` replaces the batch's file as it grows: at most twice in an interval, and less often once that
            would pass 16 MiB a second. If the file is moved or deleted, the batch goes on in its next part and no
            sample is repeated. Other sinks are given each sample once, in parts.
        transcripts: A directory for each run's conversation, tool calls, exception and evaluators' explanations, as in
            `Runner`. Unlike reports, these hold content.
        hash_key: A secret. With it, each tool call's evidence holds an HMAC of its arguments, as in `Runner`.
        max_pending: How many runs may wait for the evaluators, and how many samples for a sink that fails. Past the
            first limit new runs are dropped, and past the second the oldest samples. Either is logged, and makes a
            later `flush()` raise `SamplesDroppedError`.
        max_open_runs: How many runs may be unfinished. Past it, the oldest is recorded as cancelled, so keep it above
            your concurrency.

    Example:
        >>> from langchain_core.messages import HumanMessage
        >>> from tidegate.reports import FileSink
        >>> sink = FileSink("reports", create=True)
        >>> with EvalReportCallback(sink, suite="traffic@1", target="agent@7") as callback:
        ...     state = create_agent(model).invoke({"messages": [HumanMessage("Hello")]}, {"callbacks": [callback]})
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
        """End the batch, and wait until every finished run is assessed and written. An empty batch is not written.

        If a write fails, it raises the sink's error and keeps the samples for the next try. Once writes succeed, it
        raises `SamplesDroppedError` if any were dropped.
        """
        self._recorder.flush().result()

    async def aflush(self) -> None:
        """`flush`, without blocking the event loop.

        To bound the wait, use `asyncio.wait_for`. If it is cancelled, the writing carries on.
        """
        await asyncio.wrap_future(self._recorder.flush())

    def close(self) -> None:
        """Record unfinished runs as cancelled, flush, and end the background thread. A later run starts it again.

        Leaving a `with` or `async with` block does the same. It raises as `flush` does, unless another exception is
        already leaving the block.
        """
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
