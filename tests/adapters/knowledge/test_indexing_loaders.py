"""What sync_documents and index_documents make of the documents that real loaders and splitters give."""

import hashlib
import json
from datetime import date
from decimal import Decimal

import numpy as np
import pytest
from langchain_community.document_loaders import CSVLoader, ObsidianLoader, TextLoader
from langchain_core.documents import Document
from langchain_text_splitters import MarkdownHeaderTextSplitter, RecursiveCharacterTextSplitter

from langchain_tidegate.knowledge import index_documents, sync_documents
from tests.knowledge.helpers import OAK, SECRET, request
from tidegate import Principal
from tidegate.knowledge import KnowledgeMalformedError, SyncResult

OPTIONS = {"account_id": "oak", "defaults": {"permissions": [], "sensitivity": "internal"}}
HR = Principal(account_id="oak", permissions=["hr"], clearance="restricted")


@pytest.fixture(params=[sync_documents, index_documents], ids=lambda function: function.__name__)
def write(request, store):
    return lambda documents, **options: request.param(documents, store, **OPTIONS | options)


def held(store, principal=HR, **fields):
    return sorted(store.retrieve(request(max_chunks=999, **fields), principal=principal), key=lambda each: each.text)


def page(text="rates", **metadata):
    return [Document(text, metadata={"source": "a.md", **metadata})]


def saved(folder, name, text):
    path = folder / name
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(text.encode())
    return path


# Front matter

FENCED = {
    "yaml": "---\ntitle: Pay\npermissions: hr\n---\n",
    "windows": "\ufeff---\r\nPermissions: hr\r\n---\r\n",
    "misread mark": "ï»¿---\npermissions: hr\n---\n",
    "block list": "\n--- \n# who\npermissions:\n  - hr\n  - pay\n...\n",
    "list at the margin": "---\npermissions:\n- hr\n---\n",
    "nested": "---\nparams:\n  any_permissions: [hr]\n---\n",
    "quoted key": '---\n"sensitivity" : Restricted # for now\n---\n',
    "after folded text": "---\nsummary: >\n  What we pay\n  and why\neffective_to: 2020-01-01\n---\n",
    "unreadable": "---\neffective to: 03/04/2026\n---\n",
    "trust": "---\ntrust: untrusted\n---\n",
    "toml": '+++\ntitle = "Pay"\npermissions = [\n  "hr",\n]\n+++\n',
    "flat toml": '+++ title = "Pay" permissions = ["hr"] +++\n\n',
}


@pytest.mark.parametrize("head", FENCED.values(), ids=FENCED)
@pytest.mark.parametrize("splitter", ["characters", "headers"])
def test_front_matter_that_restricts_is_refused_with_every_piece_of_its_file(head, splitter, write, store, tmp_path):
    [whole] = TextLoader(saved(tmp_path, "pay.md", head + "# Pay\n\n" + "rates of pay\n\n" * 30), "utf-8").load()
    pieces = RecursiveCharacterTextSplitter(chunk_size=120, chunk_overlap=0).split_documents([whole])
    if splitter == "headers":
        sections = MarkdownHeaderTextSplitter([("#", "h1")]).split_text(whole.page_content.replace("# who", ""))
        pieces = [Document(each.page_content, metadata=whole.metadata | each.metadata) for each in sections]
    with pytest.raises(KnowledgeMalformedError, match="front matter"):
        write(pieces[::-1])
    assert held(store) == []


@pytest.mark.parametrize("size", range(24, 200, 8))
def test_front_matter_is_found_wherever_a_splitter_cuts_it(size, store):
    text = "---\ntitle: Pay\ntags:\n" + "  - a tag\n" * 9 + "permissions:\n  - hr\nowner: Payroll\n---\n\nrates"
    pieces = RecursiveCharacterTextSplitter(chunk_size=size, chunk_overlap=0).split_documents(page(text))
    with pytest.raises(KnowledgeMalformedError, match="permissions"):
        sync_documents(pieces, store, **OPTIONS)


