from datetime import date, datetime, timedelta, timezone
from pathlib import PurePosixPath

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tidegate.knowledge import DataSensitivity
from tidegate.knowledge._metadata import CellError, read_cases, read_date, read_level, read_tags, read_text


@pytest.mark.parametrize(
    "value",
    [
        date(2026, 3, 14),
        datetime(2026, 3, 14, 23, 30, tzinfo=timezone(timedelta(hours=-8))),
        np.datetime64("2026-03-14T10:00"),
        20260314,
        20260314.0,
        *["2026-03-14", " 2026-03-14\xa0", "2026-03-14T23:30:00-08:00", "2026-03-14 00:00:00", "2026-03-14T09:00Z"],
        *["2026/3/14", "14/03/2026", "3/14/2026", "14.03.2026", "14-03-2026", "3/14/2026 12:00:00 AM", "2026年3月14日"],
        *["14 March 2026", "March 14, 2026", "14-Mar-2026", "Mar. 14th, 2026", "Saturday, March 14, 2026"],
    ],
)
def test_dates_as_people_write_them(value):
    assert read_date(value) == date(2026, 3, 14)


@pytest.mark.parametrize("value", ["03/04/2026", "3-4-2026", "03.04.2026", "03/04/2026 10:00"])
def test_an_ambiguous_date_is_refused(value):
    with pytest.raises(CellError, match=r"ambiguous.*YYYY-MM-DD"):
        read_date(value)


@pytest.mark.parametrize(
    "value", ["14/03/26", "2026", "2026-03", "March 2026", "2026-W11", "2026-02-30", 46095, 1773446400, "soon", True]
)
def test_what_is_not_one_day_is_refused(value):
    with pytest.raises(CellError):
        read_date(value)


@given(st.dates(date(1900, 1, 1)), st.sampled_from(["%d/%m/%Y", "%m/%d/%Y", "%Y-%m-%d", "%d %b %Y", "%Y.%m.%d"]))
def test_a_date_is_never_misread(day, pattern):
    if pattern[2] == "/" and day.day <= 12 and day.day != day.month:
        with pytest.raises(CellError, match="ambiguous"):
            read_date(day.strftime(pattern))
    else:
        assert read_date(day.strftime(pattern)) == day


@pytest.mark.parametrize(
    "value",
    [
        *["hr, finance", "hr;finance;", " hr | finance", "hr\r\nfinance", "hr、finance", '"hr", "finance"'],
        *['["hr", "finance"]', "['hr', 'finance']", "[hr, finance]", "{hr,finance}"],
        *[["hr", "finance"], {"hr", "finance"}, np.array(["hr", "finance"])],
    ],
)
def test_tags_as_people_write_them(value):
    assert read_tags(value) == {"hr", "finance"}


@pytest.mark.parametrize(
    "value", [None, "", " ", ",", "-", "None", "NULL", "N/A", float("nan"), np.datetime64("NaT", "s")]
)
def test_an_empty_cell_is_not_an_empty_list(value):
    assert read_tags(value) is None


@pytest.mark.parametrize("value", [[], (), "[]", " [ ] "])
def test_no_tags_must_be_said_outright(value):
    assert read_tags(value) == frozenset()


@pytest.mark.parametrize("value", [[""], [None], '[" "]', {"hr": False}, False, [["hr"]], b"hr"])
def test_tags_that_could_mean_anything_are_refused(value):
    with pytest.raises(CellError):
        read_tags(value)


def test_other_cells():
    assert read_level(" Internal\u200b", DataSensitivity) == "internal"
    assert [read_text(value) for value in (7, 7.0, 1.5, PurePosixPath("a/b"), "None")] == [
        "7",
        "7",
        "1.5",
        "a/b",
        "None",
    ]
    assert read_cases("claims:7; appeals: 8") == tuple(
        {"workflow": workflow, "case_id": case_id} for workflow, case_id in (("claims", "7"), ("appeals", "8"))
    )
    with pytest.raises(CellError, match="public, internal, confidential, restricted"):
        read_level("interal", DataSensitivity)
    with pytest.raises(CellError, match="workflow:case_id"):
        read_cases("7")
