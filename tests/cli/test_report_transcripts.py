import re
import stat
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from langchain.agents import create_agent
from langchain_core.messages import AIMessage
from langchain_core.tools import tool

from langchain_tidegate import EvalReportCallback
from langchain_tidegate.reports import ObservedAgent
from langchain_tidegate.testing import ScriptedChatModel, call_tool
from tests.cli.test_report_formats import AWKWARD, Parsed
from tests.otel.backend import Backend
from tidegate import otel
from tidegate.cli import main
from tidegate.cli._report.transcripts import ON_A_SCREEN, _lines
from tidegate.evals import Observation, Runner, Scenario, ToolCall, Verdict
from tidegate.reports import FileSink

USAGE = {"input_tokens": 50_000, "output_tokens": 100, "total_tokens": 50_100}


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("FORCE_COLOR", raising=False)

    def run(command, code=0):
        capsys.readouterr()  # the progress bar of a run
        assert main(["report", *command.split()]) == code
        return "".join(capsys.readouterr())

    return run


def lines_of(text):
    return [" ".join(line.split()) for line in text.splitlines()]


@tool
def find_order(order: str) -> str:
    """Find an order."""
    if order == "lost":
        raise RuntimeError("the database is down")
    return f"Order {order} has shipped."


def agent():
    def reply(messages):
        if len(messages) > 1:
            return AIMessage(messages[-1].text.upper(), usage_metadata=USAGE)
        return call_tool("find_order", order=messages[0].text).model_copy(update={"usage_metadata": USAGE})

    return create_agent(ScriptedChatModel(script=reply, model_name="gpt-4o"), [find_order])


def tone(observation):
    return Verdict(status="pass" if "GOOD" in observation.answer else "fail", explanation="It shouts.")


def save(name, target, inputs, *, evaluators=(tone,), directory="kept", trials=1):
    runner = Runner(suite="s", target="t", evaluators=evaluators, transcripts=directory, trials=trials)
    scenarios = [Scenario(id=key, input=value) for key, value in inputs.items()]
    report = runner.run(target, scenarios, report_id=name)
    FileSink(".").write_report(report)
    return report


def test_each_failure_has_its_transcript_under_it(run):
    report = save("new", ObservedAgent(agent()), {"a": "A-17", "b": "lost", "c": "good"})
    lines = lines_of(run("show new.json --transcripts kept"))
    start = lines.index("a")
    assert lines[start + 1 : start + 11] == [
        "tone fail",
        "Trial 0: fail",
        "fail | tone",
        "| It shouts.",
        "user | A-17",
        'call | find_order {"order": "A-17"}',
        "result | Order A-17 has shipped.",
        "assistant | ORDER A-17 HAS SHIPPED.",
        f"run ids | {report.samples[0].observation.run_ids[0]}",
        "b",
    ]
    assert lines[start + 12 : start + 14] == ["Trial 0: crash", "exception | RuntimeError: the database is down"]
    assert 'call | find_order {"order": "lost"}' in lines
    assert "holds content" in lines[2]
    assert "GOOD" not in "".join(lines)
    assert not re.search("A-17|shouts|database|holds content", run("show new.json"))


def test_a_diff_shows_the_candidates_failures_and_counts_the_crashes_of_both(run):
    save("old", ObservedAgent(agent()), {"a": "good", "b": "lost", "c": "B-2"}, directory="earlier")
    save("new", ObservedAgent(agent()), {"a": "A-17", "b": "lost", "c": "good"})
    assert "Candidate gpt-4o 4 200,000 - 400 $0.504" in lines_of(run("diff old.json new.json", 1))
    text = run("diff old.json new.json --transcripts kept --transcripts earlier", 1)
    assert {f"{name} gpt-4o 5 250,000 - 500 $0.63" for name in ("Baseline", "Candidate")} <= set(lines_of(text))
    assert text.index("Regressed") < text.index("A-17") < text.index("Still failing") < text.index("database")
    assert not re.search("B-2|lower bound", text)


def test_batches_of_the_callback_that_repeat_a_trial_keep_their_own_transcripts(run):
    for order in ("A-1", "A-2"):
        with EvalReportCallback(FileSink("."), suite="s", target="t", evaluators=[tone], transcripts="kept") as reports:
            agent().invoke({"messages": [order]}, {"callbacks": [reports]})
    assert {"user | A-1", "user | A-2"} <= set(lines_of(run("show . --transcripts kept --all")))


def test_a_failure_leads_to_the_trace_of_its_own_request(run):
    backend, expected = Backend(), []
    backend.instrument()
    try:
        with EvalReportCallback(FileSink("."), suite="s", target="t", evaluators=[tone], transcripts="kept") as reports:
            for order in ("A-1", "A-2"):
                with backend.request("request") as span:
                    agent().invoke({"messages": [order]}, {"callbacks": [reports]})
                expected += [f"user | {order}", f"trace id | {span.get_span_context().trace_id:032x}"]
        with backend.request("suite") as span:
            save("new", ObservedAgent(agent()), {"z": "A-3"})
        expected += ["user | A-3", f"trace id | {span.get_span_context().trace_id:032x}"]
    finally:
        otel.uninstrument()
    lines = lines_of(run("show . --transcripts kept --all"))
    assert [line for line in lines if line.startswith(("user |", "trace id |"))] == expected


def test_tool_calls_that_the_conversation_lacks_are_shown(run):
    calls = [
        ToolCall(name="search", arguments={"q": "x"}, result="No.", is_error=True),
        ToolCall(name="rm", refused=True),
    ]
    save("new", lambda _: Observation(answer="Sorry.", tool_calls=calls, structured={"n": 1}), {"a": "Why?"})
    assert {
        "input | Why?",
        'other call | search {"q": "x"}',
        "tool error | No.",
        "refused | rm",
        "answer | Sorry.",
        'structured | {"n": 1}',
    } <= set(lines_of(run("show new.json --transcripts kept")))


def test_calls_that_were_summarised_away_are_shown_in_their_order(run):
    calls = [ToolCall(name=name, arguments={}, result=f"{name} done") for name in ("first", "second", "third")]
    messages = (
        {"role": "user", "content": "In\N{IDEOGRAPHIC SPACE}short."},
        {"role": "assistant", "tool_calls": [{"function": {"name": "second", "arguments": "{}"}}]},
        {"role": "tool", "content": "second done"},
        {"role": "assistant", "content": "Sorry."},
    )
    save("new", lambda _: Observation(messages=messages, tool_calls=calls), {"a": "Why?"})
    assert [line for line in lines_of(run("show new.json --transcripts kept")) if "|" in line][2:] == [
        "user | Why?",
        "user | In short.",
        "other call | first {}",
        "result | first done",
        "call | second {}",
        "result | second done",
        "other call | third {}",
        "result | third done",
        "assistant | Sorry.",
    ]


def test_an_evaluators_traceback_is_shortened_and_a_pass_comes_last(run):
    def broken(observation):
        return agent().invoke({"messages": ["lost"]})

    save(
        "new",
        lambda _: "good",
        {"a": "Why?"},
        evaluators=[lambda _: Verdict(status="pass", explanation="Fine."), broken],
    )
    text = "".join(Parsed(run("show new.json --transcripts kept --format html")).texts)
    assert re.search(r'(?s)\[\d+ frames left out\].*File "langchain_core.*database is down.*Why\?.*Fine\.', text)
    assert "^^" not in text


def test_messages_of_any_shape_are_shown(run):
    messages = ("one", {"role": ["two"]}, {"role": "user", "content": [3], "tool_calls": "four"}, {"five": None})
    save("new", lambda _: Observation(messages=messages), {"a": None})
    assert re.search(r"(?s)one.*two.*\[3\].*four.*five", run("show new.json --transcripts kept"))


def everywhere(text):
    """A run in which every piece of content is `text`."""

    def target(scenario):
        if scenario.id == "crash":
            raise RuntimeError(scenario.input)
        call = {"function": {"name": text, "arguments": text}}
        messages = ({"role": text, "content": text, "tool_calls": [call]}, {"role": "tool", "content": text})
        return Observation(messages=messages, answer=f"{text}.", run_ids=[text])

    def judge(observation):
        return Verdict(status="fail", explanation=text)

    save("new", target, {"a": text, "crash": text}, evaluators=[judge])


@pytest.mark.parametrize(
    "text", [*AWKWARD, "</pre></details>", "x\n::error::y\n##[error]z", "\ud800 \u2028\u2066\r\x85"], ids=ascii
)
def test_content_stays_text(run, monkeypatch, text):
    for variable, value in {"FORCE_COLOR": "1", "COLUMNS": "900", "TERM": "xterm"}.items():
        monkeypatch.setenv(variable, value)
    outputs = []
    for each in ("\n".join(["plain"] * len(text.split("\n"))), text):
        everywhere(each)
        outputs.append([run(f"show new.json --transcripts kept --format {form}") for form in ("terminal", "html")])
    (plain_screen, plain_page), (screen, page) = outputs
    assert Parsed(page).tags == Parsed(plain_page).tags
    assert set(re.findall(r"\x1b\[[\d;]*m", screen)) == set(re.findall(r"\x1b\[[\d;]*m", plain_screen))
    for output in (re.sub(r"\x1b\[[\d;]*m", "", screen), page):
        assert output.replace("\n", "").isprintable()
        assert not re.search(r"^\s*::|##\w*\[", output, re.MULTILINE)
    if text.isprintable():
        assert screen.count(text) == plain_screen.count("plain") > 6
        assert "".join(Parsed(page).texts).count(text) == "".join(Parsed(plain_page).texts).count("plain")


@settings(max_examples=60)
@given(st.text("ab\n", max_size=40), st.integers(1, 80))
def test_what_is_shown_and_what_is_announced_add_up_to_the_text(piece, repeats):
    text = f"{piece * repeats}."
    shown = "\n".join(line.text for line in _lines(text, ON_A_SCREEN))
    if shown != text:
        start, count, end = re.fullmatch(r"(?s)(.*)\n\[([\d,]+) characters? left out\]\n(.*)", shown).groups()
        assert (text.startswith(start), text.endswith(end)) == (True, True)
        assert len(start) + int(count.replace(",", "")) + len(end) == len(text)
    assert len(shown) <= ON_A_SCREEN.characters + 40
    assert shown.count("\n") <= ON_A_SCREEN.lines


def test_a_long_conversation_keeps_its_start_and_end_within_80_columns(run, monkeypatch):
    messages = tuple({"role": "user", "content": f"turn {number}: {'倉庫 x' * 2000}"} for number in range(30))
    save("new", lambda _: Observation(messages=messages), {"a": None})
    for variable, value in {"FORCE_COLOR": "1", "COLUMNS": "80", "TERM": "xterm"}.items():
        monkeypatch.setenv(variable, value)
    text = re.sub(r"\x1b\[[\d;]*m", "", run("show new.json --transcripts kept"))
    assert re.findall(r"turn (\d+)", text) == ["0", "1", *map(str, range(22, 30))]
    assert "[20 steps left out]" in text
    assert all(line.startswith(" ") and " | " in line for line in text.splitlines() if "倉" in line)
    assert max(len(line) + len(re.findall("[倉庫]", line)) for line in text.splitlines()) <= 80


def test_each_way_of_failing_is_shown_once_and_the_rest_are_counted(run):
    outcomes = iter(["no", "no", "no", "no", None])
    save("new", lambda _: Observation(answer=next(outcomes).strip()), {"a": None}, trials=5)
    text = run("show new.json --transcripts kept")
    assert sorted(re.findall(r"Trial \d: (\w+)", text)) == ["crash", "fail"]
    assert "3 failed trials left out; --all shows every one" in text
    assert run("show new.json --transcripts kept --all").count("Trial ") == 5


def test_folded_trials_are_in_order_and_say_what_failed(run):
    def target(scenario):
        if next(trials) == 1:
            raise KeyError("<b>")
        return "no"

    trials, scenarios = iter(range(3)), [Scenario(id="a", input=None)]
    runner = Runner(suite="s", target="t", evaluators=[tone], transcripts="kept", trials=3, concurrency=1)
    FileSink(".").write_report(runner.run(target, scenarios))
    titles = re.findall(r"<summary>Trial.*</summary>", run("show . --transcripts kept --format html"))
    assert ["".join(Parsed(title).texts) for title in titles] == [
        "Trial 0: fail tone",
        "Trial 1: crash KeyError: '<b>'",
        "Trial 2: fail tone",
    ]


def test_a_traceback_keeps_the_innermost_frames_and_the_cause(run):
    def target(scenario):
        try:
            raise KeyError("cause")
        except KeyError as error:
            raise RuntimeError("effect") from error

    save("new", ObservedAgent(create_agent(ScriptedChatModel(script=target))), {"a": "Hi"})
    text = run("show new.json --transcripts kept --format html")
    assert re.search(r"(?s)KeyError: &#39;cause.*\[\d+ frames left out\].*in target", text)
    assert "frames left out" not in run("show new.json --transcripts kept --all")


def test_missing_transcripts_are_said_so(run):
    save("new", lambda _: Observation(), {"a": None}, directory=None)
    Path("empty").mkdir()
    text = run("show new.json --transcripts empty")
    assert "No transcript was found for 1 of 1 failed sample." in text
    assert "1 failed trial with no transcript" in text
    assert "holds content" not in text
    assert "cannot read the transcripts in typo" in run("show new.json --transcripts typo", 2)


def test_the_output_never_takes_the_place_of_transcripts(run):
    everywhere("secret")
    assert "choose another name" in run("show new.json -o kept/new.transcripts.jsonl", 2)
    assert "secret" in run("show new.json --transcripts kept")


@pytest.mark.parametrize("form", ["markdown", "junit"])
def test_formats_that_get_published_refuse_content(run, form):
    everywhere("secret")
    text = run(f"diff new.json new.json --transcripts kept --format {form}", 2)
    assert text.startswith("tidegate: --transcripts shows content")
    assert "secret" not in text


@pytest.mark.parametrize("old", ["none", "file", "hard link"])
@pytest.mark.parametrize("form", ["terminal", "html"])
def test_a_file_that_holds_content_says_so_and_is_its_owners_alone(run, form, old):
    everywhere("secret")
    page = Path("page")
    if old != "none":
        page.touch()
        page.chmod(0o644)
    if old == "hard link":
        Path("link").hardlink_to(page)
    assert "secret" not in run(f"show new.json --transcripts kept --format {form} -o page")
    assert stat.S_IMODE(page.stat().st_mode) == 0o600
    assert 0 < page.read_text().index("holds content") < page.read_text().index("secret")
