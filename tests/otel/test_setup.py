"""Turning the export on and off, and what a program without it imports."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
from opentelemetry.semconv._incubating.attributes import gen_ai_attributes
from opentelemetry.semconv._incubating.metrics import gen_ai_metrics

from langchain_tidegate.tool_output import limit_tool
from tests.otel.backend import Backend
from tests.otel.helpers import read_log
from tidegate import ConfigurationError, otel
from tidegate.otel import _signals
from tidegate.tool_output import Rule

ROOT = Path(__file__).parents[2]
CUTS = "tidegate.tool_output.cuts"


def cut():
    limit_tool(read_log, Rule(max_bytes=500)).invoke({})


def output_of(script):
    command = [sys.executable, "-W", "error::DeprecationWarning:tidegate.otel._exporter", "-c", script]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True).stdout.strip()


def test_a_second_call_replaces_the_first_and_it_can_be_turned_off(backend):
    backend.instrument()
    cut()
    (second := Backend()).instrument()
    cut()
    otel.uninstrument()
    otel.uninstrument()
    cut()
    assert (backend.total(CUTS), second.total(CUTS)) == (1, 1)


@pytest.mark.parametrize(
    ("option", "value"),
    [
        ("meter_provider", "otlp"),
        ("tracer_provider", False),
        ("logger_provider", 0),
        ("accounts", "no"),
        ("standard_token_metric", None),
        ("max_values", 0),
        ("max_values", True),
    ],
)
def test_a_bad_option_is_named_and_changes_nothing(backend, option, value):
    with pytest.raises(ConfigurationError, match=option):
        otel.instrument(**{option: value})
    cut()
    assert backend.total(CUTS) == 1


def test_global_providers_may_be_set_afterwards():
    script = """
from tidegate import otel
from tidegate.evals import Runner, Scenario
otel.instrument()
def run():
    Runner(suite="s", target="t", evaluators=[lambda seen: True]).run(lambda _: "Hi", [Scenario(id="a", input="Hi")])
run()
from opentelemetry import metrics, trace
from tidegate.otel._exporter import logs
from tests.otel.backend import Backend
backend = Backend()
metrics.set_meter_provider(backend.meter_provider)
trace.set_tracer_provider(backend.tracer_provider)
with backend.request("traced"):
    run()
logs.set_logger_provider(backend.logger_provider)
with backend.request("logged"):
    run()
print(backend.total("tidegate.verdicts"), len(backend.spans), len(backend.records))
"""
    assert output_of(script) == "2 4 2"


@pytest.mark.parametrize("ending", ["", "atexit.register(handler.close)"], ids=["unflushed", "closed at exit"])
def test_a_program_s_last_run_is_exported_before_its_providers_shut_down(ending):
    script = f"""
import atexit
from tests.adapters.reports.helpers import ListSink, callback, config, echo
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import ConsoleMetricExporter, PeriodicExportingMetricReader
from tidegate import otel
handler = callback(ListSink())
{ending}
otel.instrument(meter_provider=MeterProvider([PeriodicExportingMetricReader(ConsoleMetricExporter())]))
echo.invoke("a", config(handler))
"""
    assert output_of(script).count('"tidegate.runs"') == 1


def test_opentelemetry_is_imported_only_by_instrument_which_names_the_extra():
    script = """
import sys
import tidegate.evals, tidegate.knowledge, tidegate.steering, tidegate.tool_output
from tidegate import ConfigurationError, otel
otel.uninstrument()
print("opentelemetry" in sys.modules)
sys.modules["opentelemetry"] = None
try:
    otel.instrument()
except ConfigurationError as error:
    print(error)
"""
    imported, error = output_of(script).splitlines()
    assert imported == "False"
    assert "pip install 'tidegate[otel]'" in error


def test_every_gen_ai_name_is_one_of_the_conventions():
    if not hasattr(gen_ai_attributes, "GEN_AI_USAGE_REASONING_OUTPUT_TOKENS"):
        pytest.skip("These conventions are older than the names.")
    known = {value for module in (gen_ai_attributes, gen_ai_metrics) for value in map(str, vars(module).values())}
    ours = set(re.findall(r'"(gen_ai\.[\w.]+)"', Path(_signals.__file__).read_text(encoding="utf-8")))
    assert ours - known == {"gen_ai.evaluation.result"}  # The package lists no events.
    assert set(_signals._PROVIDER_NAMES.values()) <= {each.value for each in gen_ai_attributes.GenAiProviderNameValues}


def test_the_manual_lists_every_metric():
    page = (ROOT / "docs/reference/tidegate.otel.md").read_text(encoding="utf-8")
    metrics = {each.name for each in vars(_signals).values() if isinstance(each, _signals.Metric)}
    assert metrics - set(re.findall(r"`([\w.]+)`", page)) == set()
