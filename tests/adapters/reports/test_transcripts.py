"""The callback keeps content in transcripts, and only there, and hands on what a crashed run did."""

import logging
import pickle
import stat
import threading
from types import SimpleNamespace
from uuid import uuid4

import pytest
from langchain_core.runnables import RunnableLambda

from langchain_tidegate.reports import _callback
from tests.adapters.reports.helpers import agent, callback, config, reply
from tidegate import ConfigurationError, _telemetry
from tidegate.evals import Verdict
from tidegate.evals._transcripts import read_transcripts
from tidegate.reports import FileSink, Finding, load

CANARY = "c4nary"
QUESTION = {"messages": [f"{CANARY} question"]}


def answers(messages):
    return f"{CANARY} answer" if len(messages) > 1 else reply("", ("echo", {"text": CANARY}), tokens=(49_000, 1_000))


def crashes(messages):
    if len(messages) > 1:
        raise TimeoutError(f"{CANARY} crash")
    return answers(messages)


def crash(handler):
    with pytest.raises(TimeoutError):
        agent(crashes).invoke(QUESTION, config(handler, "crash"))


def judge(observation):
    finding = Finding(code="curt", severity="low", message=f"{CANARY} finding")
    return Verdict(status="fail", findings=[finding], explanation=f"{CANARY} comment")


def broken(observation):
    raise ValueError(f"{CANARY} fault")


def test_a_run_is_kept_with_its_conversation_though_no_evaluator_reads_it(tmp_path, sink, run):
    run_id = uuid4()
    with callback(sink, transcripts=tmp_path) as handler:
        run(agent(answers), QUESTION, config(handler, "refund", run_id=run_id))
    kept = read_transcripts(tmp_path, *sink.reports)["refund", 0]
    assert [message["role"] for message in kept.messages] == ["user", "assistant", "tool", "assistant"]
    assert (kept.answer, kept.run_ids) == (f"{CANARY} answer", (str(run_id),))
    assert [(call.name, call.arguments, call.result) for call in kept.tool_calls] == [
        ("echo", {"text": CANARY}, CANARY)
    ]
    assert [stat.S_IMODE(path.stat().st_mode) for path in tmp_path.glob("*.jsonl")] == [0o600]


@pytest.mark.parametrize("interval", [None, 0.001])
def test_reasons_and_crashes_reach_the_transcript_and_never_a_sink_or_a_log(tmp_path, caplog, interval):
    caplog.set_level(logging.DEBUG, "tidegate")
    given = []
    sink = SimpleNamespace(write_report=given.append)
    with callback(sink, judge, broken, transcripts=tmp_path, flush_interval=interval) as handler:
        agent(answers).invoke(QUESTION, config(handler, "judged"))
        crash(handler)
    kept = {key[0]: each for report in given for key, each in read_transcripts(tmp_path, report).items()}
    reasons = {each.evaluator: each.text for each in kept["judged"].explanations}
    assert f"{CANARY} finding" in reasons["judge"]
    assert f"{CANARY} comment" in reasons["judge"]
    assert f"{CANARY} fault" in reasons["broken"]
    assert kept["crash"].exception.startswith(f"TimeoutError: {CANARY} crash")
    assert kept["crash"].messages[-1]["content"] == CANARY
    assert "in crashes" in kept["crash"].traceback
    assert CANARY not in repr(given) + pickle.dumps(given).decode("latin-1") + caplog.text
    assert [s.target_error_class for report in given for s in report.samples if s.scenario_id == "crash"] == ["timeout"]


def test_each_sample_finds_its_transcript_across_batches_rewrites_and_moved_files(tmp_path):
    sink, shipped = FileSink(tmp_path / "out", create=True), FileSink(tmp_path / "shipped", create=True).directory
    with callback(sink, transcripts=tmp_path / "said", batch_size=4, flush_interval=0.001) as handler:
        for number in range(10):
            RunnableLambda(str).invoke(number, config(handler))
            while not any(f'"trial_index":{number}' in path.read_text() for path in sink.directory.glob("*.json")):
                threading.Event().wait(0.005)
            if number % 2:
                for path in sink.directory.glob("*.json"):
                    path.rename(shipped / path.name)
    reports = load(shipped)
    kept = [item for report in reports for item in read_transcripts(tmp_path / "said", report).items()]
    assert [report.id.partition(".")[2] for report in reports] == ["", "part2", "", "part2", ""]
    assert [(key[1], each.scenario["input"]) for key, each in kept] == [(number, number) for number in range(10)]


def test_an_abandoned_run_is_kept_as_far_as_it_got(tmp_path, sink):
    with callback(sink, transcripts=tmp_path) as handler:
        stream = agent(answers).stream(QUESTION, config(handler))
        next(stream)
    stream.close()
    (kept,) = read_transcripts(tmp_path, *sink.reports).values()
    assert (kept.exception, kept.messages[0]["content"]) == ("cancelled", f"{CANARY} question")


def test_a_crashs_tokens_reach_telemetry_on_the_requests_span(sink, monkeypatch):
    events, here = [], threading.current_thread()
    span = SimpleNamespace(trace_id=7)
    exporter = SimpleNamespace(
        export=events.append,
        current_span=lambda: span if threading.current_thread() is here else None,
        wants_accounts=False,
    )
    monkeypatch.setattr(_telemetry, "_exporter", exporter)
    with callback(sink) as handler:
        crash(handler)
    (event,) = [each for each in events if each.name == "run"]
    assert [call.usage and call.usage.input_tokens for call in event.values["model_calls"]] == [49_000, None]
    assert (event.values["error"], event.values["report_id"], event.span) == ("timeout", sink.reports[0].id, span)


def test_a_crash_that_cannot_be_observed_keeps_its_class_and_exception(tmp_path, sink, monkeypatch):
    monkeypatch.setattr(_callback, "observe", lambda *args, **options: 1 / 0)
    with callback(sink, transcripts=tmp_path) as handler:
        crash(handler)
    assert sink.sample.target_error_class == "timeout"
    assert read_transcripts(tmp_path, *sink.reports)["crash", 0].exception.startswith(f"TimeoutError: {CANARY} crash")


def test_a_directory_that_cannot_hold_transcripts_is_refused_at_once(tmp_path, sink):
    (tmp_path / "file").touch()
    with pytest.raises(ConfigurationError, match="Transcripts cannot be kept"):
        callback(sink, transcripts=tmp_path / "file")
