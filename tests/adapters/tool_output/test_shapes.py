import copy
import json
from dataclasses import dataclass

import pytest
from hypothesis import given
from hypothesis import strategies as st
from langchain.agents.middleware import ToolCallRequest
from langchain_core.messages import ToolMessage
from langchain_core.tools import ToolException, tool
from langgraph.types import Command, Overwrite, Send

from langchain_tidegate import ToolOutputMiddleware
from tests.adapters.tool_output.helpers import IMAGE, LOG, handle_in, returning, size
from tests.projection.helpers import strict
from tidegate.tool_output import Rule


def small(**options):
    return ToolOutputMiddleware(default=Rule(max_bytes=1_000, truncation="salient"), **options)


def through_hook(middleware, result):
    request = ToolCallRequest({"name": "fetch", "args": {}, "id": "c0"}, None, {}, None)
    return middleware.wrap_tool_call(request, lambda _: result)


def test_one_line_keeps_the_failure(run):
    text = f"{LOG}ERROR cart.py:9 bad total\n{LOG}"
    message = run(returning(text))
    assert "ERROR cart.py:9 bad total" in message.text
    assert size(message) <= 16_000
    assert message.response_metadata == {"tidegate": {"bytes_before": len(text), "bytes_after": size(message)}}


@pytest.mark.parametrize(
    "content",
    [
        '{"id":4,"labels":["red"],"owner":null,"note":""}',
        "",
        "\ud800\0",
        [],
        [{"type": "text", "text": "a chart"}, IMAGE],
        [{"type": "image_url", "image_url": {"url": "data:," + "A" * 9_000}}],
        [{"type": "input_image", "image_url": "data:," + "A" * 9_000}],
        [{"type": "document", "source": {"type": "base64", "data": "A" * 9_000}}],
        [{"type": "file", "file": {"file_data": "A" * 9_000}}],
        [{"type": "image", "url": "data:image/png;base64," + "A" * 9_000, "name": "chart"}],
        [{"type": "image_url", "image_url": {"url": "data:," + "A" * 9_000}, "name": "chart"}],
        [{"type": "image", "data": "A" * 9_000, "mimeType": "image/png", "annotations": None}],
        [{"type": "media", "data": b"\0" * 9_000, "mime_type": "audio/wav", "name": "call"}],
        [{"type": "image", "url": f"https://example.com/{i}.png"} for i in range(99)],
        [{"type": "file", "name": "a.txt"}],
    ],
)
def test_what_fits_is_handed_on_as_it_is(content):
    message = ToolMessage(content, tool_call_id="c0")
    assert through_hook(small(), message) is message


def test_json_with_nan_still_parses(run):
    message = run(returning({"rows": [{"n": i, "x": float("nan")} for i in range(999)]}), small())
    assert strict(message.text)["rows"][0] == {"n": 0, "x": "NaN"}
    assert size(message) <= 1_000


@pytest.mark.parametrize(
    "record",
    [
        {"type": "file", "name": "a.txt", "url": "https://example.com/a"},
        {"type": "file", "title": "Minutes", "url": "https://example.com/a"},
        {"type": "image", "id": 7, "url": "https://example.com/a"},
        {"type": "file", "path": "a.txt", "mime_type": "text/plain", "data": "some words"},
        {"type": "text", "title": "Minutes", "text": ""},
        {"type": "text", "id": 7, "text": ""},
        {"type": "text", "id": "note-7", "text": "some words"},
    ],
)
def test_records_that_look_like_blocks_are_cut_as_json(run, record):
    message = run(returning([record] * 999), small())
    assert json.loads(message.text)[0] == record
    assert size(message) <= 1_000


def test_text_blocks_share_one_budget_around_media(run):
    first = {"type": "text", "text": LOG, "cache_control": {"type": "ephemeral"}}
    blocks = [first, {"type": "text", "text": "a chart"}, IMAGE, {"type": "text", "text": LOG.upper()}]
    message = run(returning(blocks), small())
    assert message.content[1:3] == blocks[1:3]
    assert message.content[0]["cache_control"] == first["cache_control"]
    assert 900 < size(message) <= 1_000
    assert all("read_tool_output" in message.content[index]["text"] for index in (0, 3))


