"""Shortens a tool's output before a model reads it. It needs no framework and calls no model.

`process` applies a `Rule` to a text. The same arguments give the same result on any machine, though what `salient`
chooses can change between releases.

**Kinds of output.** `salient` tells kinds apart by their content, also between a harness's lines and inside JSON
strings. Under the middleware, a file that was read by a file tool or a command such as `cat` is judged by its suffix
too, and its HTML stays source.

| Kind | A cut holds |
|---|---|
| Logs, and anything else | Failures in context, tracebacks, the summary, both ends, and relevant or odd lines |
| Prose, Markdown, PDF text | Relevant passages under their headings, and an outline. With no focus, mostly the start |
| Fetched HTML | The title and main content as light Markdown. The focus and read-back reach the rest of the page |
| Source code | Relevant definitions under their enclosing signatures, and an outline |
| Diffs, `git log -p` | Every commit and file with its counts, then hunks: small changes first, generated files last |
| Search hits, listings, lint | Counts by file, folder or rule; relevant and rare entries, errors, one from each group |
| Tables and rows | The header, relevant and odd rows, counts, and the top and bottom of each column of figures |
| JSON | Relevant and odd values with their records' names, and counts. The rest shrinks as in `fit_json` |
| JSON Lines | Whole records, chosen as in JSON and as in a log. One too large for the ceiling shrinks as JSON |
| YAML, XML, snapshots, `tree` | Relevant and odd nodes under their ancestors, and counts. XML keeps its closing tags |

A value is *odd* if it is rare in its column, is a number of another magnitude, names a failure that most records lack,
or is a field that few records have. Stray lines around a diff, a table, a listing or a page, such as the error that
ended the command, go first.

There is no grammar for any language: kinds are judged from samples, indentation and common words. `git log --graph`,
word diffs, `git blame`, minified code and CSV of text without a header are cut as logs. A page's scripts and style
sheets are not applied, and its images, frames and option menus are left out. The words for failure are English, so a
failure in another language is found only as an unusual line in a repetitive log.

**Marks.** Positions are those that `read_tool_output` takes.

| Mark | Meaning |
|---|---|
| `[lines 3-412 omitted]`, `[part of line 7 omitted]` | Lines from 1. With `…` beside it, an end line is partly shown |
| `[output lines 3-9 omitted]` | The same, in a listing that has line numbers of its own |
| `[string lines 5-40 omitted]` | Lines of a string in JSON |
| `[characters 900-5400 omitted]` | Offsets from 0, in lines of over 2,000 bytes. A shorter line is cut with `…` |
| `[12 lines omitted]`, `[3400 bytes omitted]` | The gap of a `head_tail` cut |
| `[tidegate's counts …]` | Exact, over the whole text, for columns of up to 8 values, or 16 with an odd one |
| `[tidegate's outline …]` | Headings or definitions that are not shown, each after its line number |

In XML these are comments, and in JSON Lines `{"_tidegate": …}` records. JSON has the marks of `fit_json`, and its
counts and notice become a `_tidegate` key, an array's last element or a string's suffix. Under a ceiling of about 700
bytes there are no counts and no outline.

**Clean-up.** `salient` first drops colour codes, or makes JSON compact. If the text then fits, there is no notice. Any
other change is named in the notice, even one inside a JSON string.

| The notice says | What changed |
|---|---|
| `without CRs` | CRs at the ends of lines. A diff keeps them, since they may be the change |
| `without redrawn text` | Overwritten progress frames, backspaces and cursor moves |
| `without most times` | The stamps of GitHub Actions, Azure Pipelines, GitLab or Jenkins, except on up to 8 failures |
| `without markup` | A fetched page's HTML. Line numbers and the count of lines are then those of its text |
| `decoded from a repr` | Bytes became their text, or a `CompletedProcess` or its streams became JSON |
| `with NaN in quotes` | `NaN` or `Infinity`, which JSON lacks, became a string |

Such a `repr` is decoded if one string makes up at least a third of it and it holds no `\\x00`. Bytes are read as
UTF-8.

**Limits.** Past these, `salient` works in a cheaper way. Very short lines, and JSON made of tiny containers, take the
most memory for their size.

| Limit | Past it |
|---|---|
| 16 MB, or 400,000 lines, rows or tags | The text is cut as a log |
| 4 MB or 60,000 lines of a log or JSON Lines, or twice the budget if more | Only that much is ranked, with no counts |
| 4,096 bytes of a log's line | The line is ranked by its two ends and its first failure |
| About 400,000 JSON values (40,000 with no strings), or 25 levels | They shrink as in `fit_json`: no focus or `keep` |
| 100 levels of JSON | What lies deeper is elided |
| 64 MB of JSON, nesting near the recursion limit, or a ceiling under 64 bytes | JSON is cut as text |
| A page of 8 million characters, 200,000 tags, 200 attributes on a tag or about 4,500 levels | It is cut as source |

Of a log that is too large to rank whole, the parts that are ranked are both ends, and the stretches that hold a new
kind of failure or something that `keep` or the focus names.
"""

from tidegate.tool_output._budget import rule_for_tool, rules_from_context, with_rules
from tidegate.tool_output._decoding import decode_output
from tidegate.tool_output._process import process
from tidegate.tool_output._rule import Rule

__all__ = ["Rule", "decode_output", "process", "rule_for_tool", "rules_from_context", "with_rules"]
