"""Agents, sinks and ways of running that the callback's tests share."""

import asyncio

from langchain.agents import create_agent
from langchain_core.messages import AIMessage
from langchain_core.tools import tool

from langchain_tidegate import EvalReportCallback
from langchain_tidegate.testing import ScriptedChatModel
from tidegate.reports import decode, encode

QUESTION = {"messages": ["hi"]}


class ListSink:
    """Keeps the bytes of each report, or raises `error`."""

    def __init__(self):
        self.documents = []
        self.error = None

    def write_report(self, report):
        if self.error:
            raise self.error
        self.documents.append(encode(report))

    @property
    def reports(self):
        return [decode(document) for document in self.documents]

    @property
    def samples(self):
        return [sample for report in self.reports for sample in report.samples]

    @property
    def sample(self):
        (only,) = self.samples
        return only


def callback(sink, *evaluators, **options):
    return EvalReportCallback(sink, suite="suite@1", target="agent@1", evaluators=evaluators, **options)


def config(handler, scenario=None, **more):
    return {"callbacks": [handler], "metadata": {"tidegate_scenario": scenario}, **more}


@tool
def echo(text: str) -> str:
    """Say it back."""
    return text


def agent(script, tools=(echo,), **options):
    return create_agent(ScriptedChatModel(script=script), list(tools), **options)


def reply(text="", *calls, tokens=None, **fields):
    """A model's message. Calls are (name, arguments) and tokens are (input, output, cache reads if known)."""
    if tokens:
        details = {"input_token_details": {"cache_read": tokens[2]}} if len(tokens) > 2 else {}
        total = tokens[0] + tokens[1]
        fields["usage_metadata"] = {
            "input_tokens": tokens[0],
            "output_tokens": tokens[1],
            "total_tokens": total,
            **details,
        }
    tool_calls = [{"name": name, "args": args, "id": rest[0] if rest else None} for name, args, *rest in calls]
    return AIMessage(text, tool_calls=tool_calls, **fields)


def summary(sample):
    return next(assessment for assessment in sample.assessments if assessment.evaluator == "tidegate.run")


def measured(sample):
    return {measurement.name: measurement.value for measurement in summary(sample).measurements}


def evidence(sample, kind):
    return [piece for piece in summary(sample).evidence if piece.kind == kind]


def statuses(sample):
    return {each.evaluator: each.status for each in sample.assessments if each.evaluator != "tidegate.run"}


def watch(runnable, given=QUESTION, **options):
    """The observation and the written sample of one run."""
    seen, sink = [], ListSink()
    with callback(sink, seen.append) as handler:
        runnable.invoke(given, config(handler, **options))
    return seen[0], sink.sample


async def _drain(stream):
    return [item async for item in stream]


WAYS = {
    "invoke": lambda run, given, config: run.invoke(given, config),
    "stream": lambda run, given, config: list(run.stream(given, config)),
    "stream_messages": lambda run, given, config: list(run.stream(given, config, stream_mode="messages")),
    "batch": lambda run, given, config: run.batch([given], config),
    "ainvoke": lambda run, given, config: asyncio.run(run.ainvoke(given, config)),
    "astream": lambda run, given, config: asyncio.run(_drain(run.astream(given, config, stream_mode="messages"))),
    "astream_events": lambda run, given, config: asyncio.run(_drain(run.astream_events(given, config, version="v2"))),
    "abatch": lambda run, given, config: asyncio.run(run.abatch([given], config)),
}
