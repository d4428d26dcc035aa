"""A loopback Messages API that enforces Anthropic's documented rules for turns and for preserved thinking.

Every reply opens with a thinking block, "thought 1", "thought 2" and so on. Its signature records the system prompt,
the tools, the messages before it, and the last thinking block that the model read. A block that comes back is valid if
the first three are unchanged, and it either leads the valid blocks or follows the one that it recorded.
"""

import hashlib
import json
from dataclasses import dataclass, field

from langchain_anthropic import ChatAnthropic

from tests.adapters.loopback import Loopback, server_sent

MODEL = "claude-opus-5-5"
BETA = "thinking-binding-controls-2026-08-01"
STALE = "Invalid `signature` in `thinking` block. The block is bound to a different conversation."


def use(name, **arguments):
    """A tool call, for a script."""
    return {"type": "tool_use", "name": name, "input": arguments}


def use_from_code(name, **arguments):
    """A programmatic call, made by the code of `START_CODE`."""
    return use(name, **arguments) | {"caller": {"type": "code_execution_20260120", "tool_id": START_CODE["id"]}}


START_SEARCH = {"type": "server_tool_use", "id": "srvtoolu_search", "name": "web_search", "input": {"query": "news"}}
END_SEARCH = {"type": "web_search_tool_result", "tool_use_id": "srvtoolu_search", "content": []}
START_MCP = {"type": "mcp_tool_use", "id": "mcptoolu_1", "name": "news", "server_name": "desk", "input": {}}
END_MCP = {"type": "mcp_tool_result", "tool_use_id": "mcptoolu_1", "is_error": False, "content": "None."}
START_CODE = {"type": "server_tool_use", "id": "srvtoolu_code", "name": "code_execution", "input": {"code": "run()"}}
END_CODE = {
    "type": "code_execution_tool_result",
    "tool_use_id": "srvtoolu_code",
    "content": {"type": "code_execution_result", "stdout": "", "stderr": "", "return_code": 0, "content": []},
}


@dataclass
class Request:
    """What the server got, and the text of each thinking block that it kept or dropped."""

    body: dict
    betas: list
    kept: list = field(default_factory=list)
    dropped: list = field(default_factory=list)
    error: str | None = None


class ClaudeServer(Loopback):
    """A step of the script may also hold the blocks of a server tool."""

    def __init__(self, *script):
        super().__init__(*script)
        self._signed = {}

    def options(self, **options):
        """The arguments of a client of this server."""
        return {
            "model": MODEL,
            "base_url": self.url,
            "api_key": "unused",
            "max_retries": 0,
            "max_tokens": 2048,
        } | options

    def model(self, **options):
        return ChatAnthropic(**self.options(**options))

    def respond(self, path, headers, body):
        betas = ",".join(headers.get_all("anthropic-beta", [])).replace(",", " ").split()
        status, reply = self.answer(body, body.get("anthropic_beta", betas))
        if status == 200 and body.get("stream"):
            return status, *server_sent((event["type"], json.dumps(event)) for event in events(reply))
        return status, "application/json", json.dumps(reply).encode()

    def answer(self, body, betas):
        """The status and the body of the response."""
        with self.lock:
            self.requests.append(request := Request(body, betas))
            request.error = _check_settings(request) or _check_turns(body["messages"]) or self._check_blocks(request)
            if request.error:
                return 400, {"type": "error", "error": {"type": "invalid_request_error", "message": request.error}}
            return 200, self._reply(request)

    def _check_blocks(self, request):
        body = request.body
        binding = body.get("thinking", {}).get("block_binding") or {}
        for index, message in enumerate(body["messages"]):
            blocks = _blocks(message["content"])
            if not blocks:
                return f"messages.{index}: content must not be empty"
            for position, block in enumerate(blocks):
                if block["type"] != "thinking":
                    continue
                if block.get("signature") not in self._signed:
                    return f"messages.{index}.content.{position}: Invalid `signature` in `thinking` block"
                text, prefix, previous = self._signed[block["signature"]]
                unchanged = prefix == _digest(body, body["messages"][:index], blocks[:position])
                if unchanged and request.kept[-1:] in ([], previous):
                    request.kept.append(text)
                elif binding.get("prefix_mismatch_behavior") == "drop_block":
                    request.dropped.append(text)
                else:
                    return f"messages.{index}.content.{position}: {STALE}"
        return None

    def _reply(self, request):
        body, number = request.body, sum(not each.error for each in self.requests)
        content = [
            {"type": "text", "text": part} if isinstance(part, str) else _with_id(part, number, index)
            for index, part in enumerate(self.next_step(body))
        ]
        if body.get("thinking", {}).get("type") != "disabled":
            text, signature = f"thought {number}", f"signature-{number}"
            self._signed[signature] = (text, _digest(body, body["messages"], []), request.kept[-1:])
            content.insert(0, {"type": "thinking", "thinking": text, "signature": signature})
        return {
            "id": f"msg_{number}",
            "type": "message",
            "role": "assistant",
            "model": body.get("model", MODEL),
            "content": content,
            "stop_reason": "tool_use" if any(block["type"] == "tool_use" for block in content) else "end_turn",
            "usage": {"input_tokens": 1, "output_tokens": 1},
        }