def test_many_json_blocks_are_cut_as_one_array(run):
    message = run(returning([*({"type": "text", "text": json.dumps({"id": i})} for i in range(999)), IMAGE]), small())
    text, image = message.content
    assert (json.loads(text["text"])[0], image) == ({"id": 0}, IMAGE)
    assert size(message) <= 1_000


@pytest.mark.parametrize(
    "wrap",
    [
        lambda message: message,
        lambda message: [message],
        lambda message: Command(update={"messages": [message]}),
        lambda message: Command(update={"messages": [message.model_dump()]}),
        lambda message: [Command(update={}), Command(update={"messages": [message]})],
    ],
)
def test_only_the_content_changes(run, wrap):
    original = ToolMessage(LOG, tool_call_id="c0", status="error", id="m7", artifact={"rows": 3})
    message = run(returning(wrap(original)), small())
    assert (message.id, message.status, message.artifact, message.tool_call_id) == ("m7", "error", {"rows": 3}, "c0")
    assert size(message) <= 1_000
    assert original.content == LOG


@dataclass(frozen=True)
class State:
    messages: list


@pytest.mark.parametrize(
    ("wrap", "find"),
    [
        (lambda m: Command(update=[("messages", m)]), lambda c: c.update[0][1]),
        (lambda m: Command(update=m), lambda c: c.update),
        (lambda m: Command(update=State(m)), lambda c: c.update.messages),
        (lambda m: Command(update={"history": Overwrite(m)}), lambda c: c.update["history"].value),
        (
            lambda m: Command(graph=Command.PARENT, goto=[Send("b", {"messages": m})]),
            lambda c: c.goto[0].arg["messages"],
        ),
    ],
)
def test_every_form_of_update_has_its_answer_cut_and_its_history_kept(wrap, find):
    messages = [ToolMessage(LOG, tool_call_id="earlier"), {"role": "tool", "content": LOG, "tool_call_id": "c0"}]
    command = wrap(messages)
    earlier, answer = find(through_hook(small(), command))
    assert earlier is messages[0]
    assert size(answer) <= 1_000
    assert find(command)[1]["content"] == LOG


def test_every_message_in_a_list_is_cut_whatever_its_id():
    messages = through_hook(small(), [ToolMessage(LOG, tool_call_id="c0"), ToolMessage(LOG, tool_call_id="other")])
    assert [size(message) <= 1_000 for message in messages] == [True, True]


def test_an_artifact_survives(run):
    message = run(returning((LOG, {"rows": LOG}), response_format="content_and_artifact"), small())
    assert (message.artifact, message.name) == ({"rows": LOG}, "fetch")
    assert handle_in(message)


@pytest.mark.parametrize("count", [1, "x" * 50_000], ids=["handled", "bad arguments"])
def test_errors_are_cut_too(run, count):
    @tool
    def build(count: int):
        """Build."""
        raise ToolException(LOG)

    build.handle_tool_error = True
    message = run(build, small(), {"count": count})
    assert message.status == "error"
    assert size(message) <= 1_000


texts = st.builds(str.__mul__, st.sampled_from(["ok\n", "🚀", '{"a":1}', "ERROR x\n"]), st.integers(0, 400))
blocks = texts | st.just(IMAGE) | st.fixed_dictionaries({"type": st.sampled_from(["text", "json"]), "text": texts})


@given(st.lists(blocks, max_size=6), st.integers(8, 3_000), st.sampled_from(["head", "tail", "head_tail", "salient"]))
def test_any_blocks_fit_keep_their_media_and_are_not_modified(content, max_bytes, truncation):
    message = ToolMessage(content, tool_call_id="c0")
    before = copy.deepcopy(message)
    middleware = ToolOutputMiddleware(default=Rule(max_bytes=max_bytes, truncation=truncation))
    result = through_hook(middleware, message)
    kept = [result.content] if isinstance(result.content, str) else result.content
    text = "".join(block if isinstance(block, str) else block.get("text", "") for block in kept)
    assert len(text.encode()) <= max_bytes
    assert kept.count(IMAGE) == content.count(IMAGE)
    assert message == before
    assert through_hook(middleware, result) is result
