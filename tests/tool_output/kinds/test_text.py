import argparse
import configparser
import inspect
import random
import re
import textwrap
import traceback

import pytest

from tests.tool_output.outputs import (
    WORDS,
    assert_under_own_headings,
    numbered,
    outline,
    salient,
    sentence,
    shown_lines,
    size,
    steps,
)
from tests.tool_output.samples import SAMPLES


def article(separator):
    chance = random.Random(1)
    asides = ("The error was that the trial failed.", "A fatal error: nobody could find the cause of the crash.")
    return separator.join(f"{sentence(chance)} {asides[n % 2] if n % 9 == 0 else ''}".strip() for n in range(400))


def table(delimiter):
    rows = [(str(n), WORDS[n % 29], "ERROR: failed" if n % 50 == 9 else "ok") for n in range(900)]
    return "".join(delimiter.join(row) + "\n" for row in [("id", "name", "status"), *rows])


def manual(heading):
    chance = random.Random(2)
    example = "    $ shop check --all\n    42 rows\n    0 missing\n    $ shop list\n    9 error codes\n"
    return "\n".join(f"{heading.format(w, '-' * len(w))}\n\n{sentence(chance)}\n\n{example}" for w in WORDS * 2)


DOCUMENTS = {
    "article": article("\n"),
    "paragraphs": article("\n\n"),
    "one paragraph": article(" "),
    "chinese": "".join(f"{chr(0x4E00 + n)}的实验结果表明，系统在出现 error 时仍然可以继续运行。\n" for n in range(300)),
    "argparse": inspect.getsource(argparse),
    "configparser": inspect.getsource(configparser),
    "traceback": inspect.getsource(traceback),
    "numbered source": numbered(inspect.getsource(configparser)),
    "c": "".join(
        f'int {w}(void) {{\n  if (!open())\n    die("error: {w} failed");\n  return 0;\n}}\n' for w in WORDS * 4
    ),
    "shell": "".join(f'if ! {w}; then\n  echo "ERROR: {w} failed"\n  exit 1\nfi\n' for w in WORDS * 4) + "exit 1\n",
    "yaml": "".join(f"{w}:\n  on_failure: retry\n  level: error\n  tags:\n    - {w}\n" for w in WORDS * 4),
    "html": "<!DOCTYPE html>\n" + "".join(f"<p>\nError: {w} failed\n</p>\n" for w in WORDS * 9),
    "csv": table(","),
    "tsv": table("\t"),
    "markdown table": table(" | "),
    "markdown table with borders": "".join(f"| {row} |\n" for row in table(" | ").splitlines()),
    "csv with an unnamed index": table(",").removeprefix("id"),
    "csv under a title": "Sales report\n\n" + table(","),
    "csv of numbers alone": "".join(f"{n},{n / 7:.3f}\n" for n in range(900)),
    "a column for each year": "region,2023,2024-Q1\n" + "".join(f"north,{n},{n * 7}\n" for n in range(900)),
    "markdown of commands": manual("## {0}"),
    "rst of commands": manual("{0}\n{1}"),
}


WITH_FAILED_ROWS = [name for name, text in DOCUMENTS.items() if "silver" in text and "status" in text[:40]]


@pytest.mark.parametrize("name", [name for name in DOCUMENTS if name not in (*WITH_FAILED_ROWS, "html")])
def test_without_a_focus_a_document_keeps_a_long_beginning_and_a_short_end(name):
    """Words of failure do not draw the cut to the middle. The end may bring its heading, and so a second gap."""
    text = DOCUMENTS[name]
    body = re.sub(r"\n\[(?:tidegate's|Cut by tidegate).*", "", salient(text, 3000))
    head, *headings, tail = re.split(r"…?\s\[[^][]* omitted\]\s?…?", body)
    assert text.startswith(head)
    assert text.rstrip("\n").endswith(tail)
    assert size(head) > 3 * size("".join(headings) + tail)
    assert all(heading.count("\n") < 3 for heading in headings)
    assert tail or "[tidegate's outline" in salient(text, 3000)


