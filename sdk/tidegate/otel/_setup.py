"""Turns the export on and off."""

from typing import TYPE_CHECKING

from tidegate._errors import ConfigurationError
from tidegate._telemetry import set_exporter

if TYPE_CHECKING:
    from opentelemetry.logs import LoggerProvider
    from opentelemetry.metrics import MeterProvider
    from opentelemetry.trace import TracerProvider


def instrument(
    *,
    meter_provider: "MeterProvider | None" = None,
    tracer_provider: "TracerProvider | None" = None,
    logger_provider: "LoggerProvider | None" = None,
    accounts: bool = False,
    standard_token_metric: bool = True,
    max_values: int = 100,
) -> None:
    """Record metrics and events for all that tidegate does in this process, from now on.

    A second call replaces the first. A provider that is left out is the global one, which may be set later. If a
    provider, processor or exporter fails, the run goes on, and the `tidegate.otel` logger gets at most one warning for
    metrics and one for events.

    Use batch processors: a simple one waits for its exporter, and so delays the callback's reports. At exit, the
    callback's last runs get up to 15 seconds to be exported before your providers shut down, if those were made before
    its first run.

    Args:
        meter_provider: Takes the metrics.
        tracer_provider: Makes a child span for an event whose own span has ended, if there is no logger provider.
        logger_provider: Takes such events, runs and verdicts among them, as log records that name their span.
        accounts: Add the caller's account id, where it is known, as `tidegate.account.id`. A run and its verdicts take
            it from the run's context.
        standard_token_metric: Report tokens as `gen_ai.client.token.usage`. If your model's client is instrumented
            too, it reports the same tokens under that name: pass False, and ours is `tidegate.model.token.usage`.
        max_values: How many tools, models, providers, reasons, suites, targets, evaluators and accounts the metrics
            name, of each. Later ones count as `_OTHER`.

    Example:
        >>> from tidegate import otel
        >>> otel.instrument(accounts=True)
        >>> otel.uninstrument()
    """
    for option, value in {"accounts": accounts, "standard_token_metric": standard_token_metric}.items():
        if not isinstance(value, bool):
            raise ConfigurationError(f"{option}= takes True or False.")
    if type(max_values) is not int or max_values < 1:
        raise ConfigurationError("max_values must be a whole number, 1 or more.")
    try:
        from tidegate.otel._exporter import OtelExporter
    except ImportError as error:
        raise ConfigurationError(
            "tidegate.otel needs opentelemetry-api 1.39 or later. Install it with: pip install 'tidegate[otel]'"
        ) from error
    set_exporter(
        OtelExporter(
            meter_provider,
            tracer_provider,
            logger_provider,
            accounts=accounts,
            standard_token_metric=standard_token_metric,
            max_values=max_values,
        )
    )


def uninstrument() -> None:
    """Stop recording. The providers are yours, and are neither flushed nor shut down.

    Example:
        >>> from tidegate import otel
        >>> otel.uninstrument()
    """
    set_exporter(None)
