"""Notes each of LangChain's events in the trace of its root run."""

import logging
from collections.abc import Callable, Mapping, Sequence
from functools import wraps
from time import perf_counter
from typing import Any, TypeVar, cast
from uuid import UUID

from langchain_core.outputs import LLMResult
from langgraph.callbacks import GraphCallbackHandler, GraphInterruptEvent, GraphResumeEvent
from langgraph.errors import GraphBubbleUp, GraphDrained, GraphInterrupt

from langchain_tidegate._runtime import Count, CountListener
from langchain_tidegate.reports._open_runs import OpenRuns, Span
from langchain_tidegate.reports._trace import ModelUse, ToolUse, first_message, model_name, snapshot
from tidegate.evals._engine import classify_error
from tidegate.reports import TargetErrorClass

logger = logging.getLogger("tidegate.evals")

Hook = TypeVar("Hook", bound=Callable[..., None])


def _quiet(hook: Hook) -> Hook:
    """Keep a hook's exception from LangChain, which would log its text, and mark the run as not observed."""

    @wraps(hook)
    def guarded(self: "RunTracker", *args: Any, **kwargs: Any) -> None:
        try:
            hook(self, *args, **kwargs)
        except Exception as error:
            logger.warning("A run could not be observed: %s raised %s.", hook.__name__, type(error).__name__)
            if span := self._spans.get(kwargs.get("run_id")) or self._spans.get(kwargs.get("parent_run_id")):
                span.trace.error = TargetErrorClass.INVALID_OBSERVATION
                if hook.__name__.endswith(("_end", "_error")):
                    self._finish(kwargs["run_id"])

    return cast(Hook, guarded)


