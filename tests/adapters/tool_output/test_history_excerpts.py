"""What is left of a result that a bounded history shrinks."""

import json
import re

import pytest

from langchain_tidegate import Policy, Rule, ToolOutputMiddleware
from langchain_tidegate.tool_output import compact_history
from tests.adapters.tool_output.helpers import LOG, Runner, handle_in, returning, size
from tests.adapters.tool_output.long_runs import (
    FILLER,
    bounded,
    history_of,
    long_run,
    output,
    results,
    shown,
)
from tests.benchmarks import run_corpus
from tidegate.tool_output import process
from tidegate.tool_output._excerpts import without_notices

OUTPUTS = [output(number, 1_000) for number in range(40)]


def first_of(text, task="go"):
    """What is left of `text` once a dozen dull results have followed it."""
    others = [f"{FILLER * 4}{number}" for number in range(12)]
    message = shown(history_of([text, *others], task))[0]
    assert size(message) < len(text) / 2
    return message.text


@pytest.mark.parametrize(
    "line", ["FAILED to reach the depot", "the parcel has the number ZX-88412 now", "its total came to 1204.75 in all"]
)
def test_a_failure_an_id_or_a_figure_stays_in_its_line(line):
    assert f"\n{line}\n" in first_of(f"{FILLER * 14}{line}\n{FILLER * 14}")


def test_what_the_user_asked_about_stays():
    line = "the lighthouse keeper prefers green tea"
    text = f"{FILLER * 14}{line}\n{FILLER * 14}"
    others = [output(number, 1_000) for number in range(6)]
    assert line in shown(history_of([text, *others], "What does the lighthouse keeper drink?"))[0].text


def test_a_value_that_the_model_has_said_gives_way_to_one_that_is_shown_nowhere_else():
    said, unsaid = output(1, 4_000), output(2, 4_000)
    history = history_of([unsaid, said, output(3, 5_000)])
    history[-2].content = " ".join(word for word in said.split() if "_" in word)
    first, second, _ = shown(history)
    assert first.text.count("item_") > 10 > second.text.count("item_")


