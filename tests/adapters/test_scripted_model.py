import pytest
from langchain.agents import create_agent
from langchain_core.messages import AIMessage
from langchain_core.tools import tool

from langchain_tidegate.testing import ScriptedChatModel, call_tool
from tidegate import ConfigurationError


@tool
def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b


def adding_model():
    return ScriptedChatModel(script=[call_tool("add", a=2, b=3), lambda messages: f"It is {messages[-1].text}."])


def test_it_drives_an_agent_and_records_each_request():
    model = adding_model()
    result = create_agent(model, [add]).invoke({"messages": ["2 + 3?"]})
    assert result["messages"][-1].text == "It is 5."
    assert [[message.type for message in request] for request in model.requests] == [["human"], ["human", "ai", "tool"]]
    assert [offered["name"] for offered in model.offered_tools[0]] == ["add"]


async def test_it_streams_words_and_tool_calls():
    stream = create_agent(adding_model(), [add]).astream({"messages": ["2 + 3?"]}, stream_mode="messages")
    assert [message.text async for message, _ in stream if message.text] == ["5", "It", " ", "is", " ", "5."]


def test_a_streamed_reply_keeps_its_usage():
    usage = {"input_tokens": 7, "output_tokens": 2, "total_tokens": 9}
    first, *rest = ScriptedChatModel(script=[AIMessage("two words", usage_metadata=usage)]).stream("hi")
    assert sum(rest, first).usage_metadata == usage


def test_a_scripted_error_is_raised_and_a_spent_script_says_so():
    model = ScriptedChatModel(script=[TimeoutError()])
    with pytest.raises(TimeoutError):
        model.invoke("hi")
    with pytest.raises(ConfigurationError, match="1 steps and this is call 2"):
        model.invoke("hi")


@pytest.mark.parametrize("script", ["hello", iter(["hello"]), None])
def test_a_script_is_a_list_or_a_function(script):
    with pytest.raises(ValueError, match="list of steps"):
        ScriptedChatModel(script=script)


def test_a_call_takes_a_name_and_not_the_tool():
    with pytest.raises(ConfigurationError, match="the tool's name, not a function"):
        call_tool(create_agent)


def test_a_misspelt_option_is_named():
    with pytest.raises(ValueError, match="recrod"):
        ScriptedChatModel(script=["hello"], recrod=False)


def test_a_step_that_gives_something_else_is_named():
    with pytest.raises(ConfigurationError, match="not a dict"):
        ScriptedChatModel(script=[{"content": "hi"}]).invoke("hi")


def test_a_malformed_call_survives_streaming():
    reply = AIMessage("", invalid_tool_calls=[{"name": "add", "args": "two and three", "id": "c1", "error": None}])
    [chunk] = ScriptedChatModel(script=[reply]).stream("hi")
    assert chunk.invalid_tool_calls == reply.invalid_tool_calls


def test_a_deep_copy_has_its_own_place_in_the_script():
    model = ScriptedChatModel(script=["one", "two"])
    assert [each.invoke("hi").text for each in (model.model_copy(deep=True), model)] == ["one", "one"]
