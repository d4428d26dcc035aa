"""`tidegate replay`: its arguments, and where its output goes."""

import argparse
import io
import sys

from tidegate._errors import ConfigurationError
from tidegate.cli._input import limit, read_bytes
from tidegate.cli._trim import DEFAULT_MAX_BYTES

# Everything else is imported when the command runs, so that `tidegate trim` does not wait for it.

DEFAULT_MAX_HISTORY_BYTES = 64_000
MAX_INPUT_BYTES = 100_000_000


def configure(parser: argparse.ArgumentParser) -> None:
    parser.description = (
        "Show the size and the cost of a saved conversation's requests: with no middleware, with the first cut of "
        "each tool result, and with a bound on the history too. No model is called, and nothing leaves this machine."
    )
    add = parser.add_argument
    add(
        "file",
        metavar="FILE",
        nargs="?",
        default="-",
        help=f"OpenAI, Anthropic or LangChain messages as JSON, up to {MAX_INPUT_BYTES // 10**6} MB "
        "(default: standard input)",
    )
    add(
        "--max-bytes",
        metavar="N",
        type=limit,
        default=DEFAULT_MAX_BYTES,
        help="the size of each result after the first cut; 0 is no limit (default: %(default)s)",
    )
    add(
        "--max-history-bytes",
        metavar="N",
        type=limit,
        default=DEFAULT_MAX_HISTORY_BYTES,
        help="the bound on all the tool output in a request; 0 is no limit (default: %(default)s)",
    )
    add(
        "--history-exempt",
        metavar="TOOL",
        action="append",
        default=[],
        help="a tool's name or a glob, whose results lie outside the history bound; can be repeated",
    )
    add("--all", action="store_true", help="give every request and every tool a row")
    add("--format", choices=["terminal", "json"], default="terminal", help="json has exact figures for every request")
    parser.set_defaults(run=_run)


def _run(options: argparse.Namespace) -> int:
    advice = "replay its first part, as with jq '.[:1000]' on a list"
    data = read_bytes(options.file, command="replay", max_bytes=MAX_INPUT_BYTES, if_too_large=advice)
    try:
        text = _output_for(data, options)
    except RecursionError:
        raise ConfigurationError("the JSON is nested too deeply: check that it is a saved conversation") from None
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # The locale may lack a letter of a tool's name.
    sys.stdout.write(text)
    return 0


def _output_for(data: bytes, options: argparse.Namespace) -> str:
    from tidegate.cli._conversation import read_conversation
    from tidegate.cli._requests import Settings, replay_all
    from tidegate.cli._savings import savings_as_json, savings_as_text
    from tidegate.tool_output._budget import matches_any

    messages = read_conversation(data)
    settings = Settings(options.max_bytes, options.max_history_bytes, options.history_exempt)
    tools = {call.tool for message in messages for call in message.calls}
    for name in settings.history_exempt:
        if not any(matches_any(tool, [name]) for tool in tools):
            raise ConfigurationError(f"--history-exempt {name!r} matches no tool in the input: check its spelling")
    replays = replay_all(messages, settings)
    if options.format == "json":
        return savings_as_json(messages, replays)
    return savings_as_text(messages, replays, settings, every_row=options.all)
