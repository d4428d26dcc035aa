"""A command's output that a tool returned as bytes or in a `CompletedProcess`, and that LangChain made a `repr` of."""

import random
import re
from datetime import date
from subprocess import CompletedProcess

import pytest

from langchain_tidegate import ToolOutputMiddleware
from tests.adapters.tool_output.helpers import Runner, handle_in, returning
from tests.tool_output.outputs import chatter, salient, shown_lines, size
from tests.tool_output.reading import ask
from tests.tool_output.samples import SAMPLES
from tidegate.tool_output import Rule, process

FAILURE = "café.c:7: error: expected ';' before \"}\""
LOG = f"{chatter(700)}{FAILURE}\n{chatter(700, seed=1)}"
DECODED = "with Python's escapes decoded"
VALUES = {
    "bytes": LOG.encode(),
    "bytes with colours and CRs": LOG.replace("error", "\x1b[31merror\x1b[0m").replace("\n", "\r\n").encode(),
    "a process": CompletedProcess(["make"], 2, LOG, ""),
    "a process with bytes": CompletedProcess("make", 2, chatter(1_200, seed=2).encode(), LOG.encode()),
    "both streams": (LOG.encode(), b""),
    "a code and a stream": (2, LOG.encode()),
    "a record with a date": {"day": date(2026, 1, 5), "log": LOG},
}


@pytest.mark.parametrize("value", VALUES.values(), ids=VALUES)
def test_the_failure_is_kept_and_read_back_by_the_lines_that_the_cut_counts(value):
    run, middleware = Runner(), ToolOutputMiddleware(max_bytes=2_000)
    message = run(returning(value), middleware)
    lines = message.text.split("\n")
    assert size(message.text) <= 2_000
    assert DECODED in lines[-1]
    gap = max(index for index, line in enumerate(lines[: lines.index(FAILURE)]) if line.endswith(" omitted]"))
    last_omitted = int(re.search(r"(\d+) omitted", lines[gap])[1])
    page = run.read(middleware, handle_in(message), {"start_line": last_omitted + 1, "max_lines": 1})
    assert page.split("\n")[0] == lines[gap + 1]
    assert FAILURE in run.read(middleware, handle_in(message), {"search": "café.c"})
    assert run.read_all(middleware, handle_in(message)) == str(value)


def test_the_exit_code_of_a_process_is_kept():
    assert "returncode=2" in salient(str(VALUES["a process"]), 1_000)


@pytest.mark.parametrize("name", ["prose", "code", "diff", "grep hits", "CSV", "YAML", "log"])
def test_bytes_are_cut_as_the_kind_that_they_hold(name):
    chance, text = random.Random(name), SAMPLES[name](20_000).strip("\n")
    for _ in range(5):
        result = salient(str(text.encode()), chance.randint(700, 4_000))
        assert len(shown_lines(result, text)) > 1
        assert process(result, Rule(max_bytes=size(result), truncation="salient")) == result


def test_bytes_that_are_not_utf8_keep_their_escapes():
    assert "caf\\xe9.c:7: error" in salient(str(LOG.encode("cp1252")), 2_000)


def test_what_decoding_reveals_is_redacted():
    middleware = ToolOutputMiddleware(max_bytes=2_000, redact=lambda text: text.replace("café", "[PLACE]"))
    message = Runner()(returning(LOG.encode()), middleware)
    assert "[PLACE].c:7: error" in message.text
    assert "[PLACE].c:7" in Runner().read(middleware, handle_in(message), {"search": ": error"})


@pytest.mark.parametrize(
    "text",
    [
        str([(number, chatter(12, number)) for number in range(40)]),
        str({"rows": [(number, chatter(12, number)) for number in range(40)]}),
        str(LOG.encode())[:-1],
        str(LOG.replace("\n", " ").encode()),
        LOG.replace("\n", "\\n"),
    ],
    ids=["rows", "rows in a record", "an unclosed quote", "one line", "no repr"],
)
def test_other_text_keeps_its_escapes(text):
    assert DECODED not in salient(text, 2_000)


def test_a_query_reads_bytes_as_utf8():
    rows = [{"name": "café".encode(), "day": date(2026, 1, day)} for day in range(1, 6)]
    assert ask(str(rows), jmespath="[0].name") == '"café"'
