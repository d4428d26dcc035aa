"""Four worker processes run agents with all four adapters on one PostgreSQL server, while they write to it.

Each job makes one write and then one agent run. Afterwards, what every run's model was sent is checked against the
writes that had been acknowledged when the run began. The exit status is 1 if any check fails.
"""

import argparse
import asyncio
import logging
import multiprocessing
import os
import re
import sys
import tempfile
import time
from collections import Counter, defaultdict
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import psycopg
from langchain.agents import create_agent
from langchain.tools import ToolRuntime, tool
from langgraph.store.postgres import PostgresStore
from psycopg.conninfo import make_conninfo

from langchain_tidegate import EvalReportCallback, SteeringMiddleware, ToolOutputMiddleware, knowledge_tool
from langchain_tidegate.testing import ScriptedChatModel, call_tool
from tests.benchmarks.measure import show
from tests.postgres.workload import THREAD, check_runs, check_samples, check_stores, plan, seed, write
from tidegate import Principal
from tidegate.knowledge import PostgresKnowledgeStore
from tidegate.reports import FileSink
from tidegate.steering import PostgresSteeringStore
from tidegate.tool_output import Rule

WORKERS = 4
RUNS_AT_ONCE = 2
RESULTS = 20  # more than any topic has chunks, so a run should see them all


@tool
def fetch_log(runtime: ToolRuntime[Principal]) -> str:
    """The account's log, in which the line that matters lies where the cut falls."""
    lines = [f"request {n} of <account:{runtime.context.account_id}> served" for n in range(1_000)]
    lines[500] = "request 500 of <needle:found> served"
    return "\n".join(lines)


def respond(messages):
    """Search, fetch a long log, read it back, and answer with all that was sent."""
    sent = "\n".join(message.text for message in messages)
    match sum(message.type == "tool" for message in messages):
        case 0:
            return call_tool("search_knowledge", query=re.search(r"policy topic\d+", sent)[0])
        case 1:
            return call_tool("fetch_log")
        case 2:
            return call_tool(
                "read_tool_output", handle=re.search(r"\b[0-9a-f]{24}\b", messages[-1].text)[0], search="needle"
            )
    return " ".join(set(re.findall(r"<\w+:\w+>", sent)))


@contextmanager
def running(job, reports):
    """Gives the arguments of the job's run and a place for its result, and notes what came of it."""
    call = {
        "input": {"messages": [f"policy topic{job.asked_topic}"]},
        "config": {
            "configurable": {"thread_id": THREAD},
            "callbacks": [reports],
            "metadata": {"tidegate_scenario": job.number},
        },
        "context": Principal(account_id=job.account),
    }
    result = {}
    try:
        yield call, result
        for kind, value in re.findall(r"<(\w+):(\w+)>", result["messages"][-1].text):
            job.seen.setdefault(kind, set()).add(value)
    except Exception as error:
        job.error = repr(error)
    job.ended = time.monotonic()


def work(url, schema, folder, barrier, jobs, asynchronous):
    """One worker's jobs with their outcomes, and the warnings that it logged."""

    def run(job):
        with running(job, reports) as (call, result):
            write(knowledge, steering, job)
            result.update(agent.invoke(**call))

    async def run_each(queue):
        for job in queue:
            with running(job, reports) as (call, result):
                await asyncio.to_thread(write, knowledge, steering, job)
                result.update(await agent.ainvoke(**call))

    async def run_all(queue):
        await asyncio.gather(*(run_each(queue) for _ in range(RUNS_AT_ONCE)))

    warnings, handler = [], logging.Handler(logging.WARNING)
    handler.emit = lambda record: warnings.append(record.getMessage())
    logging.getLogger().addHandler(handler)
    with (
        PostgresKnowledgeStore(url, schema=schema) as knowledge,
        PostgresSteeringStore(url, schema=schema) as steering,
        originals_store(url, schema) as originals,
        EvalReportCallback(FileSink(folder), suite="load@1", target="agent@1") as reports,
    ):
        agent = create_agent(
            ScriptedChatModel(script=respond, record=False),
            [fetch_log, knowledge_tool(knowledge, k=RESULTS)],
            middleware=[ToolOutputMiddleware({"fetch_log": Rule(max_bytes=2_000)}), SteeringMiddleware(steering)],
            context_schema=Principal,
            store=originals,
        )
        barrier.wait(300)
        if asynchronous:
            asyncio.run(run_all(iter(jobs)))
        else:
            with ThreadPoolExecutor(RUNS_AT_ONCE) as threads:
                list(threads.map(run, jobs))
    return jobs, warnings


def originals_store(url, schema):
    return PostgresStore.from_conn_string(make_conninfo(url, options=f"-c search_path={schema}_langgraph"))


def show_speed(jobs):
    seconds = max(job.ended for job in jobs) - min(job.write_began for job in jobs)
    show(f"throughput, {len(jobs):,} runs and as many writes, {os.cpu_count()} cores", len(jobs) / seconds, "runs/s")
    times = defaultdict(list)
    for job in jobs:
        if not job.error:
            times["agent run"].append(job.ended - job.acknowledged)
            times[job.write].append(job.acknowledged - job.write_began)
    for name, samples in sorted(times.items()):
        for percent in (50, 95, 99):
            show(f"{name}, p{percent}", 1000 * np.percentile(samples, percent), "ms")


def load(url, schema, folder, runs):
    """Run the jobs, print the figures and count the faults."""
    jobs, faults, checks = plan(runs), Counter(), Counter()
    context = multiprocessing.get_context("spawn")
    with PostgresKnowledgeStore(url, schema=schema) as knowledge, PostgresSteeringStore(url, schema=schema) as steering:
        seed(knowledge, steering, jobs)
        with originals_store(url, schema) as originals:
            originals.setup()
        with context.Manager() as manager, ProcessPoolExecutor(WORKERS, context) as processes:
            shared = url, schema, folder, manager.Barrier(WORKERS)
            futures = [processes.submit(work, *shared, jobs[n::WORKERS], n % 2 == 1) for n in range(WORKERS)]
            outcomes = [future.result() for future in futures]
        jobs = [job for done, _ in outcomes for job in done]
        errors = [job.error for job in jobs if job.error] + [text for _, warnings in outcomes for text in warnings]
        faults["errors and warnings"] = len(errors)
        for account in {job.account for job in jobs}:
            own = [job for job in jobs if job.account == account]
            check_runs(own, faults, checks)
            check_stores(knowledge, steering, account, own, faults)
    check_samples(folder, jobs, faults)
    show_speed(jobs)
    show("checks that a run saw a chunk", checks[True])
    show("checks that a run did not see a chunk", checks[False])
    for name, count in sorted(faults.items()):
        show(name, count, at_most=0)
    for text, count in Counter(errors).most_common(5):
        print(f"{count} × {text}")
    return faults.total()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=5_000)
    runs = parser.parse_args().runs
    url, schema = os.environ.get("TIDEGATE_POSTGRES_URL"), f"load_{os.urandom(4).hex()}"
    if not url:
        print("skipped: set TIDEGATE_POSTGRES_URL to a PostgreSQL server")
        return 0
    with psycopg.connect(url, autocommit=True) as admin, tempfile.TemporaryDirectory() as folder:
        admin.execute(f"CREATE SCHEMA {schema}_langgraph")
        try:
            return 1 if load(url, schema, folder, runs) else 0
        finally:
            admin.execute(f"DROP SCHEMA IF EXISTS {schema}, {schema}_langgraph CASCADE")


if __name__ == "__main__":
    sys.exit(main())
