import asyncio
import signal
import subprocess
import sys
import threading
from contextvars import ContextVar

import httpx
import pytest

from tests.evals.helpers import runner
from tidegate import ConfigurationError
from tidegate.evals import Observation, Scenario, required_text, token_budget
from tidegate.reports import decode, encode


def scenarios(*ids):
    return [Scenario(id=name, input=name) for name in ids]


def classes(report):
    return {sample.scenario_id: sample.target_error_class for sample in decode(encode(report)).samples}


@pytest.fixture(params=["run", "arun"])
def run(request):
    def go(chosen, *args, **options):
        return chosen.run(*args, **options) if request.param == "run" else asyncio.run(chosen.arun(*args, **options))

    return go


def test_a_file_of_scenarios_gives_one_report(run, tmp_path):
    path = tmp_path / "scenarios.jsonl"
    path.write_text('{"id": "b", "input": "SECRET", "expected": "no"}\n{"id": "a", "input": "yes", "expected": "YES"}')
    chosen = runner(required_text(lambda scenario: scenario.expected), trials=2)
    document = encode(run(chosen, lambda scenario: scenario.input, path, report_id="nightly"))

    report = decode(document)
    assert (report.id, report.suite, report.target) == ("nightly", "s@1", "t@1")
    assert [(s.scenario_id, s.trial_index, s.assessments[0].status) for s in report.samples] == [
        ("a", 0, "pass"),
        ("a", 1, "pass"),
        ("b", 0, "fail"),
        ("b", 1, "fail"),
    ]
    assert b"SECRET" not in document


def test_exactly_as_many_trials_run_at_once_as_asked(run):
    barrier, running, most = threading.Barrier(3, timeout=30), [], []

    def agent(scenario):
        running.append(1)
        barrier.wait()
        most.append(len(running))
        barrier.wait()
        running.pop()
        return "ok"

    assert run(runner(concurrency=3, trials=3), agent, scenarios(*"abcd")).summary.target_errors == 0
    assert max(most) == 3


@pytest.mark.parametrize("asynchronous", [False, True])
def test_target_errors_are_classified_and_stop_no_other_trial(run, caplog, asynchronous):
    errors = {
        "crash": ValueError("SECRET"),
        "exit": SystemExit("SECRET"),
        "provider": httpx.ReadTimeout("SECRET"),
        "own timeout": TimeoutError("SECRET"),
        "own cancel": asyncio.CancelledError("SECRET"),
        "exhausted": StopIteration("SECRET"),
        "generator exit": GeneratorExit("SECRET"),
    }

    def agent(scenario):
        if scenario.id in errors:
            raise errors[scenario.id]
        return {"fine": "ok"}.get(scenario.id)

    async def async_agent(scenario):
        return agent(scenario)

    report = run(runner(concurrency=1), async_agent if asynchronous else agent, scenarios(*errors, "silent", "fine"))
    assert classes(report) == {
        "crash": "failed",
        "exit": "failed",
        "provider": "timeout",
        "own timeout": "timeout",
        "own cancel": "cancelled",
        "exhausted": "failed",
        "generator exit": "cancelled",
        "silent": "invalid_observation",
        "fine": None,
    }
    assert report.samples[0].target_error is errors["crash"]
    assert "'crash' ended as failed (ValueError at " in caplog.text
    assert "SECRET" not in caplog.text + encode(report).decode()


def test_a_hung_trial_times_out_and_gives_up_its_place(run):
    release = threading.Event()
    report = run(
        runner(timeout=0.5, concurrency=1),
        lambda s: "ok" if s.id == "quick" else release.wait(),
        scenarios("hung", "quick"),
    )
    release.set()
    assert classes(report) == {"hung": "timeout", "quick": None}


def test_run_times_out_an_async_agent_that_blocks_its_loop():
    release = threading.Event()

    async def blocking(scenario):
        return release.wait(30)

    report = runner(timeout=0.05).run(blocking, scenarios("a"))
    release.set()
    assert classes(report) == {"a": "timeout"}


