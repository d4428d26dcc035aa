"""sync_documents on both knowledge stores, and on a vector store wherever it promises the same."""

import asyncio
import multiprocessing
import random
import signal
import sqlite3
import threading
import tracemalloc
from contextlib import ExitStack
from datetime import date
from itertools import pairwise

import pytest
from langchain_core.documents import Document
from langchain_core.vectorstores import InMemoryVectorStore

from langchain_tidegate import VectorStoreProvider
from langchain_tidegate.knowledge import async_documents, index_documents, sync_documents
from tests.adapters.knowledge.helpers import WordEmbeddings
from tests.knowledge.helpers import OAK, SECRET, chunk, request
from tests.knowledge.store.helpers import WordEmbedder, open_at
from tidegate import ConfigurationError, Principal, StoreUnavailableError
from tidegate.knowledge import (
    CaseRef,
    KnowledgeMalformedError,
    KnowledgeOtherError,
    KnowledgeUnavailableError,
    SqliteKnowledgeStore,
    SyncResult,
)

OPEN = {"permissions": [], "sensitivity": "internal"}
ADMIN = Principal(account_id="oak", permissions=["hr", "finance"], clearance="restricted")


@pytest.fixture(params=["sqlite", "postgres"])
def location(request, tmp_path):
    return location_of(request, tmp_path)


def location_of(request, tmp_path):
    if request.param == "sqlite":
        return tmp_path / "knowledge.db"
    return request.getfixturevalue("postgres_url"), request.getfixturevalue("postgres_schema")


@pytest.fixture
def open_store(location):
    with ExitStack() as stack:
        yield lambda embedder=None: stack.enter_context(open_at(location, embedder))


@pytest.fixture(params=["sqlite", "postgres", "vector store"])
def target(request, tmp_path):
    if request.param == "vector store":
        yield VectorStoreProvider(InMemoryVectorStore(WordEmbeddings()))
    else:
        with open_at(location_of(request, tmp_path)) as store:
            yield store


def file(name, *words, **metadata):
    """A piece for each word, or one with the file's name."""
    return [Document(f"rates {word}", metadata={"source": name, **metadata}) for word in words or [name]]


def files(names):
    return [piece for name in names for piece in file(name)]


def sync(documents, store, **options):
    return sync_documents(documents, store, **{"account_id": "oak", "defaults": OPEN, **options})


def held(store, principal=ADMIN, **fields):
    return store.retrieve(request(max_chunks=999, **fields), principal=principal)


def words(store, principal=ADMIN, **fields):
    return sorted(each.text.removeprefix("rates ") for each in held(store, principal, **fields))


def parts(store):
    return {source.source_id: source.part for source in store.sources("oak")}


def then_fail(documents):
    yield from documents
    raise OSError("The mount went away.")


def test_a_second_day(target):
    monday = [*files(["same", "blank", "deleted", "kept"]), *file("changed", "1", "2"), *file("restricted")]
    assert sync(monday, target) == SyncResult(added=6)
    sync(file("deleted"), target, account_id="elm")
    tuesday = [
        *files(["same", "new", "kept"]),
        Document(" \n", metadata={"source": "blank"}),
        *file("changed", "1"),
        *file("restricted", permissions="hr"),
    ]
    rehearsal = sync(tuesday, target, dry_run=True)
    assert rehearsal.changes == {
        "new": "added",
        "changed": "updated",
        "restricted": "updated",
        "blank": "removed",
        "deleted": "removed",
    }
    assert words(target, OAK) == ["1", "2", "blank", "deleted", "kept", "restricted", "same"]
    assert sync(tuesday, target) == rehearsal == SyncResult(added=1, updated=2, unchanged=2, removed=2)
    assert words(target, OAK) == ["1", "kept", "new", "same"]
    assert sync(tuesday, target) == SyncResult(unchanged=5)
    assert words(target, Principal(account_id="elm"), account_id="elm") == ["deleted"]


