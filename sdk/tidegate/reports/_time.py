"""A time with nanoseconds, which `datetime` cannot hold."""

import re
import time
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta, timezone
from typing import Any, Self

from pydantic_core import core_schema

from tidegate._errors import ConfigurationError

_RFC_3339 = re.compile(
    r"(\d{4})-(\d\d)-(\d\d)T([01]\d|2[0-3]):([0-5]\d):([0-5]\d)(?:\.(\d{1,9}))?(?:Z|([+-])([01]\d|2[0-3]):([0-5]\d))",
    re.ASCII,
)
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_SECOND = 10**9
_MINUTE = 60 * _SECOND
_DAY = 1440 * _MINUTE
_UNSET = (1 - _EPOCH.toordinal()) * _DAY
_WRITABLE = range(_UNSET - 366 * _DAY, _UNSET + date.max.toordinal() * _DAY)
# RFC 3339 has a year 0 and `date` has not. The calendar repeats every 400 years, so dates are shifted by that.
_CYCLE_DAYS = 146_097


@dataclass(frozen=True, slots=True, kw_only=True, order=True)
class Timestamp:
    """An instant and the UTC offset it was written with. `Timestamp()` is the unset time, `0001-01-01T00:00:00Z`.

    It holds the nanoseconds that `datetime` cannot. A model's time field also accepts an aware `datetime` or an
    RFC 3339 string. `str()` gives the canonical text.

    Example:
        >>> str(Timestamp.parse("2026-03-01T09:00:00.123456789+05:30"))
        '2026-03-01T09:00:00.123456789+05:30'
    """

    unix_nanos: int = _UNSET
    """Nanoseconds since 1970 in UTC. The time must lie in the years 0 to 9999."""
    offset_minutes: int = 0
    """Minutes ahead of UTC, under 24 hours either way."""

    def __post_init__(self) -> None:
        if type(self.unix_nanos) is not int or type(self.offset_minutes) is not int:
            raise ConfigurationError("a Timestamp's unix_nanos and offset_minutes must be integers")
        if abs(self.offset_minutes) >= 1440 or self.unix_nanos + self.offset_minutes * _MINUTE not in _WRITABLE:
            raise ConfigurationError("a Timestamp must lie in the years 0 to 9999, with an offset under 24 hours")

    @classmethod
    def now(cls) -> Self:
        """The present, in UTC."""
        return cls(unix_nanos=time.time_ns())

    @classmethod
    def from_datetime(cls, moment: datetime) -> Self:
        """The same instant and offset. An offset with seconds, which RFC 3339 cannot write, becomes UTC."""
        offset = moment.utcoffset()
        if offset is None:
            raise ConfigurationError("a report's times need a time zone; use datetime.now(UTC) or set tzinfo")
        minutes, rest = divmod(offset, timedelta(minutes=1))
        micros = (moment - _EPOCH) // timedelta(microseconds=1)
        return cls(unix_nanos=micros * 1000, offset_minutes=0 if rest else minutes)

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read an RFC 3339 time with up to nine fraction digits. Leap seconds are refused."""
        match = _RFC_3339.fullmatch(text)
        days = _days_since_epoch(*map(int, match.groups()[:3])) if match else None
        if match is None or days is None:
            raise ConfigurationError("a time must be RFC 3339, such as 2026-01-31T09:30:00Z")
        hour, minute, second, fraction, sign, offset_hour, offset_minute = match.groups("0")[3:]
        offset = (int(offset_hour) * 60 + int(offset_minute)) * (-1 if sign == "-" else 1)
        clock = (int(hour) * 60 + int(minute) - offset) * _MINUTE + int(second) * _SECOND + int(fraction.ljust(9, "0"))
        return cls(unix_nanos=days * _DAY + clock, offset_minutes=offset)

    @property
    def is_set(self) -> bool:
        """False for the unset time."""
        return self.unix_nanos != _UNSET

    def to_datetime(self) -> datetime:
        """An aware `datetime` with the same offset, cut to microseconds. The year 0 raises `OverflowError`."""
        local = _EPOCH + timedelta(minutes=self.offset_minutes, microseconds=self.unix_nanos // 1000)
        return local.replace(tzinfo=timezone(timedelta(minutes=self.offset_minutes)))

    def __str__(self) -> str:
        days, clock = divmod(self.unix_nanos + self.offset_minutes * _MINUTE, _DAY)
        cycles, day_of_cycle = divmod(days + _EPOCH.toordinal() - 1, _CYCLE_DAYS)
        day = date.fromordinal(day_of_cycle + 1)
        minutes, nanos = divmod(clock, _MINUTE)
        fraction = f".{nanos % _SECOND:09}".rstrip(".0")
        zone = ("-" if self.offset_minutes < 0 else "+") + _clock(abs(self.offset_minutes))
        return (
            f"{day.year + 400 * cycles:04}-{day.month:02}-{day.day:02}"
            f"T{_clock(minutes)}:{nanos // _SECOND:02}{fraction}{zone if self.offset_minutes else 'Z'}"
        )

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: Any) -> core_schema.CoreSchema:
        return core_schema.no_info_plain_validator_function(
            as_timestamp,
            json_schema_input_schema=core_schema.str_schema(),
            serialization=core_schema.plain_serializer_function_ser_schema(str, return_schema=core_schema.str_schema()),
        )


def as_timestamp(value: object) -> Timestamp:
    """Convert any value that a time field accepts. `encode` calls this too, since `model_copy` converts nothing."""
    if isinstance(value, Timestamp):
        return value
    if isinstance(value, datetime):
        return Timestamp.from_datetime(value)
    if isinstance(value, str):
        return Timestamp.parse(value)
    raise ConfigurationError("a time must be a Timestamp, an aware datetime or an RFC 3339 string")


def _days_since_epoch(year: int, month: int, day: int) -> int | None:
    cycles, year_of_cycle = divmod(year - 1, 400)
    try:
        return date(year_of_cycle + 1, month, day).toordinal() + cycles * _CYCLE_DAYS - _EPOCH.toordinal()
    except ValueError:
        return None


def _clock(minutes: int) -> str:
    return f"{minutes // 60:02}:{minutes % 60:02}"
