"""Judges an agent's runs and turns them into reports: evaluators, scenarios and a runner.

**The built-in evaluator.** `tidegate.run` assesses every run that did not crash. It fails only a trial that leaves its
scenario's turns or answers unused. It has these measurements, and one that is not known is absent, never zero:

| Measurement | Meaning |
|---|---|
| `duration` | Seconds from the start of the run to its end |
| `input_tokens`, `output_tokens`, `total_tokens` | Sums of what providers reported. Input includes prompt caching |
| `cache_read_tokens` | The part of the input that came from a prompt cache |
| `model_calls` | Requests to models, failed ones included |
| `model_cache_hits` | Those that LangChain's LLM cache answered, if any. Their tokens are in no sum |
| `tool_calls`, `tool_errors` | Calls that ran or were refused, and those that ended in an error: see `ToolCall` |
| `interrupts` | Interrupts that the run is waiting on |
| `interrupts_answered`, `answers_unused` | A scenario's answers that were used, and those left that are not optional |
| `turns_unplayed` | A scenario's turns that were never reached |
| `results_cut`, `bytes_cut` | Results cut for size, and the bytes lost. Dropping fields by a `Policy` is no cut |
| `history_bytes_saved` | Text that a bounded history left out of requests, summed over model calls |
| `chunks_returned`, `chunks_withheld` | What knowledge searches returned and held back |
| `overlays_injected` | Overlays that `SteeringMiddleware` added, summed over model calls |

Its evidence has the timing and usage of the first 250 model calls, and the name, sizes and outcome of the first 500
tool calls. Totals always cover the whole run. The findings `evidence_truncated`, `usage_incomplete` and `paused` say
when there is more to know.

**Expected values.** Wherever a built-in evaluator takes a text or a tool, it also takes a list of them, or a function
of the scenario that returns one, a list, or None to skip that scenario. A limit is part of its evaluator's revision.
The texts that you look for are never written, so change the revision yourself when you change them:
`evaluator(required_text("30 days"), revision="2")`. A check that fails says why in its finding's `message`.

**Transcripts.** With `transcripts=`, each report has a file `<id>.transcripts.jsonl`, with a line for each sample. The
files hold content. They have mode 0600, a rule in the directory's `.gitignore` keeps them from git, and tidegate never
deletes one. A write that fails is logged, and the sample still reaches the report.

| Keys | Hold |
|---|---|
| `version` | `transcript/v1` |
| `report_id`, `scenario_id`, `trial_index` | Which sample this is |
| `recorded_at` | The time, which tells runs apart, since one that reuses a report id adds to the file |
| `run_ids`, `trace_id` | LangChain's root runs, as LangSmith knows them, and OpenTelemetry's trace |
| `scenario` | `input` or `turns`, and `expected` |
| `answer`, `structured`, `tool_calls`, `model_calls` | As in the `Observation`, up to any crash or timeout |
| `messages` | The same, with the questions and earlier turns that a summariser removed |
| `exception`, `traceback` | What the agent raised |
| `explanations` | Each `evaluator`, its `status`, and as `text` its findings, explanation, comment or exception |
"""

from typing import TYPE_CHECKING

from tidegate._imports import lazy_exports
from tidegate.evals._checks import (
    forbidden_text,
    forbidden_tool,
    max_duration,
    required_text,
    required_tool,
    token_budget,
    tool_error_rate,
    tool_order,
    valid_citations,
)
from tidegate.evals._errors import SamplesDroppedError, ScenarioFileError
from tidegate.evals._evaluator import Evaluator, Verdict, evaluator
from tidegate.evals._observation import ModelCall, Observation, TokenUsage, ToolCall
from tidegate.evals._scenario_files import aload_scenarios, load_scenarios
from tidegate.evals._scenarios import Scenario
from tidegate.evals._structured_output import structured_output

if TYPE_CHECKING:
    from tidegate.evals._runner import Runner, Target
else:
    __getattr__ = lazy_exports(__name__, _runner=["Runner", "Target"])

__all__ = [
    "Evaluator",
    "ModelCall",
    "Observation",
    "Runner",
    "SamplesDroppedError",
    "Scenario",
    "ScenarioFileError",
    "Target",
    "TokenUsage",
    "ToolCall",
    "Verdict",
    "aload_scenarios",
    "evaluator",
    "forbidden_text",
    "forbidden_tool",
    "load_scenarios",
    "max_duration",
    "required_text",
    "required_tool",
    "structured_output",
    "token_budget",
    "tool_error_rate",
    "tool_order",
    "valid_citations",
]
