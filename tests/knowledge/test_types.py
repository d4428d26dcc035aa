import json
import pickle
import subprocess
import sys
from datetime import UTC, date, datetime

import numpy as np
import pytest
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from pydantic import ValidationError

from tests.knowledge.helpers import SECRET, chunk, request
from tidegate import TidegateError
from tidegate.knowledge import (
    MAX_CHUNK_CHARS,
    MAX_QUERY_CHARS,
    DataSensitivity,
    KnowledgeChunk,
    KnowledgeError,
    KnowledgeMalformedError,
    KnowledgeOtherError,
    KnowledgeTimeoutError,
    KnowledgeUnauthorizedError,
    KnowledgeUnavailableError,
    TrustLevel,
)


def test_json_leaves_out_what_is_unset():
    assert json.loads(chunk("a", account_id=None).model_dump_json()) == {
        "chunk_id": "a",
        "source_id": "a",
        "permissions": [],
        "citation": {"source_id": "a", "label": "a"},
        "text": "rates a",
        "trust": "retrieved",
        "sensitivity": "internal",
    }
    assert json.loads(request().model_dump_json()) == {
        "account_id": "oak",
        "query": "rates",
        "locale": "en",
        "case_refs": [],
        "source_policy": "any_source",
        "max_chunks": None,
    }


def test_a_full_chunk_survives_json():
    case = {"workflow": "claims", "case_id": "7", "expected_revision": 2}
    full = chunk("a", permissions=["z", "b", "m"], effective_from="2025-01-02", cases=[case], source_version="3")
    wire = json.loads(full.model_dump_json())
    assert (wire["permissions"], wire["effective_from"], wire["cases"]) == (["b", "m", "z"], "2025-01-02", [case])
    assert KnowledgeChunk.model_validate(wire) == full


def test_null_reads_as_unset():
    optional = dict.fromkeys(["source_version", "effective_from", "effective_to", "account_id", "cases"])
    optional |= dict.fromkeys(["any_permissions", "metadata"])
    assert chunk("a", **optional) == chunk("a", account_id=None)


def test_metadata_is_plain_frozen_and_survives_json_pickles_and_checkpoints():
    given = {"day": date(2026, 1, 31), "ids": {2, 1}, "level": TrustLevel.RETRIEVED, "huge": 2**70, "n": np.int64(3)}
    full = chunk("a", any_permissions=["z", "b"], metadata=given)
    wire = json.loads(full.model_dump_json())
    assert wire["any_permissions"] == ["b", "z"]
    assert wire["metadata"] == {"day": "2026-01-31", "huge": str(2**70), "ids": [1, 2], "level": "retrieved", "n": 3}
    serde = JsonPlusSerializer()
    copies = KnowledgeChunk.model_validate(wire), pickle.loads(pickle.dumps(full)), full.model_copy(deep=True)
    assert {*copies, serde.loads_typed(serde.dumps_typed(full))} == {full}
    with pytest.raises(TypeError, match="frozen"):
        full.metadata["n"] = 4
    assert len({request(where={"a": [1], "b": 2}), request(where={"b": 2, "a": (1,)})}) == 1


def test_sensitivity_compares_by_rank():
    assert sorted(DataSensitivity) == ["public", "internal", "confidential", "restricted"]
    assert DataSensitivity.PUBLIC < DataSensitivity.INTERNAL < "confidential"


def test_trust_compares_by_rank():
    assert TrustLevel.UNTRUSTED < TrustLevel.RETRIEVED <= "retrieved" < TrustLevel.AUTHORITATIVE
    assert TrustLevel.AUTHORITATIVE > TrustLevel.UNTRUSTED >= "untrusted"
    with pytest.raises(TypeError, match="compares only with"):
        sorted([TrustLevel.RETRIEVED, "public"])


@pytest.mark.parametrize(("day", "expected"), [(1, False), (2, True), (4, True), (5, False)])
def test_both_ends_of_the_dates_are_inclusive(day, expected):
    dated = chunk("a", effective_from="2025-01-02", effective_to="2025-01-04")
    assert dated.is_effective_on(date(2025, 1, day)) is expected
    assert dated.is_effective_on(datetime(2025, 1, day, 23, tzinfo=UTC)) is expected


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (lambda: request(SECRET + "x" * MAX_QUERY_CHARS), "limit is 16,384"),
        (lambda: chunk("a", SECRET + "x" * MAX_CHUNK_CHARS), "limit is 100,000"),
        (lambda: chunk("a", SECRET, effective_from="2025-02-01", effective_to="2025-01-01"), "before effective_from"),
        (lambda: chunk("a", SECRET, permissions="hr"), "permissions"),
        (lambda: chunk("a", SECRET, permision=["hr"]), "permision"),
        (lambda: request(SECRET, max_chunks=0), "max_chunks"),
        (lambda: chunk("a", SECRET, any_permissions="hr"), "any_permissions"),
        (lambda: chunk("a", metadata={"k": {"nested": SECRET}}), "each value must be text"),
        (lambda: chunk("a", metadata={"k": float("nan")}), "finite number"),
        (lambda: chunk("a", metadata={"k": SECRET * 2_000}), "limit is 16,384"),
        (lambda: request(where={"k": [SECRET, None]}), "each value must be text"),
        (lambda: request(where={"k": [SECRET] * 20_000}), "limit is 262,144"),
    ],
)
def test_bad_values_are_refused_without_being_shown(build, cause):
    with pytest.raises(ValidationError, match=cause) as caught:
        build()
    assert SECRET not in str(caught.value)


def test_lone_surrogates_are_replaced():
    assert (request("a\ud800b").query, chunk("a", "é\udfff").text) == ("a\ufffdb", "é\ufffd")


@pytest.mark.parametrize(
    ("error", "wire"),
    [
        (KnowledgeUnavailableError(SECRET, source_id="wiki"), {"kind": "unavailable", "source_id": "wiki"}),
        (KnowledgeUnauthorizedError(), {"kind": "unauthorized"}),
        (KnowledgeTimeoutError(), {"kind": "timeout"}),
        (KnowledgeMalformedError(), {"kind": "malformed"}),
        (KnowledgeOtherError(code="quota"), {"kind": "other", "code": "quota"}),
    ],
)
def test_errors_survive_json_and_pickle(error, wire):
    assert isinstance(error, TidegateError)
    for copy in (error, KnowledgeError.from_dict(wire), pickle.loads(pickle.dumps(error))):
        assert (type(copy), copy.to_dict()) == (type(error), wire)


def test_unknown_kinds_of_error_can_be_read():
    assert KnowledgeError.from_dict({"kind": "throttled"}).to_dict() == {"kind": "other", "code": "throttled"}
    assert KnowledgeError.from_dict({}).kind == "malformed"


def test_the_types_come_without_numpy():
    code = "import sys, tidegate.knowledge; print('numpy' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"