@pytest.mark.parametrize("name", WITH_FAILED_ROWS)
def test_a_table_keeps_its_header_and_its_failed_rows(name):
    text = DOCUMENTS[name]
    result = salient(text, 3000)
    assert result.startswith(text[:60])
    assert "ERROR: failed ×18" in result
    assert sum("ERROR" in text.split("\n")[index] for index in shown_lines(result, text)) == 18


def test_a_page_about_errors_is_read_from_the_top():
    result = salient(DOCUMENTS["html"], 3000)
    assert re.findall(r"Error: (\w+) failed", result)[:29] == WORDS
    assert "<p>" not in result


@pytest.mark.parametrize(
    "ending", ["Process exited with code 2", "1 failed, 40 passed in 2s", "make: *** [all] Error 2"]
)
@pytest.mark.parametrize("name", ["article", "c"])
def test_a_closing_status_makes_it_a_log(name, ending):
    text = f"{DOCUMENTS[name]}\ncart.c:9:4: error: ‘total’ undeclared\n{DOCUMENTS[name]}\n{ending}\n"
    assert "cart.c:9:4: error: ‘total’ undeclared" in salient(text, 3000)


@pytest.mark.parametrize(
    "line",
    ["Processed the batch of orders for the day without any trouble", "2025-01-02 03:04:05,678 INFO served, in 3 ms"],
)
def test_repeated_sentences_are_a_log(line):
    assert "ERROR out of disk" in salient(f"{line}\n" * 500 + "ERROR out of disk\n" + f"{line}\n" * 500, 600)


def test_the_odd_line_in_a_quiet_log_is_kept():
    assert "switching to the replica" in salient(steps(0, 999) + "switching to the replica\n" + steps(999, 2000), 2000)


@pytest.mark.parametrize("noise", [article("\n"), "".join(f"sent {{'id': {n}}}\n" for n in range(999))], ids=len)
def test_a_failure_on_a_line_of_its_own_makes_it_a_log(noise):
    assert "ERROR out of disk" in salient(f"{noise}\nERROR out of disk\n{noise}", 3000)


def test_a_failure_quoted_in_markdown_does_not():
    text = f"{DOCUMENTS['article']}\n```\nERROR out of disk\n```\n{DOCUMENTS['article']}"
    assert salient(text, 3000).count(" omitted]") == 1


@pytest.mark.parametrize(
    "failure",
    [
        "not ok 122 - cart total",
        "--- FAIL: TestTotal (0.00s)",
        "error[E0308]: mismatched types",
        "xcodebuild: error: no such destination",
        "thread 'total' panicked at src/cart.rs:9:5:",
        "shop.CartException: no total",
        "12 examples, 1 failure",
        "```\nquoted\n```\nERROR out of disk",
    ],
)
def test_a_failure_among_lines_that_pass_for_code_is_kept(failure):
    noise = "".join(f"# Subtest: case {n}\nok {n} - case\n  ---\n  duration_ms: 0.{n}\n  ...\n" for n in range(300))
    assert failure.rpartition("\n")[2] in salient(f"{noise}{failure}\n{noise}", 2000)


@pytest.mark.parametrize("ending", ["# fail 2\n# skipped 0", "Tests: 59, Assertions: 139, Failures: 7, Skipped: 1."])
def test_a_closing_count_in_other_words_makes_it_a_log(ending):
    text = f"{DOCUMENTS['article']}\n  AssertionError: 3 is not 4\n{DOCUMENTS['article']}\n{ending}\n"
    assert "AssertionError: 3 is not 4" in salient(text, 3000)


