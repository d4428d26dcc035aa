import json
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_tests.integration_tests import ToolsIntegrationTests
from langchain_tests.unit_tests import ToolsUnitTests
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.runtime import Runtime, ServerInfo
from langgraph.types import Command, interrupt

from langchain_tidegate import ToolOutputMiddleware, knowledge_tool
from langchain_tidegate.testing import ScriptedChatModel, call_tool
from tests.adapters.knowledge.helpers import Counts, WordEmbeddings, parallel, records, results
from tests.knowledge.helpers import OAK, SECRET, AsyncOnly, Careless, Failing, chunk, ids, request
from tidegate import ConfigurationError, Principal
from tidegate.knowledge import CaseRef, KnowledgeOtherError, KnowledgeUnauthorizedError, SqliteKnowledgeStore
from tidegate.tool_output import Rule

ASK = {"messages": ["What are the rates?"]}
THREAD = {"configurable": {"thread_id": "t1"}}
SEARCH = call_tool("search_knowledge", query="rates")


def agent_with(tool, script=(SEARCH, "Done."), **options):
    return create_agent(ScriptedChatModel(script=script), [tool], **options)


def sources(state):
    return [record["source"] for record in records(results(state)[0])]


class Standard:
    tool_constructor = knowledge_tool(Careless([chunk("a")]), principal=OAK)

    @property
    def tool_invoke_params_example(self):
        return {"query": "rates"}


class TestStandardUnitSuite(Standard, ToolsUnitTests):
    pass


class TestStandardIntegrationSuite(Standard, ToolsIntegrationTests):
    pass


def test_what_the_model_and_the_client_get(store, invoke):
    cited = chunk(
        "a", label="Tariff", uri="https://example.com/t", locator="§2", source_version="7", permissions=["hr"]
    )
    store.upsert([cited], account_id="oak")
    model = ScriptedChatModel(script=[SEARCH, "Done."])
    agent = create_agent(model, [knowledge_tool(store)], context_schema=Principal)
    (message,) = results(invoke(agent, ASK, context=Principal(account_id="oak", permissions=["hr"])))
    assert model.offered_tools[0][0]["parameters"]["properties"].keys() == {"query", "cursor"}
    reply = json.loads(model.requests[1][-1].text)
    id_, place = reply["records"][0]["id"], {"uri": "https://example.com/t", "locator": "§2"}
    assert reply["records"] == [
        {"id": id_, "source": "Tariff", **place, "version": "7", "trust": "retrieved", "content": "rates a"}
    ]
    assert (reply["_nexus"]["stage"], reply["_nexus"]["consistency_score"]) == ("lexical", 1)
    assert message.artifact == {"citations": [{"id": id_, "source_id": "a", "label": "Tariff", **place}]}


def test_the_model_cannot_choose_the_account_or_its_rights(invoke):
    provider = Careless([chunk("e", account_id="elm"), chunk("hr", permissions=["hr"]), chunk("o")])
    forged = call_tool("search_knowledge", query="rates", account_id="elm", principal={"permissions": ["hr"]})
    counts = Counts()
    state = invoke(agent_with(knowledge_tool(provider), [forged, "Done."]), ASK, {"callbacks": [counts]}, context=OAK)
    assert sources(state) == ["o"]
    assert counts.totals == {"chunks_returned": 1, "chunks_withheld": 2}
    nexus = json.loads(results(state)[0].text)["_nexus"]
    assert (nexus["stage"], nexus["consistency_score"]) == ("external", 0)


def test_a_caller_without_tags_gets_no_tagged_chunk(store):
    store.upsert([chunk(name, permissions=[name]) for name in "abc"], account_id="oak")
    assert sources(agent_with(knowledge_tool(store)).invoke(ASK, context=OAK)) == []


def test_a_resume_without_its_context_is_unauthorized_before_any_search(invoke):
    provider = Careless([chunk("a")])
    review = HumanInTheLoopMiddleware({"search_knowledge": True})
    agent = agent_with(knowledge_tool(provider), middleware=[review], checkpointer=InMemorySaver())
    invoke(agent, ASK, THREAD, context=OAK)
    with pytest.raises(KnowledgeUnauthorizedError, match="resumes included"):
        invoke(agent, Command(resume={"decisions": [{"type": "approve"}]}), THREAD)
    assert provider.requests == []


def test_on_a_server_the_principal_comes_from_the_authenticated_user():
    server = ServerInfo(assistant_id="a", graph_id="g", user=SimpleNamespace(identity="elm"))
    config = {"configurable": {"__pregel_runtime": Runtime(context=OAK, server_info=server)}}
    provider = Careless([chunk("o"), chunk("e", account_id="elm")])
    with pytest.raises(KnowledgeUnauthorizedError, match="a client can send the context"):
        knowledge_tool(provider).invoke({"query": "rates"}, config)
    tool = knowledge_tool(provider, principal=lambda runtime: Principal(account_id=runtime.server_info.user.identity))
    assert [record["source"] for record in json.loads(tool.invoke({"query": "rates"}, config))["records"]] == ["e"]


def test_parallel_searches_agree_on_citation_ids(store, invoke):
    store.upsert([chunk("a", "apples"), chunk("both", "apples pears"), chunk("p", "pears")], account_id="oak")
    both = parallel(("search_knowledge", {"query": "apples"}), ("search_knowledge", {"query": "pears"}))
    state = invoke(agent_with(knowledge_tool(store), [both, "Done."]), ASK, context=OAK)
    left, right = ({record["source"]: record["id"] for record in records(message)} for message in results(state))
    assert left["both"] == right["both"]
    assert len({*left.values(), *right.values()}) == 3


