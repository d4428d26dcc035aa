"""A command's output that a tool returned as bytes or in a `CompletedProcess`, and that LangChain made a `repr` of."""

import json
import random
import re
import warnings
from datetime import date
from functools import partial
from subprocess import CompletedProcess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from langchain_tidegate import ToolOutputMiddleware
from tests.adapters.tool_output.helpers import Runner, handle_in, returning
from tests.tool_output.outputs import chatter, salient, shown_lines, size
from tests.tool_output.reading import ask
from tests.tool_output.samples import SAMPLES
from tidegate.tool_output import Rule, process
from tidegate.tool_output._kinds.literals import whole_value

FAILURE = "café.c:7: error: expected ';' here"
LOG = f'{chatter(700)}{FAILURE}\n{chatter(700, seed=1)}"all" stopped\n'
PODS = {"items": [{"name": f"pod-{n}", "phase": "CrashLoopBackOff" if n == 300 else "Running"} for n in range(600)]}
PAGE = f"<html><head><style>{'.a{color:red}' * 2_000}</style></head><body><p>The paragraph.</p></body></html>"
DECODED = "decoded from a repr"
VALUES = {
    "bytes": (LOG.encode(), ""),
    "bytes with colours and CRs": (LOG.replace("error", "\x1b[31merror\x1b[0m").replace("\n", "\r\n").encode(), ""),
    "a bytearray": (bytearray(LOG.encode()), ""),
    "a process": (CompletedProcess(["make"], 2, LOG, ""), "stdout"),
    "a process with bytes": (CompletedProcess("make", 2, chatter(1_200, seed=2).encode(), LOG.encode()), "stderr"),
    "a list of processes": ([CompletedProcess("ls", 0, "a", ""), CompletedProcess("make", 2, LOG, "")], "[1].stdout"),
    "both streams": ((LOG.encode(), b""), "[0]"),
    "a code and a stream": ((2, LOG.encode()), "[1]"),
    "named streams": ({"code": 2, "out": LOG.encode(), "err": b""}, "out"),
}
run = Runner()


@pytest.mark.parametrize(("value", "path"), VALUES.values(), ids=VALUES)
def test_the_failure_is_kept_and_read_back_by_the_lines_that_the_cut_counts(value, path):
    middleware = ToolOutputMiddleware(max_bytes=2_000)
    message = run(returning(value), middleware)
    read = partial(run.read, middleware, handle_in(message))
    assert size(message.text) <= 2_000
    assert FAILURE in message.text
    assert DECODED in message.text
    last_omitted = re.findall(r"(\d+) omitted", message.text.partition(FAILURE)[0])[-1]
    following = read({"jmespath": path, "start_line": int(last_omitted) + 1, "max_lines": 1}).split("\n")[0]
    assert re.search(rf"{last_omitted} omitted\](\n|\\n){re.escape(following)}", message.text)
    assert FAILURE in read({"search": "café.c"})
    assert run.read_all(middleware, handle_in(message)) == str(value)


def test_a_process_becomes_json_with_its_exit_code():
    cut = json.loads(salient(str(CompletedProcess(["make"], 2, LOG, "")), 1_000))
    assert (cut["args"], cut["returncode"], cut["stderr"]) == (["make"], 2, "")


@pytest.mark.parametrize("name", ["prose", "code", "diff", "grep hits", "CSV", "YAML", "log"])
def test_bytes_are_cut_as_the_kind_that_they_hold(name):
    chance, text = random.Random(name), SAMPLES[name](20_000)
    for _ in range(5):
        result = salient(str(text.encode()), chance.randint(700, 4_000))
        assert len(shown_lines(result, text)) > 1
        assert process(result, Rule(max_bytes=size(result), truncation="salient")) == result


@pytest.mark.parametrize("wrap", [str.encode, lambda text: CompletedProcess("curl", 0, text, "")])
@pytest.mark.parametrize(
    ("text", "wanted"),
    [(json.dumps(PODS), "pod-300"), (json.dumps(PODS, indent=2), "pod-300"), (PAGE, "The paragraph.")],
    ids=["JSON", "indented JSON", "a page"],
)
def test_a_reply_from_the_web_keeps_what_it_would_as_text(wrap, text, wanted):
    assert wanted in salient(str(wrap(text)), 4_000)


