"""A released name, argument or field never goes away: the pinned files may gain lines, and must not lose any."""

import json

from tests.api import surface
from tidegate import TidegateError


def test_every_public_name_and_signature_is_pinned():
    assert surface.names() == surface.NAMES.read_text().splitlines()


def test_every_models_json_schema_is_pinned():
    assert surface.schemas() == json.loads(surface.SCHEMAS.read_text())


def test_every_error_derives_from_the_base():
    errors = [value for _, value in surface.exports() if isinstance(value, type) and issubclass(value, BaseException)]
    assert len(errors) > 20
    assert [error for error in errors if not issubclass(error, TidegateError)] == []
