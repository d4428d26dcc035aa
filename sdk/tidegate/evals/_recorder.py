"""Makes reports of live traffic. A thread assesses, batches and writes finished runs, so that no agent waits."""

import atexit
import contextlib
import inspect
import multiprocessing.util
import os
import threading
import weakref
from collections import OrderedDict, deque
from collections.abc import Callable
from concurrent.futures import Future
from contextvars import ContextVar
from functools import cache, partial
from queue import Empty, SimpleQueue
from typing import NamedTuple

from tidegate import ConfigurationError
from tidegate._telemetry import warn
from tidegate.evals._assessor import Assessor, Outcome
from tidegate.evals._concurrency import Waiter, background_loop
from tidegate.evals._errors import SamplesDroppedError, checked_count, describe_error
from tidegate.evals._observation import Observation
from tidegate.reports import Report, ReportError, ReportTooLargeError, Sample, Sink, TargetErrorClass, Timestamp

_LINGER_SECONDS = 1.0
"""How long the thread lets runs queue up, unless they fill a batch. Waking it for each costs more than the work."""
_EXIT_SECONDS = 15
"""How long the interpreter's exit waits for the evaluators of runs that nobody flushed, and then for the sink."""
_MAX_SCENARIOS = 10_000

_current_recorder: ContextVar[object] = ContextVar("tidegate_recorder", default=None)


class Run(NamedTuple):
    """A finished run. `observe` is called on the recorder's thread."""

    scenario_id: str
    started_at_nanos: int
    observe: Callable[[], Observation | TargetErrorClass]


class _Flush(NamedTuple):
    done: Future[None]
    stop: bool


