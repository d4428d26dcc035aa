"""Puts an observation before the user's evaluators, so that none can break or hold up the others."""

import inspect
import logging
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Future
from queue import Empty, SimpleQueue
from typing import Any

from tidegate import ConfigurationError
from tidegate.evals import _run_summary
from tidegate.evals._arguments import MAX_NAME_BYTES, checked_timeout, clipped
from tidegate.evals._evaluator import Evaluator, Verdict, evaluator, inconclusive, verdict_of
from tidegate.evals._failures import describe
from tidegate.evals._observation import Observation
from tidegate.evals._threads import Awaiter, in_thread
from tidegate.reports import Assessment, Status

logger = logging.getLogger("tidegate.evals")

Evaluators = Iterable[Evaluator | Callable[..., Any]]

DEFAULT_TIMEOUT = 120.0
MAX_STUCK_CALLS = 4
"""A thread cannot be ended, so an evaluator with this many overdue calls is not called until one returns."""

_TIMED_OUT = inconclusive(Status.ERROR, "evaluator_timed_out")


class Panel:
    """Evaluators with distinct names, each of which has `timeout` seconds for a run. Safe to use from many threads."""

    def __init__(self, evaluators: Evaluators, timeout: float | None) -> None:
        if not isinstance(evaluators, Iterable) or isinstance(evaluators, Evaluator | str):
            raise ConfigurationError("evaluators= takes a list, even of one.")
        self._evaluators = tuple(_with_distinct_names(map(evaluator, evaluators)))
        self._timeout = checked_timeout(timeout, "evaluator_timeout")
        self._stuck: dict[str, set[Future[None]]] = {each.name: set() for each in self._evaluators}

    def __len__(self) -> int:
        return len(self._evaluators)

    def assess(self, observation: Observation, awaiter: Awaiter) -> list[Assessment]:
        """One assessment from each evaluator in turn, whatever they do."""
        done: list[Assessment] = []
        while len(done) < len(self):
            done += self._until_one_is_late(self._evaluators[len(done) :], observation, awaiter)
        return done

    def _until_one_is_late(
        self, evaluators: tuple[Evaluator, ...], observation: Observation, awaiter: Awaiter
    ) -> Iterator[Assessment]:
        # They share a thread, since each handover can wait for the interpreter's lock while agents are busy.
        results: SimpleQueue[Assessment] = SimpleQueue()
        abandoned = threading.Event()

        def work() -> None:
            for each in evaluators:
                if not abandoned.is_set():
                    results.put(self._assess(each, observation, awaiter))

        try:
            worker = in_thread(work)
        except RuntimeError:  # From Python 3.12, no thread can start while the interpreter exits.
            yield from (self._assess(each, observation, awaiter) for each in evaluators)
            return
        for each in evaluators:
            started = time.perf_counter_ns()
            try:
                yield results.get(timeout=self._timeout)
            except Empty:
                abandoned.set()
                self._stuck[each.name].add(worker)
                worker.add_done_callback(self._stuck[each.name].discard)
                logger.warning("The evaluator %r took more than evaluator_timeout=%g s.", each.name, self._timeout)
                yield _assessment(each, _TIMED_OUT, started)
                return

    def _assess(self, judge: Evaluator, observation: Observation, awaiter: Awaiter) -> Assessment:
        started = time.perf_counter_ns()
        if len(self._stuck[judge.name]) >= MAX_STUCK_CALLS:
            return _assessment(judge, _TIMED_OUT, started)
        # Users' code may call sys.exit or pytest.fail. This is never the main thread, so no Ctrl-C is swallowed.
        try:
            result = judge.check(observation)
            if inspect.isawaitable(result):
                result = awaiter.wait(result, self._timeout)
        except BaseException as error:
            if isinstance(error, CancelledError) and self._is_overdue(started):
                return _assessment(judge, _TIMED_OUT, started)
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
    taken = {_run_summary.NAME}
    for each in evaluators:
        name, repeat = each.name, 1
        while name in taken:
            repeat += 1
            name = f"{clipped(each.name, MAX_NAME_BYTES - 8)}#{repeat}"
        taken.add(name)
        yield evaluator(each, name=name)
