import random
import re
import sys
from datetime import UTC, datetime
from decimal import Decimal
from xml.etree import ElementTree

import genai_prices
import pytest
from genai_prices import Usage, calc_price, data_snapshot
from langchain.agents import create_agent
from langchain_core.caches import InMemoryCache
from langchain_core.messages import AIMessage

from langchain_tidegate.reports import ObservedAgent
from langchain_tidegate.testing import ScriptedChatModel
from tests.reports.helpers import assessment, report
from tidegate.cli import main
from tidegate.cli._report.prices import price
from tidegate.evals import ModelCall, Observation, Runner, Scenario, TokenUsage
from tidegate.reports import FileSink, UsageEvidence

MAY = datetime(2026, 5, 1, tzinfo=UTC)


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("FORCE_COLOR", raising=False)

    def run(command):
        assert main(["report", *command.split()]) in {0, 1}
        return [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]

    return run


def call(model="gpt-4o", sent=1_000_000, received=100_000, **parts):
    return ModelCall(model=model, usage=TokenUsage(input_tokens=sent, output_tokens=received, **parts))


def save(name, *samples):
    """Each sample is a list of model calls, or None for a crash."""
    scenarios = [Scenario(id=f"s{number}", input=calls) for number, calls in enumerate(samples)]

    def target(scenario):
        return Observation(model_calls=tuple(scenario.input))

    FileSink(".").write_report(Runner(suite="s", target="t").run(target, scenarios, report_id=name))


def used(sent=1000, received=10, **parts):
    return UsageEvidence(id="u", input_tokens=sent, output_tokens=received, **parts)


def test_each_model_has_its_tokens_and_its_cost(run):
    save("run", [call(cache_read_tokens=400_000), call("gpt-4o-mini")], [call()])
    assert {
        "Model Calls Input Cached Output Cost",
        "gpt-4o 2 2,000,000 400,000 200,000 $6.50",
        "gpt-4o-mini 1 1,000,000 - 100,000 $0.21",
        "total 3 3,000,000 400,000 300,000 $6.71",
        "Cost $6.71 ($3.36 a sample)",
    } <= set(run("show run.json"))


@pytest.mark.parametrize("command", ["show new.json", "diff old.json new.json"])
@pytest.mark.parametrize("form", ["terminal", "markdown", "junit", "html"])
def test_every_format_has_them(run, command, form):
    save("old", [call()])
    save("new", [call("gpt-4o-mini", 2_000_000, 30_000, cache_read_tokens=400_000)], None)
    text = "\n".join(run(f"{command} --format {form}"))
    for expected in ["gpt-4o-mini", "2,000,000", "400,000", "30,000", "$0.288", "A lower bound"]:
        assert expected in text
    if form == "junit":
        assert "Output: 30,000" in ElementTree.fromstring(text).findtext("*/system-out")


def test_a_diff_compares_the_cost_of_a_sample_but_not_of_a_lower_bound(run):
    save("old", [call()])
    save("new", *[[call(), call()]] * 3)
    save("crashed", [call()], None)
    assert "Cost a sample $7.00 (+100% from $3.50)" in run("diff old.json new.json")
    assert "Cost a sample, at least $1.75 (was $3.50)" in run("diff old.json crashed.json")
    assert "Cost a sample $3.50 (was $1.75 or more)" in run("diff crashed.json old.json")


def test_a_change_too_small_to_show_is_not_a_signed_zero(run):
    save("old", [call()])
    save("new", [call(sent=999_999)])
    assert "Cost a sample $3.50 (was $3.50)" in run("diff old.json new.json")


def test_an_unknown_price_is_not_zero(run):
    save("some", [call(), call("llama3.1:8b")])
    save("none", [call("llama3.1:8b"), call("")])
    assert {
        "llama3.1:8b 1 1,000,000 - 100,000 unknown",
        "total 2 2,000,000 - 200,000 $3.50 or more",
        "Cost, at least $3.50 ($3.50 a sample)",
    } <= set(run("show some.json"))
    lines = run("show none.json")
    assert {"unnamed 1 1,000,000 - 100,000 unknown", "total 2 2,000,000 - 200,000 unknown"} <= set(lines)
    assert "$" not in "".join(lines)


