"""Judges an agent's runs and turns them into reports: evaluators, scenarios and a runner."""

from tidegate.evals._errors import SamplesDroppedError, ScenarioFileError
from tidegate.evals._evaluator import Evaluator, Verdict, evaluator
from tidegate.evals._observation import ModelCall, Observation, TokenUsage, ToolCall
from tidegate.evals._scenario_files import aload_scenarios, load_scenarios
from tidegate.evals._scenarios import Scenario

__all__ = [
    "Evaluator",
    "ModelCall",
    "Observation",
    "SamplesDroppedError",
    "Scenario",
    "ScenarioFileError",
    "TokenUsage",
    "ToolCall",
    "Verdict",
    "aload_scenarios",
    "evaluator",
    "load_scenarios",
]
