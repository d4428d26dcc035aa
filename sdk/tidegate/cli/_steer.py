"""`tidegate steer put | list | deactivate | history`: their arguments."""

import argparse
import re
from contextlib import suppress
from datetime import UTC, datetime, time, timedelta
from typing import Any

from tidegate.cli._input import key
from tidegate.cli._location import add_store_arguments

# Everything else is imported when a command runs, so that `tidegate trim` does not wait for it.

PLACEMENTS = ("stable_prefix", "after_ingress_tail")
POLICIES = ("stable_prefix_fallback", "fail_closed")
ROLES = ("system", "developer", "user", "assistant")
DEFAULT_REASON = "operator"

_DESCRIPTION = """\
Change or read the overlays in a steering store. Every worker that shares the store sees a change
at its next model call. These commands are for operators: whoever can open the store can steer any
account.

Every command needs one scope. Ids must match the agent's exactly, since a store cannot tell a
mistyped account from one that has no overlays yet. An empty or repeated id is an error, and
`--global` cannot be abbreviated, so an unset shell variable never widens a scope.

No store is created or migrated. One of an older format is refused, since migrating it would stop
the workers that use it: upgrade those first."""
_EPILOG = """\
Times are printed in UTC, and hints go to standard error. In text, ids and authors, controls, other
invisible characters and the first character of a CI command are spelled out, such as `\\x1b`. For a
value exactly as it is stored, use `--format json`. There the scope is `scope`, `account_id`,
`user_id` and `thread_id`, and a field that does not apply is null.

Example:

    tidegate steer put env:DATABASE_URL refunds "Refunds are paused." --account acme --for 2h"""
_DETAILS = {
    "put": """\
A put replaces the whole overlay, so without `--for` or `--until` it never expires, even if the one
before did. The model is not told the expiry, so say it in the text if it matters. The text gets LF
line endings, and loses a byte-order mark and the white space around it and at the end of each line.

The JSON has the scope, the fields of the `State`, and `expires_at`.
Exit codes: 0 when it is stored, 2 for bad input or a failure.""",
    "list": """\
A conversation gets the overlays of its wider scopes too, even under the same id, so the global and
account-wide ones that also apply are counted. A store does not know whose a thread is: list the
user's overlays with `--user`.

The JSON has all the `overlays`, and in `wider` those that also apply, each an `ActiveOverlay`.
Exit codes: 0 if any is active, 1 if none is, whatever `wider` holds, 2 for bad input or a failure.""",
    "deactivate": """\
The JSON has the scope and the fields of the `State`. For an unknown id, `revision` and
`slot_ordinal` are null.
Exit codes: 0 when it is inactive, even if it already was, 1 if the scope has no such id, 2 for bad
input or a failure.""",
    "history": """\
A scope keeps its last 200 changes, without their text.

The JSON has the scope and its `changes`, oldest first, each an `OverlayChange`.
Exit codes: 0 if a change is recorded, 1 if none is, 2 for bad input or a failure.""",
}
_UNITS = {"w": "weeks", "d": "days", "h": "hours", "m": "minutes", "s": "seconds"}
_DURATION = re.compile(" ?".join(rf"(?:(?P<{name}>[0-9]+(?:\.[0-9]+)?){unit})?" for unit, name in _UNITS.items()))
# Stricter than `fromisoformat`, which would read 2027-01 as 20:27 at an offset of one hour.
_TIME = re.compile(
    r"(?:(?P<day>\d{4}-\d\d-\d\d)[T ])?(?P<clock>\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?)"
    r" ?(?:(?P<utc>Z|UTC)|(?P<offset>[+-]\d\d(?::?[0-5]\d)?))?",
    re.ASCII | re.IGNORECASE,
)


class _Once(argparse.Action):
    """Refuses a second value. argparse would keep the last, and the other account would be missed in silence."""

    def __call__(self, parser: argparse.ArgumentParser, options: argparse.Namespace, value: Any, _: Any = None) -> None:
        if getattr(options, self.dest) is not None:
            raise argparse.ArgumentError(self, "it is given twice: run the command once for each")
        setattr(options, self.dest, value)


def configure(parser: argparse.ArgumentParser) -> None:
    """Add the subcommands."""
    parser.description, parser.epilog = _DESCRIPTION, _EPILOG
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)

    def add(name: str, purpose: str, operands: str = "") -> argparse.ArgumentParser:
        command = commands.add_parser(
            name,
            help=purpose,
            usage=f"%(prog)s STORE {operands}(--account ID [--user ID | --thread ID] | --global) [options]",
            description=f"{purpose.capitalize()}.",
            epilog=_DETAILS[name],
            allow_abbrev=False,  # so that nothing but --global reaches everyone
        )
        command.set_defaults(run=_run, command=name, account_only=False)
        add_store_arguments(command)
        _add_scope(command, listing=name == "list")
        return command

    put = add("put", "add or replace an overlay, from the next model call on", "OVERLAY (TEXT | - | --file FILE) ")
    _add_change(put)
    _add_overlay(put)
    listing = add("list", "show the active overlays, with their text")
    listing.add_argument("--full", action="store_true", help="print each overlay's whole text, not just 300 characters")
    _add_change(add("deactivate", "withdraw an overlay and drop its text", "OVERLAY "))
    add("history", "show who changed the overlays of one scope, when and why")