@pytest.mark.parametrize("start", ["2026-01-01", "2026-02-01"], ids=["shorter", "corrected date"])
def test_a_dated_source_that_is_restricted_keeps_no_open_chunks(start, target):
    index_documents(file("pay", "1", "2", effective_from="2026-01-01"), target, account_id="oak", defaults=OPEN)
    sync(file("pay", "1", effective_from=start, permissions="hr"), target)
    assert (words(target, OAK), words(target)) == ([], ["1"])


@pytest.mark.parametrize("seed", range(4))
def test_any_history_ends_as_a_first_load_would_and_order_changes_nothing(seed, target):
    rng = random.Random(seed)

    def corpus():
        for name in rng.sample("abcdef", rng.randint(0, 6)):
            given_id = rng.choice([{}, {"chunk_id": name}])
            for word in rng.choices("wxyz", k=rng.randint(1, 6)):
                access = {"permissions": rng.choice([[], [], ["hr"]]), "version": rng.choice([None, None, "2"])}
                yield from file(name, word, page_label=rng.choice([None, "1"]), **access, **given_id)

    for _ in range(6):
        documents = list(corpus())
        sync(documents, target, allow_mass_removal=True)
        with SqliteKnowledgeStore(":memory:") as fresh:
            sync(documents, fresh)
            assert len(held(fresh)) == len(documents)
            assert {each.model_copy(update={"chunk_id": ""}) for each in held(target)} == {
                each.model_copy(update={"chunk_id": ""}) for each in held(fresh)
            }
        assert len(held(target)) == len(documents)
        rng.shuffle(documents)
        assert sync(documents, target) == SyncResult(unchanged=len({each.metadata["source"] for each in documents}))


# Embedding


def test_only_new_text_is_embedded_and_other_chunks_keep_their_ids(open_store):
    store = open_store(embedder := WordEmbedder())
    index_documents(file("a", "1", "2", "3"), store, account_id="oak", defaults=OPEN)
    embedder.documents.clear()
    sync(file("a", "1", "2", "3"), store)
    before = {each.chunk_id for each in held(store)}
    sync(file("a", "0", "1", "2", "3"), store)
    assert before < {each.chunk_id for each in held(store)}
    assert sync(file("a", "3", "2", "1", "0", version=2, page_label=9), store).updated == 1
    assert embedder.documents == ["rates 0"]
    assert sync(file("a", "3", "2", "1", "0", version=2, page_label=9), store).unchanged == 1


def test_a_process_without_an_embedder_keeps_vectors_and_the_next_with_one_fills_the_gaps(open_store):
    hybrid = open_store(embedder := WordEmbedder())
    sync(file("a", "1"), hybrid)
    embedder.documents.clear()
    documents = file("a", "1", "2", version=2)
    assert [sync(documents, store).updated for store in (open_store(), open_store(), hybrid, hybrid)] == [1, 0, 1, 0]
    assert embedder.documents == ["rates 2"]


def test_another_language_or_analysis_is_a_change(open_store, monkeypatch):
    store, documents = open_store(), [Document("Die Häuser", metadata={"source": "a"})]
    sync(documents, store)
    assert sync(documents, store, language="de").updated == 1
    assert len(store.retrieve(request("Haus"), principal=OAK)) == 1
    monkeypatch.setattr("tidegate._text._ANALYSIS_VERSION", 99)
    assert [sync(documents, store, language="de").updated for _ in range(2)] == [1, 0]


def test_revoking_needs_no_embedder(open_store):
    sync(files("abc"), open_store(WordEmbedder()))
    store = open_store(embedder := WordEmbedder())
    embedder.failing = True
    assert sync([*file("a", permissions="hr"), *file("b")], store) == SyncResult(updated=1, unchanged=1, removed=1)
    assert words(store, OAK) == ["b"]


@pytest.mark.parametrize("fault", ["down", "another model"])
def test_a_failed_embedder_delays_only_vectors_and_additions(fault, open_store):
    working = open_store(embedder := WordEmbedder())
    sync([*file("a", "1", "2"), *files("bcd")], working)
    broken = WordEmbedder("second" if fault == "another model" else "first")
    broken.failing = fault == "down"
    documents = [*file("a", "1", "3", permissions="hr"), *files(["b", "c", "new"])]
    with pytest.raises(KnowledgeUnavailableError if fault == "down" else KnowledgeOtherError, match="embedder"):
        sync(documents, open_store(broken))
    assert (words(working, OAK), words(working)) == (["b", "c"], ["1", "3", "b", "c"])
    embedder.documents.clear()
    assert sync(documents, working) == SyncResult(added=1, updated=1, unchanged=2)
    assert embedder.documents == ["rates 3", "rates new"]


