"""Every assumption about the private names, texts and versions of LangChain and its neighbours.

Each has a test that fails when it stops holding, in `tests/adapters/test_compat.py` or, where it takes a shell, a
skill, an MCP server or a vector store, beside the tests of its adapter. Those about Claude's clients are in `_claude`.
Of LangChain, this module imports only langchain-core.
"""

import re
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from copy import copy as shallow_copy
from functools import cache, lru_cache, wraps
from importlib.metadata import PackageNotFoundError, version
from typing import Any

from langchain_core.messages import BaseMessage, ToolMessage
from langchain_core.outputs import LLMResult
from langchain_core.runnables import Runnable, ensure_config
from langchain_core.tools import BaseTool

from langchain_tidegate._runtime import current_config, current_runtime, on_server

# Graphs

MODEL_NODE = "model"
_TOOL_NODE = "tools"


def nodes_of(metadata: Mapping[str, Any]) -> list[str]:
    """The names of the graph nodes around a run, outermost first. LangGraph writes them, whatever it was given."""
    return _nodes_in(metadata.get("langgraph_checkpoint_ns"))


def in_model_node(metadata: Mapping[str, Any]) -> bool:
    """Whether the innermost node around a run is the one in which `create_agent` calls the model."""
    return metadata.get("langgraph_node") == MODEL_NODE


def is_graph_step(tags: list[str] | None) -> bool:
    """Whether a run with these tags is a node of a graph, and not something that a node started."""
    for tag in tags or ():  # noqa: SIM110  # This runs at every step, and a generator costs more than the test.
        if tag.startswith("graph:step:"):
            return True
    return False


def is_send(value: object) -> bool:
    """Whether `value` is LangGraph's `Send`, without importing it."""
    return type(value).__name__ == "Send" and hasattr(value, "arg")


def inside_tool_call() -> bool:
    """Whether the current run was started inside a tool call, as a subagent is."""
    marked = "lc_tool_call_id" in (current_config().get("metadata") or ())
    if not marked and _marks_tool_calls():
        return False
    metadata = ensure_config()["metadata"]
    nodes = nodes_of(metadata)
    if len(nodes) < 2 and on_server(current_runtime()):
        return False
    # A subagent that is given a thread id starts a new namespace, and only this key recalls the one it came from.
    if (origin := metadata.get("checkpoint_ns")) != metadata.get("langgraph_checkpoint_ns"):
        nodes = [*_nodes_in(origin), *nodes]
    # A mark on an agent that nothing encloses was copied from another run's metadata.
    return nodes != [MODEL_NODE] if marked else _TOOL_NODE in nodes


def enclosing_tool_calls(runtime: Any) -> str:
    """Tells apart the agents that share a thread: "" for its own, and another text for each run of a subagent."""
    namespace = getattr(getattr(runtime, "execution_info", None), "checkpoint_ns", None) or ""
    return "|".join(part for part in namespace.split("|")[:-1] if _nodes_in(part) == [_TOOL_NODE])


def _nodes_in(namespace: object) -> list[str]:
    parts = namespace.split("|") if namespace and isinstance(namespace, str) else []
    return [part.rpartition(":")[0] for part in parts]


@cache
def _marks_tool_calls() -> bool:
    """Whether `ToolNode` marks what it starts. Where it does not, its default name is all there is to go by."""
    with suppress(PackageNotFoundError, ValueError):
        return tuple(map(int, version("langgraph-prebuilt").split(".")[:2])) >= (1, 2)
    return False


# Middleware

_MODEL_CALLERS = ("_execute_model_sync", "_execute_model_async")
_REQUEST_SAVERS = {
    "deepagents.middleware.filesystem": "FilesystemMiddleware",
    "deepagents.middleware.summarization": "_DeepAgentsSummarizationMiddleware",
}
_SUMMARY_OPENINGS = (
    "Here is a summary of the conversation to date",
    "You are in the middle of a conversation that has been summarized",
)


def middleware_inside(handler: object) -> list[Any]:
    """The middleware that `wrap_model_call`'s handler leads to, outermost first, with None for what cannot be seen.

    LangChain shows a middleware nothing of its neighbours, so this reads the closures that chain their hooks.
    """
    if getattr(handler, "__name__", None) in _MODEL_CALLERS:
        return []
    found, hook = {}, _captured(handler, "inner")
    while hook is not None and id(hook) not in found:  # A closure can hold itself.
        method = getattr(_captured(hook, "outer") or hook, "__wrapped__", None)
        found[id(hook)] = getattr(method, "__self__", None)
        hook = _captured(hook, "inner")
    return list(found.values()) or [None]