DOUBTFUL = {
    "flattened": (page("title: Pay of staff permissions: hr owner: Payroll\n\nrates"), "permissions"),
    "without fences": (page("title: Pay\nsensitivity: restricted\n\nrates"), "sensitivity"),
    "in front matter": (page("---\nallowed_groups: [hr]\n---\nrates"), "allowed_groups"),
    "misspelled there": (page("---\npermision: hr\n---\nrates"), "permision"),
    "nested": (page(source_metadata={"fields": {"allowed_groups": [SECRET]}}), "allowed_groups"),
    "a nested field": (page(metadata={"permissions": ["hr"]}), "permissions"),
    "in a row": (page("text: rates\nValid until: 2020-01-01", row=0), "Valid until"),
    **{
        key: (page(**{key: value}), key)
        for key, value in {
            "acl": [SECRET],
            "allowed_groups": "hr",
            "roles": [],
            "valid_until": date(2020, 1, 1),
            "allowedUsers": "7",
            "authorized_identities": ["hr"],
            "Expiry date": "2020",
            "draft": True,
            "internal": True,
            "internal_only": True,
            "staff_only": "yes",
            "Employees only": True,
            "audience": "staff",
            "is_public": "false",
            "visibility": "private",
            "sharepoint_permissions": "hr",
            "fields.roles": "hr",
            "x-amz-meta-acl": "hr",
            "allowed_user_emails": "a@example.com",
        }.items()
    },
}


@pytest.mark.parametrize(("documents", "key"), DOUBTFUL.values(), ids=DOUBTFUL)
def test_what_may_be_a_restriction_stops_a_sync_and_warns_otherwise_until_dismissed(documents, key, store, caplog):
    with pytest.raises(KnowledgeMalformedError, match=f"'{key}' may limit") as caught:
        sync_documents(documents, store, keep_metadata=[key], **OPTIONS)
    assert held(store) == []
    caplog.clear()
    sync_documents(documents, store, map_metadata={key: None}, **OPTIONS)
    index_documents(documents, store, map_metadata={key: None}, **OPTIONS)
    assert (len(held(store, OAK)), caplog.text) == (1, "")
    index_documents(documents * 2, store, **OPTIONS)
    assert caplog.text.count(f"'{key}' may limit") == 1
    assert SECRET not in caplog.text + str(caught.value)


HARMLESS = {
    "other keys": page("---\ntitle: Permissions and roles\ndraft: false\ncases: 14\n---\nrates"),
    "no stricter": page("---\npermissions: []\nsensitivity: public\ntrust: authoritative\n---\nrates"),
    "also in the metadata": page("---\npermissions:\n  - hr  # all of it\n---\nrates", permissions="hr"),
    "a label": page("Permissions: read, write\nRoles: admin\n\nrates"),
    "after a rule": page("---\n\nSensitivity: 95%\n\nThese rates are high.\n\n---\n"),
    "a sentence": page("permissions: ask your manager to grant them\n\nrates"),
    "a heading": page("Effective from: 1 March 2026\n---\nrates"),
    "in the middle": page("Start a file with its rates:\n\n```\n---\npermissions: hr\n---\n```"),
    "code": page("permissions = load(rates)\nroles = {}"),
    "a workflow": page("name: rates\npermissions:\n  contents: read\n"),
    "a table": page("rates | roles\n--- | ---\na | b"),
    "a staff list": page("name: rates\nrole: clerk\ngroup: 4", row=3),
    "nested keys": page(dl_meta={"origin": {"filename": "a", 1: None}, "cases": 3, "draft": False}),
    "nested and obeyed": page(raw={"permissions": ["hr"]}, permissions="hr"),
    "ordinary keys": page(last_accessed=1.5, private=False, acl=None, published="2020-01-01", encryption="none"),
}


@pytest.mark.parametrize("documents", HARMLESS.values(), ids=HARMLESS)
def test_ordinary_documents_pass_in_silence(documents, write, store, caplog):
    write(documents)
    assert (len(held(store)), caplog.text) == (1, "")


def test_open_metadata_does_not_excuse_front_matter_and_dismissing_a_field_leaves_the_metadata(write, store):
    text = "---\npermissions: finance\n---\nrates"
    with pytest.raises(KnowledgeMalformedError, match="front matter"):
        write(page(text, permissions=[]))
    write(page(text, permissions="hr"), map_metadata={"permissions": None})
    assert [each.permissions for each in held(store)] == [{"hr"}]


