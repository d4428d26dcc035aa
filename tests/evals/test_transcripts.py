"""Transcripts say why a trial failed, only when asked, and apart from the report."""

import errno
import json
import os
import stat
import subprocess
import threading
from datetime import date

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from langchain.agents import create_agent
from langchain.agents.middleware import SummarizationMiddleware
from langchain_core.messages import AIMessage, HumanMessage
from langchain_core.tools import tool
from openevals.llm import create_llm_as_judge
from pydantic import BaseModel

from langchain_tidegate.reports import ObservedAgent
from langchain_tidegate.testing import ScriptedChatModel, call_tool
from tests.evals.helpers import runner
from tidegate import ConfigurationError
from tidegate.evals import Observation, Scenario, ToolCall, Verdict, _transcripts, required_text
from tidegate.evals._transcripts import read_transcripts
from tidegate.reports import FileSink, decode, encode

SECRET = "4111-1111-canary"
ASKED = [Scenario(id="deadline", input=f"How long, {SECRET}?", expected="30 days")]


def lines(directory):
    """Every transcript, read as any JSON Lines file is."""
    files = sorted(directory.glob("*.jsonl"))
    return [json.loads(line) for file in files for line in file.read_text(encoding="utf-8").split("\n")[:-1]]


def explanations(line):
    return {each["evaluator"]: (each["status"], each["text"]) for each in line["explanations"]}


def spending(message, tokens):
    usage = {"input_tokens": tokens, "output_tokens": 0, "total_tokens": tokens}
    return message.model_copy(update={"usage_metadata": usage})


def agent_with(function):
    def reply(messages):
        return spending(AIMessage(messages[-1].text) if len(messages) > 1 else call_tool("policy", card=SECRET), 50_000)

    return ObservedAgent(create_agent(ScriptedChatModel(script=reply), [tool("policy", description="Read.")(function)]))


def test_a_failure_keeps_its_conversation_calls_and_reason(tmp_path, caplog):
    caplog.set_level("DEBUG", "tidegate")
    check = required_text(lambda scenario: scenario.expected)
    report = runner(check, transcripts=tmp_path).run(agent_with(lambda card: f"14 days for {card}"), ASKED)

    (line,) = lines(tmp_path)
    assert (line["report_id"], line["scenario_id"], line["trial_index"]) == (report.id, "deadline", 0)
    assert line["scenario"] == {"input": ASKED[0].input, "expected": "30 days"}
    assert [message["role"] for message in line["messages"]] == ["user", "assistant", "tool", "assistant"]
    assert [(call["arguments"], call["result"]) for call in line["tool_calls"]] == [
        ({"card": SECRET}, f"14 days for {SECRET}")
    ]
    status, text = explanations(line)["required_text"]
    assert status == "fail"
    assert "30 days" in text
    assert line["run_ids"] == list(report.samples[0].observation.run_ids) != []
    assert SECRET.encode() not in encode(report)
    assert SECRET not in caplog.text


def test_asking_for_transcripts_adds_nothing_to_the_report(tmp_path):
    def shape(report):
        return [
            (each.evaluator, each.status, each.findings, each.explanation, [piece.id for piece in each.evidence])
            for each in decode(encode(report)).samples[0].assessments
        ]

    def judge(observation):
        return Verdict(status="fail", explanation=SECRET)

    agent = agent_with(lambda card: card)
    assert shape(runner(judge, transcripts=tmp_path).run(agent, ASKED)) == shape(runner(judge).run(agent, ASKED))


