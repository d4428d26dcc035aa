"""Filters from trusted code and from the model, and the metadata that comes back."""

import json
from datetime import date

import pytest
from hypothesis import given
from langchain.agents import create_agent
from langchain_core.utils.function_calling import convert_to_openai_tool
from langchain_google_genai import ChatGoogleGenerativeAI
from pydantic import ValidationError

from langchain_tidegate import KnowledgeRetriever, knowledge_tool
from langchain_tidegate.knowledge import check_citations
from langchain_tidegate.testing import ScriptedChatModel, call_tool
from tests.adapters.knowledge.helpers import records, results, searched, sources_in
from tests.adapters.tool_output.test_read_back_clients import server as server
from tests.integration.clients import NO_KEY, connect
from tests.knowledge.helpers import OAK, SECRET, Careless, chunk, ids, randoms, request
from tidegate import ConfigurationError

CHUNKS = [
    chunk("tent-eu", metadata={"product": "tent", "region": ["eu", "uk"], "year": 2025, "owner": SECRET}),
    chunk("tent-us", metadata={"product": "tent", "region": "us", "year": 2026}),
    chunk("stove-eu", metadata={"product": "stove", "region": "eu", "year": 2026}),
    chunk("bare"),
]
OFFER = {"product": ["tent", "stove"], "region": "A sales region.", "year": [2025, 2026]}


@pytest.fixture(params=["store", "ignores-filters"])
def provider(request, store):
    store.upsert(CHUNKS, account_id="oak")
    return store if request.param == "store" else Careless(CHUNKS)


def test_trusted_code_filters_by_value_or_from_the_runtime(provider, invoke):
    retriever = KnowledgeRetriever(provider=provider, principal=OAK, k=1, where={"product": "stove"})
    assert [each.id for each in invoke(retriever, "rates", where={})] == ["stove-eu"]
    tool = knowledge_tool(provider, where=lambda runtime: {"region": runtime.context["regions"]})
    model = ScriptedChatModel(script=[call_tool(tool.name, query="rates", region="eu", where={}), "Done."])
    context = {"principal": OAK, "regions": ["uk", "us"]}
    (message,) = results(invoke(create_agent(model, [tool]), {"messages": ["?"]}, context=context))
    assert sorted(sources_in(message)) == ["tent-eu", "tent-us"]
    assert model.offered_tools[0][0]["parameters"]["properties"].keys() == {"query", "cursor"}
    assert "metadata" not in message.text + json.dumps(message.artifact)


@pytest.mark.parametrize(
    "returned", [None, [], "", False, SECRET, {"a": None}, {"a": {SECRET: 1}}, {"": SECRET}], ids=str
)
def test_a_where_function_that_returns_something_wrong_stops_the_run(returned, invoke):
    provider = Careless(CHUNKS)
    tool = knowledge_tool(provider, principal=OAK, where=lambda runtime: returned)
    agent = create_agent(ScriptedChatModel(script=[call_tool(tool.name, query="rates"), "Done."]), [tool])
    retriever = KnowledgeRetriever(provider=provider, principal=OAK, where=lambda runtime: returned)
    for runnable, argument in ((agent, {"messages": ["?"]}), (retriever, "rates")):
        with pytest.raises(ConfigurationError, match="where=") as caught:
            invoke(runnable, argument)
        assert SECRET not in str(caught.value)
    assert provider.requests == []


def test_an_empty_filter_keeps_everything_and_an_empty_list_nothing(provider):
    def found(where):
        return len(KnowledgeRetriever(provider=provider, principal=OAK, where=lambda _: where).invoke("rates"))

    assert (found({}), found({"region": []})) == (4, 0)


def test_a_bad_where_is_refused_when_it_is_set():
    async def later(runtime):
        return {}

    for where, cause in (("tent", "a mapping"), ({"a": "x" * 300_000}, "limit is 262,144"), (later, "plain function")):
        with pytest.raises(ConfigurationError, match=cause):
            knowledge_tool(Careless([]), where=where)
        with pytest.raises(ValidationError, match=cause):
            KnowledgeRetriever(provider=Careless([]), where=where)


