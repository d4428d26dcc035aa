"""What `tidegate knowledge` asks of a store, and how the answers read."""

import argparse
import base64
import difflib
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing, suppress
from functools import partial

from pydantic import ValidationError

from tidegate._errors import ConfigurationError
from tidegate._principal import Principal, checked_key
from tidegate._sql.database import Database
from tidegate.cli._answer import Answer, quoted
from tidegate.cli._formats import table_to_terminal
from tidegate.cli._location import Location
from tidegate.cli._page import NOTHING, Cell, Table, identifier, listed
from tidegate.knowledge import (
    Explanation,
    KnowledgeChunk,
    KnowledgeRequest,
    PostgresKnowledgeStore,
    SourcePolicy,
    SqliteKnowledgeStore,
    StoredSource,
)
from tidegate.knowledge._inspection import period_text
from tidegate.knowledge._store.schema import POSTGRES_FORMAT, SQLITE_FORMAT
from tidegate.knowledge._store.store import _KnowledgeStore as _Store
from tidegate.knowledge._types import first_fault, version_of
from tidegate.reports._errors import printable
from tidegate.reports._gate import plural

_MOST_LISTED = 5
_ACCOUNTS_COMPARED = 10_000


def look_up(options: argparse.Namespace) -> Answer:
    """Run the command that `options` names."""
    location = Location.of(options)
    with closing(location.existing(SQLITE_FORMAT, POSTGRES_FORMAT)) as database:
        with location.open(SqliteKnowledgeStore, PostgresKnowledgeStore) as store:
            answer = {"sources": _sources, "search": _search, "explain": _explain}[options.command](store, options)
        return answer._replace(notes=_with_account_notes(answer, database, options))


# Asking


def _sources(store: _Store, options: argparse.Namespace) -> Answer:
    read = partial(store.sources, options.account, part=options.part, limit=options.limit)
    page = read(cursor=None if options.cursor is None else _source_id_in(options.cursor))
    sources = list(page)
    while options.all and page.next_cursor:
        sources += (page := read(cursor=page.next_cursor))
    # The store's cursor is a source id, which a terminal or a shell might not pass on unchanged.
    cursor = page.next_cursor and base64.urlsafe_b64encode(page.next_cursor.encode()).decode()
    notes = [f"more sources follow: add --all, or --cursor {cursor}"] if cursor else []
    if not sources:
        within = f" in the part {options.part!r}" if options.part else ""
        notes.append(f"the account {options.account!r} has no {'more ' if options.cursor else ''}sources{within}")
    data = {"sources": [source.model_dump(mode="json") for source in sources], "next_cursor": cursor}
    return Answer(bool(sources), data, partial(_sources_text, sources), notes)


def _source_id_in(cursor: str) -> str:
    with suppress(ValueError):
        return checked_key(base64.b64decode(cursor, altchars="-_", validate=True).decode())
    raise ConfigurationError("--cursor is damaged: copy it whole from the page before, or leave it out")


def _search(store: _Store, options: argparse.Namespace) -> Answer:
    request = _request(options, query=options.query, max_chunks=options.limit)
    page = store.search(
        request,
        principal=_caller(options),
        profile="fast",
        cursor=options.cursor,
        shared_accounts=options.shared_account,
    )
    hits, cursor = list(zip(page.chunks, page.scores, strict=True)), page.nexus.next_cursor
    notes = [f"more chunks match: add --cursor {cursor}"] if cursor else []
    if request.source_policy == SourcePolicy.NO_RETRIEVAL:
        notes.append("nothing is searched under --source-policy no_retrieval")
    elif not hits:
        notes.append("nothing that this caller may see matches; `tidegate knowledge explain` says what hides a source")
    results = [{"score": score, "chunk": chunk.model_dump(mode="json")} for chunk, score in hits]
    text = partial(_hits_text, hits, options.account, full=options.full)
    return Answer(bool(hits), {"results": results, "next_cursor": cursor}, text, notes)


def _explain(store: _Store, options: argparse.Namespace) -> Answer:
    request = _request(options, query="")
    explanation = store.explain(
        options.source,
        principal=_caller(options),
        as_of=request.as_of,
        case_refs=request.case_refs,
        source_policy=request.source_policy,
        where=request.where,
        shared_accounts=options.shared_account,
    )
    data = {"visible": explanation.visible, **explanation.model_dump(mode="json")}
    notes = [] if explanation.chunks else ["`tidegate knowledge sources` lists the ids, which must match exactly"]
    return Answer(explanation.visible, data, partial(_explanation_text, explanation), notes)


def _caller(options: argparse.Namespace) -> Principal:
    return Principal(account_id=options.account, permissions=options.permission, clearance=options.clearance)


