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


def configure(parser: argparse.ArgumentParser) -> None:
    """Add the subcommands."""
    parser.description = "Look inside a knowledge store. Nothing is created, migrated or written."
    parser.epilog = "Exit codes: 0 when something is found or visible, 1 when nothing is, 2 for bad input or a failure."
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)

    def add(name: str, purpose: str) -> argparse.ArgumentParser:
        command = commands.add_parser(name, help=purpose, description=f"{purpose.capitalize()}.", epilog=parser.epilog)
        command.set_defaults(run=_run, command=name)
        add_store_arguments(command)
        command.add_argument("--account", type=key, required=True, metavar="ID", help="the tenant")
        return command

    sources = add("sources", "list an account's sources, whoever may read them")
    sources.add_argument("--part", type=key, metavar="NAME", help="only those that were synced as this part")
    _add_paging(sources, "sources", default=100)
    sources.add_argument("--all", action="store_true", help="go on to the last page")

    search = add("search", "search by words, as one caller")
    search.add_argument("query", metavar="QUERY", help="plain text, in quotes if it is several words")
    _add_paging(search, "chunks", default=10)
    search.add_argument("--full", action="store_true", help="print each chunk's whole text")
    _add_caller(search)

    explain = add("explain", "say what hides a source from one caller")
    explain.add_argument("source", type=key, metavar="SOURCE", help="a source id, as `sources` lists it")
    _add_caller(explain)


def _add_paging(command: argparse.ArgumentParser, what: str, *, default: int) -> None:
    add = command.add_argument
    add("--limit", type=_page_size, default=default, metavar="N", help=f"{what} on a page (default: {default})")
    add("--cursor", metavar="TEXT", help="go on from an earlier page, which gives this value")


def _add_caller(command: argparse.ArgumentParser) -> None:
    add = command.add_argument_group("the caller and the request").add_argument

    def add_list(flag: str, kind: Callable[[str], object], metavar: str, purpose: str) -> None:
        add(flag, type=kind, action="append", default=[], metavar=metavar, help=f"{purpose}; can be repeated")

    add_list("--permission", key, "TAG", "a tag that the caller holds")
    add("--clearance", choices=CLEARANCES, default="internal", help="the most the caller may read (default: internal)")
    add("--user", type=key, metavar="ID", help="the caller's user id, which plays no part in a store's access rule")
    add("--as-of", type=_day, default="today", metavar="DATE", help="YYYY-MM-DD, or any (default: today in UTC)")
    add_list("--case", _case, "WORKFLOW:ID", "a case in hand")
    add("--source-policy", choices=SOURCE_POLICIES, default="any_source", help="(default: any_source)")
    add_list("--where", _condition, "KEY=VALUE", "a metadata filter, in which a key given twice may have either value")
    add_list("--shared-account", key, "ID", "an account whose open chunks are searched too")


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
