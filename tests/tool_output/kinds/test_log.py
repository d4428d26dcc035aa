import json
import os
import random
import re
import subprocess
import sys

import pytest

from langchain_tidegate import ToolOutputMiddleware
from tests.adapters.tool_output.helpers import Runner, handle_in, returning
from tests.tool_output.outputs import GAP, WORDS, assert_faithful, chatter, counts, joined, salient, size, steps
from tests.tool_output.reading import ask
from tidegate import _vocabulary
from tidegate.tool_output import Rule
from tidegate.tool_output._focus import Focus
from tidegate.tool_output._kinds.log import kind as log_kind
from tidegate.tool_output._kinds.log.lines import _ALTERNATIVE, find_signals
from tidegate.tool_output._process import shorten

FAILURES = {
    "python": "Traceback (most recent call last):\n"
    + "".join(f'  File "shop/layer{n}.py", line {n}, in call\n    return inner(order)\n' for n in range(12))
    + "KeyError: 'qty'\n",
    "java": 'Exception in thread "main" java.lang.IllegalStateException: no cart\n'
    + "".join(f"\tat shop.Layer{n}.call(Layer{n}.java:{n})\n" for n in range(14))
    + "Caused by: java.io.IOException: closed\n\tat shop.Store.read(Store.java:4)\n\t... 14 more\n",
    "diff": "AssertionError: totals differ\n--- expected\n+++ actual\n@@ -1,6 +1,6 @@\n"
    + "".join(f"-  row {n}: 10\n+  row {n}: 11\n" for n in range(6)),
    "c": "cart.c:9:4: error: ‘total’ undeclared\n    9 |    total += 1;\n      |    ^~~~~\n",
    "go": "--- FAIL: TestTotal (0.00s)\n    cart_test.go:12: got 3, want 4\n",
    "rust": "thread 'total' panicked at src/cart.rs:9:5:\nassertion `left == right` failed\n  left: 3\n right: 4\n",
    "shell": "./deploy.sh: line 4: kubectl: command not found\n",
    "signal": "Segmentation fault (core dumped)\n",
}


def stamped(text, prefix="2025-01-02T03:04:05.1234567Z "):
    return "".join(prefix + line for line in text.splitlines(keepends=True))


def test_an_error_keeps_its_neighbours_and_both_ends():
    text = steps(0, 2000) + "ERROR cart.py:9 bad total\n" + steps(2000, 4000)
    result = salient(text, 1000)
    assert result.startswith("step 0 ok\n")
    assert "step 1999 ok\nERROR cart.py:9 bad total\nstep 2000 ok\n" in result
    assert "step 3999 ok\n[Cut by tidegate" in result
    assert_faithful(result, text)


@pytest.mark.parametrize("kind", FAILURES)
@pytest.mark.parametrize(
    "noise", [lambda seed: steps(seed * 1500, seed * 1500 + 1500), lambda seed: chatter(1500, seed)]
)
def test_a_failure_in_the_middle_is_kept_whole(kind, noise):
    assert FAILURES[kind] in salient(noise(1) + FAILURES[kind] + noise(2), 2000)


def test_every_one_of_several_failures_is_kept():
    kinds = ("c", "go", "signal", "python", "rust")
    result = salient("".join(chatter(400, len(kind)) + FAILURES[kind] for kind in kinds) + chatter(400), 4000)
    for line in ("‘total’ undeclared", "FAIL: TestTotal", "Segmentation fault", "KeyError: 'qty'", "panicked at"):
        assert line in result


@pytest.mark.parametrize(
    "retry",
    ["ERROR connection refused", "ERROR attempt {0} failed: timed out after {0}ms", "[{0:08x}] Error: cannot connect"],
)
@pytest.mark.parametrize("cause", ["FATAL: password rejected for role app", "error: could not open /etc/app.pem"])
def test_a_root_cause_survives_3000_retries(cause, retry):
    retries = "".join(retry.format(n * 7919) + "\n" for n in range(3000))
    assert cause in salient(f"{steps(0, 500)}{cause}\n{retries}", 1000)


def test_the_closing_summary_survives_many_failures():
    failures = "".join(f"FAIL {a} {b}\nAssertionError: {a} is not {b}\n" for a in WORDS for b in WORDS)
    assert "\n841 failed, 12 passed\n" in salient(f"{failures}841 failed, 12 passed\n{chatter(30)}", 1000)


def test_names_that_hold_the_word_error_are_not_failures():
    names = "".join(f"test_{word}_error_page PASSED\nlib/{word}/error.js 2 kB\n" for word in WORDS)
    assert FAILURES["go"] in salient(names * 9 + FAILURES["go"] + names * 9, 500)


def test_a_ci_job_keeps_its_failed_step_and_not_its_clean_up():
    def step(command, output):
        return f"##[group]Run {command}\n{command} || echo 'error: it failed'\nshell: bash\n##[endgroup]\n{output}"

    text = stamped(
        step("./fetch", "error: cache miss, building afresh\n" + chatter(300))
        + step("./lint", chatter(300, 1) + "docs/cart.md has two titles\n")
        + "##[error]Process completed with exit code 1.\nPost job cleanup.\n"
        + "".join(f'ERROR:  relation "{word}" does not exist\n' for word in WORDS)
        + chatter(600, 2)
    )
    result = salient(text, 1000)
    assert "##[group]Run ./lint\n" in result
    assert re.search(r"docs/cart.md has two titles\n(\S+Z )?##\[error\]Process completed with exit code 1.", result)
    assert all("error" in line.lower() for line in result.split("\n") if "2025-01-02" in line)


def test_progress_frames_leave_the_last():
    text = "".join(f"\r\x1b[32m{n / 40:.2f}%\x1b[0m" for n in range(1, 4001)) + "\r\nfinished\r\n"
    body, _, notice = salient(text, 500).rpartition("\n")
    assert body == "100.00%\nfinished"
    assert "without redrawn text" in notice


def test_text_that_fits_without_its_colours_has_no_notice():
    assert salient("\x1b[1;31mred\x1b(B\x1b[m\n" * 20, 80) == "red\n" * 20


@pytest.mark.parametrize(
    ("raw", "shown"),
    [
        ("one\r\ntwo\r\r\n", "one\ntwo\n"),
        ("\x1b]8;;https://example.com\x1b\\link\x1b]8;;\x07\n", "link\n"),
        ("10%\x1b[2K\x1b[1G99%\n", "99%\n"),
        ("copied\r      \r\n", "copied\n"),
        ("wait é\x08|\x08done\n", "wait done\n"),
    ],
)
def test_any_other_clean_up_is_announced(raw, shown):
    body, _, notice = salient(raw * 200, size(shown) * 200 + 150).rpartition("\n")
    assert body + "\n" == shown * 200
    assert re.fullmatch(r"\[Cut by tidegate.* without .*\]", notice)


@pytest.mark.parametrize(
    ("time", "mark", "line"),
    [
        ("2025-01-02T03:04:05.1234567Z ", "##[group]Run make", "INFO up"),
        ("[2025-01-02T03:04:05.123Z] ", "[Pipeline] sh", "  indented"),
        ("2025-01-02T03:04:05.123456Z 01O ", "Running with gitlab-runner 17.0.0", "built"),
    ],
)
def test_a_ci_servers_times_go_with_a_notice(time, mark, line):
    shown = joined([mark, *[line] * 200])
    body, _, notice = salient(stamped(shown, time), size(shown) + 300).rpartition("\n")
    assert body.replace(time, "", 1) + "\n" == shown  # One line may keep its time, to date the run.
    assert "times" in notice


