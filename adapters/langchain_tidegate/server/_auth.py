"""Who is calling on LangGraph's server, and what a client may not ask of it.

Every route that starts a run, MCP's and A2A's too, asks the `Auth` object first, so the checks are made there.
"""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from langgraph_sdk import Auth

from langchain_tidegate._runtime import STATELESS_RUN
from langchain_tidegate.server._deletion import ACCOUNT_KEY, Deletions, app_started
from tidegate import ConfigurationError, Principal, PrincipalError
from tidegate.steering import SteeringStore

# These show the graph's state and the model's replies, and never a request or what a tool returned.
_SAFE_MODES = frozenset(
    {"values", "updates", "messages", "messages-tuple", "custom", "tasks", "checkpoints", "debug", "lifecycle"}
)
_EXPOSED_BY = {
    "events": "It shows overlays, and tool results from before their allowlist.",
    "tools": "It shows tool results from before their allowlist, and the event streaming protocol always includes it.",
}
_PROTOCOL_KEY = "__event_streaming_v2"
"""Set in a run's `configurable`, it makes the server stream `tools` whatever the run's modes are."""

# LangGraph marks a subagent with these, and a subagent gets no anchored overlays.
_NESTING_KEYS = frozenset({"lc_tool_call_id", "langgraph_checkpoint_ns"})
_OUR_NAMESPACE = "tidegate"


def authenticated_principal(runtime: Any) -> Principal:
    """Return the user whom the server authenticated. Give this function to each adapter as `principal=`.

    The user's `identity` becomes the `user_id`. Your authentication handler must also return an `account_id`, and may
    return `permissions`, `clearance` and `locale`, in a dict or an object. Nothing is read from the run's context,
    config or metadata.

    Args:
        runtime: LangGraph's runtime, which the adapter passes.

    Raises:
        PrincipalError: The run has no authenticated user, or the user has no `account_id`.

    Example:
        >>> from langchain_tidegate import ToolOutputMiddleware
        >>> agent = create_agent(model, middleware=[ToolOutputMiddleware(principal=authenticated_principal)])
    """
    user = getattr(getattr(runtime, "server_info", None), "user", None)
    if user is None:
        raise PrincipalError(
            'This run has no authenticated user. Start it through LangGraph\'s server, with "auth" in langgraph.json.'
        )
    return _principal_of(user)


def _principal_of(user: Any) -> Principal:
    given = {name: getattr(user, name, None) for name in ("account_id", "permissions", "clearance", "locale")}
    if given["account_id"] is None:
        raise PrincipalError("The authenticated user has no account_id. Return one from @auth.authenticate.")
    fields: dict[str, Any] = {name: value for name, value in given.items() if value is not None}
    try:
        return Principal(user_id=user.identity, **fields)
    except ValueError as error:
        raise PrincipalError(f"@auth.authenticate returned a user that is not a valid Principal. {error}") from None


