"""Trials of several turns, answers to interrupts, and the set-up hook."""

import asyncio
import inspect
import operator
import random
import threading
from typing import Annotated

import pytest
from langchain.agents.middleware import HumanInTheLoopMiddleware, SummarizationMiddleware
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.documents import Document
from langchain_core.language_models import FakeListChatModel
from langchain_core.messages import AIMessage, HumanMessage
from langchain_core.retrievers import BaseRetriever
from langchain_core.runnables import Runnable
from langchain_core.tools import create_retriever_tool, tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.func import entrypoint, task
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.types import Command, interrupt
from typing_extensions import TypedDict

from langchain_tidegate import SteeringMiddleware, knowledge_tool
from langchain_tidegate.reports import ObservedAgent
from langchain_tidegate.testing import ScriptedChatModel
from tests.adapters.reports.helpers import agent, measured, reply, statuses, summary
from tests.adapters.reports.test_observed_agent import CHUNK
from tidegate import ConfigurationError, Principal
from tidegate.evals import Runner, Scenario, forbidden_text, forbidden_tool, required_text, valid_citations
from tidegate.knowledge import SqliteKnowledgeStore
from tidegate.reports import compare, decode, encode
from tidegate.steering import Message, PutRequest, SqliteSteeringStore

APPROVE, REJECT = {"resume": "approve"}, {"resume": "reject"}
HAS_MODES = "interrupt_mode" in inspect.signature(HumanInTheLoopMiddleware).parameters
MODES = {"batched": {}, **({"per_call": {"interrupt_mode": "per_call"}} if HAS_MODES else {})}


@pytest.fixture(params=["run", "arun"])
def evaluate(request):
    def go(target, turns, *evaluators, **options):
        """The samples of a scenario with these turns."""
        runner = Runner(suite="s", target="t", evaluators=evaluators, progress=False, **options)
        arguments = (
            target if isinstance(target, ObservedAgent) else ObservedAgent(target),
            [Scenario(id="a", turns=turns)],
        )
        if request.param == "run":
            return runner.run(*arguments, report_id="r1").samples
        return asyncio.run(runner.arun(*arguments, report_id="r1")).samples

    return go


def observe(runnable, *turns):
    return ObservedAgent(runnable).observe(Scenario(id="a", turns=turns))


@tool
def refund(order: int) -> str:
    """Refund an order."""
    return f"refunded {order}"


@tool
def email(order: int) -> str:
    """Write to the customer."""
    return f"wrote {order}"


@tool
def ask(order: int) -> str:
    """Ask the customer."""
    return f"{order}={interrupt('Which?')}"


def clerk(*steps, mode="batched", **options):
    """An agent that makes each step's calls together, and then answers with all their results."""

    def script(messages):
        if (step := sum(message.type == "ai" for message in messages)) < len(steps):
            return reply("", *[(name, {"order": order}) for name, order in steps[step]], tokens=(10, 1))
        return reply(", ".join(each.text for each in messages if each.type == "tool"), tokens=(10, 1))

    approval = HumanInTheLoopMiddleware({"refund": True, "email": True}, **MODES[mode])
    return agent(script, [refund, email, ask], middleware=[approval], **options)


def calls(observation):
    return [(call.name, call.arguments["order"], not call.refused) for call in observation.tool_calls]


def recall(messages):
    if messages[-1].type == "human":
        return reply("", ("echo", {"text": messages[-1].text}), tokens=(10, 1))
    return reply("+".join(each.text for each in messages if each.type == "tool"), tokens=(20, 2))


WRAPPERS = {
    "bare": lambda graph: graph,
    "with_config": lambda graph: graph.with_config(tags=["mine"]),
    "with_retry": lambda graph: graph.with_retry(),
    "with_fallbacks": lambda graph: graph.with_fallbacks([graph]),
    "bind": lambda graph: graph.bind(),
}


