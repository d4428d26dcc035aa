"""Puts an observation before the user's evaluators, so that none can break or hold up the others."""

import inspect
import logging
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Future, InvalidStateError
from contextlib import suppress
from typing import Any

from tidegate import ConfigurationError
from tidegate.evals._arguments import MAX_NAME_BYTES, checked_timeout, clipped
from tidegate.evals._errors import describe
from tidegate.evals._evaluator import Evaluator, Verdict, evaluator, inconclusive, verdict_of
from tidegate.evals._observation import Observation
from tidegate.evals._threads import Awaiter, in_thread
from tidegate.reports import Assessment, Status
from tidegate.reports._compare import BUILT_IN

logger = logging.getLogger("tidegate.evals")

Evaluators = Iterable[Evaluator | Callable[..., Any]]

DEFAULT_TIMEOUT = 120.0
MAX_LATE_CALLS = 4
REST_SECONDS = 60.0
_TIMED_OUT = inconclusive(Status.ERROR, "evaluator_timed_out")


class _Lateness:
    """Whether an evaluator is worth calling. One that hangs must not cost each waiting run a timeout and a thread."""

    def __init__(self) -> None:
        self._in_a_row = 0
        self._rests_until = 0.0
        self._stuck: set[Future[None]] = set()

    def rules_out_a_call(self) -> bool:
        return len(self._stuck) >= MAX_LATE_CALLS or time.monotonic() < self._rests_until

    def note_answer(self) -> None:
        self._in_a_row, self._rests_until = 0, 0.0

    def note_timeout(self, worker: Future[None]) -> None:
        self._stuck.add(worker)
        worker.add_done_callback(self._stuck.discard)
        self._in_a_row += 1
        if self._in_a_row >= MAX_LATE_CALLS:
            self._rests_until = time.monotonic() + REST_SECONDS


class Panel:
    """Evaluators with distinct names, each of which has `timeout` seconds for a run. Safe to use from many threads."""

    def __init__(self, evaluators: Evaluators, timeout: float | None) -> None:
        if not isinstance(evaluators, Iterable) or isinstance(evaluators, Evaluator | str):
            raise ConfigurationError("evaluators= takes a list, even of one.")
        self._evaluators = tuple(_with_distinct_names(map(evaluator, evaluators)))
        self._timeout = checked_timeout(timeout, "evaluator_timeout")
        self._lateness = {each.name: _Lateness() for each in self._evaluators}

    def __len__(self) -> int:
        return len(self._evaluators)

    def assess(self, observation: Observation, awaiter: Awaiter) -> list[Assessment]:
        """One assessment from each evaluator, whatever they do. Closing `awaiter` gives up on those that are left."""
        called = [each for each in self._evaluators if not self._lateness[each.name].rules_out_a_call()]
        done: list[Assessment] = []
        while len(done) < len(called) and not awaiter.closed:
            done += self._until_one_is_late(called[len(done) :], observation, awaiter)
        by_name = {each.evaluator: each for each in done}
        now = time.perf_counter_ns
        return [by_name.get(each.name) or _assessment(each, _TIMED_OUT, now()) for each in self._evaluators]

    def _until_one_is_late(
        self, evaluators: list[Evaluator], observation: Observation, awaiter: Awaiter
    ) -> Iterator[Assessment]:
        # They share a thread, since each handover can wait for the interpreter's lock while agents are busy.
        turns = [(each, Future[Assessment]()) for each in evaluators]

        def work() -> None:
            with suppress(InvalidStateError):  # The result came too late, and the others have moved to a new thread.
                for each, result in turns:
                    if awaiter.closed or (assessment := self._assess(each, observation, awaiter)) is None:
                        result.cancel()
                        return
                    result.set_result(assessment)

        worker: Future[None] | None = None
        try:
            worker = in_thread(work)
        except RuntimeError:  # From Python 3.12, no thread can start while the interpreter exits.
            work()
        for each, result in turns:
            started = time.perf_counter_ns()
            try:
                yield awaiter.collect(result, self._timeout)
            except CancelledError:
                if worker is not None and not awaiter.closed:
                    self._lateness[each.name].note_timeout(worker)
                    logger.warning("The evaluator %r took more than evaluator_timeout=%s s.", each.name, self._timeout)
                yield _assessment(each, _TIMED_OUT, started)
                return
            self._lateness[each.name].note_answer()

    def _assess(self, judge: Evaluator, observation: Observation, awaiter: Awaiter) -> Assessment | None:
        """None if the evaluator is async and `awaiter` cancelled it."""
        started = time.perf_counter_ns()
        # Users' code may call sys.exit or pytest.fail. This is never the main thread, so no Ctrl-C is swallowed.
        try:
            result = judge.check(observation)
            if inspect.isawaitable(result):
                result = awaiter.wait(result, self._timeout)
        except BaseException as error:
            if isinstance(error, CancelledError) and (awaiter.closed or self._is_overdue(started)):
                return None
            logger.warning("The evaluator %r raised %s.", judge.name, describe(error))
            return _assessment(judge, inconclusive(Status.ERROR, "evaluator_raised"), started)
        try:
            return _assessment(judge, verdict_of(result, judge.threshold), started)
        except Exception:
            logger.warning(
                "The evaluator %r returned a %s that no report can hold. Return a bool, a number, None or a Verdict.",
                judge.name,
                type(result).__name__,
            )
            return _assessment(judge, inconclusive(Status.ERROR, "invalid_result"), started)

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
            name = f"{clipped(each.name, MAX_NAME_BYTES - 8)}#{repeat}"
        taken.add(name)
        yield evaluator(each, name=name)
