"""What recording keeps and what replay refuses, against a stand-in server that these tests start."""

import gzip
import json
import socket
import threading
from contextlib import suppress
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from tests.integration.cassette import CassetteError, record, replay
from tests.integration.cassette_files import dump, load, scrub_request, scrub_response
from tests.integration.clients import Endpoint, connect

KEY = "sk-canary-key"
CASSETTES = sorted((Path(__file__).parent / "cassettes").rglob("*.*"))


class Echo(BaseHTTPRequestHandler):
    """Answers a chat request as a hosted service would: compressed, and with details of the account and the machine."""

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.keys.append(self.headers["Authorization"])
        message = {"role": "assistant", "content": f"Écho: {request['messages'][-1]['content']}"}
        choice = {"index": 0, "delta" if request["stream"] else "message": message, "finish_reason": "stop"}
        reply = json.dumps({"id": "1", "choices": [choice], "system_fingerprint": "canary", "timings": {"canary": 1}})
        body = gzip.compress((f"data: {reply}\n\ndata: [DONE]\n\n" if request["stream"] else reply).encode())
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream" if request["stream"] else "application/json")
        self.send_header("Content-Encoding", "gzip")
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Set-Cookie", "session=canary")
        self.end_headers()
        self.wfile.write(body)


@pytest.fixture
def server():
    with HTTPServer(("127.0.0.1", 0), Echo) as server:
        server.keys = []
        thread = threading.Thread(target=server.serve_forever, args=[0.01])
        thread.start()
        yield server
        server.shutdown()
        thread.join()


@pytest.fixture
def endpoint(server):
    return Endpoint("echo", f"http://127.0.0.1:{server.server_port}/canary-team", KEY, max_tokens=7, temperature=None)


@pytest.fixture
def path(endpoint, tmp_path):
    """A cassette of the questions "one" and "two"."""
    talk(record(tmp_path / "echo.yaml", endpoint), "one", "two")
    return tmp_path / "echo.yaml"


def talk(cassette, *questions, stream=False):
    with cassette as tape:
        model = connect("openai-chat", tape.endpoint)
        if stream:
            return ["".join(chunk.text for chunk in model.stream(question)) for question in questions]
        return [model.invoke(question).text for question in questions]


@pytest.mark.parametrize("stream", [False, True])
def test_a_recording_is_readable_holds_nothing_private_and_replays_without_the_server(
    stream, server, endpoint, tmp_path
):
    path = tmp_path / "echo.yaml"
    assert talk(record(path, endpoint), "one", stream=stream) == ["Écho: one"]
    text = path.read_text(encoding="utf-8")
    assert "Écho: one" in text
    assert [word for word in ("canary", "127.0.0.1", "python", "Python") if word in text] == []
    assert talk(replay(path), "one", stream=stream) == ["Écho: one"]
    assert server.keys == [f"Bearer {KEY}"]


def test_recording_again_replaces_every_entry(path, endpoint):
    talk(record(path, replace(endpoint, model="another", temperature=0.5)), "three")
    assert talk(replay(path), "three") == ["Écho: three"]


def test_a_failed_recording_keeps_the_old_cassette(path, endpoint):
    before = path.read_bytes()
    with suppress(LookupError), record(path, endpoint):
        connect("openai-chat", endpoint).invoke("three")
        raise LookupError
    assert path.read_bytes() == before


def test_a_key_in_a_body_is_not_written(endpoint, tmp_path):
    with pytest.raises(CassetteError, match="a body holds the key"):
        talk(record(tmp_path / "echo.yaml", endpoint), KEY)
    assert list(tmp_path.iterdir()) == []


def test_another_body_fails_with_the_difference(path):
    with pytest.raises(CassetteError, match=r"(?s)make record.*\n- +- content: two\n\+ +- content: three\n"):
        talk(replay(path), "one", "three")


def test_an_entry_plays_once(path):
    with pytest.raises(CassetteError, match="A request is not in"):
        talk(replay(path), "one", "two", "two")


def test_a_refused_request_fails_even_if_the_caller_swallows_the_error(path):
    with pytest.raises(CassetteError, match="A request is not in"), replay(path) as tape, suppress(Exception):
        connect("openai-chat", tape.endpoint).invoke("three")


def test_an_unplayed_entry_fails(path):
    with pytest.raises(CassetteError, match=r"1 of the 2 entries .* went unplayed"):
        talk(replay(path), "one")


def test_a_missing_cassette_fails(tmp_path):
    with pytest.raises(CassetteError, match="There is no cassette"):
        talk(replay(tmp_path / "absent.yaml"), "one")


def test_replay_blocks_connections_that_vcrpy_does_not_see(path, server):
    with pytest.raises(RuntimeError, match="Network is disabled"), replay(path), socket.socket() as connection:
        connection.connect(server.server_address)


def test_the_endpoint_comes_from_the_environment_and_has_no_default(monkeypatch):
    settings = {
        "": "large",
        "_KEY": KEY,
        "_MAX_TOKENS": "900",
        "_TEMPERATURE": "",
        "_URL": "http://model.invalid/a/v1/",
    }
    for suffix, value in settings.items():
        monkeypatch.setenv(f"TIDEGATE_MODEL{suffix}", value)
    assert Endpoint.from_environment() == Endpoint("large", "http://model.invalid/a", KEY, 900, None)
    monkeypatch.delenv("TIDEGATE_MODEL_URL")
    with pytest.raises(pytest.fail.Exception, match="To record, set TIDEGATE_MODEL_URL"):
        Endpoint.from_environment()


@pytest.mark.parametrize("path", CASSETTES, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_a_committed_cassette_has_nothing_left_to_scrub(path):
    requests, responses = load(path.read_text(encoding="utf-8"))
    assert dump(map(scrub_request, requests), map(scrub_response, responses)) == dump(requests, responses)
