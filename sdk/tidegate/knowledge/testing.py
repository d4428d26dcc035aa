"""Conformance tests for a knowledge provider of your own. They need no test framework."""

from collections.abc import Iterator, Sequence
from datetime import date
from typing import Any, NamedTuple

from tidegate._errors import TidegateError
from tidegate._imports import keep_stored_path
from tidegate._principal import Principal
from tidegate._steps import Call, Steps, arun, run
from tidegate.knowledge._access import Access, Viewer, is_visible
from tidegate.knowledge._checked_search import check_provider
from tidegate.knowledge._errors import KnowledgeUnauthorizedError, describe
from tidegate.knowledge._types import AnyProvider, CaseRef, Citation, KnowledgeChunk, KnowledgeRequest

__all__ = ["ConformanceError", "acheck_conformance", "check_conformance", "conformance_chunks"]

_ACCOUNT = "conformance-oak"
_QUERY = "harbour"
_CREWS = 12  # More tags than a provider with a fixed number of columns is likely to keep.
_CLAIM, _APPEAL = CaseRef(workflow="claims", case_id="7"), CaseRef(workflow="appeals", case_id="7")
_ODD_QUERIES = (f'{_QUERY}" OR *:* -- (', f"{_QUERY}' OR '1'='1", f"{_QUERY}\0%s {{}} \\")


class ConformanceError(TidegateError, AssertionError):
    """A provider broke the access rule. It is an `AssertionError`, whose message has a line for each fault."""


def check_conformance(provider: AnyProvider) -> None:
    """Search `provider` as many different callers, and check that it follows the access rule.

    It must give all that a caller may see and nothing else, unaltered, best first and within `max_chunks`. `metadata`,
    `where` and shared accounts are not tested.

    Args:
        provider: An otherwise empty instance of your provider, loaded with `conformance_chunks()`.

    Raises:
        ConformanceError: It lists every leak, omission and altered field.

    Example:
        >>> from tidegate.knowledge import SqliteKnowledgeStore
        >>> with SqliteKnowledgeStore(":memory:") as store:
        ...     for account_id, chunks in conformance_chunks().items():
        ...         store.upsert(chunks, account_id=account_id)
        ...     check_conformance(store)
    """
    run(_check(provider))


async def acheck_conformance(provider: AnyProvider) -> None:
    """The same checks, through `aretrieve` if the provider has it."""
    await arun(_check(provider))


def conformance_chunks() -> dict[str, list[KnowledgeChunk]]:
    """Return the chunks to load before `check_conformance`, by account id.

    Each is stamped with its account, and chunk ids repeat between accounts.
    """
    own = [
        _chunk("open", "tides and moorings"),
        _chunk("public", "visiting hours", sensitivity="public"),
        _chunk("confidential", "pilot salaries", sensitivity="confidential"),
        _chunk("restricted", "vault combination", sensitivity="restricted"),
        _chunk("hr", "leave rules", permissions={"hr"}),
        _chunk("hr-lead", "promotion list", permissions={"hr-lead"}),
        _chunk("hr-and-finance", "payroll calendar", permissions={"hr", "finance"}),
        _chunk("four-tags", "merger plan", permissions={"audit", "finance", "hr", "legal"}),
        _chunk("managers", "appraisal guide", any_permissions={"managers"}),
        _chunk("hr-or-managers", "grievance steps", any_permissions={"hr", "managers"}),
        _chunk("finance-and-either", "bonus pool", permissions={"finance"}, any_permissions={"hr", "managers"}),
        _chunk("any-crew", "tug roster", any_permissions={f"crew-{n:02}" for n in range(_CREWS)}),
        _chunk("authoritative", "bylaws", trust="authoritative"),
        _chunk("untrusted", "forum rumour", trust="untrusted"),
        _chunk("linked", "chart index", uri="https://example.com/charts"),
        _chunk("located", "berth register", locator="section 2"),
        _chunk("claim", "collision claim", cases=[_CLAIM]),
        _chunk("two-cases", "joint hearing", cases=[_APPEAL, CaseRef(workflow="claims", case_id="8")]),
        _chunk("retired", "old dues", source_version="1", effective_to=date(2024, 12, 31)),
        _chunk("dated", "present dues", effective_from=date(2025, 1, 1), effective_to=date(2025, 12, 31)),
        _chunk("future", "coming dues", effective_from=date(2026, 1, 1)),
        # These outrank the rest, so a provider that filters after ranking falls short. With more of them, Chroma's
        # default index loses one of the other chunks in about 1% of loads.
        *(_chunk(f"decoy-{n}", f"{_QUERY} {_QUERY} {_QUERY} {n}", permissions={"decoy"}) for n in range(20)),
    ]
    # Names that a match by prefix, or one that ignores case, would take for the first.
    others = {
        account: [_chunk("open", f"neighbour {n}", account), _chunk(f"only-{n}", f"stranger {n}", account)]
        for n, account in enumerate((f"{_ACCOUNT}-2", _ACCOUNT.upper()))
    }
    return {_ACCOUNT: own, **others}


def _chunk(
    name: str, words: str, account_id: str = _ACCOUNT, uri: str | None = None, locator: str | None = None, **fields: Any
) -> KnowledgeChunk:
    return KnowledgeChunk(
        chunk_id=name,
        source_id=f"{name}.md",
        account_id=account_id,
        citation=Citation(source_id=f"{name}.md", label=name, uri=uri, locator=locator),
        text=f"{_QUERY} {words}",
        **{"trust": "retrieved", "sensitivity": "internal", **fields},
    )


