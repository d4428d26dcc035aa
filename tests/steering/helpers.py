"""Shorthand for the steering tests."""

import os
import traceback

from tidegate.steering import Message, PostgresSteeringStore, PutRequest, SqliteSteeringStore

PREFIX, TAIL = "stable_prefix", "after_ingress_tail"
KINDS = ["global", "account", "user", "thread"]
SCOPE = {"account_id": "acme", "thread_id": "t1"}


def overlay(
    overlay_id="rule", text="Be brief.", placement=PREFIX, *, role="system", reason="policy", strict=False, **more
):
    return PutRequest(
        overlay_id=overlay_id,
        message=Message(text=text, role=role),
        reason=reason,
        placement=placement,
        anchor_missing_policy="fail_closed" if strict else "stable_prefix_fallback",
        **more,
    )


def writers_of(store, account_id="acme", user_id="u1", thread_id="t1"):
    """A writer for each scope of one conversation, widest first."""
    return {
        "global": store.global_writer(),
        "account": store.account_writer(account_id=account_id),
        "user": store.user_writer(account_id=account_id, user_id=user_id),
        "thread": store.writer(account_id=account_id, thread_id=thread_id),
    }


def given(store, account_id="acme", user_id="u1", thread_id="t1"):
    """The texts that a model call gets in its system prompt."""
    from langchain_tidegate.steering import steer  # not at the top, for the sake of workers that must start quickly

    steered = steer(["hi"], store, account_id=account_id, thread_id=thread_id, user_id=user_id)
    return steered[0].text.split("\n\n") if steered[0].type == "system" else []


def everything_in(store):
    """All that a store holds, as text, whether or not its methods would show it."""
    storage = store._storage
    if not hasattr(storage, "_database"):
        kept = [each for scopes in storage._accounts.values() for each in scopes.values()]
        return str([tuple(item) for overlays, history in kept for item in (*overlays, *history)])
    return str([storage._database.query(f"SELECT * FROM steering_{table}") for table in ("slots", "history")])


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
