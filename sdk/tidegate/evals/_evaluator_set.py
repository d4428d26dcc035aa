"""Calls the user's evaluators on one run, so that none that raises or hangs can cost the others their turn."""

import inspect
import reprlib
import time
import traceback
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Future, InvalidStateError
from contextlib import suppress
from typing import Any

from tidegate import ConfigurationError
from tidegate._telemetry import warn
from tidegate.evals._concurrency import Waiter, in_thread
from tidegate.evals._errors import checked_timeout, describe_error, truncate_name
from tidegate.evals._evaluator import Evaluator, Verdict, evaluator, inconclusive, to_verdict
from tidegate.evals._observation import Observation
from tidegate.reports import Assessment, Status
from tidegate.reports._format import BUILT_IN, MAX_NAME_BYTES

Evaluators = Iterable[Evaluator | Callable[..., Any]]

DEFAULT_TIMEOUT = 120.0
_MAX_TIMEOUTS = 4
_COOLDOWN_SECONDS = 60.0
_TIMED_OUT = inconclusive(Status.ERROR, "evaluator_timed_out")


class _CircuitBreaker:
    """Stops the calls to an evaluator that hangs, which would otherwise cost every run a timeout and a thread."""

    def __init__(self) -> None:
        self._timeouts_in_a_row = 0
        self._open_until = 0.0
        self._stuck_threads: set[Future[None]] = set()

    def is_open(self) -> bool:
        """Whether to skip the evaluator: it is cooling down, or too many of its calls have not returned."""
        return len(self._stuck_threads) >= _MAX_TIMEOUTS or time.monotonic() < self._open_until

    def record_answer(self) -> None:
        self._timeouts_in_a_row, self._open_until = 0, 0.0

    def record_timeout(self, worker: Future[None]) -> None:
        self._stuck_threads.add(worker)
        worker.add_done_callback(self._stuck_threads.discard)
        self._timeouts_in_a_row += 1
        if self._timeouts_in_a_row >= _MAX_TIMEOUTS:
            self._open_until = time.monotonic() + _COOLDOWN_SECONDS


class EvaluatorSet:
    """Evaluators with distinct names, each of which has `timeout` seconds for a run. Safe to use from many threads."""

    def __init__(self, evaluators: Evaluators, timeout: float | None) -> None:
        if not isinstance(evaluators, Iterable) or isinstance(evaluators, Evaluator | str):
            raise ConfigurationError("evaluators= takes a list, even of one.")
        self._evaluators = tuple(_with_distinct_names(map(evaluator, evaluators)))
        self._timeout = checked_timeout(timeout, "evaluator_timeout")
        self._breakers = {each.name: _CircuitBreaker() for each in self._evaluators}

    def __len__(self) -> int:
        return len(self._evaluators)

    def assess(self, observation: Observation, waiter: Waiter) -> list[Assessment]:
        """One assessment from each evaluator, even if it raises or hangs. Closing `waiter` times out the rest."""
        called = [each for each in self._evaluators if not self._breakers[each.name].is_open()]
        done: list[Assessment] = []
        while len(done) < len(called) and not waiter.closed:
            done += self._assess_until_timeout(called[len(done) :], observation, waiter)
        by_name = {each.evaluator: each for each in done}
        now = time.perf_counter_ns
        return [by_name.get(each.name) or _assessment(each, _TIMED_OUT, now()) for each in self._evaluators]

    def _assess_until_timeout(
        self, evaluators: list[Evaluator], observation: Observation, waiter: Waiter
    ) -> Iterator[Assessment]:
        """Run `evaluators` in turn on a new thread, and yield their assessments up to the first that times out."""
        # They share one thread, because each switch between threads can wait for the GIL while agents are busy.
        calls = [(each, Future[Assessment]()) for each in evaluators]

        def work() -> None:
            with suppress(InvalidStateError):  # The result came too late, and the others have moved to a new thread.
                for each, result in calls:
                    if waiter.closed or (assessment := self._assess(each, observation, waiter)) is None:
                        result.cancel()
                        return
                    result.set_result(assessment)

        worker: Future[None] | None = None
        try:
            worker = in_thread(work)
        except RuntimeError:  # From Python 3.12, no thread can start while the interpreter exits.
            work()
        for each, result in calls:
            started = time.perf_counter_ns()
            try:
                yield waiter.result(result, self._timeout)
            except CancelledError:
                if worker is not None and not waiter.closed:
                    self._breakers[each.name].record_timeout(worker)
                    warn("evals", "The evaluator %r took more than evaluator_timeout=%s s.", each.name, self._timeout)
                yield _assessment(each, _TIMED_OUT, started)
                return
            self._breakers[each.name].record_answer()

    def _assess(self, judge: Evaluator, observation: Observation, waiter: Waiter) -> Assessment | None:
        """Call one evaluator. Return None if it is async and `waiter` cancelled it."""
        started = time.perf_counter_ns()
        # Users' code may call sys.exit or pytest.fail. This is never the main thread, so no Ctrl-C is swallowed.
        try:
            result = judge.check(observation)
            if inspect.isawaitable(result):
                result = waiter.run(result, self._timeout)
        except BaseException as error:
            if isinstance(error, CancelledError) and (waiter.closed or self._is_overdue(started)):
                return None
            warn("evals", "The evaluator %r raised %s.", judge.name, describe_error(error))
            explanation = "".join(traceback.format_exception(error)).strip()
            return _assessment(judge, inconclusive(Status.ERROR, "evaluator_raised", explanation), started)
        try:
            return _assessment(judge, to_verdict(result, judge.threshold), started)
        except Exception as error:
            warn(
                "evals",
                "The evaluator %r returned a %s that no report can hold. Return a bool, a number, None or a Verdict.",
                judge.name,
                type(result).__name__,
            )
            explanation = f"It returned {reprlib.repr(result)}. {error}".strip()
            return _assessment(judge, inconclusive(Status.ERROR, "invalid_result", explanation), started)

    def _is_overdue(self, started: int) -> bool:
        return self._timeout is not None and time.perf_counter_ns() - started >= self._timeout * 1e9


def _assessment(judge: Evaluator, verdict: Verdict, started: int) -> Assessment:
    elapsed = time.perf_counter_ns() - started
    return Assessment(evaluator=judge.name, revision=judge.revision, duration_nanos=elapsed, **vars(verdict))


def _with_distinct_names(evaluators: Iterable[Evaluator]) -> Iterator[Evaluator]:
    taken = {BUILT_IN}
    for each in evaluators:
        name, repeat = each.name, 1
        while name in taken:
            repeat += 1
            name = f"{truncate_name(each.name, MAX_NAME_BYTES - 8)}#{repeat}"
        taken.add(name)
        yield evaluator(each, name=name)
