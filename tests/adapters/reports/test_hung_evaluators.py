"""An evaluator that never answers costs its own verdicts and nothing else."""

import asyncio
import subprocess
import sys
import threading

import pytest

from tests.adapters.reports.helpers import callback, config, echo, statuses
from tests.evals.helpers import runner
from tidegate.evals import Scenario, _evaluator_set
from tidegate.reports import load


@pytest.fixture(params=["plain", "async"])
def judge(request):
    """Hangs until its `release` is set, and passes from then on."""
    release, calls = threading.Event(), []

    def plain(observation):
        calls.append(observation)
        return release.wait()

    async def cooperative(observation):
        calls.append(observation)
        return release.is_set() or await asyncio.Event().wait()

    chosen = plain if request.param == "plain" else cooperative
    chosen.__name__, chosen.release, chosen.calls = "judge", release, calls
    yield chosen
    release.set()


def codes(sample):
    return [finding.code for assessment in sample.assessments for finding in assessment.findings]


def test_flush_returns_and_the_other_evaluators_keep_their_verdicts(sink, judge, caplog):
    def before(observation):
        return True

    def later(observation):
        return False

    with callback(sink, before, judge, later, evaluator_timeout=2) as handler:
        echo.invoke("a", config(handler))
        handler.flush()
        assert statuses(sink.sample) == {"before": "pass", "judge": "error", "later": "fail"}
    assert codes(sink.sample) == ["evaluator_timed_out"]
    assert caplog.messages == ["The evaluator 'judge' took more than evaluator_timeout=2 s."]


def test_a_backlog_does_not_wait_for_it_run_by_run(sink, judge, caplog, monkeypatch):
    monkeypatch.setattr(_evaluator_set, "_COOLDOWN_SECONDS", 3600)
    with callback(sink, judge, evaluator_timeout=0.05) as handler:
        for _ in range(30):
            echo.invoke("a", config(handler))
    assert list(map(codes, sink.samples)) == [["evaluator_timed_out"]] * 30
    assert caplog.text.count("took more than") == 4


def test_it_is_called_again_once_it_has_rested_and_its_calls_have_ended(sink, judge, monkeypatch):
    monkeypatch.setattr(_evaluator_set, "_COOLDOWN_SECONDS", 0)
    with callback(sink, judge, evaluator_timeout=0.05) as handler:
        for _ in range(6):
            echo.invoke("a", config(handler))
        handler.flush()
        if not asyncio.iscoroutinefunction(judge):
            assert len(judge.calls) <= 4  # Each holds a thread.
        judge.release.set()
        for _ in range(10_000):
            echo.invoke("a", config(handler))
            handler.flush()
            if statuses(sink.reports[-1].samples[0]) == {"judge": "pass"}:
                return
    pytest.fail("The evaluator never passed again.")


@pytest.mark.parametrize("method", ["run", "arun"])
def test_the_runner_goes_on_without_it(judge, method):
    result = getattr(runner(judge, evaluator_timeout=0.05), method)(lambda _: "ok", [Scenario(id="a", input="q")])
    report = result if method == "run" else asyncio.run(result)
    assert codes(report.samples[0]) == ["evaluator_timed_out"]


NEVER_FLUSHES = """
import sys, threading
from langchain_core.runnables import RunnableLambda
from langchain_tidegate import EvalReportCallback
from tidegate.evals import _recorder
from tidegate.reports import FileSink

hanging = threading.Event()

def judge(observation):
    return observation.output == "0" or hanging.set() or threading.Event().wait()

handler = EvalReportCallback(FileSink(sys.argv[1]), suite="s", target="t", evaluators=[judge], evaluator_timeout=None)
for number in range(3):
    RunnableLambda(str).invoke(number, {"callbacks": [handler]})
hanging.wait()
_recorder._EXIT_SECONDS = 3
"""


def test_exit_gives_up_on_it_and_writes_every_sample(tmp_path):
    subprocess.run([sys.executable, "-c", NEVER_FLUSHES, tmp_path], check=True, timeout=120)
    (report,) = load(tmp_path)
    assert [statuses(sample)["judge"] for sample in report.samples] == ["pass", "error", "error"]