# Parts


def test_a_part_removes_only_its_own_and_adopts_what_has_no_part(target):
    index_documents(files(["loose", "old", "emptied"]), target, account_id="oak", defaults=OPEN)
    sync(files(["wiki"]), target, part="wiki")
    sync(files(["a", "b", "c"]), target, part="drive")
    documents = [*files(["a", "b", "old"]), Document("", metadata={"source": "emptied"})]
    assert sync(documents, target, part="drive") == SyncResult(updated=1, unchanged=2, removed=2)
    assert parts(target) == {"a": "drive", "b": "drive", "loose": None, "old": "drive", "wiki": "wiki"}
    assert sync([*files(["a", "b"]), *file("wiki", "new")], target) == SyncResult(updated=1, unchanged=2, removed=2)
    assert parts(target) == {"a": "drive", "b": "drive", "wiki": "wiki"}


def test_adopting_a_source_that_has_not_changed(target):
    sync(file("a"), target)
    assert [sync(file("a"), target, part="drive").updated for _ in range(2)] == [1, 0]
    assert parts(target) == {"a": "drive"}


@pytest.mark.parametrize(
    ("intruder", "cause"),
    [(file("wiki", "taken"), "'wiki': another part holds"), (file("b", chunk_id="7"), "'b': a chunk_id or id is also")],
    ids=["source", "chunk id"],
)
def test_a_part_takes_nothing_from_another(intruder, cause, target):
    sync(file("wiki", chunk_id="7"), target, part="wiki")
    with pytest.raises(KnowledgeMalformedError, match=cause):
        sync([*intruder, *file("a")], target, part="drive")
    assert (words(target), parts(target)) == (["a", "wiki"], {"a": "drive", "wiki": "wiki"})


def test_two_parts_can_swap_sources(target):
    sync(files("ab"), target, part="wiki")
    sync(files("xy"), target, part="drive")
    with pytest.raises(KnowledgeMalformedError, match="another part"):
        sync(files("ay"), target, part="wiki")
    sync(files("xb"), target, part="drive")
    sync(files("ay"), target, part="wiki")
    assert parts(target) == {"a": "wiki", "b": "drive", "x": "drive", "y": "wiki"}


def test_nor_from_a_sync_that_got_there_first(open_store):
    store = open_store()

    class Overtaken(WordEmbedder):
        def embed_documents(self, texts):
            sync(file("a", "first"), store, part="wiki")
            return super().embed_documents(texts)

    with pytest.raises(KnowledgeOtherError, match="Another part took"):
        sync(file("a", "second"), open_store(Overtaken()), part="drive")
    assert (words(store), parts(store)) == (["first"], {"a": "wiki"})


def test_other_writes_leave_a_source_in_its_part(open_store):
    store = open_store()
    sync(files("abc"), store, part="drive")
    store.upsert([chunk("extra", source_id="a")], account_id="oak")
    store.replace_source("b", [chunk("other", source_id="b")], account_id="oak")
    store.reindex("oak")
    assert parts(store) == dict.fromkeys("abc", "drive")
    assert sync(files("abc"), store, part="drive") == SyncResult(updated=2, unchanged=1)
    assert words(store) == ["a", "b", "c"]


# Removing most of a corpus


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("a", []),
        ("abc", []),
        ("abc", [Document("", metadata={"source": name}) for name in "abc"]),
        ("abc", file("a")),
        ("abc", files("uvwxyz")),
    ],
    ids=["the only source", "an empty listing", "all blank", "two of three", "another folder"],
)
def test_removing_most_sources_is_refused_however_often_it_is_tried(before, after, target, caplog):
    sync(files(before), target)
    for _ in range(2):
        with pytest.raises(KnowledgeOtherError, match=f"of {len(before)} are absent.*allow_mass_removal") as caught:
            sync(after, target)
        assert (caught.value.code, words(target)) == ("mass_removal", list(before))
    rehearsal = sync(after, target, dry_run=True)
    assert "allow_mass_removal" in caplog.text
    assert sync(after, target, allow_mass_removal=True) == rehearsal
    assert words(target) == sorted(each.metadata["source"] for each in after if each.page_content)


