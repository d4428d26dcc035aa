import ast
import inspect

import pytest
from pydantic import ValidationError

from tidegate import Principal


def test_plain_values_become_a_frozen_hashable_principal():
    principal = Principal(account_id="acme", permissions=["hr", "hr"], clearance="restricted")
    assert principal.permissions == frozenset({"hr"})
    assert {principal} == {Principal(account_id="acme", permissions={"hr"}, clearance="restricted")}
    with pytest.raises(ValidationError, match="frozen"):
        principal.account_id = "other"


def test_type_checkers_are_told_of_every_field():
    (declared,) = (
        node for node in ast.walk(ast.parse(inspect.getsource(Principal))) if isinstance(node, ast.arguments)
    )
    assert [argument.arg for argument in declared.kwonlyargs] == list(Principal.model_fields)


@pytest.mark.parametrize(
    "fields",
    [
        {"account_id": " "},
        {"account_id": "canary\0"},
        {"account_id": "canary\ud800"},
        {"account_id": "canary" * 100},
        {"account_id": "acme", "permissions": "canary"},
        {"account_id": "acme", "clearance": "canary"},
        {"account_id": "acme", "permission": ["canary"]},
    ],
)
def test_bad_values_are_refused_without_being_shown(fields):
    with pytest.raises(ValidationError) as caught:
        Principal(**fields)
    assert "canary" not in str(caught.value)