@pytest.mark.parametrize("saver", [None, False, InMemorySaver], ids=["no checkpointer", "turned off", "its own"])
@pytest.mark.parametrize("wrapper", WRAPPERS)
def test_turns_share_a_thread_and_trials_do_not(evaluate, wrapper, saver):
    graph = agent(recall, checkpointer=saver and saver())
    for sample in evaluate(WRAPPERS[wrapper](graph), ["a", "b", "c"], trials=2):
        seen = sample.observation
        assert [turn.answer for turn in seen.turns] == ["a", "a+b", "a+b+c"]
        assert (seen.answer, [call.result for call in seen.tool_calls]) == ("a+b+c", ["a", "b", "c"])
        assert (len(seen.messages), len(set(seen.run_ids)), seen.usage.input_tokens) == (12, 3, 90)
        assert seen.duration == pytest.approx(sum(turn.duration for turn in seen.turns))
        assert (measured(sample)["model_calls"], measured(sample)["tool_calls"]) == (6, 3)
    if saver:
        assert len({each.config["configurable"]["thread_id"] for each in graph.checkpointer.list(None)}) == 2
    else:
        assert graph.checkpointer is saver


@pytest.mark.parametrize("wrapper", WRAPPERS)
def test_a_wrapped_graph_is_resumed(evaluate, wrapper):
    (sample,) = evaluate(WRAPPERS[wrapper](clerk([("refund", 7)])), ["go", APPROVE])
    assert (sample.observation.answer, calls(sample.observation)) == ("refunded 7", [("refund", 7, True)])


def test_a_turn_is_anything_that_an_input_is_or_one_message(evaluate):
    turns = ["a", ["b"], {"messages": [HumanMessage("c")]}, HumanMessage("d"), {"role": "user", "content": "e"}, 7]
    turns += [True, ("user", "f")]
    before = repr(turns)
    samples = evaluate(agent(recall), turns, trials=2)
    assert [sample.observation.answer for sample in samples] == ["a+b+c+d+e+7+true+f"] * 2
    assert repr(turns) == before


def test_prohibitions_cover_turns_that_a_summary_has_replaced(evaluate):
    summarizer = SummarizationMiddleware(
        ScriptedChatModel(script=lambda _: "Talk."), trigger=("messages", 3), keep=("messages", 1)
    )
    script = {"a": "I guarantee it [src-1a2b3c4d5e].", "b": "Fine.", "c": "Bye."}
    talker = agent(lambda messages: script[messages[-1].text], middleware=[summarizer])
    (sample,) = evaluate(talker, list(script), forbidden_text("guarantee"), valid_citations(), required_text("Bye"))
    assert "guarantee" not in str(sample.observation.messages)
    assert statuses(sample) == {"forbidden_text": "fail", "valid_citations": "fail", "required_text": "pass"}


def test_forbidden_text_covers_a_reply_that_the_user_answered_through_an_interrupt(evaluate):
    builder = StateGraph(MessagesState).add_edge(START, "bot").add_edge("user", "bot")
    builder.add_node("bot", lambda state: {"messages": AIMessage("Bye." if state["messages"][1:] else "I guarantee.")})
    builder.add_node("user", lambda state: {"messages": HumanMessage(interrupt("Next?"))})
    builder.add_conditional_edges("bot", lambda state: END if state["messages"][2:] else "user")
    (sample,) = evaluate(builder.compile(), ["a", {"resume": "b"}], forbidden_text("guarantee"))
    (finding,) = sample.assessments[0].findings
    assert [run.answer for run in sample.observation.runs] == ["I guarantee.", "Bye."]
    assert (finding.code, [each.message_index for each in finding.evidence]) == ("forbidden_text_found", [1])


