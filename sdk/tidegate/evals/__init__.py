"""Judges an agent's runs and turns them into reports: evaluators, scenarios and a runner."""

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
