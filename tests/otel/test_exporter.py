"""Where events go, and what happens when OpenTelemetry fails."""

import asyncio
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest
from opentelemetry import trace
from opentelemetry.sdk.metrics import ExemplarFilter, MeterProvider
from opentelemetry.sdk.metrics.export import ConsoleMetricExporter, InMemoryMetricReader, PeriodicExportingMetricReader
from opentelemetry.sdk.trace import SpanProcessor, TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SimpleSpanProcessor, SpanExporter
from opentelemetry.sdk.trace.sampling import ALWAYS_OFF

from langchain_tidegate.tool_output import limit_tool
from tests.adapters.reports.helpers import QUESTION, WAYS, ListSink, agent, callback, config, statuses
from tests.otel.backend import LoggerProvider, SimpleLogRecordProcessor
from tests.otel.helpers import put, read_log, whole_agent
from tidegate import Principal
from tidegate.tool_output import Rule

THREAD = {"configurable": {"thread_id": "t1"}}
OF_ONE_RUN = {
    "tidegate.steering.overlay": 3,
    "tidegate.tool_output.cut": 2,
    "tidegate.knowledge.search": 1,
    "tidegate.history.compaction": 1,
}


def polite(observation):
    return True


class AsOak:
    def __init__(self, agent):
        self.agent = agent

    def __getattr__(self, way):
        return lambda *arguments, **options: getattr(self.agent, way)(
            *arguments, context=Principal(account_id="oak"), **options
        )


@pytest.mark.parametrize("way", WAYS)
def test_events_are_on_the_request_s_span_and_verdicts_name_it(backend, store, way):
    with callback(ListSink(), polite) as handler, backend.request("request") as span:
        WAYS[way](AsOak(whole_agent(store)), QUESTION, config(handler, **THREAD))
    assert Counter(name for name, _ in backend.events("request")) == OF_ONE_RUN
    assert [each.event_name for each in backend.records] == ["tidegate.run", "gen_ai.evaluation.result"]
    ids = span.get_span_context()
    assert {(each.trace_id, each.span_id) for each in backend.records} == {(ids.trace_id, ids.span_id)}
    assert len(backend.spans) == 1


async def test_an_event_from_a_store_s_own_thread_is_on_the_span(backend, store):
    put(store.writer(account_id="oak", thread_id="t1"), placement="after_ingress_tail")
    with backend.request("request"):
        await AsOak(whole_agent(store)).ainvoke(QUESTION, THREAD)
    operations = Counter(each.get("tidegate.steering.operation") for _, each in backend.events("request"))
    assert (operations["pin"], operations["inject"]) == (1, 6)


@pytest.mark.parametrize("mode", ["threads", "tasks"])
async def test_concurrent_requests_are_never_mixed_up(backend, store, mode):
    backend.instrument(accounts=True)
    names, shared = [f"caller-{n}" for n in range(6)], whole_agent(store)
    together = threading.Barrier(len(names))

    def serve(name):
        with backend.request(name):
            together.wait()
            shared.invoke(QUESTION, config(handler, name, **THREAD), context=Principal(account_id=name))

    async def aserve(name):
        with backend.request(name):
            await shared.ainvoke(QUESTION, config(handler, name, **THREAD), context=Principal(account_id=name))

    with callback(ListSink(), polite) as handler, ThreadPoolExecutor(len(names)) as pool:
        if mode == "threads":
            list(pool.map(serve, names))
        else:
            await asyncio.gather(*map(aserve, names))
    for span in backend.spans:
        assert Counter(event.name for event in span.events) == OF_ONE_RUN
        assert {event.attributes["tidegate.account.id"] for event in span.events} == {span.name}
        late = [each for each in backend.records if each.span_id == span.context.span_id]
        assert [each.attributes["tidegate.scenario.id"] for each in late] == [span.name] * 2
    assert len(backend.spans) == len(names)