@pytest.mark.parametrize(("timeout", "ending"), [(0.05, "timeout"), (None, "cancelled")])
def test_run_tells_a_target_to_stop_at_a_timeout_and_on_ctrl_c(timeout, ending):
    stopped = threading.Event()

    class Patient:
        def observe(self, scenario, *, stop):
            if timeout is None:
                signal.raise_signal(signal.SIGINT)
            if stop.wait(30):
                stopped.set()
            return Observation(answer="late")

        async def aobserve(self, scenario):
            raise NotImplementedError

    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        report = runner(timeout=timeout).run(Patient(), scenarios("a"))
    finally:
        signal.signal(signal.SIGINT, previous)
    assert classes(report) == {"a": ending}
    assert stopped.wait(30)


async def test_run_works_inside_a_running_loop():
    async def agent(scenario):
        return "ok"

    async def judge(observation):
        return observation.answer == "ok"

    assert runner(judge).run(agent, scenarios("a")).summary.count("pass") == 2


@pytest.mark.parametrize("asynchronous", [False, True])
def test_agents_and_evaluators_see_the_callers_context_variables(run, asynchronous):
    tenant, seen = ContextVar("tenant"), []
    tenant.set("acme")

    def note(_):
        seen.append(tenant.get())
        return True

    async def anote(given):
        return note(given)

    function = anote if asynchronous else note
    run(runner(function), function, scenarios("a", "b"))
    assert seen == ["acme"] * 4


async def test_an_agent_that_swallows_its_cancellation_has_still_timed_out():
    async def stubborn(scenario):
        try:
            await asyncio.Event().wait()
        except asyncio.CancelledError:
            return "late"

    assert classes(await runner(timeout=0.01).arun(stubborn, scenarios("a"))) == {"a": "timeout"}


async def test_async_evaluators_share_the_callers_loop_and_plain_ones_stay_off_it():
    loop = asyncio.get_running_loop()

    async def on_loop(observation):
        return asyncio.get_running_loop() is loop

    def off_loop(observation):
        return asyncio.run_coroutine_threadsafe(asyncio.sleep(0, True), loop).result(30)

    report = await runner(on_loop, off_loop).arun(lambda _: "ok", scenarios("a", "b"))
    assert report.summary.count("pass") == 6


async def test_cancelling_the_run_cancels_its_agents_and_evaluators():
    handler, waiting, cancelled = signal.getsignal(signal.SIGINT), asyncio.Semaphore(0), asyncio.Semaphore(0)

    async def hang(_):
        waiting.release()
        try:
            await asyncio.Event().wait()
        finally:
            cancelled.release()

    async def agent(scenario):
        return "ok" if scenario.id == "judged" else await hang(scenario)

    task = asyncio.create_task(runner(hang).arun(agent, scenarios("judged", "hung")))
    async with asyncio.timeout(30):
        await waiting.acquire(), await waiting.acquire()
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
        await cancelled.acquire(), await cancelled.acquire()
    assert signal.getsignal(signal.SIGINT) is handler


async def test_no_further_evaluator_is_called_once_the_run_is_stopped(caplog):
    entered, release, threads, called = threading.Event(), threading.Event(), [], []

    def slow(observation):
        threads.append(threading.current_thread())
        entered.set()
        return release.wait()

    task = asyncio.create_task(runner(slow, called.append).arun(lambda _: "ok", scenarios("a")))
    await asyncio.to_thread(entered.wait)
    task.cancel()
    await asyncio.wait([task])
    release.set()
    await asyncio.to_thread(threads[0].join)
    assert (called, caplog.messages) == ([], [])


