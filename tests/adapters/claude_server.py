"""A loopback Messages API that enforces Anthropic's documented rule for preserved thinking.

Every reply opens with a thinking block, "thought 1", "thought 2" and so on. Its signature records the system prompt,
the tools, the messages before it, and the last thinking block that the model read. A block that comes back is valid if
the first three are unchanged, and it either leads the valid blocks or follows the one that it recorded.
"""

import hashlib
import json
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from langchain_anthropic import ChatAnthropic

MODEL = "claude-opus-5-5"
BETA = "thinking-binding-controls-2026-08-01"
STALE = "Invalid `signature` in `thinking` block. The block is bound to a different conversation."


def use(name, **arguments):
    """A tool call, for a script."""
    return {"type": "tool_use", "name": name, "input": arguments}


@dataclass
class Request:
    """What the server got, and the text of each thinking block that it kept or dropped."""

    body: dict
    betas: list
    kept: list = field(default_factory=list)
    dropped: list = field(default_factory=list)
    error: str | None = None


class ClaudeServer:
    """A context manager. Each accepted request takes the next step of `script`, and gets "ok" when none is left.

    A step is a text, a `use(...)`, a list of those, or a function from the request's body to any of them.
    """

    def __init__(self, *script):
        self.script = list(script)
        self.requests = []
        self._signed = {}
        self._lock = threading.Lock()

    def __enter__(self):
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._http.claude = self
        self.url = f"http://127.0.0.1:{self._http.server_port}"
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._http.shutdown()
        self._http.server_close()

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

    def answer(self, body, betas):
        """The status and the body of the response."""
        with self._lock:
            self.requests.append(request := Request(body, betas))
            request.error = _check_settings(request) or self._check_blocks(request)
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
        step = self.script.pop(0) if self.script else "ok"
        step = step(body) if callable(step) else step
        content = [
            {"type": "text", "text": part} if isinstance(part, str) else {**part, "id": f"toolu_{number}_{index}"}
            for index, part in enumerate(step if isinstance(step, list) else [step])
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
            "stop_reason": "tool_use" if content[-1]["type"] == "tool_use" else "end_turn",
            "usage": {"input_tokens": 1, "output_tokens": 1},
        }


def _check_settings(request):
    thinking = request.body.get("thinking", {})
    if "block_binding" in thinking and (BETA not in request.betas or thinking["type"] not in ("adaptive", "enabled")):
        return "thinking.block_binding: Extra inputs are not permitted"
    return None


def _blocks(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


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
        if block["type"] == "tool_use":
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


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        betas = ",".join(self.headers.get_all("anthropic-beta", [])).replace(",", " ").split()
        status, reply = self.server.claude.answer(body, body.get("anthropic_beta", betas))
        kind, text = "application/json", json.dumps(reply)
        if status == 200 and body.get("stream"):
            kind = "text/event-stream"
            text = "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events(reply))
        self.send_response(status)
        self.send_header("content-type", kind)
        self.send_header("content-length", str(len(text)))
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass
