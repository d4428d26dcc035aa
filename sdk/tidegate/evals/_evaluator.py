"""What an evaluator is, how any function becomes one, and what its return value means."""

import inspect
import math
import numbers
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import AfterValidator, Field

from tidegate import ConfigurationError
from tidegate._model import Model
from tidegate.evals._errors import checked_name, truncate_name
from tidegate.evals._observation import Observation
from tidegate.reports import Evidence, Finding, Measurement, Severity, Status, Unit

_Check = Callable[[Observation], Any]


class Verdict(Model):
    """An evaluator's full answer. Names, codes and evidence are written as given, so keep content out of them.

    Example:
        >>> from tidegate.reports import Measurement
        >>> def brief(observation):
        ...     words = Measurement(name="words", value=len(observation.answer.split()), unit="count")
        ...     return Verdict(status="pass" if words.value <= 50 else "fail", measurements=[words])
        >>> print(brief(Observation(answer="You have 30 days.")).status)
        pass
    """

    status: Status
    """The conclusion. Only `pass` and `fail` can carry measurements."""
    measurements: tuple[Measurement, ...] = ()
    """At most 256, with different names."""
    findings: tuple[Finding, ...] = ()
    """At most 256, with different codes. Their messages go to transcripts, and never to a report."""
    evidence: tuple[Evidence, ...] = ()
    """At most 1,024 pieces, with different ids."""
    explanation: str = Field(default="", repr=False, exclude_if=lambda text: not text)
    """Why, in your own words. It may quote the run: it goes to transcripts, and never to a report."""

    if TYPE_CHECKING:

        def __init__(
            self,
            *,
            status: Status | str,
            measurements: Iterable[Measurement] = ...,
            findings: Iterable[Finding] = ...,
            evidence: Iterable[Evidence] = ...,
            explanation: str = ...,
        ) -> None: ...


class Evaluator(Model):
    """A named check. Make one with `evaluator` or one of the built-in functions, such as `required_text`."""

    name: Annotated[str, AfterValidator(lambda name: checked_name(name, "An evaluator's name"))]
    """What reports call it, and compare it by.

    Repeats in one list become `name#2`, `name#3` and so on, which depends on their order. So give each of several
    evaluators of one kind a name that will last.
    """
    revision: Annotated[str, AfterValidator(lambda text: checked_name(text, "An evaluator's revision"))] = "1"
    """Change it when the check changes its meaning. Verdicts of different revisions are not compared."""
    check: Callable[[Observation], Any] = Field(repr=False)
    """A plain or async function of the observation."""
    threshold: float = Field(default=1.0, allow_inf_nan=False)
    """The lowest score that passes, when `check` returns a number."""


def evaluator(
    function: Callable[..., Any] | Evaluator,
    *,
    name: str | None = None,
    revision: str | None = None,
    threshold: float | None = None,
    outputs: Callable[[Observation], Any] | None = None,
) -> Evaluator:
    """Make an evaluator of a function, plain or async, or give an existing one another name, revision or threshold.

    The function takes an `Observation`, and what it returns decides the status:

    | It returns | Status |
    |---|---|
    | `True` or `False` | `pass` or `fail` |
    | A number | `pass` from `threshold` upwards, and measured as `score`. NaN is an `error` |
    | `None` | `skipped` |
    | A `Verdict` | Its own, with measurements, findings, evidence and an explanation |
    | Anything else, or it raises | `error`. The log has the exception's type, file and line, and none of its text |

    A function with an `outputs` parameter is called as openevals and agentevals expect. `inputs` is the scenario's
    `input`, and `reference_outputs` is its `expected`. Paused runs are skipped, as is a scenario that lacks a reference
    which the function requires. Of a list of results each must pass, and `score` is their mean. Their keys and comments
    go only to transcripts, since both can repeat the model's words.

    Args:
        function: The check, or an `Evaluator` to copy.
        name: What reports call it. By default it is named after the function.
        revision: Its revision, by default "1".
        threshold: The lowest score that passes, by default 1.
        outputs: A function of the observation that gives the `outputs` argument. By default a trajectory evaluator gets
            `messages`, and any other the structured response or else the answer.

    Example:
        >>> polite = evaluator(lambda observation: "please" in observation.answer, name="polite", revision="2")
        >>> polite.check(Observation(answer="Send it back, please."))
        True
    """
    if isinstance(function, Evaluator):
        base = function
    elif callable(function):
        check, default_name = _as_check(function, outputs)
        base = Evaluator(name=truncate_name(default_name), check=check)
    else:
        raise ConfigurationError(f"An evaluator is a function or an Evaluator, not a {type(function).__name__}.")
    return Evaluator(
        name=base.name if name is None else name,
        revision=base.revision if revision is None else revision,
        threshold=base.threshold if threshold is None else threshold,
        check=base.check,
    )


