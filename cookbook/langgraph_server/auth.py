"""Who may call the server, and which threads are theirs."""

from typing import Any

from langgraph_sdk import Auth

from langchain_tidegate.server import guard_auth
from tidegate.steering import SqliteSteeringStore

# These tokens are public. Replace the table with a check of your own.
USERS: dict[str, dict[str, Any]] = {
    "Bearer acme-1": {"identity": "acme/u1", "account_id": "acme"},
    "Bearer acme-2": {"identity": "acme/u2", "account_id": "acme", "permissions": ["finance"]},
    "Bearer globex-1": {"identity": "globex/u1", "account_id": "globex"},
}

auth = Auth()
guard_auth(auth, steering=SqliteSteeringStore("steering.db"))


@auth.authenticate
async def authenticate(authorization: str | None) -> dict[str, Any]:
    if authorization not in USERS:
        raise Auth.exceptions.HTTPException(401, "Send a known token as Authorization: Bearer TOKEN.")
    return USERS[authorization]


@auth.on
async def refuse(ctx: Auth.types.AuthContext, value: Any) -> bool:
    """The server allows whatever no handler covers."""
    return False


@auth.on.assistants(actions=["read", "search"])
async def show_assistants(ctx: Auth.types.AuthContext, value: Any) -> bool:
    return True


@auth.on.threads
async def own_threads(ctx: Auth.types.AuthContext, value: Any) -> dict[str, str]:
    """Marks a new thread as the caller's, and limits every request to those so marked."""
    owner = {"owner": ctx.user.identity}
    if ctx.action in ("create", "create_run", "update"):
        value.setdefault("metadata", {}).update(owner)
    return owner
