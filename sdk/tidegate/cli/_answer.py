"""The result of a command that opens a store, and how it is printed. Stored text cannot control the terminal."""

import argparse
import io
import json
import re
import shutil
import sys
import textwrap
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from tidegate._errors import ConfigurationError, TidegateError
from tidegate.cli._formats import without_ci_commands
from tidegate.reports._errors import printable

NOTHING_FOUND = 1

_EXCERPT_CHARS = 300
_TEXT_MARGIN = "   | "  # so that no stored line can pass for one of ours


class Answer(NamedTuple):
    """A command's result, in both output formats."""

    found: bool
    """False gives exit code 1."""
    data: dict[str, Any]
    """For --format json."""
    text: Callable[[], str]
    """Renders the same for a terminal."""
    notes: list[str]
    """For standard error."""


def respond(ask: Callable[[argparse.Namespace], Answer], options: argparse.Namespace) -> int:
    """Write what `ask` answers in the format that `options` names, and return the exit code."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # The locale may lack a letter of what is stored.
    try:
        answer = ask(options)
    except TidegateError as error:
        raise ConfigurationError(printable(str(error))) from None  # It may repeat a path.
    if options.format == "json":
        # As ASCII, JSON is the same in every locale and holds nothing that a terminal would obey.
        sys.stdout.write(without_ci_commands(f"{json.dumps(answer.data, indent=2)}\n", escape="\\u{:04x}"))
    else:
        sys.stdout.write(without_ci_commands(answer.text()))
    sys.stdout.flush()
    for note in answer.notes:
        print(without_ci_commands(f"tidegate: {printable(note)}"), file=sys.stderr)
    return 0 if answer.found else NOTHING_FOUND


def quoted(text: str, *, full: bool) -> Iterator[str]:
    """The lines of a stored text behind a margin. Unless `full`, its start on one line."""
    words = " ".join(text.split())
    excerpt = words if len(words) <= _EXCERPT_CHARS else f"{words[:_EXCERPT_CHARS]}..."
    room = max(20, shutil.get_terminal_size().columns - len(_TEXT_MARGIN))
    for stored in text.expandtabs().rstrip().splitlines() if full else [excerpt]:
        line = printable(re.sub(r"\s", " ", stored))  # or each no-break space of a web page would be spelled out
        pieces = textwrap.wrap(line, room) if sys.stdout.isatty() else [line]
        yield from (f"{_TEXT_MARGIN}{piece}".rstrip() for piece in pieces or [""])