def to_verdict(result: object, threshold: float) -> Verdict:
    """Convert a check's return value to a verdict. Raises `TypeError` for a type that is not supported."""
    if isinstance(result, Verdict):
        if all(math.isfinite(measurement.value) for measurement in result.measurements):
            return result
        return inconclusive(Status.ERROR, "non_finite_measurement", result.explanation)
    if result is None:
        return Verdict(status=Status.SKIPPED)
    if isinstance(result := _from_numpy(result), bool):
        return Verdict(status=Status.PASS if result else Status.FAIL)
    results = result if isinstance(result, list) else [result]
    comments = "\n".join(_comment(item) for item in results if isinstance(item, Mapping))
    scores = [_from_numpy(item["score"] if isinstance(item, Mapping) else item) for item in results]
    if not scores or any(score is None for score in scores):
        return inconclusive(Status.UNVERIFIED, "no_score", comments)
    if not all(isinstance(score, numbers.Real) for score in scores):
        raise TypeError
    if not math.isfinite(mean := sum(scores) / len(scores)):
        return inconclusive(Status.ERROR, "non_finite_measurement", comments)
    passed = all(score if isinstance(score, bool) else score >= threshold for score in scores)
    measurement = Measurement(name="score", value=mean, unit=Unit.RATIO)
    return Verdict(status=Status.PASS if passed else Status.FAIL, measurements=(measurement,), explanation=comments)


def _comment(result: Mapping[str, Any]) -> str:
    """One of openevals' results in words. Its key can come from the model's output, so no report holds that either."""
    score = f"{result.get('key') or 'score'} = {result.get('score')}"
    return score if result.get("comment") is None else f"{score}: {result['comment']}"


def inconclusive(status: Status, code: str, explanation: str = "") -> Verdict:
    """A verdict that is neither a pass nor a failure. `code` gives the reason."""
    return Verdict(status=status, findings=(Finding(code=code, severity=Severity.INFO),), explanation=explanation)


def pass_or_fail(failure_code: str | None, *measurements: Measurement, **details: Any) -> Verdict:
    """Pass if `failure_code` is None. Otherwise fail, with a finding that has that code and these `details`."""
    if failure_code is None:
        return Verdict(status=Status.PASS, measurements=measurements)
    finding = Finding(code=failure_code, severity=Severity.HIGH, **details)
    return Verdict(status=Status.FAIL, measurements=measurements, findings=(finding,))


def count(name: str, value: float) -> Measurement:
    """A measurement whose unit is `count`."""
    return Measurement(name=name, value=value, unit=Unit.COUNT)


def _from_numpy(value: Any) -> Any:
    """A numpy scalar as the Python value that it holds."""
    return value.item() if getattr(value, "shape", None) == () else value


PAUSED = inconclusive(Status.SKIPPED, "paused")
"""For a requirement that a paused run may still meet when it resumes."""


def _as_check(function: Callable[..., Any], outputs: _Check | None) -> tuple[_Check, str]:
    """Adapt `function` to take one observation. Return that function and the evaluator's default name."""
    inner = function
    while isinstance(inner, partial):
        inner = inner.func
    module = getattr(inner, "__module__", None) or ""
    name = getattr(inner, "__name__", type(inner).__name__).strip("<>")
    if module == "tidegate.evals" or module.startswith("tidegate.evals."):
        raise ConfigurationError(f"{name} makes an evaluator, so call it: {name}(...).")
    signature = inspect.signature(function)
    if "outputs" not in signature.parameters:
        if outputs is not None:
            raise ConfigurationError(f"outputs= is for a function with an outputs parameter, and {name} has none.")
        _require_callable_with(signature, name, None)
        return function, name
    if name.endswith("wrapped_evaluator"):  # What the libraries' factories return.
        name = module
    return _keyword_check(function, signature, name, outputs or _default_outputs(module)), name


def _default_outputs(module: str) -> _Check:
    if module.startswith(("agentevals.trajectory", "openevals.trajectory")):
        return lambda observation: [dict(message) for message in observation.messages]
    return _final_output


def _final_output(observation: Observation) -> Any:
    structured = observation.structured
    if structured is None:
        return observation.answer
    return structured.model_dump(mode="json") if hasattr(structured, "model_dump") else structured


def _keyword_check(function: Callable[..., Any], signature: inspect.Signature, name: str, outputs: _Check) -> _Check:
    """A check that calls `function` as openevals expects, with `inputs`, `outputs` and `reference_outputs`."""
    parameters = signature.parameters
    wanted = {"inputs", "outputs", "reference_outputs"} & parameters.keys()
    _require_callable_with(signature, name, **dict.fromkeys(wanted))
    reference = parameters.get("reference_outputs")
    needs_reference = reference is not None and reference.default is reference.empty

    def check(observation: Observation) -> Any:
        scenario = observation.scenario
        if observation.paused or (needs_reference and scenario.expected is None):
            return None
        arguments = {"outputs": outputs(observation)}
        if "inputs" in wanted:
            arguments["inputs"] = scenario.input
        if "reference_outputs" in wanted and scenario.expected is not None:
            arguments["reference_outputs"] = scenario.expected
        return function(**arguments)

    return check


def _require_callable_with(signature: inspect.Signature, name: str, /, *args: Any, **kwargs: Any) -> None:
    try:
        signature.bind(*args, **kwargs)
    except TypeError:
        raise ConfigurationError(
            f"The evaluator {name} must take one Observation, or outputs with inputs and reference_outputs if it "
            "wants them. Give its other parameters defaults, or bind them with functools.partial."
        ) from None