def _captured(function: Any, name: str) -> object:
    try:
        return function.__closure__[function.__code__.co_freevars.index(name)].cell_contents
    except (AttributeError, TypeError, ValueError):  # not a closure, no such variable, or one without a value
        return None


def read_by_create_agent() -> bool:
    """Whether the property or method that calls this is being used by `create_agent` itself, and not by middleware.

    A request must be fitted to its provider after the last middleware, which may swap the model or edit the messages.
    LangChain has no hook there, and `create_agent` reads the same attributes as middleware does, so only the reader's
    frame tells them apart. Wrapping the model would break middleware that checks its class or identity.
    """
    return sys._getframe(2).f_globals.get("__name__") == "langchain.agents.factory"


class RepeatableName(str):
    """A middleware's name that `create_agent` lets two share, so that the middleware can say what is wrong with that.

    A name for each instance would not do: deepagents replaces an inherited middleware with one of the same name.
    """

    __slots__ = ()
    __hash__ = str.__hash__

    def __eq__(self, other: object) -> bool:
        return not read_by_create_agent() and super().__eq__(other)


def swallowed_error(reply: BaseMessage) -> str:
    """The text of the reply that `ModelRetryMiddleware` gives in place of an error, or "" for any other."""
    text = reply.content
    return text if isinstance(text, str) and text.startswith("Model call failed after") else ""


def saves_requests(middleware: object) -> bool:
    """Whether a middleware writes the request's messages to the agent's files before it hands the request on."""
    return any(_REQUEST_SAVERS.get(base.__module__) == base.__name__ for base in type(middleware).__mro__)


def is_from_middleware(message: BaseMessage) -> bool:
    """Whether middleware wrote the message, whichever role it has."""
    return "lc_source" in message.additional_kwargs


def is_summary(message: BaseMessage) -> bool:
    """Whether a message is LangChain's or deepagents' summary. Once a client has resent it, only its opening tells."""
    return message.additional_kwargs.get("lc_source") == "summarization" or message.text.startswith(_SUMMARY_OPENINGS)


# Models

DEVELOPER_ROLE = {"__openai_role__": "developer"}
"""The `additional_kwargs` with which OpenAI's client sends a system message in the developer role."""

AGENT_NAME_KEY = "lc_agent_name"
"""The metadata key under which `create_agent` gives its `name`, as do Deep Agents' subagents."""
PROVIDER_KEY = "ls_provider"
"""The metadata key under which a model names its provider."""
MODEL_NAME_KEY = "ls_model_name"
"""The metadata key under which a model gives its name. For a model with no name, the caller's value shows through."""

# Where `bind` and `with_config`, `with_fallbacks`, and the `configurable_` methods keep the model that they wrap.
_WRAPPER_FIELDS = ("bound", "runnable", "default")
# Where they keep the other models that a call may reach, and where `with_structured_output` keeps its own.
_CLIENT_FIELDS = frozenset({*_WRAPPER_FIELDS, "fallbacks", "alternatives", "first"})

_CLIENT_APIS = {
    "ChatMistralAI": "mistral",
    "ChatBedrockConverse": "converse",
    **dict.fromkeys(("ChatAnthropic", "ChatAnthropicVertex", "ChatBedrock"), "claude"),
}
_PROVIDER_APIS = {"mistralai": "mistral", "bedrock_converse": "converse", "anthropic": "claude with system turns"}
_MISTRAL_MODEL = re.compile(r"(?:mi[sx]|minis|magis|devs|codes|pix|vox)tral", re.IGNORECASE)


def map_clients(model: Any, change: Callable[[Any], Any], *, any_wrapper: bool = False) -> Any:
    """`model` with `change` applied to each client inside its wrappers. The same object if that changed nothing.

    Only LangChain's wrappers are opened, unless `any_wrapper`: a user's may keep state, which a copy would lose.
    """
    fields = fields_of(model) if any_wrapper or type(model).__module__.startswith("langchain_core.") else {}
    updates = {}
    for name in _CLIENT_FIELDS & fields.keys():
        if (changed := _map_field(fields[name], change, any_wrapper)) is not fields[name]:
            updates[name] = changed
    if updates:
        model = shallow_copy(model)
        vars(model).update(updates)
    return change(model)


def clients_in(model: object) -> list[Any]:
    """`model` and each wrapper and client inside it, a user's wrappers included."""
    found = []

    def note(client: Any) -> Any:
        found.append(client)
        return client

    map_clients(model, note, any_wrapper=True)
    return found


def fields_of(model: object) -> Mapping[str, Any]:
    """An object's own attributes, without asking a proxy for its target's. One with `__slots__` has none."""
    return vars(model) if type(model).__dictoffset__ else {}


