"""A loopback Bedrock Converse API that enforces the rules of its strictest models."""

import json
import os
import struct
import zlib
from itertools import pairwise
from unittest.mock import patch

from langchain_aws import ChatBedrockConverse

from tests.adapters.loopback import Loopback, Request

MODEL = "us.amazon.nova-pro-v1:0"
BESIDE = "Conversation blocks and tool result blocks cannot be provided in the same turn."
USAGE = {"usage": {"inputTokens": 1, "outputTokens": 1, "totalTokens": 2}, "metrics": {"latencyMs": 1}}


class ConverseServer(Loopback):
    """While it runs, boto3 has dummy credentials and this endpoint, and looks for no others."""

    def __enter__(self):
        super().__enter__()
        others = {name: value for name, value in os.environ.items() if not name.startswith("AWS_")}
        ours = {
            "AWS_ACCESS_KEY_ID": "unused",
            "AWS_SECRET_ACCESS_KEY": "unused",
            "AWS_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
            "AWS_ENDPOINT_URL": self.url,
            "AWS_MAX_ATTEMPTS": "1",
        }
        self._environment = patch.dict(os.environ, others | ours, clear=True)
        self._environment.start()
        return self

    def __exit__(self, *_):
        self._environment.stop()
        super().__exit__()

    def options(self, **options):
        return {"model": MODEL, "endpoint_url": self.url, "region_name": "us-east-1"} | options

    def model(self, **options):
        return ChatBedrockConverse(**self.options(**options))

    def respond(self, path, headers, body):
        with self.lock:
            self.requests.append(request := Request(body, path.endswith("-stream"), _check(body["messages"])))
            if request.error:
                error = {"__type": "ValidationException", "message": request.error}
                return 400, "application/json", json.dumps(error).encode()
            parts = enumerate(self.next_step(body))
            content = [_block(part, f"tooluse_{len(self.requests)}_{index}") for index, part in parts]
        stop = {"stopReason": "tool_use" if "toolUse" in content[-1] else "end_turn"}
        if request.streamed:
            return 200, "application/vnd.amazon.eventstream", b"".join(_frame(*each) for each in _events(content, stop))
        reply = {"output": {"message": {"role": "assistant", "content": content}}, **stop, **USAGE}
        return 200, "application/json", json.dumps(reply).encode()


def _block(part, call_id):
    if isinstance(part, str):
        return {"text": part}
    return {"toolUse": {"toolUseId": call_id, "name": part["name"], "input": part["input"]}}


def _check(messages):
    if messages[0]["role"] != "user" or messages[-1]["role"] != "user":
        return "A conversation must start and end with a user message."
    for earlier, later in pairwise(messages):
        if {earlier["role"], later["role"]} != {"user", "assistant"}:
            return "A conversation must alternate between user and assistant roles."
        results = _ids(later, "toolResult")
        if results != _ids(earlier, "toolUse"):
            return "Expected a toolResult block for each toolUse block of the previous turn."
        if results and any("text" in block for block in later["content"]):
            return BESIDE
    return None


def _ids(message, kind):
    return sorted(block[kind]["toolUseId"] for block in message["content"] if kind in block)


def _events(content, stop):
    yield "messageStart", {"role": "assistant"}
    for index, block in enumerate(content):
        place, delta = {"contentBlockIndex": index}, block
        if call := block.get("toolUse"):
            start = {"toolUse": {"toolUseId": call["toolUseId"], "name": call["name"]}}
            yield "contentBlockStart", {**place, "start": start}
            delta = {"toolUse": {"input": json.dumps(call["input"])}}
        yield "contentBlockDelta", {**place, "delta": delta}
        yield "contentBlockStop", place
    yield "messageStop", stop
    yield "metadata", USAGE


def _frame(name, event):
    """An event in AWS's binary framing: the lengths, headers of type 7 (text) and the payload, with two checksums."""
    fields = {b":message-type": b"event", b":event-type": name.encode(), b":content-type": b"application/json"}
    headers = b"".join(
        bytes([len(key)]) + key + struct.pack(">BH", 7, len(text)) + text for key, text in fields.items()
    )
    payload = json.dumps(event).encode()
    lengths = struct.pack(">II", 16 + len(headers) + len(payload), len(headers))
    frame = lengths + struct.pack(">I", zlib.crc32(lengths)) + headers + payload
    return frame + struct.pack(">I", zlib.crc32(frame))
