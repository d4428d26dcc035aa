"""The eight kinds of evidence. Only `redacted` and `message` can hold prose, and only your own evaluator fills them."""

from typing import Annotated, Literal

from pydantic import Field

from tidegate._model import Model
from tidegate.reports._enums import Severity, StructuredReason


class _Evidence(Model):
    id: str
    """Unique in its assessment. Findings refer to evidence by it."""


class ExcerptEvidence(_Evidence):
    """Points at one message, with a hash or a redacted excerpt of it."""

    kind: Literal["conversation_excerpt"] = "conversation_excerpt"
    message_index: int = 0
    role: str = ""
    hash: str = ""
    """An HMAC of the content, of at most 128 bytes."""
    redacted: str = ""
    """At most 512 bytes, written as given: the evaluator answers for what it holds."""


class MessageIndexEvidence(_Evidence):
    """Points at one message of the conversation, counted from 0."""

    kind: Literal["message_index"] = "message_index"
    index: int = 0


class TimingEvidence(_Evidence):
    """How long one step took."""

    kind: Literal["timing"] = "timing"
    label: str = ""
    duration_nanos: int = 0


class UsageEvidence(_Evidence):
    """The tokens that one model used."""

    kind: Literal["usage"] = "usage"
    model: str = ""
    """The name in the model's configuration, never one from its reply."""
    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_creation_tokens: int = 0
    reasoning_tokens: int = 0


class ToolOperationEvidence(_Evidence):
    """One tool call, by its sizes."""

    kind: Literal["tool_operation"] = "tool_operation"
    tool_name: str
    tool_use_id: str = ""
    """An ordinal, since a model writes the provider's call id."""
    args_hash: str = ""
    """An HMAC of the arguments, of at most 128 bytes."""
    args_bytes: int = 0
    result_bytes: int = 0
    is_error: bool = False


class StructuredErrorEvidence(_Evidence):
    """Structured output that did not meet its schema."""

    kind: Literal["structured_output_error"] = "structured_output_error"
    schema_name: str = ""
    reason: StructuredReason
    detail_hash: str = ""
    """An HMAC of the validator's complaint, of at most 128 bytes."""


class StructuredOutputEvidence(_Evidence):
    """Structured output that met its schema."""

    kind: Literal["structured_output"] = "structured_output"
    schema_name: str = ""
    schema_revision: str = ""


class DiagnosticEvidence(_Evidence):
    """A note from an evaluator about its own work."""

    kind: Literal["evaluator_diagnostic"] = "evaluator_diagnostic"
    code: str
    severity: Severity
    message: str = ""
    """At most 512 bytes, written as given: the evaluator answers for what it holds."""


Evidence = Annotated[
    ExcerptEvidence
    | MessageIndexEvidence
    | TimingEvidence
    | UsageEvidence
    | ToolOperationEvidence
    | StructuredErrorEvidence
    | StructuredOutputEvidence
    | DiagnosticEvidence,
    Field(discriminator="kind"),
]
