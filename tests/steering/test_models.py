import subprocess
import sys

import pytest
from pydantic import ValidationError

from tests.steering.helpers import overlay, told
from tidegate.steering import AnchorMissingPolicy, Message, PlacementKind, PutRequest


def test_defaults():
    request = PutRequest(overlay_id="a", message=Message(text="Hi"), reason="r")
    assert request.placement is PlacementKind.STABLE_PREFIX
    assert request.anchor_missing_policy is AnchorMissingPolicy.STABLE_PREFIX_FALLBACK
    assert request.message.role == "system"


@pytest.mark.parametrize(("field", "limit"), [("overlay_id", 128), ("reason", 64)])
def test_codes_are_short_and_plain(field, limit):
    for good in ["a", "AZaz09_.-", "x" * limit]:
        assert getattr(overlay(**{field: good}), field) == good
    for bad in ["", "x" * (limit + 1), "a b", "a\n", "é", "a/b", "a\0", "٣", "\ud800", 7, None]:
        with pytest.raises(ValidationError, match=field):
            overlay(**{field: bad})


@pytest.mark.parametrize("text", ["x" * 65_536, "é" * 32_768, " padded \r\n", "\ufeffsaved with a mark", "😀"], ids=len)
def test_text_is_kept_exactly(text):
    assert Message(text=text).text == text


@pytest.mark.parametrize(
    "text",
    ["", " \t\n", "\u3000\u00a0", "\ufeff\r\n", "a\0b", "a\udc80", b"\xff", "x" * 65_537, "é" * 32_769, None, ["a"]],
    ids=lambda text: ascii(text)[:20],
)
def test_bad_text_is_refused(text):
    with pytest.raises(ValidationError, match="text"):
        Message(text=text)


@pytest.mark.parametrize("extra", [{"role": "tool"}, {"name": "boss"}, {"tool_calls": []}])
def test_a_message_is_only_a_role_and_text(extra):
    with pytest.raises(ValidationError):
        Message(text="Hi", **extra)


@pytest.mark.parametrize("field", ["placement", "anchor_missing_policy"])
def test_unknown_choices_are_refused(field):
    with pytest.raises(ValidationError, match=field):
        PutRequest(**overlay().model_dump() | {field: "wherever"})


@pytest.mark.parametrize("fault", [{"text": "canary\0"}, {"text": "canary\ud800"}, {"overlay_id": "canary!"}])
def test_refusals_do_not_quote_the_input(fault):
    with pytest.raises(ValidationError) as caught:
        overlay(**fault)
    assert "canary" not in told(caught.value)


def test_requests_are_frozen_and_do_not_print_their_text():
    request = overlay(text="canary")
    assert "canary" not in f"{request} {request!r}"
    with pytest.raises(ValidationError):
        request.message.text = "other"


def test_without_the_extra_only_the_postgres_store_complains():
    program = """
import sys
sys.modules.update(psycopg=None, psycopg_pool=None, langchain_core=None, numpy=None)
from tidegate.steering import PostgresSteeringStore, SqliteSteeringStore
SqliteSteeringStore(":memory:").close()
PostgresSteeringStore("postgresql:///app")
"""
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert "tidegate[postgres]" in result.stderr.splitlines()[-1]
