import json

import pytest
from langchain.agents import create_agent
from langchain_core.runnables import ConfigurableField, RunnableLambda
from langchain_core.tools import create_retriever_tool
from langchain_tests.integration_tests import RetrieversIntegrationTests
from pydantic import ValidationError

from langchain_tidegate import KnowledgeRetriever, knowledge_tool
from langchain_tidegate.testing import ScriptedChatModel, call_tool
from tests.adapters.knowledge.helpers import Counts, results
from tests.knowledge.helpers import OAK, Careless, chunk, ids, request
from tidegate import ConfigurationError, Principal
from tidegate.knowledge import CaseRef, Citation, KnowledgeProvider, KnowledgeUnauthorizedError
from tidegate.knowledge.testing import acheck_conformance, check_conformance, conformance_chunks

CASE = CaseRef(workflow="claims", case_id="7")
MIXED = [
    chunk("elm", account_id="elm"),
    chunk("tagged", permissions=["hr"]),
    chunk("retired", effective_to="2020-12-31"),
    chunk("case", cases=[CASE]),
    chunk("open"),
]


class TestStandardSuite(RetrieversIntegrationTests):
    retriever_constructor = KnowledgeRetriever
    retriever_query_example = "rates"

    @pytest.fixture(autouse=True)
    def _loaded(self, store):
        store.upsert([chunk(name) for name in "abcde"], account_id="oak")
        self.store = store

    @property
    def retriever_constructor_params(self):
        return {"provider": self.store, "principal": OAK}


def test_documents_carry_citation_and_provenance_and_no_access_metadata(invoke):
    provider = Careless([chunk("a", label="Tariff", locator="§2", source_version="7", effective_from="2020-01-01")])
    (document,) = invoke(KnowledgeRetriever(provider=provider, principal=OAK), "rates")
    (record,) = json.loads(knowledge_tool(provider, principal=OAK).invoke("rates"))["records"]
    assert (document.id, document.page_content) == ("a", "rates a")
    assert document.metadata == {
        "citation_id": record["id"],
        "citation": {"source_id": "a", "label": "Tariff", "locator": "§2"},
        "source": "Tariff",
        "chunk_id": "a",
        "source_id": "a",
        "source_version": "7",
        "effective_from": "2020-01-01",
        "trust": "retrieved",
    }


def test_no_call_argument_widens_access(invoke, caplog):
    retriever = KnowledgeRetriever(provider=Careless(MIXED), principal=OAK)
    wider = {"principal": Principal(account_id="elm"), "account_id": "elm", "as_of": None, "case_refs": [CASE]}
    found = invoke(retriever, "rates", {"configurable": wider, "metadata": wider}, k=50, filter={}, **wider)
    assert [document.id for document in found] == ["open"]
    assert "ignored account_id, as_of, case_refs, filter, principal" in caplog.text


def test_a_config_sets_only_the_fields_that_were_opened_to_it(invoke):
    retriever = KnowledgeRetriever(provider=Careless(MIXED), principal=OAK, k=1)
    wider = {"k": 9, "principal": Principal(account_id="elm"), "as_of": None, "case_refs": [CASE]}
    configured = retriever.configurable_fields(k=ConfigurableField(id="k")).with_config(configurable=wider)
    assert [document.id for document in invoke(configured, "rates")] == ["open"]


def test_inside_an_agent_the_caller_comes_from_the_context(invoke):
    tool = create_retriever_tool(KnowledgeRetriever(provider=Careless(MIXED)), "docs", "Search.")
    model = ScriptedChatModel(script=[call_tool("docs", query="rates"), "Done."])
    counts = Counts()
    state = invoke(create_agent(model, [tool]), {"messages": ["?"]}, {"callbacks": [counts]}, context=OAK)
    assert results(state)[0].text == "rates open"
    assert counts.totals == {"chunks_returned": 1, "chunks_withheld": 4}


def test_outside_a_graph_it_needs_a_principal(invoke):
    retriever = KnowledgeRetriever(provider=Careless(MIXED))
    for runnable in (retriever, RunnableLambda(str.strip) | retriever):
        with pytest.raises(KnowledgeUnauthorizedError, match="give KnowledgeRetriever a principal="):
            invoke(runnable, "rates")


@pytest.mark.parametrize("own", [OAK, lambda runtime: OAK], ids=["fixed", "function"])
async def test_with_a_principal_of_its_own_any_other_is_unauthorized(own):
    retriever = KnowledgeRetriever(provider=Careless(MIXED), principal=own)
    assert ids(retriever.retrieve(request())) == ids(await retriever.aretrieve(request(), principal=OAK)) == ["open"]
    with pytest.raises(KnowledgeUnauthorizedError):
        retriever.retrieve(request(), principal=Principal(account_id="oak", permissions=["hr"]))
    with pytest.raises(KnowledgeUnauthorizedError):
        await retriever.aretrieve(request(account_id="elm"))


def test_a_request_cannot_go_beyond_what_the_retriever_was_set_to():
    def seen(**settings):
        retriever = KnowledgeRetriever(provider=Careless(MIXED), **settings)
        return ids(retriever.retrieve(request(as_of="2020-01-01", case_refs=[CASE]), principal=OAK))

    assert seen() == ["retired", "case", "open"]
    assert seen(as_of="today") == ["case", "open"]
    assert seen(case_refs=[]) == ["retired", "open"]
    assert seen(source_policy="authoritative_only") == []


async def test_it_makes_even_a_careless_provider_conform():
    class Ranked(Careless):
        def retrieve(self, request, *, principal):
            return sorted(self.chunks, key=lambda each: -each.text.count(request.query))[: request.max_chunks]

    provider = Ranked(each for chunks in conformance_chunks().values() for each in chunks)
    retriever = KnowledgeRetriever(provider=provider, as_of=None)
    assert isinstance(retriever, KnowledgeProvider)
    check_conformance(retriever)
    await acheck_conformance(retriever)


def test_bad_settings_are_refused():
    for setting in ({"principle": OAK}, {"principal": {"account_id": "oak"}}, {"k": 0}, {"as_of": "soon"}):
        with pytest.raises(ValidationError, match=next(iter(setting))):
            KnowledgeRetriever(provider=Careless([]), **setting)
    with pytest.raises(ConfigurationError, match="k must be"):
        KnowledgeRetriever(provider=Careless([]), principal=OAK).invoke("rates", k=-1)
    with pytest.raises(ConfigurationError, match="must be a KnowledgeRequest"):
        KnowledgeRetriever(provider=Careless([]), principal=OAK).retrieve("rates")


def test_the_parts_of_a_chunk_are_checked_too(caplog):
    class Annotated(Citation):
        readers: str

    plain = chunk("a")
    chunks = [
        plain.model_copy(update={"citation": Citation.model_construct(source_id="a")}),
        plain.model_copy(update={"cases": (CaseRef.model_construct(workflow="claims"),)}),
        plain.model_copy(update={"citation": Annotated(source_id="a", label="a", readers="hr")}),
    ]
    assert KnowledgeRetriever(provider=Careless(chunks), principal=OAK).retrieve(request()) == [plain]
    assert "citation is unreadable" in caplog.text
    assert "cases is unreadable" in caplog.text
