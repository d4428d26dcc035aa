"""Providers' own blocks, as their real clients send them on."""

import json
import threading
from datetime import date
from http.server import BaseHTTPRequestHandler, HTTPServer

import anthropic
import openai
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from langchain_core.messages import HumanMessage, ToolMessage
from langchain_openai import custom_tool
from langgraph.types import Command

from langchain_tidegate import Policy, Rule, ToolOutputMiddleware
from langchain_tidegate.tool_output import limit_tool
from tests.adapters.tool_output.helpers import IMAGE, LOG, Runner, calling, handle_in, returning
from tests.integration.clients import Endpoint, connect

DATA_URL = "data:image/png;base64," + "A" * 1_000_000


def sent(client, answer):
    """What a client puts on the wire for a tool's answer."""

    class Refusing(BaseHTTPRequestHandler):
        def do_POST(self):
            bodies.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_error(400)

    bodies = []
    with HTTPServer(("127.0.0.1", 0), Refusing) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        model = connect(client, Endpoint("model", f"http://127.0.0.1:{server.server_port}"))
        with pytest.raises((anthropic.BadRequestError, openai.BadRequestError)):
            model.invoke([HumanMessage("go"), calling("fetch"), answer])
    return bodies[0]["messages"][-1]["content"][0]["content"] if client == "anthropic" else bodies[0]["input"][-1]


def custom(output):
    @custom_tool
    def fetch(code: str):
        """Run code."""
        return output

    return fetch


def custom_output(run, tool, middleware=None):
    item = sent("openai-responses", run(tool, middleware, {"__arg1": "x"}))
    assert (item["type"], item["call_id"]) == ("custom_tool_call_output", "c0")
    return item["output"]


def test_a_custom_tools_output_is_cut_as_text(run):
    middleware = ToolOutputMiddleware()
    output = custom_output(run, custom(f"{LOG}ERROR bad total\n{LOG}"), middleware)
    assert "\nERROR bad total\n" in output
    assert len(output) <= 16_000
    assert run.read(middleware, handle_in(HumanMessage(output))).startswith("step 0 ok\n")


@pytest.mark.parametrize("rows", ['[{"id": 1, "x": 2}]', {"id": 1, "on": date.min}], ids=["text", "value"])
def test_a_custom_tools_output_is_projected_or_withheld_in_its_wrapping(run, rows):
    middleware = ToolOutputMiddleware(default=Policy(include_fields=["id"], strip_metadata=True))
    assert custom_output(run, custom(rows), middleware) == '{"records":[{"id":1}]}'
    assert custom_output(run, custom("prose"), middleware).startswith("[Withheld")


def test_a_custom_tools_blocks_are_cut_around_their_media(run):
    image = {"type": "input_image", "image_url": DATA_URL}
    text, kept = custom_output(run, custom([{"type": "input_text", "text": LOG}, image]))
    assert (text["type"], len(text["text"]) <= 16_000, kept) == ("input_text", True, image)


def test_a_limited_custom_tool_keeps_its_wrapping(run):
    [block] = run.invoke(limit_tool(custom(LOG), Rule(max_bytes=300)), "x")
    assert (block["type"], len(block["output"]) <= 300) == ("custom_tool_call_output", True)


SCREENSHOT = {"type": "input_image", "image_url": DATA_URL}
COMPUTER_OUTPUT = {"type": "computer_call_output", "call_id": "c0", "output": SCREENSHOT}


@pytest.mark.parametrize(
    "content",
    [DATA_URL, [SCREENSHOT], [{"type": "non_standard", "value": COMPUTER_OUTPUT}]],
    ids=["url", "block", "v1"],
)
@pytest.mark.parametrize("options", [{}, {"default": Policy(), "redact": str.lower}], ids=["default", "redacting"])
def test_a_screenshot_is_untouched(content, options):
    answer = ToolMessage(content, tool_call_id="c0", additional_kwargs={"type": "computer_call_output"})
    message = Runner()(returning(Command(update={"messages": [answer]})), ToolOutputMiddleware(**options))
    assert message.content == content
    assert sent("openai-responses", message) == COMPUTER_OUTPUT