def test_a_job_and_step_prefix_is_kept_where_it_changes():
    lines = "##[group]Run make\n" + "b\n" * 20
    text = "".join(stamped(lines, f"test\t{step}\t2025-01-02T03:04:05.1234567Z ") for step in ("Build", "Lint"))
    result = re.sub(r"test\t\w+\t\S+Z (?=b)", "", salient(text, 400), count=1)  # One line may keep its time.
    assert result.startswith(f"test\tBuild\t{lines}test\tLint\t{lines}[Cut by tidegate")


@pytest.mark.parametrize("source", ["", "[db] ", "api-7 pid=41 "])
@pytest.mark.parametrize("time", ["2025-01-02T03:04:05.123Z", "2025-01-02 03:04:05,123", "Jan  2 03:04:05"])
def test_a_program_keeps_its_own_timestamps_and_the_lines_around_its_error(time, source):
    lines = [f"{time} {source}INFO GET /items/{n} 200\n" for n in range(2000)]
    lines[900] = f"{time} {source}ERROR pool exhausted\n"
    assert "".join(lines[899:902]) in salient("".join(lines), 2000)


def test_a_long_message_comes_before_its_stack_trace():
    message = f"[ERROR] Failed to execute goal: cannot resolve {', '.join(f'org.{w}:{w}-core:jar' for w in WORDS)}\n"
    frames = "".join(f"    at org.{a}.{b}.run ({b.title()}.java:7)\n" for a in WORDS[:5] for b in WORDS)
    assert message in salient(f"{chatter(200)}{message}{frames}[ERROR] See the manual\n", 2000)


def test_each_panic_keeps_its_message_before_any_keeps_its_frames():
    frames = "".join(f"  {n}: core::{w}::call\n        at /rustc/core/{w}.rs:{n}:5\n" for n, w in enumerate(WORDS[:9]))
    messages = ("assertion `left == right` failed", "called `Result::unwrap()` on an `Err` value: InvalidDigit")
    panics = (f"\nthread '{m[:6]}' panicked at src/lib.rs:9:5:\n{m}\nstack backtrace:\n{frames}" for m in messages)
    result = salient(steps(0, 300) + "".join(panics) + "\nerror: test failed\n", 900)
    assert all(message in result for message in messages)


@pytest.mark.parametrize(
    "late", ["", "Post job cleanup.\n##[error]The process '/usr/bin/git' failed with exit code 1\n"]
)
def test_clean_up_does_not_take_the_room_of_a_quiet_failure(late):
    clean_up = "".join(f"[command]/usr/bin/git config --unset {w}\nEntering '{w}'\n" for w in WORDS)
    step = f"##[group]Run ./check\n##[endgroup]\n{chatter(300)}##[error]Process completed with exit code 1.\n"
    assert "Entering" not in salient(stamped(f"{step}Post job cleanup.\n{clean_up}{late}Done\n"), 1500)


def test_nothing_but_colour_codes_is_not_emptied():
    assert salient("\x1b[0m" * 999, 200).endswith("bytes.]")


def test_a_giant_line_keeps_the_failure_inside_it():
    result = salient("start " + "7," * 50_000 + " ERROR: bad total " + "8," * 50_000 + "END", 400)
    assert result.startswith("start 7,")
    assert " ERROR: bad total " in result
    assert "8,END\n" in result
    assert 380 < size(result) <= 400


def test_a_line_limit_keeps_the_failure():
    text = steps(0, 500) + FAILURES["go"] + steps(500, 999)
    result = salient(text, max_lines=6)
    assert FAILURES["go"] in result
    assert sum(not GAP.fullmatch(line) for line in result.split("\n")[:-1]) == 6
    assert_faithful(result, text)


