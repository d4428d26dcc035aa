"""`--transcripts`: finds the transcript of each failure, and cuts it down to text that is safe to show."""

import json
import re
from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from tidegate.cli._page import Cell, Excerpt, Passage, Table, Tone, identifier
from tidegate.reports import Report, Sample, Status
from tidegate.reports._errors import printable
from tidegate.reports._gate import plural

if TYPE_CHECKING:
    from tidegate.evals import ToolCall
    from tidegate.evals._transcripts import Transcript

_NOT_PASSING: dict[Status, Tone] = {Status.FAIL: "bad", Status.ERROR: "warn", Status.UNVERIFIED: "warn"}
_ROLES = ("system", "developer", "user", "assistant")
_FRAME = r"^  File .*\n(?:    .*\n)*"
_CLUTTER = re.compile(r'^ +[~^]+\n|(?<=^  File ").*[/\\]site-packages[/\\]', re.MULTILINE)
_SPACES = re.compile(r"[\u00a0\u2000-\u200a\u202f\u205f\u3000]")  # These are visible, and common in ordinary text.
_OPENING = 2  # passages kept from the start of a long conversation, which say what was asked


class Bounds(NamedTuple):
    """How much is shown."""

    transcripts: int | None
    alike: int | None
    """Trials of one scenario that failed in the same way."""
    frames: int
    """Of one traceback, the innermost."""
    passages: int
    """Of one conversation."""
    lines: int
    characters: int
    """Of one passage, as are `lines`."""


ON_A_SCREEN = Bounds(transcripts=20, alike=1, frames=2, passages=10, lines=8, characters=600)
ON_A_PAGE = Bounds(transcripts=200, alike=3, frames=5, passages=40, lines=60, characters=4_000)
EVERY_FAILURE = Bounds(transcripts=None, alike=None, frames=100, passages=400, lines=400, characters=20_000)


class Transcripts:
    """The transcripts of the samples that did not pass, from any of several directories."""

    def __init__(self, directories: Sequence[Path], batches: Sequence[Report], bounds: Bounds) -> None:
        from tidegate.evals._transcripts import read_transcripts

        self._bounds = bounds
        # By identity, since batches from several processes may repeat a scenario and a trial index.
        self._found: dict[int, Transcript] = {}
        self._shown: set[int] = set()
        self._failures: defaultdict[str, list[Sample]] = defaultdict(list)
        for number, batch in enumerate(batches):
            failures = [sample for sample in batch.samples if _failed(sample)]
            for sample in failures:
                self._failures[identifier(sample.scenario_id).text].append(sample)
            # The first batch is always read, so that a mistyped directory is noticed before anything fails.
            for directory in directories if failures or number == 0 else ():
                read = read_transcripts(directory, batch)
                keys = ((id(sample), (sample.scenario_id, sample.trial_index)) for sample in failures)
                self._found |= {identity: read[key] for identity, key in keys if key in read}

    def of(self, sample: Sample) -> "Transcript | None":
        return self._found.get(id(sample))

    def warnings(self) -> list[Cell]:
        """A warning if some failures have no transcript."""
        failures = sum(map(len, self._failures.values()))
        if failures == len(self._found):
            return []
        missing = f"No transcript was found for {failures - len(self._found):,} of {plural(failures, 'failed sample')}."
        return [Cell(f"{missing} Give the directory that this run had as transcripts=.", "warn")]

    def beside(self, table: Table, cases: Iterable[tuple[str, str]]) -> Table:
        """A list of `cases`, each a scenario and an evaluator, with the transcripts of its failures."""
        evaluators = defaultdict(set)
        for scenario, evaluator in cases:
            evaluators[identifier(scenario).text].add(evaluator)
        rows = table.rows[: table.most_rows if self._bounds is ON_A_SCREEN else None]
        scenarios = dict.fromkeys(row[0].text for row in rows)
        excerpts = {scenario: found for scenario in scenarios if (found := self._excerpts(scenario, evaluators))}
        return replace(table, excerpts=excerpts)

    def _excerpts(self, scenario: str, evaluators: dict[str, set[str]]) -> list[Excerpt]:
        failures = [each for each in self._failures.get(scenario, []) if _failed(each) & {*evaluators[scenario], None}]
        found = [sample for sample in failures if id(sample) in self._found]
        fresh = [sample for sample in found if id(sample) not in self._shown]
        alike = defaultdict(list)
        for sample in fresh:
            alike[sample.target_error_class, _failed(sample)].append(sample)
        chosen = [sample for samples in alike.values() for sample in samples[: self._bounds.alike]]
        if self._bounds.transcripts is not None:
            chosen = chosen[: self._bounds.transcripts - len(self._shown)]
        self._shown.update(map(id, chosen))
        excerpts = [
            _excerpt(sample, self._found[id(sample)], self._bounds)
            for sample in sorted(chosen, key=lambda sample: sample.trial_index)
        ]
        for count, remark in [
            (len(found) - len(fresh), "shown above"),
            (len(fresh) - len(chosen), "left out; --all shows every one"),
            (len(failures) - len(found), "with no transcript"),
        ]:
            if count:
                excerpts.append(Excerpt(Cell(f"{plural(count, 'failed trial')} {remark}", "muted")))
        return excerpts


def _failed(sample: Sample) -> frozenset[str | None]:
    """The evaluators that the sample did not pass, or `None` for a crash."""
    if sample.target_error is not None:
        return frozenset([None])
    return frozenset(each.evaluator for each in sample.assessments if each.status in _NOT_PASSING)


def _excerpt(sample: Sample, transcript: "Transcript", bounds: Bounds) -> Excerpt:
    """Why the trial failed, then what was said, the other evaluators' comments, and the ids that lead to its trace."""
    conversation = list(_conversation(transcript))
    if (extra := len(conversation) - bounds.passages) > 0:
        conversation[_OPENING : _OPENING + extra] = [_Step("", f"[{plural(extra, 'step')} left out]", "muted")]
    ids = [_Step("run ids", "\n".join(transcript.run_ids), "muted"), _Step("trace id", transcript.trace_id, "muted")]
    others = [each for each in transcript.explanations if each.text and each.status not in _NOT_PASSING]
    parts = [
        *_reasons(transcript, bounds),
        *conversation,
        *(_Step(each.status.value, f"{each.evaluator}\n{each.text}", "muted") for each in others),
        *(each for each in ids if each.text),
    ]
    statuses = {each.evaluator: each.status for each in sample.assessments if each.status in _NOT_PASSING}
    outcome = next((status.value for status in _NOT_PASSING if status in statuses.values()), "crash")
    return Excerpt(
        Cell(f"Trial {sample.trial_index}: {outcome}"),
        [Passage(Cell(each.label, each.tone), _lines(each.text, bounds)) for each in parts],
        printable(", ".join(statuses) or transcript.exception.partition("\n")[0][: bounds.characters]),
    )


class _Step(NamedTuple):
    label: str
    """Always a word of ours, so that content cannot pass for another speaker."""
    text: str
    tone: Tone = ""


def _reasons(transcript: "Transcript", bounds: Bounds) -> Iterator[_Step]:
    if transcript.exception:
        yield _Step("exception", transcript.exception, "bad")
    if frames := transcript.traceback.rstrip().removesuffix(transcript.exception):
        yield _Step("traceback", _innermost(frames, bounds.frames), "muted")
    for each in transcript.explanations:
        if each.status in _NOT_PASSING:
            text = _innermost(each.text, bounds.frames) if each.status is Status.ERROR else each.text
            yield _Step(each.status.value, f"{each.evaluator}\n{text}", _NOT_PASSING[each.status])
    if transcript.scenario.get("expected") is not None:
        yield _Step("expected", _text(transcript.scenario["expected"]))


def _innermost(traceback: str, most: int) -> str:
    """The last frames of each exception in a chain. The outer ones are the framework's, and alike in every crash."""

    def shorten(stack: re.Match[str]) -> str:
        frames = re.findall(_FRAME, stack[0], re.MULTILINE)
        gap = f"  [{plural(len(frames) - most, 'frame')} left out]\n" if len(frames) > most else ""
        return gap + "".join(frames[-most:])

    return re.sub(f"(?:{_FRAME})+", shorten, _CLUTTER.sub("", traceback), flags=re.MULTILINE)


