"""Keep a coding agent's context bounded through a long run with a real shell.

The agent works in a temporary folder of small modules, one of which has a bug. It reads them all, so its tool output
passes the bound several times over, and then goes back to a result that has shrunk. The shell runs on this machine
with your rights: give a live model a sandboxed execution policy. Needs bash, and no extra package.
"""

import re
import shlex
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

from _shared import choose_model, handle_in, quote, recipe_parser, result_of
from langchain.agents import create_agent
from langchain.agents.middleware import (
    HostExecutionPolicy,
    ModelRequest,
    ModelResponse,
    ShellToolMiddleware,
    wrap_model_call,
)
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage
from langchain_core.runnables import RunnableConfig

from langchain_tidegate import ToolOutputMiddleware
from langchain_tidegate.testing import ScriptedChatModel, call_tool

RUN_CHECKS = f"{shlex.quote(sys.executable)} -B check.py"
TASK = f"`{RUN_CHECKS}` fails. Read the modules, fix the bug, and run it again."
MODULES = 24
MAX_HISTORY_BYTES = 8_000  # Small, so that a short run passes it. Give a real model 64,000 or more.


def fix_bug(model: BaseChatModel, folder: Path) -> list[BaseMessage]:
    # The shell would otherwise drop all but 100 lines before tidegate could keep them.
    policy = HostExecutionPolicy(max_output_lines=100_000, max_output_bytes=10_000_000)
    agent = create_agent(
        model,
        middleware=[
            ShellToolMiddleware(folder, execution_policy=policy),
            ToolOutputMiddleware(max_bytes=2_000, max_history_bytes=MAX_HISTORY_BYTES),
            print_sizes,
        ],
    )
    # With a thread id, the model can also list what was kept. Each step takes several of the graph's own.
    config: RunnableConfig = {"configurable": {"thread_id": "fix-the-bug"}, "recursion_limit": 500}
    return agent.invoke({"messages": [HumanMessage(TASK)]}, config)["messages"]


@wrap_model_call
def print_sizes(request: ModelRequest, handler: Callable[[ModelRequest], ModelResponse]) -> ModelResponse:
    sent, kept = (tool_bytes(messages) for messages in (request.messages, request.state["messages"]))
    print(f"history {kept:>6,}  sent {sent:>5,}  {'#' * (40 * sent // MAX_HISTORY_BYTES)}")
    return handler(request)


def tool_bytes(messages: Sequence[BaseMessage]) -> int:
    return sum(len(message.text.encode()) for message in messages if message.type == "tool")


def main() -> None:
    options = recipe_parser(__doc__).parse_args()
    model = choose_model(options.model, ScriptedChatModel(script=stand_in))
    with tempfile.TemporaryDirectory() as folder:
        write_project(Path(folder))
        print("\nBytes of tool output at each step:")
        messages = fix_bug(model, Path(folder))
    if found := result_of("read_tool_output", messages):
        print("\nIt went back to a result that had shrunk:")
        quote(found, most_lines=5)
    print("\nIts answer:")
    quote(messages[-1].text)


def write_project(folder: Path) -> None:
    for zone in range(MODULES):
        signs = ["-" if (zone, band) == (3, 11) else "+" for band in range(20)]
        fees = (
            f"def fee_{zone}_{band}(price):\n    return price {sign} {band}\n\n\n" for band, sign in enumerate(signs)
        )
        (folder / f"zone_{zone}.py").write_text("".join(fees))
    (folder / "check.py").write_text(
        f"for zone in range({MODULES}):\n"
        "    for name, fee in vars(__import__(f'zone_{zone}')).items():\n"
        "        assert not name.startswith('fee') or fee(100) >= 100, f'{name} lowers the price'\n"
        "print('All checks pass.')\n"
    )


def stand_in(request: list[BaseMessage]) -> AIMessage | str:
    """Run the checks, read every module, look up the failing function in an old result, and mend it."""
    results = [message.text for message in request if message.type == "tool"]
    if len(results) <= MODULES:
        return call_tool("shell", command=f"cat zone_{len(results) - 1}.py" if results else RUN_CHECKS)
    if len(results) > MODULES + 2:
        return results[-1].strip()
    name, zone = re.findall(r"AssertionError: (fee_(\d+)_\d+)", results[0])[0]
    if request[-1].name == "shell":
        return call_tool("read_tool_output", handle=handle_in(results[int(zone) + 1]), search=name)
    wrong = re.findall(r"price - \d+", results[-1])[0]
    mended = f"sed 's/{wrong}/{wrong.replace('-', '+')}/' zone_{zone}.py > new && mv new zone_{zone}.py"
    return call_tool("shell", command=f"{mended} && {RUN_CHECKS}")


if __name__ == "__main__":
    main()
