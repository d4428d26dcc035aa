"""What each part reports, through real agents and OpenTelemetry's SDK."""

import asyncio
import random

import pytest
from langchain.agents import create_agent
from langchain_core.caches import InMemoryCache
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command, interrupt

from langchain_tidegate import KnowledgeRetriever, SteeringMiddleware, ToolOutputMiddleware, knowledge_tool
from langchain_tidegate.reports import ObservedAgent
from langchain_tidegate.steering import steer
from langchain_tidegate.testing import ScriptedChatModel
from langchain_tidegate.tool_output import compact_history, limit_tool
from tests.adapters.reports.helpers import QUESTION, ListSink, agent, callback, config, measured, reply
from tests.adapters.reports.test_redaction import GIVEN, Watched, loud, noisy_agent
from tests.knowledge.helpers import OAK, Careless, Failing, chunk, request
from tests.otel.helpers import CHUNKS, LOG, put, read_log, whole_agent
from tidegate import Principal
from tidegate.evals import ModelCall, Observation, Runner, Scenario, TokenUsage, evaluator
from tidegate.knowledge import KnowledgeError, KnowledgeUnauthorizedError
from tidegate.steering import AnchorMissingError
from tidegate.tool_output import Rule

THREAD = {"configurable": {"thread_id": "CANARY-thread"}}
CALLER = Principal(account_id="oak", user_id="CANARY-user")
TOKENS = "gen_ai.client.token.usage"
ACCOUNT = "tidegate.account.id"
SEARCHES = "tidegate.knowledge.searches"


def searched(backend):
    names = ("searches", "chunks.returned", "chunks.withheld")
    return tuple(backend.total(f"tidegate.knowledge.{name}") for name in names)


async def test_an_agent_with_no_callback_is_measured(backend, store, invoke):
    result = await invoke(whole_agent(store), QUESTION, THREAD, context=CALLER)
    logs = [message.text for message in result["messages"] if message.name == "read_log"]
    assert backend.by("tidegate.tool_output.cuts", "gen_ai.tool.name") == {"read_log": 2}
    assert backend.total("tidegate.tool_output.removed") == sum(len(LOG) - len(text.encode()) for text in logs)
    assert backend.total("tidegate.history.compactions") == 1
    assert searched(backend) == (1, 2, 1)
    assert backend.by(SEARCHES, "gen_ai.tool.name") == {"search_knowledge": 1}
    assert backend.total("tidegate.knowledge.search.duration") > 0
    assert backend.by("tidegate.steering.overlays", "tidegate.steering.operation") == {"put": 1, "inject": 3}
    assert backend.spans == ()
    assert backend.records == []


async def test_the_metrics_agree_with_the_report(backend, store, invoke):
    with callback(sink := ListSink()) as handler:
        await invoke(whole_agent(store), QUESTION, config(handler, **THREAD), context=CALLER)
    tokens = backend.by(TOKENS, "gen_ai.token.type")
    found = {
        "results_cut": backend.total("tidegate.tool_output.cuts"),
        "bytes_cut": backend.total("tidegate.tool_output.removed"),
        "history_bytes_saved": backend.total("tidegate.history.saved"),
        "chunks_returned": backend.total("tidegate.knowledge.chunks.returned"),
        "chunks_withheld": backend.total("tidegate.knowledge.chunks.withheld"),
        "overlays_injected": backend.by("tidegate.steering.overlays", "tidegate.steering.operation")["inject"],
        "input_tokens": tokens["input"],
        "output_tokens": tokens["output"],
        "cache_read_tokens": backend.total("tidegate.model.cache_read_tokens"),
    }
    assert found == {name: measured(sink.sample)[name] for name in found}
    assert all(found.values())
    assert backend.total("tidegate.run.duration") == pytest.approx(measured(sink.sample)["duration"], abs=1e-5)