def test_the_refusal_comes_after_the_changes_and_half_is_not_most(target):
    sync(files("abcdef"), target)
    with pytest.raises(KnowledgeOtherError):
        sync([*file("a", permissions="hr"), *file("new")], target)
    assert words(target, OAK) == [*"bcdef", "new"]
    sync(files("abcdef"), target)
    assert sync(files("abc"), target).removed == 3


# Input that fails


def test_a_refused_document_holds_up_only_its_source_and_removals(target):
    sync([*file("a", "1", "2"), *files("bcd")], target)
    documents = [*file("a", "3"), *file("a", SECRET, effective_to="03/04/2026"), *file("b", permissions="hr")]
    with pytest.raises(KnowledgeMalformedError, match=r"Document 2 \(source 'a'\): effective_to is amb") as caught:
        sync([*documents, *files("ce")], target)
    assert SECRET not in str(caught.value)
    assert words(target, OAK) == ["1", "2", "c", "d", "e"]


def test_a_refusal_lists_ten_documents_and_counts_the_rest(store):
    with pytest.raises(KnowledgeMalformedError, match="290 more documents") as caught:
        sync(file("a", *range(300), sensitivity="?"), store, dry_run=True)
    assert str(caught.value).count("Document ") == 10


@pytest.mark.parametrize(
    ("documents", "error"),
    [
        (lambda: then_fail(file("a", "new", permissions="hr")), OSError),
        (lambda: [*file("a", "new", permissions="hr"), "not a document"], ConfigurationError),
        (lambda: [Document("no source"), *file("a", "new", permissions="hr")], KnowledgeMalformedError),
        (lambda: [*file("a", "new", permissions="hr", effective_to="soon"), *file("b")], KnowledgeMalformedError),
        (
            lambda: [Document("---\npermissions: hr\n---", metadata={"source": "a"}), *file("a", "2"), *file("b")],
            KnowledgeMalformedError,
        ),
    ],
    ids=["loader fails", "not a document", "no source", "bad date", "front matter"],
)
def test_a_source_that_does_not_come_whole_keeps_its_text_under_its_new_restriction(documents, error, target):
    sync([*file("a", "1", "2"), *file("b")], target)
    with pytest.raises(error):
        sync(documents(), target, dry_run=True)
    assert words(target, OAK) == ["1", "2", "b"]
    with pytest.raises(error):
        sync(documents(), target)
    assert (words(target, OAK), words(target)) == (["b"], ["1", "2", "b"])


def test_a_failed_loader_opens_nothing_and_restricts_only_the_rows_that_it_gave(target):
    sheet = [*file("sheet", "1", "2"), *file("sheet", "3", permissions="hr")]
    dated = file("dated", effective_from="2020-01-01", permissions="hr")
    sync([*sheet, *dated, *file("b", "b1", "b2")], target)
    changed = [*file("sheet", "1", permissions="finance"), *file("dated", effective_to="2025-12-31")]
    with pytest.raises(OSError, match="mount"):
        sync(then_fail([*changed, *file("b", "b3"), *file("new")]), target)
    assert words(target, OAK) == ["2", "b1", "b2"]
    assert words(target, as_of=date(2026, 1, 1)) == ["1", "2", "3", "b1", "b2"]
    assert "dated" in words(target, as_of=date(2025, 1, 1))


FAULTS = {
    "loader fails": (then_fail, OSError),
    "a document is refused": (lambda documents: [*documents, *file("b", effective_to="soon")], KnowledgeMalformedError),
    "most are absent": (
        lambda documents: [each for each in documents if each.metadata["source"] not in "bcd"],
        KnowledgeOtherError,
    ),
}
RESTRICTED = {
    "renamed": file("hr/a", "1", "2", "3", permissions="hr"),
    "renamed and edited": file("hr/a", "1", "2", "new", permissions="hr"),
    "renamed with front matter": [Document("---\npermissions: hr\n---", metadata={"source": "e"}), *file("e", 1, 2, 3)],
    "emptied": [Document("", metadata={"source": "a", "permissions": "hr"})],
}