def test_json_in_bytes_is_queried_as_the_cut_shows_it():
    middleware = ToolOutputMiddleware(max_bytes=2_000)
    message = run(returning(json.dumps(PODS).encode()), middleware)
    assert json.loads(message.text)["items"]
    assert run.read(middleware, handle_in(message), {"jmespath": "items[?phase!='Running'].name"}) == '["pod-300"]'


def test_the_records_beside_a_log_keep_their_odd_one():
    result = salient(str({"log": LOG.encode(), **PODS}), 4_000)
    assert FAILURE in result
    assert "pod-300" in result


@pytest.mark.parametrize("text", ["倉" * 300, '{"name": "' + "倉" * 300 + '"}'], ids=["text", "JSON"])
def test_decoding_is_announced_even_if_all_then_fits(text):
    result = salient(str(text.encode()), 2_000)
    assert "倉" * 300 in result
    assert DECODED in result


def test_bytes_that_are_not_utf8_keep_their_escapes():
    assert "caf\\xe9.c:7: error" in salient(str(LOG.encode("cp1252")), 2_000)


@pytest.mark.parametrize(
    ("secret", "pattern"),
    [
        ("password='hunter2'", "password='[^']*'"),
        ("password=hunter2", r"password=\S+"),
        ("TOKEN=hunter2", "(?m)^TOKEN=.*$"),
        ("hunter2 Müller", "hunter2 Müller"),
    ],
)
@pytest.mark.parametrize("wrap", [str.encode, lambda text: CompletedProcess("make", 2, text.encode(), b"")])
def test_no_escape_hides_a_secret_and_redaction_does_not_hide_the_failure(secret, pattern, wrap):
    middleware = ToolOutputMiddleware(max_bytes=4_000, redact=partial(re.sub, pattern, "[X]"))
    small = run(returning(wrap(f'say "it"\n{secret}\nend')), middleware).text
    message = run(returning(wrap(f"start\n{secret}\n{LOG}")), middleware)
    assert FAILURE in message.text
    for text in (small, run.read_all(middleware, handle_in(message))):
        assert "[X]" in text
        assert "hunter2" not in text


@pytest.mark.parametrize(
    "text",
    [
        str([(number, chatter(12, number)) for number in range(40)]),
        str({"rows": [(number, chatter(12, number)) for number in range(40)]}),
        str(LOG.encode())[:-1],
        f"{LOG.encode()} was all that it said: sorry!",
        str(LOG.encode("utf-16")),
        LOG.replace("\n", "\\n"),
        f"[Failed(output={LOG!r}), Passed(output='ok')]",
        f'(defun frob (x y)\n "{chatter(700)}"\n (+ x y))',
        f"(1, 'Terms', '{chatter(700)}')",
    ],
    ids=[
        "rows",
        "rows in a record",
        "an unclosed quote",
        "more than a value",
        "NULs",
        "no repr",
        "objects",
        "Lisp",
        "SQL",
    ],
)
def test_other_text_keeps_its_escapes(text):
    assert DECODED not in salient(text, 2_000)


@given(st.text())
def test_any_text_is_read_from_its_repr(text):
    assert whole_value(repr(text)) == whole_value(repr(text.encode())) == text


def test_an_escape_that_python_lacks_gives_no_warning():
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert whole_value(r"b'C:\depot'") == r"C:\depot"


def test_rows_with_one_long_text_are_still_queried_as_rows():
    rows = [{"day": date(2026, 1, 5), "n": "10", "log": LOG}, {"day": date(2026, 1, 6), "n": "9", "log": "ok"}]
    middleware = ToolOutputMiddleware()
    assert run.read(middleware, handle_in(run(returning(rows), middleware)), {"jmespath": "max_by(@, &n).n"}) == "10"


def test_a_query_reads_bytes_as_utf8():
    rows = [{"name": "café".encode(), "day": date(2026, 1, day)} for day in range(1, 6)]
    assert ask(str(rows), jmespath="[0].name") == '"café"'