class Recorder:
    """Queues finished runs for a thread that assesses them and writes them to `sink` in batches.

    The thread starts on demand and ends on `flush(stop=True)`, after which it can start again.
    """

    def __init__(self, sink: Sink, assessor: Assessor, *, batch_size: int, max_pending: int) -> None:
        if not isinstance(sink, Sink):
            raise ConfigurationError(f"The sink is a {type(sink).__name__}. Pass FileSink(directory) or another Sink.")
        if inspect.iscoroutinefunction(sink.write_report):
            raise ConfigurationError("A sink's write_report must be a plain function. It is called off the event loop.")
        if checked_count(batch_size, "batch_size") > checked_count(max_pending, "max_pending"):
            raise ConfigurationError("batch_size is above max_pending, so a failed write would lose its samples.")
        self._new_writer = partial(_BatchWriter, sink, assessor, batch_size=batch_size, max_pending=max_pending)
        self._assessor = assessor
        self._batch_size = batch_size
        self._max_pending = max_pending
        self._reset()
        _recorders.add(self)

    def _reset(self) -> None:
        self._pid = os.getpid()
        self._lock = threading.RLock()
        self._queue: SimpleQueue[Run | _Flush] = SimpleQueue()
        self._wake: SimpleQueue[None] = SimpleQueue()  # Unlike an Event, it is safe to signal from a finalizer.
        self._thread: threading.Thread | None = None
        self._running = False
        self._writer = self._new_writer()
        self._trial_numbers = _TrialNumbers()
        self._since_flush = 0
        self._refused = 0
        self._refusals_raised = 0
        self._waiter = Waiter()

    def is_caller(self) -> bool:
        """Whether the code that is running is one of this recorder's evaluators, or its sink."""
        return _current_recorder.get() is self

    def start(self) -> None:
        """Make sure that the thread is running. Call it before each run."""
        if self._pid != os.getpid():
            self._reset()  # The parent process writes the runs that were queued at the fork.
        if self._running:
            return
        with self._lock:
            if not self._running:
                if multiprocessing.parent_process() is not None:
                    _finish_at_worker_exit(self._pid)
                if self._assessor.evaluators:
                    background_loop()  # By the interpreter's exit it is too late to start a thread.
                thread = threading.Thread(target=self._work, args=(self._thread,), name="tidegate-reports", daemon=True)
                thread.start()
                self._thread, self._running = thread, True

    def submit(self, run: Run) -> None:
        """Queue a run. It takes no lock, so a finalizer may call it."""
        if (waiting := self._queue.qsize()) < self._max_pending:
            self._queue.put(run)
            self._since_flush += 1
            if self._since_flush % self._batch_size == 0 or waiting == min(self._max_pending // 4, 100):
                self._wake.put(None)
            return
        first = self._refused == self._refusals_raised
        self._refused += 1
        if first:
            warn(
                "evals",
                "Samples are being dropped: %d runs are waiting for the evaluators.",
                self._max_pending,
                level="ERROR",
            )

    def flush(self, *, stop: bool = False) -> Future[None]:
        """Return a future that completes when every submitted run is written, or fails if one is not."""
        if self.is_caller():
            raise ConfigurationError("An evaluator or a sink cannot flush the callback that is calling it.")
        request = _Flush(Future(), stop)
        self.start()
        with self._lock:
            self.start()  # Another thread may have stopped it since.
            self._queue.put(request)
            self._wake.put(None)
            self._running, self._since_flush = not stop, 0
        return request.done

    def release(self) -> None:
        """Write what is left and end the thread, without waiting. A finalizer may call it."""
        if self._running and self._pid == os.getpid():
            self._running = False
            self._queue.put(_Flush(Future(), stop=True))
            self._wake.put(None)

    def finish(self) -> None:
        """Write what is left as the interpreter exits."""
        self.release()
        if self._thread is not None and self._pid == os.getpid():
            self._thread.join(_EXIT_SECONDS)
            if self._thread.is_alive() and self._assessor.evaluators:
                warn("evals", "The process is ending, so evaluators that have not answered get the status error.")
                self._waiter.close()
            self._thread.join(_EXIT_SECONDS)
            if self._thread.is_alive():
                warn(
                    "evals",
                    "The process ended with samples unwritten. Call flush() before it ends.",
                    level="ERROR",
                )

    def _work(self, previous: threading.Thread | None) -> None:
        if previous is not None:
            previous.join()
        _current_recorder.set(self)
        while self._handle(self._next()):
            pass

    def _next(self) -> Run | _Flush:
        """Wait for the next item. If the queue was empty, let more runs arrive first, unless woken."""
        while not self._wake.empty():
            self._wake.get()
        idle = self._queue.empty()  # With items queued, do not linger: their wake-up may just have been discarded.
        item = self._queue.get()
        if idle:
            with contextlib.suppress(Empty):
                self._wake.get(timeout=_LINGER_SECONDS)
        return item

    def _handle(self, item: Run | _Flush) -> bool:
        """Process `item` and return whether to go on. It is a method so that no local holds content while idle."""
        if isinstance(item, _Flush):
            self._complete_flush(item.done)
            return not item.stop
        try:
            outcome = item.observe()
        except Exception as error:
            warn("evals", "A run could not be observed: %s.", describe_error(error))
            outcome = TargetErrorClass.INVALID_OBSERVATION
        trial = self._trial_numbers.take(item.scenario_id)
        ended = Outcome(outcome) if isinstance(outcome, Observation) else Outcome(error=outcome)
        sample = self._assessor.sample("", item.scenario_id, trial, ended, self._waiter)
        self._writer.add(_without_messages(sample), item.started_at_nanos)
        return True

    def _complete_flush(self, done: Future[None]) -> None:
        error = self._writer.write()
        if not done.set_running_or_notify_cancel():
            return
        refused = self._refused
        if error is None and (dropped := refused - self._refusals_raised + self._writer.dropped):
            self._refusals_raised, self._writer.dropped = refused, 0
            error = SamplesDroppedError(
                f"{dropped:,} samples were dropped, because more than max_pending={self._max_pending:,} were waiting "
                "for the evaluators or the sink. All others are written. Fix what held them up, or raise max_pending."
            )
            error.count = dropped
        if error is None:
            done.set_result(None)
        else:
            done.set_exception(error)


def _without_messages(sample: Sample) -> Sample:
    """Drop the findings' messages, which may quote the run, so that they are not kept in memory or given to a sink."""
    if not any(finding.message for assessment in sample.assessments for finding in assessment.findings):
        return sample
    assessments = [
        each.model_copy(update={"findings": tuple(f.model_copy(update={"message": ""}) for f in each.findings)})
        for each in sample.assessments
    ]
    return sample.model_copy(update={"assessments": tuple(assessments)})


_recorders: weakref.WeakSet[Recorder] = weakref.WeakSet()


@atexit.register
def _finish_all() -> None:
    for recorder in list(_recorders):
        recorder.finish()


@cache
def _finish_at_worker_exit(pid: int) -> None:
    """Register `_finish_all` once in each worker process, since a forked worker does not run `atexit` functions."""
    multiprocessing.util.Finalize(None, _finish_all, exitpriority=0)


class _BatchWriter:
    """Collects samples into reports, writes them, and keeps those that fail for a retry. Not thread-safe."""

    def __init__(self, sink: Sink, assessor: Assessor, *, batch_size: int, max_pending: int) -> None:
        self._sink = sink
        self._assessor = assessor
        self._batch_size = batch_size
        self._max_pending = max_pending
        self._samples: list[Sample] = []
        self._started_at = 0
        # A retry keeps the report's id, so a write that failed after storing it cannot count its samples twice.
        self._unwritten: deque[Report] = deque()
        self.dropped = 0
        """How many samples were given up because too many were waiting to be written."""

    def add(self, sample: Sample, started_at: int) -> None:
        """Add the sample of a run that began at this Unix time in nanoseconds, and write if it fills the batch."""
        self._started_at = min(self._started_at, started_at) if self._samples else started_at
        self._samples.append(sample)
        if len(self._samples) >= self._batch_size:
            self.write()

    def write(self) -> BaseException | None:
        """Write everything, oldest first. If the sink fails, log it, keep the rest and return its error."""
        samples, self._samples = self._samples, []
        if samples:
            self._unwritten.append(self._assessor.report(samples, Timestamp(unix_nanos=self._started_at)))
        while self._unwritten:
            report = self._unwritten.popleft()
            try:
                self._sink.write_report(report)
            except BaseException as error:
                if isinstance(error, ReportTooLargeError) and len(report.samples) > 1:
                    self._split(report)
                    continue
                self._keep_for_retry(report, error)
                return error
        return None

    def _split(self, report: Report) -> None:
        middle = len(report.samples) // 2
        for half in (report.samples[middle:], report.samples[:middle]):
            self._unwritten.appendleft(self._assessor.report(half, report.started_at))

    def _keep_for_retry(self, report: Report, error: BaseException) -> None:
        if isinstance(error, ReportTooLargeError):  # No retry can help, and it would hold up all later reports.
            self.dropped += len(report.samples)
        else:
            self._unwritten.appendleft(report)
        kept = sum(len(each.samples) for each in self._unwritten)
        while kept > self._max_pending:
            oldest = len(self._unwritten.popleft().samples)
            self.dropped += oldest
            kept -= oldest
        # Only our own errors are known to be free of content and credentials.
        cause = str(error) if isinstance(error, ReportError) else describe_error(error)
        warn(
            "evals",
            "A report could not be written (%s). %d samples are kept for the next write, and %d were dropped.",
            cause,
            kept,
            self.dropped,
            level="ERROR",
        )


class _TrialNumbers:
    """Numbers each scenario's trials. It remembers only recent scenarios, yet never repeats a number for any."""

    def __init__(self, max_scenarios: int = _MAX_SCENARIOS) -> None:
        self._max_scenarios = max_scenarios
        self._next: OrderedDict[str, int] = OrderedDict()
        self._first = 0

    def take(self, scenario_id: str) -> int:
        """The scenario's next trial index."""
        number = self._next.pop(scenario_id, self._first)
        self._next[scenario_id] = number + 1
        if len(self._next) > self._max_scenarios:
            # A forgotten scenario looks new when it returns, so new ones start above all that were forgotten.
            self._first = max(self._first, self._next.popitem(last=False)[1])
        return number