def _map_field(value: Any, change: Callable[[Any], Any], any_wrapper: bool) -> Any:
    if isinstance(value, Runnable):
        return map_clients(value, change, any_wrapper=any_wrapper)
    if not isinstance(value, dict | list | tuple):
        return value
    old = value if isinstance(value, dict) else dict(enumerate(value))
    new = {key: _map_field(item, change, any_wrapper) for key, item in old.items()}
    if all(new[key] is old[key] for key in old):
        return value
    return new if old is value else list(new.values())


def disable_previous_response_id(model: Any) -> Any:
    """`model`, or a copy if it holds an OpenAI client that would send only the messages after its last reply."""
    # A user's wrapper is copied too, or the client inside it would silently leave out the edits.
    return map_clients(model, _without_previous_response_id, any_wrapper=True)


def _without_previous_response_id(client: Any) -> Any:
    if not fields_of(client).get("use_previous_response_id"):
        return client
    # The option also selects the Responses API.
    return client.model_copy(update={"use_previous_response_id": False, "use_responses_api": True})


def is_gemini(model: object) -> bool:
    """Whether `model` is or wraps Gemini's client, which drops later system messages if there is no system prompt."""
    return any(base.__name__ == "ChatGoogleGenerativeAI" for base in type(unwrap(model)).__mro__)


def apis_of(model: object) -> set[str]:
    """Which of the APIs that restrict the order of messages a call of `model` may reach, fallbacks included.

    They are "mistral", "converse", "claude", and "claude with system turns" for a model that takes those midway.
    """
    return set(filter(None, map(_api_of, clients_in(model))))


def _api_of(client: Any) -> str | None:
    fields, cls = fields_of(client), type(client)
    if builds_clients := cls.__name__ == "_ConfigurableModel":  # `init_chat_model`'s, which builds one at each call
        fields = {**fields["_default_config"], **client._model_params(None)}
    name = fields.get("model_name") or fields.get("model") or fields.get("model_id")
    # Mistral's rules are in its models' templates, so they hold behind any client.
    if isinstance(name, str) and _MISTRAL_MODEL.search(name):
        return "mistral"
    if builds_clients:
        return _PROVIDER_APIS.get(str(fields.get("model_provider") or name).partition(":")[0].replace("-", "_").lower())
    api = "converse" if fields.get("beta_use_converse_api") else _api_of_class(cls)  # type: ignore[arg-type]
    takes_system = api == "claude" and (fields.get("profile") or {}).get("mid_conversation_system_messages")
    return "claude with system turns" if takes_system else api


@lru_cache(maxsize=128)
def _api_of_class(cls: type) -> str | None:
    return next(filter(None, (_CLIENT_APIS.get(base.__name__) for base in cls.__mro__)), None)


def api_behind(reply: BaseMessage) -> str | None:
    """Which of those APIs wrote a reply, if its metadata tells. It does not tell whether Claude takes system turns."""
    return _PROVIDER_APIS.get(str(reply.response_metadata.get("model_provider")))


def unwrap(runnable: object) -> object:
    """The model or graph inside any wrappers, such as those of `bind`, `with_retry` and `with_fallbacks`."""
    inner = (each for each in map(fields_of(runnable).get, _WRAPPER_FIELDS) if isinstance(each, Runnable))
    return next(map(unwrap, inner), runnable)


def describe_model(serialized: Any, details: Mapping[str, Any], inherited_name: object) -> tuple[str, Any]:
    """A model's configured name (or else its class's) and its tools' schemas, from the arguments of its start event.

    `inherited_name` is what the runs around the call have under `MODEL_NAME_KEY`.
    """
    options = details.get("invocation_params") or {}
    own = (details.get("metadata") or {}).get(MODEL_NAME_KEY)
    for name in (options.get("model"), options.get("model_name"), own != inherited_name and own):
        if name and isinstance(name, str):
            return name, options.get("tools")
    return str((serialized or {}).get("id", [""])[-1]), options.get("tools")


def tool_names(schemas: Any) -> Iterator[object]:
    """The names in tool schemas, as the clients of OpenAI, Anthropic, Gemini and Bedrock write them."""
    for schema in schemas if isinstance(schemas, list | tuple) else ():
        if isinstance(schema, dict):
            yield (schema.get("function") or schema.get("toolSpec") or schema).get("name")
            yield from tool_names(schema.get("function_declarations"))


def token_detail(details: Mapping[str, Any], name: str) -> int | None:
    """One of the details in `usage_metadata`, such as "cache_read", under whichever keys the client put it.

    OpenAI's puts the service tier first. Claude's split cache writes by their lifetime, and then set the total to 0.
    """
    if not details:
        return None
    counts = [count for key, count in details.items() if count is not None and f"_{key}".endswith(f"_{name}")]
    if name == "cache_creation" and (parts := [n or 0 for key, n in details.items() if key.startswith("ephemeral_")]):
        counts.append(sum(parts))
    return max(counts, default=None)


