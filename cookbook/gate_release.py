"""Gate a release on an eval diff, in pytest.

    pytest cookbook/gate_release.py             fails if the agent does worse than the committed baseline, beyond chance
    python cookbook/gate_release.py             shows the gate stopping a careless edit of the prompt
    python cookbook/gate_release.py --record    accepts today's results as the baseline

A report holds nothing that was said, so the baseline can be committed. To gate a live model, record with --model and
give pytest the same name in EVAL_MODEL. Needs pytest.
"""

import os
from collections import Counter
from pathlib import Path

from _shared import SAMPLES, choose_model, quote, recipe_parser
from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.tools import tool

from langchain_tidegate.reports import ObservedAgent
from langchain_tidegate.testing import ScriptedChatModel, call_tool
from tidegate.evals import Runner, required_text, required_tool
from tidegate.reports import Comparison, FileSink, Report, check, compare, load

EVALS = SAMPLES / "evals"
PROMPT = "Read the policy before you answer. Be brief."
CARELESS_EDIT = "Read the policy before you answer. Be brief, and use at most 6 words."


@tool
def read_policy() -> str:
    """Read the shop's policy on returns and warranties."""
    return "The deadline is 30 days.\nThe shop pays the postage and emails you a label.\nThe warranty lasts 24 months."


def evaluate(model: BaseChatModel, prompt: str, report_id: str, transcripts: Path | None = None) -> Report:
    runner = Runner(
        suite="returns@1",
        target=f"support@{report_id}",
        evaluators=[required_text(lambda scenario: scenario.expected), required_tool("read_policy")],
        trials=5,  # With fewer than four, one scenario's collapse can look like chance.
        timeout=120,
        progress=False,
        transcripts=transcripts,  # What was said, apart from the report. It shows why a case failed.
    )
    agent = create_agent(model, [read_policy], system_prompt=prompt)
    return runner.run(ObservedAgent(agent), EVALS / "scenarios.jsonl", report_id=report_id)


def gate(baseline: Report | list[Report], candidate: Report) -> Comparison:
    # A live model varies, so a fall counts only if chance would give one like it at most once in 20 runs. Answering
    # without the policy is never put down to chance. With strict, deleting a scenario cannot clear the gate.
    return compare(baseline, candidate, alpha=0.05, exact=["required_tool"], strict=True)


def describe(diff: Comparison) -> str:
    changes = ", ".join(f"{n} {change}" for change, n in Counter(case.change for case in diff.cases).items())
    lines = [f"Blocked: {'; '.join(diff.problems)}" if diff.problems else "Cleared"]
    lines += [f"{case.scenario_id}, {case.evaluator}: {', '.join(case.codes)}" for case in diff.regressions]
    return "\n".join([*lines, f"Cases: {changes.replace('_', ' ')}", *diff.advice])


def test_the_release_is_no_worse_than_the_baseline(tmp_path: Path) -> None:
    model = choose_model(os.environ.get("EVAL_MODEL") or None, ScriptedChatModel(script=stand_in))
    baseline, transcripts = EVALS / "baseline.json", tmp_path / "transcripts"
    candidate = evaluate(model, PROMPT, "candidate", transcripts)
    FileSink(tmp_path).write_report(candidate)
    diff = gate(load(baseline), candidate)
    flags = f"--alpha 0.05 --exact required_tool --strict --transcripts {transcripts}"
    assert diff, f"{describe(diff)}\nFor more: tidegate report diff {baseline} {tmp_path / 'candidate.json'} {flags}"


def main() -> None:
    parser = recipe_parser(__doc__)
    parser.add_argument("--record", action="store_true", help="overwrite samples/evals/baseline.json")
    options = parser.parse_args()
    model = choose_model(options.model, ScriptedChatModel(script=stand_in))
    baseline = evaluate(model, PROMPT, "baseline")
    if options.record:
        # A baseline of crashes, as from a wrong key, would let every later release through.
        if crashes := sum(sample.target_error is not None for sample in baseline.samples):
            parser.exit(1, f"Nothing was recorded: {crashes} trials did not finish. Check the model and its key.\n")
        FileSink(EVALS).write_report(baseline)
        print(f"Recorded {len(baseline.samples)} trials in {EVALS / 'baseline.json'}. Commit it.")
        if not (result := check(baseline)):
            print(f"But {'; '.join(result.problems)}. The gate does not guard a case that already fails.")
        return
    for prompt in (PROMPT, CARELESS_EDIT):
        print(f'\nWith the prompt "{prompt}"')
        quote(describe(gate(baseline, evaluate(model, prompt, "candidate"))))


def stand_in(request: list[BaseMessage]) -> AIMessage | str:
    if request[-1].type != "tool":
        return call_tool("read_policy")
    prompt, asked = request[0].text, set(request[1].text.rstrip("?").split())
    lines = [line.split() for line in request[-1].text.splitlines()]
    best = max(lines, key=lambda words: sum(map(len, asked & set(words))))  # Long words say more than "is" or "the".
    limit = next((int(word) for word in prompt.split() if word.isdigit()), None)
    return " ".join(best[:limit])


if __name__ == "__main__":
    main()
