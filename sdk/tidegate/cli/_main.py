"""Parses the command line and turns errors into one line and an exit code."""

import argparse
import os
import re
import sys
from collections.abc import Sequence
from importlib.metadata import version
from typing import Any, NoReturn

from tidegate._errors import TidegateError
from tidegate.cli import _knowledge, _replay, _steer, _trim
from tidegate.cli._location import without_passwords
from tidegate.cli._report import command as _report

BAD_INPUT = 2
INTERRUPTED = 130
PIPE_CLOSED = 141

_DESCRIPTION = """\
Trim tool output, replay a conversation, look inside a knowledge store, steer running agents,
and compare eval reports."""

_EXIT_CODES = """\
Exit codes:

- 0: success.
- 1: a gate is not cleared, `knowledge` found nothing visible, or `steer` found no overlay or change.
- 2: bad arguments, a bad file, a store that cannot be used, a refused put, or output that cannot
  be written. The message names the file, the cause and, where there is one, the line.
- 130: Ctrl-C.
- 141: the reader of the output went away."""


class _Parser(argparse.ArgumentParser):
    """Keeps passwords out of argparse's errors, which repeat arguments. Subcommands get the same class."""

    _given: Sequence[str] = ()

    def __init__(self, **options: Any) -> None:
        super().__init__(formatter_class=argparse.RawDescriptionHelpFormatter, **options)

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        self._given = args
        return super().parse_known_args(args, namespace)

    def error(self, message: str) -> NoReturn:
        from tidegate.reports._errors import printable

        super().error(printable(without_passwords(message, self._given)))


def build_parser() -> argparse.ArgumentParser:
    """The parser of every command. Its help is also the manual's command-line reference."""
    parser = _Parser(prog="tidegate", description=_DESCRIPTION, epilog=_EXIT_CODES)
    parser.add_argument("--version", action="version", version=f"tidegate {version('tidegate')}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    _trim.configure(commands.add_parser("trim", help="cut a log or JSON file as the middleware would"))
    _replay.configure(commands.add_parser("replay", help="show what the middleware would save in a conversation"))
    _knowledge.configure(commands.add_parser("knowledge", help="list, search or explain what a store holds"))
    _steer.configure(commands.add_parser("steer", help="give running agents an instruction, or list or withdraw one"))
    _report.configure(commands.add_parser("report", help="show, compare or check eval reports"))
    return parser


def _parse(arguments: Sequence[str]) -> argparse.Namespace:
    parser, options = build_parser(), argparse.Namespace()
    _, extra = parser.parse_known_args(arguments, options)
    if flags := [each.partition("=")[0] for each in extra if re.fullmatch(r"--?[\w-]+(=.*)?", each, re.DOTALL)]:
        parser.error(f"unrecognized arguments: {' '.join(flags)}")
    if extra:  # They are not repeated, since they may be the words of a text or of a password.
        parser.error(f"unrecognized arguments: {len(extra)} too many. Put quotes around a value that has spaces")
    return options


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command and return its exit code."""
    arguments = sys.argv[1:] if arguments is None else arguments
    options = _parse(arguments)
    try:
        code: int = options.run(options)
        sys.stdout.flush()
    except TidegateError as error:
        from tidegate.cli._formats import without_ci_commands  # The error may list names from a report or a store.

        print(f"tidegate: {without_ci_commands(without_passwords(str(error), arguments))}", file=sys.stderr)
        return BAD_INPUT
    except KeyboardInterrupt:
        return INTERRUPTED
    except OSError as error:
        # Commands turn every other OSError into their own, so this is standard output's. Python flushes it again at
        # exit, which would print a traceback after `| head`.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if isinstance(error, BrokenPipeError):
            return PIPE_CLOSED
        print(f"tidegate: cannot write the output: {error.strerror}; check where it is redirected", file=sys.stderr)
        return BAD_INPUT
    return code
