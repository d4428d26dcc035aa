"""Turns the outcome of a run into a sample, and samples into a report."""

import asyncio
import concurrent.futures
import inspect
import logging
import secrets
import time
import traceback
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from tidegate import ConfigurationError
from tidegate.evals import _run_summary
from tidegate.evals._arguments import MAX_NAME_BYTES, checked_name, clipped
from tidegate.evals._evaluator import Evaluator, evaluator, inconclusive, verdict_of
from tidegate.evals._observation import Observation
from tidegate.evals._threads import Awaiter
from tidegate.reports import Assessment, DecodedTargetError, Report, Sample, Status, TargetErrorClass, Timestamp

logger = logging.getLogger("tidegate.evals")

Evaluators = Iterable[Evaluator | Callable[..., Any]]

_CANCELLATIONS = (asyncio.CancelledError, concurrent.futures.CancelledError, GeneratorExit, KeyboardInterrupt)


def classify_error(error: BaseException) -> TargetErrorClass:
    """The class of an agent's exception, from its type alone."""
    if isinstance(error, DecodedTargetError):
        return error.error_class
    if isinstance(error, _CANCELLATIONS):
        return TargetErrorClass.CANCELLED
    # The timeouts of httpx, requests, LangGraph and the providers' clients do not derive from TimeoutError.
    if any("Timeout" in base.__name__ or base.__name__ == "DeadlineExceeded" for base in type(error).__mro__):
        return TargetErrorClass.TIMEOUT
    return TargetErrorClass.FAILED


def describe(error: BaseException) -> str:
    """An exception's type and where it was raised, which is all of it that a log may hold."""
    frames = list(traceback.walk_tb(error.__traceback__))
    place = f" at {frames[-1][0].f_code.co_filename}:{frames[-1][1]}" if frames else ""
    return type(error).__name__ + place


class Assessor:
    """The settings that all samples of a report share, checked once."""

    def __init__(self, *, suite: str, target: str, evaluators: Evaluators, hash_key: bytes | str | None) -> None:
        self._suite = checked_name(suite, "suite")
        self._target = checked_name(target, "target")
        if not isinstance(evaluators, Iterable) or isinstance(evaluators, Evaluator | str):
            raise ConfigurationError("evaluators= takes a list, even of one.")
        self.evaluators = tuple(_with_distinct_names(map(evaluator, evaluators)))
        if hash_key is not None and not (isinstance(hash_key, bytes | str) and hash_key):
            raise ConfigurationError("hash_key must be a secret, as bytes or text, or None to write no hashes.")
        self._hash_key = hash_key.encode(errors="surrogatepass") if isinstance(hash_key, str) else hash_key

    def sample(self, scenario_id: str, trial: int, outcome: Observation | TargetErrorClass, awaiter: Awaiter) -> Sample:
        """The sample for one run. Whatever the evaluators do, it does not raise."""
        if isinstance(outcome, Observation):
            try:
                summary = self._summarize(outcome)
            except Exception as error:
                logger.warning("A run could not be measured: %s.", describe(error))
                outcome = TargetErrorClass.INVALID_OBSERVATION
            else:
                assessments = (summary, *[_assess(each, outcome, awaiter) for each in self.evaluators])
                return Sample(scenario_id=scenario_id, trial_index=trial, assessments=assessments)
        return Sample(scenario_id=scenario_id, trial_index=trial, target_error=outcome)

    def report(self, samples: Iterable[Sample], started_at: Timestamp, report_id: str | None = None) -> Report:
        """A report that ends now. The default id sorts by time, and its random part keeps processes apart."""
        ended_at = max(started_at, Timestamp.now())  # The clock may have been set back.
        report_id = report_id or f"{ended_at.to_datetime():%Y%m%dT%H%M%S%fZ}-{secrets.token_hex(8)}"
        return Report.build(
            samples, id=report_id, suite=self._suite, target=self._target, started_at=started_at, ended_at=ended_at
        )

    def _summarize(self, observation: Observation) -> Assessment:
        started = time.perf_counter_ns()
        return Assessment(
            evaluator=_run_summary.NAME,
            revision=_run_summary.REVISION,
            status=Status.PASS,
            measurements=_run_summary.measurements(observation),
            findings=_run_summary.findings(observation),
            evidence=tuple(_run_summary.evidence(observation, self._hash_key)),
            duration_nanos=time.perf_counter_ns() - started,
        )


def _with_distinct_names(evaluators: Iterable[Evaluator]) -> Iterator[Evaluator]:
    taken = {_run_summary.NAME}
    for each in evaluators:
        name, repeat = each.name, 1
        while name in taken:
            repeat += 1
            name = f"{clipped(each.name, MAX_NAME_BYTES - 8)}#{repeat}"
        taken.add(name)
        yield evaluator(each, name=name)


def _assess(judge: Evaluator, observation: Observation, awaiter: Awaiter) -> Assessment:
    started = time.perf_counter_ns()

    def assessment(verdict: Any) -> Assessment:
        elapsed = time.perf_counter_ns() - started
        return Assessment(evaluator=judge.name, revision=judge.revision, duration_nanos=elapsed, **dict(verdict))

    # Users' code may call sys.exit or pytest.fail. This is never the main thread, so no Ctrl-C is swallowed.
    try:
        result = judge.check(observation)
        if inspect.isawaitable(result):
            result = awaiter.wait(result)
    except BaseException as error:
        logger.warning("The evaluator %r raised %s.", judge.name, describe(error))
        return assessment(inconclusive(Status.ERROR, "evaluator_raised"))
    try:
        return assessment(verdict_of(result, judge.threshold))
    except Exception:
        logger.warning(
            "The evaluator %r returned a %s that no report can hold. Return a bool, a number, None or a Verdict.",
            judge.name,
            type(result).__name__,
        )
        return assessment(inconclusive(Status.ERROR, "invalid_result"))
