"""How `tidegate replay` reads a saved conversation. The libraries themselves write the inputs."""

import gzip
import json

import pytest
from langchain.agents import create_agent
from langchain_anthropic import ChatAnthropic
from langchain_core.load import dumpd, dumps
from langchain_core.messages import (
    AIMessage,
    AIMessageChunk,
    ChatMessage,
    FunctionMessage,
    HumanMessage,
    SystemMessage,
    ToolMessage,
    convert_to_openai_messages,
    messages_to_dict,
)
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from openai.types import responses

from langchain_tidegate.testing import ScriptedChatModel
from tidegate.cli import _replay

IMAGE = {"type": "image", "base64": "QUJD" * 5000, "mime_type": "image/png"}
CALLS = [{"name": "grep", "args": {"for": "café"}, "id": "a"}, {"name": "ls", "args": {}, "id": "b"}]
MESSAGES = [
    SystemMessage("Be brief."),
    HumanMessage([{"type": "text", "text": "Find it."}, IMAGE]),
    AIMessage("Looking.", tool_calls=CALLS),
    ToolMessage("é" * 50, tool_call_id="a"),
    ToolMessage([{"type": "text", "text": "menu.png"}, IMAGE], tool_call_id="b"),
    HumanMessage("Hurry."),
    AIMessage("", tool_calls=[{"name": "grep", "args": {}, "id": "c"}]),
    ToolMessage("", tool_call_id="c"),
    AIMessage("Found."),
]
FIRST = len("Be brief.Find it.") + 6000
SECOND = FIRST + len('Looking. {"for": "café"} {}'.encode()) + 100 + len("menu.png") + 6000 + len("Hurry.")
SIZES = [FIRST, SECOND, SECOND + len(" {}")]


def openai(messages, **options):
    return ChatOpenAI(model="gpt-5", api_key="unused", **options)._get_request_payload(messages)


def anthropic(messages):
    return ChatAnthropic(model="claude-sonnet-4-5", api_key="unused")._get_request_payload(messages)


def dumped(messages):
    return [message.model_dump() for message in messages]


def thread(messages):
    agent = create_agent(ScriptedChatModel(script=[messages[-1]]), checkpointer=InMemorySaver())
    config = {"configurable": {"thread_id": "1"}}
    agent.invoke({"messages": [message.model_copy() for message in messages[:-1]]}, config)
    return agent, config


def snapshot(messages):
    agent, config = thread(messages)
    return agent.get_state(config)


def checkpoint(messages):
    agent, config = thread(messages)
    return agent.checkpointer.get(config)


WAYS_TO_SAVE = {
    "chat completions": openai,
    "responses": lambda messages: openai(messages, use_responses_api=True),
    "anthropic": anthropic,
    "convert_to_openai_messages": convert_to_openai_messages,
    "messages_to_dict": messages_to_dict,
    "dumps": dumps,
    "dumpd of a state": lambda messages: dumpd({"messages": messages}),
    "model_dump": dumped,
    "thread": lambda messages: dumpd(snapshot(messages)._asdict()),
    "snapshot": lambda messages: dumps(snapshot(messages)),
    "checkpoint": lambda messages: dumps(checkpoint(messages)),
    "traced graph": lambda messages: dumpd({"inputs": {"messages": messages[:2]}, "outputs": {"messages": messages}}),
    "traced node": lambda messages: dumpd(
        {"inputs": {"messages": messages[:-1]}, "outputs": {"messages": messages[-1:]}}
    ),
    "traced model": lambda messages: dumpd({"inputs": {"messages": [messages[:-1]]}, "outputs": {"generations": []}}),
    "batch line": lambda messages: {"custom_id": "1", "method": "POST", "body": openai(messages)},
    "log of events": lambda messages: "\n".join(
        json.dumps({"type": message["role"], "message": message}) for message in openai(messages)["messages"]
    ),
    "json lines": lambda messages: "".join(f"{message.model_dump_json()}\r\n\n" for message in messages),
}


