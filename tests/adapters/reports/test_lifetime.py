"""The callback in a long-lived server: concurrency, batches, failed writes and bounds."""

import asyncio
import copy
import gc
import shutil
import subprocess
import sys
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
from langchain_core.messages import AIMessage
from langchain_core.runnables import RunnableLambda
from langchain_core.tools import tool

from langchain_tidegate import EvalReportCallback
from langchain_tidegate.testing import ScriptedChatModel
from tests.adapters.reports.helpers import QUESTION, agent, callback, config, echo, measured, reply, statuses
from tidegate import ConfigurationError
from tidegate.evals import SamplesDroppedError, required_text
from tidegate.reports import DirectoryError, FileSink, ReportTooLargeError, WriteError, decode, load


def ping(handler, times=1):
    for _ in range(times):
        assert echo.invoke("a", config(handler)) == "a"


def numbered(messages):
    number = int(messages[0].content)
    if len(messages) == 1:
        return reply("", ("meet", {"number": number}), tokens=(number, 0))
    return reply(f"answer {number}", tokens=(0, 0))


def agrees(observation):
    number = observation.scenario.id
    return observation.answer == f"answer {number}" and [call.result for call in observation.tool_calls] == [number]


def assert_exact(sink):
    assert {s.scenario_id: measured(s)["total_tokens"] for s in sink.samples} == {str(n): n for n in range(40)}
    assert [statuses(sample) for sample in sink.samples] == [{"agrees": "pass"}] * 40


def test_forty_interleaved_threads_give_forty_exact_samples(sink):
    barrier = threading.Barrier(40, timeout=60)

    @tool
    def meet(number: int) -> int:
        """Wait for all the others."""
        barrier.wait()
        return number

    shared = agent(numbered, [meet])
    with callback(sink, agrees, batch_size=7) as handler, ThreadPoolExecutor(40) as pool:
        list(pool.map(lambda n: shared.invoke({"messages": [str(n)]}, config(handler, n)), range(40)))
    assert_exact(sink)


async def test_forty_interleaved_tasks_give_forty_exact_samples(sink):
    barrier = asyncio.Barrier(40)

    @tool
    async def meet(number: int) -> int:
        """Wait for all the others."""
        await barrier.wait()
        return number

    async with callback(sink, agrees) as handler:
        inputs = [{"messages": [str(n)]} for n in range(40)]
        await agent(numbered, [meet]).abatch(inputs, [config(handler, n) for n in range(40)])
    assert_exact(sink)


def test_batches_are_written_as_they_fill_and_trials_count_on(sink):
    written = threading.Semaphore(0)
    write = sink.write_report
    sink.write_report = lambda report: (write(report), written.release())
    with callback(sink, batch_size=3) as handler:
        ping(handler, 7)
        assert written.acquire(timeout=30)
        assert written.acquire(timeout=30)
        handler.flush()
        handler.flush()
    assert [[sample.trial_index for sample in report.samples] for report in sink.reports] == [[0, 1, 2], [3, 4, 5], [6]]


def test_handlers_that_share_a_directory_never_overwrite_one_another(tmp_path):
    handlers = [callback(FileSink(tmp_path), batch_size=1) for _ in range(4)]
    for handler in handlers:
        ping(handler, 5)
    for handler in handlers:
        handler.close()
    assert len(list(tmp_path.glob("*.json"))) == 20


def test_a_failed_write_is_logged_raised_by_flush_and_made_good(tmp_path, caplog):
    folder = tmp_path / "reports"
    folder.mkdir()
    handler = callback(FileSink(folder), batch_size=2)
    shutil.rmtree(folder)
    ping(handler, 5)
    for _ in range(2):
        with pytest.raises(DirectoryError, match="does not exist"):
            handler.flush()
    assert "5 samples are kept" in caplog.text

    folder.mkdir()
    handler.close()
    assert [s.trial_index for path in sorted(folder.iterdir()) for s in decode(path.read_bytes()).samples] == [
        0,
        1,
        2,
        3,
        4,
    ]


def test_past_the_bound_the_oldest_unwritten_samples_go_and_flush_says_how_many(sink):
    handler = callback(sink, batch_size=2, max_pending=4)
    sink.error = WriteError("disk full")
    for _ in range(5):
        ping(handler, 2)
        with pytest.raises(WriteError):
            handler.flush()
    sink.error = None
    with pytest.raises(SamplesDroppedError, match="max_pending=4") as caught:
        handler.flush()
    handler.close()
    assert (caught.value.count, [sample.trial_index for sample in sink.samples]) == (6, [6, 7, 8, 9])