def _with_id(block, number, index):
    return {**block, "id": f"toolu_{number}_{index}"} if block["type"] == "tool_use" else block


def _check_turns(messages):
    roles = [message["role"] for message in messages]
    unresolved = set()
    for index, message in enumerate(messages):
        blocks = _blocks(message["content"])
        if message["role"] == "assistant":
            unresolved |= {block["id"] for block in blocks if block["type"] in ("server_tool_use", "mcp_tool_use")}
            unresolved -= {block.get("tool_use_id") for block in blocks}
        elif unresolved and any(block["type"] != "tool_result" for block in blocks):
            return f"messages.{index}: only `tool_result` blocks may follow an unresolved server tool"
        elif message["role"] == "system" and (roles[index - 1 : index] != ["user"] or "user" in roles[index + 1 :][:1]):
            return f"messages.{index}: a system message must follow a user turn, and be last or precede a reply"
        for block in blocks:
            kinds = {each["type"] for each in _blocks(block["content"])} if block["type"] == "tool_result" else set()
            if len(kinds) > 1 and kinds & {"search_result", "tool_reference"}:
                return f"messages.{index}: search results and tool references cannot be mixed with other content"
    if roles[-1] == "assistant" and not unresolved:
        return "This model does not support assistant message prefill."
    return None


def _check_settings(request):
    thinking = request.body.get("thinking", {})
    if "block_binding" in thinking and (BETA not in request.betas or thinking["type"] not in ("adaptive", "enabled")):
        return "thinking.block_binding: Extra inputs are not permitted"
    return None


def _blocks(content):
    if isinstance(content, str):
        return [{"type": "text", "text": content}]
    return [content] if isinstance(content, dict) else content


def _compared(blocks):
    """Blocks as the check reads them: without thinking and cache markers, and with text in one notation."""
    return [
        {key: _compared(value) if key == "content" else value for key, value in block.items() if key != "cache_control"}
        for block in _blocks(blocks)
        if block.get("type") != "thinking"
    ]


def _digest(body, messages, blocks):
    parts = [body.get("system", []), body.get("tools", []), messages, blocks]
    return hashlib.sha256(json.dumps(list(map(_compared, parts)), sort_keys=True).encode()).hexdigest()


def events(message):
    """A reply as a stream."""
    yield {"type": "message_start", "message": {**message, "content": [], "stop_reason": None}}
    for index, block in enumerate(message["content"]):
        if block["type"].endswith("_tool_result"):
            start, deltas = block, []
        elif block["type"].endswith("tool_use"):
            start = {**block, "input": {}}
            deltas = [{"type": "input_json_delta", "partial_json": json.dumps(block["input"])}]
        else:
            keys = [key for key in block if key != "type"]
            start = {**block, **dict.fromkeys(keys, "")}
            deltas = [{"type": f"{key}_delta", key: block[key]} for key in keys]
        yield {"type": "content_block_start", "index": index, "content_block": start}
        yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
        yield {"type": "content_block_stop", "index": index}
    yield {"type": "message_delta", "delta": {"stop_reason": message["stop_reason"]}, "usage": message["usage"]}
    yield {"type": "message_stop"}
