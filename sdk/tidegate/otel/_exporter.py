"""Hands tidegate's events to OpenTelemetry's API, and keeps its failures away from the run."""

import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache, cached_property
from importlib.metadata import PackageNotFoundError, version
from typing import TYPE_CHECKING, Any

from opentelemetry import metrics, trace
from opentelemetry.context import Context

from tidegate._errors import ConfigurationError
from tidegate._telemetry import Event, SpanRef, warn
from tidegate.otel._signals import (
    ACCOUNT,
    OWN_TOKEN_USAGE,
    TOKEN_USAGE,
    UNBOUNDED,
    Attributes,
    Metric,
    Signals,
    signals_of,
)

if TYPE_CHECKING:
    from opentelemetry import logs
else:
    try:
        from opentelemetry import logs
    except ImportError:  # Its name before 1.46.
        from opentelemetry import _logs as logs

_SCOPE = "tidegate"
_OVERFLOW = "_OTHER"
_MAX_TEXT_BYTES = 512


class OtelExporter:
    """Providers are first used when there is something to record, so that one that fails cannot stop a program."""

    def __init__(
        self,
        meter_provider: metrics.MeterProvider | None,
        tracer_provider: trace.TracerProvider | None,
        logger_provider: logs.LoggerProvider | None,
        *,
        accounts: bool,
        standard_token_metric: bool,
        max_values: int,
    ) -> None:
        for option, given, kind in [
            ("meter_provider", meter_provider, metrics.MeterProvider),
            ("tracer_provider", tracer_provider, trace.TracerProvider),
            ("logger_provider", logger_provider, logs.LoggerProvider),
        ]:
            if given is not None and not isinstance(given, kind):
                raise ConfigurationError(
                    f"{option}= takes OpenTelemetry's {kind.__name__}, not a {type(given).__name__}."
                )
        self.wants_accounts = accounts
        self._meter_provider = meter_provider
        self._tracer_provider = tracer_provider
        self._logger_provider = logger_provider
        self._token_usage = TOKEN_USAGE if standard_token_metric else OWN_TOKEN_USAGE
        self._max_values = max_values
        self._seen: dict[str, set[str]] = {key: set() for key in UNBOUNDED}
        self._instruments: dict[str, Callable[..., None]] = {}
        self._warned: dict[str, object] = {}
        self._version = _version()

    def current_span(self) -> SpanRef | None:
        with suppress(Exception):
            if (span := trace.get_current_span().get_span_context()).is_valid:
                return SpanRef(span.trace_id, span.span_id, int(span.trace_flags))
        return None

    def export(self, event: Event) -> None:
        self._attempt("event", self._export, event)

    def _export(self, event: Event) -> None:
        if (signals := signals_of(event)) is None:
            return
        shared = _plain({**signals.shared, ACCOUNT: event.account if self.wants_accounts else None})
        # A run is assessed on a thread that serves many, where the current span may be another request's.
        span = _span_of(event.span) if event.part == "evals" else trace.get_current_span()
        context = trace.set_span_in_context(span, Context())
        self._attempt("metric", self._measure, signals, shared, context)
        if span.is_recording():
            span.add_event(signals.event_name, shared | _plain(signals.event_only))
        elif event.part == "evals" or span.get_span_context().trace_flags.sampled:
            self._send_apart(event, signals.event_name, shared | _plain(signals.event_only), context)

    def _measure(self, signals: Signals, shared: Attributes, context: Context) -> None:
        shared = self._bounded(shared)
        for metric, value, own in signals.measurements:
            # A histogram refuses a negative score, and the SDK would log each one.
            if value is not None and value >= 0:
                record = self._instruments.get(metric.name) or self._create(metric)
                record(value, shared | self._bounded(_plain(own)), context)

    def _send_apart(self, event: Event, name: str, attributes: Attributes, context: Context) -> None:
        """For a span that takes no more events: a log record that names it, or else a child span with the event."""
        provider = self._logger_provider or logs.get_logger_provider()
        if not _is_placeholder(provider):
            self._logger.emit(
                timestamp=time.time_ns(),
                context=context,
                severity_number=logs.SeverityNumber.INFO,
                attributes=attributes,
                event_name=name,
            )
        elif trace.get_current_span(context).get_span_context().trace_flags.sampled:
            child = self._tracer.start_span(f"tidegate.{event.part}.{event.name}", context)
            child.add_event(name, attributes)
            child.end()

    def _bounded(self, attributes: Attributes) -> dict[str, Any]:
        return {key: self._admitted(key, value) for key, value in attributes.items()}

    def _admitted(self, key: str, value: Any) -> Any:
        """There is no lock for a fork to copy while it is held. Threads that race can each admit one value too many."""
        seen = self._seen.get(key)
        if seen is None or value in seen:
            return value
        if len(seen) < self._max_values:
            seen.add(value)
            return value
        if self._is_first(key):
            message = "Metrics name %d values of %s, and count any other as %s. Raise max_values= to name more."
            warn("otel", message, self._max_values, key, _OVERFLOW)
        return _OVERFLOW

    def _create(self, metric: Metric) -> Callable[..., None]:
        name, unit, description, buckets = self._token_usage if metric is TOKEN_USAGE else metric
        record: Callable[..., None] = (
            self._meter.create_histogram(name, unit, description, explicit_bucket_boundaries_advisory=buckets).record
            if buckets
            else self._meter.create_counter(name, unit, description).add
        )
        return self._instruments.setdefault(metric.name, record)

    @cached_property
    def _meter(self) -> metrics.Meter:
        return (self._meter_provider or metrics.get_meter_provider()).get_meter(_SCOPE, self._version)

    @cached_property
    def _tracer(self) -> trace.Tracer:
        return (self._tracer_provider or trace.get_tracer_provider()).get_tracer(_SCOPE, self._version)

    @cached_property
    def _logger(self) -> logs.Logger:
        return (self._logger_provider or logs.get_logger_provider()).get_logger(_SCOPE, self._version)

    def _attempt(self, signal: str, function: Callable[..., None], *arguments: object) -> None:
        try:
            function(*arguments)
        except Exception as error:
            if self._is_first(signal):
                message = "OpenTelemetry raised %s, so some %ss are lost. Runs go on, and this is logged only once."
                warn("otel", message, type(error).__name__, signal)

    def _is_first(self, problem: str) -> bool:
        # `setdefault` is atomic, so of several threads only one warns.
        return self._warned.setdefault(problem, mark := object()) is mark


def _span_of(ref: SpanRef | None) -> trace.Span:
    if ref is None:
        return trace.INVALID_SPAN
    flags = trace.TraceFlags(ref.flags)
    return trace.NonRecordingSpan(trace.SpanContext(ref.trace_id, ref.span_id, is_remote=False, trace_flags=flags))


def _is_placeholder(provider: logs.LoggerProvider) -> bool:
    """Whether it is one of the API's own, which drop every record. The API does not export its proxy's class."""
    return type(provider).__module__.startswith(("opentelemetry.logs", "opentelemetry._logs"))


def _plain(attributes: Attributes) -> dict[str, Any]:
    """Without what is unknown, and with short, valid text: one lone surrogate would cost OTLP a whole batch."""
    return {
        key: value.encode(errors="replace")[:_MAX_TEXT_BYTES].decode(errors="ignore")
        if isinstance(value, str)
        else value
        for key, value in attributes.items()
        if value is not None
    }


@cache
def _version() -> str | None:
    try:
        return version("tidegate")
    except PackageNotFoundError:
        return None
