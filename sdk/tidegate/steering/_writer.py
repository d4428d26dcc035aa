"""The writers that a store gives out."""

from dataclasses import dataclass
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

    def put(self, request: PutRequest) -> State:
        """As `ScopeWriter.put`."""
        ...

    def deactivate(self, overlay_id: str) -> State:
        """As `ScopeWriter.deactivate`."""
        ...

    def states(self) -> list[State]:
        """As `ScopeWriter.states`."""
        ...

    def erase(self) -> None:
        """As `ScopeWriter.erase`."""
        ...

    async def aput(self, request: PutRequest) -> State: ...

    async def adeactivate(self, overlay_id: str) -> State: ...

    async def astates(self) -> list[State]: ...

    async def aerase(self) -> None: ...


@dataclass(repr=False, eq=False)
class ScopeWriter:
    """Changes and reads back the overlays of one scope: a thread, a user, an account or everyone.

    Get one from a store's `writer`, `user_writer`, `account_writer` or `global_writer`. It works from any thread, and
    touches no other scope. Every change is atomic, and holds from the next model call in every process.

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

    _storage: Storage
    _scope: Scope
    _observer: Observer | None

    def put(self, request: PutRequest) -> State:
        """Add an overlay, or replace the one with the same id, and return its state.

        | You put | Revision | Slot | Anchor |
        |---|---|---|---|
        | A new id | 1 | The next | |
        | What is already active | Same | Same | Stays |
        | Another text, role, policy, reason, author or expiry | +1 | Same | Stays |
        | Another placement | +1 | The next | Pinned afresh |
        | An inactive id | +1 | Same, unless the placement differs | Pinned afresh |

        Raises:
            OverlayLimitError: The scope would hold more than 64 active overlays or 256 KiB of active text.
            ConfigurationError: The request asks for an anchor, and the scope is not a thread. A refused put changes
                nothing.
        """
        request = checked_request(request)
        return self._apply("put", request.overlay_id, partial(put, scope=self._scope, request=request))

    def deactivate(self, overlay_id: str, *, author: str | None = None, reason: str | None = None) -> State:
        """Withdraw an overlay, drop its text and anchor, and return its state.

        It keeps its slot, and its revision rises by one unless it was already inactive. Expiry has the same effect,
        but leaves the revision as it is.

        Args:
            overlay_id: The id that it was put under.
            author: Who is withdrawing it, for the history. The rules are those of `PutRequest`.
            reason: A reason code for the history. The default is the put's.

        Raises:
            UnknownOverlayError: The id was never put in this scope.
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
        """Forget this scope's overlays and history, leaving no record. Call it when you delete the thread or the user.

        Revisions and slots start again from 1. Erasing a user does not touch their threads, which are not tied to a
        user, or their name as the `author` in other scopes.
        """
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
