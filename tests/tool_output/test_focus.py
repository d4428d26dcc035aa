import json
import random
import re

import pytest
from langchain.agents import create_agent
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage

from langchain_tidegate import ToolOutputMiddleware
from langchain_tidegate.testing import ScriptedChatModel
from tests.adapters.tool_output.helpers import Runner, calling, handle_in, returning
from tests.tool_output.outputs import NUMBERED_GAP, joined, salient, sentence, steps
from tests.tool_output.samples import SAMPLES
from tidegate import ConfigurationError
from tidegate.tool_output import Rule, process

ANSWER = "A zeppelin may moor at the north mast for two nights."
LONG_TASK = " ".join(f"Observe guideline{n} whenever applicable." for n in range(4000))


def article(*passages):
    chance = random.Random(0)
    paragraphs = [" ".join(sentence(chance) for _ in range(3)) for _ in range(200)]
    for place, passage in enumerate(passages):
        paragraphs[90 + 30 * place] = passage
    return "\n\n".join(paragraphs) + "\n"


@pytest.mark.parametrize("name", [name for name in SAMPLES if not name.startswith("arrays")])
@pytest.mark.parametrize(
    "focus", ["", " \n", "Go on.", "Yes, please continue!", "quokka xylophone", LONG_TASK], ids=lambda text: text[:20]
)
def test_a_focus_that_says_nothing_of_the_output_changes_nothing(name, focus):
    text = SAMPLES[name](9000)
    assert salient(text, 2000, focus) == salient(text, 2000)


@pytest.mark.parametrize("name", SAMPLES)
def test_the_focus_is_never_printed(name):
    assert "quokka" not in salient(SAMPLES[name](9000), 2000, "quokka river_quokka CrashLoopBackOff limit").lower()


@pytest.mark.parametrize(
    "focus",
    [f"Where may a zeppelin moor?\n{LONG_TASK}", f"{LONG_TASK}\nWhere may a zeppelin moor?"],
    ids=["first", "last"],
)
def test_a_question_is_heard_in_a_long_task(focus):
    assert ANSWER in salient(article(ANSWER), 1500, focus)


@pytest.mark.parametrize("focus", ["step ok", "Make every step ok, then step 7 and step 12.", LONG_TASK], ids=len)
def test_a_focus_does_not_displace_a_failure(focus):
    assert "ERROR bad total" in salient(steps(0, 2000) + "ERROR bad total\n" + steps(2000, 4000), 600, focus)


def test_a_rare_word_counts_for_more_than_common_ones():
    assert ANSWER in salient(article(ANSWER), 800, "river stone market window garden zeppelin")


@pytest.mark.parametrize("focus", ["getShippingLabel", "get_shipping_label", "shipping labels", "GETSHIPPINGLABEL"])
def test_an_identifier_is_found_however_it_is_written(focus):
    passage = "Call getShippingLabel before the parcel leaves."
    assert passage in salient(article(passage), 1000, focus)


@pytest.mark.parametrize(
    ("filler", "answer", "question"),
    [
        (
            "Am Steg {} liegen die Boote, und der Hafen ist im Sommer gut besucht.",
            "Die Kündigungsfristen für Verträge betragen drei Monate.",
            "Wie lang ist die Kündigungsfrist?",
        ),
        (
            "У причала {} стоят лодки, и летом в порту много гостей.",
            "Возврат залога занимает одиннадцать дней.",
            "Что делать с залогом при возврате?",
        ),
        ("第{}号码头停着许多小船，夏天港口的游客很多。", "押金将在十一天内退还。", "押金什么时候退还？"),
        (
            "第{}桟橋には小舟が並び、夏の港は観光客でにぎわいます。",
            "保証金は十一日以内に返金されます。",
            "保証金はいつ返金されますか",
        ),
    ],
    ids=["German", "Russian", "Chinese", "Japanese"],
)
@pytest.mark.parametrize("form", ["\n\n".join, " ".join, json.dumps], ids=["paragraphs", "one line", "escaped JSON"])
def test_a_focus_in_any_language(filler, answer, question, form):
    text = form([answer if n == 311 else filler.format(n) for n in range(600)])
    assert answer in salient(text, 1500, question)


@pytest.mark.parametrize("mode", ["head", "tail", "head_tail"])
def test_cuts_by_position_ignore_the_focus(mode):
    rule = Rule(max_bytes=1000, truncation=mode)
    assert process(article(ANSWER), rule, focus="zeppelin") == process(article(ANSWER), rule)


@pytest.mark.parametrize("focus", [b"zeppelin", ["zeppelin"], 7])
def test_a_focus_that_is_no_text_is_refused(focus):
    with pytest.raises(ConfigurationError, match="focus"):
        process("text", Rule(), focus=focus)


def sent(messages, reply="", arguments=None, asynchronous=False, **options):
    """What the model is shown of an article that it fetches after `messages`."""
    call = AIMessage(reply, tool_calls=[{"name": "fetch", "args": arguments or {}, "id": "last"}])
    model = ScriptedChatModel(script=[call, "done"])
    middleware = [ToolOutputMiddleware(max_bytes=1500)]
    agent = create_agent(model, [returning(article(ANSWER))], middleware=middleware, **options)
    Runner(asynchronous).invoke(agent, {"messages": messages})
    return model.requests[-1][-1].text


@pytest.mark.parametrize("asynchronous", [False, True])
@pytest.mark.parametrize(
    "call",
    [
        {"messages": ["Can a zeppelin stay?"]},
        {"messages": [HumanMessage([{"type": "text", "text": "Can a zeppelin stay?"}])]},
        {"messages": ["Can a zeppelin stay?", AIMessage("Shall I check?"), "Go on."]},
        {"messages": ["Go on."], "reply": "I will look for the rules on zeppelins."},
        {"messages": ["Go on."], "arguments": {"filter": {"terms": ["zeppelin"]}}},
    ],
    ids=["turn", "blocks", "earlier turn", "reply", "arguments"],
)
def test_the_middleware_draws_the_focus_from_the_conversation(call, asynchronous):
    assert ANSWER in sent(**call, asynchronous=asynchronous)


@pytest.mark.parametrize(
    "call",
    [
        {"messages": ["Go on."], "system_prompt": "You advise on zeppelin masts."},
        {"messages": [("system", "You advise on zeppelin masts."), "Go on."]},
        {"messages": ["Go on.", calling("fetch"), ToolMessage("Look for the zeppelin mast.", tool_call_id="c0")]},
    ],
    ids=["system prompt", "system message", "tool result"],
)
def test_the_middleware_takes_no_focus_from_elsewhere(call):
    result = sent(**call)
    assert "Cut by tidegate" in result
    assert ANSWER not in result


@pytest.mark.parametrize("name", ["Markdown", "code", "diff", "grep hits", "CSV", "YAML", "log"])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"], ids=["LF", "CRLF", "CR"])
def test_a_gap_mark_gives_lines_that_read_back_takes(name, ending):
    run, middleware = Runner(), ToolOutputMiddleware(max_bytes=4000)
    lines = SAMPLES[name](20_000).splitlines()
    message = run(returning(joined(lines).replace("\n", ending)), middleware)
    gap = list(NUMBERED_GAP.finditer(message.text))[-1]
    number = next(n for n in range(int(gap[2] or gap[1]), 0, -1) if re.search(r"\w", lines[n - 1]))
    assert lines[number - 1] in run.read(middleware, handle_in(message), {"start_line": number, "max_lines": 1})
