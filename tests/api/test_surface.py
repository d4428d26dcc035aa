"""A released name, argument or field never goes away: the pinned files may gain lines, and must not lose any."""

import json

import pytest
from griffe import ParameterKind
from pydantic import BaseModel

from tests.api import surface
from tests.api.reference import fields_of, source_of
from tidegate import TidegateError

# Where a model converts its input, an `__init__` under `if TYPE_CHECKING:` says what it takes.
CONSTRUCTORS = {
    path: (value, source_of(path).members["__init__"])
    for path, value in surface.exports()
    if isinstance(value, type) and issubclass(value, BaseModel) and "__init__" in source_of(path).members
}


def test_every_public_name_and_signature_is_pinned():
    assert surface.names() == surface.NAMES.read_text().splitlines()


def test_every_models_json_schema_is_pinned():
    assert surface.schemas() == json.loads(surface.SCHEMAS.read_text())


def test_every_error_derives_from_the_base():
    errors = [value for _, value in surface.exports() if isinstance(value, type) and issubclass(value, BaseException)]
    assert len(errors) > 20
    assert [error for error in errors if not issubclass(error, TidegateError)] == []


@pytest.mark.parametrize("path", CONSTRUCTORS)
def test_the_constructor_that_type_checkers_see_takes_the_models_fields(path):
    model, constructor = CONSTRUCTORS[path]
    fields = {field.alias or name: field.is_required() for name, field in model.model_fields.items()}
    inherited = fields.keys() - {name for cls in filter(surface.is_ours, model.__mro__) for name in fields_of(cls)}
    named = [each for each in constructor.parameters if each.kind is ParameterKind.keyword_only]
    declared = {each.name: each.required for each in named}
    assert declared == {
        name: required for name, required in fields.items() if name in declared or name not in inherited
    }
