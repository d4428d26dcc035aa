import json
import os
import re
import subprocess
import sys

import pytest

from tests.reports.helpers import assessment, report
from tidegate.cli import main
from tidegate.reports import FileSink, Finding, TimingEvidence, ToolOperationEvidence, UsageEvidence, encode

RUDE = assessment("fail", score=0.25, findings=[Finding(code="rude", severity="high")])


@pytest.fixture(autouse=True)
def runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("FORCE_COLOR", raising=False)
    save("base", {"refund": assessment(score=1), "cancel": "pass", "login": "fail", "old": "fail", "gone": "pass"})
    save("new", {"refund": RUDE, "cancel": "crash", "login": "pass", "old": "fail", "fresh": "pass"})


def save(name, scenarios, directory="."):
    return FileSink(directory, create=True).write_report(report(scenarios, id=name))


@pytest.fixture
def run(capsys):
    def run(command):
        code = main(["report", *command.split()])
        output = capsys.readouterr()
        return code, [" ".join(line.split()) for line in (output.out + output.err).splitlines() if "─" not in line]

    return run


def after(lines, title, count):
    start = next(index for index, line in enumerate(lines) if line.startswith(title))
    return lines[start + 2 : start + 2 + count]


def test_diff_leads_and_ends_with_what_got_worse(run):
    code, lines = run("diff base.json new.json")
    assert code == 1
    assert lines[0] == lines[-1] == "FAILED: 2 cases regressed"
    assert lines[1] == "2 regressed, 1 removed, 1 still failing, 1 added, 1 fixed"
    assert after(lines, "Regressed", 2) == [
        "cancel judge pass crash failed",
        "refund judge pass fail rude, score 1 -> 0.25",
    ]
    assert after(lines, "Fixed", 1) == ["login judge fail pass -"]
    assert after(lines, "Pass rates", 1) == ["judge 1 60% 40% -20 pts"]


@pytest.mark.parametrize(
    ("command", "code"),
    [
        ("show new.json", 0),
        ("diff base.json base.json", 0),
        ("diff base.json new.json --tolerance 100%", 0),
        ("diff base.json new.json --tolerance 1 --strict", 1),
        ("check new.json", 1),
        ("check new.json --min-pass-rate 0.4", 0),
        ("check new.json --min-pass-rate 40%", 0),
        ("check new.json --min-pass-rate 40.1%", 1),
        ("check new.json --min-pass-rate 0.4 --min-samples 6", 1),
        ("check new.json --min-samples 0", 2),
        ("diff base.json typo.json", 2),
    ],
)
@pytest.mark.parametrize("form", ["terminal", "markdown", "junit", "html"])
def test_exit_codes_are_the_same_in_every_format(run, command, code, form):
    assert run(f"{command} --format {form}")[0] == code


@pytest.mark.parametrize("rate", ["95", "0,95", "nan", "%"])
def test_a_rate_that_could_be_misread_is_refused(run, capsys, rate):
    with pytest.raises(SystemExit, match="2"):
        run(f"check new.json --min-pass-rate {rate}")
    assert "0.95 or 95%" in capsys.readouterr().err


def test_every_status_is_counted_and_no_samples_clear_no_gate(run):
    save("rough", {"a": ("pass", "pass", "error", *["crash"] * 7)})
    save("empty", {})
    code, lines = run("check rough.json --min-pass-rate 0.5")
    assert (code, lines[1]) == (1, "2 pass, 1 error, 7 crash")
    assert run("check empty.json --min-pass-rate 0")[0] == run("diff empty.json empty.json")[0] == 1


def test_a_directory_is_one_run_even_if_its_batches_repeat_a_trial(run):
    for name, outcome in {"one": "pass", "two": "fail", "three": "crash"}.items():
        save(name, {"a": outcome}, "batches")
    lines = run("show batches")[1]
    assert "Size 3 samples of 1 scenario in 3 batches" in lines
    assert after(lines, "Not passing", 1) == ["a judge 1 pass, 1 fail, 1 crash failed"]


