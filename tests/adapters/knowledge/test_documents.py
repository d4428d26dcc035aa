"""Document compressors as rerankers."""

import json
from collections.abc import Callable

import pytest
from hypothesis import given
from langchain.agents import create_agent
from langchain_classic.retrievers.document_compressors import (
    CrossEncoderReranker,
    DocumentCompressorPipeline,
    EmbeddingsFilter,
    LLMChainExtractor,
)
from langchain_classic.retrievers.document_compressors.cross_encoder import BaseCrossEncoder
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.documents import BaseDocumentCompressor, Document
from langchain_core.language_models import FakeListLLM
from langchain_text_splitters import CharacterTextSplitter

from langchain_tidegate import KnowledgeRetriever, knowledge_tool
from langchain_tidegate.testing import ScriptedChatModel, call_tool
from tests.adapters.knowledge.helpers import WordEmbeddings, every_page, records, results, searched, sources_in
from tests.knowledge.helpers import OAK, SECRET, Careless, chunk, randoms
from tidegate import ConfigurationError
from tidegate.knowledge import KnowledgeUnavailableError

TEXTS = {"a": "rates rose. Tents are dear. Ask us", "b": "rates fell. Stoves are cheap", "c": "rates held"}
CHUNKS = [chunk(name, text) for name, text in TEXTS.items()]


class Compressor(BaseDocumentCompressor):
    change: Callable

    def compress_documents(self, documents, query, callbacks=None):
        return self.change(documents)


def reranked(change, chunks=CHUNKS, **settings):
    reranker = change if isinstance(change, BaseDocumentCompressor) else Compressor(change=change)
    return KnowledgeRetriever(provider=Careless(chunks), principal=OAK, reranker=reranker, **settings)


def texts(documents):
    return [(each.id, each.page_content) for each in documents]


def backwards(documents):
    return documents[::-1]


def test_it_chooses_from_a_wider_pool_of_chunks_that_the_caller_may_see(invoke):
    seen = []
    hidden = [chunk("tagged", permissions=["hr"]), chunk("denied", metadata={"on": 1}), chunk("filtered")]
    retriever = reranked(
        lambda documents: seen.append([each.id for each in documents]) or documents[::-1],
        [*hidden, *(chunk(str(n), metadata={"on": 1}) for n in range(100))],
        k=2,
        where={"on": 1},
        authorizer=lambda chunks, _: [each.chunk_id != "denied" for each in chunks],
    )
    assert [each.id for each in invoke(retriever, "rates")] == ["49", "48"]
    assert invoke(retriever, "rates", k=20)[0].id == "79"
    assert seen == [[str(n) for n in range(size)] for size in (50, 80)]


@pytest.mark.parametrize("kept", [("id", "metadata"), ("metadata",), ("id",), ()], ids=str)
def test_copies_are_traced_back_whatever_they_keep(kept):
    def copies(documents):
        return [
            Document(each.page_content[6:], **{name: getattr(each, name) for name in kept}) for each in documents[::-1]
        ]

    found, plain = reranked(copies).invoke("rates"), reranked(backwards).invoke("rates")
    assert texts(found) == [(name, TEXTS[name][6:]) for name in "cba"]
    assert [each.metadata for each in found] == [each.metadata for each in plain]


def test_twins_in_two_accounts_stay_apart():
    twins = [chunk("a", account_id=account, sensitivity="public") for account in ("oak", "help")]
    for change, expected in (
        (backwards, ["help/a", "a"]),
        (lambda documents: [Document(each.page_content) for each in documents], ["a", "help/a"]),
    ):
        assert [each.id for each in reranked(change, twins, shared_accounts=["help"]).invoke("rates")] == expected


def test_it_cannot_add_a_chunk_rewrite_one_or_forge_provenance(caplog):
    def forge(documents):
        a, b, c = documents
        a.metadata.update(trust="authoritative", source="Law")
        a.metadata["citation"]["uri"] = "https://example.com"
        b.page_content, c.page_content = f"rates fell {SECRET}", TEXTS["a"]
        return [Document(SECRET, id="new"), Document(SECRET, metadata={"citation_id": []}), a, a, b, c]

    assert reranked(forge).invoke("rates") == reranked(list).invoke("rates")
    assert "Left out 2" in caplog.text
    assert "rewrote 2" in caplog.text
    assert SECRET not in caplog.text


@pytest.mark.parametrize(
    ("pieces", "expected"),
    [
        (["rates rose.\nAsk us"], "rates rose.\nAsk us"),
        (["rates ro..."], "rates ro..."),
        (["Ask us", "rates rose", "Ask us"], "rates rose … Ask us"),
        (["rates rose. Tents are", "Tents are dear. Ask us"], TEXTS["a"]),
        (["Ask us rates"], TEXTS["a"]),
    ],
)
def test_what_counts_as_shortening(pieces, expected):
    reranker = Compressor(change=lambda documents: [Document(text, metadata=documents[0].metadata) for text in pieces])
    message = searched(knowledge_tool(Careless(CHUNKS), principal=OAK, reranker=reranker))
    assert [record["content"] for record in records(message)] == [expected]
    assert json.loads(message.text)["_nexus"]["truncated"] == (expected != TEXTS["a"])


