"""What `tidegate steer` does to a store, and how the answers read."""

import argparse
import getpass
import os
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial

from pydantic import BaseModel, ValidationError

from tidegate._errors import ConfigurationError
from tidegate._principal import checked_key
from tidegate.cli._answer import Answer, quoted
from tidegate.cli._formats import table_to_terminal
from tidegate.cli._input import read_bytes
from tidegate.cli._location import Location
from tidegate.cli._page import NOTHING, Cell, Table, listed
from tidegate.reports._errors import printable
from tidegate.reports._gate import plural
from tidegate.steering import (
    MAX_STEERING_TEXT_BYTES,
    ActiveOverlay,
    AnchorMissingPolicy,
    OverlayChange,
    PlacementKind,
    PostgresSteeringStore,
    PutRequest,
    SqliteSteeringStore,
    SteeringStore,
    UnknownOverlayError,
)
from tidegate.steering._models import MAX_HISTORY, checked_overlay_id
from tidegate.steering._schema import TABLES
from tidegate.steering._scopes import EVERYONE, Scope
from tidegate.tool_output._decoding import detect_encoding

_PAGE_SIZE = 1000
_MOST_NAMED = 5
_MAX_INPUT_BYTES = 1_000_000  # room for the longest text in any encoding, with any line ending


def carry_out(options: argparse.Namespace) -> Answer:
    """Run the command that `options` names."""
    if options.everyone and (options.user or options.thread or options.account_only):
        raise ConfigurationError("--global reaches every account and cannot be narrowed: give --account in its place")
    scope, location = _scope(options.account, options.thread, options.user), Location.of(options)
    command = _command(options, scope)  # first, so that no connection waits on a slow pipe
    location.existing(TABLES, TABLES).close()
    with location.open(SqliteSteeringStore, PostgresSteeringStore) as store:
        return command(store, scope)


def _command(options: argparse.Namespace, scope: Scope) -> Callable[[SteeringStore, Scope], Answer]:
    if options.command == "history":
        return _history
    if options.command == "list":
        return partial(_list, alone=scope.kind != "account" or options.account_only, full=options.full)
    overlay_id, author = _overlay_id(options.overlay), options.author or _login_name()
    if options.command == "deactivate":
        return partial(_deactivate, overlay_id=overlay_id, author=author, reason=options.reason)
    return partial(_put, request=_request(options, scope, author))


# Reading the user's input


def _scope(account_id: str | None, thread_id: str | None, user_id: str | None) -> Scope:
    return Scope(account_id or "", thread_id or "", user_id or "")


def _overlay_id(given: str) -> str:
    try:
        return checked_overlay_id(given)
    except ConfigurationError as error:  # The likeliest cause is a text in the place of the id.
        raise ConfigurationError(f"after STORE comes the overlay's id, such as refunds: {error}") from None


def _login_name() -> str | None:
    with suppress(KeyError, OSError, ImportError, ConfigurationError):  # A container's user may have no name.
        return checked_key(getpass.getuser())
    return None


def _request(options: argparse.Namespace, scope: Scope, author: str | None) -> PutRequest:
    anchored = options.placement == PlacementKind.AFTER_INGRESS_TAIL
    if anchored and scope.kind != "thread":
        raise ConfigurationError("only a thread's overlay can be anchored: add --thread, or remove --placement")
    if options.anchor_missing_policy and not anchored:
        raise ConfigurationError(
            "--anchor-missing-policy is for an anchored overlay: add --placement after_ingress_tail"
        )
    fields = {
        "overlay_id": options.overlay,
        "message": {"text": _text(options), "role": options.role},
        "reason": options.reason,
        "placement": options.placement,
        "anchor_missing_policy": options.anchor_missing_policy or AnchorMissingPolicy.STABLE_PREFIX_FALLBACK,
        "expires_at": options.expires_at,
        "author": author,
    }
    try:
        return PutRequest.model_validate(fields)
    except ValidationError as error:
        raise ConfigurationError(error.errors()[0]["msg"].removeprefix("Value error, ")) from None


