"""Parses the command line and turns errors into one line and an exit code."""

import argparse
import os
import sys
from collections.abc import Sequence
from importlib.metadata import version

from tidegate._errors import TidegateError
from tidegate.cli import _knowledge, _replay, _report, _trim

BAD_INPUT = 2
INTERRUPTED = 130
PIPE_CLOSED = 141


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command and return its exit code."""
    description = "Trim tool output; replay a conversation; look inside a knowledge store; compare eval reports."
    parser = argparse.ArgumentParser(prog="tidegate", description=description)
    parser.add_argument("--version", action="version", version=f"tidegate {version('tidegate')}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    _trim.configure(commands.add_parser("trim", help="cut a log or JSON file as the middleware would"))
    _replay.configure(commands.add_parser("replay", help="show what the middleware would save in a conversation"))
    _knowledge.configure(commands.add_parser("knowledge", help="list, search or explain what a store holds"))
    _report.configure(commands.add_parser("report", help="show, compare or check eval reports"))
    options = parser.parse_args(arguments)
    try:
        code: int = options.run(options)
        sys.stdout.flush()
    except TidegateError as error:
        print(f"tidegate: {error}", file=sys.stderr)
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
