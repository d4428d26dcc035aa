"""Makes a report of a fixed suite: the runner puts each scenario to an agent, and has the trials assessed."""

from tidegate.evals._runner.runner import Runner

__all__ = ["Runner"]