def _text(options: argparse.Namespace) -> str:
    """The instruction, with LF line endings, and with no byte-order mark or white space around it or after a line."""
    # Standard input is read only on request, or an unset $TEXT in a shell loop would put the rest of the loop's input.
    if (options.text is None) == (options.file is None):
        raise ConfigurationError("give the instruction in one way: as TEXT in quotes, with --file, or - for a pipe")
    if options.text in (None, "-"):
        text = _read(options.text or options.file, options.encoding)
    elif options.encoding is not None:
        raise ConfigurationError("--encoding is for --file or a pipe, and TEXT is neither: remove it")
    elif os.path.isfile(options.text):  # noqa: PTH113, as Path's can raise
        raise ConfigurationError("TEXT is the name of a file: put --file before it, or pipe in those very words")
    else:
        text = options.text
    lines = re.split(r"\r{0,2}\n|\r", text.lstrip("\ufeff"))
    return "\n".join(line.rstrip() for line in lines).strip()


def _read(file: str, encoding: str | None) -> str:
    """A byte that does not fit is an error, since the model would be told something else."""
    advice = f"shorten it to {MAX_STEERING_TEXT_BYTES:,} bytes of UTF-8"
    data = read_bytes(file, command="steer put", max_bytes=_MAX_INPUT_BYTES, if_too_large=advice)
    chosen = detect_encoding(data) if encoding is None else encoding
    try:
        text = data.decode(chosen)
    except UnicodeDecodeError as error:
        raise ConfigurationError(
            f"the input is not {chosen}, first at byte {error.start}: save it as UTF-8, or give its --encoding"
        ) from None
    except (LookupError, ValueError):
        raise ConfigurationError("--encoding is not a text encoding: give a name such as utf-16 or cp1251") from None
    if encoding is None and chosen == "cp1252":
        print("tidegate: the input is read as Windows-1252. If it is not, give its --encoding", file=sys.stderr)
    return text


# Acting


def _put(store: SteeringStore, scope: Scope, *, request: PutRequest) -> Answer:
    # Every read comes before the write, so that no failure is reported for a change that was made.
    notes = _same_id_notes(request.overlay_id, _wider(store, scope))
    state = store._writer(scope).put(request)
    if not state.active:
        raise ConfigurationError(
            "the expiry passed before the overlay was stored, so it is not active: give a later one"
        )
    line = (
        f"{state.overlay_id}: revision {state.revision} is active for {_name(scope)} {_lifetime(request.expires_at)}\n"
    )
    data = {**scope.described(), **_dumped(state), "expires_at": None}
    data |= request.model_dump(mode="json", include={"expires_at"})
    return Answer(True, data, lambda: line, notes)


def _deactivate(store: SteeringStore, scope: Scope, *, overlay_id: str, author: str | None, reason: str) -> Answer:
    writer = store._writer(scope)
    active = [overlay.overlay_id for overlay in writer.overlays()]
    others = _wider(store, scope)
    if overlay_id not in active and scope.account_id:  # The scope may be what is mistaken.
        others = [*store.global_writer().overlays(), *_all_of(store, scope.account_id)]
    notes = _same_id_notes(overlay_id, others)
    try:
        state = writer.deactivate(overlay_id, author=author, reason=reason)
    except UnknownOverlayError:
        known = f"; active in that scope: {_some(active)}" if active else ""
        notes.insert(0, f"there is no overlay {overlay_id!r} for {_name(scope)}{known}")
        unknown = {"overlay_id": overlay_id, "revision": None, "slot_ordinal": None, "active": False}
        return Answer(False, scope.described() | unknown, str, notes)
    line = f"{overlay_id}: {'deactivated' if overlay_id in active else 'was already inactive'} for {_name(scope)}\n"
    return Answer(True, scope.described() | _dumped(state), lambda: line, notes)


def _list(store: SteeringStore, scope: Scope, *, alone: bool, full: bool) -> Answer:
    found = store._writer(scope).overlays() if alone or not scope.account_id else list(_all_of(store, scope.account_id))
    wider = _wider(store, scope)
    notes = [] if found else [f"there is no active overlay for {_name(scope)}"]
    for each in _wider_scopes(scope):
        if count := sum(overlay.scope == each.kind for overlay in wider):
            what, flags = ("global", "--global") if each.kind == "global" else ("account-wide", "--account-only")
            verb = "applies" if count == 1 else "apply"
            notes.append(f"{plural(count, f'{what} overlay')} also {verb}: see tidegate steer list with {flags}")
    if scope.kind == "thread":
        notes.append("overlays for the thread's user apply too: see tidegate steer list with --user")
    data = {"overlays": [*map(_dumped, found)], "wider": [*map(_dumped, wider)]}
    return Answer(bool(found), data, partial(_overlays_text, found, full=full), notes)


