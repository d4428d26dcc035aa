import json
import subprocess
import sys
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from typing import Annotated, Any

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from langchain.tools import ToolRuntime
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import ToolMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool, InjectedToolCallId, ToolException, tool
from langgraph.types import Command
from pydantic import BaseModel, field_validator

from langchain_tidegate import ToolOutputMiddleware
from langchain_tidegate.tool_output import limit_tool
from tests.adapters.tool_output.helpers import IMAGE, LOG, Runner, handle_in, redacting_emails, returning, size
from tests.projection.helpers import small_values, strict
from tidegate.projection import Policy
from tidegate.tool_output import Rule, with_rules

ROW = {"id": 1, "secret": "CANARY"}
ROWS = [{"id": i, "content": "some words " * 20, "secret": "CANARY"} for i in range(300)]


def allowing(*fields, default=None, **options):
    policy = Policy(include_fields=fields or ["id"], **options)
    return ToolOutputMiddleware({"fetch": policy}, **({"default": default} if default else {}))


def records(message):
    assert "CANARY" not in repr(message)
    return strict(message.text)["records"]


@dataclass
class Line:
    total: Decimal
    secret: str = "CANARY"


class Order(BaseModel):
    on: date = date(2025, 1, 2)
    line: Line = Line(Decimal("9.90"))
    secret: str = "CANARY"


class Orders(BaseTool):
    name: str = "fetch"
    description: str = "Fetch."
    calls: int = 0

    def _run(self, run_manager=None):
        assert run_manager is not None
        self.calls += 1
        return [Order()]


class AsyncOrders(Orders):
    async def _arun(self, run_manager=None):
        return self._run(run_manager)[:1]


async def orders():
    return [Order()]


@pytest.mark.parametrize(
    "fetch",
    [
        returning([Order()]),
        returning(Order()),
        returning((Order().model_dump(),)),
        returning([Order()], coroutine=orders),
        returning(([Order()], "artifact"), response_format="content_and_artifact"),
        Orders(),
        AsyncOrders(),
    ],
)
def test_python_values_are_projected_and_never_reach_callbacks(run, fetch):
    class Spy(BaseCallbackHandler):
        def on_tool_end(self, output, **kwargs):
            seen.append(output.text)

    seen = []
    message = run(fetch, allowing("on", "line.total"), callbacks=[Spy()])
    assert records(message) == json.loads(seen[0]) == [{"on": "2025-01-02", "line": {"total": "9.90"}}]


def test_the_tool_keeps_its_state_and_its_own_behaviour(run):
    fetch = Orders()
    run(fetch, allowing())
    assert fetch.calls == 1
    assert fetch.invoke({}) == [Order()]


def test_injected_arguments_still_arrive(run):
    @tool
    def fetch(runtime: ToolRuntime[Any, Any], config: RunnableConfig, call: Annotated[str, InjectedToolCallId]):
        """Fetch."""
        return {"id": [runtime.tool_call_id, config["configurable"]["thread_id"], call]}

    assert records(run(fetch, allowing(), thread="t")) == [{"id": ["c0", "t", "c0"]}]


@pytest.mark.parametrize(
    "reply",
    [
        ROW,
        json.dumps([ROW], indent=2),
        "\ufeff" + json.dumps(ROW) + "\r\n",
        [{"type": "text", "text": json.dumps(ROW)}],
        [{"type": "text", "text": json.dumps(ROW), "id": "block-1"}],
        [{"type": "file", **ROW}],
        [{"type": "text", "text": "CANARY", "id": 1}],
        {"first": ROW}.values(),
        ToolMessage([{"type": "file", **ROW}], tool_call_id="c0"),
        Command(update={"messages": [{"role": "tool", "content": json.dumps(ROW), "tool_call_id": "c0"}]}),
    ],
)
def test_every_shape_that_holds_records(run, reply):
    assert records(run(returning(reply), allowing())) == [{"id": 1}]


def test_json_lines_empty_lists_and_numbers_as_spelled(run):
    assert records(run(returning([]), allowing())) == []
    message = run(returning('{"id":1.10}\n{"id":123456789012345678901234567890}\n'), allowing(strip_metadata=True))
    assert message.text == '{"records":[{"id":1.10},{"id":123456789012345678901234567890}]}'