def guard_auth(auth: Auth, *, steering: SteeringStore | None, allow_stream_modes: Iterable[str] = ()) -> None:
    """Add tidegate's checks to the `Auth` object that langgraph.json names.

    It needs `app` or `guard_app` too, and answers 500 without. Your own handlers decide first, whether you register
    them before or after this call. A request about a thread that no handler covers gets 403, where the server alone
    would allow it. Assistants, crons and the store stay open unless a handler covers them, and the server no longer
    warns of that, so add an `@auth.on` that returns False. What your handlers allow is then treated as follows.

    The stream modes `values`, `updates`, `messages`, `messages-tuple`, `custom`, `tasks`, `checkpoints` and `debug` are
    served, as are joining a stream, state and history, MCP and A2A. They show no overlay, and no tool result from
    before its allowlist.

    | Request | Outcome |
    |---|---|
    | The mode `events`, in any run or cron | 403. It shows the model's request and raw tool results |
    | The mode `tools`, and so the event streaming protocol (`threads.stream()`) | Refused. It shows raw tool results |
    | A mode that tidegate does not know | 403 |
    | `threads.copy()` | 403. The copy would have no overlays |
    | `threads.delete()`, `threads.prune()` | The thread's overlays and originals are erased: see `guard_app` |
    | The store's namespace `tidegate`, or a prefix that could match it, even an empty one | 403. It holds originals |
    | A principal or a user in the context, config or metadata | Ignored |
    | LangGraph's marks of a subagent, or `callbacks`, on a run, thread, assistant or cron | Dropped |
    | A new thread or run for a user who has no `account_id` | 403 |

    Args:
        auth: Your `Auth` object, which is changed in place.
        steering: The store to erase a deleted thread's overlays from, or None if you do not steer. Overlays are keyed
            by the server's thread id, in lower case with hyphens.
        allow_stream_modes: More modes that any client may ask for. If no tool has an allowlist or `redact=`,
            `["tools"]` opens the event streaming protocol, which shows no overlay.

    Example:
        >>> from langgraph_sdk import Auth
        >>> from tidegate.steering import SqliteSteeringStore
        >>> auth = Auth()
        >>> with SqliteSteeringStore("steering.db") as store:
        ...     guard_auth(auth, steering=store)
    """
    if not isinstance(auth, Auth):
        raise ConfigurationError(f"guard_auth takes langgraph_sdk's Auth(), not a {type(auth).__name__}.")
    if not isinstance(steering, SteeringStore | None):
        raise ConfigurationError(f"steering= takes a steering store or None, not a {type(steering).__name__}.")
    modes = list(allow_stream_modes) if isinstance(allow_stream_modes, Iterable) else [None]
    if isinstance(allow_stream_modes, str) or not all(isinstance(mode, str) for mode in modes):
        raise ConfigurationError('allow_stream_modes= takes a list of names, such as ["tools"].')
    # The server calls only the most specific handler. So the user's move to an object of their own, where later ones
    # are registered too, and ours is the only one that the server finds.
    own = Auth()
    own._handlers, own._global_handlers = auth._handlers, auth._global_handlers
    if not isinstance(auth._handlers, _Forwarding):  # Otherwise they are behind an earlier guard, and must stay there.
        auth.on = own.on
    guard = _Guard(own, steering, _SAFE_MODES.union(map(str, modes)))
    auth._handlers, auth._global_handlers, auth._handler_cache = _Forwarding(own._handlers), [guard.handle], {}


class _Forwarding(dict[Any, Any]):
    """Stays empty, so that a decorator taken from `auth.on` before the guard cannot put a handler in front of it."""

    def __init__(self, target: dict[Any, Any]) -> None:
        self._target = target

    def __setitem__(self, key: Any, handlers: Any) -> None:
        self._target[key] = handlers


