"""Exports what tidegate does as OpenTelemetry metrics and events. It needs the `otel` extra.

Nothing holds content: no message, query, result, overlay, explanation or exception text, no tool name that the model
made up, and no thread, user or overlay id. The names that you choose are exported. Scenario and report ids are on
events only.

**Metrics** are counters, except those marked as histograms.

| Metric | Measures | By |
|---|---|---|
| `tidegate.tool_output.cuts` | Cuts of tool results | `gen_ai.tool.name` |
| `tidegate.tool_output.removed` | The bytes that they removed | `gen_ai.tool.name` |
| `tidegate.history.compactions` | Model requests with a compacted history | |
| `tidegate.history.saved` | The bytes kept out of them | |
| `tidegate.knowledge.searches` | Searches by the tool or a retriever | `gen_ai.tool.name`, `error.type` |
| `tidegate.knowledge.search.duration` | Their seconds (histogram) | The same |
| `tidegate.knowledge.chunks.returned` | The chunks that a successful search returned (histogram) | `gen_ai.tool.name` |
| `tidegate.knowledge.chunks.withheld` | The chunks that it withheld | `gen_ai.tool.name` |
| `tidegate.steering.overlays` | Overlays | `tidegate.steering.operation`, `.scope`, `.placement`, `.reason` |

Nested searches count once. A search's `error.type` is a code such as `unavailable`, `timeout`, `unauthorized` or
`bad_request`. The next metrics come from `EvalReportCallback` or `Runner`, and all have `tidegate.suite` and
`tidegate.target`. A run that two of them watch is counted by each.

| Metric | Measures | By |
|---|---|---|
| `tidegate.runs` | Runs, crashes included | `error.type` |
| `tidegate.run.duration` | Their seconds (histogram) | `error.type` |
| `gen_ai.client.token.usage` | Each call's tokens, in crashed runs too (histogram) | The model, `gen_ai.token.type` |
| `tidegate.model.cache_read_tokens` | Input tokens that came from the provider's prompt cache | The model |
| `tidegate.model.cache_hits` | Calls that LangChain's cache answered, which count no tokens | The model |
| `tidegate.verdicts` | Verdicts, and failures of `tidegate.run` | `gen_ai.evaluation.name`, the status |
| `tidegate.verdict.score` | Their scores (histogram). A negative one is on the event only | `gen_ai.evaluation.name` |

The model is given as `gen_ai.provider.name` and `gen_ai.request.model`, and a verdict's status as
`gen_ai.evaluation.score.label`.

**Events** go on the current span, which is your request's unless other instrumentation has opened one inside it. Each
has the attributes of its metrics, uncapped, and those below. The SDK keeps a span's last 128 events, so raise
`OTEL_SPAN_EVENT_COUNT_LIMIT` for long runs.

| Event | Adds |
|---|---|
| `tidegate.tool_output.cut` | `tidegate.bytes_cut` |
| `tidegate.history.compaction` | `tidegate.bytes_saved`, `tidegate.results_shrunk` |
| `tidegate.knowledge.search` | `tidegate.chunks_returned`, `tidegate.chunks_withheld`, `tidegate.duration` |
| `tidegate.steering.overlay` | `tidegate.overlays`, a count |
| `tidegate.run` | `tidegate.duration`, and the whole run's tokens, with no model |
| `gen_ai.evaluation.result` | `gen_ai.evaluation.score.value`, `tidegate.evaluator.revision`, any `error.type` |

A run's tokens are `gen_ai.usage.input_tokens`, `.output_tokens`, `.cache_read.input_tokens`,
`.cache_creation.input_tokens` and `.reasoning.output_tokens`.

The last two events name their sample with `tidegate.report.id` (the batch's, without any `.part2`),
`tidegate.scenario.id` and `tidegate.trial`. They are made in the background, when the request's span may have ended.
So they are log records with that span's id or, without a logger provider, events on a child of that span. The same goes
for any event that comes after its span's end.
"""

from tidegate.otel._setup import instrument, uninstrument

__all__ = ["instrument", "uninstrument"]
