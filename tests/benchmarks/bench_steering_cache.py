"""The share of prompt tokens that a real server reads from its cache, over ten turns with an instruction added midway.

Set TIDEGATE_MODEL_URL to an OpenAI-compatible server that reports cached tokens, such as llama.cpp's with one slot.
TIDEGATE_MODEL names the model, for servers that have several.
"""

import os

from langchain.agents import create_agent
from langchain.agents.middleware import dynamic_prompt
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver

from langchain_tidegate import SteeringMiddleware
from tests.benchmarks.measure import show
from tidegate import Principal
from tidegate.steering import MemorySteeringStore, Message, PutRequest

STEERED_TURN = 6
INSTRUCTION = "Refunds over $500 need a manager's approval."
PROMPT = """You are the support assistant of an online bicycle shop. Answer in one or two short sentences.
Orders ship from one warehouse on weekdays, and arrive within five working days. Tracking links are sent by e-mail.
Customers may return unused goods within thirty days. Damaged goods are collected free of charge and replaced or
refunded, as the customer prefers. Refunds go back to the original payment method and take up to a week to show.
Frames have a five-year warranty and parts have two. Wear on tyres, chains and brake pads is not covered.
Never ask for a password or a full card number. If you do not know something, say so and offer to open a ticket."""
TURNS = [
    "Hello, I ordered a touring bicycle last Monday and the box arrived this morning with a large dent in one side.",
    "I have opened it now. The front wheel is bent, and there is a deep scratch along the top tube of the frame.",
    "The order number is 4417. I paid 1,250 dollars by card, including the rack and a pair of mudguards.",
    "I have taken photographs of the box and of the damage. Where should I send them, and how many do you need?",
    "How long would a replacement take? I leave for a two-week tour at the end of next month and need to train.",
    "That is too close for comfort. I think I would rather have my money back and buy something in a local shop.",
    "Can I keep the rack and the mudguards, which are undamaged, and be refunded for the bicycle alone?",
    "When could the carrier collect the box? I am at home on Thursday afternoon and all day on Friday.",
    "Do I need to pack it exactly as it came? I am afraid I have already thrown away some of the foam.",
    "Thank you. Please sum up what happens next, so that I can check it against the e-mail when it comes.",
]


def unsteered():
    return [], lambda: None


def with_overlay(placement):
    store = MemorySteeringStore()
    request = PutRequest(overlay_id="refunds", message=Message(text=INSTRUCTION), reason="policy", placement=placement)
    return [SteeringMiddleware(store)], lambda: store.writer(account_id="acme", thread_id="t1").put(request)


def with_rewritten_prompt():
    parts = [PROMPT]

    @dynamic_prompt
    def rewrite(request):
        return "\n\n".join(parts)

    return [rewrite], lambda: parts.append(INSTRUCTION)


def converse(model, middleware, add_instruction):
    """Each turn's prompt tokens, and how many of them came from the cache."""
    model.invoke("Say hello.")  # evicts the previous conversation
    agent = create_agent(
        model, system_prompt=PROMPT, middleware=middleware, context_schema=Principal, checkpointer=InMemorySaver()
    )
    usage = []
    for number, turn in enumerate(TURNS, 1):
        if number == STEERED_TURN:
            add_instruction()
        result = agent.invoke(
            {"messages": [turn]}, {"configurable": {"thread_id": "t1"}}, context=Principal(account_id="acme")
        )
        tokens = result["messages"][-1].usage_metadata
        usage.append((tokens["input_tokens"], tokens["input_token_details"].get("cache_read", 0)))
    return usage


def main():
    url = os.environ.get("TIDEGATE_MODEL_URL", "").rstrip("/").removesuffix("/v1")
    if not url:
        print("skipped: set TIDEGATE_MODEL_URL to an OpenAI-compatible server that reports cached tokens")
        return
    name = os.environ.get("TIDEGATE_MODEL", "smollm2")
    model = ChatOpenAI(
        model=name, base_url=f"{url}/v1", api_key="unused", temperature=0, max_tokens=16, use_responses_api=False
    )
    ways = {
        "no steering": unsteered(),
        "anchored overlay": with_overlay("after_ingress_tail"),
        "prefix overlay": with_overlay("stable_prefix"),
        "rewritten system prompt": with_rewritten_prompt(),
    }
    shares = {}
    for way, (middleware, add_instruction) in ways.items():
        usage = converse(model, middleware, add_instruction)
        total, cached = map(sum, zip(*usage, strict=True))
        turn_total, turn_cached = usage[STEERED_TURN - 1]
        shares[way] = 100 * cached / total
        show(f"{way}: read from the cache, all turns", shares[way], "%")
        show(f"{way}: read from the cache, turn {STEERED_TURN}", 100 * turn_cached / turn_total, "%")
        show(f"{way}: prompt tokens computed, all turns", total - cached)
    if not shares["no steering"]:
        raise SystemExit("This server reports no cached tokens, so there is nothing to compare.")
    gap = abs(shares["no steering"] - shares["anchored overlay"])
    show("anchored overlay against no steering", gap, "points", at_most=2)


if __name__ == "__main__":
    main()
