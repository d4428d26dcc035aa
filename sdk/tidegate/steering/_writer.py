"""The writers that a store gives out."""

from functools import partial
from typing import Protocol, runtime_checkable

from tidegate._principal import checked_key
from tidegate.steering._models import (
    ActiveOverlay,
    Observer,
    Operation,
    OverlayChange,
    PutRequest,
    State,
    checked_overlay_id,
    checked_reason,
    checked_request,
)
from tidegate.steering._overlays import announce, deactivate, put
from tidegate.steering._scopes import Scope
from tidegate.steering._storage import Edit, Storage


@runtime_checkable
class Writer(Protocol):
    """The part of `ScopeWriter` that changes overlays, as a protocol for your own wrappers and test doubles."""

    def put(self, request: PutRequest) -> State: ...

    def deactivate(self, overlay_id: str) -> State: ...

    def states(self) -> list[State]: ...

    def erase(self) -> None: ...

    async def aput(self, request: PutRequest) -> State: ...

    async def adeactivate(self, overlay_id: str) -> State: ...

    async def astates(self) -> list[State]: ...

    async def aerase(self) -> None: ...


class ScopeWriter:
    """Writes and reads back the overlays of one scope: a thread, a user, an account or everyone. A store builds it.

    It works from any thread. Every change is atomic, and holds from the next model call in every process.

    Example:
        >>> from tidegate.steering import MemorySteeringStore, Message
        >>> writer = MemorySteeringStore().account_writer(account_id="acme")
        >>> pause = Message(text="Refunds are paused.")
        >>> _ = writer.put(PutRequest(overlay_id="refunds", message=pause, reason="outage", author="on-call"))
        >>> [overlay.text for overlay in writer.overlays()]
        ['Refunds are paused.']
        >>> _ = writer.deactivate("refunds", author="billing", reason="resolved")
        >>> [(change.operation, change.author, change.reason) for change in writer.history()]
        [('put', 'on-call', 'outage'), ('deactivate', 'billing', 'resolved')]
    """

    def __init__(self, storage: Storage, scope: Scope, observer: Observer | None) -> None:
        self._storage = storage
        self._scope = scope
        self._observer = observer

    def put(self, request: PutRequest) -> State:
        """Add or replace an overlay. Repeating the active one changes nothing. Past a cap: `OverlayLimitError`."""
        request = checked_request(request)
        return self._apply("put", request.overlay_id, partial(put, scope=self._scope, request=request))

    def deactivate(self, overlay_id: str, *, author: str | None = None, reason: str | None = None) -> State:
        """Withdraw an overlay and drop its text. An id that was never put raises `UnknownOverlayError`.

        `author` and `reason` go in the history, under the rules of `PutRequest`. The reason defaults to the put's.
        """
        edit = partial(
            deactivate,
            overlay_id=checked_overlay_id(overlay_id),
            author=None if author is None else checked_key(author, "author"),
            reason=None if reason is None else checked_reason(reason),
        )
        return self._apply("deactivate", overlay_id, edit)

    def states(self) -> list[State]:
        """Every overlay of the scope, inactive ones too, in slot order."""
        return [overlay.state() for overlay in self._storage.load(self._scope)]

    def overlays(self) -> list[ActiveOverlay]:
        """The scope's active overlays with their text, in slot order. Never show them to a client."""
        return [overlay.described() for overlay in self._storage.load(self._scope) if overlay.active]

    def history(self) -> list[OverlayChange]:
        """The scope's last 200 puts and deactivations, oldest first. They hold no text."""
        return [change.described() for change in self._storage.history(self._scope)]

    def erase(self) -> None:
        """Forget the overlays and history of this scope, and of no other. Revisions and slots start again from 1."""
        self._storage.erase(self._scope)

    async def aput(self, request: PutRequest) -> State:
        return await self._storage.offload_write(self._scope, self.put, request)

    async def adeactivate(self, overlay_id: str, *, author: str | None = None, reason: str | None = None) -> State:
        return await self._storage.offload_write(self._scope, self.deactivate, overlay_id, author=author, reason=reason)

    async def astates(self) -> list[State]:
        return await self._storage.offload(self.states)

    async def aoverlays(self) -> list[ActiveOverlay]:
        return await self._storage.offload(self.overlays)

    async def ahistory(self) -> list[OverlayChange]:
        return await self._storage.offload(self.history)

    async def aerase(self) -> None:
        await self._storage.offload_write(self._scope, self.erase)

    def _apply(self, operation: Operation, overlay_id: str, edit: Edit) -> State:
        overlays, changed = self._storage.update(self._scope, edit)
        announce(operation, changed, self._observer, self._scope.account_id)
        return next(overlay for overlay in overlays if overlay.overlay_id == overlay_id).state()
