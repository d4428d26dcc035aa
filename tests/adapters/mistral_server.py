"""A loopback Mistral API that enforces the order of roles of its strictest deployments.

The chat client needs no tokenizer, so nothing is downloaded.
"""

import json
from itertools import pairwise

from langchain_mistralai import ChatMistralAI

from tests.adapters.loopback import Loopback, Request, server_sent

MODEL = "mistral-large-latest"
MAY_FOLLOW = {
    "system": {"system", "user"},
    "user": {"assistant"},
    "assistant": {"user", "tool"},
    "tool": {"assistant", "tool"},
}


class MistralServer(Loopback):
    def options(self, **options):
        return {"model": MODEL, "base_url": self.url, "api_key": "unused", "max_retries": 1} | options

    def model(self, **options):
        return ChatMistralAI(**self.options(**options))

    def respond(self, path, headers, body):
        with self.lock:
            self.requests.append(request := Request(body, bool(body.get("stream")), _check(body["messages"])))
            if request.error:
                error = {"object": "error", "type": "invalid_request_message_order", "message": request.error}
                return 400, "application/json", json.dumps(error).encode()
            step, number = self.next_step(body), len(self.requests)
        calls = [_call(part, number, index) for index, part in enumerate(step) if isinstance(part, dict)]
        message = {"role": "assistant", "content": "" if calls else "".join(step), "tool_calls": calls or None}
        choice = {"index": 0, "finish_reason": "tool_calls" if calls else "stop"}
        usage = {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2}
        choice["delta" if request.streamed else "message"] = message
        reply = json.dumps({"id": f"reply{number}", "model": body["model"], "choices": [choice], "usage": usage})
        if request.streamed:
            return 200, *server_sent([("message", reply), ("message", "[DONE]")])
        return 200, "application/json", reply.encode()


def _call(part, number, index):
    function = {"name": part["name"], "arguments": json.dumps(part["input"])}
    return {"id": f"call{number:03}{index:02}", "type": "function", "index": index, "function": function}


def _check(messages):
    for earlier, later in pairwise(["system", *(message["role"] for message in messages)]):
        if later not in MAY_FOLLOW[earlier]:
            return f"Unexpected role '{later}' after role '{earlier}'"
    if messages[-1]["role"] not in ("user", "tool"):
        return f"Expected last role User or Tool for serving but got {messages[-1]['role']}"
    calls = [call["id"] for message in messages for call in message.get("tool_calls") or ()]
    if sorted(calls) != sorted(message["tool_call_id"] for message in messages if message["role"] == "tool"):
        return "Not the same number of function calls and responses"
    return None
