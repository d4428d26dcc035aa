import asyncio
import threading

import numpy as np
import pytest
from hypothesis import given

from tests.knowledge.helpers import (
    OAK,
    SECRET,
    AsyncOnly,
    Careless,
    Failing,
    chunk,
    ids,
    may_see,
    random_caller,
    random_chunk,
    randoms,
    request,
)
from tidegate import ConfigurationError, StoreBusyError
from tidegate._steps import arun, run
from tidegate.knowledge import (
    KnowledgeError,
    KnowledgeOtherError,
    KnowledgeProvider,
    KnowledgeUnavailableError,
    SqliteKnowledgeStore,
)
from tidegate.knowledge._engine import CheckedSearch


def steps(provider, authorizer=None, **fields):
    return CheckedSearch(provider, authorizer).find(request(**fields), OAK)


def numbered(count):
    return Careless(chunk(str(n)) for n in range(count))


@given(randoms)
def test_a_careless_provider_gives_exactly_the_best_visible_chunks(rng):
    chunks = [random_chunk(rng, str(n), ["oak", "oak", "elm", None]) for n in range(40)]
    denied = set(rng.sample(ids(chunks), 10))
    asked, principal = random_caller(rng)
    asked = asked.model_copy(update={"max_chunks": rng.randint(1, 8)})
    search = CheckedSearch(Careless(chunks), lambda batch, _: [each.chunk_id not in denied for each in batch])
    expected = [each for each in chunks if may_see(each, asked, principal) and each.chunk_id not in denied]
    assert run(search.find(asked, principal)).chunks == expected[: asked.max_chunks]


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (chunk("b", SECRET, account_id=None), "account_id is missing"),
        (chunk("b", SECRET, account_id="elm"), "another account"),
        (chunk("b", SECRET).model_copy(update={"sensitivity": SECRET}), "sensitivity is unreadable"),
        (chunk("b", SECRET).model_copy(update={"permissions": ""}), "permissions is unreadable"),
        (chunk("b", SECRET).model_copy(update={"permissions": None}), "permissions is unreadable"),
        (chunk("b", SECRET).model_copy(update={"effective_to": "soon"}), "effective_to is unreadable"),
        ({"text": SECRET}, "a dict is not a KnowledgeChunk"),
    ],
)
def test_a_faulty_chunk_is_withheld_with_a_warning(bad, cause, caplog):
    found = run(steps(Careless([bad, chunk("a"), chunk("a")])))
    assert (ids(found.chunks), found.withheld) == (["a"], 1)
    assert cause in caplog.text
    assert SECRET not in caplog.text


def test_no_retrieval_searches_nothing():
    provider = numbered(3)
    assert run(steps(provider, source_policy="no_retrieval")).chunks == provider.requests == []


def test_the_authorizer_hears_of_each_visible_chunk_once_and_the_page_is_refilled():
    batches = []

    def every_tenth(chunks, principal):
        batches.append(ids(chunks))
        return np.array([int(each.chunk_id) % 10 == 0 for each in chunks])

    provider = Careless([chunk("hidden", permissions=["hr"]), *numbered(500).chunks])
    assert ids(run(steps(provider, every_tenth, max_chunks=3)).chunks) == ["0", "10", "20"]
    assert [name for batch in batches for name in batch] == [str(n) for n in range(47)]
    assert len(batches) == 3


def test_refilling_stops_at_its_bound_and_says_so(caplog):
    provider = numbered(1_200)
    found = run(steps(provider, lambda chunks, _: [each.chunk_id in ("5", "1100") for each in chunks]))
    assert (ids(found.chunks), found.hit_bound, found.nexus.truncated) == (["5"], True, True)
    assert [each.max_chunks for each in provider.requests] == [4, 16, 64, 256, 1_000]
    assert "bound of 1000" in caplog.text


def broken(chunks, principal):
    raise RuntimeError(SECRET)


@pytest.mark.parametrize(
    "authorizer",
    [
        broken,
        *(
            lambda chunks, _, reply=reply: reply
            for reply in (None, True, [True], [True] * 3, ["no", "no"], [True, None], {0: False, 1: False}, {0, 1})
        ),
        lambda chunks, _: list(chunks),
    ],
)
def test_a_faulty_authorizer_fails_closed(authorizer):
    with pytest.raises(KnowledgeUnavailableError) as caught:
        run(steps(numbered(2), authorizer))
    assert caught.value.source_id == "authorizer"
    assert SECRET not in str(caught.value)


async def test_an_async_authorizer_needs_an_async_call():
    async def odd(chunks, principal):
        return [int(each.chunk_id) % 2 == 1 for each in chunks]

    for authorizer in (odd, lambda *arguments: odd(*arguments)):
        assert ids((await arun(steps(numbered(4), authorizer))).chunks) == ["1", "3"]
        with pytest.raises(ConfigurationError, match="authorizer is async only"):
            run(steps(numbered(4), authorizer))


@pytest.mark.parametrize(
    ("provider", "kind", "cause"),
    [
        (
            Failing(ConnectionError(SECRET)),
            "unavailable",
            r"Failing.retrieve failed: ConnectionError at helpers.py:\d+",
        ),
        (Failing(StoreBusyError(SECRET)), "unavailable", "StoreBusyError"),
        (Failing(TimeoutError(SECRET)), "timeout", "timed out"),
        (Failing(KnowledgeOtherError(code="quota")), "other", "quota"),
        (AsyncOnly(SECRET), "malformed", "something other than a list"),
    ],
)
async def test_failures_become_knowledge_errors_that_hold_no_content(provider, kind, cause):
    with pytest.raises(KnowledgeError, match=cause) as caught:
        await arun(steps(provider))
    assert (caught.value.kind, caught.value.__cause__, caught.value.__context__) == (kind, None, None)
    assert SECRET not in str(caught.value)


class SyncSubclass(KnowledgeProvider):
    def retrieve(self, request, *, principal):
        return [chunk("main" if threading.current_thread() is threading.main_thread() else "worker")]


class AsyncSubclass(AsyncOnly, KnowledgeProvider):
    pass


async def test_a_sync_provider_stays_off_the_event_loop():
    assert ids((await arun(steps(SyncSubclass()))).chunks) == ["worker"]


@pytest.mark.parametrize("kind", [AsyncOnly, AsyncSubclass])
async def test_an_async_provider_says_why_it_cannot_serve_a_sync_call(kind):
    assert ids((await arun(steps(kind([chunk("a")])))).chunks) == ["a"]
    with pytest.raises(ConfigurationError, match=r"async only.*ainvoke"):
        run(steps(kind([])))


async def test_cancellation_is_not_taken_for_a_failure():
    class Stuck:
        async def aretrieve(self, request, *, principal):
            await asyncio.Event().wait()

    task = asyncio.create_task(arun(steps(Stuck())))
    await asyncio.sleep(0)
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task


def test_a_stores_overridden_retrieve_is_not_gone_round(tmp_path):
    class Narrowed(SqliteKnowledgeStore):
        def retrieve(self, request, *, principal):
            return [each for each in super().retrieve(request, principal=principal) if each.chunk_id != "b"]

    with Narrowed(tmp_path / "k.db") as store:
        store.upsert([chunk("a"), chunk("b")], account_id="oak")
        assert ids(run(steps(store)).chunks) == ["a"]
