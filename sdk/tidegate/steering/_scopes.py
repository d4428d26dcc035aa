"""Whom an overlay is for: everyone, an account, a user or a thread."""

from typing import Any, NamedTuple
from uuid import UUID

from tidegate._principal import checked_key
from tidegate.steering._models import ScopeKind

ThreadId = str | int | UUID


class Scope(NamedTuple):
    """The key of a set of overlays. An id that does not apply is empty, which no real id can be.

    A scope has a thread or a user, never both. So in the order of these fields, a wider scope sorts first.
    """

    account_id: str = ""
    thread_id: str = ""
    user_id: str = ""

    @classmethod
    def of_account(cls, account_id: str) -> "Scope":
        return cls(checked_key(account_id, "account_id"))

    @classmethod
    def of_user(cls, account_id: str, user_id: str) -> "Scope":
        return cls(checked_key(account_id, "account_id"), "", checked_key(user_id, "user_id"))

    @classmethod
    def of_thread(cls, account_id: str, thread_id: ThreadId) -> "Scope":
        """LangGraph allows ints and UUIDs as thread ids, and takes each to be the same thread as its text."""
        if isinstance(thread_id, int | UUID) and not isinstance(thread_id, bool):
            thread_id = str(thread_id)
        return cls(checked_key(account_id, "account_id"), checked_key(thread_id, "thread_id"))

    @property
    def kind(self) -> ScopeKind:
        return "thread" if self.thread_id else "user" if self.user_id else "account" if self.account_id else "global"

    def described(self) -> dict[str, Any]:
        """The scope as `ActiveOverlay` and the command line's JSON give it."""
        ids = {"account_id": self.account_id, "user_id": self.user_id, "thread_id": self.thread_id}
        return {"scope": self.kind, **{name: value or None for name, value in ids.items()}}


EVERYONE = Scope()


class Conversation(NamedTuple):
    """The thread of a model call, and the user who is calling in it, or "" for none."""

    thread: Scope
    user_id: str

    @classmethod
    def of(cls, account_id: str, thread_id: ThreadId, user_id: str | None = None) -> "Conversation":
        return cls(Scope.of_thread(account_id, thread_id), "" if user_id is None else checked_key(user_id, "user_id"))

    def scopes(self) -> list[Scope]:
        """Those whose overlays the call gets, widest first."""
        account_id = self.thread.account_id
        user = [Scope(account_id, "", self.user_id)] if self.user_id else []
        return [EVERYONE, Scope(account_id), *user, self.thread]