@pytest.mark.parametrize("encode", [dict, json.dumps])
def test_records_in_a_wrapped_reply(run, encode):
    middleware = allowing(records_path="hits.hits")
    assert records(run(returning(encode({"token": "CANARY", "hits": {"hits": [ROW]}})), middleware)) == [{"id": 1}]
    assert "Withheld" in run(returning(encode({"id": "CANARY"})), middleware).text


@pytest.mark.parametrize(
    "reply",
    [
        "id=1 CANARY",
        '"CANARY"',
        json.dumps([ROW])[:-1],
        repr(ROW),
        [ROW, "CANARY"],
        ["CANARY"],
        [[ROW]],
        b"CANARY",
        None,
        ValueError("CANARY"),
        [{"type": "text", "text": "CANARY"}],
        [{**IMAGE, "base64": "CANARY"}],
        ToolMessage("CANARY", tool_call_id="c0", id="m1", artifact={"structured_content": ROW}),
    ],
    ids=repr,
)
def test_what_is_not_records_is_withheld_and_the_model_is_told(run, reply):
    message = run(returning(reply), allowing("id", "text", "base64"))
    assert message.text.startswith("[Withheld by tidegate")
    assert "CANARY" not in repr(message)


def test_records_beside_other_parts_pass_alone(run):
    message = run(returning([*({"type": "text", "text": t} for t in (json.dumps(ROW), "CANARY")), IMAGE]), allowing())
    assert (records(message), len(message.content)) == ([{"id": 1}], 1)
    assert "withheld" in json.loads(message.text)["_tidegate"]


def test_without_an_allowlist_other_results_are_only_cut(run):
    middleware = ToolOutputMiddleware({"fetch": Policy(max_response_bytes=500)})
    assert run(returning("no rows"), middleware).text == "no rows"
    assert run(returning([IMAGE]), middleware).content == [IMAGE]
    assert size(run(returning(LOG), middleware)) <= 500


class Checked(BaseModel):
    value: str

    @field_validator("value")
    @classmethod
    def _refuse(cls, value):
        raise ValueError(f"bad {value}")


@tool("fetch")
def failing(how: int):
    """Fail."""
    if how == 1:
        raise ToolException("CANARY")
    if how == 2:
        return ToolMessage(json.dumps({"id": "CANARY"}), tool_call_id="c0", status="error")
    return Checked(value="CANARY")


failing.handle_tool_error = True


@pytest.mark.parametrize("how", [1, 2, 3], ids=["handled", "own message", "validation in the body"])
def test_error_text_is_withheld_unless_the_user_opts_in(run, how):
    message = run(failing, allowing(), {"how": how})
    assert (message.status, "CANARY" in repr(message), "withheld" in message.text) == ("error", False, True)
    assert "CANARY" in run(failing, allowing(pass_errors=True), {"how": how}).text


def test_argument_errors_pass_under_the_default(run):
    middleware = allowing(max_response_bytes=200, default=Rule(max_bytes=900, truncation="head_tail"))
    message = run(failing, middleware, {"how": "x" * 50_000})
    assert "valid integer" in message.text
    assert 200 < size(message) <= 900


def test_the_model_is_told_of_a_tool_that_does_not_exist(run):
    [message] = run.step([failing], ToolOutputMiddleware({"*": Policy(include_fields=["id"])}), ["fecth"])
    assert "not a valid tool" in message.text


def test_a_policy_without_a_budget_takes_the_defaults(run):
    def words(text):
        return len(text.split())

    assert 900 < size(run(returning(ROWS), allowing(default=Rule(max_bytes=1_000)))) <= 1_000
    message = run(returning(ROWS[:9]), allowing("id", "content", default=Rule(max_tokens=100, tokenizer=words)))
    assert 80 < words(message.text) <= 100
    assert records(message)