def test_with_tracing_alone_a_late_verdict_is_on_a_child_of_the_request(backend):
    backend.instrument(logger_provider=None)
    answered = threading.Event()

    def slow(observation):
        return answered.wait()

    with callback(sink := ListSink(), slow) as handler:
        with backend.request("request") as span:
            agent(["Done."]).invoke(QUESTION, config(handler, "greeting"))
        answered.set()
    assert {each.parent.span_id for each in backend.spans if each.parent} == {span.get_span_context().span_id}
    assert backend.events("tidegate.evals.verdict") == [
        (
            "gen_ai.evaluation.result",
            {
                "gen_ai.evaluation.name": "slow",
                "gen_ai.evaluation.score.label": "pass",
                "tidegate.evaluator.revision": sink.sample.assessments[0].revision,
                "tidegate.suite": "suite@1",
                "tidegate.target": "agent@1",
                "tidegate.report.id": sink.reports[0].id,
                "tidegate.scenario.id": "greeting",
                "tidegate.trial": 0,
            },
        )
    ]


@pytest.mark.parametrize("logs", [True, False])
def test_a_run_outside_any_span_does_not_borrow_an_earlier_request_s(backend, logs):
    backend.instrument(**({} if logs else {"logger_provider": None}))
    with callback(ListSink(), polite) as handler:
        with backend.request("request"):
            agent(["Done."]).invoke(QUESTION, config(handler))
        agent(["Done."]).invoke(QUESTION, config(handler))
    assert [bool(each.span_id) for each in backend.records] == ([True, True, False, False] if logs else [])
    assert len(backend.spans) == (1 if logs else 3)


def test_an_event_after_its_span_has_ended_still_names_it(backend):
    """A streamed response can outlive the span of its handler."""
    with backend.request("request") as span:
        pass
    with trace.use_span(span):
        limit_tool(read_log, Rule(max_bytes=500)).invoke({})
    found = [(each.event_name, each.span_id) for each in backend.records]
    assert found == [("tidegate.tool_output.cut", span.get_span_context().span_id)]


def test_a_request_that_is_not_sampled_is_counted_and_leaves_no_span(backend, store):
    backend.instrument(logger_provider=None)
    unsampled = TracerProvider(sampler=ALWAYS_OFF, shutdown_on_exit=False).get_tracer("app")
    with callback(ListSink(), polite) as handler, unsampled.start_as_current_span("request"):
        AsOak(whole_agent(store)).invoke(QUESTION, config(handler, **THREAD))
    assert (backend.total("tidegate.tool_output.cuts"), backend.total("tidegate.verdicts")) == (2, 1)
    assert backend.spans == ()


def fail(*arguments, **options):
    raise RuntimeError("CANARY")


def failing(base, method):
    return type("Failing", (base,), {method: fail})


def tracing_through(processor):
    provider = TracerProvider(shutdown_on_exit=False)
    provider.add_span_processor(processor)
    return {"tracer_provider": provider, "logger_provider": None}


def logging_through(processor):
    provider = LoggerProvider(shutdown_on_exit=False)
    provider.add_log_record_processor(processor)
    return {"logger_provider": provider}


def metering_through(exemplars):
    return {
        "meter_provider": MeterProvider([InMemoryMetricReader()], exemplar_filter=exemplars, shutdown_on_exit=False)
    }


FAULTS = {
    "meter provider": lambda: {"meter_provider": failing(MeterProvider, "get_meter")(shutdown_on_exit=False)},
    "measurement": lambda: metering_through(failing(ExemplarFilter, "should_sample")()),
    "tracer provider": lambda: {
        "tracer_provider": failing(TracerProvider, "get_tracer")(shutdown_on_exit=False),
        "logger_provider": None,
    },
    "span start": lambda: tracing_through(failing(SpanProcessor, "on_start")()),
    "span end": lambda: tracing_through(failing(SpanProcessor, "on_end")()),
    "span exporter": lambda: tracing_through(SimpleSpanProcessor(failing(SpanExporter, "export")())),
    "logger provider": lambda: {"logger_provider": failing(LoggerProvider, "get_logger")(shutdown_on_exit=False)},
    "log processor": lambda: logging_through(failing(SimpleLogRecordProcessor, "on_emit")(None)),
}


