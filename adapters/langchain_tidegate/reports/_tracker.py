"""The callback handler that follows LangChain's events and keeps a trace for each root run, in bounded memory.

Events come from many threads, and from the garbage collector when it closes an abandoned stream. That can happen in
the middle of another event on the same thread, so nothing here takes a lock: each change is one operation on a list,
a set or a dict.
"""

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

from langchain_tidegate._compat import MODEL_NAME_KEY, PROVIDER_KEY, describe_model, in_model_node, is_graph_step
from langchain_tidegate._runtime import Count, CountListener, account_to_export, current_run_id
from langchain_tidegate.reports._trace import ModelUse, ToolUse, Trace, field_of, first_message
from tidegate._telemetry import current_span, warn
from tidegate.evals._engine import classify_error
from tidegate.reports import TargetErrorClass

SCENARIO_KEY = "tidegate_scenario"
_REMEMBERED_RUN_IDS = 8192

Hook = TypeVar("Hook", bound=Callable[..., None])


@dataclass(slots=True)
class Span:
    """Where one of LangChain's runs lies in a trace."""

    trace: Trace
    scope: UUID | None
    """The tool run that this one is inside, or is."""
    use: ModelUse | ToolUse | None = None


def _guarded(hook: Hook) -> Hook:
    """Keep a hook's exception from LangChain, which would log its text, and mark the run as not observed.

    The four hooks for the start and end of chains and chat models do the same with a `try` of their own. They get most
    of an agent's events, and repacking their arguments here would add about a tenth to the tracker's time.
    """

    @wraps(hook)
    def guarded(self: "RunTracker", *args: Any, **kwargs: Any) -> None:
        try:
            hook(self, *args, **kwargs)
        except Exception as error:
            self._unobserved(hook.__name__, error, kwargs.get("run_id"), kwargs)

    return cast(Hook, guarded)


