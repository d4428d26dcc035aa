"""The report codec against plain pydantic models of the same shape, which check no rule and sort nothing."""

import gc
import random
from datetime import datetime

from pydantic import BaseModel, create_model

from tests.benchmarks.measure import race, show
from tidegate.reports import (
    MAX_REPORT_BYTES,
    Assessment,
    Measurement,
    Report,
    ReportError,
    Sample,
    Timestamp,
    ToolOperationEvidence,
    UsageEvidence,
    decode,
    encode,
)

SAMPLES = 10_000


def plain(**fields):
    return create_model("Plain", __base__=BaseModel, **fields)


def optional(**fields):
    return plain(**fields) | None, None


def plain_envelope():
    tokens = plain(InputTokens=int, OutputTokens=int, CacheReadTokens=int, CacheCreationTokens=int, ReasoningTokens=int)
    evidence = plain(
        ID=str,
        Kind=str,
        ConversationExcerpt=optional(MessageIndex=int, Role=str, Hash=str, Redacted=str),
        MessageIndex=optional(Index=int),
        Timing=optional(Label=str, Duration=int),
        Usage=optional(Model=str, Usage=tokens),
        ToolOperation=optional(ToolName=str, ToolUseID=str, ArgsHash=str, ArgsBytes=int, ResultBytes=int, IsError=bool),
        StructuredError=optional(Schema=str, Reason=str, DetailHash=str),
        StructuredOutput=optional(SchemaName=str, SchemaRevision=str),
        Diagnostic=optional(Code=str, Severity=str, Message=str),
    )
    assessment = plain(
        evaluator=str,
        revision=str,
        status=str,
        measurements=list[plain(name=str, value=float, unit=str)],
        evidence=list[evidence],
        duration_nanos=int,
    )
    report = plain(
        id=str,
        suite=str,
        target=str,
        started_at=datetime,
        ended_at=datetime,
        samples=list[plain(scenario_id=str, trial_index=int, assessments=list[assessment])],
        summary=plain(samples=int, target_errors=int, assessments=list[plain(status=str, count=int)]),
        provenance=plain(suite=str, target=str, evaluators=list[plain(name=str, revision=str)]),
    )
    return plain(version=str, report=report)


def sample(number, dice):
    tokens = {"input_tokens": dice.randrange(9000), "output_tokens": dice.randrange(900)}
    calls = [
        ToolOperationEvidence(
            id=f"tool-{call}",
            tool_name=dice.choice(["search_knowledge", "run_tests", "list_tickets"]),
            tool_use_id=str(call),
            args_bytes=dice.randrange(400),
            result_bytes=dice.randrange(16_000),
        )
        for call in range(3)
    ]
    run = Assessment(
        evaluator="tidegate.run",
        revision="1",
        status="pass",
        measurements=[
            Measurement(name="duration", value=dice.lognormvariate(0, 1), unit="second"),
            Measurement(name="tool_calls", value=len(calls), unit="count"),
            *(Measurement(name=name, value=count, unit="token") for name, count in tokens.items()),
        ],
        evidence=[UsageEvidence(id="usage", model="model-a", **tokens), *calls],
        duration_nanos=dice.randrange(10**6),
    )
    return Sample(scenario_id=f"scenario-{number // 5}", trial_index=number % 5, assessments=[run])


def document(samples):
    dice, now = random.Random(6), Timestamp.now()
    runs = (sample(number, dice) for number in range(samples))
    return encode(Report.build(runs, id="bench", suite="support@1", target="agent@7", started_at=now, ended_at=now))


def against_pydantic(data):
    envelope = plain_envelope()
    times = race({"ours": lambda: decode(data), "plain": lambda: envelope.model_validate_json(data)}, rounds=7)
    show("decode", times["ours"] * 1000, "ms")
    show("decode / model_validate_json", times["ours"] / times["plain"], "x", at_most=3)
    gc.disable()
    times = race({"ours": lambda: decode(data), "plain": lambda: envelope.model_validate_json(data)}, rounds=5)
    gc.enable()
    show("decode / model_validate_json, collector off", times["ours"] / times["plain"], "x")

    ours, theirs = decode(data), envelope.model_validate_json(data)
    times = race({"ours": lambda: encode(ours), "plain": theirs.model_dump_json})
    show("encode", times["ours"] * 1000, "ms")
    show("encode / model_dump_json", times["ours"] / times["plain"], "x", at_most=4)


def growth(small):
    large = document(int(SAMPLES * 0.99 * MAX_REPORT_BYTES / len(small)))
    scale = len(large) / len(small)
    times = race({"small": lambda: decode(small), "large": lambda: decode(large)}, rounds=3)
    label = f"time per byte at {len(large) / 1e6:.0f} MB / at {len(small) / 1e6:.0f} MB"
    show(f"decode, {label}", times["large"] / times["small"] / scale, "x", at_most=1.5)
    few, many = decode(small), decode(large)
    times = race({"small": lambda: encode(few), "large": lambda: encode(many)}, rounds=3)
    show(f"encode, {label}", times["large"] / times["small"] / scale, "x", at_most=1.5)


def refusals():
    def refuse(data):
        try:
            decode(data)
        except ReportError:
            return
        raise AssertionError("accepted")

    for name, piece in {"nested arrays": b"[", "nested objects": b'{"a":', "empty objects": b"{},"}.items():
        data = b"[" + piece * ((MAX_REPORT_BYTES - 1) // len(piece))
        show(f"refuse 64 MiB of {name}", race({name: lambda data=data: refuse(data)}, rounds=3)[name] * 1000, "ms")


if __name__ == "__main__":
    data = document(SAMPLES)
    show(f"document of {SAMPLES:,} samples", len(data) / 1e6, "MB")
    against_pydantic(data)
    growth(data)
    refusals()
