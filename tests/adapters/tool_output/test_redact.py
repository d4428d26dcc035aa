import json
import logging
import re
import threading
from datetime import date

import pytest
from langchain_core.messages import ToolMessage
from langchain_core.tools import tool
from langgraph.store.memory import InMemoryStore
from langgraph.types import Command

from langchain_tidegate import Policy, Rule, ToolOutputMiddleware
from langchain_tidegate._runtime import PAGES_ITSELF
from langchain_tidegate.tool_output import limit_tool
from tests.adapters.tool_output.helpers import IMAGE, LOG, Runner, handle_in, returning, size
from tidegate.tool_output import with_rules

KEY = "sk-CANARY"
TEXT = {"type": "text", "text": KEY}


def hide(text):
    return re.sub(r"\bsk-[A-Z]+", "[KEY]", text)


def redacting(*rules, redact=hide, **options):
    return ToolOutputMiddleware(*rules, redact=redact, **options)


@pytest.mark.parametrize(
    "reply",
    [
        KEY,
        {"key": KEY, "on": date.min},
        [TEXT, IMAGE],
        [{"type": "text", "text": "ok", "extras": {"note": KEY}}],
        [{"type": "text", "text": "ok", "annotations": [{"type": "citation", "detail": KEY, KEY: 1}]}],
        [{"type": "image", "url": "https://example.com/", "detail": KEY}],
        [{"type": "file", "data": f"data: {KEY}"}],
        [{"type": "file", "name": KEY}],
        [{"type": "json", "json": {"a": [KEY]}}],
        [{"type": "image", "url": f"https://example.com/?key={KEY}"}],
        [{"type": "custom_tool_call_output", "output": KEY}],
        [{"type": "search_result", "source": KEY, "title": KEY, "content": [TEXT, TEXT]}],
        [{"type": "document", "context": KEY, "source": {"type": "text", "data": f"data: {KEY}"}}],
        ToolMessage([KEY, {"type": "text-plain", "text": KEY, "title": KEY}], tool_call_id="c0"),
        ToolMessage(KEY, tool_call_id="c0", status="error"),
        ToolMessage("ok", tool_call_id="c0", artifact={"structured_content": {"a": f"\n{KEY}"}}),
        Command(update={"messages": [ToolMessage(KEY, tool_call_id="c0")]}),
    ],
    ids=lambda value: type(value).__name__,
)
@pytest.mark.parametrize("default", [Rule(), Policy()], ids=["rule", "policy"])
def test_every_text_of_a_small_result_is_redacted(run, reply, default):
    message = run(returning(reply), redacting(default=default))
    assert "CANARY" not in repr(message)
    assert "[KEY]" in repr(message)


def test_media_and_the_form_of_blocks_are_left(run):
    screenshot = {"type": "image_url", "image_url": {"url": "data:image/png;base64,abcd", "detail": "low"}}
    message = run(returning([TEXT, {**IMAGE, "base64": "abcd"}, screenshot]), redacting(redact=str.upper))
    assert message.content == [{**TEXT, "text": "SK-CANARY"}, {**IMAGE, "base64": "abcd"}, screenshot]


def test_a_result_without_secrets_is_not_marked_as_changed(run):
    message = run(returning([{"type": "text", "text": "ok"}, {"type": "file", "on": date.min}]), redacting())
    assert (message.content[1]["on"], message.response_metadata) == (date.min, {})


def test_nothing_turns_it_off(run):
    @tool
    def count(number: int):
        """Count."""

    with with_rules({"fetch": Rule()}):
        assert run(returning(KEY), redacting(max_step_bytes=999)).text == "[KEY]"
    assert run(returning(KEY, metadata={PAGES_ITSELF: True}), redacting()).text == "[KEY]"
    assert "[KEY]" in run(count, redacting(default=Policy(include_fields=["id"])), {"number": KEY}).text
    error = returning(ToolMessage(KEY, tool_call_id="c0", status="error"))
    assert run(error, redacting(default=Policy(include_fields=["id"], pass_errors=True))).text == "[KEY]"


@pytest.mark.parametrize("hidden", [KEY, "sk-\x1b[1mCANARY", "sk&#45;CANARY"])
@pytest.mark.parametrize("encode", [str, lambda text: json.dumps({"log": text})], ids=["text", "json"])
def test_what_is_stored_is_redacted(run, hidden, encode):
    store, text = InMemoryStore(), encode(f"{LOG}ERROR bad key\n{hidden}\n{LOG}")
    message = run(returning(text), redacting(), store=store)
    assert "CANARY" not in message.text
    # An instance that redacts nothing shows what the store holds.
    stored = run.read(ToolOutputMiddleware(), handle_in(message), {"search": "bad key"}, store=store)
    assert ("[KEY]" in stored, "CANARY" in stored) == (True, False)