def test_a_tiny_cost_is_not_rounded_to_nothing(run):
    save("run", [call("gpt-4o-mini", 10, 1)])
    assert "gpt-4o-mini 1 10 - 1 $0.0000021" in run("show run.json")


def test_calls_past_the_evidence_have_tokens_but_no_price(run):
    save("run", [call(sent=1000, received=100)] * 260)
    assert {
        "gpt-4o 250 250,000 - 25,000 $0.875",
        "calls not listed - 10,000 - 1,000 unknown",
        "total - 260,000 - 26,000 $0.875 or more",
    } <= set(run("show run.json"))


def test_calls_without_usage_make_a_lower_bound(run):
    silent = ModelCall(model="gpt-4o")
    save("run", [call(), silent], [silent], [], [call(), ModelCall(is_error=True)])
    lines = run("show run.json")
    assert "A lower bound: in 2 samples, a model call reported no usage." in lines
    assert "Cost, at least $7.00 ($1.75 a sample)" in lines


def test_a_crash_whose_transcript_saw_no_calls_is_still_a_lower_bound(run):
    scenarios = [Scenario(id="done", input=[call()]), Scenario(id="crash", input=None)]
    runner = Runner(suite="s", target="t", transcripts="kept")
    FileSink(".").write_report(runner.run(lambda each: Observation(model_calls=tuple(each.input)), scenarios))
    assert "Cost, at least $3.50 ($1.75 a sample)" in run("show . --transcripts kept")


def test_a_reply_from_the_llm_cache_costs_nothing(run):
    usage = {"input_tokens": 1000, "output_tokens": 100, "total_tokens": 1100}
    model = ScriptedChatModel(
        script=lambda _: AIMessage("Hi", usage_metadata=usage), model_name="gpt-4o", cache=InMemoryCache()
    )
    scenarios = [Scenario(id="a", input="Hello")]
    for name in ("first", "second"):
        found = Runner(suite="s", target="t").run(ObservedAgent(create_agent(model)), scenarios, report_id=name)
        FileSink(".").write_report(found)
    assert {
        "gpt-4o 1 1,000 - 100 $0.0035",
        "Cost $0.0035 ($0.00175 a sample)",
        "LangChain's LLM cache answered 1 more call, at no cost.",
        "Replies from the LLM cache 1 0.5 1 of 2",
    } <= set(run("show ."))


@pytest.mark.parametrize("installed", [None, "0.0.73", "0.3.9"])
def test_without_the_extra_there_are_tokens_and_a_hint(run, monkeypatch, installed):
    monkeypatch.delitem(sys.modules, price.__module__)
    if installed:
        monkeypatch.setattr(genai_prices, "__version__", installed)
    else:
        monkeypatch.setitem(sys.modules, "genai_prices", None)
    save("run", [call()])
    lines = run("show run.json")
    assert "gpt-4o 1 1,000,000 - 100,000" in lines
    assert sum("tidegate[prices]" in line for line in lines) == 1


def test_prices_are_those_of_the_day_of_each_batch(run):
    # This model's surcharge for long requests ended on 13 March 2026.
    long = assessment(evidence=[used(1_000_000, 0, model="claude-opus-4-6")])
    for name, day in {"march": datetime(2026, 3, 1, tzinfo=UTC), "may": MAY}.items():
        FileSink(".").write_report(report({"a": long}, id=name, started_at=day, ended_at=day))
    costs = [re.search(r"Cost (\$\S+)", "\n".join(run(f"show {each}")))[1] for each in ("march.json", "may.json", ".")]
    assert costs == ["$10.00", "$5.00", "$15.00"]