def test_the_plain_functions_and_limit_tool_are_measured(backend, store):
    backend.instrument(accounts=True)
    limit_tool(read_log, Rule(max_bytes=500)).invoke({})
    call = reply("", ("read_log", {}, "1"))
    history = [call, {"role": "tool", "content": LOG, "tool_call_id": "1"}] * 2
    compact_history(history, len(LOG) + 500, account_id="elm")
    steer(["Hi"], store, account_id="ash", thread_id="t")
    assert backend.by("tidegate.tool_output.cuts", "gen_ai.tool.name") == {"read_log": 1}
    assert backend.by("tidegate.history.compactions", ACCOUNT) == {"elm": 1}
    assert backend.by("tidegate.steering.overlays", ACCOUNT) == {None: 1, "ash": 1}


async def test_a_refused_overlay_is_counted_as_refused_and_not_as_injected(backend, store, invoke):
    anchored = {"placement": "after_ingress_tail", "anchor_missing_policy": "fail_closed"}
    put(store.writer(account_id="oak", thread_id="CANARY-thread"), "hold", **anchored)
    steered = agent(lambda messages: "Done.", middleware=[SteeringMiddleware(store)])
    await invoke(steered, {"messages": ["one"]}, THREAD, context=CALLER)
    with pytest.raises(AnchorMissingError):
        await invoke(steered, {"messages": ["another"]}, THREAD, context=CALLER)
    operations = backend.by("tidegate.steering.overlays", "tidegate.steering.operation")
    assert operations == {"put": 2, "pin": 1, "inject": 2, "refuse": 1}
    assert backend.by("tidegate.steering.overlays", "tidegate.steering.reason") == {"policy": 2, "hold": 4}


class ThroughInvoke:
    """A user's provider that searches a retriever as LangChain does."""

    def __init__(self, retriever):
        self.retriever = retriever

    def retrieve(self, request, *, principal):
        found = {document.page_content for document in self.retriever.invoke(request.query)}
        return [each for each in CHUNKS if each.text in found]


NESTINGS = {
    "none": lambda inner: inner,
    "tool": lambda inner: knowledge_tool(inner, principal=OAK),
    "retriever": lambda inner: KnowledgeRetriever(provider=inner, principal=OAK),
    "twice": lambda inner: knowledge_tool(KnowledgeRetriever(provider=inner), principal=OAK),
    "shared": lambda inner: knowledge_tool(inner, principal=OAK, shared_accounts=["manuals"]),
    "invoke": lambda inner: knowledge_tool(ThroughInvoke(inner), principal=OAK),
}


@pytest.mark.parametrize("nesting", NESTINGS)
async def test_a_search_counts_once_however_it_is_nested(backend, invoke, nesting):
    class Own(Careless):
        def retrieve(self, request, *, principal):
            return super().retrieve(request, principal=principal) if request.account_id == "oak" else []

    await invoke(NESTINGS[nesting](KnowledgeRetriever(provider=Own(CHUNKS), principal=OAK)), "rates")
    assert searched(backend) == (1, 2, 1)


async def test_a_retriever_that_is_asked_directly_is_a_search(backend):
    retriever = KnowledgeRetriever(provider=Careless(CHUNKS), principal=OAK)
    retriever.retrieve(request())
    await retriever.aretrieve(request())
    assert searched(backend) == (2, 4, 2)


@pytest.mark.parametrize("seed", range(12))
def test_a_search_that_widens_counts_each_withheld_chunk_once(backend, seed):
    kinds = random.Random(seed).choices(["restricted", "denied"], k=30)
    chunks = [chunk(f"{kind}{n}", sensitivity=kind.replace("denied", "public")) for n, kind in enumerate(kinds)]
    provider = Careless([*chunks, chunk("allowed")])
    outer = KnowledgeRetriever(
        provider=KnowledgeRetriever(provider=provider),
        principal=OAK,
        authorizer=lambda chunks, principal: [each.chunk_id == "allowed" for each in chunks],
    )
    assert len(outer.invoke("rates")) == 1
    assert len(provider.requests) > 2
    assert searched(backend) == (1, 1, 30)


@pytest.mark.parametrize(("error", "kind"), [(OSError("CANARY"), "unavailable"), (TimeoutError("CANARY"), "timeout")])
async def test_a_failed_search_has_its_kind_and_no_chunks(backend, invoke, error, kind):
    retriever = KnowledgeRetriever(provider=Failing(error), principal=OAK)
    await invoke(knowledge_tool(retriever, principal=OAK), "rates")
    with pytest.raises(KnowledgeError):
        await invoke(retriever, "rates")
    assert backend.by(SEARCHES, "error.type") == {kind: 2}
    assert "tidegate.knowledge.chunks.returned" not in backend.metrics
    assert "CANARY" not in backend.everything()