@pytest.mark.parametrize(
    ("whole", "returned", "is_excerpt"),
    [
        ("The fee is 150 euros.", "The fee is 5 euros.", False),
        ("It takes 2.5 days.", "It takes 5 days.", False),
        ("Tickets are nonrefundable.", "Tickets are refundable.", False),
        ("Tickets, as a rule, are nonrefundable.", "Tickets are ... nonrefundable.", True),
        ("退款需要五天。请联系客服。费用为150元。", "退款需要五天。费用为150元。", True),
        ("退款需要五天。请联系客服。费用为150元。", "费用为5元。", False),
    ],
    ids=["digit", "decimal", "prefix", "words", "unspaced", "unspaced digit"],
)
def test_part_of_a_word_or_a_number_is_no_excerpt(whole, returned, is_excerpt):
    retriever = reranked(lambda documents: [Document(returned, id=documents[0].id)], [chunk("a", whole)])
    assert texts(retriever.invoke("x")) == [("a", returned if is_excerpt else whole)]


def test_a_chunk_with_nothing_left_is_dropped_and_an_empty_pool_is_not_sent():
    assert reranked(lambda documents: [Document(" ", metadata=each.metadata) for each in documents]).invoke("x") == []
    assert reranked(lambda documents: 1 / 0, []).invoke("rates") == []


@given(randoms)
def test_pages_join_up(rng):
    chunks = [chunk(str(n), "word " * rng.randint(1, 60)) for n in range(rng.randint(0, 70))]
    order = rng.sample(range(70), rng.randint(0, 70))
    reranker = Compressor(change=lambda documents: [documents[n] for n in order if n < len(documents)])
    options = {"principal": OAK, "k": rng.randint(3, 12), "max_bytes": rng.choice([1_500, 12_000])}
    direct = knowledge_tool(Careless(chunks), reranker=reranker, **options)
    through_retriever = knowledge_tool(reranked(reranker, chunks), **options)
    assert every_page(rng.choice([direct, through_retriever])) == [str(n) for n in order if n < min(len(chunks), 50)]


def broken(documents):
    raise RuntimeError(SECRET)


def emptied(documents):
    documents[0].page_content = None
    return documents


@pytest.mark.parametrize("change", [broken, emptied, lambda _: None, lambda _: [SECRET], lambda found: found[0]])
def test_a_failure_fails_the_search(change, invoke, caplog):
    with pytest.raises(KnowledgeUnavailableError, match="compress_documents") as caught:
        invoke(reranked(change), "rates")
    assert caught.value.source_id == "reranker"
    told = invoke(knowledge_tool(Careless(CHUNKS), principal=OAK, reranker=Compressor(change=change)), "rates")
    assert "unavailable" in told
    assert SECRET not in told + caplog.text + str(caught.value)


def test_what_is_no_compressor_is_refused():
    with pytest.raises(ConfigurationError, match="BaseDocumentCompressor"):
        knowledge_tool(Careless([]), reranker=backwards)
    with pytest.raises(ValueError, match="DocumentCompressorPipeline"):
        KnowledgeRetriever(provider=Careless([]), reranker=CharacterTextSplitter())


def test_it_gets_the_query_and_callbacks_under_its_callers_run(invoke):
    calls = []

    class Spy(Compressor):
        def compress_documents(self, documents, query, callbacks=None):
            calls.append((query, callbacks.parent_run_id))
            return documents

    class Runs(BaseCallbackHandler):
        def on_tool_start(self, *arguments, run_id, **details):
            calls.append(("rates", run_id))

        on_retriever_start = on_tool_start

    tool = knowledge_tool(Careless(CHUNKS), principal=OAK, reranker=Spy(change=list))
    for runnable in (tool, reranked(Spy(change=list))):
        invoke(runnable, "rates", {"callbacks": [Runs()]})
        assert calls.pop() == calls.pop()


async def test_an_async_call_uses_the_async_method():
    class Remote(Compressor):
        async def acompress_documents(self, documents, query, callbacks=None):
            return documents[-1:]

    assert texts(await reranked(Remote(change=broken)).ainvoke("rates")) == [("c", "rates held")]


def test_a_cross_encoder_in_an_agent(store, invoke):
    class Longest(BaseCrossEncoder):
        def score(self, text_pairs):
            return [len(text) for _, text in text_pairs]

    store.upsert(CHUNKS, account_id="oak")
    tool = knowledge_tool(store, reranker=CrossEncoderReranker(model=Longest(), top_n=2))
    model = ScriptedChatModel(script=[call_tool(tool.name, query="rates"), "Done."])
    (message,) = results(invoke(create_agent(model, [tool]), {"messages": ["?"]}, context=OAK))
    assert sources_in(message) == ["a", "b"]


def test_an_extractor(invoke):
    model = FakeListLLM(responses=["Tents are dear.", "NO_OUTPUT", "The rates did not move."])
    found = invoke(reranked(LLMChainExtractor.from_llm(model)), "tents")
    assert texts(found) == [("a", "Tents are dear."), ("c", "rates held")]


def test_a_pipeline_that_splits_and_filters_by_embedding(invoke):
    splitter = CharacterTextSplitter(separator=". ", chunk_size=16, chunk_overlap=0)
    nearest = EmbeddingsFilter(embeddings=WordEmbeddings(), k=2)
    found = invoke(reranked(DocumentCompressorPipeline(transformers=[splitter, nearest])), "Stoves are cheap")
    assert texts(found) == [("b", "Stoves are cheap"), ("a", "Tents are dear")]
