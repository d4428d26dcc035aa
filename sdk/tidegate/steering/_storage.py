"""What steering needs of the place where overlays are kept, and the simplest such place: a dictionary."""

import threading
from collections.abc import Callable, Sequence
from itertools import islice
from typing import NamedTuple, Protocol

from tidegate._sql.database import P, T, closed
from tidegate.steering._models import MAX_HISTORY
from tidegate.steering._overlays import Change, Overlay, changes, merged, now
from tidegate.steering._scopes import Conversation, Scope

Edit = Callable[[Sequence[Overlay]], list[Overlay]]
"""Takes all of a scope's overlays, and returns those that it changed."""


class Updated(NamedTuple):
    """The outcome of an edit."""

    overlays: list[Overlay]
    """All of the scope's overlays afterwards, in slot order."""
    changed: list[Overlay]


class Storage(Protocol):
    """Loads and saves, safely across threads. Failures are `StoreError`s.

    Overlays come in order of scope and then of slot, and as of now: an expired one is inactive. Its stored text is
    cleared by the next edit of any scope, by a load that meets it, or by the load of a page.
    """

    def load(self, scope: Scope) -> Sequence[Overlay]: ...

    def load_active(self, conversation: Conversation) -> Sequence[Overlay]:
        """Those of all the conversation's scopes, in one read."""

    def load_page(self, scope: Scope, slot: int, limit: int) -> Sequence[Overlay]:
        """The first active overlays after this slot of this scope, in any scope of its account."""

    def history(self, scope: Scope) -> Sequence[Change]:
        """Oldest first."""

    def update(self, scope: Scope, edit: Edit) -> Updated:
        """Load, apply `edit` and save what it returns, as one atomic step. If it raises, nothing changes."""

    def erase(self, scope: Scope) -> None: ...

    def erase_account(self, account_id: str) -> None: ...

    async def offload(self, function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """Call a function that reads this storage, without making the event loop wait for I/O."""

    async def offload_write(self, scope: Scope, function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """The same for a function that writes to `scope`. Its wait for a turn holds up no read."""

    def close(self) -> None: ...


class _ScopeData(NamedTuple):
    overlays: Sequence[Overlay] = ()
    history: Sequence[Change] = ()


class MemoryStorage:
    """What a scope holds is replaced and never changed, so a model call needs no lock."""

    def __init__(self) -> None:
        self._accounts: dict[str, dict[Scope, _ScopeData]] | None = {}
        self._expiries: dict[Scope, int] = {}  # the earliest expiry of each scope that has one
        self._lock = threading.RLock()

    def load(self, scope: Scope) -> Sequence[Overlay]:
        stored, moment = self._data(scope).overlays, now()
        current = [overlay.as_of(moment) for overlay in stored]
        if stored and current != stored:
            self._clear_expired()
        return current

    def load_active(self, conversation: Conversation) -> Sequence[Overlay]:
        return [overlay for scope in conversation.scopes() for overlay in self.load(scope) if overlay.active]

    def load_page(self, scope: Scope, slot: int, limit: int) -> Sequence[Overlay]:
        with self._lock:
            scopes = sorted(each for each in self._open().get(scope.account_id, ()) if each >= scope)
        overlays = (overlay for each in scopes for overlay in self.load(each) if overlay.active)
        return list(islice((overlay for overlay in overlays if (overlay.scope, overlay.slot) > (scope, slot)), limit))

    def history(self, scope: Scope) -> Sequence[Change]:
        return self._data(scope).history

    def update(self, scope: Scope, edit: Edit) -> Updated:
        with self._lock:
            before = self.load(scope)
            changed = edit(before)
            after = merged(before, changed)
            if changed:
                self._save(scope, after, [*self.history(scope), *changes(before, changed)][-MAX_HISTORY:])
            self._clear_expired()
        return Updated(after, changed)

    def erase(self, scope: Scope) -> None:
        with self._lock:
            scopes = self._open().get(scope.account_id, {})
            scopes.pop(scope, None)
            self._expiries.pop(scope, None)
            if not scopes:
                self._open().pop(scope.account_id, None)

    def erase_account(self, account_id: str) -> None:
        with self._lock:
            for scope in self._open().pop(account_id, ()):
                self._expiries.pop(scope, None)

    async def offload(self, function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        return function(*args, **kwargs)

    async def offload_write(self, scope: Scope, function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        return function(*args, **kwargs)

    def close(self) -> None:
        self._accounts = None

    def _data(self, scope: Scope) -> _ScopeData:
        return self._open().get(scope.account_id, {}).get(scope) or _ScopeData()

    def _save(self, scope: Scope, overlays: Sequence[Overlay], history: Sequence[Change]) -> None:
        self._open().setdefault(scope.account_id, {})[scope] = _ScopeData(overlays, history)
        self._expiries.pop(scope, None)
        if expiries := [overlay.expires_at for overlay in overlays if overlay.active and overlay.expires_at]:
            self._expiries[scope] = min(expiries)

    def _clear_expired(self) -> None:
        with self._lock:
            moment = now()
            for scope in [scope for scope, expiry in self._expiries.items() if expiry <= moment]:
                overlays, history = self._data(scope)
                self._save(scope, [overlay.as_of(moment) for overlay in overlays], history)

    def _open(self) -> dict[str, dict[Scope, _ScopeData]]:
        accounts = self._accounts
        if accounts is None:
            raise closed()
        return accounts
