"""What steering needs from the place where overlays are kept."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol
from uuid import UUID

from tidegate._principal import checked_key
from tidegate._sql.database import P, T
from tidegate.steering._overlays import Overlay

ThreadId = str | int | UUID
Rule = Callable[[Sequence[Overlay]], list[Overlay]]


class Scope(NamedTuple):
    """One conversation of one account."""

    account_id: str
    thread_id: str


class Change(NamedTuple):
    """The outcome of a rule."""

    overlays: list[Overlay]
    """All of the conversation's overlays afterwards, in slot order."""
    changed: list[Overlay]


def checked_scope(account_id: str, thread_id: ThreadId) -> Scope:
    """LangGraph allows ints and UUIDs as thread ids, and takes each to be the same thread as its text."""
    if isinstance(thread_id, int | UUID) and not isinstance(thread_id, bool):
        thread_id = str(thread_id)
    return Scope(checked_key(account_id, "account_id"), checked_key(thread_id, "thread_id"))


class Storage(Protocol):
    """Loads and saves, safely across threads. Overlays come in slot order, and failures are `StoreError`s."""

    def load(self, scope: Scope) -> Sequence[Overlay]: ...

    def load_active(self, scope: Scope) -> Sequence[Overlay]: ...

    def update(self, scope: Scope, rule: Rule) -> Change:
        """Load, apply `rule` and save what it returns, as one atomic step. If it raises, nothing changes."""

    def erase(self, scope: Scope) -> None: ...

    def erase_account(self, account_id: str) -> None: ...

    async def offload(self, function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """Call a function that uses this storage, without making the event loop wait for I/O."""

    def close(self) -> None: ...
