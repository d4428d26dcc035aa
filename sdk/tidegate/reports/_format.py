"""The version, limits and enums of `report/v1`. Every field of an enum's type also accepts the string value."""

from enum import StrEnum

from tidegate._imports import keep_stored_path

VERSION = "report/v1"

MAX_REPORT_BYTES = 64 * 1024 * 1024
"""The most bytes that one encoded report may have: 64 MiB."""
MAX_REPORT_ID_BYTES = 1024
MAX_NAME_BYTES = 256
MAX_INTEGER = 2**63 - 1

BUILT_IN = "tidegate.run"
"""The evaluator that is in every report. Nearly all finished runs pass it, so its pass counts only if it is alone."""

TRANSCRIPTS_SUFFIX = ".transcripts.jsonl"
"""What follows a report's id in the name of its file of transcripts."""


class Status(StrEnum):
    """What an evaluator concluded. The members are in the order of a report's summary."""

    PASS = "pass"
    """The run met the evaluator's requirement."""
    FAIL = "fail"
    """It did not."""
    UNVERIFIED = "unverified"
    """The evaluator lacked what it needs for a verdict."""
    ERROR = "error"
    """The evaluator itself failed."""
    SKIPPED = "skipped"
    """The evaluator does not apply to this scenario."""


class Severity(StrEnum):
    """How much a finding matters. An assessment that passes has none that is high or critical."""

    INFO = "info"
    LOW = "low"
    MEDIUM = "medium"
    HIGH = "high"
    CRITICAL = "critical"


class Unit(StrEnum):
    """What a measurement counts."""

    COUNT = "count"
    RATIO = "ratio"
    SECOND = "second"
    TOKEN = "token"
    BYTE = "byte"


class TargetErrorClass(StrEnum):
    """Why the agent under test gave nothing to assess. The guides and the command line call such a sample a crash."""

    TIMEOUT = "timeout"
    """It raised `TimeoutError` or the timeout of an HTTP or provider client, or exceeded the runner's `timeout`."""
    CANCELLED = "cancelled"
    """It was cancelled (by `asyncio.wait_for` or Ctrl-C too), or its stream was left before the end."""
    INVALID_OBSERVATION = "invalid_observation"
    """It held values that could not be read, or an agent that is a function returned None."""
    FAILED = "failed"
    """It raised anything else."""


class StructuredReason(StrEnum):
    """Why structured output was refused."""

    INVALID_JSON = "invalid_json"
    SCHEMA_MISMATCH = "schema_mismatch"
    MISSING_FIELD = "missing_field"
    OUT_OF_RANGE = "out_of_range"
    EMPTY_OUTPUT = "empty_output"


keep_stored_path("tidegate.reports._enums", Status, Severity, Unit, TargetErrorClass, StructuredReason)