@pytest.mark.parametrize("way", WAYS_TO_SAVE)
def test_every_notation_gives_the_same_figures(figures, way):
    found = figures(WAYS_TO_SAVE[way](MESSAGES))
    assert found["no_middleware"]["requests"] == SIZES
    tools = [(tool["name"], tool["results"], tool["no_middleware"]) for tool in found["tools"]]
    assert tools == [("ls", 1, 6008), ("grep", 2, 100)]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("way", ["model_dump", "json lines"])
def test_any_unicode_encoding(figures, way, encoding):
    saved = WAYS_TO_SAVE[way](MESSAGES)
    text = saved if isinstance(saved, str) else json.dumps(saved, ensure_ascii=False)
    assert figures(text.encode(encoding))["no_middleware"]["requests"] == SIZES


@pytest.mark.parametrize("save", [anthropic, dumped, lambda messages: dumped(map(in_standard_blocks, messages))])
def test_thinking_is_not_counted_and_a_call_counts_once(figures, save):
    blocks = [
        {"type": "thinking", "thinking": "Let me see.", "signature": "c2ln"},
        {"type": "text", "text": "On it."},
        {"type": "tool_use", "id": "b", "name": "ls", "input": {}},
    ]
    reply = AIMessage(blocks, tool_calls=CALLS[1:], response_metadata={"model_provider": "anthropic"})
    saved = save([HumanMessage("Go"), reply, ToolMessage("a.txt", tool_call_id="b")])
    assert figures(saved)["no_middleware"]["requests"] == [2, len("GoOn it. {}a.txt")]


def in_standard_blocks(message):
    return message.model_copy(update={"content": message.content_blocks})


def test_other_items_of_the_responses_api(figures):
    screenshot = {"type": "computer_screenshot", "image_url": "data:image/png;base64,QUJD"}
    build = [
        responses.ResponseReasoningItem(type="reasoning", id="rs", summary=[]),
        responses.ResponseFunctionWebSearch.model_construct(type="web_search_call", id="ws", status="completed"),
        responses.ResponseCustomToolCall(type="custom_tool_call", call_id="a", name="sql", input="SELECT 1"),
        responses.ResponseComputerToolCall.model_construct(type="computer_call", call_id="b"),
        responses.ResponseCustomToolCallOutput(type="custom_tool_call_output", call_id="a", output="one"),
        responses.ResponseComputerToolCallOutputItem.model_construct(
            type="computer_call_output", call_id="b", output=screenshot
        ),
    ]
    items = [{"role": "user", "content": "Go"}, *(item.model_dump(warnings=False) for item in build)]
    found = figures({"instructions": "Be brief.", "input": items})
    assert found["no_middleware"]["requests"] == [11, 11 + len(' {"input": "SELECT 1"} {}one') + 6000]
    assert [tool["name"] for tool in found["tools"]] == ["computer_call", "sql"]


def test_old_function_calls(figures):
    reply = AIMessage("", additional_kwargs={"function_call": {"name": "ls", "arguments": '{"all":true}'}})
    found = figures(openai([HumanMessage("Go"), reply, FunctionMessage("a.txt", name="ls")]))
    assert found["no_middleware"]["requests"] == [2, len('Go {"all": true}a.txt')]


def test_chunks_roles_and_pairs(figures):
    saved = [("developer", "1"), *dumpd([ChatMessage("22", role="user"), AIMessageChunk("333")]), ("human", "4444")]
    assert figures(saved)["no_middleware"]["requests"] == [3, 10]


@pytest.mark.parametrize("save", [dumps, dumped, messages_to_dict])
def test_a_custom_role_counts_as_the_users(figures, save):
    messages = [HumanMessage("1"), AIMessage("22"), ChatMessage("333", role="critic")]
    assert figures(save(messages))["no_middleware"]["requests"] == [1, 6]


def test_pairs_alone_are_one_conversation(figures):
    assert figures([("user", "1"), ("ai", "22"), ("user", "333")])["no_middleware"]["requests"] == [1, 6]


