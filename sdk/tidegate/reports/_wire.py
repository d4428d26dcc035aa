"""The keys and JSON types of `report/v1`, as a validator that renames them to the models' fields.

Enums are plain strings here, and integers may be negative: those are faults of a well-formed document, which the
models find afterwards.
"""

from collections.abc import Collection
from typing import Any

from pydantic_core import CoreSchema, SchemaValidator
from pydantic_core import core_schema as schema

from tidegate.reports._limits import MAX_INTEGER
from tidegate.reports._time import Timestamp

PAYLOAD_KEYS = {
    "conversation_excerpt": "ConversationExcerpt",
    "message_index": "MessageIndex",
    "timing": "Timing",
    "usage": "Usage",
    "tool_operation": "ToolOperation",
    "structured_output_error": "StructuredError",
    "structured_output": "StructuredOutput",
    "evaluator_diagnostic": "Diagnostic",
}

_TEXT = schema.str_schema(strict=True)
_FLAG = schema.bool_schema(strict=True)
_INTEGER = schema.int_schema(strict=True, ge=-MAX_INTEGER - 1, le=MAX_INTEGER)
_NUMBER = schema.float_schema(strict=True, allow_inf_nan=False)
_TIME = schema.no_info_after_validator_function(Timestamp.parse, _TEXT)


def _object(*, optional: Collection[str] = (), **keys: CoreSchema) -> CoreSchema:
    """An object whose keys are named like a model's fields. A required one that is absent becomes `None`.

    The model then refuses it as invalid, after every fault of form has had its turn.
    """
    fields = {
        key: schema.typed_dict_field(
            value if key in optional else schema.with_default_schema(value, default=None), required=False
        )
        for key, value in keys.items()
    }
    return schema.typed_dict_schema(fields, extra_behavior="forbid", strict=True)


def _renamed(**fields: tuple[str, CoreSchema]) -> CoreSchema:
    """An object given as `field=(key, type)`. An absent key is left to the model's default, its zero value."""
    keys = {
        name: schema.typed_dict_field(value, required=False, validation_alias=key)
        for name, (key, value) in fields.items()
    }
    return schema.typed_dict_schema(keys, extra_behavior="forbid", strict=True)


def _array(items: CoreSchema) -> CoreSchema:
    return schema.list_schema(items, strict=True, fail_fast=True)


_TOKENS = _renamed(
    input_tokens=("InputTokens", _INTEGER),
    output_tokens=("OutputTokens", _INTEGER),
    cache_read_tokens=("CacheReadTokens", _INTEGER),
    cache_creation_tokens=("CacheCreationTokens", _INTEGER),
    reasoning_tokens=("ReasoningTokens", _INTEGER),
)
_PAYLOADS = {
    "conversation_excerpt": _renamed(
        message_index=("MessageIndex", _INTEGER),
        role=("Role", _TEXT),
        hash=("Hash", _TEXT),
        redacted=("Redacted", _TEXT),
    ),
    "message_index": _renamed(index=("Index", _INTEGER)),
    "timing": _renamed(label=("Label", _TEXT), duration_nanos=("Duration", _INTEGER)),
    "usage": _renamed(model=("Model", _TEXT), tokens=("Usage", _TOKENS)),
    "tool_operation": _renamed(
        tool_name=("ToolName", _TEXT),
        tool_use_id=("ToolUseID", _TEXT),
        args_hash=("ArgsHash", _TEXT),
        args_bytes=("ArgsBytes", _INTEGER),
        result_bytes=("ResultBytes", _INTEGER),
        is_error=("IsError", _FLAG),
    ),
    "structured_output_error": _renamed(
        schema_name=("Schema", _TEXT), reason=("Reason", _TEXT), detail_hash=("DetailHash", _TEXT)
    ),
    "structured_output": _renamed(schema_name=("SchemaName", _TEXT), schema_revision=("SchemaRevision", _TEXT)),
    "evaluator_diagnostic": _renamed(code=("Code", _TEXT), severity=("Severity", _TEXT), message=("Message", _TEXT)),
}


def _flatten(wire: dict[str, Any]) -> dict[str, Any] | None:
    """The fields of an evidence model, or `None` unless there is exactly the payload of a known kind."""
    evidence_id, kind = wire.pop("id", ""), wire.pop("kind", "")
    fields: dict[str, Any] | None = wire.pop(kind, None)
    if fields is None or list(wire.values()).count(None) < len(wire):
        return None
    fields["id"] = evidence_id
    fields["kind"] = kind
    if "tokens" in fields:
        fields.update(fields.pop("tokens"))
    return fields


_EVIDENCE = schema.no_info_after_validator_function(
    _flatten,
    _renamed(
        id=("ID", _TEXT),
        kind=("Kind", _TEXT),
        **{kind: (key, schema.nullable_schema(_PAYLOADS[kind])) for kind, key in PAYLOAD_KEYS.items()},
    ),
)
_REFERENCE = _renamed(evidence=("Evidence", _TEXT), message_index=("MessageIndex", schema.nullable_schema(_INTEGER)))
_ASSESSMENT = _object(
    evaluator=_TEXT,
    revision=_TEXT,
    status=_TEXT,
    measurements=_array(_object(name=_TEXT, value=_NUMBER, unit=_TEXT)),
    findings=_array(_object(code=_TEXT, severity=_TEXT, evidence=_array(_REFERENCE), optional=["evidence"])),
    evidence=_array(_EVIDENCE),
    duration_nanos=_INTEGER,
    optional=["measurements", "findings", "evidence"],
)
_SAMPLE = _object(
    scenario_id=_TEXT,
    trial_index=_INTEGER,
    target_error=schema.no_info_after_validator_function(lambda text: text or None, _TEXT),
    assessments=_array(_ASSESSMENT),
    optional=["target_error"],
)
_REPORT = _object(
    id=_TEXT,
    suite=_TEXT,
    target=_TEXT,
    started_at=_TIME,
    ended_at=_TIME,
    samples=_array(_SAMPLE),
    summary=_object(
        samples=_INTEGER,
        target_errors=_INTEGER,
        assessments=_array(_object(status=_TEXT, count=_INTEGER)),
        optional=["assessments"],
    ),
    provenance=_object(
        suite=_TEXT, target=_TEXT, evaluators=_array(_object(name=_TEXT, revision=_TEXT)), optional=["evaluators"]
    ),
)

ENVELOPE = SchemaValidator(_object(version=_TEXT, report=_REPORT))