@dataclass(frozen=True)
class _Guard:
    own: Auth
    steering: SteeringStore | None
    modes: frozenset[str]

    async def handle(self, ctx: Auth.types.AuthContext, value: Any) -> Any:
        """Await nothing here but the user's handler: after a wait, `langgraph dev` can delete the wrong thread."""
        if not app_started.is_set():
            raise _refusal(
                500,
                'guard_auth needs tidegate\'s app. Put "http": {"app": "langchain_tidegate.server:app"} in '
                "langgraph.json, or call guard_app on your own.",
            )
        if ctx.action in ("create", "update", "create_run"):
            _drop_forgeries(value)
        if ctx.resource == "threads":
            _record_account(ctx, value)
        verdict = await self._ask_own_handler(ctx, value)
        if verdict is None or verdict is True or isinstance(verdict, dict):
            self._check(ctx, value)  # Last, since a handler may have changed the request.
        return verdict

    async def _ask_own_handler(self, ctx: Auth.types.AuthContext, value: Any) -> Any:
        keys = [(ctx.resource, ctx.action), (ctx.resource, "*"), ("*", ctx.action), ("*", "*")]
        handlers = next(filter(None, map(self.own._handlers.get, keys)), self.own._global_handlers)
        if handlers:
            return await handlers[-1](ctx=ctx, value=value)
        # Outside a request it is a worker that deletes, to drop a stateless run's thread, and a refusal would hang it.
        if ctx.resource == "threads" and (ctx.action != "delete" or Deletions.current()):
            raise _refusal(403, f"No handler says who may {ctx.action} threads. Register one with @auth.on.threads.")
        return None

    def _check(self, ctx: Auth.types.AuthContext, value: Any) -> None:
        match ctx.resource, ctx.action:
            case "threads", "create_run":
                self._check_run(value["kwargs"])
            case "crons", "create" | "update":
                self._check_modes((value.get("payload") or {}).get("stream_mode"))
            case "threads", "create" if "if_exists" not in value:  # Only a copy comes without it.
                raise _refusal(403, "A thread cannot be copied, since the copy would have none of its overlays.")
            case "threads", "delete" if deletions := Deletions.current():
                if value.get("run_id"):  # Deleting a run is the same action.
                    deletions.check_run(value["run_id"])
                else:
                    thread_ids = value.get("thread_ids") or [value["thread_id"]]
                    deletions.expect(thread_ids, getattr(ctx.user, "account_id", None), self.steering)
            case "store", action if _reaches_ours(value.get("namespace") or (), action):
                raise _refusal(403, f"Name a namespace that cannot match {_OUR_NAMESPACE!r}, which is not for clients.")

    def _check_run(self, run: dict[str, Any]) -> None:
        configurable = run["config"].setdefault("configurable", {})
        self._check_modes(run["stream_mode"])
        if configurable.get(_PROTOCOL_KEY):
            self._check_modes("tools")
        # What the run leaves unset is filled in from its assistant and its thread, which a client may have written.
        configurable.setdefault(_PROTOCOL_KEY, False)
        configurable[STATELESS_RUN] = bool(run.get("temporary"))

    def _check_modes(self, modes: str | list[str] | None) -> None:
        for mode in [modes] if isinstance(modes, str) else modes or ():
            if mode not in self.modes:
                reason = _EXPOSED_BY.get(mode, "It is not known to hide overlays and raw tool results.")
                offered = 'Use "values", "updates" or "messages-tuple".'
                raise _refusal(403, f"The stream mode {mode!r:.40} is refused. {reason} {offered}")


def _refusal(status: int, detail: str) -> Exception:
    return Auth.exceptions.HTTPException(status_code=status, detail=detail)


def _drop_forgeries(value: Mapping[str, Any]) -> None:
    """Take out what only the server may say from a thread, an assistant, a cron or a run: a run inherits from all.

    The keys are dropped and not refused, because a graph that calls this one passes on its own.
    """
    for part in (value, value.get("kwargs") or {}, value.get("payload") or {}):
        config = part.get("config") or {}
        for metadata in (part.get("metadata"), config.get("metadata")):
            _drop(metadata, {*_NESTING_KEYS, "checkpoint_ns", ACCOUNT_KEY})
        for configurable in (part.get("context"), config.get("configurable")):
            _drop(configurable, _NESTING_KEYS)
        _drop(config, {*_NESTING_KEYS, "callbacks"})


def _drop(given: object, keys: set[str] | frozenset[str]) -> None:
    if isinstance(given, dict):
        for key in [key for key in given if key in keys or key.startswith("__pregel_")]:
            del given[key]


def _record_account(ctx: Auth.types.AuthContext, value: Mapping[str, Any]) -> None:
    """Note in a new thread whose it is, so that its overlays are found when someone of another account deletes it."""
    if ctx.action not in ("create", "create_run"):
        return
    try:
        account_id = _principal_of(ctx.user).account_id
    except PrincipalError as error:
        raise _refusal(403, str(error)) from None
    if (metadata := value.get("metadata")) is not None:
        metadata[ACCOUNT_KEY] = account_id


def _reaches_ours(namespace: Iterable[str], action: str) -> bool:
    path = ".".join(namespace)
    if action in ("get", "put", "delete"):
        return path.partition(".")[0] == _OUR_NAMESPACE
    # Some stores match a prefix with SQL's LIKE, in which "_" and "%" are wildcards. A listing takes "*" for one.
    literal = re.split(r"[%*\\]", path.lower())[0]
    return all(given in (ours, "_") for given, ours in zip(literal, f"{_OUR_NAMESPACE}.", strict=False))