@pytest.mark.parametrize(("fault", "error"), FAULTS.values(), ids=FAULTS)
@pytest.mark.parametrize("change", RESTRICTED.values(), ids=RESTRICTED)
def test_no_fault_leaves_an_open_copy_of_a_file_that_is_restricted(change, fault, error, target):
    monday = [*file("a", "1", "2", "3"), *files("bcd")]
    sync(monday, target)
    with pytest.raises(error):
        sync(fault([*change, *files("bcd")]), target)
    assert words(target, OAK) == ["b", "c", "d"]
    sync(monday, target)
    assert words(target, OAK) == [*"123bcd"]


def test_a_shared_footer_does_not_hide_the_files_of_a_failed_mount(target):
    sync(file("a", "1", "2", "footer"), target)
    with pytest.raises(KnowledgeOtherError):
        sync(file("new", "footer", permissions="hr"), target)
    assert words(target, OAK) == ["1", "2"]


@pytest.mark.parametrize("name", ["b", "caf\udce9", "x" * 600], ids=["a date", "not UTF-8", "too long"])
def test_an_emptied_source_goes_though_another_is_refused(name, target):
    sync(files("acdf"), target)
    documents = [Document("", metadata={"source": "a"}), *file(name, "b", effective_to="soon"), *files("cef")]
    with pytest.raises(KnowledgeMalformedError, match="others were synced"):
        sync(documents, target)
    assert words(target) == [*"cdef"]


@pytest.mark.parametrize(
    ("documents", "defaults"),
    [
        ([*file("a", "1"), *file("a", "edited", permissions="hr"), *file("a", "3", effective_to="soon")], OPEN),
        ([*file("a", "1", permissions=[]), *file("a", "2", acl="hr")], {**OPEN, "permissions": "hr"}),
        ([*file("a", "1"), *file("a", "2\npermissions: hr", row=1)], OPEN),
    ],
    ids=["an edited row", "new defaults", "a column in the text"],
)
def test_a_restriction_on_part_of_a_refused_source_holds(documents, defaults, target):
    sync([*file("a", "1", "2"), *file("a", "3", permissions="finance")], target)
    with pytest.raises(KnowledgeMalformedError):
        sync(documents, target, defaults=defaults)
    assert (words(target, OAK), words(target)) == (["1"], ["1", "2", "3"])


@pytest.mark.parametrize("seed", range(4))
def test_a_failed_sync_shows_old_text_to_no_new_reader(seed, store):
    rng = random.Random(seed)
    cases = [CaseRef(workflow="claims", case_id=name) for name in "78"]
    callers = [(Principal(account_id="oak", permissions=[tag]), [case]) for tag in "xy" for case in cases]

    def access():
        return {"any_permissions": rng.sample("xy", rng.randint(0, 2)), "cases": rng.sample(cases, rng.randint(0, 2))}

    def seen():
        return [set(words(store, principal, case_refs=refs)) for principal, refs in callers]

    for _ in range(15):
        sync(file("a", "old", **access()), store)
        before, new = seen(), file("a", "redacted", **access())
        with pytest.raises(OSError, match="mount"):
            sync(then_fail(new), store)
        between = seen()
        sync(new, store)
        assert between == [old if now else set() for old, now in zip(before, seen(), strict=True)]


def test_a_full_disk_is_named_and_nothing_is_lost(store, monkeypatch):
    sync(files("ab"), store)
    connect = sqlite3.connect

    def small(path, **options):
        connection = connect(path, **options)
        if not path:
            connection.execute("PRAGMA max_page_count = 30")
        return connection

    monkeypatch.setattr(sqlite3, "connect", small)
    with pytest.raises(StoreUnavailableError, match="TMPDIR"):
        sync(file("a", *range(5_000)), store)
    assert words(store) == ["a", "b"]