@pytest.mark.parametrize(
    ("line", "failure"),
    [
        ("web-1  | served item {}", "web-1  | Error: pool exhausted"),
        ("Epoch {}, loss 0.3, accuracy 0.9", "RuntimeError: out of memory"),
        ("\tat shop.Layer{}.call(Layer.java:4)", "Caused by: the store is closed"),
        ("INFO|worker|item {}", "ERROR|worker|out of disk"),
    ],
)
def test_log_lines_with_a_delimiter_are_no_table(line, failure):
    half = "".join(line.format(n) + "\n" for n in range(500))
    assert failure in salient(f"{half}{failure}\n{half}", 1000)


ANSWER = "Deposits for a mooring are refunded within eleven days."
QUESTION = "When is my mooring deposit refunded?"
HEADINGS = {
    "Markdown": ("## {0}\n", r"## "),
    "underlined": ("{0}\n----------------\n", r"Chapter "),
    "wiki": ("== {0} ==\n", r"== "),
}


def handbook(heading):
    chance, sections = random.Random(3), []
    for number in range(40):
        paragraphs = [" ".join(sentence(chance) for _ in range(4)) for _ in range(4)]
        paragraphs[2] += f" {ANSWER} {sentence(chance)}" * (number == 23)
        sections.append(heading.format(f"Chapter {WORDS[number % 29]} {number}") + "\n" + "\n\n".join(paragraphs))
    return "\n\n".join(sections) + "\n"


@pytest.mark.parametrize("style", HEADINGS)
@pytest.mark.parametrize("budget", [800, 2000, 6000])
def test_the_answer_is_kept_under_its_own_heading(style, budget):
    form, pattern = HEADINGS[style]
    result = salient(handbook(form), budget, QUESTION)
    assert ANSWER in result
    assert_under_own_headings(result, handbook(form), pattern)


@pytest.mark.parametrize("style", HEADINGS)
def test_the_outline_gives_the_lines_of_the_headings_left_out(style):
    text = handbook(HEADINGS[style][0])
    result = salient(text, 4000, QUESTION)
    assert len(outline(result)) >= 8
    for number, title in outline(result):
        assert title in text.split("\n")[number - 1]
        assert number - 1 not in shown_lines(result, text)


def test_a_passage_comes_with_every_heading_above_it():
    filler, prose = SAMPLES["Markdown"](15_000), SAMPLES["prose"](3000)
    text = f"{filler}# Fees\n\n{prose}## Boats\n\n{prose}### Small\n\n{ANSWER}\n\n{filler}"
    above = salient(text, 1500, QUESTION).partition(ANSWER)[0]
    assert re.findall(r"(?m)^#+ .*", above)[-3:] == ["# Fees", "## Boats", "### Small"]


def test_a_comment_in_a_code_block_is_no_heading():
    text = handbook("## {0}\n\n```sh\n# install it first\nmake install\n```\n")
    result = salient(text, 4000, QUESTION)
    assert all(title.startswith("Chapter") for _, title in outline(result))
    assert_under_own_headings(result, text, "## ")


def test_code_fences_stay_paired():
    text = SAMPLES["Markdown"](30_000)
    for budget in range(800, 4000, 200):
        assert salient(text, budget, "limit thirty_silver").count("```") % 2 == 0, budget


@pytest.mark.parametrize("width", [45, 80])
def test_text_from_a_pdf_keeps_the_sentence_whole_across_its_lines(width):
    lines = textwrap.wrap(handbook("{0}."), width)
    pages = ("\n".join(lines[at : at + 40]) + f"\nHarbour handbook {at // 40 + 1}\n" for at in range(0, len(lines), 40))
    assert ANSWER in " ".join(salient("\f".join(pages), 1500, QUESTION).split())


def test_gaps_in_one_long_line_give_its_characters():
    text = " ".join(handbook("{0}.").replace("river", "rivière").split())
    body = salient(text, 1500, QUESTION).rpartition("\n")[0]
    assert ANSWER in body
    assert re.sub(r" ?\[characters (\d+)-(\d+) omitted\] ?", lambda gap: text[int(gap[1]) : int(gap[2])], body) == text