@pytest.mark.parametrize("count", [60, 900], ids=["whole", "cut before"])
def test_json_still_parses_and_keeps_its_failure(count):
    jobs = [{"name": f"job-{n:04}", "status": "failed" if n == count // 2 else "done"} for n in range(count)]
    [first, *_] = results(long_run([json.dumps(jobs, indent=1), *OUTPUTS[:22]], bounded(max_history_bytes=20_000))[-1])
    assert size(first) < 2_000
    assert jobs[count // 2] in json.loads(first.text)
    assert handle_in(first)


def test_a_cut_that_is_cut_again_gives_no_count_that_would_be_wrong():
    jobs = [{"name": f"job-{n:04}", "kind": "abc"[n % 3]} for n in range(2_000)]
    [first, *_] = results(long_run([json.dumps(jobs), *OUTPUTS[:9]], bounded(max_history_bytes=20_000))[-1])
    assert {item for item in json.loads(first.text)[:-1] if isinstance(item, str)} == {"…items omitted"}
    assert "counts" not in first.text


ROWS = [{"id": f"row_{n:04}", "state": "open" if n % 7 else "shut", "size": n % 5} for n in range(900)]
KINDS = {
    "log": LOG,
    "json": json.dumps({"groups": [ROWS[:400], ROWS[400:]]}),
    "json lines": "".join(json.dumps(row) + "\n" for row in ROWS),
    "log in json": json.dumps({"stdout": LOG}),
    "csv": "id,state,size\n" + "".join("{id},{state},{size}\n".format(**row) for row in ROWS),
    "xml": "<rows>\n" + "".join('<row id="{id}" state="{state}"/>\n'.format(**row) for row in ROWS) + "</rows>\n",
    "markdown": "".join(f"## Part {n}\n\nThe crate_{n:04} went on as usual. {FILLER}\n" for n in range(90)),
    "one line": " ".join(row["id"] for row in ROWS * 3),
}
LIMITS = {mode: Rule(max_bytes=8_000, truncation=mode) for mode in ("salient", "head", "tail", "head_tail")}


@pytest.mark.parametrize(
    ("kind", "limit"),
    [
        *(pytest.param(kind, rule, id=f"{kind} {mode}") for kind in KINDS for mode, rule in LIMITS.items()),
        pytest.param("json lines", Policy(include_fields=["id"], max_response_bytes=8_000), id="policy"),
    ],
)
def test_an_excerpt_of_any_cut_names_its_handle_alone_and_none_of_its_figures(kind, limit):
    cut = Runner()(returning(KINDS[kind]), ToolOutputMiddleware(default=limit), thread="t")
    text = shown(history_of([cut.text, *(f"{FILLER * 4}{number}" for number in range(5))]))[0].text
    assert re.findall(r"[0-9a-f]{24}", text) == [handle_in(cut)]
    assert "[Shortened; " in text
    assert not re.search(r'\d[a-z ]* omitted|tidegate\'s|Cut by|,""|\ufdd0', text)
    assert not re.search(r"(lines?|characters) [\d-]+ omitted|tidegate's|\ufdd0", without_notices(cut.text))
    mode = getattr(limit, "truncation", "")
    assert mode != "tail" or text.startswith("[…]\n")
    assert mode != "head" or "\n" not in text or "[…]" in text.splitlines()[-2]


@pytest.mark.parametrize("wrap", [str, lambda log: json.dumps({"exit_code": 1, "stdout": log})], ids=["text", "json"])
def test_every_failure_of_a_long_run_stays_in_view(wrap):
    logs = [wrap(f"{output(n, 3_000)}\nERROR cannot link unit_{n}\n{output(-n, 3_000)}") for n in range(1, 41)]
    request = shown(history_of(logs), bounded(max_history_bytes=64_000))
    assert [f"ERROR cannot link unit_{n}" in message.text for n, message in enumerate(request, 1)] == [True] * 40


def test_a_cut_that_only_closed_up_json_in_a_string_keeps_its_handle():
    cut = Runner()(returning({"body": json.dumps(ROWS[:150], indent=12)}), ToolOutputMiddleware(), thread="t")
    assert "omitted" not in cut.text
    assert handle_in(shown(history_of([cut.text, *OUTPUTS[:5]]))[0]) == handle_in(cut) is not None


@pytest.mark.parametrize("lines", [".\n", "wait\n", "compiling ok\n", "a\nb\n", "0\n1\n2\n"])
def test_a_cut_of_repeated_short_lines_keeps_its_failure_and_a_fair_part_of_its_room(lines):
    cut = process(f"{lines * 9_000}ERROR: disk full\n", Rule(max_bytes=16_000, truncation="salient"))
    text = compact_history(history_of([cut]), 8_000)[-1].text
    assert "ERROR: disk full" in text
    assert "[…]" in text
    assert 2_000 < len(text.encode()) <= 8_000


def test_a_gap_within_a_run_of_equal_lines_is_marked_once():
    cut = process("wait\n" * 3_300 + "ERROR: disk full\n", Rule(max_bytes=4_000, truncation="salient"))
    text = compact_history(history_of([cut]), 3_000)[-1].text
    assert "[…]" in text
    assert "[…]\nwait\n[…]\nwait\n[…]" not in text


def test_an_error_stays_whatever_its_words():
    history = history_of(["the depot is shut until the morning, so come back when it has opened its doors", *OUTPUTS])
    history[2].status = "error"
    assert shown(history)[0].text == history[2].text


def test_a_page_that_shrinks_no_longer_says_where_to_read_on():
    page = f"{output(0, 3_000)}\n[lines 100-169 of 953; next start_line=170]"
    text = shown(history_of([page, output(1, 10_000)]))[0].text
    assert "[Shortened; " in text
    assert "start_line" not in text


def test_blocks_of_json_shrink_as_one_array_and_no_id_stands_alone():
    blocks = [{"type": "text", "text": json.dumps(row, indent=2)} for row in ROWS[:150]]
    *kept, notice = json.loads(shown(history_of([blocks, FILLER * 25]))[0].text)
    records = [each for each in kept if isinstance(each, dict)]
    assert notice.startswith("[Shortened; ")
    assert len(records) > 20
    assert all({"id", "state"} <= record.keys() for record in records)


def source(classes):
    return "".join(
        f"class Shape{c}:\n"
        + "".join(f"    def side_{c}_{m}(self):\n        return size_{c}_{m}\n\n" for m in range(9))
        for c in range(classes)
    )


def listing(folders):
    return "".join(f"./part{f}:\n" + "".join(f"file_{f}_{n}.py\n" for n in range(30)) + "\n" for f in range(folders))


@pytest.mark.parametrize(
    ("text", "heading"), [(source(90), "class Shape"), (listing(150), "./part")], ids=["code", "ls"]
)
def test_lines_of_a_cut_stay_under_their_own_headings_and_every_gap_is_marked(text, heading):
    outputs = [text, *(f"{FILLER * 4}{number}" for number in range(9))]
    [first, *_] = results(long_run(outputs, bounded(max_history_bytes=20_000), messages=["Find 41_3 and 7_5."])[-1])
    stretches = first.text.removesuffix(first.text.splitlines()[-1]).split("[…]\n")
    assert len(stretches) > 5
    assert (text.startswith(stretches[0]), text.rstrip().endswith(stretches[-1].rstrip())) == (True, True)
    assert all(stretch in text for stretch in stretches)
    under = None
    for line in "".join(stretches).splitlines():
        if line.startswith(heading):
            under = line.removeprefix(heading).rstrip(":")
        elif line.strip():
            assert line.split("_")[1] == under


@pytest.mark.parametrize(("name", "in_view"), [("openhands", 93), ("miniswe", 98)])
def test_recorded_runs_keep_their_values_in_view(data, name, in_view):
    score = run_corpus.score(run_corpus.load_runs(name), lambda: [bounded(max_history_bytes=64_000)])
    assert score.in_view >= in_view
    assert score.intact >= 50
    assert score.most_output <= 64_000