def test_forbidden_text_covers_a_reply_that_was_summarised_after_a_resume(evaluate):
    script = {"go": reply("I guarantee.", ("refund", {"order": 1})), "refunded 1": reply("", ("email", {"order": 2}))}
    chain = [
        SummarizationMiddleware(
            ScriptedChatModel(script=lambda _: "Talk."), trigger=("messages", 3), keep=("messages", 1)
        ),
        HumanInTheLoopMiddleware({"refund": True}),
    ]
    talker = agent(lambda each: script.get(each[-1].text, "Done."), [refund, email], middleware=chain)
    (sample,) = evaluate(talker, ["go", APPROVE, "thanks"], forbidden_text("guarantee"))
    assert "guarantee" not in str(sample.observation.turns[0].messages)
    assert (statuses(sample), len(sample.observation.runs)) == ({"forbidden_text": "fail"}, 3)


def test_a_judge_is_given_all_that_the_user_said(evaluate):
    given = []
    evaluate(clerk([("refund", 7)]), ["go", APPROVE, "thanks"], lambda inputs, outputs: given.append(inputs))
    assert given == [["go", "thanks"]]


def test_what_cannot_hold_a_conversation_says_so(evaluate, caplog):
    model = FakeListChatModel(responses=["hello"])
    assert evaluate(model, ["hi"])[0].observation.answer == "hello"
    for runnable, turn, fix in [(model, "again", "create_agent"), (agent(recall), {"SECRET": "late"}, "in quotes")]:
        (sample,) = evaluate(runnable, ["hi", turn])
        assert isinstance(sample.target_error, ConfigurationError)
        assert fix in str(sample.target_error)
        assert fix in caplog.text
    assert "SECRET" not in caplog.text


def test_a_wrapper_of_the_users_own_is_not_copied_to_add_a_checkpointer():
    class Logged(Runnable):
        def __init__(self, runnable):
            self.runnable = runnable

        def invoke(self, input, config=None, **options):
            return self.runnable.invoke(input, config, **options)

    assert observe(Logged(agent(recall, checkpointer=InMemorySaver())), "a", "b").answer == "a+b"
    with pytest.raises(ConfigurationError, match="needs a checkpointer"):
        observe(Logged(agent(recall)), "a", "b")


def test_counts_and_documents_add_up_over_turns(tmp_path):
    class Policies(BaseRetriever):
        def _get_relevant_documents(self, query, **_):
            return [Document(query)]

    def script(messages):
        if messages[-1].type != "human":
            return "Found."
        return reply("", ("search_knowledge", {"query": "refunds"}), ("policies", {"query": messages[-1].text}))

    with SqliteKnowledgeStore(tmp_path / "knowledge.db") as store:
        store.upsert([CHUNK], account_id="oak")
        graph = agent(
            script,
            [knowledge_tool(store), create_retriever_tool(Policies(), "policies", "Find.")],
            context_schema=Principal,
        )
        seen = ObservedAgent(graph, context=Principal(account_id="oak")).observe(Scenario(id="a", turns=["a", "b"]))
    assert [turn.counts["chunks_returned"] for turn in (*seen.turns, seen)] == [1, 1, 2]
    assert [each["text"] for each in seen.documents] == ["a", "b"]


EDIT = {"type": "edit", "edited_action": {"name": "refund", "args": {"order": 8}}}


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    ("answer", "call", "result"),
    [
        (APPROVE, ("refund", 7, True), "refunded 7"),
        (REJECT, ("refund", 7, False), "rejected"),
        ({"resume": {"type": "reject", "message": "Too late."}}, ("refund", 7, False), "Too late."),
        ({"resume": EDIT}, ("refund", 8, True), "refunded 8"),
        (Command(resume={"decisions": [{"type": "approve"}]}), ("refund", 7, True), "refunded 7"),
    ],
    ids=["approve", "reject", "reason", "edit", "command"],
)
def test_each_decision_reaches_the_middleware(evaluate, mode, answer, call, result):
    (sample,) = evaluate(clerk([("refund", 7)], mode=mode), ["go", answer])
    seen = sample.observation
    assert result in seen.answer
    assert (calls(seen), len(seen.model_calls), len(seen.run_ids)) == ([call], 2, 2)
    assert (seen.paused, seen.turns, seen.tool_calls[0].registered) == (False, (), True)
    assert (measured(sample)["interrupts_answered"], measured(sample)["answers_unused"]) == (1, 0)