def test_a_crash_is_listed_once_for_all_its_evaluators(run):
    save("base", {"a": [assessment(evaluator=name) for name in "xyz"]})
    save("new", {"a": "crash"})
    lines = run("diff base.json new.json")[1]
    assert after(lines, "Regressed: 3 cases in 1 scenario", 2) == ["a all 3 evaluators pass crash failed", ""]


def test_a_narrow_window_breaks_no_identifier(run, monkeypatch):
    save("base", {"refund-over-the-limit": assessment(score=1)})
    save("new", {"refund-over-the-limit": RUDE})
    for variable, value in {"FORCE_COLOR": "1", "COLUMNS": "60", "TERM": "xterm"}.items():
        monkeypatch.setenv(variable, value)
    lines = [re.sub(r"\x1b\[[\d;]*m", "", line).strip() for line in run("diff base.json new.json")[1]]
    start = lines.index("refund-over-the-limit")
    assert lines[start + 1] == "judge pass -> fail rude, score 1 -> 0.25"


def test_every_outcome_and_a_long_name_fit_in_80_columns(capsys, monkeypatch):
    name = "required_tool:look_up_the_order"
    statuses = ["pass", "fail", "unverified", "error", "skipped"]
    save("run", {"a": (*(assessment(status, evaluator=name) for status in statuses), "crash")})
    for variable, value in {"FORCE_COLOR": "1", "COLUMNS": "80", "TERM": "xterm"}.items():
        monkeypatch.setenv(variable, value)
    main(["report", "show", "run.json"])
    lines = re.sub(r"\x1b\[[\d;]*m", "", capsys.readouterr().out).splitlines()
    assert max(map(len, lines)) <= 80
    assert lines[-3:] == [
        name,
        "  Revision 1  Rate 20%  Pass 1  Fail 1  Unverified 1  Error 1  Crash 1",
        "      Skipped 1",
    ]


def test_a_verdict_says_what_it_left_out(run):
    save("part", {"refund": ("pass", "pass")})
    code, lines = run("diff base.json part.json")
    assert (code, lines[0]) == (0, "PASSED: nothing regressed, but 4 cases could not be compared")
    assert "--strict" in lines[2]
    save("paused", {"a": ("pass", "skipped", "skipped")})
    assert run("check paused.json -o out.txt") == (0, ["PASSED: 1 of 1 sample passed, and 2 more skipped"])


def test_batches_of_several_targets_get_a_warning(run):
    for target in ("agent@1", "agent@2"):
        FileSink("batches", create=True).write_report(report(id=target, target=target))
    for command in ("show batches", "diff base.json batches", "diff batches new.json"):
        assert "keep one run to a directory" in run(command)[1][2]
    assert not any("keep one run" in line for line in run("show .")[1])


def test_long_tables_are_cut_unless_all_is_asked_for(run):
    save("many", {f"case-{number:02}": "fail" for number in range(30)})
    assert "and 10 more; --all lists them" in run("show many.json")[1]
    assert "case-29 judge fail -" in run("show many.json --all")[1]


def test_the_built_in_evaluator_feeds_the_figures(run):
    def measured(**values):
        return assessment(evaluator="tidegate.run", total_tokens=920, **values)

    save("run", {"a": measured(duration=0.25, bytes_cut=3000, chunks_withheld=2), "b": measured(duration=4)})
    lines = run("show run.json")[1]
    assert {"Median latency 250 ms (p95 4 s)", "Median tokens 920 (p95 920)"} <= set(lines)
    assert after(lines, "What the adapters", 2) == ["Tool output cut 3 kB 1.5 kB 1 of 2", "Chunks withheld 2 1 1 of 2"]