def test_nothing_is_written_unasked(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runner(required_text("x")).run(agent_with(lambda card: card), ASKED)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("mode", ["run", "arun"])
async def test_a_crash_keeps_its_exception_and_what_it_had_spent(tmp_path, mode):
    def policy(card):
        raise RuntimeError(f"no account {card}")

    evals = runner(transcripts=tmp_path)
    report = evals.run(agent_with(policy), ASKED) if mode == "run" else await evals.arun(agent_with(policy), ASKED)

    (line,) = lines(tmp_path)
    assert line["exception"].startswith(f"RuntimeError: no account {SECRET}")
    assert "in policy" in line["traceback"]
    assert [message["role"] for message in line["messages"]][:2] == ["user", "assistant"]
    assert [call["usage"]["input_tokens"] for call in line["model_calls"]] == [50_000]
    assert report.samples[0].observation.usage.input_tokens == 50_000
    assert SECRET.encode() not in encode(report)


def test_a_timeout_keeps_what_happened_until_then(tmp_path):
    release = threading.Event()
    runner(transcripts=tmp_path, timeout=2).run(agent_with(lambda card: release.wait(60)), ASKED)
    release.set()

    (line,) = lines(tmp_path)
    assert (line["exception"], line["traceback"]) == ("timeout", "")
    assert [call["name"] for call in line["tool_calls"]] == ["policy"]


def test_a_function_that_crashes_keeps_its_scenario(tmp_path):
    report = runner(transcripts=tmp_path).run(lambda scenario: {}[SECRET], ASKED)

    (line,) = lines(tmp_path)
    assert (line["scenario"]["input"], line["exception"]) == (ASKED[0].input, f"KeyError: '{SECRET}'")
    assert report.samples[0].observation is None


def test_each_kind_of_evaluator_explains_itself(tmp_path):
    class Judge(ScriptedChatModel):
        def with_structured_output(self, schema, **options):
            return self | (lambda reply: json.loads(reply.text))

    model = Judge(script=lambda messages: json.dumps({"reasoning": f"It quotes {SECRET}.", "score": False}))
    judge = create_llm_as_judge(prompt="Is {outputs} discreet?", judge=model, feedback_key="discretion")

    def explained(observation):
        return Verdict(status="pass", explanation=f"Saw {SECRET}")

    def broken(observation):
        raise ValueError(SECRET)

    def confused(observation):
        return "maybe"

    report = runner(judge, explained, broken, confused, transcripts=tmp_path).run(lambda _: "Yes", ASKED)

    found = explanations(*lines(tmp_path))
    assert found["openevals.llm"] == ("fail", f"discretion = False: It quotes {SECRET}.")
    assert found["explained"] == ("pass", f"Saw {SECRET}")
    assert found["broken"][1].endswith(f"ValueError: {SECRET}")
    assert found["confused"] == ("error", "invalid_result\nIt returned 'maybe'.")
    assert SECRET in report.samples[0].assessments[0].explanation
    assert SECRET not in encode(report).decode() + report.model_dump_json() + repr(report)


def test_the_built_in_evaluator_explains_itself_only_when_it_fails(tmp_path):
    for unused in (0, 1):
        seen = Observation(answer="Done.", counts={"answers_unused": unused})
        runner(transcripts=tmp_path).run(lambda _, seen=seen: seen, ASKED, report_id="new")
    passed, failed = map(explanations, lines(tmp_path))
    assert passed == {}
    assert failed["tidegate.run"][1].startswith("interrupt_missing: ")


def summarising(trigger, keep):
    def reply(messages):
        return "Done." if messages[-1].type == "tool" else call_tool("policy", card=messages[-1].text)

    summariser = SummarizationMiddleware(
        ScriptedChatModel(script=lambda _: "In short."), trigger=("messages", trigger), keep=("messages", keep)
    )
    policy = tool("policy", description="Read.")(lambda card: f"Read {card}")
    return ObservedAgent(create_agent(ScriptedChatModel(script=reply), [policy], middleware=[summariser]))


def spoken(line):
    """The messages' text, without the summaries."""
    return [each["content"] for each in line["messages"] if each["content"] and "In short." not in each["content"]]


@pytest.mark.parametrize(("trigger", "keep"), [(3, 1), (3, 2), (5, 2), (6, 3), (7, 5), (99, 2)])
def test_turns_that_a_summariser_dropped_are_kept_once_and_in_order(tmp_path, trigger, keep):
    turns = ["Tents?", "Yes", "Yes", "Stoves?"]
    report = runner(transcripts=tmp_path).run(summarising(trigger, keep), [Scenario(id="a", turns=turns)])
    assert spoken(*lines(tmp_path)) == [text for turn in turns for text in (turn, f"Read {turn}", "Done.")]
    assert ("Tents?" in str(report.samples[0].observation.messages)) is (trigger == 99)


@pytest.mark.parametrize("trigger", [3, 99])
@pytest.mark.parametrize(
    "given",
    ["Tents?", [("user", "Tents?")], {"messages": [HumanMessage([{"type": "text", "text": "Tents?"}])]}],
    ids=["text", "pair", "state"],
)
def test_a_question_that_was_summarised_within_its_turn_is_kept(tmp_path, given, trigger):
    runner(transcripts=tmp_path).run(summarising(trigger, 2), [Scenario(id="a", input=given)])
    assert spoken(*lines(tmp_path)) == ["Tents?", "Read Tents?", "Done."]


def test_a_turn_that_repeats_the_one_that_was_trimmed_away_is_kept(tmp_path):
    exchange = ({"role": "user", "content": "Yes"}, {"role": "assistant", "content": "Done."})
    turns = [Observation(messages=({"role": "user", "content": "In short."} | {"name": n}, *exchange)) for n in "ab"]
    runner(transcripts=tmp_path).run(lambda _: Observation(turns=turns), [Scenario(id="a", turns=["Yes", "Yes"])])
    assert spoken(*lines(tmp_path)) == ["Yes", "Done."] * 2


def test_a_file_that_was_restored_with_a_wider_mode_is_closed_again(tmp_path):
    file = tmp_path / "new.transcripts.jsonl"
    file.write_text("{}\n")
    file.chmod(0o644)
    runner(transcripts=tmp_path).run(lambda _: "Yes", ASKED, report_id="new")
    assert stat.S_IMODE(file.stat().st_mode) == 0o600


def test_only_the_owner_can_read_them(tmp_path):
    mask = os.umask(0)
    try:
        runner(transcripts=tmp_path / "new" / "kept").run(lambda _: "Yes", ASKED)
    finally:
        os.umask(mask)
    (file,) = (tmp_path / "new" / "kept").glob("*.jsonl")
    assert [stat.S_IMODE(path.stat().st_mode) for path in (file.parent, file)] == [0o700, 0o600]


@pytest.mark.parametrize(("place", "rules"), [("kept", None), ("reports", None), (".", b"*.log"), (".", b"*.log\r\n")])
def test_git_ignores_them_and_nothing_else(tmp_path, place, rules):
    subprocess.run(["git", "init", "-q"], cwd=tmp_path, check=True)
    if rules:
        (tmp_path / ".gitignore").write_bytes(rules)
        (tmp_path / "old.log").touch()
    sink = FileSink(tmp_path / "reports", create=True)
    for _ in range(2):
        sink.write_report(runner(transcripts=tmp_path / place).run(lambda _: "Yes", ASKED, report_id="new"))

    seen = subprocess.check_output(["git", "status", "--porcelain", "-uall"], cwd=tmp_path, text=True).splitlines()
    assert seen == ["?? .gitignore"] * bool(rules) + ["?? reports/new.json"]
    assert len(lines(tmp_path / place)) == 2
    assert (tmp_path / place / ".gitignore").read_text().count("jsonl") == 1


@pytest.mark.parametrize("report_id", ["nightly", "../up", "a/b\\c:d", "..", "é" * 128, "x.part2"], ids=range(6))
def test_a_report_finds_its_own_among_runs_of_the_same_id(tmp_path, report_id):
    kept = tmp_path / "kept"
    old, new = (
        runner(transcripts=kept, trials=2).run(lambda _, said=said: said, ASKED, report_id=report_id)
        for said in ("old", "new")
    )
    without = runner().run(lambda _: "none", ASKED, report_id=report_id)

    def answers(report):
        return {key: each.answer for key, each in read_transcripts(kept, decode(encode(report))).items()}

    assert answers(old) == {("deadline", 0): "old", ("deadline", 1): "old"}
    assert answers(new) == {("deadline", 0): "new", ("deadline", 1): "new"}
    assert answers(without) == {}
    assert list(tmp_path.iterdir()) == [kept]


def test_concurrent_trials_each_have_a_whole_line(tmp_path):
    scenarios = [Scenario(id=number, input=str(number) * 100_000) for number in range(10)]
    report = runner(transcripts=tmp_path, trials=3, concurrency=10).run(lambda scenario: scenario.input, scenarios)
    found = read_transcripts(tmp_path, report)
    assert len(found) == len(lines(tmp_path)) == 30
    assert all(each.answer == scenario_id * 100_000 for (scenario_id, _), each in found.items())


def test_half_a_line_costs_no_other_transcript(tmp_path):
    def answer(scenario):
        for file in tmp_path.glob("*.jsonl"):
            file.write_bytes(file.read_bytes() + b'{"version": "transcr')
        return "Yes"

    report = runner(transcripts=tmp_path, trials=3, concurrency=1).run(answer, ASKED)
    assert len(read_transcripts(tmp_path, report)) == 3


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.text(st.characters(codec=None, categories=["Cs", "Cc", "Zl", "Lo", "So", "Po"])))
def test_any_text_comes_back(tmp_path_factory, text):
    text = " ".join(text)  # JSON would read two surrogates in a row as one character.
    directory = tmp_path_factory.mktemp("kept")
    seen = Observation(answer=text, tool_calls=[ToolCall(name="t", arguments={text: text}, result=text)])
    report = runner(lambda _: Verdict(status="fail", explanation=text), transcripts=directory).run(
        lambda _: seen, [Scenario(id="a", input=text)]
    )
    (kept,) = read_transcripts(directory, report).values()
    assert (kept.answer, kept.scenario, kept.tool_calls) == (text, {"input": text}, seen.tool_calls)
    assert kept.explanations[0].text == text


