"""OpenTelemetry's real SDK, collecting in memory."""

from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from tidegate import otel

try:
    from opentelemetry.sdk.logs import LoggerProvider
    from opentelemetry.sdk.logs.export import InMemoryLogRecordExporter, SimpleLogRecordProcessor
except ImportError:  # Before 1.46.
    from opentelemetry.sdk._logs import LoggerProvider
    from opentelemetry.sdk._logs.export import InMemoryLogRecordExporter, SimpleLogRecordProcessor


class Backend:
    def __init__(self):
        self._reader, self._spans = InMemoryMetricReader(), InMemorySpanExporter()
        self._logs = InMemoryLogRecordExporter()
        self.meter_provider = MeterProvider(metric_readers=[self._reader], shutdown_on_exit=False)
        self.tracer_provider = TracerProvider(shutdown_on_exit=False)
        self.tracer_provider.add_span_processor(SimpleSpanProcessor(self._spans))
        self.logger_provider = LoggerProvider(shutdown_on_exit=False)
        self.logger_provider.add_log_record_processor(SimpleLogRecordProcessor(self._logs))
        self.request = self.tracer_provider.get_tracer("app").start_as_current_span

    def instrument(self, **options):
        providers = {name: getattr(self, name) for name in ("meter_provider", "tracer_provider", "logger_provider")}
        otel.instrument(**providers | options)

    @property
    def metrics(self):
        data = self._reader.get_metrics_data()
        scopes = [scope for each in (data.resource_metrics if data else ()) for scope in each.scope_metrics]
        return {metric.name: list(metric.data.data_points) for scope in scopes for metric in scope.metrics}

    def total(self, name):
        return sum(self.by(name, None).values())

    def by(self, name, attribute):
        """A counter's value or a histogram's sum, for each value of an attribute."""
        totals = {}
        for point in self.metrics.get(name, ()):
            key = point.attributes.get(attribute)
            totals[key] = totals.get(key, 0) + (point.sum if hasattr(point, "sum") else point.value)
        return totals

    @property
    def spans(self):
        return self._spans.get_finished_spans()

    def events(self, span_name):
        (span,) = (each for each in self.spans if each.name == span_name)
        return [(event.name, dict(event.attributes)) for event in span.events]

    @property
    def records(self):
        return [each.log_record for each in self._logs.get_finished_logs()]

    def everything(self):
        records = [(each.event_name, each.body, dict(each.attributes)) for each in self.records]
        return repr([self.metrics, records, [span.to_json() for span in self.spans]])
