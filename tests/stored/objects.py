"""An instance of each public class that is data, built from public names alone so that every release can build it."""

from datetime import date

from langchain_tidegate import KnowledgeRetriever
from langchain_tidegate.testing import ScriptedChatModel
from tests.reports.golden_reports import EVIDENCE, FINDINGS, REPORTS
from tests.reports.helpers import assessment, report
from tests.stored.stores import CLAIM, EVERY_FIELD
from tidegate import Principal, evals, knowledge, projection, reports, steering
from tidegate.tool_output import Rule


class EmptyProvider:
    def retrieve(self, request, *, principal):
        return []

    def __eq__(self, other):
        return isinstance(other, EmptyProvider)


def has_answer(observation):
    return bool(observation.answer)


# A set holds one member at most, so that its JSON has one spelling.
CALLER = Principal(account_id="oak", user_id="ada", permissions={"hr"}, clearance="restricted", locale="fr")
CHUNK = EVERY_FIELD.model_copy(update={"permissions": frozenset({"法務"}), "account_id": "oak"})
NEXUS = projection.NexusMetadata(
    stage="lexical",
    semantic_unavailable=True,
    semantic_unavailable_reason="no embedder",
    result_count=1,
    truncated=True,
    next_cursor="next",
    has_more=True,
    temporal_decay_applied=True,
    temporal_decay_mode="step",
    consistency_score=0.5,
    profile="deep",
)
MESSAGE = steering.Message(text="Réponds en français.", role="developer")
PINNED = {"placement": "after_ingress_tail", "anchor_missing_policy": "fail_closed", "reason": "locale"}
REPORT = REPORTS["evidence"]
COMPARISON = reports.compare(report({"a": assessment(score=1)}), report({"a": assessment("fail", score=0.5)}))
MEASUREMENT = reports.Measurement(name="score", value=0.5, unit="ratio")
SCENARIO = evals.Scenario(id="refund", input="Refund order 7.", expected={"refunded": True}, metadata={"team": "eu"})
USAGE = evals.TokenUsage(input_tokens=9, output_tokens=4, cache_read_tokens=3, cache_creation_tokens=2)
MODEL_CALL = evals.ModelCall(model="model-a", usage=USAGE, duration=0.25)
TOOL_CALL = evals.ToolCall(name="refund", arguments={"order": 7}, result="No.", is_error=True, refused=True)

MODELS = [
    CALLER,
    NEXUS,
    projection.Policy(include_fields=["user.login"], max_response_bytes=900, overflow="drop", records_path="hits"),
    projection.Response(records=[{"id": 1, "tags": ["a"]}], nexus=NEXUS),
    Rule(max_lines=3, max_tokens=200, max_bytes=900, truncation="head_tail", truncation_message="{line_count} lines"),
    CLAIM,
    CHUNK,
    CHUNK.citation,
    knowledge.CitationCheck(current=["a"], earlier=["b"], invented=["c"], citations={"a": CHUNK.citation}),
    knowledge.Decay(half_life_days=30),
    knowledge.KnowledgeRequest(
        account_id="oak",
        query="claim",
        locale="fr",
        case_refs=[CLAIM],
        source_policy="authoritative_only",
        max_chunks=3,
        as_of=date(2026, 1, 31),
    ),
    knowledge.Page(chunks=[CHUNK], scores=[1.5], nexus=NEXUS),
    knowledge.SearchResult(chunks=[CHUNK], nexus=NEXUS, withheld=2, hit_bound=True),
    MESSAGE,
    steering.PutRequest(overlay_id="tone", message=MESSAGE, **PINNED),
    steering.State(overlay_id="tone", revision=2, slot_ordinal=3, active=True),
    steering.SteeringEvent(operation="pin", count=2, **PINNED),
    *EVIDENCE,
    FINDINGS[1],
    FINDINGS[1].evidence[0],
    MEASUREMENT,
    REPORT,
    REPORT.started_at,
    REPORT.samples[0].assessments[0],
    reports.Sample(scenario_id="down", trial_index=2, target_error="timeout"),
    reports.check(REPORTS["outcomes"]),
    COMPARISON,
    COMPARISON.cases[0],
    # These have no public name, but a program gets them from public models and can store them.
    REPORT.summary,
    REPORT.summary.assessments[0],
    REPORT.provenance,
    REPORT.provenance.evaluators[0],
    COMPARISON.cases[0].after,
    COMPARISON.cases[0].measurements[0],
    SCENARIO,
    USAGE,
    MODEL_CALL,
    TOOL_CALL,
    evals.Observation(
        scenario=SCENARIO,
        output="Sorry.",
        answer="Sorry.",
        structured={"refunded": False},
        messages=[{"role": "assistant", "content": "Sorry."}],
        model_calls=[MODEL_CALL],
        tool_calls=[TOOL_CALL],
        waiting_tools=["approve"],
        documents=[{"id": "faq"}],
        duration=1.5,
        interrupts=1,
        counts={"bytes_cut": 12},
    ),
    evals.Verdict(status="fail", measurements=[MEASUREMENT], findings=FINDINGS, evidence=EVIDENCE),
]
HOLDING_CODE = [
    evals.evaluator(has_answer, revision="2", threshold=0.5),
    KnowledgeRetriever(provider=EmptyProvider(), principal=CALLER, k=2, case_refs=[CLAIM]),
    ScriptedChatModel(script=["Hello."], model_name="stored"),
]
"""LangGraph cannot restore these, so only the pickles hold them."""


def refusal_of(document):
    try:
        reports.decode(document)
    except reports.ReportError as error:
        return error


ERRORS_WITH_FIELDS = [
    knowledge.KnowledgeOtherError("Over quota.", code="quota"),
    knowledge.KnowledgeUnavailableError("The wiki is down.", source_id="wiki"),
    reports.DecodedTargetError("timeout"),
    reports.InvalidReportError("ids are unique", "report.samples[3]", 2, 7),
    reports.ReportTooLargeError(9, 8),
    reports.UnknownVersionError("report/v2"),
    refusal_of(b""),
]


def instance_of(cls):
    """The stored instance of a class. An enum gives all its members."""
    for each in [*MODELS, *HOLDING_CODE, *ERRORS_WITH_FIELDS]:
        if type(each) is cls:
            return each
    return cls("It failed.") if issubclass(cls, Exception) else list(cls)
