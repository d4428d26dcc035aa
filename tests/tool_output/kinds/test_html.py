import json
import re

import pytest

from langchain_tidegate import ToolOutputMiddleware
from tests.adapters.tool_output.helpers import Runner, handle_in, returning
from tests.tool_output.outputs import NUMBERED_GAP, WORDS, outline, salient
from tests.tool_output.reading import ask
from tests.tool_output.samples import SAMPLES
from tidegate.tool_output import Rule
from tidegate.tool_output._process import shorten

PARAGRAPH = "The harbour closes at dusk & opens at six."
STYLE = "".join(f".c{n} {{ margin: {n}px }}\n" for n in range(900))
SCRIPT = "".join(f"window.v{n} = '<p>{n}</p>';\n" for n in range(900))
PAGE = (
    f"<!DOCTYPE html>\n<html><head><title>Opening hours</title><style>{STYLE}</style></head>\n"
    f"<body><p>{PARAGRAPH.replace('&', '&amp;')}</p><script>{SCRIPT}</script></body></html>\n"
)


def handbook(section):
    return SAMPLES["HTML"](90_000).replace(
        '<section class="chapter chapter--wide" id="part-30">', section + "<section>"
    )


@pytest.mark.parametrize(
    "text",
    [
        PAGE,
        PAGE.replace("\n", ""),
        PAGE.removeprefix("<!DOCTYPE html>\n"),
        "\ufeff" + PAGE.replace("\n", "\r\n"),
        f"HTTP/2 200\r\ncontent-type: text/html\r\n\r\n{PAGE}",
        f"Exit code: 0\nOutput:\n{PAGE}",
        json.dumps({"status": 200, "body": PAGE}),
    ],
    ids=["page", "minified", "no doctype", "Windows", "curl -i", "harness", "JSON"],
)
def test_one_paragraph_among_styles_and_scripts(text):
    result = salient(text, 4000)
    assert PARAGRAPH in result
    assert "Opening hours" in result
    assert not re.search(r"margin|window\.", result)
    assert "Cut by tidegate" in result


@pytest.mark.parametrize(
    ("markup", "expected"),
    [
        ("<p>A zeppelin may moor for <b>two</b> nights.</p>", ["A zeppelin may moor for", "two"]),
        ("<pre><code>def moor(zeppelin):\n    return 1 &lt; 2</code></pre>", ["def moor(zeppelin):\n    return 1 < 2"]),
        (
            "<table><tr><th>Craft</th><th>Fee</th></tr>"
            + "".join(f"<tr><td>{'zeppelin' if n == 150 else f'boat {n}'}</td><td>{n}</td></tr>" for n in range(300))
            + "</table>",
            ["| Craft | Fee |", "| zeppelin | 150 |"],
        ),
    ],
    ids=["text", "code", "table"],
)
def test_the_relevant_part_of_a_page_is_text_under_its_heading(markup, expected):
    result = salient(handbook(f"<h2>Other craft</h2>{markup}"), 2000, "zeppelin")
    section = result.partition("## Other craft\n")[2].partition("\n## ")[0]
    assert [part for part in expected if part not in section] == []
    assert "Harbour handbook" in result
    assert "class=" not in result


def test_a_relevant_link_keeps_its_address():
    text = handbook('<p>Fill in the <a href="https://example.com/form">zeppelin form</a>.</p>')
    assert "[zeppelin form](https://example.com/form)" in salient(text, 2000, "zeppelin")


@pytest.mark.parametrize(
    ("tool", "arguments", "is_source"),
    [
        ("read_file", {"file_path": "site/index.html"}, True),
        ("bash", {"command": "cat templates/index.html"}, True),
        ("bash", {"command": "curl -s https://example.com/index.html"}, False),
        ("fetch", {"url": "https://example.com/index.html"}, False),
    ],
)
def test_markup_that_was_read_as_a_file_stays_source(tool, arguments, is_source):
    result = Runner()(returning(SAMPLES["HTML"](40_000), tool), args=arguments).text
    assert ("<h1>Harbour handbook</h1>" in result) == is_source
    assert ("# Harbour handbook" in result) != is_source


def test_the_line_numbers_of_a_page_are_those_that_read_back_takes():
    run, middleware = Runner(), ToolOutputMiddleware(max_bytes=4000)
    message = run(returning(SAMPLES["HTML"](60_000)), middleware)
    for number, title in outline(message.text)[:3]:
        assert title in run.read(middleware, handle_in(message), {"start_line": number, "max_lines": 1})
    gap = NUMBERED_GAP.search(message.text)
    above = message.text[: gap.start()].split("\n")[0]
    assert above in run.read(middleware, handle_in(message), {"start_line": 1, "max_lines": int(gap[1])})


def test_markdown_that_opens_with_a_tag_is_no_page():
    assert "\n\n## " in salient("<h1>Harbour</h1>\n\n" + SAMPLES["Markdown"](20_000), 4000)


@pytest.mark.parametrize(
    "text",
    [SAMPLES["HTML"](20_000).replace("\n", ""), "".join(f"{word} done\r" for word in WORDS * 100)],
    ids=["minified page", "lines that end in CR"],
)
def test_the_notice_counts_the_lines_that_gaps_and_read_back_number(text):
    cut = shorten(text, Rule(max_bytes=1000, truncation="salient"))
    [total] = re.findall(r"showing parts of (\d+) lines?", cut.text)
    assert f"[lines 1-1 of {total} " in ask(text, view=cut.view, max_lines=1)