def test_an_idle_adapter_saved_zero_and_unreported_tokens_are_unknown(run):
    save("base", {"a": assessment(evaluator="tidegate.run", bytes_cut=3000, cache_read_tokens=800)})
    save("new", {"a": assessment(evaluator="tidegate.run")})
    rows = after(run("diff base.json new.json")[1], "What the adapters", 2)
    assert rows == ["Tool output cut 3 kB 0 B -100%", "Tokens read from cache 800 - -"]


def test_evidence_stands_in_for_it_and_is_not_counted_twice(run):
    evidence = [
        UsageEvidence(id="u", input_tokens=900, cache_read_tokens=800, output_tokens=20),
        TimingEvidence(id="t", duration_nanos=1_500_000_000),
        ToolOperationEvidence(id="c", tool_name="refund", result_bytes=40, is_error=True),
    ]
    save("run", {"a": [assessment(evaluator=name, evidence=evidence) for name in "xy"]})
    lines = run("show run.json")[1]
    assert {"Median latency 1.5 s (p95 1.5 s)", "Median tokens 920 (p95 920)", "refund 1 1 40 B"} <= set(lines)
    assert not any("adapters" in line for line in lines)


def test_output_goes_to_a_file_but_never_over_a_report(run, tmp_path):
    assert run("diff base.json new.json --format markdown -o diff.md") == (1, ["FAILED: 2 cases regressed"])
    assert (tmp_path / "diff.md").read_text().startswith("## Eval comparison")
    before = (tmp_path / "new.json").read_bytes()
    for command in ("show new.json -o ./new.json", "show . -o new.json", "show new.json -o missing/page.html"):
        code, (message,) = run(command)
        assert (code, "--output" in message) == (2, True)
    assert (tmp_path / "new.json").read_bytes() == before


def test_a_reformatted_file_gives_the_same_result(run, tmp_path):
    pretty = json.dumps(json.loads((tmp_path / "new.json").read_bytes()), indent="\t", sort_keys=True)
    (tmp_path / "saved.txt").write_text(f"\n{pretty}\n\n", newline="\r\n")
    assert run("show saved.txt") == run("show new.json")


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text.encode("utf-8-sig"), "byte-order mark; save the file as UTF-8"),
        (lambda text: text.encode("utf-16"), "UTF-16; save the file as UTF-8"),
        (lambda text: f"{text}\n{text}".encode(), "trailing data (line 2, column 1); keep one report in each file"),
        (lambda text: text[:200].encode(), "truncated JSON"),
        (lambda text: b'{"name": "package"}', "missing or unknown report version"),
    ],
)
def test_a_bad_file_gets_one_line_with_its_name_the_cause_and_the_fix(run, tmp_path, damage, message):
    (tmp_path / "bad.json").write_bytes(damage(encode(report()).decode()))
    code, (line,) = run("show .")
    assert code == 2
    assert line.startswith("tidegate: bad.json: ")
    assert message in line


def test_an_ascii_locale_gets_escapes_on_screen_and_utf_8_in_documents():
    save("run", {"倉庫": "fail"})

    def output(*options):
        command = [sys.executable, "-c", "from tidegate.cli import main; main()", "report", "show", "run.json"]
        return subprocess.check_output([*command, *options], env={**os.environ, "PYTHONIOENCODING": "ascii"})

    assert b"\\u5009\\u5eab" in output()
    assert "倉庫".encode() in output("--format", "junit")


def test_output_that_cannot_be_written_is_not_a_failed_gate(tmp_path):
    script = "from resource import *; from tidegate.cli import main; setrlimit(RLIMIT_FSIZE, (0, 0)); exit(main())"
    command = [sys.executable, "-Bc", script, "report", "check", "new.json"]
    with (tmp_path / "out.txt").open("w") as full:
        result = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True, check=False)
    assert result.returncode == 2
    assert result.stderr == "tidegate: cannot write the output: File too large; check where it is redirected\n"


def test_other_commands_do_not_wait_for_these_imports():
    script = "import sys, tidegate.cli; print({'rich', 'jinja2', 'tidegate.reports'} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"
