"""Reports that say how an agent did and hold nothing that was said: the `report/v1` format, and gates on it."""

from tidegate.reports._assessment import Assessment, Finding, Measurement, Reference
from tidegate.reports._compare import Case, Change, Comparison, compare
from tidegate.reports._decode import decode
from tidegate.reports._encode import encode
from tidegate.reports._enums import Severity, Status, StructuredReason, TargetErrorClass, Unit
from tidegate.reports._errors import (
    DecodedTargetError,
    DirectoryError,
    EncodeError,
    InvalidReportError,
    InvalidReportIDError,
    MalformedReportError,
    NonFiniteValueError,
    PathEscapeError,
    ReadError,
    ReportError,
    ReportTooLargeError,
    UnknownVersionError,
    WriteError,
)
from tidegate.reports._evidence import (
    DiagnosticEvidence,
    Evidence,
    ExcerptEvidence,
    MessageIndexEvidence,
    StructuredErrorEvidence,
    StructuredOutputEvidence,
    TimingEvidence,
    ToolOperationEvidence,
    UsageEvidence,
)
from tidegate.reports._gate import Gate, check
from tidegate.reports._limits import MAX_REPORT_BYTES
from tidegate.reports._load import aload, load
from tidegate.reports._report import Report
from tidegate.reports._sample import Sample
from tidegate.reports._sink import FileSink, Sink
from tidegate.reports._time import Timestamp

__all__ = [
    "MAX_REPORT_BYTES",
    "Assessment",
    "Case",
    "Change",
    "Comparison",
    "DecodedTargetError",
    "DiagnosticEvidence",
    "DirectoryError",
    "EncodeError",
    "Evidence",
    "ExcerptEvidence",
    "FileSink",
    "Finding",
    "Gate",
    "InvalidReportError",
    "InvalidReportIDError",
    "MalformedReportError",
    "Measurement",
    "MessageIndexEvidence",
    "NonFiniteValueError",
    "PathEscapeError",
    "ReadError",
    "Reference",
    "Report",
    "ReportError",
    "ReportTooLargeError",
    "Sample",
    "Severity",
    "Sink",
    "Status",
    "StructuredErrorEvidence",
    "StructuredOutputEvidence",
    "StructuredReason",
    "TargetErrorClass",
    "Timestamp",
    "TimingEvidence",
    "ToolOperationEvidence",
    "Unit",
    "UnknownVersionError",
    "UsageEvidence",
    "WriteError",
    "aload",
    "check",
    "compare",
    "decode",
    "encode",
    "load",
]
