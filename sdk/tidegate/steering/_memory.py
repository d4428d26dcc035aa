"""Overlays in a dictionary."""

import threading
from collections.abc import Callable, Sequence

from tidegate._sql.database import P, T, closed
from tidegate.steering._overlays import Overlay, merged
from tidegate.steering._storage import Change, Rule, Scope


class MemoryStorage:
    """A conversation's list is replaced and never changed, so readers need no lock."""

    def __init__(self) -> None:
        self._accounts: dict[str, dict[str, list[Overlay]]] | None = {}
        self._lock = threading.Lock()

    def load(self, scope: Scope) -> Sequence[Overlay]:
        return self._open().get(scope.account_id, {}).get(scope.thread_id, ())

    def load_active(self, scope: Scope) -> Sequence[Overlay]:
        return [overlay for overlay in self.load(scope) if overlay.active]

    def update(self, scope: Scope, rule: Rule) -> Change:
        with self._lock:
            before = self.load(scope)
            changed = rule(before)
            after = merged(before, changed)
            if changed:
                self._open().setdefault(scope.account_id, {})[scope.thread_id] = after
        return Change(after, changed)

    def erase(self, scope: Scope) -> None:
        with self._lock:
            threads = self._open().get(scope.account_id, {})
            threads.pop(scope.thread_id, None)
            if not threads:
                self._open().pop(scope.account_id, None)

    def erase_account(self, account_id: str) -> None:
        with self._lock:
            self._open().pop(account_id, None)

    async def offload(self, function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        return function(*args, **kwargs)

    def close(self) -> None:
        self._accounts = None

    def _open(self) -> dict[str, dict[str, list[Overlay]]]:
        accounts = self._accounts
        if accounts is None:
            raise closed()
        return accounts
