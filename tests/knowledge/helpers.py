"""Chunks, providers and generated corpora for the knowledge tests."""

from datetime import date

from hypothesis import strategies as st

from tidegate import Principal
from tidegate.knowledge import CaseRef, Citation, KnowledgeChunk, KnowledgeRequest

OAK = Principal(account_id="oak")
SECRET = "canary-7f3e"


def chunk(name, text=None, *, label=None, uri=None, locator=None, **fields):
    fields = {"source_id": name, "account_id": "oak", "trust": "retrieved", "sensitivity": "internal", **fields}
    citation = Citation(source_id=fields["source_id"], label=label or name, uri=uri, locator=locator)
    return KnowledgeChunk(chunk_id=name, text=f"rates {name}" if text is None else text, citation=citation, **fields)


def request(query="rates", **fields):
    return KnowledgeRequest(**{"account_id": "oak", "query": query, **fields})


def ids(chunks):
    return [each.chunk_id for each in chunks]


class Careless:
    """Returns its first `max_chunks` chunks to anyone."""

    def __init__(self, chunks):
        self.chunks = list(chunks)
        self.requests = []

    def retrieve(self, request, *, principal):
        self.requests.append(request)
        return self.chunks[: request.max_chunks]


class AsyncOnly:
    def __init__(self, chunks):
        self.chunks = chunks

    async def aretrieve(self, request, *, principal):
        return self.chunks


class Failing:
    def __init__(self, error):
        self.error = error

    def retrieve(self, request, *, principal):
        raise self.error


LEVELS = ["public", "internal", "confidential", "restricted"]


def may_see(chunk, request, principal):
    """The access rule, written out again so that the tests do not judge the code by itself."""
    cases = {(case.workflow, case.case_id) for case in request.case_refs}
    meets_policy = {
        "any_source": True,
        "authoritative_only": chunk.trust == "authoritative",
        "require_citations": chunk.citation.uri is not None or chunk.citation.locator is not None,
        "no_retrieval": False,
    }
    return all(
        [
            chunk.account_id == principal.account_id,
            all(tag in principal.permissions for tag in chunk.permissions),
            not chunk.any_permissions or any(tag in principal.permissions for tag in chunk.any_permissions),
            chunk.sensitivity in LEVELS[: LEVELS.index(principal.clearance) + 1],
            meets_policy[request.source_policy],
            not chunk.cases or any((case.workflow, case.case_id) in cases for case in chunk.cases),
            not request.as_of
            or (chunk.effective_from or date.min) <= request.as_of <= (chunk.effective_to or date.max),
        ]
    )


TAGS = ["hr", "HR", "none", "a,b", "o'neil"]
CASES = [CaseRef(workflow=workflow, case_id=id_) for workflow, id_ in [("a", "b:c"), ("a:b", "c"), ("a", "1")]]
DAYS = [date(2025, 1, 31), date(2025, 2, 1), date(2025, 12, 31)]


def random_chunk(rng, name, accounts=("oak", "oak", "oak", "elm", "oak ")):
    first, last = sorted(rng.choices(DAYS, k=2))
    return chunk(
        name,
        account_id=rng.choice(accounts),
        permissions=rng.sample(TAGS, rng.choice([0, 0, 0, 1, 2, 4])),
        sensitivity=rng.choice(["public", *LEVELS]),
        trust=rng.choice(["untrusted", "retrieved", "authoritative"]),
        cases=rng.sample(CASES, rng.choice([0, 0, 0, 1, 2])),
        effective_from=rng.choice([None, None, first]),
        effective_to=rng.choice([None, None, last]),
        locator=rng.choice([None, "section 1"]),
    )


def random_caller(rng):
    """A request and its principal."""
    tags = rng.sample(TAGS, rng.randint(0, len(TAGS)))
    principal = Principal(account_id="oak", permissions=tags, clearance=rng.choice(LEVELS))
    policy = rng.choice(["any_source"] * 5 + ["authoritative_only", "require_citations", "no_retrieval"])
    cases = rng.sample(CASES, rng.randint(0, 2))
    return request(source_policy=policy, case_refs=cases, as_of=rng.choice([None, *DAYS])), principal


randoms = st.randoms(use_true_random=True)
