"""The evaluator of structured output."""

import re
from collections.abc import Mapping
from typing import Any

import pydantic_core
from pydantic import PydanticUserError, TypeAdapter, ValidationError

from tidegate import ConfigurationError
from tidegate.evals._arguments import clipped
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

    `schema` is a pydantic model, a dataclass, a `TypedDict` or any other type that pydantic validates. Types are
    strict, so "3" is no integer. One Markdown fence around the whole answer is allowed. A paused run is skipped.
    """
    adapter = _adapter(schema)
    schema_name = clipped(getattr(schema, "__name__", type(schema).__name__))

    def check(observation: Observation) -> Verdict:
        if observation.paused:
            return PAUSED
        reason = _fault(schema, adapter, observation)
        if reason is None:
            valid = StructuredOutputEvidence(id="output", schema_name=schema_name, schema_revision=revision)
            return Verdict(status=Status.PASS, evidence=(valid,))
        return Verdict(
            status=Status.FAIL,
            findings=(Finding(code=reason.value, severity=Severity.HIGH, evidence=(Reference(evidence="output"),)),),
            evidence=(StructuredErrorEvidence(id="output", schema_name=schema_name, reason=reason),),
        )

    return Evaluator(name=name or clipped(f"structured_output:{schema_name}"), revision=revision, check=check)


def _adapter(schema: Any) -> TypeAdapter[Any]:
    if not isinstance(schema, Mapping | str):
        try:
            return TypeAdapter(schema)
        except PydanticUserError:
            pass
    raise ConfigurationError(
        "structured_output takes a type that pydantic can validate: a model, a dataclass or a TypedDict from "
        "typing_extensions. For a JSON Schema, write a function that calls your validator."
    )


def _fault(schema: Any, adapter: TypeAdapter[Any], observation: Observation) -> StructuredReason | None:
    if type(observation.structured) is schema and hasattr(schema, "model_validate"):
        return None  # It was validated when it was made, and a dump need not read back: aliases, computed fields.
    if observation.structured is not None:
        document = pydantic_core.to_json(observation.structured, serialize_unknown=True)
    else:
        answer = observation.answer.strip()
        fenced = _FENCED.fullmatch(answer)
        document = (fenced[1] if fenced else answer).encode(errors="surrogatepass")
    if not document.strip():
        return StructuredReason.EMPTY_OUTPUT
    try:
        pydantic_core.from_json(document, allow_inf_nan=False)
    except ValueError:
        return StructuredReason.INVALID_JSON
    try:
        adapter.validate_json(document, strict=True)
    except ValidationError as error:
        return _reason([problem["type"] for problem in error.errors()])
    return None


def _reason(problems: list[str]) -> StructuredReason:
    if "missing" in problems:
        return StructuredReason.MISSING_FIELD
    if all(any(word in problem for word in _OUT_OF_RANGE) for problem in problems):
        return StructuredReason.OUT_OF_RANGE
    return StructuredReason.SCHEMA_MISMATCH
