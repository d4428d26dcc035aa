"""Shorthand for the steering tests."""

import os
import traceback

from tidegate.steering import Message, PostgresSteeringStore, PutRequest, SqliteSteeringStore

PREFIX, TAIL = "stable_prefix", "after_ingress_tail"
SCOPE = {"account_id": "acme", "thread_id": "t1"}


def overlay(overlay_id="rule", text="Be brief.", placement=PREFIX, *, role="system", reason="policy", strict=False):
    return PutRequest(
        overlay_id=overlay_id,
        message=Message(text=text, role=role),
        reason=reason,
        placement=placement,
        anchor_missing_policy="fail_closed" if strict else "stable_prefix_fallback",
    )


def open_at(location, **options):
    """The store at `sqlite:PATH` or `postgres:SCHEMA`, a form that can be handed to another process."""
    kind, _, name = location.partition(":")
    if kind == "sqlite":
        return SqliteSteeringStore(name, **options)
    return PostgresSteeringStore(os.environ["TIDEGATE_POSTGRES_URL"], schema=name, **options)


def told(error):
    """All that an error says, with its chain, hidden or not."""
    parts = []
    while error:
        parts += [*traceback.format_exception_only(error), repr(error)]
        error = error.__cause__ or error.__context__
    return "".join(parts)
