import copy
import sqlite3
from contextlib import closing
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from types import MappingProxyType

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import BaseModel, ValidationError

from tests.projection.helpers import keys, small_values, strict
from tidegate import ConfigurationError
from tidegate.projection import NexusMetadata, Policy, apply, fit_budget

RECORDS = [{"id": i, "content": "some words " * 10} for i in range(12)]
PAGE = NexusMetadata(has_more=True, next_cursor="bmV4dA==")


def test_the_wire_form_without_meta():
    assert apply([{"id": 1}], Policy()).to_json() == (
        b'{"records":[{"id":1}],"_nexus":{"stage":"structured","semantic_unavailable":false,"result_count":1,'
        b'"truncated":false,"has_more":false,"temporal_decay_applied":false,"consistency_score":0.0,"profile":"fast"}}'
    )
    assert apply([{"id": 1}], Policy(strip_metadata=True)).to_json() == b'{"records":[{"id":1}]}'


def test_details_are_written_in_order_and_only_with_their_flags():
    details = {"semantic_unavailable_reason": "no_embedder", "next_cursor": "YQ", "temporal_decay_mode": "step"}
    flags = {"semantic_unavailable": True, "has_more": True, "temporal_decay_applied": True}
    assert not details.keys() & strict(apply([], Policy(), NexusMetadata(**details)).to_json())["_nexus"].keys()
    assert " ".join(strict(apply([], Policy(), NexusMetadata(**details, **flags)).to_json())["_nexus"]) == (
        "stage semantic_unavailable semantic_unavailable_reason result_count truncated next_cursor has_more "
        "temporal_decay_applied temporal_decay_mode consistency_score profile"
    )


def test_mappings_dataclasses_and_models():
    @dataclass
    class User:
        login: str
        token: str

    class Order(BaseModel):
        on: date
        total: Decimal
        user: User

    fields = {"on": date(2025, 1, 2), "total": Decimal("9.90"), "user": User("ann", "secret")}
    policy = Policy(include_fields=["on", "total", "user.login"])
    expected = {"on": "2025-01-02", "total": "9.90", "user": {"login": "ann"}}
    assert apply(iter([MappingProxyType(fields), Order(**fields)]), policy).records == [expected] * 2
    assert apply([fields["user"]], Policy(include_fields=["login"])).records == [{"login": "ann"}]


@pytest.mark.parametrize(
    ("record", "expected"),
    [
        ({"a": [{"b": 1, "c": 2}, [{"b": 3}], "secret"]}, {"a": [{"b": 1}, [{"b": 3}]]}),
        ({"a": "secret", "b": 1}, {}),
        ({"a": {"b": {"whole": 1}, "bc": 2}}, {"a": {"b": {"whole": 1}}}),
        ({"a.b": 1, "a.c": 2}, {"a.b": 1}),
        ({"x": {"a": {"b": 1}}}, {}),
    ],
)
def test_a_dotted_path(record, expected):
    assert apply([record], Policy(include_fields=["a.b"])).records == [expected]


def test_database_rows_are_records():
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.row_factory = sqlite3.Row
        rows = connection.execute("SELECT 1 AS id, 'x' AS secret")
        assert apply(rows, Policy(include_fields=["id"])).records == [{"id": 1}]


@pytest.mark.parametrize("fields", [[], ["a"], ["a.b"]])
@pytest.mark.parametrize("max_bytes", [0, 9_000])
@pytest.mark.parametrize(("levels", "cut"), [(98, False), (99, True), (5_000, True)])
def test_deep_nesting_counts_as_a_cut_and_costs_no_record(fields, max_bytes, levels, cut):
    deep = {"b": 1}
    for _ in range(levels):
        deep = [deep]
    records = [{"a": deep}, {"a": {"b": 2}}]
    response = apply(records, Policy(include_fields=fields, max_response_bytes=max_bytes))
    assert (response.records[1:], response.nexus.truncated, response.nexus.has_more) == (records[1:], cut, False)
    assert fit_budget(records, max_bytes) == (response.records, cut)


@pytest.mark.parametrize("arguments", [({"include_fields": ["id"]},), (Policy(), {"stage": "lexical"})])
def test_a_dict_in_place_of_a_model_is_refused(arguments):
    with pytest.raises(ConfigurationError, match="not a dict"):
        apply(RECORDS, *arguments)