def test_a_model_pages_through_uncut_replies(store, invoke):
    store.upsert([chunk(f"{n:02}", "rates " + "word " * 100) for n in range(11)], account_id="oak")

    def page_on(messages):
        if len(messages) == 1:
            return SEARCH
        cursor = json.loads(messages[-1].text)["_nexus"].get("next_cursor")
        return call_tool("search_knowledge", query="rates", cursor=cursor) if cursor else "Done."

    cutter = ToolOutputMiddleware(default=Rule(max_bytes=300))
    state = invoke(agent_with(knowledge_tool(store, max_bytes=2_200), page_on, middleware=[cutter]), ASK, context=OAK)
    pages = [[record["source"] for record in records(message)] for message in results(state)]
    assert pages == [["00", "01", "02"], ["03", "04", "05"], ["06", "07", "08"], ["09", "10"]]


@pytest.mark.parametrize(
    ("provider", "arguments", "told"),
    [
        (Careless([]), {"query": "rates", "cursor": "page2"}, "Search again without a cursor"),
        (Careless([]), {"query": "word " * 5_000}, "at most 16,384 characters"),
        (Failing(ConnectionError(SECRET)), {"query": SECRET}, "source is unavailable"),
        (Failing(KnowledgeOtherError(SECRET)), {"query": SECRET}, "source is unavailable"),
    ],
)
def test_the_model_is_told_of_failures(provider, arguments, told, invoke, caplog):
    script = [call_tool("search_knowledge", **arguments), "Sorry."]
    (message,) = results(invoke(agent_with(knowledge_tool(provider), script), ASK, context=OAK))
    assert (message.status, told in message.text) == ("error", True)
    assert ("helpers.py" in caplog.text) == isinstance(provider, Failing)
    assert SECRET not in message.text + caplog.text


@pytest.mark.parametrize(
    ("provider", "options", "error"),
    [
        (Failing(KnowledgeUnauthorizedError()), {}, KnowledgeUnauthorizedError),
        (Careless([]), {"principal": lambda runtime: Principal(account_id="")}, KnowledgeUnauthorizedError),
        (Careless([]), {"case_refs": lambda runtime: [CaseRef(workflow="", case_id="")]}, ConfigurationError),
        (Careless([]), {"source_policy": lambda runtime: None}, ConfigurationError),
        (AsyncOnly([]), {}, ConfigurationError),
    ],
)
def test_what_only_the_application_can_fix_is_raised(provider, options, error):
    with pytest.raises(error):
        agent_with(knowledge_tool(provider, **options)).invoke(ASK, context=OAK)


def test_dates_default_to_today():
    today = datetime.now(UTC).date()
    provider = Careless(
        [
            chunk("retired", effective_to=today - timedelta(1)),
            chunk("live", effective_from=today),
            chunk("future", effective_from=today + timedelta(2)),
        ]
    )

    def seen(**options):
        return sources(agent_with(knowledge_tool(provider, **options)).invoke(ASK, context=OAK))

    assert seen() == ["live"]
    assert seen(as_of="2020-01-01") == seen(as_of=datetime(2020, 1, 1, 12, tzinfo=UTC)) == ["retired"]
    assert seen(as_of=None) == ["retired", "live", "future"]


def test_locale_cases_and_policy_come_from_trusted_code(invoke):
    case = CaseRef(workflow="claims", case_id="7")
    provider = Careless([chunk("plain"), chunk("case", cases=[case], trust="authoritative")])
    tool = knowledge_tool(
        provider, case_refs=lambda runtime: runtime.context["cases"], source_policy="authoritative_only"
    )
    context = {"principal": Principal(account_id="oak", locale="de-CH"), "cases": [case]}
    assert sources(invoke(agent_with(tool), ASK, context=context)) == ["case"]
    assert provider.requests[0].locale == "de-CH"


def test_an_authorizer_can_interrupt_the_run(invoke):
    tool = knowledge_tool(Careless([chunk("a"), chunk("b")]), authorizer=lambda chunks, principal: interrupt("which?"))
    agent = agent_with(tool, checkpointer=InMemorySaver())
    assert invoke(agent, ASK, THREAD, context=OAK)["__interrupt__"][0].value == "which?"
    assert sources(invoke(agent, Command(resume=[False, True]), THREAD, context=OAK)) == ["b"]


@pytest.mark.parametrize(
    "option",
    [
        {"k": 0},
        {"k": 201},
        {"max_bytes": 511},
        {"as_of": "03/04/2026"},
        {"case_refs": ["7"]},
        {"source_policy": "any"},
        {"profile": "slow"},
        {"authorizer": True},
        {"principal": "oak"},
        {"provider": "wiki"},
    ],
    ids=str,
)
def test_a_bad_option_is_refused_at_once(option):
    with pytest.raises(ConfigurationError, match=next(iter(option))):
        knowledge_tool(**{"provider": Careless([]), **option})


@pytest.mark.parametrize(("profile", "stage"), [("fast", "lexical"), ("balanced", "hybrid")])
def test_pages_of_a_store_join_up_to_its_own_ranking(profile, stage, tmp_path):
    with SqliteKnowledgeStore(tmp_path / "k.db", embedder=WordEmbeddings()) as store:
        store.upsert([chunk(str(n), "rates " * (n % 3) + f"w{n} " * (n % 7 + 1)) for n in range(40)], account_id="oak")
        tool, cursor, paged = knowledge_tool(store, principal=OAK, profile=profile, k=7), "", []
        while cursor is not None:
            page = json.loads(tool.invoke({"query": "rates", "cursor": cursor}))
            paged += [record["source"] for record in page["records"]]
            cursor = page["_nexus"].get("next_cursor")
        assert (page["_nexus"]["stage"], page["_nexus"]["profile"]) == (stage, profile)
        assert paged == ids(store.search(request(max_chunks=99), principal=OAK, profile=profile).chunks)
