"""The errors of reports. No error repeats a document's content or keeps a parser's exception."""

from enum import StrEnum
from pathlib import Path
from typing import TypeVar

from tidegate._errors import TidegateError
from tidegate.reports._format import VERSION, TargetErrorClass


class ReportError(TidegateError):
    """The base of the errors of `encode`, `decode`, `FileSink` and `load`. None repeats a document's content."""

    path: str | None = None
    """The file at fault, when `load` raised the error."""

    def __str__(self) -> str:
        return self._describe() if self.path is None else f"{printable(self.path)}: {self._describe()}"

    def _describe(self) -> str:
        return super().__str__()


class _FileError(ReportError):
    """A failure of the file system."""

    directory: Path | None = None
    """The directory that could not be read or written."""
    errno: int | None = None
    """The system's error number, such as `errno.ENOSPC` for a full disk, or None if the system raised nothing.

    The `OSError` is the `__cause__`, without the file's name, which would reveal the report's id.
    """


_Error = TypeVar("_Error", bound=_FileError)


def file_error(error: _Error, directory: Path, cause: OSError | None = None) -> _Error:
    """`error` with its `directory`, `errno` and `__cause__`. Raise it outside the `except` that caught `cause`."""
    error.directory = directory
    if cause is not None:
        # A copy, because the original names the file, and so the report's id, and its frames hold the report.
        error.errno = cause.errno
        error.__cause__ = OSError() if cause.errno is None else OSError(cause.errno, cause.strerror)
    return error


class ReportTooLargeError(ReportError):
    """A document is over `MAX_REPORT_BYTES`, in `encode`, `decode` or `load`.

    `size` and `limit` are in bytes. Work stops at the limit, so the document may be even larger than `size`.
    """

    def __init__(self, size: int, limit: int) -> None:
        super().__init__(size, limit)
        self.size = size
        self.limit = limit

    def _describe(self) -> str:
        return f"the report has at least {self.size:,} bytes and the limit is {self.limit:,}; write smaller batches"


class MalformedReason(StrEnum):
    """The fixed vocabulary of `MalformedReportError.reason`."""

    EMPTY = "empty input"
    BYTE_ORDER_MARK = "byte-order mark"
    UTF_16 = "UTF-16"
    UTF_32 = "UTF-32"
    INVALID_UTF_8 = "invalid UTF-8"
    INVALID_JSON = "invalid JSON"
    TRUNCATED = "truncated JSON"
    TRAILING_DATA = "trailing data"
    TOO_DEEP = "nested too deeply"
    TOO_MANY_VALUES = "too many values"
    LONE_SURROGATE = "lone surrogate"
    DUPLICATE_KEY = "duplicate key"
    UNKNOWN_KEY = "unknown key"
    MISSING_REPORT = "missing report"
    WRONG_TYPE = "wrong type"
    INTEGER_RANGE = "integer beyond 64 bits"
    NON_FINITE = "non-finite number"
    INVALID_TIME = "invalid time"


_SAVE_AS_UTF_8 = "save the file as UTF-8 without a byte-order mark"
_FIXES = {
    MalformedReason.BYTE_ORDER_MARK: _SAVE_AS_UTF_8,
    MalformedReason.UTF_16: _SAVE_AS_UTF_8,
    MalformedReason.UTF_32: _SAVE_AS_UTF_8,
    MalformedReason.INVALID_UTF_8: _SAVE_AS_UTF_8,
    MalformedReason.TRUNCATED: "copy or download the whole file again",
    MalformedReason.TRAILING_DATA: "keep one report in each file, and the files in one directory",
    MalformedReason.UNKNOWN_KEY: f"keys are case-sensitive, and {VERSION} allows no others",
    MalformedReason.INVALID_TIME: "write it like 2026-01-31T09:30:00Z",
}


class MalformedReportError(ReportError):
    """The bytes are not exactly one well-formed document.

    `reason` is a fixed phrase, such as "byte-order mark", "duplicate key" or "wrong type". `where` is a path of the
    format's own keys, such as `report.samples[3]`, and `line` and `column` count from 1. Each of those three is `None`
    when it is unknown.

    Example:
        >>> data = encode(Report.build([], id="nightly", suite="support@1", target="agent@7"))
        >>> try:
        ...     decode(data.replace(b'"nightly"', b"7"))
        ... except MalformedReportError as error:
        ...     print(error.reason, error.where, error.line, sep=", ")
        wrong type, report.id, 1
    """

    def __init__(
        self, reason: MalformedReason, where: str | None = None, line: int | None = None, column: int | None = None
    ) -> None:
        super().__init__(reason, where, line, column)
        self.reason = reason
        self.where = where
        self.line = line
        self.column = column

    def _describe(self) -> str:
        fix = _FIXES.get(self.reason, "restore the file or write the report again")
        return f"malformed report: {self.reason}{_place(self.where, self.line, self.column)}; {fix}"


class UnknownVersionError(ReportError):
    """The document's version is missing or is not `report/v1`.

    `version` is the one found, if it is printable and has at most 64 bytes, and is otherwise empty.
    """

    def __init__(self, version: str = "") -> None:
        super().__init__(version)
        self.version = version

    def _describe(self) -> str:
        found = f"unknown report version {self.version!r}" if self.version else "missing or unknown report version"
        return f"{found}; this release reads {VERSION}, so check that this is a report, or upgrade tidegate"


class InvalidReportError(ReportError, ValueError):
    """A well-formed report breaks a rule of the format, lacks a required key, or has an unknown value of an enum.

    `rule` says which. `where`, `line` and `column` are as in `MalformedReportError`.
    """

    def __init__(self, rule: str, where: str | None = None, line: int | None = None, column: int | None = None) -> None:
        super().__init__(rule, where, line, column)
        self.rule = rule
        self.where = where
        self.line = line
        self.column = column

    def _describe(self) -> str:
        return f"invalid report: {self.rule}{_place(self.where, self.line, self.column)}"


class EncodeError(ReportError):
    """An invalid report was given to `encode`."""


class NonFiniteValueError(EncodeError):
    """A measurement is NaN or infinite, which JSON cannot hold."""


class ReadError(_FileError):
    """A report file cannot be read, or a directory holds none."""


class InvalidReportIDError(ReportError):
    """A report's id cannot name a file: it is empty, over 200 bytes, `.` or `..`, or has a slash, backslash or NUL."""


class DirectoryError(_FileError):
    """The sink's directory cannot be opened."""


class PathEscapeError(_FileError):
    """A report's file is a link that leads out of the sink's directory, or the directory has become a link."""


class WriteError(_FileError):
    """Writing, syncing or renaming a report's file failed. `errno` tells a full disk from a denied write."""


class DecodedTargetError(TidegateError):
    """Stands for an error of the agent under test, of which a report keeps only the class, `error_class`."""

    def __init__(self, error_class: TargetErrorClass | str) -> None:
        self.error_class = TargetErrorClass(error_class)
        super().__init__(self.error_class.value)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, DecodedTargetError) and other.error_class is self.error_class

    def __hash__(self) -> int:
        return hash(self.error_class)


def printable(text: str) -> str:
    """`text` with every control, direction mark and other invisible character spelled as an escape, such as `\\x1b`."""
    if text.isprintable():
        return text
    return "".join(each if each.isprintable() else each.encode("unicode_escape").decode() for each in text)


def _place(where: str | None, line: int | None, column: int | None) -> str:
    return (f" at {where}" if where else "") + (f" (line {line}, column {column})" if line else "")