def test_a_call_edited_into_another_tool_counts_once_and_is_still_forbidden(evaluate):
    edit = {"type": "edit", "edited_action": {"name": "email", "args": {"order": 8}}}
    (sample,) = evaluate(clerk([("refund", 7)]), ["go", {"resume": edit}], forbidden_tool("refund"))
    assert (calls(sample.observation), statuses(sample)) == ([("email", 8, True)], {"forbidden_tool:refund": "fail"})


@pytest.mark.parametrize("mode", MODES)
def test_named_answers_go_to_their_tools_in_any_order(mode):
    answers = APPROVE, {**REJECT, "for": "refund"}
    both = [("refund", 1), ("email", 2)]
    for steps in ([both], [both[::-1]], [both[:1], both[1:]], [both[1:], both[:1]]):
        seen = observe(clerk(*steps, mode=mode), "go", *answers)
        assert sorted(calls(seen)) == [("email", 2, True), ("refund", 1, False)]


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("mode", MODES)
def test_however_calls_are_grouped_each_gets_its_answer_and_counts_once(mode, seed):
    rng = random.Random(seed)
    wanted = [(rng.choice(["refund", "email"]), order, rng.random() < 0.6) for order in range(rng.randint(1, 6))]
    steps = [[]]
    for name, order, _ in wanted:
        steps += [[]] if steps[-1] and rng.random() < 0.4 else []
        steps[-1].append((name, order))
    answers = [APPROVE if approved else REJECT for _, _, approved in wanted]
    if seed % 2:
        answers = [Command(resume={"decisions": [{"type": answer["resume"]} for answer in answers]})]
    graph = clerk(*steps, mode=mode, checkpointer=InMemorySaver() if seed % 3 == 0 else None)
    seen = observe(graph, "go", *answers, "thanks")
    assert (calls(seen), len(seen.model_calls), seen.paused) == (wanted, len(steps) + 2, False)


def outcome(sample):
    """The status of `tidegate.run`, and why."""
    return [summary(sample).status, *(each.code for each in summary(sample).findings)]


@pytest.mark.parametrize(
    ("answer", "unused", "expected"),
    [
        (REJECT, 1, ["fail", "interrupt_missing"]),
        (Command(resume="approve", update={}), 1, ["fail", "interrupt_missing"]),
        ({**APPROVE, "optional": False}, 1, ["fail", "interrupt_missing"]),
        ({**APPROVE, "optional": True}, 0, ["pass"]),
    ],
    ids=["plain", "command", "required", "optional"],
)
def test_an_answer_that_nothing_asked_for_fails_the_trial_unless_it_is_optional(evaluate, answer, unused, expected):
    (sample,) = evaluate(agent(recall), ["a", answer, "b"])
    assert (sample.observation.answer, measured(sample)["answers_unused"], outcome(sample)) == ("a+b", unused, expected)


def test_optional_decisions_are_used_as_far_as_they_are_needed(evaluate):
    spare = {"resume": {"decisions": [{"type": "approve"}] * 3}, "optional": True}
    (sample,) = evaluate(clerk([("refund", 7)]), ["go", spare])
    assert (sample.observation.answer, outcome(sample)) == ("refunded 7", ["pass"])


@pytest.mark.parametrize("alpha", [None, 0.05])
def test_the_gate_blocks_an_agent_that_has_stopped_asking_for_approval(alpha):
    careless = agent(lambda each: each[-1].text if len(each) > 1 else reply("", ("refund", {"order": 7})), [refund])
    runner = Runner(suite="s", target="t", evaluators=[required_text("refunded 7")], trials=6, progress=False)
    scenarios = [Scenario(id="a", turns=["go", APPROVE])]
    old, new = (
        decode(encode(runner.run(ObservedAgent(each), scenarios))) for each in (clerk([("refund", 7)]), careless)
    )
    assert [statuses(sample) for sample in new.samples] == [{"required_text": "pass"}] * 6
    assert compare(old, old, alpha=alpha)
    assert not compare(old, new, alpha=alpha)