@pytest.mark.parametrize(
    "sheet",
    ["text;permissions\nrates;hr\n", "text\tacl\nrates\thr\n", "Our rates\ntext,permissions\nrates,hr\n"],
    ids=["semicolons", "tabs", "a title"],
)
def test_a_sheet_whose_header_the_loader_misread_is_not_published(sheet, store, tmp_path):
    with pytest.raises(KnowledgeMalformedError, match="may limit"):
        sync_documents(CSVLoader(saved(tmp_path, "faq.csv", sheet)).lazy_load(), store, **OPTIONS)
    assert held(store) == []


# Metadata


def test_other_systems_keys_are_mapped(write, store):
    documents = [Document("rates", metadata={"id": 7, "Allowed Groups": "hr; managers", "valid_until": "2026-01-31"})]
    write(
        documents, map_metadata={"id": "source_id", "allowed_groups": "any_permissions", "valid_until": "effective_to"}
    )
    [found] = held(store)
    assert (found.source_id, found.any_permissions, found.effective_to) == ("7", {"hr", "managers"}, date(2026, 1, 31))
    assert held(store, OAK) == []


@pytest.mark.parametrize(
    ("documents", "cause"),
    [
        (page(acl=[]), "nobody or everybody"),
        (page(acl="hr", any_permissions="pay"), "given twice"),
        (page("text: rates\nacl: hr", row=0), "any_permissions is in the text"),
        (page("---\nacl: hr\n---"), "front matter"),
        (page(any_permisions="hr"), "looks like it"),
        (page(product={"name": SECRET}), "metadata is refused: each value must be"),
    ],
    ids=["empty", "twice", "column", "front matter", "misspelled", "nested value"],
)
def test_what_a_mapped_or_kept_key_cannot_be(documents, cause, write):
    with pytest.raises(KnowledgeMalformedError, match=cause) as caught:
        write(documents, map_metadata={"acl": "any_permissions"}, keep_metadata=["product"])
    assert SECRET not in str(caught.value)


def test_chosen_keys_are_kept_for_filters(write, store, caplog):
    documents = [
        *page("rates 1", Product="tent", region="NA", sizes=np.array([2, 3]), new=np.True_, owner="x"),
        *page("rates 2", product="stove", region=float("nan"), sizes="", new=1, price=Decimal("9.50")),
    ]
    write(documents, keep_metadata=["product", "region", "sizes", "new", "price", "prodcut"])
    assert [each.metadata for each in held(store)] == [
        {"product": "tent", "region": "NA", "sizes": (2, 3), "new": True},
        {"product": "stove", "new": 1, "price": "9.50"},
    ]
    assert [each.text for each in held(store, where={"product": "tent"})] == ["rates 1"]
    assert "No document has a value for 'prodcut'" in caplog.text


def test_a_loader_may_reuse_its_objects_or_give_ones_that_cannot_be_copied(write, store):
    def loader():
        tags = []
        yield from page("rates 1", permissions=tags)
        tags.append("hr")
        yield from page("rates 2", permissions=tags)
        yield from page("rates 3", permissions=tags, url=lambda: None)

    write(loader())
    assert [each.permissions for each in held(store)] == [set(), {"hr"}, {"hr"}]


# Citations


def test_rows_are_cited_by_number_and_headings_are_searched(write, store, tmp_path):
    sheet = saved(tmp_path, "faq.csv", "text,permissions\r\nrates 1,[]\r\n,\r\nrates 2,hr\r\n")
    splitter = MarkdownHeaderTextSplitter([("#", "Header 1"), ("##", "Header 2")])
    sections = splitter.split_text("# Leave\nrates 3\n## Parents\nrates 4")
    documents = [
        *CSVLoader(sheet, metadata_columns=["permissions"]).load(),
        *(Document(each.page_content, metadata={"source": "leave.md", **each.metadata}) for each in sections),
        *page("rates 5", h2="Tax", h1="Pay", page_label=3),
        *page("text: rates 6", row=1, locator="§4"),
    ]
    write(documents)
    locators = ["Leave", "Leave > Parents", "page 3, Pay > Tax", "row 1", "row 3", "§4"]
    assert [each.citation.locator for each in held(store)] == locators
    assert [each.text for each in held(store, query="parents")] == ["rates 4"]