class RunTracker(OpenRuns, GraphCallbackHandler, CountListener):
    """A handler that calls `_finished` once for each root run."""

    run_inline = True

    def __deepcopy__(self, memo: object) -> "RunTracker":
        """A copy of a configuration must go on feeding this handler."""
        return self

    @_quiet
    def on_chain_start(self, serialized: Any, inputs: Any, *, run_id: UUID, **kwargs: Any) -> None:
        if span := self._enter(run_id, inputs, kwargs):
            self._place(run_id, span)
            if name := (kwargs.get("metadata") or {}).get("ls_model_name"):
                span.trace.inherited_model_name = name

    @_quiet
    def on_chain_end(self, outputs: Any, *, run_id: UUID, **kwargs: Any) -> None:
        if (span := self._spans.get(run_id)) is None:
            return
        trace = span.trace
        if run_id != trace.root:
            if outputs and (trace.calls or trace.resumed):
                trace.note_replies(outputs, run_id, span.scope)
            return
        if "inputs" in kwargs:  # A chain that streams knows its input only now.
            trace.input = snapshot(kwargs["inputs"])
            if not all(model.finished for model in trace.models):  # It also ends like this when its reader leaves.
                self._abandon(run_id)
        self._finish(run_id, outputs)

    @_quiet
    def on_chain_error(self, error: BaseException, *, run_id: UUID, **kwargs: Any) -> None:
        self._fail(run_id, error)

    @_quiet
    def on_chat_model_start(self, serialized: Any, messages: Sequence[Any], *, run_id: UUID, **kwargs: Any) -> None:
        self._start_model(serialized, messages[0], run_id, kwargs)

    @_quiet
    def on_llm_start(self, serialized: Any, prompts: list[str], *, run_id: UUID, **kwargs: Any) -> None:
        self._start_model(serialized, prompts, run_id, kwargs)

    @_quiet
    def on_llm_end(self, response: LLMResult, *, run_id: UUID, **kwargs: Any) -> None:
        if (span := self._spans.get(run_id)) and isinstance(model := span.use, ModelUse) and not model.finished:
            model.duration, model.result, model.finished = perf_counter() - model.started, response, True
            span.trace.note_requests(model, response, span.scope)
        self._finish(run_id, first_message(response))

    @_quiet
    def on_llm_error(self, error: BaseException, *, run_id: UUID, **kwargs: Any) -> None:
        if (span := self._spans.get(run_id)) and isinstance(model := span.use, ModelUse):
            model.duration, model.finished = perf_counter() - model.started, not isinstance(error, GeneratorExit)
        self._fail(run_id, error)

    @_quiet
    def on_tool_start(self, serialized: Any, input_str: str, *, run_id: UUID, **kwargs: Any) -> None:
        arguments = input_str if kwargs.get("inputs") is None else kwargs["inputs"]
        if span := self._enter(run_id, arguments, kwargs):
            use = span.trace.start_tool(serialized["name"], arguments, kwargs.get("tool_call_id"), span.scope)
            self._place(run_id, Span(span.trace, run_id, use))

    @_quiet
    def on_tool_end(self, output: Any, *, run_id: UUID, **kwargs: Any) -> None:
        if (span := self._spans.get(run_id)) and isinstance(use := span.use, ToolUse):
            use.output = output
        self._finish(run_id, output)

    @_quiet
    def on_tool_error(self, error: BaseException, *, run_id: UUID, **kwargs: Any) -> None:
        if (span := self._spans.get(run_id)) and isinstance(use := span.use, ToolUse):
            if isinstance(error, GraphInterrupt | GraphDrained):
                use.ran = False  # It starts again on resume, and is counted then.
            elif not isinstance(error, GraphBubbleUp):
                use.raised, use.output = True, str(error)
        self._fail(run_id, error)

    @_quiet
    def on_retriever_start(self, serialized: Any, query: str, *, run_id: UUID, **kwargs: Any) -> None:
        if span := self._enter(run_id, query, kwargs):
            self._place(run_id, span)

    @_quiet
    def on_retriever_end(self, documents: Sequence[Any], *, run_id: UUID, **kwargs: Any) -> None:
        if span := self._spans.get(run_id):
            span.trace.documents[run_id] = list(documents)
            self._finish(run_id, documents)

    @_quiet
    def on_retriever_error(self, error: BaseException, *, run_id: UUID, **kwargs: Any) -> None:
        self._fail(run_id, error)

    @_quiet
    def on_interrupt(self, event: GraphInterruptEvent) -> None:
        if span := self._spans.get(event.run_id):
            # A breakpoint set with interrupt_before or interrupt_after carries no interrupt.
            span.trace.interrupts.update([interrupt.id for interrupt in event.interrupts] or [None])

    @_quiet
    def on_resume(self, event: GraphResumeEvent) -> None:
        if span := self._spans.get(event.run_id):
            span.trace.resumed = True
            if not event.checkpoint_ns:
                span.trace.interrupts.clear()

    def add_counts(self, run_id: UUID, counts: Mapping[Count, int]) -> None:
        if span := self._spans.get(run_id):
            span.trace.counts.extend(counts.items())

    def _start_model(self, serialized: Any, request: Any, run_id: UUID, details: dict[str, Any]) -> None:
        if span := self._enter(run_id, request, details):
            options, metadata = details.get("invocation_params") or {}, details.get("metadata") or {}
            model = ModelUse(
                name=model_name(serialized or {}, options, metadata, span.trace),
                agent_node=details.get("parent_run_id") if metadata.get("langgraph_node") == "model" else None,
                tools=options.get("tools"),
                in_tool=span.scope is not None,
            )
            span.trace.models.append(model)
            if not model.in_tool:
                span.trace.last_request = request
            self._place(run_id, Span(span.trace, span.scope, model))

    def _fail(self, run_id: UUID, error: BaseException) -> None:
        if (trace := self._open.get(run_id)) is None:
            return
        if isinstance(error, GraphInterrupt | GraphDrained):
            trace.interrupts = trace.interrupts or {None}
        elif not isinstance(error, GraphBubbleUp):
            trace.error = classify_error(error)
        self._finish(run_id)