def test_text_that_a_cut_derives_is_redacted(run):
    middleware, style = redacting(max_bytes=2_000), "p { margin: 0 }\n" * 999
    body = "<p>The key of the shop is sk-<small>CANARY</small>, and it is changed every month.</p>"
    message = run(
        returning(f"<!doctype html><html><head><style>{style}</style></head><body>{body}</body></html>"), middleware
    )
    assert "The key of the shop is [KEY]," in message.text


def test_a_cut_never_halves_a_secret(run):
    message = run(returning(f"sk-{'CANARY' * 99} " * 99), redacting(default=Rule(max_bytes=301, truncation="tail")))
    assert "ANARY" not in message.text


def test_a_page_of_what_an_inner_instance_stored_is_redacted(run):
    stack = [redacting(), ToolOutputMiddleware(name="inner", max_bytes=999)]
    page = run.read(stack, handle_in(run(returning(f"{KEY}\n{LOG}"), stack)))
    assert page.startswith("[KEY]\nstep 0 ok")


@pytest.mark.parametrize("encode", [list, json.dumps, lambda rows: []], ids=["value", "text", "structured"])
def test_the_allowlist_comes_first_and_the_cut_last(run, encode):
    def spy(text):
        read.append(text)
        return hide(text)

    read, rows = [], [{"id": i, "content": f"a\n{KEY}", "other": "UNLISTED"} for i in range(99)]
    middleware = redacting(default=Policy(include_fields=["id", "content"], max_response_bytes=900), redact=spy)
    reply = encode(rows), {"structured_content": {"result": rows}}
    message = run(returning(reply, response_format="content_and_artifact"), middleware)
    assert size(message) <= 900
    assert message.artifact["structured_content"]["records"][0] == {"id": 0, "content": "a\n[KEY]"}
    assert "CANARY" not in repr(message) + run.read_all(middleware, handle_in(message))
    assert "UNLISTED" not in "".join(read)


async def _later(text):
    return text


@pytest.mark.parametrize(
    ("redact", "logged"),
    [(int, "raised ValueError"), (str.encode, "returned a bytes"), (lambda text: _later(text), "returned a coroutine")],
)
@pytest.mark.parametrize("default", [Rule(max_bytes=999), Policy(include_fields=["key"])], ids=["rule", "policy"])
def test_if_it_fails_the_result_is_withheld(run, caplog, redact, logged, default):
    caplog.set_level(logging.DEBUG, "tidegate")
    store, blocks = InMemoryStore(), [{"type": "text", "text": json.dumps({"key": KEY + LOG})}, IMAGE]
    fetch = returning((blocks, {"structured_content": {"key": KEY}}), response_format="content_and_artifact")
    message = run(fetch, redacting(default=default, redact=redact), store=store)
    assert message.content == "[Withheld by tidegate: the tool ran, but its result could not be redacted.]"
    assert logged in caplog.text
    assert "CANARY" not in repr(message) + caplog.text
    assert store.list_namespaces() == []


def test_it_never_runs_on_the_event_loop():
    def spy(text):
        threads.add(threading.current_thread())
        return text

    threads, run = set(), Runner(asynchronous=True)
    for text in ("ok", LOG):
        run(returning(text), redacting(redact=spy))
    run.invoke(limit_tool(returning("ok"), redact=spy), {})
    assert threads
    assert threading.current_thread() not in threads


def test_a_limited_tool_redacts_too(run):
    with with_rules({"fetch": Rule()}):
        assert run.invoke(limit_tool(returning({"key": KEY}), redact=hide), {}) == '{"key": "[KEY]"}'
    assert run.invoke(limit_tool(returning({"id": 1}), redact=hide), {}) == {"id": 1}


ROW = {"id": 1, "email": "CANARY"}


@pytest.mark.parametrize(
    ("content", "structured", "options"),
    [
        ({"items": [ROW]}, None, {"exclude_fields": ["items.email"], "records_path": "items"}),
        ([{"type": "json", "json": ROW}], None, {"exclude_fields": ["email"]}),
        ([{"type": "text", "text": json.dumps(ROW), "_meta": {}}], None, {"exclude_fields": ["email"]}),
        ([{"type": "text", "text": json.dumps(ROW)}], {"result": [ROW]}, {"exclude_fields": ["result.email"]}),
        ([{"type": "text", "text": json.dumps({"result": [ROW]})}], {"result": [ROW]}, {"exclude_fields": ["email"]}),
    ],
)
def test_no_wrapper_gets_a_field_past_its_exclusion(run, content, structured, options):
    fetch = returning((content, {"structured_content": structured}), response_format="content_and_artifact")
    message = run(fetch, ToolOutputMiddleware(default=Policy(**options)))
    assert ("records" in message.text, "CANARY" in repr(message)) == (True, False)