async def test_a_search_with_a_bad_cursor_or_no_caller_is_told_from_an_outage(backend, invoke):
    await invoke(knowledge_tool(Careless(CHUNKS), principal=OAK), {"query": "rates", "cursor": "nonsense"})
    with pytest.raises(KnowledgeUnauthorizedError):
        await invoke(knowledge_tool(Careless(CHUNKS)), "rates")
    assert backend.by(SEARCHES, "error.type") == {"bad_request": 1, "unauthorized": 1}


async def test_a_cancelled_search_is_counted_as_such(backend):
    started = asyncio.Event()

    class Hanging:
        async def aretrieve(self, request, *, principal):
            started.set()
            await asyncio.Event().wait()

    task = asyncio.create_task(KnowledgeRetriever(provider=Hanging(), principal=OAK).aretrieve(request()))
    await started.wait()
    task.cancel()
    await asyncio.wait([task])
    assert backend.by(SEARCHES, "error.type") == {"cancelled": 1}


async def test_a_search_that_pauses_counts_when_it_resumes(backend, invoke):
    search = knowledge_tool(Careless(CHUNKS), authorizer=lambda chunks, _: [interrupt("May I?")] * len(chunks))
    script = [reply("", ("search_knowledge", {"query": "rates"})), "Done."]
    asking = agent(script, [search], checkpointer=InMemorySaver())
    await invoke(asking, QUESTION, THREAD, context=OAK)
    await invoke(asking, Command(resume=True), THREAD, context=OAK)
    assert backend.by(SEARCHES, "error.type") == {None: 1}


async def test_a_crashed_run_counts_with_its_tokens(backend, invoke):
    crashing = agent([reply("", ("echo", {"text": "a"}), tokens=(70, 7)), RuntimeError("CANARY")])
    with callback(ListSink()) as handler, pytest.raises(RuntimeError):
        await invoke(crashing, QUESTION, config(handler))
    assert backend.by("tidegate.runs", "error.type") == {"failed": 1}
    assert backend.by(TOKENS, "gen_ai.token.type") == {"input": 70, "output": 7}


async def test_an_answer_from_the_cache_spends_no_tokens(backend, invoke):
    model = ScriptedChatModel(script=lambda messages: reply("Done.", tokens=(70, 7)), cache=InMemoryCache())
    with callback(ListSink()) as handler:
        for _ in range(3):
            await invoke(model, "Hi", config(handler))
    assert backend.total("tidegate.runs") == 3
    assert backend.total("tidegate.model.cache_hits") == 2
    assert backend.by(TOKENS, "gen_ai.token.type") == {"input": 70, "output": 7}
    assert [each.attributes.get("gen_ai.usage.input_tokens") for each in backend.records] == [70, None, None]


@pytest.mark.parametrize(("theirs", "standard"), [("anthropic", "anthropic"), ("amazon_bedrock", "aws.bedrock")])
async def test_tokens_name_their_provider_as_the_conventions_do(backend, invoke, theirs, standard):
    class Hosted(ScriptedChatModel):
        def _get_ls_params(self, *arguments, **options):
            return {"ls_provider": theirs, "ls_model_type": "chat"}

    answer = reply("Done.", tokens=(70, 7))
    answer.usage_metadata.update(input_token_details={"cache_creation": 20}, output_token_details={"reasoning": 3})
    with callback(ListSink()) as handler:
        await invoke(create_agent(Hosted(script=[answer])), QUESTION, config(handler))
    assert backend.by(TOKENS, "gen_ai.provider.name") == {standard: 77}
    (run,) = backend.records
    details = ("cache_creation.input_tokens", "reasoning.output_tokens", "cache_read.input_tokens")
    assert [run.attributes.get(f"gen_ai.usage.{name}") for name in details] == [20, 3, None]