def test_the_default_can_be_a_policy(run):
    default = Policy(include_fields=["id"], max_response_bytes=900)
    middleware = ToolOutputMiddleware({"other": Policy(include_fields=["content"])}, default=default)
    fetched, other = run.step([returning(ROWS), returning(ROWS, "other")], middleware, ["fetch", "other"])
    assert (records(fetched)[0], list(records(other)[0])) == ({"id": 0}, ["content"])
    assert size(fetched) <= 900 >= size(other)
    assert len(json.loads(run.read_all(middleware, handle_in(fetched)))["records"]) == 300
    with with_rules({"fetch": Rule()}):
        assert len(records(run(returning(ROWS), middleware))) == 300


def test_a_rule_in_context_changes_the_size_and_not_the_allowlist(run):
    middleware = allowing(max_response_bytes=400)
    with with_rules({"fetch": Rule()}):
        assert len(records(run(returning(ROWS), middleware))) == 300
    with with_rules({"fetch": Rule(max_bytes=900, truncation="tail")}):
        message = run(returning(ROWS), middleware)
    assert records(message)[0] == {"id": 0}
    assert 800 < size(message) <= 900


@pytest.mark.parametrize("max_bytes", [256, 2_000])
def test_read_back_holds_every_record_and_only_allowed_fields(run, max_bytes):
    middleware = allowing(max_response_bytes=max_bytes)
    message = run(returning(ROWS), middleware)
    assert size(message) <= max_bytes
    assert strict(message.text)["_nexus"]["has_more"]
    assert json.loads(run.read_all(middleware, handle_in(message)))["records"] == [{"id": i} for i in range(300)]


def test_inner_middleware_redacts_whole_values_before_they_are_trimmed(run):
    stack = [allowing("content", max_response_bytes=330), redacting_emails()]
    message = run(returning({"content": "somebody@example.com," * 99, "on": date.min}), stack)
    assert "REDACTED" in message.text
    assert "some" not in message.text


@settings(max_examples=25)
@given(
    st.lists(small_values, max_size=4),
    st.integers(256, 1_200),
    st.sampled_from([list, json.dumps, lambda rows: [{"type": "text", "text": json.dumps(row)} for row in rows]]),
)
def test_no_field_outside_the_allowlist_reaches_the_message_its_artifact_or_read_back(contents, max_bytes, encode):
    rows = [{"content": item, "CANARY": item, "user": [{"id": 1, "key": "CANARY"}, "CANARY"]} for item in contents]
    fetch = returning((encode(rows), {"structured_content": {"result": rows}}), response_format="content_and_artifact")
    middleware, run = allowing("content", "user.id", max_response_bytes=max_bytes), Runner()
    message = run(fetch, middleware)
    reply = strict(message.text)
    assert size(message) <= max_bytes
    assert message.artifact == {"structured_content": reply}
    assert "CANARY" not in repr(message)
    if reply["_nexus"]["truncated"]:
        reply = strict(run.read_all(middleware, handle_in(message)))
    assert reply["records"] == [{"content": item, "user": [{"id": 1}]} for item in contents]


@pytest.mark.parametrize(
    ("budget", "options"), [(200, {}), (2_000, {"read_back": False}), (2_000, {"max_memory_bytes": 0})]
)
def test_a_cut_is_announced_without_metadata_or_a_handle(run, budget, options):
    policy = Policy(include_fields=["id"], strip_metadata=True, max_response_bytes=budget)
    message = run(returning(ROWS), ToolOutputMiddleware({"fetch": policy}, **options))
    assert 0 < len(records(message)) < len(ROWS)
    assert strict(message.text)["_tidegate"] == "Cut from 300 records."
    assert size(message) <= budget


@pytest.mark.parametrize(("read_back", "notice"), [(True, "from 1 record. "), (False, "from 1 record.")])
def test_a_lone_record_that_is_cut_is_counted_in_the_singular(run, read_back, notice):
    policy = Policy(include_fields=["content"], strip_metadata=True, max_response_bytes=2_000)
    tool = returning([{"content": "a long text " * 1_000}])
    assert notice in strict(run(tool, ToolOutputMiddleware({"fetch": policy}, read_back=read_back)).text)["_tidegate"]


def excluding(*fields, **options):
    return ToolOutputMiddleware({"fetch": Policy(exclude_fields=fields or ["secret"], **options)})


