"""Keeps tool results within a budget and an allowlist, in `create_agent` or in a graph that you build by hand.

What follows holds for both `ToolOutputMiddleware` and `limit_tool`, except that `limit_tool` keeps no originals.

**The focus** of a `salient` cut is the user's three latest turns, the text of the reply that made the call, and the
model's arguments. It never includes system prompts, overlays, summaries, reasoning, injected arguments or other tool
results, and is never shown or stored.

**Results.** Only the content changes: a message keeps its id, name, status and artifact, and gains `bytes_before` and
`bytes_after` under `response_metadata["tidegate"]`. Async runs cut in a worker thread, though parsing one flat JSON
array or map of tens of megabytes holds the GIL and can still pause the event loop.

| The tool gives | What happens |
|---|---|
| Text, a dict, a list or an error | It is cut by the rule. Under `salient`, JSON stays JSON |
| A value with dates, decimals or models | A rule cuts the `repr` that LangChain writes. A `Policy` makes it JSON |
| Images, audio, files or a screenshot | They are neither cut nor counted |
| Several text blocks | They share one budget. Too many to cut apart become one, a JSON array if each is JSON |
| `search_result` or text `document` blocks | Each is cut inside, so that Claude can still cite it |
| Records whose `type` is `file`, `text` or the like | They are JSON if they have a numeric `id` or extra fields |
| The output of an OpenAI `@custom_tool` | The text inside is cut |
| A `Command`, or a list of them and messages | The answer to this call is cut, and other messages are left alone |

The titles and sources of citable blocks count, and stay whole. If there are too many to cut apart, the first stay and
the rest are joined in one block whose source is `tidegate`.

If `ShellToolMiddleware` or deepagents' `execute` has already dropped output, one `UserWarning` names the setting to
raise, and any further cut tells the model that read-back holds only what the tool kept.

**Allowlists.** Records may be Python values, JSON, JSON Lines or text blocks of JSON, and a lone object is one record.
Under a tight budget, odd and relevant records take up to half of the room from the leading ones, and all keep their
order. A cut reply says so in `_nexus`, and a last key, `_tidegate`, names the handle or, under
`strip_metadata`, the number of records. A Python value is projected as the tool returns it, so its `bytes_before` is
its size after the allowlist. A policy with `include_fields` or `exclude_fields` fails closed:

| Result | The model gets |
|---|---|
| Prose, broken JSON, media, or a reply that lacks `records_path` | A notice that the result was withheld |
| Records in some blocks and something else in others | The records, and a note that parts were withheld |
| Over 64 million characters, or 4 million commas and opening brackets | A notice to ask for fewer records |
| An error from validating the model's arguments | That error, cut by the default rule or one in context |
| Any other error, even the tool's own `ValidationError` | A notice that the tool failed, unless `pass_errors` is set |

An MCP tool's `artifact["structured_content"]` becomes the projected reply, or None if that is withheld. If the tool's
text holds no records, they are taken from there, without the `result` key in which servers wrap a list. Give a
computer-use tool a `Rule`, since its provider accepts no notice in place of a screenshot.

**Redaction** comes after the allowlist and before storing and cutting. It also applies to errors, to tools that page
themselves, and to whatever text read-back derives from an original. Embedded media is neither read nor changed.

| In the result | The function reads |
|---|---|
| Text | All of it, and again without terminal codes, escapes, entities, inline tags or invisible characters |
| JSON, JSON Lines, MCP's structured content | Each key and value alone, each value beside its key, then the rest |
| Content blocks | Each text, title, source and URL. Redacting a signed URL breaks the link |

Escapes are decoded up to three layers deep, and where they hid a secret, the word or line stays decoded, or at worst
the whole text. JSON still parses: a redacted number becomes a string, and a value whose replacement would break the
syntax becomes `"[REDACTED]"`.

**Read-back.** The model's `read_tool_output` takes these arguments. Null, `""` and 0 mean that one is left out, so
strict tool calling works.

| Argument | Meaning |
|---|---|
| `handle` | From the notice, which always has one under a ceiling of 256 bytes or more |
| `offset` | The character to start at, from 0. Negative counts from the end |
| `start_line` | The line to start at, from 1. Negative counts from the end. With `offset`, the later place wins |
| `max_lines` | The most lines to show |
| `search` | Literal text. Lower case matches any case. With no match, the three nearest passages are shown |
| `regex` | A pattern as in Python's `re`, with `^` and `$` at each line. Lower case matches any case, unless `(?-i)` |
| `jmespath` | A JMESPath query. The other arguments apply to its result, as in `jmespath="stdout", start_line=5` |

A reply is as large as `default` or a rule for `read_tool_output` allows, or 16,000 bytes if that has no ceiling, and
ends by saying where to go on. Pages read by `offset` join up to the original, except that a lone surrogate becomes
U+FFFD. A match comes with its line number and up to two lines or 240 characters on either side. A search also
finds text as the cut spelled it, such as without colour codes or as compact JSON. Of a fetched page or a decoded
`repr`, `offset` alone reads the original, and the other arguments read the text first. If an original has expired or
the store cannot be read, the model is told that the tool did run, and to call it again only if that has no side
effects.

`jmespath` reads JSON, and sees JSON Lines, tables and Python's `repr` of rows as an array of records. An added
function, `parse`, opens any of these inside a string: `parse(stdout).items[].name`. A column becomes numbers if every
cell is a JSON number or is missing (empty, `-`, `None`, `N/A` and the like), and text such as `$1,200` counts as its
number in `sum`, `avg`, `to_number` and a table's comparisons. Sums are added in decimal. The reply warns of rows that
could not be read, fields that no record has and text in place of a number, and one that is too large still parses.

The model writes the patterns and queries, so each is bounded. Past a limit, the reply says what to change.

| What | Limit |
|---|---|
| A pattern or a query | 2,000 characters |
| A pattern's syntax | No recursion, conditions, comments or fuzzy matching, and only the flags `aimsu` |
| A pattern's length times its repeats' least counts | 100,000, with all repeated groups taken to be nested |
| Matches | 10,000 are counted. One of over 16,384 characters may be split or missed |
| Matching time | 0.25 s for one match, holding the GIL. In all, 2 s of CPU and 0.1 s for each million characters |
| Data that a query builds | 8 MiB plus four times the data's own size |
| Query time | 2 s of CPU and 0.02 s for each megabyte, after parsing |
| An original to query | JSON of 32 million characters and 200 levels, or a table of 16 MB and 400,000 lines |

Under `max_history_bytes`, the pages of one step take at most half of the bound. A call without a handle then lists up
to 10,000 of the thread's stored outputs, the newest first, each with 160 bytes of its call's redacted arguments. A
result that was summarised while still whole is not listed. A subagent has its own list, and a run without a thread id
has none, since it shares its scope with other users. An expired original is read from the history, where a cut result
has only the part that was first shown, and the reply then says so.
"""

from typing import TYPE_CHECKING

from tidegate._imports import lazy_exports

if TYPE_CHECKING:
    from langchain_tidegate.tool_output._history import acompact_history, compact_history
    from langchain_tidegate.tool_output._limit_tool import limit_tool
    from langchain_tidegate.tool_output._middleware import ToolOutputMiddleware
else:
    __getattr__ = lazy_exports(
        __name__,
        _history=["acompact_history", "compact_history"],
        _limit_tool=["limit_tool"],
        _middleware=["ToolOutputMiddleware"],
    )

__all__ = ["ToolOutputMiddleware", "acompact_history", "compact_history", "limit_tool"]
