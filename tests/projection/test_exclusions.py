import copy
import json
import pickle
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from tidegate.projection import Policy, apply


def without(record, *paths, **options):
    return apply([record], Policy(exclude_fields=paths, **options)).records[0]


@pytest.mark.parametrize(
    ("record", "path", "kept"),
    [
        ({"id": 1, "user": {"email": "x"}}, "user", {"id": 1}),
        ({"email": 1, "user": {"email": "x", "id": 2}}, "user.email", {"email": 1, "user": {"id": 2}}),
        ({"user": [[{"email": "x"}], "bob", None, 3]}, "user.email", {"user": [[{}], "bob", None, 3]}),
        ({"user.email": "x", "user.emails": 2}, "user.email", {"user.emails": 2}),
        ({"user.email": "x", "username": "bob"}, "user", {"username": "bob"}),
        ({"a.b": {"c": "x", "d": 1}}, "a.b.c", {"a.b": {"d": 1}}),
        ({"": {"id": 1}, "id": 2}, "id", {"": {"id": 1}}),
        ({1: "x", "1": "y", 2: "z"}, "1", {"2": "z"}),
        ({"id": 1, "user": '{"email": "x"}'}, "user.email", {"id": 1}),
        ({"id": 1, "user": json.dumps({"é": "x"})}, "user.é", {"id": 1}),
        ({"headers": [["cookie", "x"], ["host", "a"]]}, "headers.cookie", {"headers": [["host", "a"]]}),
        ({"user": [SimpleNamespace(email="x")]}, "user.email", {"user": []}),
    ],
)
def test_a_path_reaches_what_an_allowlists_would(record, path, kept):
    before = copy.deepcopy(record)
    assert without(record, path) == kept
    assert record == before


def test_exclusion_wins():
    record = {"id": 1, "note": "", "user": {"login": "u1", "email": "x"}}
    assert without(record, "id", "user.email", include_fields=["id", "user"]) == {"user": {"login": "u1"}}
    assert without(record, "user", include_fields=["user.login"]) == {}


def test_a_cycle_does_not_bring_a_field_back():
    record = {"secret": "CANARY"}
    record["self"] = record
    assert "CANARY" not in repr(without(record, "secret"))


KEYS = st.sampled_from("abc")
TREES = st.recursive(st.integers(0, 9), lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner))


def leaves(tree, path=()):
    if isinstance(tree, dict):
        return [leaf for key, value in tree.items() for leaf in leaves(value, (*path, key))]
    return [leaf for item in tree for leaf in leaves(item, path)] if isinstance(tree, list) else [(path, tree)]


@given(st.dictionaries(KEYS, TREES), st.lists(st.lists(KEYS, min_size=1, max_size=3).map(tuple), min_size=1))
def test_exactly_the_values_under_the_paths_go(record, paths):
    kept = [leaf for leaf in leaves(record) if not any(leaf[0][: len(path)] == path for path in paths)]
    assert leaves(without(record, *map(".".join, paths))) == kept


@pytest.mark.parametrize("paths", ["email", ["user..email"], [""]])
def test_bad_paths_are_refused(paths):
    with pytest.raises(ValidationError, match="exclude_fields"):
        Policy(exclude_fields=paths)


def test_it_is_stored_only_when_set():
    policy = Policy(exclude_fields=["email"])
    assert {Policy.model_validate_json(policy.model_dump_json()), pickle.loads(pickle.dumps(policy))} == {policy}
    assert "exclude_fields" not in json.loads(Policy().model_dump_json())