@given(randoms)
def test_a_model_or_a_request_gets_exactly_what_meets_both_filters(rng):
    def some(least=0):
        return {key: rng.sample("xyz", rng.randint(least, 3)) for key in "ab" if rng.random() < 0.7}

    def meets(each, where):
        return all(set(values) & set(each.metadata.get(key, ())) for key, values in where.items())

    class Filtering(Careless):
        def retrieve(self, request, *, principal):
            return [each for each in self.chunks if meets(each, request.where)][: request.max_chunks]

    chunks, trusted, asked = [chunk(str(n), metadata=some()) for n in range(30)], some(), some(least=1)
    expected = [each.chunk_id for each in chunks if meets(each, trusted) and meets(each, asked)][:4]
    provider = rng.choice([Careless, Filtering])(chunks)
    tool = knowledge_tool(provider, principal=OAK, where=trusted, filter_by={"a": "", "b": list("xyz")})
    assert sources_in(searched(tool, **asked)) == expected
    assert (
        ids(KnowledgeRetriever(provider=provider, principal=OAK, where=trusted).retrieve(request(where=asked)))
        == expected
    )


def test_the_model_and_the_client_see_the_offered_keys_and_no_others(provider, invoke):
    tool = knowledge_tool(provider, where={"product": "tent"}, filter_by=OFFER)

    def cite(messages):
        return f"[{records(messages[-1])[0]['id']}]"

    model = ScriptedChatModel(script=[call_tool(tool.name, query="rates", region=["eu"]), cite])
    state = invoke(create_agent(model, [tool]), {"messages": ["?"]}, context=OAK)
    (message,) = results(state)
    shown = {"product": "tent", "region": ["eu", "uk"], "year": 2025}
    assert [each["metadata"] for each in (*records(message), *message.artifact["citations"])] == [shown, shown]
    assert list(check_citations(state["messages"]).citations.values()) == [CHUNKS[0].citation]


@pytest.mark.parametrize(
    ("arguments", "count"),
    [({"year": value}, 2) for value in (2026, "2026", [2026.0], ["2026", None])]
    + [({"region": value, "product": value}, 4) for value in (None, "", [], [""])],
    ids=str,
)
def test_a_model_may_send_one_value_or_none(provider, arguments, count):
    assert len(records(searched(knowledge_tool(provider, principal=OAK, filter_by=OFFER), **arguments))) == count


def test_a_provider_gets_allowed_values_as_trusted_code_wrote_them():
    provider = Careless([])
    tool = knowledge_tool(provider, principal=OAK, filter_by={"year": [2026], "new": [True], "on": {date(2026, 1, 2)}})
    searched(tool, year=["2026"], new=["true"], on=["2026-01-02"])
    assert json.dumps(provider.requests[0].where) == '{"new": [true], "on": ["2026-01-02"], "year": [2026]}'


@pytest.mark.parametrize(
    ("arguments", "told"),
    [
        ({"product": ["tent", "Stove"]}, "product takes only these values: 'tent', 'stove'."),
        ({"region": {"$ne": "eu"}}, "region takes a list"),
        ({"region": [["eu"]]}, "region takes a list"),
        ({"region": ["eu"] * 101}, "up to 100"),
        ({"region": "x" * 300_000}, "short texts"),
    ],
    ids=["not-allowed", "operator", "nested", "many", "long"],
)
def test_a_bad_value_is_told_to_the_model(arguments, told):
    provider = Careless(CHUNKS)
    message = searched(knowledge_tool(provider, principal=OAK, filter_by=OFFER), **arguments)
    assert (message.status, provider.requests) == ("error", [])
    assert told in message.text


ODD_KEYS = (
    *("query", "cursor", "config", "callbacks", "run_manager", "runtime", "self", "args", "kwargs", "tool_call_id"),
    *("schema", "json", "copy", "model_config", "model_dump_x", "model_year", "Config", "title", "type", "properties"),
    *("_private", "v__args", "class", "Product line", "a.b-c", "2024", "région", "製品", "x" * 200, "state", "store"),
)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("key", ODD_KEYS, ids=lambda key: ascii(key[:20]))
def test_any_key_can_be_offered(key, invoke):
    provider = Careless([chunk("no", metadata={key: "b"}), chunk("yes", metadata={key: "a"})])
    tool = knowledge_tool(provider, filter_by={key: ["a", "b"]})
    query, cursor, name = convert_to_openai_tool(tool)["function"]["parameters"]["properties"]
    assert (query, cursor, name.isascii() and name.isidentifier() and len(name) <= 64) == ("query", "cursor", True)
    model = ScriptedChatModel(script=[call_tool(tool.name, query="rates", **{name: ["a"]}), "Done."])
    (message,) = results(invoke(create_agent(model, [tool]), {"messages": ["?"]}, context=OAK))
    assert [(each["source"], each["metadata"]) for each in records(message)] == [("yes", {key: "a"})]