INTERRUPTED = """
import asyncio, signal, sys, time
from tidegate.evals import Runner, Scenario
from tidegate.reports import encode

def agent(scenario):
    if scenario.id == "2":
        print("hanging", flush=True)
        if sys.argv[2] == "thread":
            time.sleep(0.5)  # For the main thread to fall asleep.
            signal.raise_signal(signal.SIGINT)
        time.sleep(600)
    return "ok"

signal.signal(signal.SIGINT, signal.default_int_handler)
runner = Runner(suite="s", target="t", concurrency=1)
scenarios = [Scenario(id=n, input="q") for n in range(4)]
report = runner.run(agent, scenarios) if sys.argv[1] == "run" else asyncio.run(runner.arun(agent, scenarios))
assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
sys.stdout.buffer.write(encode(report))
"""


@pytest.mark.parametrize("receiver", ["process", "thread"])
@pytest.mark.parametrize("method", ["run", "arun"])
def test_a_real_ctrl_c_keeps_what_finished(method, receiver):
    with subprocess.Popen(
        [sys.executable, "-c", INTERRUPTED, method, receiver], stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as process:
        try:
            assert process.stdout.readline() == b"hanging\n"
            if receiver == "process":
                process.send_signal(signal.SIGINT)
            document, shown = process.communicate(timeout=60)
        finally:
            process.kill()
    assert process.returncode == 0
    assert classes(decode(document)) == {"0": None, "1": None, "2": "cancelled", "3": "cancelled"}
    assert b"2 of 4 trials are reported as cancelled" in shown


def test_progress_goes_to_standard_error_and_can_be_turned_off(run, capsys):
    def agent(scenario):
        return {"a": "yes", "b": "yes", "c": "no"}[scenario.id]

    run(runner(required_text("yes"), progress=True), agent, scenarios(*"abcd"))
    shown = capsys.readouterr()
    assert "4/4 2 passed, 1 failed, 1 errors" in shown.err
    assert shown.out == ""
    run(runner(), agent, scenarios("a"))
    assert capsys.readouterr() == ("", "")


def test_every_status_is_counted(run):
    def agent(scenario):
        return ["good", "good", "nan"][int(scenario.id)]

    report = run(runner(lambda seen: 1.0 if seen.answer == "good" else float("nan")), agent, scenarios(*range(10)))
    summary = decode(encode(report)).summary
    # Each of the three runs that finished also has a pass from tidegate.run.
    assert (summary.samples, summary.target_errors, summary.count("pass"), summary.count("error")) == (10, 7, 5, 1)


@pytest.mark.parametrize(
    ("agent", "given", "message"),
    [
        (str, [], "at least one Scenario"),
        (str, [{"id": "a", "input": "b"}], "at least one Scenario"),
        (str, scenarios("a", "b", "a"), "Scenarios 1 and 3"),
        (None, scenarios("a"), "function of the scenario"),
    ],
)
def test_bad_arguments_are_refused_before_any_trial(run, agent, given, message):
    with pytest.raises(ConfigurationError, match=message):
        run(runner(), agent, given)


@pytest.mark.parametrize(
    "options",
    [{"evaluator_timeout": -1}, {"trials": 0}, {"concurrency": True}, {"timeout": 0}, {"timeout": -1}, {"suite": ""}],
)
def test_bad_options_are_refused(options):
    with pytest.raises(ConfigurationError, match=next(iter(options))):
        runner(**options)


def test_progress_does_not_count_a_skipped_trial_as_passed(run, capsys):
    run(runner(required_text(lambda scenario: None), progress=True), lambda scenario: "yes", scenarios("a"))
    assert "0 passed, 0 failed, 0 errors, 1 skipped" in capsys.readouterr().err


def test_an_agent_that_tells_nothing_of_its_calls_has_no_counts_and_meets_no_budget(run):
    [sample] = run(runner(token_budget(1)), lambda scenario: "a long answer", scenarios("a")).samples
    assessments = {each.evaluator: each for each in sample.assessments}
    assert assessments["token_budget"].status == "unverified"
    assert [each.name for each in assessments["tidegate.run"].measurements] == ["duration", "interrupts"]