def test_a_trial_that_leaves_an_answer_unused_is_a_failed_verdict(backend):
    scenarios = [Scenario(id="asks", turns=["Hi", {"resume": "approve"}]), Scenario(id="plain", input="Hi")]
    Runner(suite="s", target="t").run(ObservedAgent(agent(lambda messages: "Done.")), scenarios)
    assert backend.by("tidegate.verdicts", "gen_ai.evaluation.name") == {"tidegate.run": 1}
    assert backend.by("tidegate.verdicts", "gen_ai.evaluation.score.label") == {"fail": 1}


def test_tokens_can_leave_the_standard_name_to_the_model_s_own_instrumentation(backend):
    backend.instrument(standard_token_metric=False)
    with callback(ListSink()) as handler:
        agent([reply("Done.", tokens=(70, 7))]).invoke(QUESTION, config(handler))
    assert backend.total("tidegate.model.token.usage") == 77
    assert [name for name in backend.metrics if not name.startswith("tidegate.")] == []


def test_the_runner_s_verdicts_and_scores(backend, caplog):
    def broken(observation):
        raise ValueError

    def quality(observation):
        return 0.25

    def margin(observation):
        return -2.0

    runner = Runner(suite="s@1", target="t@1", evaluators=[broken, quality, margin], trials=2)
    target = ObservedAgent(agent(lambda messages: reply("Done.", tokens=(5, 1))))
    with backend.request("suite") as span:
        runner.run(target, [Scenario(id="greeting", input="Hi")], report_id="r1")
    assert backend.by("tidegate.runs", "tidegate.target") == {"t@1": 2}
    assert backend.by("tidegate.verdicts", "gen_ai.evaluation.score.label") == {"error": 2, "fail": 4}
    assert backend.by("tidegate.verdict.score", "gen_ai.evaluation.name") == {"quality": 0.5}
    assert {each.span_id for each in backend.records} == {span.get_span_context().span_id}
    verdicts = {each.attributes.get("gen_ai.evaluation.name"): each.attributes for each in backend.records}
    assert verdicts["margin"]["gen_ai.evaluation.score.value"] == -2
    assert verdicts["broken"]["error.type"] == "_OTHER"
    assert (verdicts["quality"]["tidegate.report.id"], verdicts["quality"]["tidegate.scenario.id"]) == (
        "r1",
        "greeting",
    )
    assert not {"r1", "greeting"} & {
        value for points in backend.metrics.values() for point in points for value in point.attributes.values()
    }
    assert [each for each in caplog.records if each.name.startswith("opentelemetry")] == []


@pytest.mark.parametrize("asked", [False, True])
async def test_the_account_is_there_only_when_asked_for(backend, store, invoke, asked):
    backend.instrument(accounts=asked)
    with callback(ListSink(), lambda observation: True) as handler, backend.request("request"):
        await invoke(whole_agent(store), QUESTION, config(handler, **THREAD), context=CALLER)
    expected = "oak" if asked else None
    points = [point.attributes for points in backend.metrics.values() for point in points]
    of_the_run = [each for each in points if each.get("tidegate.steering.operation") != "put"]
    events = [attributes for _, attributes in backend.events("request")] + [each.attributes for each in backend.records]
    assert {each.get(ACCOUNT) for each in [*of_the_run, *events]} == {expected}
    assert ("oak" in backend.everything()) is asked
    assert "canary" not in backend.everything().lower()


def test_the_caller_is_looked_up_only_when_asked_for_and_never_fails_a_run(backend):
    lookups = []

    def principal(runtime):
        lookups.append(runtime)
        raise KeyError

    middleware = ToolOutputMiddleware(max_bytes=500, read_back=False, principal=principal)
    for accounts in (False, True):
        backend.instrument(accounts=accounts)
        agent([reply("", ("read_log", {})), "Done."], [read_log], middleware=[middleware]).invoke(QUESTION)
        assert len(lookups) == accounts
    assert backend.by("tidegate.tool_output.cuts", ACCOUNT) == {None: 2}


