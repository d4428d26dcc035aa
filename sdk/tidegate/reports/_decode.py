"""Reads a report from bytes that may be hostile.

Each stage returns before its error is raised, so that no error keeps a parser's exception as its context.
"""

import re
from collections.abc import Sequence
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from tidegate.reports import _json
from tidegate.reports._errors import (
    InvalidReportError,
    MalformedReason,
    MalformedReportError,
    ReportTooLargeError,
    UnknownVersionError,
)
from tidegate.reports._limits import MAX_INTEGER, MAX_REPORT_BYTES, VERSION
from tidegate.reports._report import Report
from tidegate.reports._report_rules import check_report
from tidegate.reports._wire import ENVELOPE, PAYLOAD_KEYS

_MAX_VERSION_BYTES = 64
_MAX_LISTED_ERRORS = 1000
_REASONS = {
    "extra_forbidden": MalformedReason.UNKNOWN_KEY,
    "finite_number": MalformedReason.NON_FINITE,
    "greater_than_equal": MalformedReason.INTEGER_RANGE,
    "less_than_equal": MalformedReason.INTEGER_RANGE,
    "value_error": MalformedReason.INVALID_TIME,
}


def decode(data: bytes | str) -> Report:
    """The report in a `report/v1` document, which may be indented or have its keys in any order.

    Checks, in order: size (`ReportTooLargeError`), UTF-8 and JSON (`MalformedReportError`), the version
    (`UnknownVersionError`), keys and types (`MalformedReportError`), then the rules for each assessment and for the
    whole (`InvalidReportError`). No other error escapes, and none repeats the input.
    """
    if isinstance(data, str):
        data = data[: MAX_REPORT_BYTES + 1].encode(errors="surrogatepass")
    if len(data) > MAX_REPORT_BYTES:
        raise ReportTooLargeError(len(data), MAX_REPORT_BYTES)
    data = bytes(data)
    text = _json.read_text(data)
    report = _build(_fields(_json.parse(text, data), text), text)
    try:
        check_report(report)
    except InvalidReportError as error:
        rule, where = error.rule, error.where or "report"
    else:
        return report
    path = [int(step) if step.isdigit() else step for step in re.findall(r"\w+", where)]
    raise InvalidReportError(rule, where, *_json.locate(text, path))


def _fields(document: object, text: str) -> dict[str, Any]:
    """The fields of a `Report`, from a document whose keys and types are right."""
    _check_version(document)
    _json.check_surrogates(text)
    try:
        fields: dict[str, Any] | None = ENVELOPE.validate_python(document)["report"]
    except ValidationError as error:
        # Arrays stop at their first bad item, so only unknown keys come in numbers that are slow to list.
        many = error.error_count() > _MAX_LISTED_ERRORS
        failure = MalformedReportError(MalformedReason.UNKNOWN_KEY) if many else _malformed(error.errors(), text)
    else:
        if fields is not None:
            return fields
        failure = MalformedReportError(MalformedReason.MISSING_REPORT)
    raise failure


def _check_version(document: object) -> None:
    if document is None:
        raise UnknownVersionError
    if not isinstance(document, dict):
        raise MalformedReportError(MalformedReason.WRONG_TYPE, "the top level")
    version = document.get("version")
    if version is None:
        raise UnknownVersionError
    if not isinstance(version, str):
        raise MalformedReportError(MalformedReason.WRONG_TYPE, "version")
    if version != VERSION:
        harmless = version.isprintable() and len(version.encode()) <= _MAX_VERSION_BYTES
        raise UnknownVersionError(version if harmless else "")


def _malformed(errors: list[ErrorDetails], text: str) -> MalformedReportError:
    error = min(errors, key=lambda each: each["type"] == "finite_number")
    path = known = error["loc"]
    reason = _REASONS.get(error["type"], MalformedReason.WRONG_TYPE)
    if reason is MalformedReason.UNKNOWN_KEY:
        known = path[:-1]  # The key is the document's own text.
        if path[-1] == _json.DUPLICATE:
            reason = MalformedReason.DUPLICATE_KEY
    elif error["type"] == "int_type" and type(error["input"]) is float and abs(error["input"]) > MAX_INTEGER:
        reason = MalformedReason.INTEGER_RANGE
    return MalformedReportError(reason, _dotted(known), *_json.locate(text, path))


def _build(fields: dict[str, Any], text: str) -> Report:
    try:
        return Report.model_validate(fields)
    except ValidationError as error:
        first = error.errors()[0]
    # The location of a fault in evidence goes on with its kind and a field's name, which are not keys on the wire.
    path = first["loc"]
    path = path[: next((index for index, step in enumerate(path) if step in PAYLOAD_KEYS), len(path))]
    raise InvalidReportError(_broken_rule(first), _dotted(["report", *path]), *_json.locate(text, ["report", *path]))


def _broken_rule(error: ErrorDetails) -> str:
    field, context = error["loc"][-1], error.get("ctx", {})
    if isinstance(context.get("error"), InvalidReportError):
        return str(context["error"].rule)
    if isinstance(field, int):
        return "evidence must have a known kind, and exactly the payload of that kind"
    if error["type"] == "enum" and error["input"] is not None:
        return f"a {field} must be {context['expected']}"
    return f"{field} must be present"


def _dotted(path: Sequence[str | int]) -> str:
    dotted = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path)
    return dotted.removeprefix(".") or "the top level"
