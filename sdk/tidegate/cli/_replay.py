"""`tidegate replay`: its arguments, and where its output goes."""

import argparse
import io
import sys

from tidegate._errors import ConfigurationError
from tidegate.cli._input import limit, read_bytes
from tidegate.tool_output._budget import DEFAULT_RULE, matches_any

# Everything else is imported when the command runs, so that `tidegate trim` does not wait for it.

DEFAULT_MAX_HISTORY_BYTES = 64_000
MAX_INPUT_BYTES = 100_000_000

_DESCRIPTION = """\
Show what `ToolOutputMiddleware` would have saved in a conversation that ran without it. Each
request is measured three ways: with no middleware, with the first cut of each tool result, and with
a bound on the history too. No model is called, and only sizes and tool names are printed."""

_EPILOG = """\
The file holds one conversation, as JSON or as JSON Lines with a message on each line (perhaps under
a `message` key), in UTF-8, UTF-16 or UTF-32. It may be any of these:

- OpenAI: the `messages` or the `input` items, a whole request, or one line of a batch. With
  `previous_response_id` the history is on the server, so collect the items yourself.
- Anthropic: the `messages`, or a whole request with its `system`.
- LangChain: `dumps(messages)`, or the JSON of `dumpd`, `messages_to_dict` or `model_dump()`.
  `json.dumps(state, default=str)` cannot be read back. A custom role counts as the user's.
- LangGraph: `dumps` of a state, a snapshot or a checkpoint, or a thread with its `values`.
- LangSmith: a run's `inputs`, or a whole run, of which the side with more messages is read.

There is a request before each reply, and one more if the file ends with a result or a user's turn.
Its size is the UTF-8 bytes of its text and its calls' arguments, plus 6,000 for each image, sound
or file. With a cache, the leading messages that are unchanged since the request before cost 0.1 a
byte and the rest 1.25, which are Anthropic's rates relative to plain input. In the chart, the dots
are what the first cut saves, and the plus signs are what the bound saves beyond that.

A replay cannot show:

- What the model would have done. With less in view it may read back, repeat a call, or answer
  better or worse. To measure that, compare two eval runs.
- Your bill. It does not count output, tool definitions, reasoning, tools that the provider runs,
  or a system prompt that the file lacks. Its cache never expires and has no minimum size.
- What was cut or summarised before the file was saved, so the gain can look smaller than it is.
- The effect of `rules`, `redact` or `max_step_bytes`. Every tool gets the default cut, even one
  that pages itself."""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.description, parser.epilog = _DESCRIPTION, _EPILOG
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
        default=DEFAULT_RULE.max_bytes,
        help="the size of each result after the first cut; 0 is no limit (default: %(default)s)",
    )
    add(
        "--max-history-bytes",
        metavar="N",
        type=limit,
        default=DEFAULT_MAX_HISTORY_BYTES,
        help="the bound on all the tool output in a request; 0 is no bound (default: %(default)s, "
        "whereas the middleware has none)",
    )
    add(
        "--history-exempt",
        metavar="TOOL",
        action="append",
        default=[],
        help="a tool's name or a glob, whose results lie outside the history bound; can be repeated, "
        "and must match a tool in the file",
    )
    add("--all", action="store_true", help="give every request and tool a row, instead of at most 20 and 5")
    add(
        "--format",
        choices=["terminal", "json"],
        default="terminal",
        help="`json` has exact figures: `requests` and `cost` under each of `no_middleware`, `first_cut` and "
        "`history_bound`, then `batches` (request numbers, from 1) and `tools` (default: terminal)",
    )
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