def test_prices_that_the_process_fetched_are_not_used(monkeypatch):
    monkeypatch.setattr(data_snapshot, "_custom_snapshot", data_snapshot.DataSnapshot([], from_auto_update=True))
    assert price("gpt-4o", [(MAY, [used()])]).dollars == Decimal("0.0026")


SONNET = "anthropic.claude-sonnet-4-5-20250929-v1:0"
NAMES = {
    "openai/gpt-4o": ["gpt-4o", "GPT-4o-2024-08-06", "openai:gpt-4o", "openai/gpt-4o"],
    "openai/gpt-4.1-mini": ["gpt-4.1-mini-2025-04-14"],
    "openai/ft:gpt-4o-mini": ["ft:gpt-4o-mini-2024-07-18:acme::a1b2"],
    "azure/gpt-4o": ["azure_openai:gpt-4o"],
    "anthropic/claude-sonnet-4-5": [
        "claude-sonnet-4-5-20250929",
        "anthropic:claude-sonnet-4-5",
        "anthropic/claude-sonnet-4.5",
    ],
    "google/gemini-2.5-flash": [
        "gemini-2.5-flash",
        "models/gemini-2.5-flash",
        "google_genai:models/gemini-2.5-flash",
        "google_vertexai:gemini-2.5-flash",
        "projects/p/locations/eu/publishers/google/models/gemini-2.5-flash",
    ],
    f"aws/regional.{SONNET}": [
        SONNET,
        f"us.{SONNET}",
        f"bedrock_converse:eu.{SONNET}",
        f"arn:aws:bedrock:us-east-1:123456789012:inference-profile/us.{SONNET}",
    ],
    f"aws/global.{SONNET}": [f"global.{SONNET}"],
    "aws/amazon.nova-pro-v1:0": ["us.amazon.nova-pro-v1:0"],
    "groq/llama-3.3-70b-versatile": ["groq:llama-3.3-70b-versatile"],
    None: [
        *["", "scripted", "prod-deployment", "llama3.1:8b", "deepseek-r1:8b", "mistral:7b", "command-r:latest"],
        *["ollama:deepseek-r1", "gpt-oss:20b", "openai/gpt-oss-120b", "meta-llama/Llama-3.1-8B-Instruct"],
        *["deepseek-ai/DeepSeek-R1", "deepseek-r1-distill-llama-70b", "models/gemma-3", "/models/mistral-7b.gguf"],
    ],
}


@pytest.mark.parametrize(("name", "expected"), [(name, key) for key, names in NAMES.items() for name in names])
def test_a_configured_name_finds_its_providers_price(name, expected):
    found = price(name, [(MAY, [used()])])
    assert (found and found.listed_as) == expected


@pytest.mark.parametrize(
    "name",
    ["google:gemini-2.5-pro", "anthropic:claude-sonnet-4-5", "perplexity:sonar-deep-research", "perplexity:sonar"],
)
def test_the_total_is_the_sum_of_the_librarys_price_for_each_call(name):
    rng, (provider, model) = random.Random(name), name.split(":")
    calls, expected = [], 0
    for sent in [0, 200_000, 200_001, *(rng.randrange(400_000) for _ in range(60))]:
        read = rng.randint(0, sent)
        written, received = rng.choice([0, sent - read]), rng.randrange(5000)
        thought = rng.randint(0, received)
        calls.append(
            used(sent, received, cache_read_tokens=read, cache_creation_tokens=written, reasoning_tokens=thought)
        )
        usage = Usage(
            input_tokens=sent,
            output_tokens=received,
            cache_read_tokens=read,
            cache_write_tokens=written,
            output_reasoning_tokens=thought,
        )
        expected += calc_price(usage, model, provider_id=provider, genai_request_timestamp=MAY).total_price
    assert abs(price(name, [(MAY, calls)]).dollars - expected) < Decimal("1e-9")


def test_counts_that_contradict_each_other_have_no_price(run):
    save("run", [call(), call(sent=10, cache_read_tokens=5000)])
    assert "gpt-4o 2 1,000,010 5,000 200,000 $3.50 or more" in run("show run.json")
