from datetime import UTC, datetime, timedelta, timezone

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from tests.reports.helpers import report
from tidegate import ConfigurationError
from tidegate.reports import Timestamp

zones = st.integers(-1439, 1439).map(lambda minutes: timezone(timedelta(minutes=minutes)))


@pytest.mark.parametrize(
    "text",
    [
        "2026-03-01T10:20:30.000000001+05:45",
        "1969-12-31T23:59:50.9-00:01",
        "2000-02-29T00:00:00Z",
        "0000-02-29T00:00:00+23:59",
        "9999-12-31T23:59:59.999999999-23:59",
    ],
)
def test_canonical_text_comes_back(text):
    assert str(Timestamp.parse(text)) == text


@pytest.mark.parametrize(
    "text",
    [
        *(f"2026-01-01T{clock}" for clock in ("24:00:00Z", "00:00:60Z", "00:00:00", "00:00:00z", "00:00:00+0100")),
        *(f"2026-01-01T00:00:00{end}" for end in (".Z", ",5Z", ".1234567891Z", "Z\n", "+00:60")),
        *(f"{day}T00:00:00Z" for day in ("2100-02-29", "2026-13-01", "2026-1-1", "２０２６-01-01")),
    ],
)
def test_anything_else_is_refused(text):
    with pytest.raises(ConfigurationError, match="RFC 3339"):
        Timestamp.parse(text)


@given(st.datetimes(timezones=zones))
def test_a_datetime_keeps_its_instant_and_offset(moment):
    stamp = Timestamp.from_datetime(moment)
    assert stamp.to_datetime().isoformat() == datetime.fromisoformat(str(stamp)).isoformat() == moment.isoformat()
    assert Timestamp.parse(str(stamp)) == stamp


def test_the_unset_time():
    assert (str(Timestamp()), Timestamp().is_set, Timestamp.now().is_set) == ("0001-01-01T00:00:00Z", False, True)


def test_an_offset_with_seconds_becomes_utc():
    moment = datetime(1900, 1, 1, 1, tzinfo=timezone(timedelta(minutes=19, seconds=32)))
    assert str(Timestamp.from_datetime(moment)) == "1900-01-01T00:40:28Z"


def test_a_report_takes_only_aware_datetimes():
    moment = datetime(2026, 1, 1, tzinfo=UTC)
    assert report(started_at=moment).started_at.to_datetime() == moment
    with pytest.raises(ValidationError, match="time zone"):
        report(started_at=moment.replace(tzinfo=None))
