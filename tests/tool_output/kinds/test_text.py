import argparse
import configparser
import inspect
import random
import traceback

import pytest

from tests.tool_output.outputs import WORDS, salient, sentence, size, steps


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


def numbered(text):
    return "".join(f"{number:6}\t{line}" for number, line in enumerate(text.splitlines(keepends=True), 1))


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


@pytest.mark.parametrize("name", DOCUMENTS)
def test_a_document_keeps_a_long_beginning_and_a_short_end(name):
    text = DOCUMENTS[name]
    body = salient(text, 3000).rpartition("\n")[0]
    assert body.count(" omitted]") == 1
    head, _, tail = body.partition(" omitted]\n")
    head = head.rpartition("\n")[0]
    assert text.startswith(head)
    assert text.rstrip("\n").endswith(tail)
    assert size(head) > 3 * size(tail) > 0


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
