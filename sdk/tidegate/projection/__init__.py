"""Turns records into a JSON reply that shows only allowed fields and fits a byte budget.

It needs no framework and never modifies its input. To apply a `Policy` to an agent's tools, give it to
`ToolOutputMiddleware`. Python values are written as follows.

| Value | JSON |
|---|---|
| An integer of any size | Exact. Numbers that were read from JSON text keep their spelling |
| NaN and the infinities | The strings `"NaN"`, `"Infinity"` and `"-Infinity"`, since JSON has no such numbers |
| A date or a time | ISO 8601 text |
| An enum | Its value |
| A dataclass, a pydantic model, a named tuple or a database row | An object |
| Any other tuple, a set, a dict's `.values()` or a numpy array | An array, which for a set is sorted |
| A key that is not text | Its JSON as text. If `1` and `"1"` are both keys, both stay |
| A lone surrogate | An escape, so that the result is valid UTF-8 |
| A cycle, or nesting past 100 levels | `"…nested too deeply"`, which `apply` and `fit_budget` report as a cut |
| A `Decimal`, a UUID, bytes or anything else | Its text |
"""

from tidegate.projection._fit import fit_json
from tidegate.projection._json import encoded_size
from tidegate.projection._policy import NexusMetadata, Policy, Response, apply, fit_budget
from tidegate.projection._strings import truncate_on_word_boundary

__all__ = [
    "NexusMetadata",
    "Policy",
    "Response",
    "apply",
    "encoded_size",
    "fit_budget",
    "fit_json",
    "truncate_on_word_boundary",
]
