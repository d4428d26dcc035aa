"""Sorts LangChain's events into one trace for each root run.

Events come from many threads, and from the garbage collector when it closes an abandoned stream. That can happen in
the middle of another event on the same thread, so nothing here takes a lock: each change is one operation on a list,
a set or a dict.
"""

import logging
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import wraps
from time import perf_counter
from typing import Any, TypeVar, cast
from uuid import UUID

from langchain_core.outputs import LLMResult
from langgraph.callbacks import GraphCallbackHandler, GraphInterruptEvent, GraphResumeEvent
from langgraph.errors import GraphBubbleUp, GraphDrained, GraphInterrupt

from langchain_tidegate._signals import Count, CountListener
from langchain_tidegate.reports._trace import ModelUse, ToolUse, Trace, first_message, model_name, snapshot
from tidegate.evals._assessor import classify_error
from tidegate.reports import TargetErrorClass

logger = logging.getLogger("tidegate.evals")

SCENARIO_KEY = "tidegate_scenario"
REMEMBERED_RUN_IDS = 8192

Hook = TypeVar("Hook", bound=Callable[..., None])


@dataclass(slots=True)
class _Span:
    trace: Trace
    scope: int | None
    """The tool run that this one is inside, or is."""
    use: ModelUse | ToolUse | None = None


def _quiet(hook: Hook) -> Hook:
    """Keep a hook's exception from LangChain, which would log its text, and mark the run as not observed."""

    @wraps(hook)
    def guarded(self: "RunTracker", *args: Any, **kwargs: Any) -> None:
        try:
            hook(self, *args, **kwargs)
        except Exception as error:
            logger.warning("A run could not be observed: %s raised %s.", hook.__name__, type(error).__name__)
            if span := self._span(kwargs.get("run_id")) or self._span(kwargs.get("parent_run_id")):
                span.trace.error = TargetErrorClass.INVALID_OBSERVATION
                if hook.__name__.endswith(("_end", "_error")):
                    self._finish(kwargs["run_id"].int)

    return cast(Hook, guarded)