@pytest.mark.parametrize("limit", ["MAX_SCORED_BYTES", "MAX_SCORED_LINES"])
def test_past_the_scoring_limit_a_new_failure_is_still_found(monkeypatch, limit):
    monkeypatch.setattr(log_kind, limit, 60_000 if "BYTES" in limit else 3000)
    retries = "".join(f"ERROR attempt {n} refused\n" for n in range(9000))
    text = retries + FAILURES["python"] + retries + steps(0, 9000)
    ranked, read_lines = [], log_kind.read_lines
    monkeypatch.setattr(log_kind, "read_lines", lambda lines, *rest: ranked.extend(lines) or read_lines(lines, *rest))
    result = salient(text, 3000)
    assert 0 < len(ranked) < 4000
    assert FAILURES["python"] in result
    assert_faithful(result, text)


def test_a_large_budget_is_filled_past_the_scoring_limit(monkeypatch):
    monkeypatch.setattr(log_kind, "MAX_SCORED_LINES", 100)
    assert size(salient("ERROR early\n" + steps(0, 20_000), 50_000)) > 49_000


def test_another_process_chooses_the_same_lines():
    text = chatter(500) + FAILURES["java"] + chatter(500, 1)
    program = "import sys; from tests.tool_output.outputs import salient; print(salient(sys.stdin.read(), 3000))"
    environment = os.environ | {"PYTHONHASHSEED": "7", "PYTHONPATH": os.pathsep.join(sys.path)}
    other = subprocess.check_output([sys.executable, "-c", program], input=text, text=True, env=environment)
    assert other == salient(text, 3000) + "\n"


def test_a_caret_is_never_kept_without_its_line():
    text = "".join(
        f"{w}.c:9:4: error: no {w}\n    9 |    {w} += 1;\n      |    ^{'~' * len(w)}\n{chatter(9)}" for w in WORDS
    )
    for budget in range(300, 1500, 100):
        assert not re.search(r"omitted\]\n +\| +\^", salient(text, budget))


def test_every_phrase_opens_with_the_literal_stem_that_finds_it():
    phrases = [phrase for pattern in _vocabulary.PHRASES.values() for phrase in _ALTERNATIVE.findall(pattern)]
    assert [phrase for phrase in phrases if not re.match(r"[a-z '!:-]{4}(?![?*{])", phrase)] == []


@pytest.mark.parametrize(
    ("line", "signal"),
    [
        ("pid=41 ERROR pool exhausted", "shout"),
        ("worker 0 ERROR: pool exhausted", "error_label"),
        ("cart.ts:3:1 error TS2304: no such name", "error_label"),
        ("migration 42 failed: no such table", "failure"),
        ("shard 0 failed to start", "failure"),
        ("1 error generated.", "tally"),
        ("2 failed, 1 error in 3s", "tally"),
        ("Found 12 errors in 3 files", "tally"),
        ("3 Error(s)", "tally"),
        ("0 Error(s)", "success"),
        ("9 passed, 0 failed, 0 errors", "success"),
    ],
)
def test_a_number_before_a_failure_is_not_always_a_count(line, signal):
    found = {name for name, flags in find_signals(f"{line}\n".encode()).items() if flags[0]}
    assert signal in found
    assert ("tally" in found) == (signal == "tally")


@pytest.mark.parametrize("unit", [" ", "a.", "a/", "a:1", "at (", "\x1b[", "\x1b]", "a\x08", "a\t", "1,", "error "])
def test_no_pattern_backtracks_over_a_long_line(unit):
    """A pattern that is quadratic in a line of this length would not finish."""
    result = salient(steps(0, 50) + unit * 500_000 + "x\n" + FAILURES["go"] + steps(50, 99), 4_000)
    assert FAILURES["go"].splitlines()[0] in result
    assert size(result) <= 4_000


