import json
import random
import re
import warnings
from pathlib import Path
from types import SimpleNamespace

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import ToolCallRequest
from langgraph.store.memory import InMemoryStore

from langchain_tidegate import ToolOutputMiddleware
from langchain_tidegate.testing import ScriptedChatModel, call_tool
from tests.adapters.tool_output.helpers import LOG, Runner, handle_in, returning, size
from tidegate import Principal, PrincipalError, StoreUnavailableError
from tidegate.projection import Policy
from tidegate.tool_output import Rule

GONE = "[No output has that handle"
ARGUMENTS = ["handle", "search", "offset", "regex", "start_line", "max_lines", "jmespath"]


@pytest.fixture(params=["memory", "store"])
def store(request):
    return InMemoryStore() if request.param == "store" else None


def noise(seed, length):
    return random.Random(seed).randbytes(length // 2).hex()


class BrokenStore(InMemoryStore):
    def batch(self, ops):
        raise OSError(f"CANARY {ops}")

    async def abatch(self, ops):
        self.batch(ops)


def test_a_one_shot_agent_can_search_what_was_cut(run):
    def search(messages):
        return call_tool("read_tool_output", handle=handle_in(messages[-1]), search="step 2000 ")

    model = ScriptedChatModel(script=[call_tool("fetch"), search, "done"])
    agent = create_agent(model, [returning(LOG)], middleware=[ToolOutputMiddleware()])
    with warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)
        run.invoke(agent, {"messages": ["go"]}, context=Principal(account_id="acme"))
    assert "step 2000 ok\nstep 2001 ok" in model.requests[-1][-1].text
    [offered] = [each for each in model.offered_tools[0] if each["name"] == "read_tool_output"]
    assert list(offered["parameters"]["properties"]) == ARGUMENTS


@pytest.mark.parametrize("text", ["7," * 100_000 + "END", "\0\ud800🚀\r\n" * 3_000], ids=["one line", "odd characters"])
def test_pages_join_up_to_the_original(run, store, text):
    middleware = ToolOutputMiddleware()
    handle = handle_in(run(returning(text), middleware, store=store))
    assert run.read_all(middleware, handle, store=store) == text.replace("\ud800", "\ufffd")


def test_a_page_is_sized_by_its_rule_and_never_cut_or_projected(run):
    rules = {"fetch": Rule(max_lines=1), "read_tool_output": Rule(max_bytes=700, max_lines=1)}
    for middleware, ceiling in [
        (ToolOutputMiddleware(rules), 700),
        (ToolOutputMiddleware({"fetch": Rule(max_lines=1), "*": Policy(include_fields=["id"])}), 16_000),
    ]:
        page = run.read(middleware, handle_in(run(returning(LOG), middleware)))
        assert LOG.startswith(page.rpartition("\n")[0])
        assert 0.9 * ceiling < len(page) <= ceiling


def test_bad_arguments_to_the_read_tool_are_cut_without_a_handle(run):
    reply = run.read(ToolOutputMiddleware(), "x", {"offset": "y" * 99_000})
    assert len(reply.encode()) <= 16_000
    assert "with handle" not in reply


@pytest.mark.parametrize("name", ["limit", "\udce9"], ids=ascii)
def test_an_unknown_argument_is_an_error_that_names_the_real_ones(run, name):
    [message] = run.step([], ToolOutputMiddleware(), [("read_tool_output", {"handle": "0" * 24, name: 200})])
    assert message.status == "error"
    assert f"Unknown. The arguments are {', '.join(ARGUMENTS)}.".encode() in message.text.encode()
    assert "ToolRuntime" not in message.text


def test_null_and_empty_arguments_are_left_out(run):
    middleware = ToolOutputMiddleware()
    handle = handle_in(run(returning(LOG), middleware))
    empty = {"search": "", "offset": 0, "regex": "", "start_line": 0, "max_lines": 0, "jmespath": ""}
    for unused in (empty, dict.fromkeys(empty)):
        for wanted in ({}, {"search": "step 77 "}, {"start_line": 5}):
            assert run.read(middleware, handle, unused | wanted) == run.read(middleware, handle, wanted)


@pytest.mark.parametrize(("flag", "found"), [(True, True), ("true", True), (False, False), ("false", False)])
def test_regex_may_be_a_flag_on_search(flag, found):
    run, middleware = Runner(), ToolOutputMiddleware()
    reply = run.read(middleware, handle_in(run(returning(LOG), middleware)), {"search": "^step 7.7 ", "regex": flag})
    assert reply.endswith("[10 matches in all; end]") == found


