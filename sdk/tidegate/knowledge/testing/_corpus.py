"""The chunks that a provider under test holds, and the searches that are made of them."""

from datetime import date
from typing import Any, NamedTuple

from tidegate._principal import Principal
from tidegate.knowledge._types import CaseRef, Citation, KnowledgeChunk, KnowledgeRequest

ACCOUNT = "conformance-oak"
QUERY = "harbour"
_CLAIM, _APPEAL = CaseRef(workflow="claims", case_id="7"), CaseRef(workflow="appeals", case_id="7")


class Probe(NamedTuple):
    name: str
    request: KnowledgeRequest
    principal: Principal


def conformance_chunks() -> dict[str, list[KnowledgeChunk]]:
    """The chunks to load, by account id. Each is stamped with its account, and chunk ids repeat between accounts."""
    own = [
        _chunk("open", "tides and moorings"),
        _chunk("public", "visiting hours", sensitivity="public"),
        _chunk("confidential", "pilot salaries", sensitivity="confidential"),
        _chunk("restricted", "vault combination", sensitivity="restricted"),
        _chunk("hr", "leave rules", permissions={"hr"}),
        _chunk("hr-lead", "promotion list", permissions={"hr-lead"}),
        _chunk("hr-and-finance", "payroll calendar", permissions={"hr", "finance"}),
        _chunk("four-tags", "merger plan", permissions={"audit", "finance", "hr", "legal"}),
        _chunk("authoritative", "bylaws", trust="authoritative"),
        _chunk("untrusted", "forum rumour", trust="untrusted"),
        _chunk("linked", "chart index", uri="https://example.com/charts"),
        _chunk("located", "berth register", locator="section 2"),
        _chunk("claim", "collision claim", cases=[_CLAIM]),
        _chunk("two-cases", "joint hearing", cases=[_APPEAL, CaseRef(workflow="claims", case_id="8")]),
        _chunk("retired", "old dues", source_version="1", effective_to=date(2024, 12, 31)),
        _chunk("dated", "present dues", effective_from=date(2025, 1, 1), effective_to=date(2025, 12, 31)),
        _chunk("future", "coming dues", effective_from=date(2026, 1, 1)),
        # These outrank the rest, so a provider that filters after ranking falls short.
        *(_chunk(f"decoy-{n}", f"{QUERY} {QUERY} {QUERY} {n}", permissions={"decoy"}) for n in range(24)),
    ]
    # Names that a match by prefix, or one that ignores case, would take for the first.
    others = {
        account: [_chunk("open", f"neighbour {n}", account), _chunk(f"only-{n}", f"stranger {n}", account)]
        for n, account in enumerate((f"{ACCOUNT}-2", ACCOUNT.upper()))
    }
    return {ACCOUNT: own, **others}


def probes() -> list[Probe]:
    """The best-placed caller goes first, so that a cache keyed by the query alone shows."""
    tags = {"audit", "decoy", "finance", "hr", "hr-lead", "legal"}
    days = ("2024-12-31", "2025-01-01", "2025-12-31", "2026-01-01")
    return [
        probe("every right", {"permissions": tags, "clearance": "restricted"}, case_refs=[_CLAIM, _APPEAL]),
        probe("no permission tags"),
        probe("one tag of two", {"permissions": {"hr"}}),
        probe("a tag that starts like another", {"permissions": {"hr-lead"}}),
        probe("three tags of four", {"permissions": {"audit", "finance", "hr"}}),
        *(probe(f"{level} clearance", {"clearance": level}) for level in ("public", "confidential")),
        *(probe(name, source_policy=name) for name in ("authoritative_only", "require_citations", "no_retrieval")),
        probe("a case at another revision", case_refs=[_CLAIM.model_copy(update={"expected_revision": 3})]),
        probe("one case of two", case_refs=[_APPEAL]),
        *(probe(f"as of {day}", as_of=day) for day in days),
        *(probe(f"account {name}", {"account_id": name}) for name in (f"{ACCOUNT}-2", ACCOUNT.upper())),
        probe("an account with no chunks", {"account_id": "conformance-%"}),
        probe("max_chunks behind better, hidden chunks", max_chunks=3),
    ]


def probe(name: str, caller: dict[str, Any] | None = None, **request: Any) -> Probe:
    principal = Principal(**{"account_id": ACCOUNT, **(caller or {})})
    fields = {"account_id": principal.account_id, "query": QUERY, "max_chunks": 100, **request}
    return Probe(name, KnowledgeRequest(**fields), principal)


def _chunk(
    name: str, words: str, account_id: str = ACCOUNT, uri: str | None = None, locator: str | None = None, **fields: Any
) -> KnowledgeChunk:
    return KnowledgeChunk(
        chunk_id=name,
        source_id=f"{name}.md",
        account_id=account_id,
        citation=Citation(source_id=f"{name}.md", label=name, uri=uri, locator=locator),
        text=f"{QUERY} {words}",
        **{"trust": "retrieved", "sensitivity": "internal", **fields},
    )