def edition(number):
    return [piece for name in "abcdef" for piece in file(name, *(f"{name}{n} v{number}" for n in range(3)))]


def sync_until_killed(location, writes):
    from tidegate.knowledge import _sync
    from tidegate.knowledge._store.write import IndexWriter

    finish, countdown = IndexWriter.finish, iter(range(writes, -1, -1))
    IndexWriter.finish = lambda writer: finish(writer) if next(countdown) else signal.raise_signal(signal.SIGKILL)
    _sync._CHUNKS_PER_WRITE = 7
    sync(edition(2), open_at(location))


def test_a_sync_that_is_killed_within_a_write_leaves_whole_sources_and_can_be_run_again(location, open_store):
    store = open_store()
    sync([*edition(1), *file("gone")], store)
    worker = multiprocessing.get_context("spawn").Process(target=sync_until_killed, args=(location, 1))
    worker.start()
    worker.join()
    assert worker.exitcode == -signal.SIGKILL
    expected = [f"{name}{n} v{2 if name in 'ab' else 1}" for name in "abcdef" for n in range(3)]
    assert words(store) == [*expected, "gone"]
    assert sync(edition(2), store) == SyncResult(updated=4, unchanged=2, removed=1)


# Streaming


def test_the_corpus_is_never_in_memory_at_once(store, monkeypatch):
    monkeypatch.setattr("tidegate.knowledge._store.write._BATCH_BYTES", 500_000)
    sync(file("warm"), store)
    tracemalloc.start()
    try:
        sync((Document(f"{n} {'.' * 8_000}", metadata={"source": "warm"}) for n in range(3_000)), store)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert store.sources("oak")[0].chunks == 3_000
    assert peak < 12_000_000, "the texts are 24 MB"


async def stream(documents):
    for document in documents:
        yield document


async def test_async_takes_either_kind_of_iterable_and_reads_off_the_loop(target):
    documents, threads = file("a", *range(600)), set()
    options = {"account_id": "oak", "defaults": OPEN, "progress": lambda *_: None}

    def blocking():
        for document in documents:
            threads.add(threading.get_ident())
            yield document

    assert await async_documents(stream(documents), target, **options) == SyncResult(added=1)
    assert await async_documents(blocking(), target, **options) == SyncResult(unchanged=1)
    assert len(threads - {threading.get_ident()}) == len(threads) == 1
    with pytest.raises(OSError, match="mount"):
        await async_documents(stream(then_fail(file("a", 0, permissions="hr"))), target, **options)
    assert (len(words(target)), words(target, OAK)) == (600, [])


async def test_a_cancelled_sync_changes_nothing(store):
    sync(files("ab"), store)
    started = asyncio.Event()

    async def stalling():
        yield file("a", "new")[0]
        started.set()
        await asyncio.Event().wait()

    task = asyncio.create_task(async_documents(stalling(), store, account_id="oak", defaults=OPEN))
    await started.wait()
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    assert words(store) == ["a", "b"]


def test_progress_only_advances(target, capsys):
    reports, documents = [], [*file("a", *range(600)), *file("b")]
    sync(file("b"), target)
    sync(documents, target, progress=lambda *at: reports.append(at))
    assert (reports[0], reports[-1], (257, 601) in reports) == ((0, 256), (601, 601), True)
    assert all(a[0] <= b[0] and a[1] <= b[1] for a, b in pairwise(reports))
    sync(documents, target, progress=True)
    assert "601/601" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"documents": file("a")[0].page_content}, "found a str"),
        ({"documents": stream([])}, "found a async_generator"),
        ({"store": "knowledge.db"}, "neither a knowledge store"),
        ({"part": " "}, "part must"),
        ({"dry_run": "no"}, "dry_run="),
        ({"progress": 1}, "progress="),
        ({"allow_mass_removal": "no"}, "allow_mass_removal="),
        ({"keep_metadata": "product"}, "keep_metadata="),
        ({"map_metadata": {"acl": "groups"}}, "map_metadata=.*any_permissions"),
    ],
)
def test_bad_arguments(arguments, cause, store):
    with pytest.raises(ConfigurationError, match=cause):
        sync(**{"documents": file("a"), "store": store, **arguments})
