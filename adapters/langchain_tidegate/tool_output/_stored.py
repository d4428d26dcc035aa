"""How originals are laid out in a LangGraph store.

Each is packed, split into parts and written in base64, since PostgreSQL's JSON takes neither NUL nor lone surrogates.
The namespace is ("tidegate", "tool_output", account digest, thread digest), and the keys are "HANDLE-0", "HANDLE-1"…
"""

from base64 import b64decode, b64encode
from typing import Any

from langgraph.store.base import BaseStore, GetOp, Op, PutOp, SearchOp

from tidegate import StoreUnavailableError
from tidegate._steps import Call, Steps
from tidegate.tool_output._readback_handles import Scope

_ROOT = ("tidegate", "tool_output")
_VERSION = 1
# A store's driver may encode a value on the event loop, so each stays small.
_PART_BYTES = 1 << 19
_ERASE_BATCH = 32


def saving(store: BaseStore, scope: Scope, originals: dict[str, bytes], ttl_minutes: float | None) -> Steps[None]:
    ttl = (ttl_minutes or (store.ttl_config or {}).get("default_ttl")) if store.supports_ttl else None
    for handle, packed in originals.items():
        starts = range(0, len(packed), _PART_BYTES)
        # The first part goes last: an original is found only once all of it is there.
        for index, start in reversed(list(enumerate(starts))):
            data = b64encode(packed[start : start + _PART_BYTES]).decode()
            value = {"version": _VERSION, "parts": len(starts), "data": data}
            yield from _batch(store, PutOp((*_ROOT, *scope), f"{handle}-{index}", value, index=False, ttl=ttl))


def loading(store: BaseStore, scope: Scope, handle: str) -> Steps[bytes | None]:
    """None if any part is missing, damaged or of another version."""
    refresh = (store.ttl_config or {}).get("refresh_on_read", True)
    parts: list[bytes] = []
    count = 1
    while len(parts) < count:
        [item] = yield from _batch(store, GetOp((*_ROOT, *scope), f"{handle}-{len(parts)}", refresh_ttl=refresh))
        if item is None or item.value.get("version") != _VERSION:
            return None
        try:
            count = int(item.value["parts"])
            parts.append(b64decode(item.value["data"]))
        except (KeyError, TypeError, ValueError):
            return None
    return b"".join(parts)


def erasing(store: BaseStore, prefix: tuple[str, ...]) -> Steps[int]:
    """Erase the scopes that begin with `prefix`, and count their originals."""
    erased = 0
    while True:
        [items] = yield from _batch(store, SearchOp((*_ROOT, *prefix), limit=_ERASE_BATCH, refresh_ttl=False))
        if not items:
            return erased
        yield from _batch(store, *(PutOp(item.namespace, item.key, None) for item in items))
        erased += sum(item.key.endswith("-0") for item in items)


def _batch(store: BaseStore, *operations: Op) -> Steps[list[Any]]:
    """The results of `operations`. A store's error is named and not chained, since it may quote what was written."""
    try:
        results: list[Any] = yield Call.method(store, "batch", list(operations))
        return results
    except Exception as error:
        failure = type(error).__name__
    raise StoreUnavailableError(
        f"{type(store).__name__} raised {failure}. Check that it is set up, open and reachable."
    )
