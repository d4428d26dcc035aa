"""What the stand-ins for providers share: an HTTP server on loopback, a script, and a record of requests."""

import json
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Request:
    body: dict
    streamed: bool
    error: str | None


class Loopback:
    """A context manager. Each accepted request takes the next step of `script`, and gets "ok" when none is left.

    A step is a text, a `use(...)`, a list of those, or a function from the request's body to any of them.
    """

    def __init__(self, *script):
        self.script = list(script)
        self.requests = []
        self.lock = threading.Lock()

    def __enter__(self):
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._http.provider = self
        self.url = f"http://127.0.0.1:{self._http.server_port}"
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._http.shutdown()
        self._http.server_close()

    def next_step(self, body):
        step = self.script.pop(0) if self.script else "ok"
        step = step(body) if callable(step) else step
        return step if isinstance(step, list) else [step]

    def respond(self, path, headers, body):
        """The status, the content type and the bytes of the response."""
        raise NotImplementedError


def server_sent(events):
    """The content type and the bytes of a stream of (name, data)."""
    return "text/event-stream", "".join(f"event: {name}\ndata: {data}\n\n" for name, data in events).encode()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        status, kind, data = self.server.provider.respond(self.path, self.headers, body)
        self.send_response(status)
        self.send_header("content-type", kind)
        self.send_header("content-length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass
