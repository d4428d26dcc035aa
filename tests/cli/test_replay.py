import json
import subprocess
import sys
from itertools import pairwise, takewhile

import pytest
from langchain.agents import create_agent
from langchain_core.load import dumps
from langchain_core.messages import AIMessage, HumanMessage
from langchain_core.tools import StructuredTool
from rich.cells import cell_len

from langchain_tidegate import ToolOutputMiddleware
from langchain_tidegate.testing import ScriptedChatModel
from tests.tool_output.outputs import steps

IMAGE = {"type": "image", "base64": "QUJD" * 50, "mime_type": "image/png"}

# The figures, beside a real agent's


def stock(n: int):
    rows = (f"depot-{row},{'crate ' * (row % 9)},{row * n % 97}\n" for row in range(150 * (1 + n % 5)))
    return "name,goods,size\n" + "".join(rows)


def build(n: int):
    return steps(0, 100 * (n % 3 + 1)) + "ERROR café.py:9 bad total\n"


def look(n: int):
    return [{"type": "text", "text": steps(n, n + 20)}, IMAGE, {"type": "text", "text": stock(n)}]


def read_plan(n: int):
    return f"Plan {n}. " + "Count the crates. " * 100


TOOLS = [StructuredTool.from_function(tool, description="A tool.") for tool in (stock, build, look, read_plan)]
TURNS = ["How large is depot-17?", "And depot-141?", "Why does the build fail?", "Compare depot-88 with depot-403."]


def run_agent(*middleware):
    """The requests of four turns, each of five steps with up to two calls, and the messages that they leave."""
    script = []
    for n in range(20):
        tools = [TOOLS[n % 4], TOOLS[0]][: 1 + (n % 3 == 0)]
        calls = [{"name": tool.name, "args": {"n": n + i}, "id": f"call_{n}_{i}"} for i, tool in enumerate(tools)]
        script += [AIMessage(f"Next, depot-{n * 7}.", tool_calls=calls), *["Done."] * (n % 5 == 4)]
    model = ScriptedChatModel(script=script)
    agent, messages = create_agent(model, TOOLS, middleware=middleware), []
    for turn in TURNS:
        note = HumanMessage("Mind depot-55 and depot-99.", additional_kwargs={"lc_source": "reminder"})
        messages = agent.invoke({"messages": [*messages, HumanMessage(turn), note]})["messages"]
    return model.requests, messages


def size_of(message):
    text = " ".join([message.text, *(json.dumps(call["args"]) for call in getattr(message, "tool_calls", ()))])
    return len(text.encode()) + 6000 * sum(block["type"] == "image" for block in message.content_blocks)


def unchanged(before, request):
    pairs = takewhile(lambda pair: pair[0].content == pair[1].content, zip(before, request, strict=False))
    return [message for message, _ in pairs]


def measured(requests):
    sizes = [sum(map(size_of, request)) for request in requests]
    cached = sum(size_of(message) for pair in pairwise(requests) for message in unchanged(*pair))
    return {"requests": sizes, "cost": pytest.approx(0.1 * cached + 1.25 * (sum(sizes) - cached), abs=0.01)}


@pytest.mark.parametrize(
    ("flags", "max_bytes", "history"),
    [
        ([], None, {"max_history_bytes": 64_000}),
        (["--max-bytes=3000", "--max-history-bytes=20_000"], 3000, {"max_history_bytes": 20_000}),
        (["--max-bytes=0", "--max-history-bytes=15000"], 0, {"max_history_bytes": 15_000}),
        (["--history-exempt=read_*"], None, {"max_history_bytes": 64_000, "history_exempt": ["read_*"]}),
    ],
)
def test_the_figures_are_those_of_a_real_agent(figures, flags, max_bytes, history):
    plain, saved = run_agent()
    cut, _ = run_agent(ToolOutputMiddleware(max_bytes=max_bytes))
    bound, _ = run_agent(ToolOutputMiddleware(max_bytes=max_bytes, **history))
    found = figures(dumps(saved), *flags)

    assert found["no_middleware"] == measured(plain)
    assert found["first_cut"] == measured(cut)
    assert found["history_bound"] == measured(bound)
    edited = [number for number, pair in enumerate(pairwise(bound), 2) if len(unchanged(*pair)) < len(pair[0])]
    assert len(edited) > 1
    assert set(edited) <= set(found["batches"])
    for tool in found["tools"]:
        assert tool["history_bound"] == sum(size_of(each) for each in bound[-1] if each.name == tool["name"])


# What is printed


def conversation(results, name="bash"):
    """A step for each result. `name` may hold the step's number as {}."""
    messages = [{"role": "user", "content": "Go"}]
    for n, result in enumerate(results):
        call = {"type": "tool_use", "id": f"c{n}", "name": name.format(n), "input": {}}
        answer = {"type": "tool_result", "tool_use_id": f"c{n}", "content": result}
        messages += [{"role": "assistant", "content": [call]}, {"role": "user", "content": [answer]}]
    return messages


def section(output, title):
    [lines] = [part.splitlines() for part in output.split("\n\n") if part.startswith(title)]
    return lines[1:]


def test_the_chart_draws_the_figures(replay, figures):
    arguments = (conversation([steps(n * 1000, n * 1000 + 400) for n in range(4)]), "--max-bytes=4000")
    arguments += ("--max-history-bytes=10000",)
    found, (_, _, heading, *rows) = figures(*arguments), section(replay(*arguments)[1], "Size of each request")
    assert [number for number, row in enumerate(rows, 1) if "*" in row] == found["batches"]
    assert found["batches"][0] == 4  # Three cut results are the first to pass the bound.
    bars = [row[len(heading) + 2 :] for row in rows]
    per_mark = found["no_middleware"]["requests"][-1] / len(bars[-1])
    for setup, behind in {"no_middleware": "", "first_cut": ".", "history_bound": ".+"}.items():
        lengths = [size / per_mark for size in found[setup]["requests"]]
        assert [len(bar.rstrip(behind)) for bar in bars] == pytest.approx(lengths, abs=1)


def test_the_legend_and_the_headings_name_the_set_ups_alike(replay):
    output = replay(conversation(["x"]))[1]
    legend, *chart = section(output, "Size of each request")
    assert legend.startswith(". no middleware   + first cut   # history bound")
    for above, below, *_ in (chart, section(output, "What the last request holds")):
        assert above.split() == ["No", "First", "History"]
        assert "middleware cut bound" in " ".join(below.split())


def test_the_totals(replay):
    output = replay(conversation(["x" * 995, "y" * 997]), "--max-bytes=0", "--max-history-bytes=0")[1]
    # Requests of 2, 1,000 and 2,000 bytes: 2,000 are written to the cache and 1,002 are read from it.
    assert " ".join(section(output, " ")[0].split()) == "No middleware 2 kB 2.6 kB 3 kB"
    assert "read at 0.1 and write at 1.25" in " ".join(output.split())
    assert "changes nothing" not in output


def test_a_long_run_fits_a_screen(replay):
    saved = conversation([f"{n} " * 30 for n in range(1999)], name="倉庫" * 30 + "_{}")
    output = replay(saved)[1]
    assert max(map(cell_len, output.splitlines())) < 80
    assert [row.split()[0] for row in section(output, "Size")[3:]] == [
        f"{n + 1}-{n + 100}" for n in range(0, 2000, 100)
    ]
    assert "庫_1000 " in output
    assert "1,994 more tools" in output
    assert "every result keeps a line" in " ".join(output.split())


def test_all_gives_every_request_and_tool_a_row(replay):
    output = replay(conversation(["x" * n for n in range(30)], name="tool_{}"), "--all")[1]
    assert len(section(output, "Size")[3:]) == 31
    assert [row.split()[0] for row in section(output, "What")[2:-1]] == [f"tool_{n}" for n in reversed(range(30))]


@pytest.mark.parametrize("form", ["terminal", "json"])
def test_names_stay_text_and_content_is_never_shown(replay, form):
    output = replay(conversation(["SECRET \ud800" * 9000], name="\x1b[2J\n\u202e\ud800[red]"), "--format", form)[1]
    assert r"[2J\n\u202e\ud800[red]" in output
    assert output.replace("\n", "").isprintable()
    assert "SECRET" not in output


def test_a_locale_that_lacks_a_letter(monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    command = [sys.executable, "-c", "from tidegate.cli import main; main()", "replay"]
    assert rb"caf\xe9" in subprocess.check_output(command, input=json.dumps(conversation(["x"], "café")).encode())


@pytest.mark.parametrize(
    ("saved", "remark"),
    [
        ([{"role": "user", "content": ""}], "has no tool results"),
        (conversation(["x"]), "the first cut changes nothing"),
        (conversation(["x"]), "the bound changes nothing"),
        (conversation([steps(n * 1000, n * 1000 + 2000) for n in range(5)]), "more than the first cut alone"),
        (conversation(["x", "y"])[2:], "lacks the call for 1 result"),
    ],
)
def test_remarks_explain_the_figures(replay, saved, remark):
    assert remark in " ".join(replay(saved)[1].split())
    assert remark not in " ".join(replay(conversation([steps(0, 2000)] * 40))[1].split())


def test_a_file_that_tidegate_has_cut_says_so(replay):
    assert "before the file was saved" in replay(dumps(run_agent(ToolOutputMiddleware())[1]))[1]
    assert "before the file was saved" not in replay(dumps(run_agent()[1]))[1]


def test_a_result_that_loads_tools_never_shrinks(figures):
    loading = [{"type": "text", "text": steps(0, 100)}, {"type": "tool_reference", "tool_name": "sql"}]
    saved = conversation([loading, *[steps(0, 100)] * 5], name="tool_{}")
    tools = figures(saved, "--max-history-bytes=5000")["tools"]
    assert {tool["name"] for tool in tools if tool["history_bound"] == tool["no_middleware"]} == {"tool_0", "tool_5"}


def test_a_misspelt_exemption_is_refused(replay):
    code, _, errors = replay(conversation(["x"]), "--history-exempt=bsah")
    assert code == 2
    assert "'bsah' matches no tool" in errors
