"""Searches a provider as many callers, and compares what it gives with what each may see."""

from collections.abc import Iterator, Sequence

from tidegate._errors import TidegateError
from tidegate._steps import Call, Steps, arun, run
from tidegate.knowledge._access import Access, Viewer, is_visible
from tidegate.knowledge._errors import KnowledgeUnauthorizedError
from tidegate.knowledge._failures import describe
from tidegate.knowledge._provider import AnyProvider, check_provider
from tidegate.knowledge._types import KnowledgeChunk
from tidegate.knowledge.testing._corpus import ACCOUNT, QUERY, Probe, conformance_chunks, probe, probes

_ODD_QUERIES = (f'{QUERY}" OR *:* -- (', f"{QUERY}' OR '1'='1", f"{QUERY}\0%s {{}} \\")


class ConformanceError(TidegateError, AssertionError):
    """A provider broke the rules. The message has a line for each fault."""


def check_conformance(provider: AnyProvider) -> None:
    """Raise `ConformanceError` unless `provider`, loaded with `conformance_chunks()`, follows the access rule.

    It must give all that a caller may see and nothing else, unaltered, best first and within `max_chunks`.
    """
    run(_check(provider))


async def acheck_conformance(provider: AnyProvider) -> None:
    """The same checks, through `aretrieve` if the provider has it."""
    await arun(_check(provider))


def _check(provider: AnyProvider) -> Steps[None]:
    check_provider(provider)
    corpus = [chunk for chunks in conformance_chunks().values() for chunk in chunks]
    best = corpus[0]
    ranking = probe("best first", query=best.text)
    foreign = probe("a request for another account", {"account_id": f"{ACCOUNT}-2"}, account_id=ACCOUNT)
    odd = [probe("a query that is only text", query=query) for query in _ODD_QUERIES]
    faults: list[str] = []
    for each in (*probes(), ranking, foreign, *odd):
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


def _faults(probe: Probe, reply: Sequence[KnowledgeChunk], corpus: Sequence[KnowledgeChunk]) -> Iterator[str]:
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
    if probe.request.query == QUERY and len(returned & visible) < min(limit, len(visible)):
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
