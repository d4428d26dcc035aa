import csv
from datetime import date

import pytest
from langchain_core.document_loaders import BaseLoader
from langchain_core.documents import Document
from langchain_core.vectorstores import InMemoryVectorStore
from langchain_text_splitters import MarkdownHeaderTextSplitter, RecursiveCharacterTextSplitter

from langchain_tidegate import VectorStoreProvider
from langchain_tidegate.knowledge import aindex_documents, index_documents
from tests.adapters.knowledge.helpers import WordEmbeddings
from tests.knowledge.helpers import SECRET, request
from tidegate import ConfigurationError, Principal
from tidegate.knowledge import Citation, KnowledgeMalformedError

OPEN = {"permissions": [], "sensitivity": "internal"}
ADMIN = Principal(account_id="oak", permissions=["hr", "finance"], clearance="restricted")


@pytest.fixture(params=["knowledge store", "vector store"])
def target(request, store):
    return store if request.param == "knowledge store" else VectorStoreProvider(InMemoryVectorStore(WordEmbeddings()))


def held(target):
    return sorted(target.retrieve(request(max_chunks=999), principal=ADMIN), key=lambda each: each.text)


def document(text="rates", **metadata):
    return Document(text, metadata={"source": "tariff.md", **OPEN, **metadata})


class CsvLoader(BaseLoader):
    def __init__(self, path, delimiter):
        self.path, self.delimiter = path, delimiter

    def lazy_load(self):
        with self.path.open(newline="", encoding="utf-8") as file:
            for row in csv.DictReader(file, delimiter=self.delimiter):
                yield Document(row.pop("text") or "", metadata=row)


@pytest.mark.parametrize(
    ("sheet", "delimiter"),
    [
        (
            "source_id,text,permissions,sensitivity,effective_from\n"
            'pay,rates of pay,"hr, finance",confidential,2026-03-14\nfaq,rates explained,[],internal,\n',
            ",",
        ),
        (
            "\ufeffSource ID;text; Permissions ;SENSITIVITY;Effective from;\r\n"
            'pay ;rates of pay;"hr; finance";Confidential\xa0;14.03.2026 00:00;\r\n;;;;;\r\n'
            "faq;rates explained;[];Internal;N/A;;\r\n",
            ";",
        ),
    ],
    ids=["clean", "as a spreadsheet saves it"],
)
async def test_a_sheet_of_documents(sheet, delimiter, target, tmp_path):
    (tmp_path / "sheet.csv").write_bytes(sheet.encode())
    loader = CsvLoader(tmp_path / "sheet.csv", delimiter)
    assert index_documents(loader.lazy_load(), target, account_id="oak") == 2
    assert await aindex_documents(loader.alazy_load(), target, account_id="oak") == 2
    assert [(each.source_id, each.permissions, each.sensitivity, each.effective_from) for each in held(target)] == [
        ("faq", frozenset(), "internal", None),
        ("pay", {"hr", "finance"}, "confidential", date(2026, 3, 14)),
    ]


@pytest.mark.parametrize(
    ("line", "field"),
    [
        ("permissions: hr", "permissions"),
        ("\ufeffSensitivity: Restricted", "sensitivity"),
        ("Effective to: 2020-01-01", "effective_to"),
    ],
)
def test_a_restricting_column_that_the_loader_left_in_the_text_is_refused_despite_defaults(store, line, field):
    def index(**metadata):
        row = Document(f"{line}\ntext: rates\ncases: 14", metadata={"source": "sheet.csv", **metadata})
        return index_documents([row], store, account_id="oak", defaults=OPEN)

    with pytest.raises(KnowledgeMalformedError, match=f"row 0.*{field} is in the text.*metadata_columns"):
        index(row=0)
    assert held(store) == []
    assert index(row=0, **{field: ""}) == index() == 1


def test_an_empty_row_is_skipped_and_nothing_but_blanks_is_refused(store):
    empty_row = Document("title: \ntext: None", metadata={"source": "sheet.csv", "row": 1, "permissions": ""})
    full_row = Document("title: \ntext: rates", metadata={"source": "sheet.csv", "row": 2, "permissions": ""})
    assert index_documents([empty_row, full_row], store, account_id="oak", defaults=OPEN) == 1
    assert index_documents([], store, account_id="oak") == 0
    with pytest.raises(KnowledgeMalformedError, match="Every document is blank"):
        index_documents([empty_row, document(" \n")], store, account_id="oak")


