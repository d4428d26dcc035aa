"""One trial as a series of runs on one thread: what to send next, and what all the runs did together."""

import threading
from collections import Counter
from collections.abc import Callable, Generator, Iterator, Sequence
from copy import copy
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langgraph.types import Command

from langchain_tidegate.reports._interrupts import Answers, QuestionListener
from langchain_tidegate.reports._trace import ToolUse, Trace, observe
from langchain_tidegate.reports._tracker import RunTracker, Span
from tidegate.evals import Observation, Scenario
from tidegate.evals._engine import is_resume
from tidegate.reports import DecodedTargetError, TargetErrorClass

Step = tuple[Any, list[BaseCallbackHandler]]
"""The input of one run, and the handlers to run it with."""


class Flow:
    """The runs of one trial. `steps` does no I/O, so that it serves sync and async callers."""

    def __init__(self, scenario: Scenario, stop: threading.Event | None) -> None:
        self._scenario = scenario
        self._stop = stop
        self._turns: list[tuple[Any, Answers]] = []
        self._runs: list[list[_Tracker]] = []
        for turn in scenario.turns or (scenario.input,):
            if self._turns and is_resume(turn):
                self._turns[-1][1].add(turn)
            else:
                self._turns.append((turn, Answers()))

    def steps(self, as_input: Callable[[Any], Any]) -> Iterator[Step]:
        """Each run to make. It must have ended before the next is asked for."""
        paused: _Tracker | None = None
        for turn, answers in self._turns:
            # A new message would leave the calls that are waiting without results, which providers refuse.
            if paused and not isinstance(turn, Command):
                break
            self._runs.append([])
            paused = yield from self._turn(as_input(turn), answers, paused)

    def _turn(
        self, given: Any, answers: Answers, paused: "_Tracker | None"
    ) -> "Generator[Step, None, _Tracker | None]":
        """The runs of one turn. It returns the last one's tracker if that run is paused."""
        while True:
            tracker, listener = _Tracker(self._stop, paused), QuestionListener()
            self._runs[-1].append(tracker)
            yield given, [tracker, listener] if answers else [tracker]
            if not (interrupts := tracker.interrupts()):
                return None
            given, paused = answers.resume(listener.questions(interrupts)), tracker
            if given is None and not (interrupts == {None} and answers.pass_breakpoint()):
                return paused

    def observation(self) -> Observation:
        """What the trial did, once its steps are over."""
        try:
            if observation := self.so_far():
                return observation
        except Exception:
            pass  # Not chained to the error below, because its text may quote the run.
        raise DecodedTargetError(TargetErrorClass.INVALID_OBSERVATION)

    def so_far(self) -> Observation | None:
        """What has happened, or None if no run has begun. The last run may have crashed, or be on another thread."""
        traces = [[run.trace for run in runs if run.trace] for runs in self._runs]
        turns = [_as_turn([observe(trace, self._scenario) for trace in turn]) for turn in traces if turn]
        if not turns:
            return None
        whole = _joined(turns)
        counts, answers = dict(whole.counts), [each for _, each in self._turns]
        if any(each or each.used for each in answers):
            counts["interrupts_answered"] = sum(each.used for each in answers)
            counts["answers_unused"] = sum(each.unused for each in answers)
        if unplayed := len(self._turns) - len(turns):
            counts["turns_unplayed"] = unplayed
        return whole.model_copy(update={"counts": counts, "turns": tuple(turns) if len(self._turns) > 1 else ()})


def _as_turn(runs: Sequence[Observation]) -> Observation:
    """The runs of one turn, of which the last has taken over all the tool calls."""
    return _joined(runs).model_copy(update={"tool_calls": runs[-1].tool_calls})


def _joined(parts: Sequence[Observation]) -> Observation:
    """The work of all the parts, and the state in which the last one ended."""
    if len(parts) == 1:
        return parts[0]
    counts: Counter[str] = Counter()
    for part in parts:
        counts.update(part.counts)
    update: dict[str, Any] = {"counts": dict(counts), "duration": sum(part.duration for part in parts)}
    for name in ("model_calls", "tool_calls", "documents", "run_ids"):
        update[name] = tuple([each for part in parts for each in getattr(part, name)])
    update["runs"] = tuple([run for part in parts for run in part.runs or (part,)])
    # A resume that crashes at once has seen no messages.
    update["messages"] = next((part.messages for part in reversed(parts) if part.messages), ())
    return parts[-1].model_copy(update=update)


class _Stopped(GeneratorExit):
    """Ends a trial that nobody waits for. Like a closed stream, it counts as a cancellation and is never retried."""


class _Tracker(RunTracker):
    """Keeps the trace of one run, which may resume a `paused` one.

    It takes over that run's tool calls. Else those that waited would count in the order in which their threads start,
    and a rejected one would lack its arguments.
    """

    def __init__(self, stop: threading.Event | None, paused: "_Tracker | None") -> None:
        super().__init__(max_open_runs=4096)
        self._stop = stop
        self._paused = paused.trace if paused else None
        self._tool_runs: dict[ToolUse, UUID] = dict(paused._tool_runs) if paused else {}
        self._taken_over: dict[ToolUse, tuple[UUID | None, object]] = {}
        self.trace: Trace | None = None

    def interrupts(self) -> set[object]:
        """The ids of the interrupts at which the run ended. A breakpoint has None."""
        if self.trace is None or not self.trace.ended or self.trace.error is not None:
            raise DecodedTargetError(TargetErrorClass.INVALID_OBSERVATION)
        return self.trace.interrupts

    def _enter(self, run_id: UUID, inputs: Any, details: dict[str, Any]) -> Span | None:
        # A thread cannot be killed, but each step of the agent begins by coming through here.
        if self._stop is not None and self._stop.is_set():
            raise _Stopped
        span = super()._enter(run_id, inputs, details)
        if span and self.trace is None:
            if self._paused:
                self._take_over(self._paused, span.trace)
            self.trace = span.trace
        return span

    def _take_over(self, paused: Trace, resumed: Trace) -> None:
        self._taken_over = {use: key for key, use in paused.calls.items() if use.is_unanswered()}
        resumed.calls.update({key: use for use, key in self._taken_over.items()})
        resumed.tools, paused.tools = paused.tools, [copy(use) for use in paused.tools]

    def _place(self, run_id: UUID, span: Span) -> None:
        if isinstance(span.use, ToolUse):
            # A subagent's calls are filed under the run of the tool that started it, and a resume is a new run.
            if earlier := self._tool_runs.get(span.use):
                for key in [key for key in self._taken_over.values() if key[0] == earlier]:
                    span.trace.calls[run_id, key[1]] = span.trace.calls.pop(key)
            self._tool_runs[span.use] = run_id
        super()._place(run_id, span)

    def _finished(self, trace: Trace) -> None:
        trace.exception = None  # The caller gets it, and its frames refer to this handler.
        # A call that was edited into one of another tool has a new entry, as do those of a subagent that began anew.
        replaced = {
            use
            for use, key in self._taken_over.items()
            if use.is_unanswered() and trace.calls.get(key) is not use and not (key[0] and trace.interrupts)
        }
        trace.tools = [use for use in trace.tools if use not in replaced]
        self.trace = trace
