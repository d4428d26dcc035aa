"""Accounts that the tool and the retriever search with the caller's own."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from langchain.agents import create_agent
from langchain_core.vectorstores import InMemoryVectorStore

from langchain_tidegate import KnowledgeRetriever, knowledge_tool
from langchain_tidegate.knowledge import VectorStoreProvider, check_citations
from langchain_tidegate.testing import ScriptedChatModel, call_tool
from tests.adapters.knowledge.helpers import WordEmbeddings, every_page, records, results, searched, sources_in
from tests.knowledge.helpers import CASES, OAK, Careless, chunk, may_see, random_caller, random_chunk, randoms, request
from tidegate import ConfigurationError, Principal
from tidegate.knowledge import KnowledgeUnauthorizedError, KnowledgeUnavailableError, SearchResult

BOSS = Principal(account_id="oak", user_id="u1", permissions=["hr"], clearance="restricted", locale="fr")


def shared(name, account_id="help", **fields):
    return chunk(name, account_id=account_id, **{"sensitivity": "public", **fields})


CHUNKS = [
    chunk("faq", permissions=["hr"]),
    shared("faq"),
    shared("internal", sensitivity="internal"),
    shared("tagged", permissions=["hr"]),
    shared("any-tagged", any_permissions=["hr"]),
    shared("case", cases=[CASES[0]]),
    shared("retired", effective_to="2020-01-01"),
    shared("other", account_id="elm"),
]


class ByAccount(Careless):
    """Knows nothing of shared accounts, and filters by account alone."""

    def retrieve(self, request, *, principal):
        self.requests.append((request, principal))
        return [each for each in self.chunks if each.account_id == request.account_id][: request.max_chunks]


@pytest.fixture(params=["store", "vectors", "by-account", "careless", "retriever"])
def provider(request, store):
    if request.param in ("by-account", "careless"):
        return (Careless if request.param == "careless" else ByAccount)(CHUNKS)
    target = VectorStoreProvider(InMemoryVectorStore(WordEmbeddings())) if request.param == "vectors" else store
    for each in CHUNKS:
        target.upsert([each], account_id=each.account_id)
    return KnowledgeRetriever(provider=store) if request.param == "retriever" else target


def test_only_open_chunks_are_shared_and_each_tells_its_account(provider, invoke):
    retriever = KnowledgeRetriever(provider=provider, principal=BOSS, case_refs=CASES, shared_accounts=["help", "oak"])
    documents = invoke(retriever, "rates", k=20, shared_accounts=["elm"])
    assert {each.id: each.metadata.get("account_id") for each in documents} == {"faq": None, "help/faq": "help"}
    assert len({each.metadata["citation_id"] for each in documents}) == 2


def test_an_agent_cites_both_and_its_model_cannot_add_an_account(provider, invoke):
    def cite(messages):
        return " ".join(f"[{record['id']}]" for record in records(messages[-1]))

    tool = knowledge_tool(provider, shared_accounts=lambda runtime: {"oak": ["help"]}[runtime.context.account_id])
    model = ScriptedChatModel(script=[call_tool(tool.name, query="rates", shared_accounts=["elm"]), cite])
    state = invoke(create_agent(model, [tool]), {"messages": ["?"]}, context=BOSS)
    (message,) = results(state)
    assert sorted(each.get("account_id", "") for each in message.artifact["citations"]) == ["", "help"]
    assert len(check_citations(state["messages"]).citations) == 2


def test_an_authorizer_judges_each_account_for_the_real_caller(provider):
    def only_shared(chunks, principal):
        return [principal == BOSS and each.account_id == "help" for each in chunks]

    retriever = KnowledgeRetriever(provider=provider, principal=BOSS, shared_accounts=["help"], authorizer=only_shared)
    assert [each.id for each in retriever.invoke("rates")] == ["help/faq"]


def test_a_store_ranks_the_accounts_as_one(store):
    store.upsert([chunk("weak", "rates and much else besides")], account_id="oak")
    store.upsert([shared(name, text="rates rates") for name in "ab"], account_id="help")
    assert every_page(knowledge_tool(store, principal=OAK, k=1, shared_accounts=["help"])) == ["a", "b", "weak"]


def test_another_provider_is_asked_as_a_visitor_and_merged_by_rank():
    own = [chunk(name, metadata={"year": 1}) for name in "abc"]
    provider = ByAccount(
        [*own, *(shared(name, metadata={"year": year}) for name, year in [("x", 2), ("y", 1), ("z", 1)])]
    )
    tool = knowledge_tool(provider, principal=BOSS, k=2, case_refs=CASES, where={"year": 1}, shared_accounts=["help"])
    assert every_page(tool) == ["a", "y", "b", "z", "c"]
    asked, visitor = provider.requests[-1]
    assert visitor == Principal(account_id="help", clearance="public", locale="fr")
    assert (asked.account_id, asked.case_refs, asked.where) == ("help", (), {"year": 1})


def test_a_search_method_without_the_parameter_is_asked_for_each_account(invoke):
    class Searching(ByAccount):
        def search(self, request, *, principal, profile):
            nexus = SearchResult().nexus.model_copy(update={"semantic_unavailable": request.account_id == "help"})
            return SearchResult(chunks=self.retrieve(request, principal=principal), nexus=nexus)

    reply = json.loads(invoke(knowledge_tool(Searching(CHUNKS), principal=BOSS, shared_accounts=["help"]), "rates"))
    assert (len(reply["records"]), reply["_nexus"]["semantic_unavailable"]) == (2, True)


def test_a_failure_in_a_shared_account_fails_the_search():
    class OwnOnly(ByAccount):
        def retrieve(self, request, *, principal):
            return {"oak": CHUNKS[:1]}[request.account_id]

    with pytest.raises(KnowledgeUnavailableError):
        KnowledgeRetriever(provider=OwnOnly([]), principal=BOSS, shared_accounts=["help"]).invoke("rates")


@given(randoms)
def test_pages_hold_each_visible_chunk_once(rng):
    chunks = [random_chunk(rng, str(n), ["oak", "help", "help", "news", "elm"]) for n in range(40)]
    asked, principal = random_caller(rng)
    settings = {"as_of": asked.as_of, "case_refs": asked.case_refs, "source_policy": asked.source_policy}
    provider = rng.choice([Careless, ByAccount])(chunks)
    tool = knowledge_tool(
        provider, principal=principal, k=rng.randint(1, 5), shared_accounts=["help", "news"], **settings
    )
    visit = asked.model_copy(update={"case_refs": ()})
    callers = [
        (asked, principal),
        *((visit, Principal(account_id=name, clearance="public")) for name in ("help", "news")),
    ]
    expected = [each.chunk_id for each in chunks if any(may_see(each, *caller) for caller in callers)]
    assert sorted(every_page(tool), key=int) == expected


names = st.lists(st.sampled_from(["a", "b", "oak", "/", "%2F"]), min_size=1, max_size=4).map("".join)


@given(st.sets(names, max_size=3), st.sets(names, min_size=1, max_size=4))
def test_document_ids_cannot_collide(accounts, chunk_ids):
    chunk_ids |= {f"{account}/{name}" for account in accounts for name in chunk_ids}
    chunk_ids |= {f"oak/{name}" for name in chunk_ids}
    chunks = [shared(name, account) for account in {"oak", *accounts} for name in chunk_ids]
    retriever = KnowledgeRetriever(provider=ByAccount(chunks), principal=OAK, k=200, shared_accounts=accounts)
    assert len({each.id for each in retriever.invoke("rates")}) == len(chunks)


def test_as_a_provider_the_retriever_shares_only_what_it_was_set_to():
    retriever = KnowledgeRetriever(provider=ByAccount(CHUNKS), principal=BOSS, shared_accounts=["help"])
    assert [each.account_id for each in retriever.retrieve(request())] == ["oak", "help"]
    with pytest.raises(KnowledgeUnauthorizedError):
        retriever.retrieve(request(account_id="help"))


@pytest.mark.parametrize(
    ("inner", "outer", "expected"),
    [
        ({"shared_accounts": ["help"]}, {}, ["faq", "help/faq"]),
        ({}, {"shared_accounts": ["help"]}, ["faq", "help/faq"]),
        (
            {"shared_accounts": lambda runtime: ["help", "elm"]},
            {"shared_accounts": ["elm"]},
            ["elm/other", "faq"],
        ),
        ({"shared_accounts": ["help"]}, {"shared_accounts": ["elm"]}, ["faq"]),
        ({"shared_accounts": ["help"]}, {"shared_accounts": []}, ["faq"]),
        ({"shared_accounts": []}, {"shared_accounts": ["help"]}, ["faq"]),
    ],
)
def test_accounts_may_be_named_on_a_retriever_or_on_what_asks_it(provider, invoke, inner, outer, expected):
    callers = set()

    def note(chunks, principal):
        callers.add(principal)
        return [True] * len(chunks)

    retriever = KnowledgeRetriever(provider=provider, principal=BOSS, authorizer=note, **inner)
    documents = invoke(KnowledgeRetriever(provider=retriever, principal=BOSS, **outer), "rates")
    reply = json.loads(invoke(knowledge_tool(retriever, principal=BOSS, **outer), "rates"))
    assert sorted(each.id for each in documents) == expected
    assert [record["id"] for record in reply["records"]] == [each.metadata["citation_id"] for each in documents]
    assert callers == {BOSS}


def test_shared_accounts_do_not_bypass_a_retrievers_own_method():
    class OnlyShared(KnowledgeRetriever):
        def retrieve(self, request, *, principal=None):
            return [each for each in super().retrieve(request, principal=principal) if each.account_id == "help"]

    tool = knowledge_tool(OnlyShared(provider=ByAccount(CHUNKS)), principal=BOSS, shared_accounts=["help"])
    assert [each["account_id"] for each in searched(tool).artifact["citations"]] == ["help"]


def test_a_cursor_belongs_to_its_accounts():
    accounts = ["help"]
    tool = knowledge_tool(ByAccount(CHUNKS), principal=BOSS, k=1, shared_accounts=lambda runtime: accounts)
    cursor = json.loads(searched(tool).text)["_nexus"]["next_cursor"]
    assert sources_in(searched(tool, cursor=cursor)) == ["faq"]
    accounts.append("elm")
    assert "does not belong" in searched(tool, cursor=cursor).text


@pytest.mark.parametrize(
    "bad", ["help", None, [""], [7], {"help": True}, list(map(str, range(33)))], ids=lambda bad: str(bad)[:12]
)
def test_bad_accounts_are_refused(bad):
    with pytest.raises(ConfigurationError, match="shared_accounts"):
        knowledge_tool(Careless([]), shared_accounts=bad)
    with pytest.raises(ConfigurationError, match="shared_accounts"):
        searched(knowledge_tool(Careless([]), principal=OAK, shared_accounts=lambda runtime: bad))
