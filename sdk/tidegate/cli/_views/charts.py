"""The latency and token charts, for one run or for two side by side."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping

from tidegate.cli._views.figures import Run, Series, percentile
from tidegate.cli._views.page import Bar, Chart, identifier
from tidegate.cli._views.wording import plural, quantity
from tidegate.reports import Unit
from tidegate.reports._compare import mean

_MOST_BARS = 12
_MOST_SAMPLES_AS_BARS = 40
_BINS = 28


def charts(runs: Mapping[str, Run]) -> list[Chart]:
    """A chart of each figure that the last run has. Earlier runs join it if they measured the same thing."""
    drawn = []
    for title, field in (("Latency", "latency"), ("Tokens", "tokens")):
        found: dict[str, Series | None] = {name: getattr(run, field) for name, run in runs.items()}
        if last := [*found.values()][-1]:
            drawn.append(_chart(title, last, {name: s for name, s in found.items() if s and s.source == last.source}))
    return drawn


def _chart(title: str, last: Series, series: Mapping[str, Series]) -> Chart:
    legend = [
        f"{name}{': ' if name else ''}median {quantity(percentile(each.values, 0.5), last.unit)},"
        f" p95 {quantity(percentile(each.values, 0.95), last.unit)}"
        for name, each in series.items()
    ]
    source, everyone = identifier(last.source).text, list(series.values())
    scenarios = sorted({scenario for each in everyone for scenario, _ in each.points})
    if len(scenarios) <= _MOST_BARS and len(last.points) <= _MOST_SAMPLES_AS_BARS:
        return Chart(title, f"Mean by scenario: {source}", False, _by_scenario(scenarios, everyone, last.unit), legend)
    bars, peak = _histogram(everyone, last.unit)
    return Chart(title, f"Share of samples: {source}", True, bars, legend, f"{peak:.0%}")


def _by_scenario(scenarios: list[str], series: list[Series], unit: Unit) -> list[Bar]:
    means = []
    for each in series:
        values = defaultdict(list)
        for scenario, value in each.points:
            values[scenario].append(value)
        means.append({scenario: mean(trials) for scenario, trials in values.items()})
    longest = max(abs(value) for each in means for value in each.values()) or 1
    return [
        Bar(
            identifier(scenario).text,
            [max(each.get(scenario, 0), 0) / longest for each in means],
            [quantity(each[scenario], unit) if scenario in each else "-" for each in means],
        )
        for scenario in scenarios
    ]


def _histogram(series: list[Series], unit: Unit) -> tuple[list[Bar], float]:
    """Bins of a round width from zero to the 99th percentile. The last takes the rest, so no outlier flattens all."""
    reach = min(max(*(percentile(each.values, 0.99) for each in series), 1e-6), 1e15)
    magnitude = 10.0 ** math.floor(math.log10(reach / _BINS))
    width = next(magnitude * step for step in (1, 2, 2.5, 5, 10, 20) if magnitude * step * _BINS >= reach)
    width = max(width, 1) if unit is Unit.TOKEN else width
    last = int(reach / width) + 1
    counts = [Counter(int(min(max(value / width + 1e-9, 0), last)) for value in each.values) for each in series]
    shares = [[bins[index] / bins.total() for bins in counts] for index in range(last + 1)]
    peak = math.ceil(max(map(max, shares)) * 20) / 20
    bars = []
    for index in range(last + 1):
        start = quantity(index * width, unit)
        span = f"{start} and over" if index == last else f"{start} to {quantity((index + 1) * width, unit)}"
        captions = [f"{span}: {plural(bins[index], 'sample')}" for bins in counts]
        bars.append(Bar(start, [share / peak for share in shares[index]], captions))
    return bars, peak