def search_result(number, *texts):
    label = {"source": f"https://example.com/{number}", "title": f"Page {number}", "citations": {"enabled": True}}
    return {"type": "search_result", **label, "content": [{"type": "text", "text": text} for text in texts]}


def cited_size(blocks):
    texts = [text for each in blocks for text in (each["title"], each["source"], *(p["text"] for p in each["content"]))]
    return len("".join(texts).encode())


@pytest.mark.parametrize("default", [Rule(max_bytes=16_000, truncation="salient"), Policy()], ids=["rule", "policy"])
def test_search_results_are_cut_inside_their_blocks(run, default):
    results = [search_result(0, "Short.", "Whole."), *(search_result(i, LOG[:1_700], LOG[:1_700]) for i in range(1, 6))]
    blocks = sent("anthropic", run(returning(results), ToolOutputMiddleware(default=default)))
    assert blocks[0] == results[0]
    assert [{**block, "content": None} for block in blocks] == [{**block, "content": None} for block in results]
    assert all("read_tool_output" in block["content"][0]["text"] for block in blocks[1:])
    assert cited_size(blocks) <= 16_000


def test_too_many_search_results_keep_the_first_and_join_the_rest(run):
    middleware = ToolOutputMiddleware()
    *first, rest = sent("anthropic", run(returning([search_result(i, LOG[:900]) for i in range(200)]), middleware))
    assert [block["title"] for block in first] == [f"Page {i}" for i in range(len(first))] != []
    assert (rest["type"], rest["source"], rest["citations"]) == ("search_result", "tidegate", {"enabled": True})
    assert rest["title"].startswith(f"{200 - len(first)} more")
    assert cited_size([*first, rest]) <= 16_000
    handle = handle_in(HumanMessage(rest["content"]))
    assert "Page 199 https://example.com/199" in run.read(middleware, handle, {"search": "Page 199"})


@settings(max_examples=30)
@given(
    st.lists(st.tuples(st.integers(0, 2_000), st.sampled_from([1, 1, 900])), min_size=1, max_size=20),
    st.integers(600, 4_000),
)
def test_any_search_results_fit_with_their_titles(sizes, max_bytes):
    results = [search_result(i, LOG[:size]) | {"title": "é" * title} for i, (size, title) in enumerate(sizes)]
    message = Runner()(returning(results), ToolOutputMiddleware(max_bytes=max_bytes))
    assert cited_size(message.content) <= max_bytes


@pytest.mark.parametrize(
    ("source", "text_in"),
    [
        ({"type": "text", "media_type": "text/plain", "data": LOG}, lambda source: source["data"]),
        ({"type": "content", "content": LOG}, lambda source: source["content"]),
        ({"type": "content", "content": [{"type": "text", "text": LOG}] * 2}, lambda s: s["content"][0]["text"]),
    ],
    ids=["text", "content", "blocks"],
)
def test_a_text_document_is_cut_inside_its_block(run, source, text_in):
    document = {"type": "document", "source": source, "title": "Build", "citations": {"enabled": True}}
    [block] = sent("anthropic", run(returning([document])))
    assert (block | {"source": source}, block["source"].keys()) == (document, source.keys())
    assert "read_tool_output" in text_in(block["source"])
    assert len(text_in(block["source"])) <= 16_000


@pytest.mark.parametrize(
    "media",
    [
        {"url": DATA_URL},
        {"base64": DATA_URL[22:]},
        {"data": DATA_URL[22:]},
        {"source": {"type": "base64", "data": DATA_URL[22:]}},
    ],
    ids=lambda media: next(iter(media)),
)
def test_a_record_that_holds_media_is_within_budget(run, media):
    message = run(returning([{"type": "image", **media, "method": "GET", "requestId": "r2"}, IMAGE]))
    text, image = message.content
    assert (json.loads(text["text"])[0]["requestId"], image) == ("r2", IMAGE)
    assert len(text["text"].encode()) <= 16_000