def test_a_stuck_evaluator_holds_up_no_run_and_no_more_than_the_bound(sink, caplog):
    entered, release = threading.Event(), threading.Event()
    handler = callback(sink, lambda _: entered.set() or release.wait(), batch_size=3, max_pending=3)
    ping(handler)
    entered.wait()
    ping(handler, 10)
    release.set()
    with pytest.raises(SamplesDroppedError) as caught:
        handler.close()
    assert (caught.value.count, len(sink.samples), caplog.text.count("being dropped")) == (7, 4, 1)


def test_a_batch_too_large_for_a_file_is_split(sink):
    write = sink.write_report

    def refuse_large(report):
        if len(report.samples) > 2:
            raise ReportTooLargeError(2, 1)
        write(report)

    sink.write_report = refuse_large
    with callback(sink) as handler:
        ping(handler, 7)
    assert [sample.trial_index for sample in sink.samples] == list(range(7))


def test_leaving_the_block_raises_a_failed_write_unless_an_error_is_already_leaving(sink):
    sink.error = WriteError("disk full")
    with pytest.raises(WriteError), callback(sink) as handler:
        ping(handler)
    with pytest.raises(ZeroDivisionError), callback(sink) as handler:
        RunnableLambda(lambda n: 1 / n).invoke(0, config(handler))


async def test_evaluators_and_writes_leave_the_event_loop_free(sink):
    loop = asyncio.get_running_loop()

    def needs_the_loop(*_):
        return asyncio.run_coroutine_threadsafe(asyncio.sleep(0, True), loop).result(30)

    async def elsewhere(observation):
        return asyncio.get_running_loop() is not loop

    write = sink.write_report
    sink.write_report = lambda report: needs_the_loop() and write(report)
    async with callback(sink, needs_the_loop, elsewhere) as handler:
        await agent(["a"]).ainvoke(QUESTION, config(handler))
        await handler.aflush()
        assert len(sink.samples) == 1
        await agent(["a"]).ainvoke(QUESTION, config(handler))
    assert [list(statuses(sample).values()) for sample in sink.samples] == [["pass", "pass"]] * 2


async def test_a_cancelled_flush_loses_nothing(sink):
    release = threading.Event()
    async with callback(sink, lambda _: release.wait()) as handler:
        ping(handler)
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(handler.aflush(), 0.01)
        release.set()
    assert len(sink.samples) == 1


def test_a_caller_who_goes_on_with_the_result_does_not_change_the_sample(sink):
    release = threading.Event()
    with callback(sink, lambda _: release.wait(), required_text("first")) as handler:
        for _ in range(2):
            result = agent(["first"]).invoke(QUESTION, config(handler))
            result["messages"].append(AIMessage("second"))
            result.clear()
        release.set()
    assert [statuses(sample)["required_text"] for sample in sink.samples] == ["pass", "pass"]


def test_dropped_streams_are_cancelled_at_once_and_held_ones_at_the_bound_or_on_exit(sink):
    talker = agent(lambda _: "a")
    with callback(sink, max_open_runs=3) as handler:
        next(talker.stream(QUESTION, config(handler, "dropped")))
        held = [talker.stream(QUESTION, config(handler, n)) for n in range(5)]
        for stream in held:
            next(stream)
        handler.flush()
        assert [sample.scenario_id for sample in sink.samples] == ["0", "1", "dropped"]
    for stream in held:
        list(stream)
    handler.close()
    assert [sample.target_error_class for sample in sink.samples] == ["cancelled"] * 6


async def test_a_thread_that_outlives_a_cancelled_run_makes_no_sample_of_its_own(sink):
    started, release, done = threading.Event(), threading.Event(), threading.Event()

    @tool
    def linger() -> str:
        """Go on after the run has ended."""
        started.set()
        release.wait()
        agent(["late"]).invoke(QUESTION)
        done.set()
        return "late"

    async with callback(sink) as handler:
        task = asyncio.create_task(agent([reply("", ("linger", {}))], [linger]).ainvoke(QUESTION, config(handler)))
        await asyncio.to_thread(started.wait)
        task.cancel()
        await asyncio.wait([task])
        release.set()
        await asyncio.to_thread(done.wait)
    assert sink.sample.target_error_class == "cancelled"


def test_nothing_of_a_run_is_kept_once_it_is_assessed(sink):
    class Payload:
        pass

    sink.error = WriteError("disk full")
    handler = callback(sink, lambda observation: 1 / 0)
    payload = Payload()
    alive = weakref.ref(payload)
    RunnableLambda(lambda given: given).invoke(payload, config(handler))
    del payload
    with pytest.raises(WriteError):
        handler.flush()
    gc.collect()
    assert alive() is None
    sink.error = None
    handler.close()


def test_the_threads_end_with_the_block_or_the_handler_and_a_closed_handler_works_again(sink):
    threads, write = [], sink.write_report
    sink.write_report = lambda report: (write(report), threads.append(threading.current_thread()))
    handler = callback(sink, lambda _: threads.append(threading.current_thread()))
    with handler:
        ping(handler)
    ping(handler)
    del handler
    gc.collect()
    while len(threads) < 4:
        threading.Event().wait(0.01)
    for thread in threads:
        thread.join(30)
    assert not any(thread.is_alive() for thread in threads)
    assert [sample.trial_index for sample in sink.samples] == [0, 1]


