"""How originals are laid out in a LangGraph store.

Each is packed, split into parts and written in base64, since PostgreSQL's JSON takes neither NUL nor lone surrogates.
The namespace is ("tidegate", "tool_output", account digest, thread digest), and the keys are "HANDLE-0", "HANDLE-1"…

An exchange with a store is a generator that yields batches of operations and is sent their results, so that one
description serves `run` and `arun`.
"""

from base64 import b64decode, b64encode
from collections.abc import Generator
from typing import Any, TypeVar

from langgraph.store.base import BaseStore, GetOp, Op, PutOp, SearchOp

from tidegate import StoreUnavailableError
from tidegate.tool_output._readback_handles import Scope

T = TypeVar("T")
Exchange = Generator[list[Op], list[Any], T]

_ROOT = ("tidegate", "tool_output")
_VERSION = 1
# A store's driver may encode a value on the event loop, so each stays small.
_PART_BYTES = 1 << 19
_ERASE_BATCH = 32


def saving(store: BaseStore, scope: Scope, originals: dict[str, bytes], ttl_minutes: float | None) -> Exchange[None]:
    ttl = (ttl_minutes or (store.ttl_config or {}).get("default_ttl")) if store.supports_ttl else None
    for handle, packed in originals.items():
        starts = range(0, len(packed), _PART_BYTES)
        # The first part goes last: an original is found only once all of it is there.
        for index, start in reversed(list(enumerate(starts))):
            data = b64encode(packed[start : start + _PART_BYTES]).decode()
            value = {"version": _VERSION, "parts": len(starts), "data": data}
            yield [PutOp((*_ROOT, *scope), f"{handle}-{index}", value, index=False, ttl=ttl)]


def loading(store: BaseStore, scope: Scope, handle: str) -> Exchange[bytes | None]:
    """None if any part is missing, damaged or of another version."""
    refresh = (store.ttl_config or {}).get("refresh_on_read", True)
    parts: list[bytes] = []
    count = 1
    while len(parts) < count:
        [item] = yield [GetOp((*_ROOT, *scope), f"{handle}-{len(parts)}", refresh_ttl=refresh)]
        if item is None or item.value.get("version") != _VERSION:
            return None
        try:
            count = int(item.value["parts"])
            parts.append(b64decode(item.value["data"]))
        except (KeyError, TypeError, ValueError):
            return None
    return b"".join(parts)


def erasing(prefix: tuple[str, ...]) -> Exchange[int]:
    """Erase the scopes that begin with `prefix`, and count their originals."""
    erased = 0
    while True:
        [items] = yield [SearchOp((*_ROOT, *prefix), limit=_ERASE_BATCH, refresh_ttl=False)]
        if not items:
            return erased
        yield [PutOp(item.namespace, item.key, None) for item in items]
        erased += sum(item.key.endswith("-0") for item in items)


def run(store: BaseStore, exchange: Exchange[T]) -> T:
    try:
        operations = next(exchange)
        while True:
            operations = exchange.send(store.batch(operations))
    except StopIteration as finished:
        result: T = finished.value
        return result
    except Exception as error:
        failure = _failure(store, error)
    raise failure


async def arun(store: BaseStore, exchange: Exchange[T]) -> T:
    try:
        operations = next(exchange)
        while True:
            operations = exchange.send(await store.abatch(operations))
    except StopIteration as finished:
        result: T = finished.value
        return result
    except Exception as error:
        failure = _failure(store, error)
    raise failure


def _failure(store: BaseStore, error: Exception) -> StoreUnavailableError:
    """Names the store's error and does not chain it, since its text may quote what was being written."""
    return StoreUnavailableError(
        f"{type(store).__name__} raised {type(error).__name__}. Check that it is set up, open and reachable."
    )