class RunTracker(GraphCallbackHandler, CountListener):
    """A handler that calls `_finished` once for each root run."""

    run_inline = True

    def __init__(self, max_open_runs: int) -> None:
        self._max_open_runs = max_open_runs
        # Runs are keyed by the integer in their UUID, which hashes in C. The UUID itself hashes in Python.
        self._open: dict[int, Trace] = {}
        self._spans: dict[int, _Span] = {}
        self._ended: set[int] = set()
        self._ended_earlier: set[int] = set()

    def __deepcopy__(self, memo: object) -> "RunTracker":
        """A copy of a configuration must go on feeding this handler."""
        return self

    def _started(self) -> None:
        """A root run has begun."""

    @abstractmethod
    def _finished(self, trace: Trace) -> None:
        """A root run has ended. This must not block."""

    @_quiet
    def on_chain_start(
        self, serialized: Any, inputs: Any, *, run_id: UUID, parent_run_id: UUID | None = None, **kwargs: Any
    ) -> None:
        if span := self._enter(run_id.int, parent_run_id, inputs, kwargs):
            self._place(run_id.int, span)
            if name := (kwargs.get("metadata") or {}).get("ls_model_name"):
                span.trace.inherited_model_name = name

    @_quiet
    def on_chain_end(self, outputs: Any, *, run_id: UUID, **kwargs: Any) -> None:
        if span := self._spans.get(run_id.int):
            if run_id.int != span.trace.root:
                if span.trace.calls:
                    span.trace.note_replies(outputs, run_id.int, span.scope)
                return
            if "inputs" in kwargs:  # A chain that streams knows its input only now.
                span.trace.input = snapshot(kwargs["inputs"])
            self._finish(run_id.int, outputs)

    @_quiet
    def on_chain_error(self, error: BaseException, *, run_id: UUID, **kwargs: Any) -> None:
        self._fail(run_id.int, error)

    @_quiet
    def on_chat_model_start(self, serialized: Any, messages: Sequence[Any], *, run_id: UUID, **kwargs: Any) -> None:
        self._start_model(serialized, messages[0], run_id.int, kwargs)

    @_quiet
    def on_llm_start(self, serialized: Any, prompts: list[str], *, run_id: UUID, **kwargs: Any) -> None:
        self._start_model(serialized, prompts, run_id.int, kwargs)

    @_quiet
    def on_llm_end(self, response: LLMResult, *, run_id: UUID, **kwargs: Any) -> None:
        if (span := self._spans.get(run_id.int)) and isinstance(model := span.use, ModelUse):
            model.duration, model.result = perf_counter() - model.started, response
            span.trace.note_requests(model, response, span.scope)
        self._finish(run_id.int, first_message(response))

    @_quiet
    def on_llm_error(self, error: BaseException, *, run_id: UUID, **kwargs: Any) -> None:
        if (span := self._spans.get(run_id.int)) and isinstance(model := span.use, ModelUse):
            model.duration = perf_counter() - model.started
        self._fail(run_id.int, error)

    @_quiet
    def on_tool_start(
        self, serialized: Any, input_str: str, *, run_id: UUID, parent_run_id: UUID | None = None, **kwargs: Any
    ) -> None:
        arguments = input_str if kwargs.get("inputs") is None else kwargs["inputs"]
        if span := self._enter(run_id.int, parent_run_id, arguments, kwargs):
            use = span.trace.start_tool(serialized["name"], arguments, kwargs.get("tool_call_id"), span.scope)
            self._place(run_id.int, _Span(span.trace, run_id.int, use))

    @_quiet
    def on_tool_end(self, output: Any, *, run_id: UUID, **kwargs: Any) -> None:
        if (span := self._spans.get(run_id.int)) and isinstance(use := span.use, ToolUse):
            use.output = output
        self._finish(run_id.int, output)

    @_quiet
    def on_tool_error(self, error: BaseException, *, run_id: UUID, **kwargs: Any) -> None:
        if (span := self._spans.get(run_id.int)) and isinstance(use := span.use, ToolUse):
            if isinstance(error, GraphInterrupt | GraphDrained):
                use.ran = False  # It starts again on resume, and is counted then.
            elif not isinstance(error, GraphBubbleUp):
                use.raised, use.output = True, str(error)
        self._fail(run_id.int, error)

    @_quiet
    def on_retriever_start(
        self, serialized: Any, query: str, *, run_id: UUID, parent_run_id: UUID | None = None, **kwargs: Any
    ) -> None:
        if span := self._enter(run_id.int, parent_run_id, query, kwargs):
            self._place(run_id.int, span)

    @_quiet
    def on_retriever_end(self, documents: Sequence[Any], *, run_id: UUID, **kwargs: Any) -> None:
        if span := self._spans.get(run_id.int):
            span.trace.documents.extend(documents)
            self._finish(run_id.int, documents)

    @_quiet
    def on_retriever_error(self, error: BaseException, *, run_id: UUID, **kwargs: Any) -> None:
        self._fail(run_id.int, error)

    @_quiet
    def on_interrupt(self, event: GraphInterruptEvent) -> None:
        if span := self._span(event.run_id):
            # A breakpoint set with interrupt_before or interrupt_after carries no interrupt.
            span.trace.interrupts.update([interrupt.id for interrupt in event.interrupts] or [None])

    @_quiet
    def on_resume(self, event: GraphResumeEvent) -> None:
        if (span := self._span(event.run_id)) and not event.checkpoint_ns:
            span.trace.interrupts.clear()

    def add_counts(self, run_id: UUID, counts: Mapping[Count, int]) -> None:
        if span := self._spans.get(run_id.int):
            span.trace.counts.extend(counts.items())

    def _span(self, run_id: UUID | None) -> _Span | None:
        return None if run_id is None else self._spans.get(run_id.int)

    def _enter(self, run_id: int, parent_id: UUID | None, inputs: Any, details: dict[str, Any]) -> _Span | None:
        """The place of a new run: in its parent's trace, in a new one, or nowhere if its root has ended."""
        if parent_id is not None and (parent := self._spans.get(parent_id.int)):
            parent.trace.run_ids.append(run_id)
            return parent if parent.use is None else _Span(parent.trace, parent.scope)
        if parent_id is not None and (parent_id.int in self._ended or parent_id.int in self._ended_earlier):
            # A thread that outlived a cancelled run. Any other unknown parent is a run that this handler is not on.
            self._remember([run_id])
            return None
        self._started()
        self._abandon(run_id)
        if len(self._open) >= self._max_open_runs:
            self._abandon(*list(self._open)[:1])
        trace = Trace(run_id, (details.get("metadata") or {}).get(SCENARIO_KEY), run_ids=[run_id])
        span = self._spans[run_id] = _Span(trace, None)
        self._open[run_id] = trace
        trace.input = snapshot(inputs)
        return span

    def _place(self, run_id: int, span: _Span) -> None:
        self._spans[run_id] = span
        if span.trace.root not in self._open:  # Another thread has just ended the root and cleared its spans.
            self._spans.pop(run_id, None)

    def _start_model(self, serialized: Any, request: Any, run_id: int, details: dict[str, Any]) -> None:
        parent_id = details.get("parent_run_id")
        if span := self._enter(run_id, parent_id, request, details):
            options, metadata = details.get("invocation_params") or {}, details.get("metadata") or {}
            model = ModelUse(
                name=model_name(serialized or {}, options, metadata, span.trace),
                agent_node=parent_id.int if parent_id and metadata.get("langgraph_node") == "model" else None,
                tools=options.get("tools"),
                in_tool=span.scope is not None,
            )
            span.trace.models.append(model)
            if not model.in_tool:
                span.trace.last_request = request
            self._place(run_id, _Span(span.trace, span.scope, model))

    def _fail(self, run_id: int, error: BaseException) -> None:
        if (trace := self._open.get(run_id)) is None:
            return
        if isinstance(error, GraphInterrupt | GraphDrained):
            trace.interrupts = trace.interrupts or {None}
        elif not isinstance(error, GraphBubbleUp):
            trace.error = classify_error(error)
        self._finish(run_id)

    def _abandon(self, *run_ids: int) -> None:
        """End root runs that have given no sign of ending, as cancelled."""
        for run_id in run_ids:
            self._finish(run_id, error=TargetErrorClass.CANCELLED)

    def _finish(self, run_id: int, output: Any = None, error: TargetErrorClass | None = None) -> None:
        """End the trace whose root is `run_id`, if there is one."""
        if run_id not in self._open:
            return
        output = snapshot(output)
        if (trace := self._open.pop(run_id, None)) is None:
            return
        trace.duration, trace.output, trace.error = perf_counter() - trace.started, output, error or trace.error
        self._remember(trace.run_ids)
        for ended in trace.run_ids:
            self._spans.pop(ended, None)
        self._finished(trace)

    def _remember(self, run_ids: list[int]) -> None:
        if len(self._ended) >= REMEMBERED_RUN_IDS:
            self._ended_earlier, self._ended = self._ended, set()
        self._ended.update(run_ids)