def test_the_pieces_of_a_split_document_all_stay(target):
    whole = document(" ".join(f"rates {n:03}" for n in range(40)), chunk_id="tariff", permissions="hr")
    pieces = RecursiveCharacterTextSplitter(chunk_size=100, chunk_overlap=0, add_start_index=True).split_documents(
        [whole]
    )
    sections = MarkdownHeaderTextSplitter([("#", "locator")]).split_text("# Day\nrates by day\n# Night\nrates by night")
    index_documents([*pieces, *sections], target, account_id="oak", defaults={**OPEN, "source_id": "hours.md"})
    assert [(each.chunk_id, each.permissions) for each in held(target)[:4]] == [
        (name, {"hr"}) for name in ("tariff", "tariff#2", "tariff#3", "tariff#4")
    ]
    assert [(each.source_id, each.citation.locator) for each in held(target)[4:]] == [
        ("hours.md", "Day"),
        ("hours.md", "Night"),
    ]


def test_citations_come_from_our_keys_or_a_loaders(target):
    url = "https://example.com/t.pdf"
    given = Citation(source_id="c", label="Given")
    documents = [
        document("rates 1", source=url, title="Tariff", page=2, page_label="iii", version=2.0),
        document("rates 2", label="Ours", title="Theirs", uri="u", locator="§2", source_id="b"),
        document("rates 3", citation=given),
    ]
    index_documents(documents, target, account_id="oak")
    assert [each.citation for each in held(target)] == [
        Citation(source_id=url, label="Tariff", uri=url, locator="page iii", version="2"),
        Citation(source_id="b", label="Ours", uri="u", locator="§2"),
        given,
    ]


