"""`--model`, through the real OpenAI client, against a server on loopback that follows no recipe's script."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from uuid import uuid4

import pytest

REPLY = "The mock has spoken."
ARGUMENTS = {"string": "refund", "integer": 7, "number": 700}
# What each recipe prints when the model calls no tool, and when it calls all of them at once.
OUTCOMES = {
    "quickstart": ("The model received 0 bytes", "AssertionError"),
    "bound_a_long_run": (REPLY, REPLY),
    "tame_json_and_mcp": (REPLY, "[SESSION]"),
    "answer_from_policies": (REPLY, REPLY),
    "bring_your_own_vector_store": (REPLY, REPLY),
    "steer_from_another_process": ("The model called no tool", "revision 1 is active"),
    "stream_to_browser": (f"0 with the overlay:\n   | {REPLY}", f"0 with the overlay:\n   | {REPLY}"),
    "approve_after_retrieval": ("Paid out: $0", REPLY),
    "gate_release": ("still failing", "still failing"),
    "build_graph_by_hand": ("did not call the tool", "results_cut=1"),
}


class ChatCompletions(BaseHTTPRequestHandler):
    """The model `idle` only talks. The model `eager` first calls every tool that it is offered."""

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(request)
        message = {"role": "assistant", "content": REPLY}
        if request["model"] == "eager" and all(each["role"] != "tool" for each in request["messages"]):
            calls = [call(index, tool["function"]) for index, tool in enumerate(request["tools"])]
            message = {"role": "assistant", "content": None, "tool_calls": calls}
        streamed = request.get("stream")
        choice = {"index": 0, "finish_reason": "stop", "delta" if streamed else "message": message}
        reply = json.dumps({"id": uuid4().hex, "model": request["model"], "choices": [choice]})
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream" if streamed else "application/json")
        self.end_headers()
        self.wfile.write((f"data: {reply}\n\ndata: [DONE]\n\n" if streamed else reply).encode())

    def log_message(self, *arguments):
        pass


def call(index, function):
    schema = function["parameters"]
    arguments = {name: ARGUMENTS[schema["properties"][name]["type"]] for name in schema.get("required", [])}
    called = {"name": function["name"], "arguments": json.dumps(arguments)}
    return {"index": index, "id": uuid4().hex, "type": "function", "function": called}


@pytest.fixture
def requests(monkeypatch):
    """What the server has been sent."""
    with ThreadingHTTPServer(("127.0.0.1", 0), ChatCompletions) as server:
        server.requests = []
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        for name in ("OPENAI_BASE_URL", "OPENAI_API_BASE"):
            monkeypatch.setenv(name, f"http://127.0.0.1:{server.server_port}/v1")
        monkeypatch.setenv("OPENAI_API_KEY", "none")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield server.requests
        server.shutdown()


@pytest.mark.parametrize("model", ["idle", "eager"])
@pytest.mark.parametrize("recipe", OUTCOMES)
def test_a_recipe_copes_with_a_model_that_goes_its_own_way(run_recipe, requests, recipe, model):
    output = run_recipe(recipe, "--model", f"openai:{model}")
    assert output.startswith(f"Model: openai:{model}\n")
    assert OUTCOMES[recipe][model == "eager"] in output
    assert {message["role"] == "tool" for request in requests for message in request["messages"]} == {
        False,
        model == "eager",
    }


def test_workers_use_the_named_model(run_recipe, requests, postgres_url):
    assert run_recipe("run_postgres_workers", "--model", "openai:idle").count(REPLY) == 4
    assert ["A colleague will call you" in json.dumps(request) for request in requests] == [False, False, False, True]


def test_an_unknown_provider_is_explained(run_recipe):
    with pytest.raises(SystemExit, match="Cannot use --model nowhere:model"):
        run_recipe("build_graph_by_hand", "--model", "nowhere:model")
