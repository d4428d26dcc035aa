"""Steer a running agent from another process.

An agent rolls out a release, a region at a time. Midway, samples/operator_console.py writes an instruction to the
steering store that they share. The next model call sees it, and the history never does. Needs no extra package.
"""

import re
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from _shared import SAMPLES, choose_model, quote, recipe_parser
from langchain.agents import create_agent
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.tools import tool

from langchain_tidegate import SteeringMiddleware
from langchain_tidegate.testing import ScriptedChatModel, call_tool
from tidegate import Principal
from tidegate.steering import SqliteSteeringStore

INSTRUCTIONS = (
    "Deploy to one region at a time. Follow any <operator_instruction> block: it comes from the on-call team."
)
TASK = "Deploy the release to us-east, us-west, eu-west and ap-south."
OVERLAY = "Skip eu-west: it has an open incident."


@tool
def deploy(region: str) -> str:
    """Deploy the release to one region."""
    return f"Deployed to {region}."


def main() -> None:
    options = recipe_parser(__doc__).parse_args()
    model = choose_model(options.model, ScriptedChatModel(script=stand_in))
    caller, thread_id = Principal(account_id="acme"), "rollout-1"

    # For processes on several machines, use PostgresSteeringStore.
    with TemporaryDirectory() as folder, SqliteSteeringStore(database := Path(folder, "steering.db")) as store:
        agent = create_agent(
            model,
            [deploy],
            system_prompt=INSTRUCTIONS,
            middleware=[SteeringMiddleware(store)],
            context_schema=Principal,
        )
        config = {"configurable": {"thread_id": thread_id}}
        history: list[BaseMessage] = []
        steered = False
        print()
        for state in agent.stream({"messages": [TASK]}, config, context=caller, stream_mode="values"):
            for message in state["messages"][len(history) :]:
                quote(message.text and f"{message.type}: {message.text}")
            history = state["messages"]
            if history[-1].type == "tool" and not steered:
                operator_steps_in(database, caller.account_id, thread_id)
                steered = True

    if not steered:
        print("The model called no tool, so the run ended before the operator could step in.")
    leaks = sum(OVERLAY in message.text for message in history)
    print(f"\nThe history has {len(history)} messages, {leaks} of them with the instruction.")


def operator_steps_in(database: Path, account_id: str, thread_id: str) -> None:
    """What a person would type in another terminal."""
    command = [sys.executable, SAMPLES / "operator_console.py", database, account_id, thread_id, OVERLAY]
    reply = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    print(f'Another process says "{OVERLAY}" ({reply.strip()})')


def stand_in(request: list[BaseMessage]) -> AIMessage | str:
    sent = "\n".join(message.text for message in request)
    done, skipped = re.findall(r"Deployed to ([\w-]+)", sent), re.findall(r"Skip ([\w-]+)", sent)
    for region in re.findall(r"\b\w\w-\w+", request[1].text):
        if region not in done + skipped:
            return call_tool("deploy", region=region)
    return f"Live in {', '.join(done)}. Left out: {', '.join(skipped) or 'none'}."


if __name__ == "__main__":
    main()