@pytest.mark.parametrize(("name", "shown"), [("sh", "sh"), (None, "(unknown)")])
def test_an_invalid_call_is_a_call(replay, figures, name, shown):
    reply = AIMessage("", tool_calls=CALLS[1:], invalid_tool_calls=[{"name": name, "args": "{x", "id": "9"}])
    saved = dumps([HumanMessage("Go"), reply, ToolMessage("", tool_call_id="b"), ToolMessage("bad", tool_call_id="9")])
    assert [tool["name"] for tool in figures(saved)["tools"]] == [shown, "ls"]
    assert "lacks" not in replay(saved)[1]


def test_a_history_of_states_is_refused(replay):
    agent, config = thread(MESSAGES)
    code, _, errors = replay(dumps(list(agent.get_state_history(config))))
    assert code == 2
    assert "holds 3 conversations or states" in errors


def test_a_result_belongs_to_the_latest_call_with_its_id(figures):
    steps = [[AIMessage("", tool_calls=[{**call, "id": "0"}]), ToolMessage("x", tool_call_id="0")] for call in CALLS]
    assert [tool["name"] for tool in figures(dumped([*steps[0], *steps[1]]))["tools"]] == ["grep", "ls"]


@pytest.mark.parametrize("content", [{"size": 1}, [{"type": "file", "name": "a.txt"}], 7])
def test_records_in_a_result_count_as_json(figures, content):
    [tool] = figures([{"role": "tool", "tool_call_id": "a", "content": content}])["tools"]
    assert tool["no_middleware"] == len(json.dumps(content).strip("[]"))


USER = {"role": "user", "content": "SECRET"}


@pytest.mark.parametrize(
    ("saved", "cause"),
    [
        (b"", "holds no messages"),
        ({"messages": []}, "holds no messages"),
        ({"SECRET": [USER]}, "no list of messages"),
        (json.dumps(json.dumps([USER])), "no list of messages"),
        ('[\n{"role": "SECRET', "Unterminated string starting at line 2, column 10"),
        (f"{json.dumps(USER)}\n{json.dumps(USER)}\nSECRET", "line 3, column 1"),
        (str([USER]), "not valid JSON"),
        ('["SECRET é"]'.encode("cp1252"), "byte 9: save it as UTF-8"),
        pytest.param(b"SQLite format 3\0\xffSECRET", "get_state", id="checkpoints"),
        pytest.param("[" * 200_000, "nested too deeply", id="deep"),
        pytest.param("1" * 5000, "too many digits", id="digits"),
        (gzip.compress(b"[]", mtime=0), "gzip archive"),
        ([{"messages": [USER]}] * 2, "2 conversations"),
        ({"messages": [[USER], [USER]]}, "2 conversations"),
        ({"messages": [[]]}, "holds no messages"),
        (json.dumps({"messages": [HumanMessage("SECRET")]}, default=str), "save them with langchain_core.load.dumps"),
        ([{"type": "ai", "content": "", "invalid_tool_calls": "SECRET"}], "not a list"),
        ([USER, "SECRET"], "message 2 is not a JSON object"),
        ([{"role": "SECRET", "content": ""}], "message 1 has no known role"),
        ([{"role": "user", "parts": [{"text": "SECRET"}]}], "message 1 has no 'content'"),
        ([{"role": "user", "content": [{"text": "SECRET"}]}], "blocks with a 'type'"),
        ({"system": 7, "messages": [USER]}, "the system prompt has content"),
        ([{"role": "tool", "content": "SECRET"}], "without the id of its call"),
        ([{"role": "assistant", "tool_calls": "SECRET"}], "not a list"),
        ([{"role": "assistant", "tool_calls": [{"id": "SECRET"}]}], "call without a name"),
    ],
)
def test_bad_input_gets_one_line_with_the_cause(replay, saved, cause):
    code, output, errors = replay(saved)
    assert (code, output, errors.count("\n")) == (2, "", 1)
    assert cause in errors
    assert "SECRET" not in errors


def test_a_file_and_the_size_limit(replay, monkeypatch, tmp_path):
    (path := tmp_path / "run.json").write_text(saved := json.dumps([USER]))
    monkeypatch.setattr(_replay, "MAX_INPUT_BYTES", len(saved))
    assert replay("", path) == replay(saved, "-")
    assert replay("", path)[0] == 0
    code, _, errors = replay(f"{saved} ")
    assert code == 2
    assert f"over {len(saved)} bytes" in errors
