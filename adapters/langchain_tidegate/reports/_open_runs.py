"""Works out which root run each of LangChain's runs belongs to, in bounded memory.

Events come from many threads, and from the garbage collector when it closes an abandoned stream. That can happen in
the middle of another event on the same thread, so nothing here takes a lock: each change is one operation on a list,
a set or a dict.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from time import perf_counter
from typing import Any
from uuid import UUID

from langchain_core.runnables.config import var_child_runnable_config

from langchain_tidegate.reports._trace import ModelUse, ToolUse, Trace, snapshot
from tidegate.reports import TargetErrorClass

SCENARIO_KEY = "tidegate_scenario"
REMEMBERED_RUN_IDS = 8192


@dataclass(slots=True)
class Span:
    trace: Trace
    scope: UUID | None
    """The tool run that this one is inside, or is."""
    use: ModelUse | ToolUse | None = None


class OpenRuns(ABC):
    """Keeps one trace for each root run, and calls `_finished` once with it."""

    def __init__(self, max_open_runs: int) -> None:
        self._max_open_runs = max_open_runs
        self._open: dict[UUID, Trace] = {}
        self._spans: dict[UUID | None, Span] = {}
        self._ended: set[UUID] = set()
        self._ended_earlier: set[UUID] = set()

    def _admit(self) -> bool:
        """A root run is beginning. Whether to trace it."""
        return True

    @abstractmethod
    def _finished(self, trace: Trace) -> None:
        """A root run has ended. This must not block."""

    def _enter(self, run_id: UUID, inputs: Any, details: dict[str, Any]) -> Span | None:
        """The place of a new run: in its parent's trace, in a new one, or nowhere."""
        parent_id = details.get("parent_run_id")
        if (parent := self._spans.get(parent_id)) is None:
            if (known := self._spans.get(run_id)) and known.trace.run_ids[-1] == run_id:
                return None  # The handler is listed twice, as when it is both bound to an agent and passed to a call.
            scenario = (details.get("metadata") or {}).get(SCENARIO_KEY)
            if (parent := self._caller(scenario)) is None:
                return self._begin(run_id, parent_id, inputs, scenario)
        parent.trace.run_ids.append(run_id)
        return parent if parent.use is None else Span(parent.trace, parent.scope)

    def _caller(self, scenario: object) -> Span | None:
        """The run whose code is executing, unless the new one is for another scenario.

        LangChain names no parent for a run that is given a list of callbacks, as `with_fallbacks` gives its attempts.
        """
        manager = (var_child_runnable_config.get() or {}).get("callbacks")
        span = self._spans.get(getattr(manager, "parent_run_id", None))
        return span if span and scenario in (None, span.trace.scenario) else None

    def _begin(self, run_id: UUID, parent_id: UUID | None, inputs: Any, scenario: object) -> Span | None:
        # A thread may outlive a cancelled run. Any other unknown parent is a run that this handler is not on.
        if parent_id in self._ended or parent_id in self._ended_earlier or not self._admit():
            self._remember([run_id])
            return None
        self._abandon(run_id)
        if len(self._open) >= self._max_open_runs:
            self._abandon(*list(self._open)[:1])
        trace = Trace(run_id, scenario, run_ids=[run_id])
        span = self._spans[run_id] = Span(trace, None)
        self._open[run_id] = trace
        trace.input = snapshot(inputs)
        return span

    def _place(self, run_id: UUID, span: Span) -> None:
        self._spans[run_id] = span
        if span.trace.ended:  # Another thread has just ended the root and cleared its spans.
            self._spans.pop(run_id, None)

    def _abandon(self, *run_ids: UUID) -> None:
        """End root runs that have given no sign of ending, as cancelled."""
        for run_id in run_ids:
            self._finish(run_id, error=TargetErrorClass.CANCELLED)

    def _finish(self, run_id: UUID, output: Any = None, error: TargetErrorClass | None = None) -> None:
        """End the trace whose root is `run_id`, if there is one."""
        if run_id not in self._open:
            return
        output = snapshot(output)
        if (trace := self._open.pop(run_id, None)) is None:
            return
        trace.ended = True
        trace.duration, trace.output, trace.error = perf_counter() - trace.started, output, error or trace.error
        self._remember(trace.run_ids)
        for ended in trace.run_ids:
            self._spans.pop(ended, None)
        self._finished(trace)

    def _remember(self, run_ids: list[UUID]) -> None:
        if len(self._ended) >= REMEMBERED_RUN_IDS:
            self._ended_earlier, self._ended = self._ended, set()
        self._ended.update(run_ids)
