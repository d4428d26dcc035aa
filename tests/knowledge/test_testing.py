import pytest

from tests.knowledge.helpers import may_see
from tidegate.knowledge import KnowledgeUnauthorizedError, PostgresKnowledgeStore, SqliteKnowledgeStore
from tidegate.knowledge.testing import ConformanceError, acheck_conformance, check_conformance, conformance_chunks

CORPUS = [chunk for chunks in conformance_chunks().values() for chunk in chunks]


class Sound:
    """A correct provider with a seam for each kind of fault."""

    def __init__(self, *, judged=lambda chunk, principal: {}, after=lambda chunks: chunks):
        self.judged, self.after = judged, after

    def retrieve(self, request, *, principal):
        if request.account_id != principal.account_id:
            raise KnowledgeUnauthorizedError
        visible = [
            chunk
            for chunk in self.ranked(request)
            if may_see(chunk.model_copy(update=self.judged(chunk, principal)), request, principal)
        ]
        return self.after(visible[: request.max_chunks])

    def ranked(self, request):
        return sorted(CORPUS, key=lambda chunk: -chunk.text.count(request.query))


class FiltersAfterRanking(Sound):
    def ranked(self, request):
        return super().ranked(request)[: request.max_chunks * 4]


class TrustsTheRequest(Sound):
    def retrieve(self, request, *, principal):
        return super().retrieve(request, principal=principal.model_copy(update={"account_id": request.account_id}))


class CachesByQuery(Sound):
    def retrieve(self, request, *, principal):
        return vars(self).setdefault(request.query, super().retrieve(request, principal=principal))


class ParsesTheQuery(Sound):
    def ranked(self, request):
        if '"' in request.query:
            raise SyntaxError
        return super().ranked(request)


class IgnoresTheLimit(Sound):
    def retrieve(self, request, *, principal):
        return super().retrieve(request.model_copy(update={"max_chunks": None}), principal=principal)


def ignoring(**fields):
    return Sound(judged=lambda chunk, principal: fields)


def account_matched(matches):
    return Sound(judged=lambda c, p: {"account_id": p.account_id} if matches(c.account_id, p.account_id) else {})


def stripping(**fields):
    return Sound(after=lambda chunks: [chunk.model_copy(update=fields) for chunk in chunks])


FAULTY = {
    "no permission tags: leaked": ignoring(permissions=frozenset()),
    "one tag of two: leaked": Sound(
        judged=lambda c, p: {"permissions": c.permissions & p.permissions or c.permissions}
    ),
    "three tags of four: leaked": Sound(judged=lambda c, p: {"permissions": sorted(c.permissions)[:3]}),
    "no permission tags: leaked conformance-oak/any-crew": ignoring(any_permissions=frozenset()),
    "one of any_permissions: left out conformance-oak/hr-or-managers": Sound(
        judged=lambda c, p: {"permissions": c.permissions | c.any_permissions}
    ),
    "permissions without any_permissions: leaked": Sound(
        judged=lambda c, p: {"any_permissions": ()} if c.permissions else {}
    ),
    "one of any_permissions: leaked conformance-oak/finance-and-either": Sound(
        judged=lambda c, p: {"permissions": ()} if c.any_permissions else {}
    ),
    "tags in another case: leaked": Sound(
        judged=lambda c, p: {"any_permissions": ()} if c.any_permissions & {t.lower() for t in p.permissions} else {}
    ),
    "tag 12 of many in any_permissions: left out": Sound(
        judged=lambda c, p: {"any_permissions": sorted(c.any_permissions)[:8]}
    ),
    "lost or changed any_permissions": stripping(any_permissions=frozenset()),
    "public clearance: leaked": ignoring(sensitivity="public"),
    "authoritative_only: leaked": ignoring(trust="authoritative"),
    "one case of two: leaked": ignoring(cases=()),
    "as of 2025-01-01: leaked conformance-oak/retired": ignoring(effective_to=None),
    "as of 2025-12-31: leaked conformance-oak/future": ignoring(effective_from=None),
    "leaked conformance-oak-2/": account_matched(str.startswith),
    "leaked CONFORMANCE-OAK/": account_matched(lambda left, right: left.lower() == right.lower()),
    "no_retrieval: leaked": CachesByQuery(),
    "did not raise KnowledgeUnauthorizedError": TrustsTheRequest(),
    "hidden chunks: left out": FiltersAfterRanking(),
    "every right: left out": Sound(after=lambda chunks: []),
    "lost or changed account_id": stripping(account_id=None),
    "lost or changed permissions": stripping(permissions=frozenset()),
    "not among conformance_chunks": stripping(text="other"),
    "a chunk twice": Sound(after=lambda chunks: chunks[:1] + chunks),
    "did not come first": Sound(after=lambda chunks: chunks[::-1]),
    "more than max_chunks": IgnoresTheLimit(),
    "only text: raised SyntaxError": ParsesTheQuery(),
    "did not return a list": Sound(after=iter),
}


async def test_a_sound_provider_passes():
    assert check_conformance(Sound()) is await acheck_conformance(Sound()) is None


@pytest.mark.parametrize("fault", FAULTY)
async def test_a_faulty_provider_fails(fault):
    with pytest.raises(AssertionError, match=fault):
        check_conformance(FAULTY[fault])
    with pytest.raises(ConformanceError, match=fault):
        await acheck_conformance(FAULTY[fault])


@pytest.fixture(params=["sqlite", "postgres"])
def store(request, tmp_path):
    if request.param == "sqlite":
        opened = SqliteKnowledgeStore(tmp_path / "knowledge.db")
    else:
        url, schema = map(request.getfixturevalue, ("postgres_url", "postgres_schema"))
        opened = PostgresKnowledgeStore(url, schema=schema)
    with opened:
        yield opened


async def test_the_stores_conform(store):
    with pytest.raises(ConformanceError, match="left out"):
        check_conformance(store)
    for account_id, chunks in conformance_chunks().items():
        store.upsert(chunks, account_id=account_id)
    check_conformance(store)
    await acheck_conformance(store)