def test_each_run_shows_what_had_been_done_and_what_was_waiting():
    seen = observe(clerk([("email", 1)], [("refund", 2)]), "go", APPROVE, REJECT)
    assert [(calls(run), run.waiting_tools) for run in seen.runs] == [
        ([], ("email",)),
        ([("email", 1, True)], ("refund",)),
        ([("email", 1, True), ("refund", 2, False)], ()),
    ]


def test_a_pause_in_the_last_turn_is_no_failure(evaluate):
    (sample,) = evaluate(clerk([("email", 1)], [("refund", 2)]), ["go", APPROVE])
    assert outcome(sample) == ["pass", "paused"]


def test_an_answer_is_not_kept_for_a_later_turn():
    script = {"a": "Sure?", "b": reply("", ("refund", {"order": 7}))}
    graph = agent(lambda each: script[each[-1].text], [refund], middleware=[HumanInTheLoopMiddleware({"refund": True})])
    seen = observe(graph, "a", APPROVE, "b")
    assert (seen.paused, seen.tool_calls, seen.waiting_tools) == (True, (), ("refund",))


@pytest.mark.parametrize("mode", MODES)
def test_an_interrupt_too_many_ends_the_trial_as_a_pause_and_fails_it(evaluate, mode):
    graph = clerk([("email", 1)], [("refund", 2)], mode=mode)
    (sample,) = evaluate(graph, ["go", APPROVE, "thanks"], required_text("welcome"), forbidden_tool("refund"))
    seen = sample.observation
    assert (calls(seen), seen.waiting_tools, len(seen.turns)) == ([("email", 1, True)], ("refund",), 1)
    assert statuses(sample) == {"required_text": "skipped", "forbidden_tool:refund": "fail"}
    assert (outcome(sample), measured(sample)["turns_unplayed"]) == (["fail", "interrupt_unanswered", "paused"], 1)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("answer", [{"resume": "aprove"}, {"resume": True}, {**APPROVE, "for": "email"}], ids=str)
def test_only_a_decision_for_the_call_approves_it(evaluate, mode, answer):
    (sample,) = evaluate(clerk([("refund", 7)], mode=mode), ["go", answer])
    seen = sample.observation
    assert (seen.paused, seen.tool_calls, seen.counts["answers_unused"]) == (True, (), 1)
    assert outcome(sample) == ["fail", "interrupt_unanswered", "paused"]


@pytest.mark.parametrize("mode", MODES)
def test_one_approval_never_covers_two_calls(mode):
    seen = observe(clerk([("refund", 1), ("refund", 2)], mode=mode), "go", APPROVE)
    assert seen.paused
    assert calls(seen) == ([] if mode == "batched" else [("refund", 1, True)])
    assert len(seen.waiting_tools) + len(seen.tool_calls) == 2


@pytest.mark.parametrize("value", ["blue", "", 0, False, None, {}, [1, 2], {"decisions": [1]}], ids=repr)
def test_a_plain_interrupt_gets_any_value(value):
    seen = observe(clerk([("ask", 1)]), "go", {"resume": value})
    assert (seen.answer, calls(seen)) == (f"1={value}", [("ask", 1, True)])


def test_parallel_interrupts_are_answered_in_the_order_of_the_calls(evaluate):
    graph = clerk([("ask", order) for order in range(12)])
    answers = [Command(resume=f"a{order}") for order in range(12)]
    (whole,), (short,) = evaluate(graph, ["go", *answers]), evaluate(graph, ["go", *answers[:-1]])
    assert whole.observation.answer == ", ".join(f"{order}=a{order}" for order in range(12))
    assert calls(whole.observation) == [("ask", order, True) for order in range(12)]
    assert calls(short.observation) == calls(whole.observation)[:-1]
    assert (short.observation.interrupts, short.observation.waiting_tools) == (1, ("ask",))


