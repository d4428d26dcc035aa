"""One trial as a series of runs on one thread: what to send next, and what all the runs did together."""

import threading
from collections import Counter
from collections.abc import Callable, Generator, Iterator, Sequence
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langgraph.types import Command

from langchain_tidegate.reports._interrupts import Answers, QuestionListener
from langchain_tidegate.reports._trace import Trace, observe
from langchain_tidegate.reports._tracker import RunTracker, Span
from tidegate._telemetry import warn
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
        paused: Trace | None = None
        for turn, answers in self._turns:
            # A new message would leave the calls that are waiting without results, which providers refuse.
            if paused and not isinstance(turn, Command):
                break
            self._runs.append([])
            paused = yield from self._turn(as_input(turn), answers, paused)
        if paused and (len(self._runs) < len(self._turns) or self._turns[-1][1]):
            warn("evals", "A trial of %r ends early: no answer fits its interrupt.", self._scenario.id)

    def _turn(self, given: Any, answers: Answers, paused: Trace | None) -> Generator[Step, None, Trace | None]:
        """The runs of one turn. It returns the last one's trace if that is still paused."""
        while True:
            tracker, listener = _Tracker(self._stop, paused), QuestionListener()
            self._runs[-1].append(tracker)
            yield given, [tracker, listener] if answers else [tracker]
            if not (paused := tracker.completed()).interrupts:
                return None
            given = answers.resume(listener.questions(paused.interrupts))
            if given is None and not (paused.interrupts == {None} and answers.pass_breakpoint()):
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
        turns = [_joined([observe(trace, self._scenario) for trace in turn]) for turn in traces if turn]
        if not turns:
            return None
        whole = _joined(turns)
        used, unused = sum(each.used for _, each in self._turns), sum(len(each) for _, each in self._turns)
        if used or unused:
            counts = {**whole.counts, "interrupts_answered": used, "answers_unused": unused}
            whole = whole.model_copy(update={"counts": counts})
        return whole.model_copy(update={"turns": tuple(turns)}) if len(self._turns) > 1 else whole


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
    # A resume that crashes at once has seen no messages.
    update["messages"] = next((part.messages for part in reversed(parts) if part.messages), ())
    return parts[-1].model_copy(update=update)


class _Stopped(GeneratorExit):
    """Ends a trial that nobody waits for. Like a closed stream, it counts as a cancellation and is never retried."""


class _Tracker(RunTracker):
    """Keeps the trace of one run, which may resume a `paused` one."""

    def __init__(self, stop: threading.Event | None, paused: Trace | None) -> None:
        super().__init__(max_open_runs=4096)
        self._stop = stop
        self._paused = paused
        self.trace: Trace | None = None

    def completed(self) -> Trace:
        if self.trace is None or not self.trace.ended or self.trace.error is not None:
            raise DecodedTargetError(TargetErrorClass.INVALID_OBSERVATION)
        return self.trace

    def _enter(self, run_id: UUID, inputs: Any, details: dict[str, Any]) -> Span | None:
        # A thread cannot be killed, but each step of the agent begins by coming through here.
        if self._stop is not None and self._stop.is_set():
            raise _Stopped
        span = super()._enter(run_id, inputs, details)
        if span and self.trace is None:
            if self._paused:
                _take_over_waiting_calls(self._paused, span.trace)
            self.trace = span.trace
        return span

    def _finished(self, trace: Trace) -> None:
        trace.exception = None  # The caller gets it, and its frames refer to this handler.
        self.trace = trace


def _take_over_waiting_calls(paused: Trace, resumed: Trace) -> None:
    """Move the calls that wait into the run that resumes them, where they would start in any order."""
    keys = {use: key for key, use in paused.calls.items() if key[0] is None and use.is_unanswered()}
    waiting = [use for use in paused.tools if use in keys]
    paused.tools = [use for use in paused.tools if use not in keys]
    resumed.tools.extend(waiting)
    resumed.calls.update({keys[use]: use for use in waiting})
