"""What the handler keeps while it follows a run, and what happens when one of its own hooks fails."""

import contextlib
import gc
import threading

import pytest
from langchain_core.runnables import RunnableLambda

from langchain_tidegate.reports._trace import Trace
from tests.adapters.reports.helpers import QUESTION, agent, callback, config, echo, reply


def test_without_transcripts_a_crashed_run_s_frames_are_not_kept_while_it_waits(sink):
    release, freed = threading.Event(), []

    class Connection:
        def __del__(self):
            freed.append(True)

    def crash(_):
        connection = Connection()  # noqa: F841
        raise RuntimeError

    with callback(sink, lambda _: release.wait(60)) as handler:
        echo.invoke("a", config(handler))
        with contextlib.suppress(RuntimeError):
            RunnableLambda(crash).invoke(1, config(handler))
        gc.collect()
        was_freed = bool(freed)
        release.set()
    assert (was_freed, sink.samples[1].target_error_class) == (True, "failed")


@pytest.mark.parametrize(
    ("hook", "broken"),
    [
        ("on_chain_start", "_place"),
        ("on_chain_end", "note_replies"),
        ("on_chat_model_start", "_start_model"),
        ("on_llm_end", "note_requests"),
        ("on_tool_start", "start_tool"),
    ],
)
def test_a_hook_that_raises_still_leaves_a_sample_and_logs_no_text(sink, monkeypatch, caplog, hook, broken):
    def fail(*arguments):
        raise ValueError("CANARY")

    with callback(sink) as handler:
        monkeypatch.setattr(handler if broken.startswith("_") else Trace, broken, fail)
        agent([reply("", ("echo", {"text": "a"})), "Done."]).invoke(QUESTION, config(handler))
    assert sink.samples[-1].target_error_class == "invalid_observation"
    assert f"{hook} raised ValueError" in caplog.text
    assert "CANARY" not in caplog.text
