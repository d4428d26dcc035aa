"""The built-in evaluator of structured output."""

import re
from collections.abc import Mapping
from typing import Any

import pydantic_core
from pydantic import PydanticUserError, TypeAdapter, ValidationError

from tidegate import ConfigurationError
from tidegate.evals._checks import listed
from tidegate.evals._errors import truncate_name
from tidegate.evals._evaluator import PAUSED, Evaluator, Verdict
from tidegate.evals._observation import Observation
from tidegate.reports import (
    Finding,
    Reference,
    Severity,
    Status,
    StructuredErrorEvidence,
    StructuredOutputEvidence,
    StructuredReason,
)

_FENCED = re.compile(r"```(?:json)?\s(.*)```", re.DOTALL | re.IGNORECASE)
_OUT_OF_RANGE = ("greater_than", "less_than", "too_short", "too_long", "multiple_of")


def structured_output(schema: Any, *, revision: str = "1", name: str | None = None) -> Evaluator:
    """Passes when the structured response, or else the answer read as JSON, is valid for `schema`.

    Types are strict, so "3" is no integer. One Markdown fence around the whole answer is allowed. A paused run is
    skipped.

    Args:
        schema: A pydantic model, a dataclass, a `TypedDict` or any other type that pydantic validates.
        revision: The revision of the schema, and so of the evaluator.
        name: What reports call the evaluator, by default `structured_output:` and the schema's name.

    Example:
        >>> verdict = structured_output(dict[str, int]).check(Observation(answer='{"days": "30"}'))
        >>> print(verdict.status, verdict.findings[0].code)
        fail schema_mismatch
    """
    adapter = _type_adapter(schema)
    schema_name = truncate_name(getattr(schema, "__name__", type(schema).__name__))

    def check(observation: Observation) -> Verdict:
        if observation.paused:
            return PAUSED
        if (failure := _validation_failure(schema, adapter, observation)) is None:
            valid = StructuredOutputEvidence(id="output", schema_name=schema_name, schema_revision=revision)
            return Verdict(status=Status.PASS, evidence=(valid,))
        reason, message = failure
        where = (Reference(evidence="output"),)
        return Verdict(
            status=Status.FAIL,
            findings=(Finding(code=reason.value, severity=Severity.HIGH, message=message, evidence=where),),
            evidence=(StructuredErrorEvidence(id="output", schema_name=schema_name, reason=reason),),
        )

    return Evaluator(name=name or truncate_name(f"structured_output:{schema_name}"), revision=revision, check=check)


def _type_adapter(schema: Any) -> TypeAdapter[Any]:
    if not isinstance(schema, Mapping | str):
        try:
            return TypeAdapter(schema)
        except PydanticUserError:
            pass
    raise ConfigurationError(
        "structured_output takes a type that pydantic can validate: a model, a dataclass or a TypedDict from "
        "typing_extensions. For a JSON Schema, write a function that calls your validator."
    )


def _validation_failure(
    schema: Any, adapter: TypeAdapter[Any], observation: Observation
) -> tuple[StructuredReason, str] | None:
    if type(observation.structured) is schema and hasattr(schema, "model_validate"):
        return None  # It was validated when it was made, and a dump need not read back: aliases, computed fields.
    if observation.structured is not None:
        document = pydantic_core.to_json(observation.structured, serialize_unknown=True)
    else:
        answer = observation.answer.strip()
        fenced = _FENCED.fullmatch(answer)
        document = (fenced[1] if fenced else answer).encode(errors="surrogatepass")
    if not document.strip():
        return StructuredReason.EMPTY_OUTPUT, "There is no structured response, and the answer is empty."
    try:
        pydantic_core.from_json(document, allow_inf_nan=False)
    except ValueError as error:
        return StructuredReason.INVALID_JSON, f"The output is not JSON: {error}."
    try:
        adapter.validate_json(document, strict=True)
    except ValidationError as error:
        problems = error.errors()
        details = (f"{'.'.join(map(str, each['loc'])) or 'The output'}: {each['msg']}" for each in problems)
        return _failure_reason([each["type"] for each in problems]), f"{listed(details, '; ')}."
    return None


def _failure_reason(problems: list[str]) -> StructuredReason:
    if "missing" in problems:
        return StructuredReason.MISSING_FIELD
    if all(any(word in problem for word in _OUT_OF_RANGE) for problem in problems):
        return StructuredReason.OUT_OF_RANGE
    return StructuredReason.SCHEMA_MISMATCH
