"""Moving a steering store from format 1 to format 2, with kills and with workers of the first release around it."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.steering.helpers import SCOPE, given, open_at, overlay
from tests.stored.migration import killed_migrations, worker
from tests.stored.stores import FRENCH

OPEN = "from tests.steering.helpers import SCOPE, TAIL, open_at, overlay\n"
RELEASED = f"""{OPEN}
import asyncio
from langchain.agents import create_agent
from langchain_tidegate import SteeringMiddleware
from langchain_tidegate.steering import steer
from langchain_tidegate.testing import ScriptedChatModel
from tidegate import Principal

store, model = open_at(location), ScriptedChatModel(script=lambda _: "ok")
assert not hasattr(store, "account_writer")
agent = create_agent(model, middleware=[SteeringMiddleware(store)])

def run(thread_id, invoke=agent.invoke):
    config = dict(configurable=dict(thread_id=thread_id))
    return invoke(dict(messages=["hi"]), config, context=Principal(account_id="globex"))

def prompt(thread_id):
    return run(thread_id) and model.requests[-1][0].text
"""


@pytest.fixture
def location(restore):
    at = restore("steering")
    return f"postgres:{at[1]}" if isinstance(at, tuple) else f"sqlite:{at}"


def test_a_released_worker_that_was_running_never_calls_the_model_again(location, released):
    with worker(RELEASED, location, released) as ask:
        assert (ask("prompt('t1')"), ask("prompt('unsteered')")) == ("Be formal.", "hi")
        with open_at(location) as store:
            store.account_writer(account_id="globex").put(overlay(text="Refunds are paused."))
            for call in ("run('t1')", "run('unsteered')", "asyncio.run(run('t1', agent.ainvoke))"):
                assert "StoreError" in ask(call)["raised"]
            assert "StoreError" in ask("steer(['hi'], store, **SCOPE)")["raised"]
            assert ask("len(model.requests)") == 2
            for call in ("store.writer(**SCOPE).put(overlay())", "store.erase_account('globex')", "open_at(location)"):
                assert "StoreFormatError" in ask(call)["raised"]
            assert given(store, "globex") == ["Refunds are paused.", "Be formal."]


def test_a_migration_that_is_killed_at_any_statement_leaves_format_1(location, released):
    with worker(RELEASED, location, released) as ask:
        for _ in killed_migrations(OPEN, location):
            assert ask("prompt('t1')") == "Be formal."
    with open_at(location) as store:
        assert len(store.writer(**SCOPE).states()) == 4


def test_workers_that_start_together_all_open_it(location):
    def start(_):
        with open_at(location, timeout=60) as store:
            return given(store, "globex")

    with ThreadPoolExecutor(6) as threads:
        assert list(threads.map(start, range(6))) == [["Be formal."]] * 6


def test_old_overlays_are_read_back_with_no_author_and_begin_a_history(location):
    with open_at(location) as store:
        writer = store.writer(**SCOPE)
        old = store.overlays(account_id="acme")
        assert (old, old[0].text, writer.history()) == (writer.overlays(), FRENCH, [])
        assert [(each.scope, each.author, each.put_at, each.expires_at) for each in old] == [
            ("thread", *[None] * 3)
        ] * 3
        writer.deactivate("tone", author="on-call")
        assert [(each.operation, each.revision, each.reason) for each in writer.history()] == [
            ("deactivate", 3, "locale")
        ]