def test_async_evaluators_keep_one_open_loop_since_their_clients_belong_to_it(sink):
    loops = []

    async def note(observation):
        loops.append(asyncio.get_running_loop())

    for _ in range(2):
        with callback(sink, note) as handler:
            ping(handler)
    assert loops[0] is loops[1]
    assert loops[0].is_running()


def test_a_judges_own_calls_are_not_samples_and_it_cannot_flush(sink):
    def judge(observation):
        return ScriptedChatModel(script=["yes"], callbacks=[handler]).invoke("good?").text == "yes"

    async def async_judge(observation):
        return await echo.ainvoke("a", config(handler)) == "a"

    def flusher(observation):
        with pytest.raises(ConfigurationError, match="cannot flush"):
            handler.flush()
        return True

    with callback(sink, judge, async_judge, flusher) as handler:
        ping(handler)
        handler.flush()
    assert list(statuses(sink.sample).values()) == ["pass"] * 3


def test_a_copied_model_feeds_the_same_handler(sink):
    with callback(sink) as handler:
        ScriptedChatModel(script=["a"], callbacks=copy.deepcopy([handler])).invoke("hi")
    assert measured(sink.sample)["model_calls"] == 1


FORKING_SERVER = """
import os, sys
from langchain_core.runnables import RunnableLambda
from langchain_tidegate import EvalReportCallback
from tidegate.reports import FileSink

async def later(observation):
    return True

handler = EvalReportCallback(FileSink(sys.argv[1]), suite="s", target="t", evaluators=[later])
serve = lambda name: RunnableLambda(str).invoke(1, {"callbacks": [handler], "metadata": {"tidegate_scenario": name}})
serve("first")
handler.flush()
serve("before")
if os.fork():
    os.wait()
    serve("parent")
else:
    serve("child")
"""


def test_a_process_that_forks_and_never_flushes_writes_each_sample_once(tmp_path):
    subprocess.run([sys.executable, "-W", "ignore", "-c", FORKING_SERVER, tmp_path], check=True, timeout=120)
    samples = [sample for path in tmp_path.iterdir() for sample in decode(path.read_bytes()).samples]
    assert sorted(sample.scenario_id for sample in samples) == ["before", "child", "first", "parent"]
    assert [statuses(sample) for sample in samples] == [{"later": "pass"}] * 4


FORKED_WORKER = """
import multiprocessing, sys
from langchain_core.callbacks import CallbackManager
from langchain_core.runnables import RunnableLambda
from langchain_tidegate import EvalReportCallback
from tidegate.reports import FileSink

handler = EvalReportCallback(FileSink(sys.argv[1]), suite="s", target="t")
options = lambda name: {"callbacks": [handler], "metadata": {"tidegate_scenario": name}}
serve = lambda: RunnableLambda(str).invoke(1, options("worker"))

run = CallbackManager.configure([handler], inheritable_metadata=options("open")["metadata"]).on_chain_start(None, {})
for work in (serve, lambda: (handler.flush(), handler.close())):
    worker = multiprocessing.get_context("fork").Process(target=work)
    worker.start()
    worker.join()
run.on_chain_end({})
"""


def test_a_forked_worker_writes_its_own_samples_and_leaves_the_parents_open_run_alone(tmp_path):
    subprocess.run([sys.executable, "-W", "ignore", "-c", FORKED_WORKER, tmp_path], check=True, timeout=120)
    samples = [sample for report in load(tmp_path) for sample in report.samples]
    assert sorted((s.scenario_id, s.target_error) for s in samples) == [("open", None), ("worker", None)]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sink": "reports"}, "FileSink"),
        ({"sink": SimpleNamespace(write_report=asyncio.sleep)}, "plain function"),
        ({"suite": ""}, "suite must be"),
        ({"target": "x" * 257}, "target must be"),
        ({"batch_size": 0}, "batch_size"),
        ({"batch_size": 11, "max_pending": 10}, "above max_pending"),
        ({"max_open_runs": 1.5}, "max_open_runs"),
        ({"evaluator_timeout": 0}, "evaluator_timeout"),
        ({"hash_key": ""}, "hash_key"),
        ({"evaluators": required_text("a")}, "takes a list"),
        ({"evaluators": [required_text]}, "so call it"),
        ({"evaluators": ["text"]}, "not a str"),
    ],
)
def test_bad_options_are_refused_at_once(sink, options, message):
    with pytest.raises(ConfigurationError, match=message):
        EvalReportCallback(**{"sink": sink, "suite": "s", "target": "t", **options})