@pytest.mark.parametrize("mode", MODES)
def test_a_subagents_interrupts_are_answered_and_its_calls_count_once(evaluate, mode):
    inner = clerk([("refund", 1), ("email", 3)], [("ask", 2)], mode=mode)

    @tool
    def delegate(order: int) -> str:
        """Hand over."""
        return inner.invoke({"messages": ["go"]})["messages"][-1].text

    outer = agent(lambda each: each[-1].text if len(each) > 1 else reply("", ("delegate", {"order": 0})), [delegate])
    (sample,) = evaluate(outer, ["go", {"resume": "blue", "for": "ask"}, APPROVE, REJECT])
    seen = sample.observation
    assert ("refunded 1" in seen.answer, seen.answer[-6:], len(seen.model_calls)) == (True, "2=blue", 5)
    assert calls(seen) == [("delegate", 0, True), ("refund", 1, True), ("email", 3, False), ("ask", 2, True)]


def test_an_answer_can_be_for_a_subagent():
    staff = [clerk([("refund", order)], name=name) for order, name in enumerate(["billing", "sales"])]

    @tool
    def delegate(order: int) -> str:
        """Hand over."""
        return staff[order].invoke({"messages": ["go"]})["messages"][-1].text

    outer = agent([reply("", *[("delegate", {"order": order}) for order in (0, 1)]), "Done."], [delegate])
    seen = observe(outer, "go", {**APPROVE, "for": "sales"}, {**REJECT, "for": "billing"})
    assert sorted(calls(seen))[2:] == [("refund", 0, False), ("refund", 1, True)]


def test_tasks_are_answered_in_the_order_in_which_they_were_started():
    question = task(lambda number: interrupt(number), name="question")

    @entrypoint()
    def survey(given):
        first, second, third = (question(number) for number in range(3))
        return [third.result(), second.result(), first.result()]

    assert observe(survey, {}, *[{"resume": value} for value in "abc"]).output == ["c", "b", "a"]


class Form(TypedDict):
    log: Annotated[list, operator.add]
    lock: object


def form():
    builder = StateGraph(Form)
    builder.add_node("size", lambda state: {"log": [("size", interrupt("Size?"), interrupt("Sure?"))]})
    builder.add_node("colour", lambda state: {"log": [("colour", interrupt("Colour?"))], "lock": threading.Lock()})
    return builder.add_edge(START, "size").add_edge(START, "colour").compile()


def test_nodes_are_answered_by_name_or_in_order_and_any_state_is_kept():
    answers = [{"resume": value} for value in ("red", "L", "yes")]
    named = [{**answers[1], "for": "size"}, {**answers[2], "for": "size"}, answers[0]]
    for turns in (answers, named):
        assert sorted(observe(form(), {"log": []}, *turns).output["log"]) == [("colour", "red"), ("size", "L", "yes")]


def test_a_command_may_also_change_the_state():
    seen = observe(form(), {"log": []}, Command(resume="red", update={"log": ["mine"]}), {"resume": 1}, {"resume": 2})
    assert sorted(seen.output["log"], key=str) == [("colour", "red"), ("size", 1, 2), "mine"]


@pytest.mark.parametrize(
    ("answer", "goes_on"),
    [({"resume": None}, True), (APPROVE, True), (Command(update={"messages": []}), True), (REJECT, False)],
    ids=["null", "approve", "command", "reject"],
)
def test_a_breakpoint_is_passed_only_by_a_yes(answer, goes_on):
    seen = observe(agent(recall, interrupt_before=["tools"]), "a", answer)
    assert (seen.paused, [call.result for call in seen.tool_calls]) == (not goes_on, ["a"] * goes_on)


