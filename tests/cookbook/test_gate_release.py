import importlib
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tidegate.reports import check, load


@pytest.fixture
def evals(cookbook, tmp_path, monkeypatch):
    """A copy of the scenarios and the committed baseline, which the recipe uses in their place."""
    monkeypatch.delenv("EVAL_MODEL", raising=False)
    monkeypatch.setattr(importlib.import_module("_shared"), "SAMPLES", tmp_path)
    return shutil.copytree(cookbook / "samples" / "evals", tmp_path / "evals")


@pytest.fixture
def gate(evals, load_recipe, tmp_path):
    return lambda: load_recipe("gate_release")["test_the_release_is_no_worse_than_the_baseline"](tmp_path)


def test_the_careless_edit_is_blocked(run_recipe):
    _, same, edited = run_recipe("gate_release").split("With the prompt")
    assert "Cleared" in same
    assert "Blocked: 1 case regressed\n   | postage, required_text" in edited


def test_the_committed_baseline_clears_the_gate_until_an_answer_is_wrong(gate, evals):
    gate()
    scenarios = evals / "scenarios.jsonl"
    scenarios.write_text(scenarios.read_text().replace("24 months", "36 months"))
    with pytest.raises(
        AssertionError, match=r"(?s)warranty, required_text.*tidegate report diff .* --alpha 0.05"
    ) as failed:
        gate()
    program, *arguments = str(failed.value).partition("For more: ")[2].split()
    shown = subprocess.run([Path(sys.executable).with_name(program), *arguments], capture_output=True, text=True)
    assert shown.returncode == 1
    assert "The warranty lasts 24 months." in shown.stdout


def test_deleting_a_scenario_does_not_clear_the_gate(gate, evals):
    scenarios = evals / "scenarios.jsonl"
    scenarios.write_text(scenarios.read_text().partition("\n")[2])
    with pytest.raises(AssertionError, match="Blocked"):
        gate()


def test_a_recorded_baseline_passes_and_holds_no_content(run_recipe, evals):
    baseline = evals / "baseline.json"
    baseline.unlink()
    run_recipe("gate_release", "--record")
    assert check(load(baseline), min_samples=9)
    assert "30 days" not in baseline.read_text()


def test_every_case_of_the_committed_baseline_passes_so_that_each_can_regress(evals):
    assert check(load(evals / "baseline.json"), min_samples=9)


def test_recording_a_baseline_that_fails_says_so(run_recipe, evals):
    scenarios = evals / "scenarios.jsonl"
    scenarios.write_text(scenarios.read_text().replace("24 months", "36 months"))
    assert "the pass rate is 66.6%" in run_recipe("gate_release", "--record")


@pytest.mark.parametrize(("slips_at", "cleared"), [("tool", True), ("human", False)])
def test_one_wrong_answer_is_noise_but_one_that_skips_the_policy_is_not(evals, load_recipe, slips_at, cleared):
    recipe, slips = load_recipe("gate_release"), iter(["I do not know."])

    def script(request):
        return (request[-1].type == slips_at and next(slips, None)) or recipe["stand_in"](request)

    candidate = recipe["evaluate"](recipe["ScriptedChatModel"](script=script), recipe["PROMPT"], "candidate")
    diff = recipe["gate"](load(evals / "baseline.json"), candidate)
    assert "1 within noise" in recipe["describe"](diff)
    assert bool(diff) is cleared
