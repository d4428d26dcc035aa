"""The rules for single values.

They check types as well as bounds, since `model_copy` and `model_construct` go round a model's own validation.
"""

from enum import StrEnum
from typing import Annotated, TypeVar

from pydantic import FailFast

from tidegate.reports._errors import InvalidReportError
from tidegate.reports._limits import MAX_INTEGER, MAX_NAME_BYTES

_Item = TypeVar("_Item")

Items = Annotated[tuple[_Item, ...], FailFast()]
"""A tuple whose validation stops at the first bad item, so that a hostile file cannot pile up errors."""


def check_name(value: str, what: str, limit: int = MAX_NAME_BYTES) -> None:
    """Refuse text that is empty, over `limit` bytes or not Unicode."""
    if not value:
        raise InvalidReportError(f"{what} must not be empty")
    if type(value) is not str or len(value) > limit or not value.isascii():
        check_text(value, what, limit)


def check_text(value: str, what: str, limit: int = MAX_NAME_BYTES) -> None:
    """Refuse text that is over `limit` bytes or not Unicode."""
    if type(value) is str and len(value) <= limit and value.isascii():
        return
    if not isinstance(value, str):
        raise InvalidReportError(f"{what} must be a string")
    encoded = value[: limit + 1].encode(errors="replace")
    if len(encoded) > limit:
        raise InvalidReportError(f"{what} must have at most {limit:,} bytes")
    if encoded.decode() != value:
        raise InvalidReportError(f"{what} must not hold a lone surrogate")


def check_count(value: int, what: str) -> None:
    """Refuse anything but an integer from 0 to 2**63 - 1."""
    if type(value) is not int or not 0 <= value <= MAX_INTEGER:
        raise InvalidReportError(f"{what} must be a 64-bit integer that is not negative")


def not_one_of(what: str, members: type[StrEnum]) -> InvalidReportError:
    """The error for a value outside an enum."""
    return InvalidReportError(f"{what} must be one of {', '.join(members)}")