class Refund(BaseModel):
    on: date


class Unprintable:
    def __repr__(self):
        raise RuntimeError


def cycle():
    found = []
    found.append(found)
    return found


@pytest.mark.parametrize(
    ("value", "kept"),
    [
        (Refund(on=date(2026, 3, 1)), {"on": "datetime.date(2026, 3, 1)"}),
        ({(1, 2): 3}, "{(1, 2): 3}"),
        ([float("nan")], "[nan]"),
        ([2**70], [2**70]),
        (cycle(), "[[...]]"),
        (Unprintable(), "<Unprintable>"),
    ],
    ids=["model", "key", "nan", "huge", "cycle", "unprintable"],
)
def test_values_that_are_not_json_are_kept_as_well_as_they_can_be(tmp_path, value, kept):
    runner(transcripts=tmp_path).run(lambda _: Observation(structured=value), ASKED)
    assert [line["structured"] for line in lines(tmp_path)] == [kept]


def test_a_failed_write_costs_no_sample(tmp_path, monkeypatch, caplog):
    def full(path, line):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(_transcripts, "_append", full)
    report = runner(required_text("Yes"), transcripts=tmp_path).run(lambda _: f"Yes {SECRET}", ASKED)
    assert report.summary.count("pass") == 2
    assert "No space left" in caplog.text
    assert SECRET not in caplog.text


def test_a_link_in_the_files_place_is_not_written_through(tmp_path, caplog):
    (tmp_path / "public").touch()
    (tmp_path / "new.transcripts.jsonl").symlink_to("public")
    runner(transcripts=tmp_path).run(lambda _: "Yes", ASKED, report_id="new")
    assert (tmp_path / "public").read_text() == ""
    assert "could not be written" in caplog.text


@pytest.mark.parametrize("given", [True, "", b"kept", "a\0b", __file__], ids=["bool", "empty", "bytes", "nul", "file"])
def test_a_bad_directory_is_refused_before_any_trial(given):
    with pytest.raises(ConfigurationError, match="directory"):
        runner(transcripts=given)


def test_reading_a_missing_directory_is_an_error(tmp_path):
    with pytest.raises(ConfigurationError, match="No such file"):
        read_transcripts(tmp_path / "typo", runner().run(lambda _: "Yes", ASKED))
