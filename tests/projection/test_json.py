import enum
import uuid
from collections import namedtuple
from datetime import UTC, datetime

import numpy as np
import pytest
from hypothesis import given
from pydantic import BaseModel, Field, SecretStr

from tests.projection.helpers import strict, values
from tidegate.projection import encoded_size, fit_json
from tidegate.projection._json import dumps, parse, size_up_to


@pytest.mark.parametrize(
    "text",
    [
        "[1.10,1e5,1E-7,-0,-0.0,0.1,1e999,0.1234567890123456789012]",
        "[18446744073709551616,-9223372036854775809," + "9" * 5_000 + "]",
        '{"a":1,"a":{"b":"[","b":"{"},"c":[]}',
        '["\\ud800","\\u0000é🚀",1.50]',
        "[" * 600 + "]" * 600,
    ],
)
def test_compact_json_survives_a_round_trip_byte_for_byte(text):
    assert dumps(parse(text)).decode() == text


def test_what_python_writes_for_nan_becomes_strict_json():
    assert dumps(parse("\ufeff[NaN, -Infinity]")) == b'["NaN","-Infinity"]'


@pytest.mark.parametrize("text", ["", "{'secret': 1}", '{"secret": 1} x', "[" * 100_000])
def test_other_text_is_refused_without_being_quoted(text):
    with pytest.raises(ValueError, match=r"^The text is not JSON\.$") as caught:
        parse(text)
    assert caught.value.__context__ is None


@given(values)
def test_sizes_are_those_of_what_is_written(value):
    written = dumps(value)
    assert strict(written) == value
    assert encoded_size(value) == size_up_to(value, len(written)) == len(written)
    assert size_up_to(value, len(written) - 1) >= len(written)


def test_encoded_size_counts_utf8_and_escapes():
    assert encoded_size({"é": '"\n'}) == 13
    assert encoded_size(10**5_000) == 5_001


def test_keys_that_are_spelled_alike_both_stay():
    assert fit_json({1: "a", "1": "b"}, 99) == '{"1":"a","1":"b"}'


def test_python_types():
    class Colour(enum.StrEnum):
        RED = "red"

    class Login(BaseModel):
        password: SecretStr
        hidden: str = Field(exclude=True)

    value = {
        Colour.RED: Colour.RED,
        None: uuid.UUID(int=1),
        "at": datetime(2025, 1, 2, tzinfo=UTC),
        "row": namedtuple("Row", "x")(b"a\xff"),
        "array": np.array([1.5]),
        "login": Login(password="hunter2", hidden="x"),
    }
    assert strict(fit_json(value, 0)) == {
        "red": "red",
        "null": "00000000-0000-0000-0000-000000000001",
        "at": "2025-01-02T00:00:00+00:00",
        "row": {"x": "a\\xff"},
        "array": [1.5],
        "login": {"password": "**********"},
    }
