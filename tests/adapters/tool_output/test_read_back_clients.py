"""The read-back tool as the providers' real clients send it, to a server on loopback."""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from langchain.agents import create_agent
from langchain_google_genai import ChatGoogleGenerativeAI

from langchain_tidegate import ToolOutputMiddleware
from tests.adapters.tool_output.helpers import LOG, returning
from tests.integration.clients import NO_KEY, Endpoint, connect, turns

TYPES = {
    "handle": "string",
    "search": "string",
    "offset": "integer",
    "regex": "string",
    "start_line": "integer",
    "max_lines": "integer",
    "jmespath": "string",
}


class Provider(BaseHTTPRequestHandler):
    """Keeps each request, and answers with the next content block in Anthropic's format, or else with an error."""

    def do_POST(self):
        text = self.rfile.read(int(self.headers["Content-Length"])).decode()
        self.server.requests.append(json.loads(text))
        reply = {"error": {"code": 400, "message": "The script has ended."}}
        if script := self.server.script:
            usage = {"input_tokens": 1, "output_tokens": 1}
            reply = {
                "id": "m",
                "type": "message",
                "role": "assistant",
                "content": [script.pop(0)(text)],
                "usage": usage,
            }
        self.send_response(400 if "error" in reply else 200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server():
    with HTTPServer(("127.0.0.1", 0), Provider) as server:
        server.requests, server.script = [], []
        server.endpoint = Endpoint("a-model", f"http://127.0.0.1:{server.server_port}")
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def offered(server, model, **options):
    with pytest.raises(Exception, match="The script has ended"):
        model.bind_tools(ToolOutputMiddleware().tools, **options).invoke("Go.")
    [tool] = server.requests[0]["tools"]
    return tool


def types_in(schema):
    return {name: field["type"].lower() for name, field in schema["properties"].items()}


@pytest.mark.parametrize("query", [{}, {"search": "caf"}, {"regex": "caf"}, {"start_line": 1}], ids=str)
def test_a_file_name_that_is_not_utf8_reaches_claude(server, run, query):
    def read(request):
        arguments = {"handle": re.search(r"\b[0-9a-f]{24}\b", request)[0], **query}
        return {"type": "tool_use", "id": "c1", "name": "read_tool_output", "input": arguments}

    fetch = {"type": "tool_use", "id": "c0", "name": "fetch", "input": {}}
    server.script += [lambda _: fetch, read, lambda _: {"type": "text", "text": "Done."}]
    listing = returning(b"caf\xe9.txt\n".decode(errors="surrogateescape") + LOG)
    agent = create_agent(connect("anthropic", server.endpoint), [listing], middleware=[ToolOutputMiddleware()])
    run.invoke(agent, {"messages": ["Go."]})
    assert "caf\ufffd.txt\nstep 0 ok" in turns(server.requests[2])[-1][1]


@pytest.mark.parametrize("client", ["openai-chat", "openai-responses"])
def test_the_schema_suits_openais_strict_mode(server, client):
    tool = offered(server, connect(client, server.endpoint), strict=True)
    function = tool.get("function", tool)
    schema = function["parameters"]
    assert (function["strict"], schema["additionalProperties"], schema["required"]) == (True, False, list(TYPES))
    assert types_in(schema) == TYPES


@pytest.mark.parametrize("options", [{}, {"strict": True}], ids=["plain", "strict"])
def test_the_schema_is_short_and_has_no_unions_for_claude(server, options):
    tool = offered(server, connect("anthropic", server.endpoint), **options)
    schema = tool["input_schema"]
    assert (types_in(schema), schema["required"]) == (TYPES, list(TYPES) if options else ["handle"])
    assert len(json.dumps(tool)) < 1_400


def test_the_schema_suits_gemini(server):
    model = ChatGoogleGenerativeAI(model="a-model", api_key=NO_KEY, base_url=server.endpoint.url, max_retries=1)
    [function] = offered(server, model)["functionDeclarations"]
    assert (types_in(function["parameters"]), function["parameters"]["required"]) == (TYPES, ["handle"])