@pytest.mark.parametrize("encode", [list, json.dumps, lambda rows: [{"type": "text", "text": json.dumps(rows)}]])
def test_an_excluded_field_reaches_neither_the_model_nor_the_artifact_nor_read_back(run, encode):
    fetch = returning((encode(ROWS), {"structured_content": {"result": ROWS}}), response_format="content_and_artifact")
    middleware, kept = excluding(), [{"id": row["id"], "content": row["content"]} for row in ROWS]
    with with_rules({"fetch": Rule(max_bytes=2_000)}):
        message = run(fetch, middleware)
    assert records(message)[0] == kept[0]
    assert json.loads(run.read_all(middleware, handle_in(message)))["records"] == kept


@pytest.mark.parametrize(
    "reply",
    [
        "secret=CANARY",
        json.dumps([ROW])[:-1],
        repr(ROW),
        [ROW, "CANARY"],
        ValueError("CANARY"),
        [{**IMAGE, "base64": "CANARY"}],
        [{**IMAGE, "base64": "CANARY", "id": "image-1"}],
        [{"type": "text", "text": "secret=CANARY", "id": "block-1"}],
        [{"type": "text", "text": "secret=CANARY"}, {"type": "file", "name": "a.txt"}],
        [{"type": "search_result", "source": "a", "title": "A", "content": [{"type": "text", "text": "CANARY"}]}],
        ToolMessage("CANARY", tool_call_id="c0", artifact={"structured_content": ROW}),
    ],
    ids=lambda reply: type(reply).__name__,
)
def test_exclusions_withhold_what_is_not_records(run, reply):
    message = run(returning(reply), excluding())
    assert message.text.startswith("[Withheld by tidegate")
    assert "CANARY" not in repr(message)


@pytest.mark.parametrize("how", [1, 2, 3])
def test_exclusions_withhold_error_text_unless_the_user_opts_in(run, how):
    assert "CANARY" not in repr(run(failing, excluding(), {"how": how}))
    assert "CANARY" in run(failing, excluding(pass_errors=True), {"how": how}).text


@pytest.mark.skipif(sys.platform != "linux", reason="needs a limit on address space")
def test_too_many_records_are_withheld_within_4_gb_of_address_space():
    code = """if True:
        import resource
        resource.setrlimit(resource.RLIMIT_AS, (4 << 30, 4 << 30))
        from langchain_tidegate import Policy, ToolOutputMiddleware
        from tests.adapters.tool_output.helpers import Runner, returning
        middleware = ToolOutputMiddleware(default=Policy(include_fields=["id"]))
        for make in (
            lambda: "[" + '{"id":1,"x":2},' * 14_000_000 + "{}]",
            lambda: '{"id":1,"x":2}\\n' * 14_000_000,
            lambda: "[" + "{}," * 20_000_000 + "{}]",
            lambda: '{"id":[' + "1e1," * 15_000_000 + "1]}",
            lambda: [{"id": 1, "x": 2}] * 14_000_000,
        ):
            print(Runner()(returning(make()), middleware).text)
    """
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    notice = "[Withheld by tidegate: the tool ran, but its result is too large to check. Ask for fewer records.]"
    assert done.stdout.splitlines() == [notice] * 5


def test_too_many_records_are_cut_as_text_when_no_field_is_hidden(run, monkeypatch):
    monkeypatch.setattr("tidegate.tool_output._records.MOST_VALUES", 299)
    message = run(returning(ROWS), ToolOutputMiddleware(default=Policy(max_response_bytes=2_000)))
    assert json.loads(message.text)[0]["id"] == 0
    assert size(message) <= 2_000


def test_a_cut_reply_keeps_the_odd_and_the_relevant_records_but_nothing_for_a_hidden_field():
    pods = [{"name": f"web-{n}", "status": "Running", "node": "north"} for n in range(600)]
    pods[411]["status"], pods[500]["node"] = "CrashLoopBackOff", "south"
    limited = limit_tool(
        returning(pods), Policy(include_fields=["name", "status"], max_response_bytes=1000), focus="web-222 or south?"
    )
    names = [record["name"] for record in json.loads(limited.invoke({}))["records"]]
    assert names[:2] == ["web-0", "web-1"]
    assert names[-2:] == ["web-222", "web-411"]