def _request(options: argparse.Namespace, **fields: object) -> KnowledgeRequest:
    where = defaultdict(list)
    for key, value in options.where:
        where[key].append(value)
    fields |= {"as_of": options.as_of, "case_refs": options.case, "source_policy": options.source_policy}
    try:
        return KnowledgeRequest.model_validate({"account_id": options.account, "where": where, **fields})
    except ValidationError as error:
        name, reason = first_fault(error)
    argument = "QUERY" if name == "query" else f"--{name}"
    raise ConfigurationError(f"{argument} is refused: {reason}")


def _with_account_notes(answer: Answer, database: Database, options: argparse.Namespace) -> list[str]:
    """Notes on accounts that are unknown or have vectors, and then the answer's own unless no account is known."""
    named = list(dict.fromkeys([options.account, *getattr(options, "shared_account", ())]))
    sql = "SELECT embedder IS NOT NULL FROM knowledge_accounts WHERE account_id = ?"
    rows = {account: database.query(sql, [account]) for account in named}
    notes = [_unknown_account(account, database) for account in named if not rows[account]]
    if options.command == "search" and any(row[0][0] for row in rows.values() if row):
        notes.append("this search is by words alone; the store has vectors, so one with its embedder may find more")
    return [*notes, *answer.notes] if any(rows.values()) else notes


def _unknown_account(account: str, database: Database) -> str:
    rows = database.query("SELECT account_id FROM knowledge_accounts ORDER BY account_id LIMIT ?", [_ACCOUNTS_COMPARED])
    known = {name.casefold(): name for (name,) in rows}
    if close := difflib.get_close_matches(account.casefold(), known, n=1):
        return f"the store has no account {account!r}; did you mean {known[close[0]]!r}?"
    examples = ", ".join(repr(name) for (name,) in rows[:_MOST_LISTED]) + " and more" * (len(rows) > _MOST_LISTED)
    return f"the store has no account {account!r}; it has {examples or 'none yet'}"


# Wording. All that comes from the store passes through `printable`.


def _sources_text(sources: Sequence[StoredSource]) -> str:
    if not sources:
        return ""
    rows = [
        {
            "Source": identifier(source.source_id),
            "Label": NOTHING if source.label == source.source_id else listed([source.label]),
            "Part": listed([source.part or ""]),
            "Versions": _some(source.versions),
            "Sensitivity": Cell(source.sensitivity.value),
            "Needs all of": _some(source.permissions),
            "Needs one of": _some(source.any_permissions),
            "In effect": listed([period_text(source.effective_from, source.effective_to)]),
            "Chunks": Cell(f"{source.chunks:,}"),
        }
        for source in sources
    ]
    used = [column for column in rows[0] if any(row[column] is not NOTHING for row in rows)]
    return table_to_terminal(Table("Sources", used[:-1], used[-1:], [[row[column] for column in used] for row in rows]))


def _some(names: Collection[str]) -> Cell:
    more = [f"and {len(names) - _MOST_LISTED:,} more"] if len(names) > _MOST_LISTED else []
    return listed([*sorted(names)[:_MOST_LISTED], *more])


def _hits_text(hits: Sequence[tuple[KnowledgeChunk, float]], account: str, *, full: bool) -> str:
    return "\n".join(
        "".join(f"{line}\n" for line in _hit_lines(chunk, score, account, full=full)) for chunk, score in hits
    )


def _hit_lines(chunk: KnowledgeChunk, score: float, account: str, *, full: bool) -> Iterator[str]:
    citation, version = chunk.citation, version_of(chunk)
    details = [
        f"source {chunk.source_id}",
        f"chunk {chunk.chunk_id}",
        None if chunk.account_id == account else f"shared by {chunk.account_id}",
        version and f"version {version}",
        period_text(chunk.effective_from, chunk.effective_to),
    ]
    yield printable(f"{score:.2f}  {', '.join(filter(None, [citation.label, citation.locator]))}")
    yield printable(f"   {', '.join(filter(None, details))}")
    if citation.uri:
        yield printable(f"   {citation.uri}")
    yield from quoted(chunk.text, full=full)


def _explanation_text(explanation: Explanation) -> str:
    if not explanation.chunks:
        return printable(f"NOT STORED: no chunk has the source id {explanation.source_id!r}") + "\n"
    visible, chunks = explanation.visible_chunks, explanation.chunks
    verdict = "VISIBLE" if visible == chunks else "PARTLY VISIBLE" if visible else "HIDDEN"
    lines = [f"{verdict}: the caller sees {visible:,} of {plural(chunks, 'chunk')} of {explanation.source_id!r}"]
    lines += [f"  {why.condition} ({plural(why.chunks, 'chunk')}): {why.detail}" for why in explanation.reasons]
    return "".join(f"{printable(line)}\n" for line in lines)
