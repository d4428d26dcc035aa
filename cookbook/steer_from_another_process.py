"""Steer a running agent from another process.

An agent rolls out a release, a region at a time. Midway, an operator runs `tidegate steer put` on the steering store
that they share, for every conversation of the account and for two hours. The next model call sees the instruction, and
the history never does. Needs no extra package.
"""

import re
import shlex
import shutil
import subprocess
import sysconfig
from pathlib import Path
from tempfile import TemporaryDirectory

from _shared import choose_model, quote, recipe_parser
from langchain.agents import create_agent
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import tool

from langchain_tidegate import Principal, SteeringMiddleware
from langchain_tidegate.testing import ScriptedChatModel, call_tool
from tidegate.steering import SqliteSteeringStore

INSTRUCTIONS = "Deploy to one region at a time."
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
        config: RunnableConfig = {"configurable": {"thread_id": thread_id}}
        history: list[BaseMessage] = []
        steered = False
        print()
        for state in agent.stream({"messages": [HumanMessage(TASK)]}, config, context=caller, stream_mode="values"):
            for message in state["messages"][len(history) :]:
                quote(message.text and f"{message.type}: {message.text}")
            history = state["messages"]
            if history[-1].type == "tool" and not steered:
                operator_steps_in(database, caller.account_id)
                steered = True

    if not steered:
        print("The model called no tool, so the run ended before the operator could step in.")
    leaks = sum(OVERLAY in message.text for message in history)
    print(f"\nThe history has {len(history)} messages, {leaks} of them with the instruction.")


def operator_steps_in(database: Path, account_id: str) -> None:
    """What a person would type in another terminal.

    An incident concerns every rollout, so the overlay is for the account. For one conversation, add `--thread ID
    --placement after_ingress_tail`, which also keeps its prompt cache warm.
    """
    tidegate = shutil.which("tidegate", path=sysconfig.get_path("scripts")) or "tidegate"
    arguments = ["steer", "put", database.name, "incident", OVERLAY, "--account", account_id, "--for", "2h"]
    print(f"Another process says: tidegate {shlex.join(arguments)}")
    done = subprocess.run([tidegate, *arguments], cwd=database.parent, stdout=subprocess.PIPE, text=True, check=True)
    print(done.stdout, end="")


def stand_in(request: list[BaseMessage]) -> AIMessage | str:
    sent = "\n".join(message.text for message in request)
    done, skipped = re.findall(r"Deployed to ([\w-]+)", sent), re.findall(r"Skip ([\w-]+)", sent)
    for region in re.findall(r"\b\w\w-\w+", request[1].text):
        if region not in done + skipped:
            return call_tool("deploy", region=region)
    return f"Live in {', '.join(done)}. Left out: {', '.join(skipped) or 'none'}."


if __name__ == "__main__":
    main()