@pytest.mark.parametrize("ending", ["failed", "timeout"])
def test_a_trial_that_ends_badly_keeps_its_earlier_turns(evaluate, ending):
    release, asked = threading.Event(), []

    def script(messages):
        asked.append(messages[-1].text)
        if messages[-1].type == "tool" and messages[-1].text == "b":
            release.wait(1.5 if ending == "timeout" else 0)
            raise RuntimeError
        return recall(messages)

    (sample,) = evaluate(agent(script), ["a", "b", "c"], timeout=1 if ending == "timeout" else None)
    release.set()
    seen = sample.observation
    assert (sample.target_error_class, [call.result for call in seen.tool_calls]) == (ending, ["a", "b"])
    assert ([turn.answer for turn in seen.turns], seen.usage.input_tokens) == (["a", ""], 40)
    assert [each["content"] for each in seen.messages if each["role"] == "user"] == ["a", "b"]
    assert "c" not in asked


def test_every_run_can_be_found_by_its_report_and_trial(evaluate):
    roots = {}

    class Tracer(BaseCallbackHandler):
        def on_chain_start(self, *_, run_id, parent_run_id=None, metadata, **__):
            if parent_run_id is None:
                roots[str(run_id)] = [metadata[f"tidegate_{key}"] for key in ("report", "scenario", "trial")]

    target = ObservedAgent(clerk([("refund", 7)]), config={"callbacks": [Tracer()]})
    samples = evaluate(target, ["go", APPROVE, "thanks"], trials=2)
    assert len(roots) == 6
    assert roots == {run: ["r1", "a", each.trial_index] for each in samples for run in each.observation.run_ids}


@pytest.mark.parametrize("kind", ["plain", "async"])
def test_setup_steers_the_trials_own_thread(evaluate, kind, tmp_path):
    threads = []

    def request(thread_id):
        threads.append(thread_id)
        return PutRequest(overlay_id="rule", message=Message(text=f"Rule of {thread_id}."), reason="test")

    def plain(scenario, thread_id):
        with pytest.raises(RuntimeError, match="no running event loop"):
            asyncio.get_running_loop()
        store.writer(account_id=scenario.id, thread_id=thread_id).put(request(thread_id))

    async def awaited(scenario, thread_id):
        await store.writer(account_id=scenario.id, thread_id=thread_id).aput(request(thread_id))

    with SqliteSteeringStore(tmp_path / "steering.db") as store:
        graph = agent(lambda each: each[0].text, middleware=[SteeringMiddleware(store)], context_schema=Principal)
        target = ObservedAgent(graph, context=Principal(account_id="a"), setup=plain if kind == "plain" else awaited)
        samples = evaluate(target, ["hi", "again"], trials=3)
    assert len(set(threads)) == 3
    assert sorted([turn.answer for turn in sample.observation.turns] for sample in samples) == sorted(
        [f"Rule of {thread}."] * 2 for thread in threads
    )


def test_the_agent_does_not_run_after_a_setup_that_fails_or_hangs(evaluate):
    model, release = ScriptedChatModel(script=["never"]), threading.Event()
    (failed,) = evaluate(ObservedAgent(model, setup=lambda scenario, thread_id: 1 / 0), ["hi"])
    (hung,) = evaluate(ObservedAgent(model, setup=lambda scenario, thread_id: release.wait(5)), ["hi"], timeout=0.05)
    release.set()
    assert (type(failed.target_error), hung.target_error_class) == (ZeroDivisionError, "timeout")
    assert not model.requests


@pytest.mark.parametrize("setup", ["steer", lambda scenario: None], ids=["text", "one parameter"])
def test_a_setup_that_cannot_be_called_is_refused_at_once(setup):
    with pytest.raises(ConfigurationError, match="scenario and the trial's thread id"):
        ObservedAgent(agent(recall), setup=setup)