@pytest.mark.parametrize("fault", FAULTS)
async def test_a_failure_costs_neither_the_run_nor_the_other_signals(backend, store, invoke, caplog, fault):
    backend.instrument(**(broken := FAULTS[fault]()))
    with callback(sink := ListSink(), polite) as handler:
        for name in ("first", "second"):
            with backend.request(name):
                result = await invoke(AsOak(whole_agent(store)), QUESTION, config(handler, **THREAD))
            assert result["messages"][-1].text == "CANARY answer"
    assert [statuses(sample) for sample in sink.samples] == [{"polite": "pass"}] * 2
    assert Counter(name for name, _ in backend.events("second")) == OF_ONE_RUN
    assert backend.total("tidegate.verdicts") == (0 if "meter_provider" in broken else 2)
    ours = [each.getMessage() for each in caplog.records if each.name == "tidegate.otel"]
    # The SDK catches and logs some failures itself, and which depends on its version.
    assert len(ours) == (0 if any(each.name.startswith("opentelemetry.sdk") for each in caplog.records) else 1)
    assert all("RuntimeError" in message and "CANARY" not in message for message in ours)


async def test_a_span_that_refuses_events_does_not_fail_the_run(backend, store, invoke, caplog):
    refusing = type("Refusing", (trace.NonRecordingSpan,), {"is_recording": lambda self: True, "add_event": fail})
    with trace.use_span(refusing(trace.INVALID_SPAN_CONTEXT)):
        await invoke(AsOak(whole_agent(store)), QUESTION, THREAD)
    assert backend.total("tidegate.tool_output.cuts") == 2
    assert sum(each.name == "tidegate.otel" for each in caplog.records) == 1


@pytest.fixture
def stuck():
    """An exporter's method that does not return until the test ends."""
    called, released = threading.Semaphore(0), threading.Event()

    def export(*arguments, **options):
        called.release()
        released.wait()

    export.called, export.released = called, released
    yield export
    released.set()


async def test_exporters_that_hang_hold_up_neither_runs_nor_reports(backend, store, invoke, stuck):
    reader = PeriodicExportingMetricReader(
        type("Stuck", (ConsoleMetricExporter,), {"export": stuck})(), export_interval_millis=5
    )
    meters = MeterProvider([reader], shutdown_on_exit=False)
    spans = BatchSpanProcessor(type("Stuck", (SpanExporter,), {"export": stuck})(), schedule_delay_millis=5)
    backend.instrument(meter_provider=meters, **tracing_through(spans))
    with callback(sink := ListSink(), polite, batch_size=1) as handler:
        for waits in (2, 0):
            with backend.request("request"):
                await invoke(AsOak(whole_agent(store)), QUESTION, config(handler, **THREAD))
            assert all(stuck.called.acquire(timeout=60) for _ in range(waits))
    assert len(sink.samples) == 2
    stuck.released.set()
    meters.shutdown()
    spans.shutdown()


async def test_an_unbatched_exporter_that_hangs_holds_up_no_run(backend, store, invoke, stuck):
    backend.instrument(**logging_through(type("Stuck", (SimpleLogRecordProcessor,), {"on_emit": stuck})(None)))
    with callback(sink := ListSink(), batch_size=1) as handler:
        for waits in (1, 0):
            with backend.request("request"):
                await invoke(AsOak(whole_agent(store)), QUESTION, config(handler, **THREAD))
            assert all(stuck.called.acquire(timeout=60) for _ in range(waits))
        stuck.released.set()
    assert len(sink.samples) == 2