def _conversation(transcript: "Transcript") -> Iterator[_Step]:
    """What was asked and said, and the outcome if no message holds it."""
    if not transcript.messages:
        asked = {key: value for key, value in transcript.scenario.items() if key != "expected" and value is not None}
        if asked:
            yield _Step("input", _text(asked["input"] if asked.keys() == {"input"} else asked))
    errors = {call.result for call in transcript.tool_calls if call.is_error}
    said = [each for message in transcript.messages for each in _message(message, errors)]
    yield from _with_other_calls(said, transcript.tool_calls)
    if transcript.answer and all(each.text != transcript.answer for each in said):
        yield _Step("answer", transcript.answer)
    if transcript.structured is not None:
        yield _Step("structured", _text(transcript.structured))


def _with_other_calls(said: list[_Step], calls: Sequence["ToolCall"]) -> Iterator[_Step]:
    """Add the calls and results that the messages lack, such as a subagent's or those that were summarised away.

    They go before the next call that the messages do have, or else before the final reply.
    """
    places = defaultdict(list)
    for place, each in enumerate(said):
        if each.label == "call":
            places[each.text].append(place)
    results = Counter(each.text for each in said if each.label in {"result", "tool error"})
    others: defaultdict[int, deque[_Step]] = defaultdict(deque)
    following = len(said) - (bool(said) and said[-1].label == "assistant")
    for call in reversed(calls):  # From the end, since the messages may begin with those of earlier runs.
        asked_for = _call(call.name, call.arguments)
        held = places[asked_for]
        results[call.result] -= bool(held)
        if call.refused and not call.result:
            others[following].appendleft(_Step("refused", call.name, "warn"))
        elif not held or (call.result and results[call.result] < 0):
            others[following].appendleft(_result(call.result, failed=call.is_error))
        if held:
            following = held.pop()
        else:
            others[following].appendleft(_Step("other call", asked_for))
    for place, each in enumerate(said):
        yield from [*others[place], each]
    yield from others[len(said)]


def _message(message: Any, errors: set[str]) -> Iterator[_Step]:
    """A message in OpenAI's chat format. A target of the user's own may have given anything else."""
    if not isinstance(message, dict) or "role" not in message:
        yield _Step("message", _text(message))
        return
    role, text, calls = message["role"], _text(message.get("content") or ""), message.get("tool_calls") or []
    if role == "tool":
        yield _result(text, failed=text in errors)
    elif text or not calls:
        yield _Step(role, text) if role in _ROLES else _Step("message", f"{_text(role)}: {text}")
    for call in calls if isinstance(calls, list) else [calls]:
        match call:
            case {"function": {"name": name, "arguments": arguments}}:
                yield _Step("call", _call(name, arguments))
            case _:
                yield _Step("call", _text(call))


def _result(text: str, *, failed: bool) -> _Step:
    return _Step("tool error", text, "bad") if failed else _Step("result", text)


def _call(name: Any, arguments: Any) -> str:
    """The same text whether the arguments are JSON, as in a message, or a value."""
    with suppress(TypeError, ValueError, RecursionError):
        arguments = _text(json.loads(arguments))
    return f"{_text(name)} {_text(arguments)}"


def _text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _lines(text: str, bounds: Bounds) -> list[Cell]:
    """The text's lines, with invisible characters spelled out. Of a long text, its start and its end."""
    text = text.rstrip()
    if len(text) <= bounds.characters and text.count("\n") < bounds.lines:
        return _printable_lines(text)
    characters, lines = bounds.characters // 2, bounds.lines // 2
    start = "\n".join(text[:characters].split("\n")[:lines])
    end = "\n".join(text[-characters:].split("\n")[-lines:])
    gap = Cell(f"[{plural(len(text) - len(start) - len(end), 'character')} left out]", "muted")
    return [*_printable_lines(start), gap, *_printable_lines(end)]


def _printable_lines(text: str) -> list[Cell]:
    spaced = _SPACES.sub(" ", text.expandtabs(4))
    return [Cell(printable(line)) for line in re.split(r"\r?\n", spaced)]