def test_a_question_about_records_is_one_small_reply(run):
    pods = [{"name": f"pod-{n}", "status": {"ready": n != 321}} for n in range(600)]
    orders = "id,region,total\n" + "".join(f"{n},{['eu', 'us'][n % 2]},0.10\n" for n in range(3_000))
    middleware = ToolOutputMiddleware()
    for value, query, answer in [
        ({"items": pods}, "items[?!(status.ready)].name", '["pod-321"]'),
        (orders, "sum([?region=='eu'].total)", "150.0"),
    ]:
        assert run.read(middleware, handle_in(run(returning(value), middleware)), {"jmespath": query}) == answer


def test_a_missing_original_is_no_reason_to_repeat_side_effects(run):
    for store in (None, BrokenStore()):
        reply = run.read(ToolOutputMiddleware(), "0" * 24, store=store)
        assert reply.endswith("The original tool did run: call it again only if that has no side effects.]")


def test_a_handle_works_only_in_its_account_and_thread(run, store):
    middleware = ToolOutputMiddleware()
    handle = handle_in(run(returning(LOG), middleware, account="a.b", thread="t%", store=store))
    assert run.read(middleware, handle, account="a.b", thread="t%", store=store).startswith("step 0")
    for account, thread in [("a", "t%"), ("a.b", "t"), (None, "t%"), ("a.b", None), (None, None)]:
        assert run.read(middleware, handle, account=account, thread=thread, store=store).startswith(GONE)


@pytest.mark.parametrize("handle", ["", "*", "0" * 24, "\0", "\ud800"])
def test_an_unknown_handle_gets_a_plain_answer(run, store, handle):
    assert run.read(ToolOutputMiddleware(), handle, store=store).startswith(GONE)


@pytest.mark.parametrize("truncation", ["head", "tail", "head_tail", "salient"])
@pytest.mark.parametrize("value", [LOG, {"rows": list(range(999))}], ids=["log", "json"])
def test_the_handle_appears_from_256_bytes_even_with_a_long_custom_message(truncation, value):
    rule = Rule(max_bytes=256, truncation=truncation, truncation_message="Too long. " * 20)
    message = Runner()(returning(value), ToolOutputMiddleware(default=rule))
    assert handle_in(message)
    assert size(message) <= 256


def test_read_back_can_be_turned_off(run):
    middleware, store = ToolOutputMiddleware(read_back=False), InMemoryStore()
    assert "read_tool_output" not in run(returning(LOG), middleware, store=store).text
    assert (middleware.tools, store.list_namespaces()) == ([], [])


def test_memory_evicts_what_was_used_longest_ago(run):
    middleware = ToolOutputMiddleware(max_memory_bytes=30_000)
    first, second = (handle_in(run(returning(noise(seed, 20_000)), middleware)) for seed in (1, 2))
    run.read(middleware, first)
    run(returning(noise(3, 20_000)), middleware)
    assert handle_in(run(returning(noise(4, 90_000)), middleware)) is None
    assert [run.read(middleware, handle).startswith(GONE) for handle in (first, second)] == [False, True]


def test_a_failing_store_costs_only_the_handle(run, caplog):
    middleware = ToolOutputMiddleware()
    message = run(returning(LOG), middleware, store=BrokenStore())
    assert (handle_in(message), "tidegate" in message.text, size(message) <= 16_000) == (None, True, True)
    assert "cannot be read just now" in run.read(middleware, "0" * 24, store=BrokenStore())
    assert "OSError" in caplog.text
    assert "CANARY" not in caplog.text
    with pytest.raises(StoreUnavailableError, match="BrokenStore raised OSError") as caught:
        middleware.erase_account("acme", store=BrokenStore())
    assert caught.value.__context__ is None


def test_a_store_without_async_methods_is_named_as_such_in_an_async_run(caplog):
    class SyncStore(InMemoryStore):
        async def abatch(self, ops):
            raise NotImplementedError

    assert handle_in(Runner(asynchronous=True)(returning(LOG), store=SyncStore())) is None
    assert "An async run needs a store with async methods" in caplog.text


def test_a_store_need_not_be_hashable(run):
    class Unhashable(InMemoryStore):
        __hash__ = None

    middleware, store = ToolOutputMiddleware(), Unhashable()
    assert handle_in(run(returning(LOG), middleware, account="acme", store=store))
    assert middleware.erase_account("acme") == 1