def is_cache_hit(usage: object, result: LLMResult) -> bool:
    """Whether LangChain's LLM cache gave a reply. It keeps the first call's `usage_metadata`, and adds a cost of 0."""
    return isinstance(usage, dict) and usage.get("total_cost") == 0 and not result.llm_output


# Tools

STRUCTURED_KEY = "structured_content"

PAGING_TOOLS = {"read_file": "deepagents"}
"""Other libraries' tools that page their own replies, each with the package that defines its function."""


_CUT_BY_TOOL = {
    r"\.\.\. Output truncated at \d+ (lines|bytes) \(observed \d+\)\.(\n\nExit code: -?\d+)?": (
        "max_output_lines and max_output_bytes in ShellToolMiddleware's execution_policy"
    ),
    r"\[Output was truncated due to size limits\]": "max_output_bytes on the deepagents backend",
}


def setting_that_cut(result: object) -> str | None:
    """The setting by which a shell tool dropped part of its own output, if its answer ends by saying that it did."""
    if not isinstance(result, ToolMessage) or not isinstance(result.content, str):
        return None
    ending = result.content[-200:]
    if "truncated" not in ending:
        return None
    return next((setting for mark, setting in _CUT_BY_TOOL.items() if re.search(rf"\n{mark}\s*\Z", ending)), None)


def structured_copy(artifact: object) -> Any:
    """The copy of its result as data that an MCP tool puts in the artifact, or None."""
    return artifact.get(STRUCTURED_KEY) if isinstance(artifact, dict) else None


def skill_tool_names(state: Any) -> list[str]:
    """The tools that deepagents' skills name. The agent does not know them until the model has read the skill."""
    with suppress(AttributeError, TypeError):  # The state may be no mapping, or use these keys otherwise.
        skills = state.get("skills_metadata") or ()
        listed = " ".join((skill.get("metadata") or {}).get("include_tools", "") for skill in skills)
        return [*listed.split(), *(state.get("_skill_tools_disclosed") or ())]
    return []


def was_dispatched(metadata: Mapping[str, Any], call_id: object) -> bool:
    """Whether a reply's `response_metadata` says that `ToolSearchMiddleware` found the call's tool in its catalogue."""
    return call_id in metadata.get("langchain_tool_search_dispatched", ())


def refused_dispatch(metadata: Mapping[str, Any], call_id: object, arguments: Any) -> tuple[str, Any] | None:
    """The name and arguments that the model gave to `ToolSearchMiddleware`'s `call_tool`, if it turned them down."""
    if call_id not in metadata.get("langchain_tool_search_dispatch_errors", ()) or not isinstance(arguments, dict):
        return None
    return (arguments["name"], arguments.get("arguments")) if isinstance(arguments.get("name"), str) else None


def is_unknown_tool_error(message: ToolMessage) -> bool:
    """Whether a message is `ToolNode`'s answer to a call of a tool that does not exist."""
    return message.text.startswith(f"Error: {message.name} is not a valid tool")


def watch_validation(copy: BaseTool, tool: BaseTool, set_stage: Callable[[Any], None]) -> None:
    """Make a copy of `tool` report "validating" before it checks its arguments, and "running" once it accepts them.

    A ValidationError from a tool's own body is worded like one about its arguments, and nothing public tells them
    apart. If LangChain stops calling this method, an allowlist withholds both.
    """

    def parse_input(*args: Any, **kwargs: Any) -> Any:
        set_stage("validating")
        parsed = tool._parse_input(*args, **kwargs)
        set_stage("running")
        return parsed

    vars(copy).update(_parse_input=parse_input)


def wrap_methods(copy: BaseTool, tool: BaseTool, wrap: Callable[..., Any], awrap: Callable[..., Any]) -> None:
    """Make a copy of a `BaseTool` subclass run the original's methods, wrapped, so that the tool keeps its state."""
    # LangChain reads these methods' signatures and type hints to decide what to pass them.
    vars(copy).update(_run=wraps(tool._run)(wrap(tool._run)))
    if type(tool)._arun is not BaseTool._arun:
        vars(copy).update(_arun=wraps(tool._arun)(awrap(tool._arun)))


# Vector stores


def chroma_collection(store: Any) -> Any:
    """The chromadb collection behind a `Chroma`, whose own `update_documents` would embed the texts again."""
    return store._collection


def pgvector_clause(store: Any, where: dict[str, Any]) -> Any:
    """A `PGVector`'s filter as an SQLAlchemy clause on its table. Nothing public filters without also searching."""
    return store._create_filter_clause(where)