class RunTracker(GraphCallbackHandler, CountListener):
    """Calls `_finished` once for each root run, with its trace.

    With `keeps_crashes`, the trace of a run that fails has its exception and the messages that it had got to.
    """

    run_inline = True

    def __init__(self, max_open_runs: int, *, keeps_crashes: bool = True) -> None:
        self._max_open_runs = max_open_runs
        self._keeps_crashes = keeps_crashes
        self._open: dict[UUID, Trace] = {}
        self._spans: dict[UUID | None, Span] = {}
        self._ended: set[UUID] = set()
        self._ended_earlier: set[UUID] = set()

    def _admit(self) -> bool:
        """Whether to trace a root run that is beginning."""
        return True

    @abstractmethod
    def _finished(self, trace: Trace) -> None:
        """Take the trace of a root run that has ended. This must not block."""

    def __deepcopy__(self, memo: object) -> "RunTracker":
        """A copy of a configuration must go on feeding this handler."""
        return self

    def on_chain_start(self, serialized: Any, inputs: Any, *, run_id: UUID, **kwargs: Any) -> None:
        try:
            if span := self._enter(run_id, inputs, kwargs):
                self._place(run_id, span)
                if name := (kwargs.get("metadata") or {}).get(MODEL_NAME_KEY):
                    span.trace.inherited_model_name = name
                if self._keeps_crashes and span.scope is None:
                    _note_checkpoint(span.trace, inputs, kwargs.get("tags"))
        except Exception as error:
            self._unobserved("on_chain_start", error, run_id, kwargs)

    def on_chain_end(self, outputs: Any, *, run_id: UUID, **kwargs: Any) -> None:
        try:
            if (span := self._spans.get(run_id)) is None:
                return
            trace = span.trace
            if run_id != trace.root:
                if outputs and (trace.calls or trace.resumed):
                    trace.note_replies(outputs, run_id, span.scope)
                return
            if "inputs" in kwargs:  # A chain that streams knows its input only now.
                trace.input = _snapshot(kwargs["inputs"])
                if not all(model.finished for model in trace.models):  # Its reader may have left.
                    self._abandon(run_id)
            self._finish(run_id, outputs)
        except Exception as error:
            self._unobserved("on_chain_end", error, run_id, kwargs)

    @_guarded
    def on_chain_error(self, error: BaseException, *, run_id: UUID, **kwargs: Any) -> None:
        self._fail(run_id, error)

    def on_chat_model_start(self, serialized: Any, messages: Sequence[Any], *, run_id: UUID, **kwargs: Any) -> None:
        try:
            self._start_model(serialized, messages[0], run_id, kwargs)
        except Exception as error:
            self._unobserved("on_chat_model_start", error, run_id, kwargs)

    @_guarded
    def on_llm_start(self, serialized: Any, prompts: list[str], *, run_id: UUID, **kwargs: Any) -> None:
        self._start_model(serialized, prompts, run_id, kwargs)

    def on_llm_end(self, response: LLMResult, *, run_id: UUID, **kwargs: Any) -> None:
        try:
            reply = first_message(response)
            if (span := self._spans.get(run_id)) and isinstance(model := span.use, ModelUse) and not model.finished:
                model.reply = reply
                model.duration, model.result, model.finished = perf_counter() - model.started, response, True
                span.trace.note_requests(model, span.scope)
            self._finish(run_id, reply)
        except Exception as error:
            self._unobserved("on_llm_end", error, run_id, kwargs)

    @_guarded
    def on_llm_error(self, error: BaseException, *, run_id: UUID, **kwargs: Any) -> None:
        if (span := self._spans.get(run_id)) and isinstance(model := span.use, ModelUse):
            model.duration, model.finished = perf_counter() - model.started, not isinstance(error, GeneratorExit)
            model.reply = first_message(kwargs.get("response"))  # A stream that broke may have told its usage.
        self._fail(run_id, error)

    @_guarded
    def on_tool_start(self, serialized: Any, input_str: str, *, run_id: UUID, **kwargs: Any) -> None:
        arguments = input_str if kwargs.get("inputs") is None else kwargs["inputs"]
        if span := self._enter(run_id, arguments, kwargs):
            use = span.trace.start_tool(serialized["name"], arguments, kwargs.get("tool_call_id"), span.scope)
            self._place(run_id, Span(span.trace, run_id, use))

    @_guarded
    def on_tool_end(self, output: Any, *, run_id: UUID, **kwargs: Any) -> None:
        if (span := self._spans.get(run_id)) and isinstance(use := span.use, ToolUse):
            use.output = output
        self._finish(run_id, output)

    @_guarded
    def on_tool_error(self, error: BaseException, *, run_id: UUID, **kwargs: Any) -> None:
        if (span := self._spans.get(run_id)) and isinstance(use := span.use, ToolUse):
            if isinstance(error, GraphInterrupt | GraphDrained):
                use.ran = False  # It starts again on resume, and is counted then.
            elif not isinstance(error, GraphBubbleUp):
                use.raised, use.output = True, str(error)
        self._fail(run_id, error)

    @_guarded
    def on_retriever_start(self, serialized: Any, query: str, *, run_id: UUID, **kwargs: Any) -> None:
        if span := self._enter(run_id, query, kwargs):
            self._place(run_id, span)

    @_guarded
    def on_retriever_end(self, documents: Sequence[Any], *, run_id: UUID, **kwargs: Any) -> None:
        if span := self._spans.get(run_id):
            span.trace.documents[run_id] = list(documents)
            self._finish(run_id, documents)

    @_guarded
    def on_retriever_error(self, error: BaseException, *, run_id: UUID, **kwargs: Any) -> None:
        self._fail(run_id, error)

    @_guarded
    def on_interrupt(self, event: GraphInterruptEvent) -> None:
        if span := self._spans.get(event.run_id):
            # A breakpoint set with interrupt_before or interrupt_after carries no interrupt.
            span.trace.interrupts.update([interrupt.id for interrupt in event.interrupts] or [None])

    @_guarded
    def on_resume(self, event: GraphResumeEvent) -> None:
        if span := self._spans.get(event.run_id):
            span.trace.resumed = True
            if not event.checkpoint_ns:
                span.trace.interrupts.clear()

    def add_counts(self, run_id: UUID, counts: Mapping[Count, int]) -> None:
        if span := self._spans.get(run_id):
            span.trace.counts.extend(counts.items())

    def _unobserved(self, hook: str, error: Exception, run_id: UUID | None, details: dict[str, Any]) -> None:
        warn("evals", "A run could not be observed: %s raised %s.", hook, type(error).__name__)
        if span := self._spans.get(run_id) or self._spans.get(details.get("parent_run_id")):
            span.trace.error = TargetErrorClass.INVALID_OBSERVATION
            if run_id is not None and hook.endswith(("_end", "_error")):
                self._finish(run_id)

    def _start_model(self, serialized: Any, request: Any, run_id: UUID, details: dict[str, Any]) -> None:
        if span := self._enter(run_id, request, details):
            name, tools = describe_model(serialized, details, span.trace.inherited_model_name)
            metadata = details.get("metadata") or {}
            node = details.get("parent_run_id") if in_model_node(metadata) else None
            # Keyword arguments to a class go through a dict, which shows in what a run costs.
            model = ModelUse(name, node, tools, span.scope is not None, metadata.get(PROVIDER_KEY))
            span.trace.models.append(model)
            span.trace.account = span.trace.account or account_to_export()
            if not model.in_tool:
                span.trace.last_request = request
            self._place(run_id, Span(span.trace, span.scope, model))

    def _enter(self, run_id: UUID, inputs: Any, details: dict[str, Any]) -> Span | None:
        """The span of a new run, in its parent's trace or in a new one. None if the run is not traced."""
        parent_id = details.get("parent_run_id")
        if (parent := self._spans.get(parent_id)) is None:
            if (known := self._spans.get(run_id)) and known.trace.run_ids[-1] == run_id:
                return None  # The handler is listed twice, as when it is both bound to an agent and passed to a call.
            scenario = (details.get("metadata") or {}).get(SCENARIO_KEY)
            # LangChain names no parent for a run that is given a list of callbacks, as `with_fallbacks` gives its
            # attempts. It belongs to the run whose code is executing, unless it is for another scenario.
            parent = self._spans.get(current_run_id())
            if parent is None or scenario not in (None, parent.trace.scenario):
                return self._begin(run_id, parent_id, inputs, scenario)
        parent.trace.run_ids.append(run_id)
        return parent if parent.use is None else Span(parent.trace, parent.scope)

    def _begin(self, run_id: UUID, parent_id: UUID | None, inputs: Any, scenario: object) -> Span | None:
        # A thread may outlive a cancelled run. Any other unknown parent is a run that this handler is not on.
        if parent_id in self._ended or parent_id in self._ended_earlier or not self._admit():
            self._remember([run_id])
            return None
        self._abandon(run_id)  # A caller may give a run the id of one that never ended.
        if len(self._open) >= self._max_open_runs:
            self._abandon(*list(self._open)[:1])
        trace = Trace(run_id, scenario, span=current_span(), run_ids=[run_id])
        span = self._spans[run_id] = Span(trace, None)
        self._open[run_id] = trace
        trace.input = _snapshot(inputs)
        return span

    def _place(self, run_id: UUID, span: Span) -> None:
        self._spans[run_id] = span
        if span.trace.ended:  # Another thread has just ended the root and cleared its spans.
            self._spans.pop(run_id, None)

    def _fail(self, run_id: UUID, error: BaseException) -> None:
        if (trace := self._open.get(run_id)) is None:
            return
        if isinstance(error, GraphInterrupt | GraphDrained):
            trace.interrupts = trace.interrupts or {None}
        elif not isinstance(error, GraphBubbleUp):
            trace.error = classify_error(error)
            # A closed stream explains nothing, and its frames are ones that the reader has just let go.
            if self._keeps_crashes and not isinstance(error, GeneratorExit):
                trace.exception = error
        self._finish(run_id)

    def _abandon(self, *run_ids: UUID) -> None:
        """End unfinished root runs as cancelled."""
        for run_id in run_ids:
            self._finish(run_id, error=TargetErrorClass.CANCELLED)

    def _finish(self, run_id: UUID, output: Any = None, error: TargetErrorClass | None = None) -> None:
        """End the trace whose root is `run_id`, if there is one."""
        if run_id not in self._open:
            return
        output = _snapshot(output)
        if (trace := self._open.pop(run_id, None)) is None:
            return
        trace.duration, trace.output, trace.error = perf_counter() - trace.started, output, error or trace.error
        trace.ended = True
        self._remember(trace.run_ids)
        for ended in trace.run_ids:
            self._spans.pop(ended, None)
        self._finished(trace)

    def _remember(self, run_ids: list[UUID]) -> None:
        """Note that runs have ended. Two generations of ids are kept, so memory is bounded without a lock."""
        if len(self._ended) >= _REMEMBERED_RUN_IDS:
            self._ended_earlier, self._ended = self._ended, set()
        self._ended.update(run_ids)


def _note_checkpoint(trace: Trace, inputs: Any, tags: list[str] | None) -> None:
    """A run that crashes returns no state, and a model's request is not the conversation: middleware edits it."""
    if (messages := field_of(inputs, "messages")) and is_graph_step(tags):
        trace.checkpoint = messages, len(trace.models)


def _snapshot(value: Any) -> Any:
    """A copy deep enough that a caller who goes on appending to its messages does not change what was seen."""
    if isinstance(value, dict):
        return {key: list(item) if isinstance(item, list) else item for key, item in value.items()}
    return list(value) if isinstance(value, list) else value