def _add_scope(command: argparse.ArgumentParser, *, listing: bool) -> None:
    group = command.add_argument_group("the scope")
    wide, narrow = group.add_mutually_exclusive_group(required=True), group.add_mutually_exclusive_group()
    an_id: dict[str, Any] = {"type": key, "action": _Once, "metavar": "ID"}
    account = (
        "the tenant's overlays, with those of all its users and threads"
        if listing
        else "every conversation of this tenant"
    )
    wide.add_argument("--account", **an_id, help=account)
    wide.add_argument("--global", dest="everyone", action="store_true", help="the scope that reaches every account")
    narrow.add_argument("--user", **an_id, help="with --account: one user's conversations")
    narrow.add_argument("--thread", **an_id, help="with --account: one conversation")
    if listing:
        narrow.add_argument(
            "--account-only", action="store_true", help="with --account: leave out its users and threads"
        )


def _add_change(command: argparse.ArgumentParser) -> None:
    an_id = "the overlay's id in this scope, such as refunds: 1 to 128 characters from A-Z a-z 0-9 _ . -"
    command.add_argument("overlay", metavar="OVERLAY", help=an_id)
    add = command.add_argument_group("for the history").add_argument
    add("--author", type=key, metavar="NAME", help="who makes the change, unverified (default: your login name)")
    add(
        "--reason",
        default=DEFAULT_REASON,
        metavar="CODE",
        help=f"why, in 1 to 64 of the id's characters, such as incident-4711 (default: {DEFAULT_REASON})",
    )


def _add_overlay(put: argparse.ArgumentParser) -> None:
    # With nargs="?", older versions of argparse would not find a TEXT that follows an option.
    text = "the instruction, in quotes, or - for standard input. The name of an existing file is refused: use --file"
    put.add_argument("text", metavar="TEXT", help=text).required = False
    group = put.add_argument_group("the overlay")
    add, expiry = group.add_argument, group.add_mutually_exclusive_group().add_argument
    add("--file", action=_Once, metavar="FILE", help="read the instruction from a file")
    add(
        "--encoding",
        metavar="NAME",
        help="the encoding of the file or standard input, in which a byte that does not fit is an error "
        "(default: UTF-8, UTF-16, UTF-32 and Windows-1252 are told apart)",
    )
    expiry(
        "--for",
        dest="expires_at",
        type=_after,
        metavar="DURATION",
        help="expire after a time in w, d, h, m and s, such as 30m, 1h30m or 7d",
    )
    expiry(
        "--until",
        dest="expires_at",
        type=_at,
        metavar="TIME",
        help="expire at a future time with an offset: 18:00+01:00 for today, or 2031-01-31T17:00Z (default: never)",
    )
    add(
        "--placement",
        choices=PLACEMENTS,
        default=PLACEMENTS[0],
        help="where the overlay goes; after_ingress_tail needs --thread (default: %(default)s)",
    )
    add(
        "--anchor-missing-policy",
        choices=POLICIES,
        help=f"what after_ingress_tail does when its anchor is missing (default: {POLICIES[0]})",
    )
    add("--role", choices=ROLES, default=ROLES[0], help="the role under native delivery (default: %(default)s)")


def _after(text: str) -> datetime:
    parts = _DURATION.fullmatch(text.strip())
    try:
        if parts and (duration := timedelta(**{unit: float(count) for unit, count in parts.groupdict("0").items()})):
            return datetime.now(UTC) + duration
    except OverflowError:
        raise argparse.ArgumentTypeError("it is too long: leave it out for an overlay that never expires") from None
    raise argparse.ArgumentTypeError("give a time above zero in s, m, h, d or w, such as 30m, 2h, 1h30m or 7d")


def _at(text: str) -> datetime:
    now = datetime.now(UTC)
    if parts := _TIME.fullmatch(text.strip()):
        with suppress(ValueError, OverflowError):
            return _in_the_future(parts, now)
    raise argparse.ArgumentTypeError(
        "give a 24-hour time with an offset, such as 18:00+01:00 for today or 2031-01-31T17:00Z, or use --for"
    )


def _in_the_future(parts: re.Match[str], now: datetime) -> datetime:
    hours, _, rest = parts["clock"].partition(":")
    clock = time.fromisoformat(f"{hours:0>2}:{rest}{'Z' if parts['utc'] else parts['offset'] or ''}")
    if clock.tzinfo is None:
        here = now.astimezone().isoformat(timespec="minutes")[-6:]
        raise argparse.ArgumentTypeError(
            f"the time has no offset, so its zone is unknown: add one, such as Z for UTC. This machine's is now {here}"
        )
    there = now.astimezone(clock.tzinfo)
    moment = datetime.combine(datetime.fromisoformat(parts["day"]) if parts["day"] else there, clock)
    if moment <= now:
        raise argparse.ArgumentTypeError(
            f"{moment.isoformat(timespec='seconds')} is in the past, as it is now {there.isoformat(timespec='seconds')}"
            ": give a later time, with its date if that is not today"
        )
    return moment.astimezone(UTC)


def _run(options: argparse.Namespace) -> int:
    from tidegate.cli._answer import respond
    from tidegate.cli._overlays import carry_out

    return respond(carry_out, options)