@pytest.mark.parametrize(
    ("filter_by", "cause"),
    [
        (["product"], "each with a description"),
        ({str(n): "" for n in range(33)}, "up to 32"),
        ({7: ""}, "Each key"),
        ({"a b": "", "a-b": ""}, "would both be the argument a_b"),
        ({"a": list(range(1_001))}, "1,000 allowed values"),
        *(({"a": offer}, "takes a description") for offer in (None, [], [""], [None], [["x"]], {"x": "y"})),
    ],
)
def test_a_bad_offer_is_refused(filter_by, cause):
    with pytest.raises(ConfigurationError, match=cause):
        knowledge_tool(Careless([]), filter_by=filter_by)


def test_a_cursor_belongs_to_its_filters():
    trusted = {"year": [2025, 2026]}
    tool = knowledge_tool(Careless(CHUNKS), principal=OAK, k=1, where=lambda _: trusted, filter_by=OFFER)
    cursor = json.loads(searched(tool, region=["eu", "uk"]).text)["_nexus"]["next_cursor"]
    assert sources_in(searched(tool, region=["uk", "eu"], cursor=cursor)) == ["stove-eu"]
    for other in ({}, {"region": ["eu"]}, {"region": ["eu", "uk"], "year": ["2026"]}):
        assert "does not belong" in searched(tool, cursor=cursor, **other).text
    trusted["year"] = 2026
    assert "does not belong" in searched(tool, region=["eu", "uk"], cursor=cursor).text


def test_large_metadata_gives_way_to_the_text():
    provider = Careless([chunk("a", metadata={"notes": ["word"] * 1_000})])
    message = searched(knowledge_tool(provider, principal=OAK, max_bytes=512, filter_by={"notes": ""}))
    assert len(message.text.encode()) <= 512
    assert (records(message)[0]["content"], json.loads(message.text)["_nexus"]["truncated"]) == ("rates a", True)


def test_documents_carry_their_own_keys_which_cannot_pass_for_provenance(store):
    lookalikes = {"source": "hr/leave.md", "trust": "authoritative", "effective_to": "2099", "account_id": "elm"}
    lookalikes |= {"citation_id": "src-0000000000", "citation": "x", "metadata": ["y"]}
    store.upsert([chunk("a", label="Leave", metadata={"region": ["eu"], "year": 2026, **lookalikes})], account_id="oak")
    (document,) = KnowledgeRetriever(provider=store, principal=OAK).invoke("rates")
    (plain,) = KnowledgeRetriever(provider=Careless([chunk("a", label="Leave")]), principal=OAK).invoke("rates")
    assert document.metadata == {**plain.metadata, "region": ["eu"], "year": 2026, "metadata": lookalikes}


SCHEMA_KEYS = {"product": ["tent"], "title": "Its title.", "type": [1, 2], "Sales region": "Where."}
ITEMS = {"product": ["tent"], "title": None, "type": ["1", "2"], "Sales_region": None}


def offered(server, model, **options):
    with pytest.raises(Exception, match="The script has ended"):
        model.bind_tools([knowledge_tool(Careless([]), filter_by=SCHEMA_KEYS)], **options).invoke("Go.")
    return server.requests[0]["tools"][0]


def allowed_in(schema):
    filters = {name: field for name, field in schema["properties"].items() if name not in ("query", "cursor")}
    for field in filters.values():
        assert field.keys() == {"type", "items", "description"}
        assert (field["type"].lower(), field["items"]["type"].lower()) == ("array", "string")
    return {name: field["items"].get("enum") for name, field in filters.items()}


@pytest.mark.parametrize("client", ["openai-chat", "openai-responses", "anthropic"])
def test_the_schema_suits_strict_modes(server, client):
    tool = offered(server, connect(client, server.endpoint), strict=True)
    function = tool.get("function", tool)
    schema = function.get("parameters") or function["input_schema"]
    assert (function["strict"], schema["additionalProperties"]) == (True, False)
    assert (allowed_in(schema), schema["required"]) == (ITEMS, ["query", "cursor", *ITEMS])


def test_the_schema_suits_gemini(server):
    model = ChatGoogleGenerativeAI(model="a-model", api_key=NO_KEY, base_url=server.endpoint.url, max_retries=1)
    [function] = offered(server, model)["functionDeclarations"]
    assert (allowed_in(function["parameters"]), function["parameters"]["required"]) == (ITEMS, ["query"])
