"""The evaluator of citations."""

import json
from collections.abc import Iterable

from tidegate._citations import find_citation_ids
from tidegate.evals._arguments import checked_name
from tidegate.evals._evaluator import PAUSED, Evaluator, Verdict, count, judged
from tidegate.evals._observation import Observation


def valid_citations(
    *,
    sources: Iterable[str] = ("search_knowledge",),
    required: bool = False,
    allow_earlier: bool = True,
    name: str = "valid_citations",
) -> Evaluator:
    """Fails when the answer cites an id (`src-…`) that was not retrieved. It does not judge whether a claim is true.

    An id counts if it is that of a record from one of the `sources` tools or of a retriever's document, and not if it
    only appears in some text. Those of earlier turns count unless `allow_earlier` is false. With `required`, an answer
    that cites nothing fails. A paused run is skipped.
    """
    tools = {checked_name(tool, "A source's name") for tool in ([sources] if isinstance(sources, str) else sources)}

    def check(observation: Observation) -> Verdict:
        if observation.paused:
            return PAUSED
        current, known = _retrieved(observation, tools)
        cited = set(find_citation_ids(observation.answer))
        earlier, invented = (cited & known) - current, cited - known - current
        faults = {
            "citation_invented": invented,
            "citation_from_earlier_turn": earlier and not allow_earlier,
            "citation_missing": required and not cited,
        }
        return judged(
            next((code for code, applies in faults.items() if applies), None),
            count("citations", len(cited)),
            count("citations_earlier", len(earlier)),
            count("citations_invented", len(invented)),
        )

    options = [word for word, on in (("required", required), ("current", not allow_earlier)) if on]
    return Evaluator(name=name, revision=",".join(["1", *options]), check=check)


def _retrieved(observation: Observation, tools: set[str]) -> tuple[set[str], set[str]]:
    """The ids retrieved in this turn, and those anywhere in the conversation."""
    this_turn: set[str] = set()
    known: set[str] = set()
    for message in observation.messages:
        if message["role"] == "user":
            this_turn.clear()
        elif message["role"] == "tool" and message.get("name") in tools:
            ids = _record_ids(message["content"])
            this_turn |= ids  # A resumed run did not make the calls that came before its interrupt.
            known |= ids
    for call in observation.tool_calls:
        if call.name in tools and not call.is_error:
            this_turn |= _record_ids(call.result)
    this_turn.update(str(each["metadata"].get("citation_id", each["id"])) for each in observation.documents)
    return this_turn, known


def _record_ids(reply: str) -> set[str]:
    try:
        return {record["id"] for record in json.loads(reply)["records"] if isinstance(record.get("id"), str)}
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return set()
