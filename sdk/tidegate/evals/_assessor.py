"""Turns a run into a sample, with the built-in `tidegate.run` and the user's evaluators, and samples into a report."""

import hmac
import inspect
import json
import secrets
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Future, InvalidStateError
from contextlib import suppress
from typing import Any

import orjson

from tidegate import ConfigurationError
from tidegate._telemetry import warn
from tidegate.evals._concurrency import Waiter, in_thread
from tidegate.evals._errors import MAX_NAME_BYTES, checked_name, checked_timeout, describe_error, truncate_name
from tidegate.evals._evaluator import Evaluator, Verdict, evaluator, inconclusive, to_verdict
from tidegate.evals._observation import Observation, TokenUsage, ToolCall
from tidegate.reports import Assessment, Report, Sample, Severity, Status, TargetErrorClass, Timestamp, Unit
from tidegate.reports._compare import BUILT_IN

Evaluators = Iterable[Evaluator | Callable[..., Any]]

DEFAULT_TIMEOUT = 120.0
_MAX_TIMEOUTS = 4
_COOLDOWN_SECONDS = 60.0
_TIMED_OUT = inconclusive(Status.ERROR, "evaluator_timed_out")

_BUILT_IN_REVISION = "1"

MAX_MODEL_CALLS = 250
"""A model call takes two pieces of evidence and a tool call one. An assessment holds at most 1,024."""
MAX_TOOL_CALLS = 500

_UNITS = {
    "bytes_cut": Unit.BYTE,
    "cache_read_tokens": Unit.TOKEN,
    "chunks_returned": Unit.COUNT,
    "chunks_withheld": Unit.COUNT,
    "duration": Unit.SECOND,
    "history_bytes_saved": Unit.BYTE,
    "input_tokens": Unit.TOKEN,
    "interrupts": Unit.COUNT,
    "model_calls": Unit.COUNT,
    "output_tokens": Unit.TOKEN,
    "overlays_injected": Unit.COUNT,
    "results_cut": Unit.COUNT,
    "tool_calls": Unit.COUNT,
    "tool_errors": Unit.COUNT,
    "total_tokens": Unit.TOKEN,
}