def test_the_response_shares_nothing_with_the_input():
    record = {"tags": ["a"]}
    apply([record], Policy()).records[0]["tags"].append("b")
    assert record == {"tags": ["a"]}


def test_trimming_keeps_every_record_and_the_cursor():
    response = apply(RECORDS, Policy(max_response_bytes=800), PAGE)
    assert (response.nexus.result_count, response.nexus.truncated) == (12, True)
    assert (response.records[0], response.records[-1]["content"]) == (RECORDS[0], "")
    assert response.nexus.next_cursor == PAGE.next_cursor


def test_dropping_keeps_whole_records_and_loses_the_cursor():
    response = apply(RECORDS, Policy(max_response_bytes=800, overflow="drop"), PAGE)
    assert response.records == RECORDS[:4]
    assert (response.nexus.truncated, response.nexus.has_more, response.nexus.next_cursor) == (True, True, None)


def test_one_byte_over_really_cuts_something():
    size = len(apply(RECORDS, Policy()).to_json())
    assert not apply(RECORDS, Policy(max_response_bytes=size)).nexus.truncated
    assert apply(RECORDS, Policy(max_response_bytes=size - 1)).records != RECORDS


@pytest.mark.parametrize("overflow", ["trim", "drop"])
def test_a_first_record_that_cannot_fit_shrinks_in_its_other_fields(overflow):
    records = [{"id": i, "content": "short", "tags": list(range(999))} for i in range(2)]
    response = apply(records, Policy(max_response_bytes=400, overflow=overflow))
    [record] = response.records
    assert (record["id"], record["content"], record["tags"][-1], response.nexus.has_more) == (0, "short", 998, True)


def test_a_budget_too_small_for_an_empty_response_is_refused_when_built():
    least = len(apply([], Policy()).to_json())
    assert apply(RECORDS, Policy(max_response_bytes=least)).records == []
    with pytest.raises(ValidationError, match=f"at least {least}"):
        Policy(max_response_bytes=least - 1)
    assert apply(RECORDS, Policy(max_response_bytes=14, strip_metadata=True)).to_json() == b'{"records":[]}'


@pytest.mark.parametrize(
    "options",
    [{"include_fields": "id"}, {"include_fields": ["a..b"]}, {"max_response_bytes": -1}, {"overflow": "wrap"}],
)
def test_bad_policies(options):
    with pytest.raises(ValidationError):
        Policy(**options)


@pytest.mark.parametrize("records", [["secret"], {"secret": 1}, "secret", None])
def test_what_is_not_records_is_refused_without_being_quoted(records):
    with pytest.raises(ConfigurationError) as caught:
        apply(records, Policy())
    assert "secret" not in str(caught.value)


@pytest.mark.parametrize("records", [[], RECORDS])
def test_metadata_that_alone_exceeds_the_budget_is_an_error(records):
    with pytest.raises(ConfigurationError, match="metadata alone"):
        apply(records, Policy(max_response_bytes=200), NexusMetadata(stage="s" * 99))


@given(
    st.lists(st.dictionaries(keys, small_values, max_size=3), max_size=12),
    st.integers(len(apply([], Policy(), PAGE).to_json()), 900),
    st.sampled_from(["trim", "drop"]),
    st.booleans(),
)
def test_any_response_fits_shows_only_allowed_fields_and_has_true_flags(records, max_bytes, overflow, paged):
    records = [{**record, "private": "CANARY", "user": [{"login": 1, "key": "CANARY"}]} for record in records]
    before = copy.deepcopy(records)
    fields = ["id", "name", "content", "user.login"]
    policy = Policy(include_fields=fields, max_response_bytes=max_bytes, overflow=overflow)
    wire = apply(records, policy, PAGE if paged else None).to_json()
    kept, nexus = strict(wire).values()
    assert records == before
    assert len(wire) <= max_bytes
    assert b"CANARY" not in wire
    assert nexus["result_count"] == len(kept)
    assert nexus["truncated"] == (kept != apply(records, Policy(include_fields=fields)).records)
    assert nexus["has_more"] == (paged or len(kept) < len(records))
    assert ("next_cursor" in nexus) == (paged and len(kept) == len(records))
