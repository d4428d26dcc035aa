from xml.etree import ElementTree

import pytest

from tests.reports.helpers import assessment, report
from tidegate.cli import main
from tidegate.cli._report.diff import _p
from tidegate.evals import Observation, Runner, Scenario, required_text
from tidegate.reports import FileSink

FORMATS = ["terminal", "markdown", "junit", "html"]


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("FORCE_COLOR", raising=False)

    def run(command):
        capsys.readouterr()
        code = main(["report", *command.split()])
        return code, [" ".join(line.split()) for line in "".join(capsys.readouterr()).splitlines()]

    return run


def save(name, passes, trials=10, evaluators=("judge",)):
    """`passes` has the number of trials that pass in each scenario."""

    def trial(passed):
        return [assessment("pass" if passed else "fail", evaluator=each) for each in evaluators]

    scenarios = {f"s{index}": tuple(trial(n < count) for n in range(trials)) for index, count in enumerate(passes)}
    FileSink(".").write_report(report(scenarios, id=name))


@pytest.mark.parametrize("form", FORMATS)
def test_every_format_tells_a_regression_from_noise_with_intervals(run, form):
    save("old", [10, 10, 9, 8])
    save("new", [0, 9, 10, 9])
    code, lines = run(f"diff old.json new.json --alpha 0.05 --format {form}")
    text = "\n".join(lines).replace("&gt;", ">")
    assert code == 1
    for expected in ["1 case regressed", "within noise", "72-100% -> 0-28%", "72-100% -> 59-99%", "-22.5 pts"]:
        assert expected in text
    assert "95% interval 54-82%, was 80-98%" in text
    if form == "junit":
        tests = {
            test.get("name"): [each.tag for each in test] for test in ElementTree.fromstring(text).iter("testcase")
        }
        assert tests == {"s0": ["failure"], "s1": ["skipped"], "s2": [], "s3": ["skipped"], "gate": ["failure"]}


@pytest.mark.parametrize("form", FORMATS)
def test_the_default_rule_suggests_alpha_for_mixed_trials_only(run, form):
    save("old", [10, 10])
    save("mixed", [9, 10])
    save("clear", [0, 10])
    for name, suggested in {"mixed": True, "clear": False}.items():
        code, lines = run(f"diff old.json {name}.json --format {form}")
        assert (code, "--alpha" in "".join(lines)) == (1, suggested)


@pytest.mark.parametrize("form", FORMATS)
def test_every_format_says_when_there_were_too_few_trials(run, form):
    save("old", [1, 1], trials=1)
    save("new", [0, 1], trials=1)
    code, lines = run(f"diff old.json new.json --alpha 5% --format {form}")
    assert code == 0
    assert "PASSED: nothing regressed beyond noise, but there were too few trials to tell" in "".join(lines)
    assert "Give each scenario at least" in "".join(lines)


def test_a_small_fall_everywhere_is_the_suites(run):
    save("old", [10] * 12)
    save("new", [8] * 12)
    code, lines = run("diff old.json new.json --alpha 0.05")
    assert code == 1
    assert any(line.startswith("judge regressed -20 pts") and line.endswith("under 0.001") for line in lines)
    assert "s0 judge 10 pass 8 pass, 2 fail fell with the suite, 72-100% -> 49-95%" in lines


def test_a_rise_is_not_called_noise(run):
    save("old", [5] * 12)
    save("new", [9] * 12)
    assert any(line.startswith("judge improved +40 pts") for line in run("diff old.json new.json --alpha 0.05")[1])


def test_an_evaluator_can_be_held_to_the_exact_rule(run):
    names = ("judge", "forbidden_tool:refund")
    save("old", [10, 10], evaluators=names)
    save("new", [9, 10], evaluators=names)
    diff = "diff old.json new.json --alpha 0.05"
    assert run(diff)[0] == 0
    code, lines = run(f"{diff} --exact forbidden_tool")
    assert (code, lines[0]) == (1, "FAILED: 1 case regressed")
    assert "s0 forbidden_tool:refund 10 pass 9 pass, 1 fail exact rule, 72-100% -> 59-99%" in lines
    assert run(f"{diff} --exact forbiden_tool")[0] == run(f"{diff} --tolerance 0.1")[0] == 2


@pytest.mark.parametrize(("exact", "detail"), [("judge", "p 0.5"), ("tidegate.run", "exact rule")])
def test_a_crash_is_put_down_to_the_rule_that_judged_it(run, exact, detail):
    FileSink(".").write_report(report({"a": ("pass",) * 5}, id="old"))
    FileSink(".").write_report(report({"a": (*["pass"] * 4, "crash")}, id="new"))
    _, lines = run(f"diff old.json new.json --alpha 0.05 --exact {exact}")
    assert f"a judge 5 pass 4 pass, 1 crash {detail}, 56-100% -> 37-97%, failed" in lines


@pytest.mark.parametrize("alpha", ["0", "5", "0.95", "nan", "x"])
def test_an_alpha_that_could_be_misread_is_refused(run, capsys, alpha):
    with pytest.raises(SystemExit, match="2"):
        run(f"diff old.json new.json --alpha {alpha}")
    assert "0.05 or 5%" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("value", "alpha", "shown"), [(0.0312, 0.05, "0.031"), (0.05004, 0.05, "0.05004"), (0.0004, 0.0001, "0.0004")]
)
def test_a_p_value_is_never_rounded_across_alpha(value, alpha, shown):
    assert _p(value, alpha) == shown


def test_show_has_an_interval_for_the_run_and_for_each_evaluator(run):
    save("run", [10, 7], evaluators=("facts", "tone"))
    assert {"95% interval 63-95%", "tone 1 85% (63-95%) 17 3"} <= set(run("show run.json")[1])


def test_the_headline_counts_each_crash_once(run):
    judged = [assessment(evaluator=name) for name in "wxyz"]
    FileSink(".").write_report(report(dict.fromkeys("abcdef", judged), id="old"))
    FileSink(".").write_report(report({**dict.fromkeys("abcde", "crash"), "f": judged}, id="new"))
    assert run("diff old.json new.json")[1][:2] == [
        "FAILED: 5 scenarios crashed",
        "By case, with a crash counted under each evaluator: 20 regressed, 4 unchanged",
    ]


def test_an_edited_scenario_is_not_shown_as_fixed(run):
    runner = Runner(suite="s", target="t", evaluators=[required_text(lambda each: each.expected)], hash_key="k" * 32)
    for name, answer, lenient in [("old", "no", "maybe"), ("new", "yes", "yes")]:
        scenarios = [Scenario(id="fair", input="?", expected="yes"), Scenario(id="eased", input="?", expected=lenient)]
        found = runner.run(lambda _, answer=answer: Observation(answer=answer), scenarios, report_id=name)
        FileSink(".").write_report(found)
    code, lines = run("diff old.json new.json")
    assert code == 0
    first = {line.partition(":")[0]: lines[index + 3] for index, line in enumerate(lines) if line.endswith("scenario")}
    assert {title: row.split()[0] for title, row in first.items()} == {"Edited": "eased", "Fixed": "fair"}
    assert run("diff old.json new.json --strict")[0] == 1