_Fields = dict[str, Any]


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
            return _assessment(judge, inconclusive(Status.ERROR, "evaluator_raised"), started)
        try:
            return _assessment(judge, to_verdict(result, judge.threshold), started)
        except Exception:
            warn(
                "evals",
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
            name = f"{truncate_name(each.name, MAX_NAME_BYTES - 8)}#{repeat}"
        taken.add(name)
        yield evaluator(each, name=name)


class Assessor:
    """Builds samples and reports, for both the runner and the recorder. It checks their shared settings once."""

    def __init__(self, *, suite: str, target: str, evaluators: EvaluatorSet, hash_key: bytes | str | None) -> None:
        self._suite = checked_name(suite, "suite")
        self._target = checked_name(target, "target")
        self.evaluators = evaluators
        if hash_key is not None and not (isinstance(hash_key, bytes | str) and hash_key):
            raise ConfigurationError("hash_key must be a secret, as bytes or text, or None to write no hashes.")
        self._hash_key = hash_key.encode(errors="surrogatepass") if isinstance(hash_key, str) else hash_key

    def sample(self, scenario_id: str, trial: int, outcome: Observation | TargetErrorClass, waiter: Waiter) -> Sample:
        """The sample for one run. An evaluator's failure becomes an `error` status and is never raised."""
        if isinstance(outcome, Observation):
            try:
                summary = _built_in_assessment(outcome, self._hash_key)
            except Exception as error:
                warn("evals", "A run could not be measured: %s.", describe_error(error))
                outcome = TargetErrorClass.INVALID_OBSERVATION
            else:
                assessments = (summary, *self.evaluators.assess(outcome, waiter))
                return Sample(scenario_id=scenario_id, trial_index=trial, assessments=assessments)
        return Sample(scenario_id=scenario_id, trial_index=trial, target_error=outcome)

    def report(self, samples: Iterable[Sample], started_at: Timestamp, report_id: str | None = None) -> Report:
        """A report that ends now. The default id sorts by time, and its random part keeps processes apart."""
        ended_at = max(started_at, Timestamp.now())  # The clock may have been set back.
        report_id = report_id or f"{ended_at.to_datetime():%Y%m%dT%H%M%S%fZ}-{secrets.token_hex(8)}"
        return Report.build(
            samples, id=report_id, suite=self._suite, target=self._target, started_at=started_at, ended_at=ended_at
        )


def _built_in_assessment(observation: Observation, hash_key: bytes | None) -> Assessment:
    """The assessment `tidegate.run`. For speed its parts are plain dicts, which pydantic validates in one call."""
    started = time.perf_counter_ns()
    usage = observation.usage
    return Assessment.model_validate(
        {
            "evaluator": BUILT_IN,
            "revision": _BUILT_IN_REVISION,
            "status": Status.PASS,
            "measurements": _measurements(observation, usage),
            "findings": _findings(observation, usage),
            "evidence": _evidence(observation, hash_key),
            "duration_nanos": time.perf_counter_ns() - started,
        }
    )


def _measurements(observation: Observation, usage: TokenUsage | None) -> list[_Fields]:
    """Totals over the whole run, in the report's order. What is not known is left out."""
    given = observation.model_fields_set
    totals = {
        **observation.counts,
        "duration": round(observation.duration, 6),
        "model_calls": len(observation.model_calls) if "model_calls" in given else None,
        "tool_calls": len(observation.tool_calls) if "tool_calls" in given else None,
        "tool_errors": sum([call.is_error for call in observation.tool_calls]) if "tool_calls" in given else None,
        "interrupts": observation.interrupts,
        "input_tokens": usage and usage.input_tokens,
        "output_tokens": usage and usage.output_tokens,
        "total_tokens": usage and usage.input_tokens + usage.output_tokens,
        "cache_read_tokens": usage and usage.cache_read_tokens,
    }
    return [
        {"name": name, "value": value, "unit": unit}
        for name, unit in _UNITS.items()
        if (value := totals.get(name)) is not None
    ]


def _findings(observation: Observation, usage: TokenUsage | None) -> list[_Fields]:
    """The reasons why the measurements or the evidence may be incomplete."""
    codes = []
    if len(observation.model_calls) > MAX_MODEL_CALLS or len(observation.tool_calls) > MAX_TOOL_CALLS:
        codes.append("evidence_truncated")
    if observation.paused:
        codes.append("paused")
    if usage is not None and not observation.usage_is_complete:
        codes.append("usage_incomplete")
    return [{"code": code, "severity": Severity.INFO} for code in codes]


def _evidence(observation: Observation, hash_key: bytes | None) -> list[_Fields]:
    """The first model and tool calls, one by one. Ids are padded so that their order is the order of the calls."""
    found: list[_Fields] = []
    for number, model in enumerate(observation.model_calls[:MAX_MODEL_CALLS], 1):
        prefix, nanos = f"model-{number:03}", round(model.duration * 1e9)
        found.append({"kind": "timing", "id": f"{prefix}-timing", "label": "model", "duration_nanos": nanos})
        if model.usage is not None:
            tokens = {name: count for name, count in vars(model.usage).items() if count}
            found.append({"kind": "usage", "id": f"{prefix}-usage", "model": truncate_name(model.model), **tokens})
    for number, tool in enumerate(observation.tool_calls[:MAX_TOOL_CALLS], 1):
        found.append(_tool_evidence(tool, number, hash_key))
    return found


def _tool_evidence(call: ToolCall, number: int, hash_key: bytes | None) -> _Fields:
    arguments = _canonical_json(call.arguments)
    digest = hmac.digest(hash_key, arguments, "sha256").hex() if hash_key and arguments else ""
    return {
        "kind": "tool_operation",
        "id": f"tool-{number:03}",
        "tool_name": (call.registered and truncate_name(call.name)) or "unknown",
        "tool_use_id": str(number),
        "args_hash": digest and f"hmac-sha256:{digest}",
        "args_bytes": len(arguments),
        "result_bytes": len(call.result if call.result.isascii() else call.result.encode(errors="surrogatepass")),
        "is_error": call.is_error,
    }


def _canonical_json(arguments: Any) -> bytes:
    """Compact JSON with sorted keys, or nothing for arguments that have no such form."""
    try:
        return orjson.dumps(arguments, default=str, option=orjson.OPT_SORT_KEYS | orjson.OPT_NON_STR_KEYS)
    except TypeError:
        pass  # A lone surrogate or an integer beyond 64 bits, both of which a model can write.
    try:
        return json.dumps(arguments, default=str, sort_keys=True, separators=(",", ":")).encode()
    except (TypeError, ValueError, RecursionError):
        return b""
