"""Runs a copy of the recipe under the real `langgraph dev`, on loopback."""

import contextlib
import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import httpx
from langchain_core.messages import AIMessage
from langgraph_sdk import get_client, get_sync_client

from tests.conftest import unavailable
from tidegate.steering import Message, PutRequest, SqliteSteeringStore

RECIPE = Path(__file__).parents[2] / "cookbook" / "langgraph_server"
PROGRAMS = Path(f"{sys.prefix}-server", "bin")
OVERLAY = "Refunds are paused. CANARY-7f3a"
STEERED = "I cannot start one right now."
CARD = "4242-4242"
QUESTION = {"messages": ["How long does a refund take?"]}


def wait_until(condition):
    """The limit only keeps a broken test from hanging."""
    deadline = time.monotonic() + 180
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


class DevServer(contextlib.ExitStack):
    def __init__(self, folder, *, guarded=True, whole_batches=False, **settings):
        super().__init__()
        if not (PROGRAMS / "langgraph").exists():
            unavailable(f"run `make test`, which installs LangGraph's server in {PROGRAMS.parent.name}")
        self.folder = folder
        for source in [*RECIPE.glob("*.py"), *Path(__file__).with_name("project").glob("*.py")]:
            shutil.copy(source, folder)
        if whole_batches:  # Then only the stop can have written a sample, and no timer.
            for file in (folder / "agent.py", folder / "probe.py"):
                file.write_text(file.read_text().replace(", suite=", ", flush_interval=None, suite="))
        self.settings = json.loads((RECIPE / "langgraph.json").read_text()) | settings
        self.settings["graphs"] |= {"probe": "./probe.py:graph", "originals": "./originals.py:graph"}
        if not guarded:
            del self.settings["http"]
            (folder / "auth.py").write_text((RECIPE / "auth.py").read_text().replace("\nguard_auth(", "\n# "))
        (folder / "langgraph.json").write_text(json.dumps(self.settings))

    def __enter__(self):
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        self.url = f"http://127.0.0.1:{port}" + self.settings.get("http", {}).get("mount_prefix", "")
        command = [PROGRAMS / "langgraph", "dev", "--no-browser", "--no-reload", "--host=127.0.0.1", f"--port={port}"]
        environment = {  # Nothing else is inherited, so there is no key for any service.
            "PATH": os.defpath,
            "HOME": str(self.folder),
            "PYTHONPATH": str(self.folder),
            "LANGGRAPH_CLI_NO_ANALYTICS": "1",
            "LANGGRAPH_NO_VERSION_CHECK": "true",
            "LANGSMITH_TRACING": "false",
        }
        with contextlib.ExitStack() as undo:
            undo.push(self)
            with (self.folder / "log").open("ab") as log:
                self.process = subprocess.Popen(
                    [*command, "--n-jobs-per-worker=20"], cwd=self.folder, env=environment, stdout=log, stderr=log
                )
            self.callback(self.process.wait)
            self.callback(self.process.kill)
            wait_until(self._answers)
            self.store = self.enter_context(SqliteSteeringStore(self.folder / "steering.db"))
            undo.pop_all()
        return self

    def __exit__(self, *error):
        super().__exit__(*error)
        assert not (self.folder / "left_loopback").exists()
        assert self.blocking_calls() <= {"time.sleep"}  # The probe's, which shows that the detector is on.

    def _answers(self):
        assert self.process.poll() is None, self.log()[-5_000:]
        with contextlib.suppress(httpx.TransportError):
            return httpx.get(f"{self.url}/ok", trust_env=False, verify=False).is_success

    def log(self):
        return (self.folder / "log").read_text()

    def blocking_calls(self):
        """What the detector found, even if a callback swallowed its error."""
        return set(re.findall(r"Blocking call to (\w+(?:\.\w+)*)", self.log()))

    def stop(self, how=signal.SIGTERM):
        self.process.send_signal(how)
        self.process.wait(180)

    def client(self, token="acme-1"):
        return self.enter_context(get_sync_client(**self._as(token)))

    def async_client(self, token="acme-1"):
        return get_client(**self._as(token))

    def _as(self, token):
        return {"url": self.url, "api_key": None, "headers": {"Authorization": f"Bearer {token}"}}

    def writer(self, thread_id, account_id="acme"):
        return self.store.writer(account_id=account_id, thread_id=thread_id)

    def steered_thread(self, client, *, placement="stable_prefix", **options):
        thread_id = client.threads.create(**options)["thread_id"]
        request = PutRequest(overlay_id="refunds", message=Message(text=OVERLAY), reason="test", placement=placement)
        self.writer(thread_id).put(request)
        return thread_id

    def originals(self, thread_id):
        """How many items the server's store holds for a thread of acme's. No route shows them, so a graph counts."""
        # From Python 3.12 the server hangs if the delete handler keeps it from dropping a stateless run's thread.
        state = self.client().runs.wait(None, "originals", input={"thread_id": thread_id}, on_completion="keep")
        return state["count"]


def answer(state):
    return AIMessage(state["messages"][-1]["content"]).text