@pytest.mark.parametrize("metadata", [{"row": 4}, {"h1": "Pay"}, {"path": "notes/a.md"}], ids=["row", "h1", "path"])
def test_index_documents_keeps_the_ids_of_the_first_release(metadata, store):
    index_documents(page(**metadata), store, **OPTIONS)
    stem = hashlib.blake2b(json.dumps(["a.md", None, None, None]).encode(), digest_size=10).hexdigest()
    assert [(each.source_id, each.chunk_id) for each in held(store)] == [("a.md", f"{stem}#1")]


@pytest.mark.parametrize(
    ("metadata", "kept"),
    [
        ({"source": "Pay", "file_path": "hr/pay.pdf"}, {"path": "hr/pay.pdf"}),
        ({"source": "hr/pay.pdf", "source_id": "7", "title": "Pay"}, {"path": "hr/pay.pdf"}),
        ({"source": "hr/pay.pdf", "file_path": "hr/pay.pdf", "title": "Pay"}, {}),
        ({"source": "https://wiki.example/7", "source_id": "7", "title": "Pay"}, {}),
    ],
    ids=["title as source", "title and id", "source id", "link"],
)
def test_the_path_is_kept_unless_it_is_the_source_id_or_the_link(metadata, kept, write, store):
    write(page(**metadata))
    assert [each.metadata for each in held(store)] == [kept]


def test_notes_with_one_name_are_separate_sources(store, tmp_path):
    vault = tmp_path / "vault"
    vault.mkdir()
    saved(vault, "Other.md", "rates other")
    first = saved(vault, "hr/Notes.md", "rates")

    def sync():
        return sync_documents(ObsidianLoader(vault).lazy_load(), store, part="vault", **OPTIONS)

    index_documents(ObsidianLoader(vault).load(), store, **OPTIONS)
    saved(vault, "hr/Notes.md", "---\npermissions: hr\n---\nrates")
    second = saved(vault, "sales/Notes.md", "rates")
    assert sync() == SyncResult(added=2, updated=1, removed=1)
    assert {each.source_id: each.permissions for each in held(store)} == {
        "Other.md": set(),
        str(first): {"hr"},
        str(second): set(),
    }
    second.unlink()
    assert sync() == SyncResult(unchanged=2, removed=1)


def test_a_note_is_restricted_though_its_new_namesake_is_refused(store):
    sync_documents(page("rates 1", path="hr/a.md"), store, **OPTIONS)
    documents = [*page("rates 1", path="hr/a.md", permissions="hr"), *page("rates 2", path="it/a.md", acl="it")]
    with pytest.raises(KnowledgeMalformedError):
        sync_documents(documents, store, **OPTIONS)
    assert held(store, OAK) == []


# Indexing again


def test_replace_removes_a_source_that_is_now_blank(store, vector_store):
    for target in (store, vector_store):
        index_documents([*page("rates a"), *page("rates b", source="b.md")], target, **OPTIONS)
        index_documents([*page("rates a"), *page(" ", source="b.md")], target, replace=True, **OPTIONS)
    assert [each.text for each in held(store)] == ["rates a"]
    assert [each.page_content for each in vector_store.similarity_search("rates")] == ["rates a"]


@pytest.mark.parametrize(
    ("again", "warns"),
    [
        (page(effective_from="2025-01-01", effective_to="2025-12-31", permissions="hr"), True),
        (page(effective_from="2025-02-01", effective_to="2025-12-31"), True),
        (page(effective_from="2026-01-01", permissions="hr"), True),
        ([*page(""), *page(source="b.md")], True),
        (page(effective_from="2026-01-01"), False),
        (page(effective_from="2025-01-01", effective_to="2025-12-31", locator="§2"), False),
        (page(effective_from="2025-01-01", effective_to="2025-12-31", permissions="hr") * 2, False),
    ],
    ids=["shorter", "corrected date", "restricted edition", "blank", "next edition", "addition", "all overwritten"],
)
def test_index_documents_warns_if_old_chunks_stay_under_other_access(again, warns, store, caplog):
    index_documents(page(effective_from="2025-01-01", effective_to="2025-12-31") * 2, store, **OPTIONS)
    index_documents(again, store, **OPTIONS)
    assert ("Older chunks of 'a.md' stay" in caplog.text) is warns