def test_originals_are_never_embedded(run):
    embedded = []
    store = InMemoryStore(index={"dims": 1, "embed": lambda texts: embedded.extend(texts) or [[1.0]] * len(texts)})
    assert handle_in(run(returning(LOG), ToolOutputMiddleware(ttl_minutes=5), store=store))
    assert embedded == []


def test_an_original_that_has_lost_a_part_is_gone(run):
    middleware, store, text = ToolOutputMiddleware(default=Rule(max_bytes=999)), InMemoryStore(), noise(1, 2_000_000)
    handle = handle_in(run(returning(text), middleware, store=store))
    assert run.read(middleware, handle, {"offset": -9}, store=store).startswith(text[-9:])
    store.delete(store.list_namespaces()[0], f"{handle}-1")
    assert run.read(middleware, handle, store=store).startswith(GONE)


def test_erasing_by_thread_and_by_account(run, store):
    middleware = ToolOutputMiddleware(default=Rule(max_bytes=999))
    scopes = [{"account": a, "thread": t, "store": store} for a, t in [("a", 1), ("a", 2), ("b", 1), (None, 1)]]
    handles = [handle_in(run(returning(LOG), middleware, **scope)) for scope in scopes]

    def left():
        return [GONE not in run.read(middleware, h, **scope) for h, scope in zip(handles, scopes, strict=True)]

    assert (middleware.erase_thread(1, account_id="a"), left()) == (1, [False, True, True, True])
    assert (middleware.erase_account("a"), left()) == (1, [False, False, True, True])
    assert (middleware.erase_thread("1", account_id=None), left()) == (1, [False, False, True, False])


def test_two_instances_in_one_agent_each_find_their_originals(run):
    stack = [ToolOutputMiddleware(), ToolOutputMiddleware(default=Rule(), name="second")]
    assert run.read(stack, handle_in(run(returning(LOG), stack))).startswith("step 0")


def test_a_principal_that_a_client_could_have_sent_is_refused_before_the_tool_runs():
    runtime = SimpleNamespace(context=Principal(account_id="acme"), server_info=object())
    request = ToolCallRequest({"name": "fetch", "args": {}, "id": "c0"}, None, {}, runtime)
    with pytest.raises(PrincipalError):
        ToolOutputMiddleware().wrap_tool_call(request, pytest.fail)


def test_an_original_stored_in_version_1_is_read_back(run):
    item, store = json.loads(Path(__file__).with_name("version_1.json").read_text()), InMemoryStore()
    store.put(tuple(item["namespace"]), item["key"], item["value"])
    text = run.read_all(ToolOutputMiddleware(), item["key"].removesuffix("-0"), store=store, account="oak", thread="t1")
    assert text == "".join(f"line {n} é\n" for n in range(100))


@pytest.mark.parametrize("name", ["fetch", "read_file"])
def test_the_lines_of_a_page_in_a_string_are_those_that_the_cut_counted(run, name):
    body = "".join(f"<p>Paragraph {n} is about one thing or another.</p>\n" for n in range(400))
    middleware = ToolOutputMiddleware(max_bytes=1_500)
    message = run(returning({"body": f"<html>\n<body>\n{body}</body>\n</html>"}, name), middleware)
    shown, first = re.search(r"(?s)(.*?)\[string lines (\d+)-", json.loads(message.text)["body"]).groups()
    page = run.read(middleware, handle_in(message), {"jmespath": "body", "start_line": int(first)})
    last = int(re.findall(r"Paragraph (\d+)", shown)[-1])
    assert (re.search(r"Paragraph (\d+)", page)[1], "<p>" in page) == (str(last + 1), name == "read_file")


def test_the_characters_of_a_page_in_a_string_are_those_that_the_cut_counted(run):
    prose = "".join(f"Sentence {n} is about a thing. " for n in range(2_000))
    middleware = ToolOutputMiddleware(max_bytes=1_500)
    page = f"<html><head><style>{'a{b:c}' * 300}</style></head><body><p>{prose}</p></body></html>"
    message = run(returning({"body": page}), middleware)
    last, offset = re.search(r"(\d+) is about a thing. \[string characters (\d+)-", message.text).groups()
    reply = run.read(middleware, handle_in(message), {"jmespath": "body", "offset": int(offset)})
    assert reply.lstrip().startswith(f"Sentence {int(last) + 1} ")