def _history(store: SteeringStore, scope: Scope) -> Answer:
    changes = store._writer(scope).history()
    notes = [] if changes else [f"no change is recorded for {_name(scope)}"]
    if not changes and scope.kind == "account":
        notes.append("each user and thread has a history of its own: add --user or --thread")
    if len(changes) >= MAX_HISTORY:
        notes.append(f"a scope keeps only its last {MAX_HISTORY} changes")
    data = {**scope.described(), "changes": [*map(_dumped, changes)]}
    return Answer(bool(changes), data, partial(_history_text, changes), notes)


def _all_of(store: SteeringStore, account_id: str) -> Iterator[ActiveOverlay]:
    read = partial(store.overlays, account_id=account_id, limit=_PAGE_SIZE)
    yield from (page := read())
    while page.next_cursor:
        yield from (page := read(cursor=page.next_cursor))


def _wider_scopes(scope: Scope) -> list[Scope]:
    """The scopes that are known to reach the same conversations. A store does not know whose a thread is."""
    return sorted({EVERYONE, Scope(scope.account_id)} - {scope})


def _wider(store: SteeringStore, scope: Scope) -> list[ActiveOverlay]:
    return [overlay for each in _wider_scopes(scope) for overlay in store._writer(each).overlays()]


def _dumped(model: BaseModel) -> dict[str, object]:
    return model.model_dump(mode="json")


# Wording. All that comes from the store passes through `printable` or `repr`.


def _name(scope: Scope) -> str:
    if scope == EVERYONE:
        return "every account"
    within = scope.thread_id or scope.user_id
    return (f"the {scope.kind} {within!r} of " if within else "") + f"the account {scope.account_id!r}"


def _audience(overlay: ActiveOverlay) -> str:
    return _name(_scope(overlay.account_id, overlay.thread_id, overlay.user_id))


def _same_id_notes(overlay_id: str, others: Sequence[ActiveOverlay]) -> list[str]:
    scopes = [_audience(overlay) for overlay in others if overlay.overlay_id == overlay_id]
    return [f"another overlay named {overlay_id!r} stays active for {_some(scopes)}"] if scopes else []


def _some(names: Sequence[str]) -> str:
    more = f" and {len(names) - _MOST_NAMED:,} more" if len(names) > _MOST_NAMED else ""
    return ", ".join(names[:_MOST_NAMED]) + more


def _overlays_text(overlays: Sequence[ActiveOverlay], *, full: bool) -> str:
    return "\n".join("".join(f"{line}\n" for line in _overlay_lines(overlay, full=full)) for overlay in overlays)


def _overlay_lines(overlay: ActiveOverlay, *, full: bool) -> Iterator[str]:
    anchored = overlay.placement == PlacementKind.AFTER_INGRESS_TAIL
    details = [
        f"revision {overlay.revision}",
        f"put {_moment(overlay.put_at)}" if overlay.put_at else None,
        f"by {overlay.author!r}" if overlay.author else None,
        f"reason {overlay.reason}",
        f"{overlay.placement} with {overlay.anchor_missing_policy}" if anchored else None,
        f"role {overlay.role}" if overlay.role != "system" else None,
    ]
    yield printable(f"{overlay.overlay_id}: for {_audience(overlay)} {_lifetime(overlay.expires_at)}")
    yield printable(f"   {', '.join(filter(None, details))}")
    yield from quoted(overlay.text, full=full)


def _history_text(changes: Sequence[OverlayChange]) -> str:
    rows = [
        [
            Cell(_moment(change.at)),
            Cell(change.operation),
            listed([change.overlay_id]),
            listed([change.author or ""]),
            listed([change.reason or ""]),
            Cell(_moment(change.expires_at)) if change.expires_at else NOTHING,
            Cell(str(change.revision)),
        ]
        for change in changes
    ]
    labels = ["Time", "Change", "Overlay", "Author", "Reason", "Expires"]
    return table_to_terminal(Table("History", labels, ["Revision"], rows)) if rows else ""


def _lifetime(expires_at: datetime | None) -> str:
    if expires_at is None:
        return "until it is deactivated"
    left = round((expires_at - datetime.now(UTC)).total_seconds())
    minutes = round(left / 60)
    parts = {"d": minutes // 1440, "h": minutes // 60 % 24, "m": minutes % 60} if left >= 60 else {"s": max(1, left)}
    return f"until {_moment(expires_at)} (in {' '.join(f'{count}{unit}' for unit, count in parts.items() if count)})"


def _moment(moment: datetime) -> str:
    """In UTC, as `--until` takes it."""
    return moment.astimezone(UTC).isoformat(timespec="seconds").replace("+00:00", "Z")
