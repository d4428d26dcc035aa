"""Lets one procedure serve sync and async callers: it yields each batch for a store, and `run` or `arun` sends it."""

from collections.abc import Generator
from typing import Any, TypeVar

from langgraph.store.base import BaseStore, Op

from tidegate import StoreUnavailableError

T = TypeVar("T")
Exchange = Generator[tuple[BaseStore, list[Op]], Any, T]


def batch(store: BaseStore, *operations: Op) -> Exchange[list[Any]]:
    """The results of `operations`. A store's error is named and not chained, since it may quote what was written."""
    reply: list[Any] | type[Exception] = yield store, list(operations)
    if isinstance(reply, type):
        raise StoreUnavailableError(
            f"{type(store).__name__} raised {reply.__name__}. Check that it is set up, open and reachable."
        )
    return reply


def run(exchange: Exchange[T]) -> T:
    reply: object = None
    while isinstance(step := _advance(exchange, reply), tuple):
        store, operations = step
        try:
            reply = store.batch(operations)
        except Exception as error:
            reply = type(error)
    result: T = step.value
    return result


async def arun(exchange: Exchange[T]) -> T:
    reply: object = None
    while isinstance(step := _advance(exchange, reply), tuple):
        store, operations = step
        try:
            reply = await store.abatch(operations)
        except Exception as error:
            reply = type(error)
    result: T = step.value
    return result


def _advance(exchange: Exchange[Any], reply: object) -> tuple[BaseStore, list[Op]] | StopIteration:
    try:
        return exchange.send(reply)
    except StopIteration as finished:
        return finished
