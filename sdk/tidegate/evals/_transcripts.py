"""Transcripts: what was said in a run and why each evaluator judged it so. They hold content, so they are written only
when asked, apart from the report, where only their owner can read them and git does not look.
"""

import hashlib
import json
import os
import re
import threading
import traceback
from collections.abc import Iterator
from contextlib import suppress
from itertools import takewhile
from pathlib import Path
from typing import Any, Literal
from urllib.parse import quote

from pydantic import ConfigDict

from tidegate import ConfigurationError
from tidegate._model import Model
from tidegate._telemetry import SpanRef, warn
from tidegate.evals._errors import describe_error
from tidegate.evals._measure import is_verdict
from tidegate.evals._observation import ModelCall, Observation, ToolCall
from tidegate.evals._scenarios import definition
from tidegate.reports import Assessment, DecodedTargetError, Report, Sample, Status, Timestamp
from tidegate.reports._format import TRANSCRIPTS_SUFFIX

_MAX_STEM_BYTES = 200
_PART = re.compile(r"(\.part\d+)+$")
"""The end of the id of a report that was split from a batch. Its transcripts are under the batch's id."""


class Explanation(Model):
    """What one evaluator concluded, and its reasons."""

    evaluator: str
    status: Status
    text: str


class Transcript(Model):
    """One line of a transcript file. Values of the user's own types are held as JSON, or else as their `repr`."""

    model_config = ConfigDict(extra="ignore")

    version: Literal["transcript/v1"] = "transcript/v1"
    report_id: str
    scenario_id: str
    trial_index: int
    recorded_at: Timestamp
    run_ids: tuple[str, ...] = ()
    """The root runs, by the ids that LangSmith knows them by."""
    trace_id: str = ""
    """OpenTelemetry's, in hexadecimal, if that is turned on."""
    scenario: dict[str, Any]
    """Its `input` or its `turns`, and `expected` if it has that."""
    messages: tuple[Any, ...] = ()
    """In OpenAI's chat format, with the questions and earlier turns that a summariser took out of the state."""
    answer: str = ""
    structured: Any = None
    tool_calls: tuple[ToolCall, ...] = ()
    model_calls: tuple[ModelCall, ...] = ()
    exception: str = ""
    """The type and message of what the agent raised, or the class of a target error that has none."""
    traceback: str = ""
    explanations: tuple[Explanation, ...] = ()


class TranscriptWriter:
    """Appends transcripts to one file for each report. Safe to use from many threads."""

    def __init__(self, directory: str | os.PathLike[str]) -> None:
        if not isinstance(directory, str | os.PathLike) or not (name := os.fspath(directory)) or "\0" in name:
            raise ConfigurationError("transcripts= takes the path of a directory, or None to keep no transcripts.")
        self._directory = Path(directory).absolute()
        self._locks: dict[int, threading.Lock] = {}
        try:
            self._prepare()
        except OSError as error:
            raise ConfigurationError(
                f"Transcripts cannot be kept in {self._directory}: {error.strerror}. Choose a directory that this "
                "user can write to."
            ) from None

    def write(self, report_id: str, sample: Sample, observation: Observation, span: SpanRef | None) -> None:
        """Add a sample's transcript. A failure is logged, so that it never costs the sample."""
        try:
            line = _encode(_transcript(report_id, sample, observation, span))
            # A forked child needs a lock of its own, since it may have inherited one that is held.
            with self._locks.setdefault(os.getpid(), threading.Lock()):
                self._prepare()  # Someone may have cleared the directory out since.
                _append(self._directory / _file_name(report_id), line)
        except Exception as error:
            cause = error.strerror if isinstance(error, OSError) else describe_error(error)
            warn("evals", "A transcript could not be written in %s: %s.", self._directory, cause, level="ERROR")

    def _prepare(self) -> None:
        """Make the directory, and have git ignore the transcripts in it. Other files there are left as they are."""
        self._directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        with (self._directory / ".gitignore").open("a+b") as rules:
            rules.seek(0)
            found, rule = rules.read(), f"*{TRANSCRIPTS_SUFFIX}".encode()
            if rule not in found.splitlines():
                rules.write(b"%s\n%s\n" % (b"" if found else b"/.gitignore", rule))


def _append(path: Path, line: bytes) -> None:
    def for_owner(name: str, flags: int) -> int:
        return os.open(name, flags | getattr(os, "O_NOFOLLOW", 0), 0o600)

    with open(path, "a+b", opener=for_owner) as file:
        if file.tell():
            with suppress(OSError):  # A CI cache or an archive may have restored it with a wider mode.
                path.chmod(0o600)
            file.seek(-1, os.SEEK_END)
            if file.read() != b"\n":  # A full disk or a kill left half a line.
                line = b"\n" + line
        file.write(line)


def _file_name(report_id: str) -> str:
    stem = quote(_PART.sub("", report_id), safe="@+")
    return (stem if len(stem) <= _MAX_STEM_BYTES else hashlib.sha256(stem.encode()).hexdigest()) + TRANSCRIPTS_SUFFIX


