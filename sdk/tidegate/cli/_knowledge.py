"""`tidegate knowledge sources | search | explain`: their arguments."""

import argparse
import re
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, date, datetime

from tidegate.cli._input import key
from tidegate.cli._location import add_store_arguments

# Everything else is imported when a command runs, so that `tidegate trim` does not wait for it.

MAX_LIMIT = 10_000
CLEARANCES = ("public", "internal", "confidential", "restricted")
SOURCE_POLICIES = ("any_source", "authoritative_only", "require_citations", "no_retrieval")

_DESCRIPTION = """\
Look inside a knowledge store. Nothing is created, migrated or written.

These commands are for operators: whoever can open the store can name any account and any caller.
Hints, such as the next page's cursor, go to standard error. Invisible characters in stored text,
and letters that the terminal's encoding lacks, are spelled out. For an id exactly as it is stored,
use `--format json`, which prints one object in ASCII.

A store of an older format is refused, since migrating it would stop the workers that use it.
Upgrade them first, or open a copy from Python, which migrates the copy, and look at that."""
_SOURCES = """\
List an account's sources, whoever may read them.

The JSON has `sources`, each a `StoredSource`, and `next_cursor`."""
_SEARCH = """\
Search as one caller, by words alone.

Your embedder, decay, reranker and authorizer are not applied, so an agent's results can differ.
The JSON has `results`, each with a `score` and a `chunk`, and `next_cursor`."""
_EXPLAIN = """\
Say what hides a source from one caller.

The JSON is an `Explanation`, with `visible`."""
_EXIT_CODES = "Exit codes: 0 when {}, 1 when nothing is, 2 for bad input or a failure."


def configure(parser: argparse.ArgumentParser) -> None:
    """Add the subcommands."""
    parser.description, parser.epilog = _DESCRIPTION, _EXIT_CODES.format("something is found or visible")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)

    def add(name: str, purpose: str, description: str, success: str) -> argparse.ArgumentParser:
        command = commands.add_parser(name, help=purpose, description=description, epilog=_EXIT_CODES.format(success))
        command.set_defaults(run=_run, command=name)
        add_store_arguments(command)
        command.add_argument("--account", type=key, required=True, metavar="ID", help="the tenant")
        return command

    sources = add("sources", "list an account's sources, whoever may read them", _SOURCES, "a source is listed")
    sources.add_argument("--part", type=key, metavar="NAME", help="only the sources that were synced as this part")
    _add_paging(sources, "sources", default=100)
    sources.add_argument("--all", action="store_true", help="go on to the last page")

    search = add("search", "search by words, as one caller", _SEARCH, "a chunk is found")
    search.add_argument("query", metavar="QUERY", help="plain text, in quotes if it is several words")
    _add_paging(search, "chunks", default=10)
    search.add_argument("--full", action="store_true", help="print each chunk's whole text, not just 300 characters")
    _add_caller(search)

    explain = add("explain", "say what hides a source from one caller", _EXPLAIN, "any of the source is visible")
    explain.add_argument("source", type=key, metavar="SOURCE", help="a source id, as `sources` lists it")
    _add_caller(explain)


def _add_paging(command: argparse.ArgumentParser, what: str, *, default: int) -> None:
    size = f"{what} on a page, up to {MAX_LIMIT:,} (default: {default})"
    command.add_argument("--limit", type=_page_size, default=default, metavar="N", help=size)
    command.add_argument("--cursor", metavar="TEXT", help="go on from an earlier page, which gives this value")


def _add_caller(command: argparse.ArgumentParser) -> None:
    add = command.add_argument_group("the caller and the request").add_argument

    def add_list(flag: str, kind: Callable[[str], object], metavar: str, purpose: str) -> None:
        add(flag, type=kind, action="append", default=[], metavar=metavar, help=f"{purpose}; can be repeated")

    add_list("--permission", key, "TAG", "a tag that the caller holds, in which a comma is part of the tag")
    add("--clearance", choices=CLEARANCES, default="internal", help="the most the caller may read (default: internal)")
    add("--as-of", type=_day, default="today", metavar="DATE", help="YYYY-MM-DD, or any (default: today in UTC)")
    add_list("--case", _case, "WORKFLOW:ID", "a case in hand, split at the first colon")
    policy = "which sources may answer (default: any_source)"
    add("--source-policy", choices=SOURCE_POLICIES, default="any_source", help=policy)
    add_list("--where", _condition, "KEY=VALUE", "a filter: every key must match, and one given twice has either value")
    add_list("--shared-account", key, "ID", "an account whose public chunks with no tags or cases are searched too")


def _page_size(text: str) -> int:
    if not re.fullmatch(r"[0-9]{1,5}", text) or not 1 <= int(text) <= MAX_LIMIT:
        raise argparse.ArgumentTypeError(f"give a whole number from 1 to {MAX_LIMIT}")
    return int(text)


def _day(text: str) -> date | None:
    if text in ("today", "any"):
        return datetime.now(UTC).date() if text == "today" else None
    with suppress(ValueError):
        return date.fromisoformat(text)
    raise argparse.ArgumentTypeError("give a date as YYYY-MM-DD, or today, or any to ignore dates")


def _case(text: str) -> dict[str, str]:
    workflow, colon, case_id = text.partition(":")
    if not colon:
        raise argparse.ArgumentTypeError("give a workflow and an id, such as claims:4711")
    return {"workflow": key(workflow), "case_id": key(case_id)}


def _condition(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError("give a key and a value, such as region=eu")
    return key(name), value


def _run(options: argparse.Namespace) -> int:
    from tidegate.cli._answer import respond
    from tidegate.cli._lookups import look_up

    return respond(look_up, options)