@pytest.mark.parametrize(
    "form", ["2026-03-01T{:02}:{:02}:00Z 20.{}", "2026-03-01T{:02}:{:02}:00.123456789Z served item {}"]
)
def test_times_stay_with_their_readings(form):
    text = joined(form.format(n // 60, n % 60, n % 9) for n in range(900))
    message = Runner()(returning(text))
    assert handle_in(message)
    assert size(message.text) > 15_000
    assert_faithful(message.text, text)


def test_a_ci_failure_keeps_its_time():
    text = stamped(f"##[group]Run make\n##[endgroup]\n{chatter(400)}{FAILURES['signal']}{chatter(400, 1)}")
    assert stamped(FAILURES["signal"]) in salient(text, 1500)


def test_what_clean_up_removed_can_be_read_back():
    run, middleware = Runner(), ToolOutputMiddleware()
    text = "".join(f"\rcopied {n / 40:.2f}%" for n in range(4001)) + "\ndone\n"
    message = run(returning(text), middleware)
    assert "copied 37.25%" not in message.text
    assert "copied 37.25%" in run.read(middleware, handle_in(message), {"search": "37.25%"})


@pytest.mark.parametrize(
    "form",
    [
        '192.0.2.{0} - - [01/Mar/2026:10:00:00 +0000] "GET /{1} HTTP/1.1" {2} {3} "-" "curl/8.5.0"',
        "time=2026-03-01T10:00:00Z client=192.0.2.{0} path=/{1} status={2} bytes={3}",
        "GET /{1}/{0} {2} {3} ms",
    ],
    ids=["combined", "logfmt", "short"],
)
def test_an_access_log_shows_some_failures_and_how_many(form):
    lines = (form.format(n % 251, WORDS[n % 29], 502 if n % 70 == 69 else 200, 1000 + n * 7 % 900) for n in range(6000))
    result = salient(joined(lines), 4000)
    assert len(re.findall(r"[ =]502 (?!×)", result)) >= 3
    assert re.search(r"\b502 ×85\b", result)
    assert 5915 in counts(result).values()


@pytest.mark.parametrize(
    "odd",
    [
        "FEHLER: Zugriff auf depot/tarif.dat verweigert",
        "错误：无法写入 depot/tarif.dat",
        "Ошибка: нет доступа к depot/tarif.dat",
        "エラー: depot/tarif.dat に書き込めません",
    ],
)
@pytest.mark.parametrize("form", ["Kopiere {0}/{1}.dat nach sicherung/{2} ({3} KB)", "'{0}/{1}.dat' -> 'b/{2}{3}.dat'"])
def test_the_line_unlike_the_others_is_kept_in_any_language(form, odd):
    chance = random.Random(0)
    lines = [form.format(*chance.sample(WORDS, 3), chance.randrange(999)) for _ in range(1500)]
    assert f"\n{odd}\n" in salient(joined([*lines[:811], odd, *lines[811:]]), 2000)


def test_a_log_keeps_what_the_focus_names_beside_its_failure():
    lines = [f"2026-03-01 10:00:00 INFO shipped order ORD-{n}" for n in range(1000, 4000)]
    text = joined([*lines[:2200], "2026-03-01 10:00:00 ERROR pool exhausted", *lines[2200:]])
    result = salient(text, 1500, "What happened to ORD-1873?")
    assert "order ORD-1873\n" in result
    assert "ERROR pool exhausted" in result
    assert "ORD-1873" not in salient(text, 1500)


def failing_after(*lines):
    """Failures that could fill any budget, far below `lines`."""
    failures = "".join(f"FAIL {a} {b}\nAssertionError: {a} is not {b}\n" for a in WORDS for b in WORDS[:9])
    return "".join(f"{chatter(100, seed)}{line}\n" for seed, line in enumerate(lines)) + chatter(300) + failures


ISSUE = (
    "Legends overlap in narrow figures\n"
    + "When a figure is narrow, its legend covers the axes, whatever padding was chosen. " * 4
    + "{} It used to work. I expected the legend to move.\n{}"
)


@pytest.mark.parametrize(
    ("focus", "line"),
    [
        ("Was loadTariffs called at all?", "calling load_tariffs with 3 rows"),
        ("Look at tests/test_depot.py::test_refill", "test_refill (depot.Suite) skipped"),
        ("Did the request reach 10.0.4.17 before the deadline?", "sent to 10.0.4.17:443"),
        ("What happened to order 1873?", "order 1873 shipped"),
        ("Was river 7 ever opened?", "river 7 is ready"),
        ("Why did the build fail? Is it the zeppelins?", "Zeppelin plugin 2 is active"),
        ("Что же было с накладной?", "Накладная отправлена"),
        ("倉庫の状態は？", "倉庫の状態を確認しました"),
        (ISSUE.format("", "What about the zeppelin?"), "zeppelin plugin 2 is active"),
    ],
    ids=["identifier", "test", "address", "number", "label", "word", "Russian", "Japanese", "long"],
)
def test_what_the_focus_names_takes_room_from_many_failures(focus, line):
    text = failing_after("rows 18730 and 21873 sent to 10.0.4.171", line)
    result = salient(text, 1500, focus)
    assert f"\n{line}\n" in result
    assert "18730" not in result
    assert line not in salient(text, 1500)


def assert_named(focus, line, others):
    """`line` is kept for `focus` alone, among a hundred lines of the form `others`."""
    lookalikes = [others.format(n) for n in range(700, 800)]
    text = failing_after("\n".join(lookalikes[:50]), line, "\n".join(lookalikes[50:]))
    assert f"\n{line}\n" in salient(text, 1500, focus)
    assert f"\n{line}\n" not in salient(text, 1500)


@pytest.mark.parametrize("asked", ["shard 7", "Shard #7", "shard=7", "shard-7", "shard_7", "shard 07"])
@pytest.mark.parametrize(
    "form", ["shard {}", "shard={}", "shard-{}", "shard #{}", "SHARD: {}", "shard[{}]", "shard_0{}"]
)
def test_a_word_and_its_number_are_found_however_they_are_joined(asked, form):
    assert_named(f"What did {asked} do?", f"{form.format(7)} done", f"{form} done")


@pytest.mark.parametrize(
    ("focus", "line", "others"),
    [
        ("Was PR 42 merged?", "PR 42 merged", "PR {} merged, expr 42"),
        ("Что сделал шард 7?", "Шард №7 готов", "Шард №{} готов"),
        ("what happened at 10:20:07", "at 10:20:07 tick", "at 10:21:07 tick {}"),
        ("what happened at 10:20?", "at 10:20:07 tick", "at 10:21:07 tick {}"),
        ("Did it get (https://acme.io/pkg/zlib).", "GET https://acme.io/pkg/zlib", "GET https://acme.io/pkg/{}"),
        ("where is the failover replica", "failover replica beta", "primary replica {}"),
        ("Did errorprone start?", "errorprone starts", "step {} starts"),
    ],
    ids=["short label", "Russian label", "second", "minute", "URL", "failover", "errorprone"],
)
def test_a_named_line_is_told_from_lines_like_it(focus, line, others):
    assert_named(focus, line, others)


@pytest.mark.parametrize("word", ["failures", "failing", "errored", "exceptions", "panicked"])
def test_a_word_for_failure_names_no_line(word):
    text = failing_after(f"copied docs/{word}.md to the output folder")
    assert salient(text, 1500, f"{word}?") == salient(text, 1500)


def test_the_address_that_a_call_reads_names_no_line():
    address = "https://ci.acme.io/jobs/nightly_build"
    text, rule = failing_after(f"see {address}"), Rule(max_bytes=1500, truncation="salient")
    assert address in shorten(text, rule, focus=Focus(reply=f"I will read {address}")).text
    assert address not in shorten(text, rule, focus=Focus(arguments={"url": address})).text


@pytest.mark.parametrize("budget", [2000, 16_000])
@pytest.mark.parametrize(
    ("form", "name"), [("job_{}=ok", "job_5000"), ("a-_-job #{}", "job 5000"), ("İẞ_задача_{}", "задача 5000")]
)
def test_a_giant_line_of_a_failed_log_shows_what_the_focus_names(form, name, budget):
    giant = " ".join(map(form.format, range(9000)))
    result = salient(f"{steps(0, 300)}{giant}\n{steps(300, 350)}ERROR bad total\n", budget, f"What of {name}?")
    assert form.format(5000) in result
    assert "ERROR bad total" in result


def test_a_word_shared_by_chance_does_not_displace_the_failure_in_a_giant_line():
    text = steps(0, 300) + GIANT.replace("é4000,", " fix ")
    assert "ERROR: bad total" in salient(text, 2000, "Fix it.")


def test_words_shared_by_chance_take_no_room_from_the_failures():
    lines = ("drawing a narrow border for the index page", "legend.css was copied to the output folder")
    text = failing_after(
        *lines, "fetched https://example.com/plots/archive", "Copyright 2019 The Shop Authors, all rights reserved"
    )
    task = ISSUE.format("", "See https://example.com/plots/issues for 3.1 from 2019, which somebody reported earlier.")
    assert salient(text, 1500, task) == salient(text, 1500)


def test_a_name_deep_in_a_long_task_is_kept_when_there_is_room():
    text = failing_after("calling place_legend with 3 rows")
    assert "place_legend" in salient(text, 6000, ISSUE.format("It may be in place_legend.", ""))
    assert "place_legend" not in salient(text, 6000)


@pytest.mark.parametrize(("spare", "changes"), [(150, "without CRs"), (-150, "without CRs, without most times")])
def test_the_notice_names_the_times_only_if_they_went(spare, changes):
    shown = stamped(f"##[group]Run make\n{steps(0, 400)}")
    body, _, notice = salient(shown.replace("\n", "\r\n"), size(shown) + spare).rpartition("\n")
    assert notice.endswith(f" bytes, {changes}.]")
    assert (body + "\n" == shown) == (spare > 0)


GIANT = "start " + "".join(f"é{n}," for n in range(9000)) + " ERROR: bad total " + "".join(f"{n};" for n in range(9000))


@pytest.mark.parametrize("budget", [500, 3000])
@pytest.mark.parametrize(
    "dress",
    [str, lambda log: log.replace("ok\n", "\x1b[32mök\x1b[0m\r\n"), lambda log: stamped(f"##[group]Run make\n{log}")],
    ids=["plain", "cleaned", "timed"],
)
def test_the_gaps_in_a_giant_line_give_offsets_for_read_back(dress, budget):
    text = dress(f"{steps(0, 300)}{GIANT}\n{steps(300, 600)}")
    [shown] = [line for line in salient(text, budget).split("\n") if "start é0" in line]
    gap = re.compile(r" \[characters (\d+)-(\d+) omitted\] ")
    assert gap.sub(lambda found: text[int(found[1]) : int(found[2])], shown).endswith(GIANT)
    first = gap.search(shown)
    assert shown[: first.start()].partition("start ")[2] + ask(text, offset=int(first[1]))[:99] in GIANT


def test_a_giant_line_in_a_string_counts_the_characters_of_the_string():
    text = json.dumps({"code": 1, "stdout": f"{steps(0, 300)}{GIANT}\n".replace("\n", "\r\n")})
    before, offset = re.search(r"(start .*?) \[string characters (\d+)-", salient(text, 3000)).groups()
    assert GIANT.startswith(before + ask(text, jmespath="stdout", offset=int(offset))[:99])


def test_a_giant_line_that_was_cleaned_inside_gives_its_number():
    text = steps(0, 300) + GIANT.replace("ERROR", "\x1b[31mERROR\x1b[0m")
    assert re.search(r"\[part of line 301 omitted\] .* ERROR: bad total ", salient(text, 3000))
    assert ask(text, start_line=301).startswith("start é0,")


def test_a_short_everyday_word_brings_its_line_but_no_context():
    text = failing_after("first\nsecond\nrun npm audit fix to update packages\nthird\nfourth")
    result = salient(text, 1500, "Fix it.")
    assert "omitted]\nrun npm audit fix to update packages\n[lines" in result