@pytest.mark.parametrize(
    ("metadata", "cause"),
    [
        ({"effective_from": "03/04/2026"}, "effective_from is ambiguous"),
        ({"permissions": ""}, "permissions is missing or empty"),
        ({"permissions": None}, "permissions is missing or empty"),
        ({"sensitivity": float("nan")}, "sensitivity is missing or empty"),
        ({"sensitivity": SECRET}, "sensitivity is not one of"),
        ({"Permissions": "hr"}, "permissions is given twice"),
        ({"efective_to": "2020-01-01"}, "effective_to is missing, and 'efective_to' looks like it"),
        ({"effective_from": "2026-01-02", "effective_to": "2026-01-01"}, "effective_to is refused"),
        ({"account_id": "elm"}, "account_id is not the account being indexed"),
        ({"chunk_id": "first", "permissions": "hr"}, "chunk_id is also that of an earlier document"),
        ({"text": SECRET * 10_000}, "text is refused.*split the document"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_refusal_names_the_document_and_field_and_writes_nothing(metadata, cause, target):
    documents = [document(chunk_id="first"), document(**{"text": SECRET, **metadata})]
    with pytest.raises(KnowledgeMalformedError, match=rf"Document 2 \(source 'tariff.md'.*\): {cause}") as caught:
        index_documents(documents, target, account_id="oak")
    assert SECRET not in str(caught.value)
    assert caught.value.__context__ is None
    assert held(target) == []


def test_a_default_does_not_cover_for_a_misspelled_key(target):
    typo = Document("rates", metadata={"source": "pay.md", "permision": "hr"})
    with pytest.raises(KnowledgeMalformedError, match="'permision' looks like it"):
        index_documents([typo], target, account_id="oak", defaults=OPEN)


def test_a_refusal_lists_ten_faults_and_stops_reading(store):
    faulty = (document(sensitivity="") for _ in range(1_000))
    with pytest.raises(KnowledgeMalformedError) as caught:
        index_documents(faulty, store, account_id="oak")
    assert (str(caught.value).count("Document "), len(list(faulty))) == (10, 990)


@pytest.mark.parametrize("others", [[], [document("rates too", source="more.md")]], ids=["alone", "among others"])
def test_a_source_indexed_again_keeps_nothing_under_its_old_permissions(others, target):
    old = [document("rates 1"), document("rates 2"), document("rates 3", locator="§3"), document(source="other.md")]
    index_documents(old, target, account_id="oak")
    index_documents([document("rates new", permissions="hr"), *others], target, account_id="oak")
    assert [(each.text, each.permissions) for each in held(target) if each.source_id != "more.md"] == [
        ("rates", set()),
        ("rates new", {"hr"}),
    ]


@pytest.mark.parametrize(
    "addition",
    [
        {"documents": [document("rates new", chunk_id="new")]},
        {"documents": [document("rates new").model_copy(update={"id": "new"})]},
        {"documents": [document("rates new", version="2")]},
        {"documents": [document("rates new")], "defaults": {"version": "2"}},
        {"documents": [document("rates new", effective_from="2026-01-01")]},
        {"documents": [document("rates new", locator="§2")], "replace": False},
    ],
    ids=["chunk_id", "id", "version", "default version", "date", "replace=False"],
)
def test_an_addition_leaves_the_rest_of_its_source_unless_told_to_replace(addition, target):
    index_documents([document("rates old"), document(source="other.md")], target, account_id="oak")
    index_documents(store=target, account_id="oak", **addition)
    assert [each.text for each in held(target)] == ["rates", "rates new", "rates old"]
    index_documents(store=target, account_id="oak", **addition | {"replace": True})
    assert [each.text for each in held(target)] == ["rates", "rates new"]


def test_every_vector_store_drops_what_its_sources_no_longer_have(vector_store):
    for count in (2, 1):
        documents = [document(f"rates {name}{n}", source=name) for name in "ab" for n in range(count)]
        index_documents(documents, vector_store, account_id="oak")
    assert [each.text for each in held(VectorStoreProvider(vector_store))] == ["rates a0", "rates b0"]


def test_a_store_that_cannot_delete_is_written_to_with_a_warning(caplog):
    provider = VectorStoreProvider(InMemoryVectorStore(WordEmbeddings()), dialect="none")
    with pytest.raises(ConfigurationError, match="no named dialect"):
        index_documents([document()], provider, account_id="oak", replace=True)
    assert held(provider) == []
    index_documents([document()], provider, account_id="oak")
    assert len(held(provider)) == 1
    assert "keeps its last chunks" in caplog.text


def test_workers_that_index_the_same_files_at_once_spare_each_others_chunks():
    documents = [document("rates 1"), document("rates 2")]

    class Contended(InMemoryVectorStore):
        def add_documents(self, batch, **kwargs):
            super().add_documents(batch, **kwargs)
            other = InMemoryVectorStore(self.embedding)
            other.store = self.store
            index_documents(documents, other, account_id="oak")

    provider = VectorStoreProvider(Contended(WordEmbeddings()))
    index_documents(documents, provider, account_id="oak")
    assert len(held(provider)) == 2


def test_progress(capsys):
    vector_store, reports = InMemoryVectorStore(WordEmbeddings()), []
    documents = [document(f"rates {n}") for n in range(600)]
    index_documents(
        documents, vector_store, account_id="oak", progress=lambda *at: reports.append((*at, len(vector_store.store)))
    )
    assert reports == [(done, 600, done) for done in (0, 256, 512, 600)]
    index_documents(documents, vector_store, account_id="oak", progress=True)
    printed = capsys.readouterr()
    assert (printed.out, "600/600" in printed.err) == ("", True)


def test_the_language_reaches_the_store(store):
    index_documents([document("Die Häuser")], store, account_id="oak", language="de")
    assert [each.text for each in store.retrieve(request("Haus"), principal=ADMIN)] == ["Die Häuser"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"documents": ["rates"]}, "found a str"),
        ({"documents": CsvLoader(None, ",")}, "found a CsvLoader"),
        ({"store": "knowledge.db"}, "neither a knowledge store"),
        ({"account_id": " "}, "account_id"),
        ({"replace": "no"}, "replace="),
        ({"progress": "bar"}, "progress="),
        ({"defaults": {"permision": []}}, "keys among permissions"),
        ({"defaults": {"sensitivity": "secret"}}, "In defaults=, sensitivity"),
    ],
)
def test_bad_arguments(arguments, cause, store):
    with pytest.raises(ConfigurationError, match=cause):
        index_documents(**{"documents": [document()], "store": store, "account_id": "oak", **arguments})
