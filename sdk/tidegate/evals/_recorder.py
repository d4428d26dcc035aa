"""Makes reports of live traffic. A thread assesses, batches and writes finished runs, so that no agent waits."""

import atexit
import contextlib
import inspect
import math
import multiprocessing.util
import os
import threading
import time
import weakref
from collections import OrderedDict
from collections.abc import Callable
from concurrent.futures import CancelledError, Future, wait
from contextvars import ContextVar
from functools import cache, partial
from queue import Empty, SimpleQueue
from typing import NamedTuple, TypeVar

from tidegate import ConfigurationError
from tidegate._telemetry import is_exporting, warn
from tidegate.evals._assessor import Assessor, Outcome, without_content
from tidegate.evals._batches import BatchWriter, FlushInterval, checked_interval
from tidegate.evals._concurrency import Waiter, background_loop
from tidegate.evals._errors import SamplesDroppedError, checked_count
from tidegate.reports import Sink

T = TypeVar("T")

_LINGER_SECONDS = 1.0
"""The longest that runs queue up, unless they fill a batch. Waking the thread for each costs more than the work."""
_EXIT_SECONDS = 15
"""How long the interpreter's exit waits for the evaluators of runs that nobody flushed, and then for the sink."""
_MAX_SCENARIOS = 10_000

_current_recorder: ContextVar[object] = ContextVar("tidegate_recorder", default=None)


class Run(NamedTuple):
    """A finished run. `outcome` is called on the recorder's thread, and must not raise."""

    scenario_id: str
    started_at_nanos: int
    finished: float
    """When it ended, by `time.monotonic`."""
    outcome: Callable[[], Outcome]


class _Flush(NamedTuple):
    done: Future[None]
    stop: bool


class Recorder:
    """Queues finished runs for a thread that assesses them and writes them to `sink` in batches.

    The thread starts on demand and ends on `flush(stop=True)`, after which it can start again.
    """

    def __init__(
        self, sink: Sink, assessor: Assessor, *, batch_size: int, max_pending: int, flush_interval: FlushInterval
    ) -> None:
        if not isinstance(sink, Sink):
            raise ConfigurationError(f"The sink is a {type(sink).__name__}. Pass FileSink(directory) or another Sink.")
        if inspect.iscoroutinefunction(sink.write_report):
            raise ConfigurationError("A sink's write_report must be a plain function. It is called off the event loop.")
        if checked_count(batch_size, "batch_size") > checked_count(max_pending, "max_pending"):
            raise ConfigurationError("batch_size is above max_pending, so a failed write would lose its samples.")
        interval = checked_interval(flush_interval, sink)
        self._linger = min(_LINGER_SECONDS, interval / 2)
        self._new_writer = partial(
            BatchWriter, sink, assessor, batch_size=batch_size, max_pending=max_pending, interval=interval
        )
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
        self._waiter = _WritingWaiter(self._writer)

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
                if is_exporting():
                    _drain_before_providers_close()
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

    def drain(self) -> None:
        """Wait a while for what is queued. The thread goes on, since a later `atexit` function may need it."""
        if self._thread is not None and self._pid == os.getpid():
            if self._running:
                wait([self.flush()], _EXIT_SECONDS)
            else:
                self._thread.join(_EXIT_SECONDS)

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
        self._waiter.thread = threading.current_thread()
        while self._handle(self._next()):
            pass

    def _next(self) -> Run | _Flush:
        """Wait for the next item, writing what falls due. If none was queued, let more runs arrive, unless woken."""
        while not self._wake.empty():
            self._wake.get()
        idle = self._queue.empty()  # With items queued, do not linger: their wake-up may just have been discarded.
        item = None
        while item is None:
            self._writer.write_if_due()
            with contextlib.suppress(Empty):
                item = self._queue.get(timeout=_seconds_until(self._writer.due))
        if idle and isinstance(item, Run):
            with contextlib.suppress(Empty):
                self._wake.get(timeout=_seconds_until(min(item.finished + self._linger, self._writer.due)))
        return item

    def _handle(self, item: Run | _Flush) -> bool:
        """Process `item` and return whether to go on. It is a method so that no local holds content while idle."""
        if isinstance(item, _Flush):
            self._complete_flush(item.done)
            return not item.stop
        trial = self._trial_numbers.take(item.scenario_id)
        sample = self._assessor.sample(self._writer.batch_id(), item.scenario_id, trial, item.outcome(), self._waiter)
        self._writer.add(without_content(sample), item.started_at_nanos, item.finished)
        return True

    def _complete_flush(self, done: Future[None]) -> None:
        error = self._writer.end_batch()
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


_recorders: weakref.WeakSet[Recorder] = weakref.WeakSet()


@atexit.register
def _finish_all() -> None:
    for recorder in list(_recorders):
        recorder.finish()


@cache
def _drain_before_providers_close() -> None:
    """OpenTelemetry's providers shut down in `atexit` functions, of which the last to be registered runs first."""

    @atexit.register
    def drain_all() -> None:
        for recorder in list(_recorders):
            recorder.drain()


@cache
def _finish_at_worker_exit(pid: int) -> None:
    """Register `_finish_all` once in each worker process, since a forked worker does not run `atexit` functions."""
    multiprocessing.util.Finalize(None, _finish_all, exitpriority=0)


class _WritingWaiter(Waiter):
    """Writes what falls due while the recorder's thread waits, so that a slow evaluator holds up no earlier run."""

    def __init__(self, writer: BatchWriter) -> None:
        super().__init__()
        self._writer = writer
        self.thread: threading.Thread | None = None
        """The one thread that may use the writer. Evaluators' own threads wait here too."""

    def result(self, future: Future[T], timeout: float | None) -> T:
        if threading.current_thread() is not self.thread:
            return super().result(future, timeout)
        deadline = math.inf if timeout is None else time.monotonic() + timeout
        self._waiting.add(future)
        while self._writer.due < deadline and not (self.closed or future.done()):
            with contextlib.suppress(TimeoutError, CancelledError):
                future.exception(_seconds_until(self._writer.due))
            self._writer.write_if_due()
        return super().result(future, _seconds_until(deadline))


def _seconds_until(moment: float) -> float | None:
    """The timeout that ends at `moment`, by `time.monotonic`, or None if that is never."""
    return None if moment == math.inf else max(0.0, moment - time.monotonic())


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