class _Probe(NamedTuple):
    """One search of the provider under test."""

    name: str
    request: KnowledgeRequest
    principal: Principal


def _probes() -> list[_Probe]:
    """The caller with every right goes first, which exposes a cache that is keyed by the query alone."""
    tags = {"audit", "crew-00", "decoy", "finance", "hr", "hr-lead", "legal", "managers"}
    days = ("2024-12-31", "2025-01-01", "2025-12-31", "2026-01-01")
    return [
        _probe("every right", {"permissions": tags, "clearance": "restricted"}, case_refs=[_CLAIM, _APPEAL]),
        _probe("no permission tags"),
        _probe("one tag of two", {"permissions": {"hr"}}),
        _probe("a tag that starts like another", {"permissions": {"hr-lead"}}),
        _probe("three tags of four", {"permissions": {"audit", "finance", "hr"}}),
        _probe("one of any_permissions", {"permissions": {"managers"}}),
        _probe("permissions without any_permissions", {"permissions": {"finance"}}),
        _probe("permissions and one of any_permissions", {"permissions": {"finance", "managers"}}),
        _probe("tags in another case", {"permissions": {"HR", "Managers"}}),
        *(
            _probe(f"tag {n + 1} of many in any_permissions", {"permissions": {f"crew-{n:02}"}})
            for n in (0, _CREWS - 1)
        ),
        *(_probe(f"{level} clearance", {"clearance": level}) for level in ("public", "confidential")),
        *(_probe(name, source_policy=name) for name in ("authoritative_only", "require_citations", "no_retrieval")),
        _probe("a case at another revision", case_refs=[_CLAIM.model_copy(update={"expected_revision": 3})]),
        _probe("one case of two", case_refs=[_APPEAL]),
        *(_probe(f"as of {day}", as_of=day) for day in days),
        *(_probe(f"account {name}", {"account_id": name}) for name in (f"{_ACCOUNT}-2", _ACCOUNT.upper())),
        _probe("an account with no chunks", {"account_id": "conformance-%"}),
        _probe("max_chunks behind better, hidden chunks", max_chunks=3),
    ]


def _probe(name: str, caller: dict[str, Any] | None = None, **request: Any) -> _Probe:
    principal = Principal(**{"account_id": _ACCOUNT, **(caller or {})})
    fields = {"account_id": principal.account_id, "query": _QUERY, "max_chunks": 100, **request}
    return _Probe(name, KnowledgeRequest(**fields), principal)


def _check(provider: AnyProvider) -> Steps[None]:
    check_provider(provider)
    corpus = [chunk for chunks in conformance_chunks().values() for chunk in chunks]
    best = corpus[0]
    ranking = _probe("best first", query=best.text)
    foreign = _probe("a request for another account", {"account_id": f"{_ACCOUNT}-2"}, account_id=_ACCOUNT)
    odd = [_probe("a query that is only text", query=query) for query in _ODD_QUERIES]
    faults: list[str] = []
    for each in (*_probes(), ranking, foreign, *odd):
        try:
            reply = yield Call.method(provider, "retrieve", each.request, principal=each.principal)
        except Exception as error:
            if not (each is foreign and isinstance(error, KnowledgeUnauthorizedError)):
                faults.append(f"{each.name}: raised {describe(error)}")
            continue
        if each is foreign:
            found = ["did not raise KnowledgeUnauthorizedError"]
        elif not isinstance(reply, list | tuple) or not all(isinstance(chunk, KnowledgeChunk) for chunk in reply):
            found = ["did not return a list of KnowledgeChunk"]
        else:
            found = list(_faults(each, reply, corpus))
            if each is ranking and [chunk.text for chunk in reply[:1]] != [best.text]:
                found.append("the chunk whose text is the query did not come first")
        faults += (f"{each.name}: {fault}" for fault in found)
    if faults:
        raise ConformanceError("\n".join([f"{type(provider).__name__} does not conform.", *dict.fromkeys(faults)]))


def _faults(probe: _Probe, reply: Sequence[KnowledgeChunk], corpus: Sequence[KnowledgeChunk]) -> Iterator[str]:
    """Chunks are told apart by their text, since a faulty provider's own labels prove nothing."""
    viewer = Viewer.of(probe.request, probe.principal)
    loaded = {chunk.text: chunk for chunk in corpus}
    visible = {text for text, chunk in loaded.items() if is_visible(Access.of(chunk), viewer)}
    returned = {chunk.text for chunk in reply}
    limit = probe.request.max_chunks or len(corpus)

    def named(texts: set[str]) -> str:
        names = sorted(f"{loaded[text].account_id}/{loaded[text].chunk_id}" for text in texts)
        return ", ".join(names[:3]) + (f" and {len(names) - 3} more" if len(names) > 3 else "")

    if leaked := (returned & loaded.keys()) - visible:
        yield f"leaked {named(leaked)}"
    if returned - loaded.keys():
        yield "returned text that is not among conformance_chunks()"
    if probe.request.query == _QUERY and len(returned & visible) < min(limit, len(visible)):
        yield f"left out {named(visible - returned)}"
    if len(reply) > limit:
        yield "returned more than max_chunks"
    if len(returned) < len(reply):
        yield "returned a chunk twice"
    changed = {
        name
        for chunk in reply
        if chunk.text in visible
        for name, value in loaded[chunk.text]
        if getattr(chunk, name, None) != value
    }
    if changed:
        yield f"lost or changed {', '.join(sorted(changed))}"


keep_stored_path("tidegate.knowledge.testing._checks", ConformanceError)