def _transcript(report_id: str, sample: Sample, observation: Observation, span: SpanRef | None) -> Transcript:
    error = sample.target_error
    raised = error if isinstance(error, BaseException) and not isinstance(error, DecodedTargetError) else None
    return Transcript(
        report_id=report_id,
        scenario_id=sample.scenario_id,
        trial_index=sample.trial_index,
        recorded_at=Timestamp.now(),
        run_ids=observation.run_ids,
        trace_id=f"{span.trace_id:032x}" if span else "",
        scenario={name: _as_json(value) for name, value in definition(observation.scenario).items()},
        messages=tuple(_conversation(observation)),
        answer=observation.answer,
        structured=_as_json(observation.structured),
        tool_calls=tuple(
            call.model_copy(update={"arguments": _as_json(call.arguments)}) for call in observation.tool_calls
        ),
        model_calls=observation.model_calls,
        exception=_summary(raised) if raised is not None else sample.target_error_class or "",
        traceback="".join(traceback.format_exception(raised)) if raised is not None else "",
        explanations=tuple(_explanation(each) for each in sample.assessments if is_verdict(each)),
    )


def _conversation(observation: Observation) -> list[Any]:
    """Each turn's question and what it added, though the agent may have summarised or trimmed them away since."""
    given = observation.scenario.input
    inputs = dict(enumerate(given if observation.turns and isinstance(given, list) else [given]))
    said: list[Any] = []
    before: list[Any] = []
    for number, turn in enumerate(observation.turns or [observation]):
        now = [_as_json(message) for message in turn.messages]
        added, question = _added(before, now), _last_text(_as_json(inputs.get(number)))
        if question and (said or added) and not any(_asks(message, question) for message in added):
            said.append({"role": "user", "content": question})
        said += added
        before = now or before
    # A target of the user's own may give its turns no messages.
    return said if before else [_as_json(message) for message in observation.messages]


def _added(before: list[Any], now: list[Any]) -> list[Any]:
    """The messages of a conversation that it did not have a turn earlier."""
    if now[: len(before)] == before:
        return now[len(before) :]

    def overlap(end: int) -> int:
        pairs = zip(reversed(before), reversed(now[:end]), strict=False)
        return len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))

    # After what is left of the earlier turns everything is new, even a repeated "Yes".
    end = max(range(len(now)), key=overlap, default=0)
    return [message for message in now[:end] if message not in before] + now[end:]


def _asks(message: Any, question: str) -> bool:
    """Whether the message is the question, to which a prompt may have added an introduction."""
    text = _last_text(message)
    return text == question or (isinstance(message, dict) and message.get("role") == "user" and text.endswith(question))


def _last_text(value: Any) -> str:
    """The text that ends a question, a message, a list of messages or a state, given as JSON."""
    match value:
        case {"messages": inner} | {"content": inner} | {"text": inner} | [*_, inner]:
            return _last_text(inner)
    return value.strip() if isinstance(value, str) else ""


def _summary(error: BaseException) -> str:
    return "".join(traceback.format_exception_only(error)).strip()


def _explanation(assessment: Assessment) -> Explanation:
    reasons = [f"{each.code}: {each.message}" if each.message else each.code for each in assessment.findings]
    text = "\n".join(filter(None, [*reasons, assessment.explanation]))
    return Explanation(evaluator=assessment.evaluator, status=assessment.status, text=text)


def _as_json(value: Any) -> Any:
    """`value` in JSON's types. One that has no such form, as with a cycle or NaN, becomes its `repr`."""
    with suppress(Exception):
        return json.loads(json.dumps(value, default=_fields_or_repr, allow_nan=False))
    with suppress(Exception):
        return repr(value)
    return f"<{type(value).__name__}>"


def _fields_or_repr(value: Any) -> Any:
    return value.model_dump() if hasattr(value, "model_dump") else repr(value)


def _encode(transcript: Transcript) -> bytes:
    fields = {**vars(transcript), "recorded_at": str(transcript.recorded_at)}
    # A lone surrogate, which a model can write, becomes the escape that JSON has for it.
    return json.dumps(fields, default=vars, ensure_ascii=False).encode(errors="backslashreplace") + b"\n"


def read_transcripts(directory: str | os.PathLike[str], report: Report) -> dict[tuple[str, int], Transcript]:
    """The transcripts of `report`'s samples, by scenario id and trial index. Samples that have none are left out.

    Those of another run under the same report id are told apart by their time, and lines that cannot be read are
    passed over. Raises `ConfigurationError` if the directory or the file cannot be read.
    """
    samples = {(sample.scenario_id, sample.trial_index) for sample in report.samples}
    first, last = report.started_at.unix_nanos, report.ended_at.unix_nanos
    try:
        return {
            key: each
            for each in _read(Path(directory), _file_name(report.id))
            if (key := (each.scenario_id, each.trial_index)) in samples
            and _PART.sub("", each.report_id) == _PART.sub("", report.id)
            and first <= each.recorded_at.unix_nanos <= last
        }
    except OSError as error:
        raise ConfigurationError(
            f"cannot read the transcripts in {directory}: {error.strerror}; give the directory that was passed as "
            "transcripts=, as the user who wrote them"
        ) from None


def _read(directory: Path, name: str) -> Iterator[Transcript]:
    os.scandir(directory).close()  # A directory that is missing is an error, and a file that is missing is not.
    with suppress(FileNotFoundError), (directory / name).open("rb") as file:
        for line in file:
            with suppress(ValueError, RecursionError):
                yield Transcript.model_validate(json.loads(line))