@pytest.mark.parametrize("last", [loud(), RuntimeError("CANARY model exception")], ids=["answer", "crash"])
@pytest.mark.parametrize("logs", [True, False])
async def test_no_canary_comes_out(backend, caplog, invoke, last, logs):
    backend.instrument(accounts=True, **({} if logs else {"logger_provider": None}))
    watched = Watched(caplog)
    caplog.set_level("DEBUG")
    with backend.request("request"):
        try:
            await invoke(noisy_agent(last), GIVEN, watched.config)
        except RuntimeError:
            assert isinstance(last, RuntimeError)
    watched.clean_samples()
    assert backend.total("tidegate.runs") == 1
    assert "gen_ai.usage.input_tokens" in backend.everything()
    assert "canary" not in backend.everything().lower()


async def test_a_tool_name_that_the_model_made_up_is_left_out(backend, invoke):
    model = ScriptedChatModel(script=[reply("", ("CANARY" * 200, {})), "Done."])
    with backend.request("request"):
        await invoke(create_agent(model, [read_log], middleware=[ToolOutputMiddleware(max_bytes=300)]), QUESTION)
    assert backend.by("tidegate.tool_output.cuts", "gen_ai.tool.name") == {None: 1}
    assert "CANARY" not in backend.everything()


def test_names_that_users_vary_are_capped_on_metrics_and_whole_on_events(backend, store, caplog):
    backend.instrument(accounts=True, max_values=3)
    with backend.request("request"):
        for n in [*range(8), 0]:
            limit_tool(tool(f"log_{n}")(read_log.func), Rule(max_bytes=500)).invoke({})
    for n in range(8):
        put(store.account_writer(account_id=f"account-{n}"), f"reason.{n}")
        with callback(ListSink(), lambda observation: True) as handler:
            agent(["Done."]).invoke(QUESTION, config(handler, f"scenario-{n}"))
    cuts = backend.by("tidegate.tool_output.cuts", "gen_ai.tool.name")
    assert cuts == {"log_0": 2, "log_1": 1, "log_2": 1, "_OTHER": 5}
    assert len({attributes["gen_ai.tool.name"] for _, attributes in backend.events("request")}) == 8
    assert backend.by("tidegate.steering.overlays", ACCOUNT)["_OTHER"] == 5
    assert backend.by("tidegate.steering.overlays", "tidegate.steering.reason")["_OTHER"] == 5
    assert len(backend.metrics["tidegate.runs"]) == len(backend.metrics["tidegate.verdicts"]) == 1
    assert sum("Raise max_values=" in message for message in caplog.messages) == 3


def test_models_suites_targets_and_evaluators_are_capped_too(backend):
    backend.instrument(max_values=2)
    for n in range(5):
        calls = [ModelCall(model=f"model-{n}", usage=TokenUsage(input_tokens=1, output_tokens=1))]
        runner = Runner(suite=f"s{n}", target=f"t{n}", evaluators=[evaluator(lambda observation: True, name=f"e{n}")])
        runner.run(lambda scenario, calls=calls: Observation(model_calls=calls), [Scenario(id="a", input="Hi")])
    assert backend.by(TOKENS, "gen_ai.request.model") == {"model-0": 2, "model-1": 2, "_OTHER": 6}
    for attribute in ("tidegate.suite", "tidegate.target", "gen_ai.evaluation.name"):
        assert backend.by("tidegate.verdicts", attribute)["_OTHER"] == 3


def test_a_name_is_short_valid_text(backend):
    calls = [ModelCall(model="\ud800" + "é" * 5_000, cached=True)]
    Runner(suite="s", target="t").run(lambda scenario: Observation(model_calls=calls), [Scenario(id="a", input="Hi")])
    assert backend.by("tidegate.model.cache_hits", "gen_ai.request.model") == {"?" + "é" * 255: 1}


def test_the_runner_s_trials_have_their_callers_accounts(backend):
    backend.instrument(accounts=True)
    target = ObservedAgent(agent(lambda messages: "Done."), context=OAK)
    Runner(suite="s", target="t", evaluators=[lambda observation: True]).run(target, [Scenario(id="a", input="Hi")])
    assert backend.by("tidegate.runs", ACCOUNT) == backend.by("tidegate.verdicts", ACCOUNT) == {"oak": 1}
