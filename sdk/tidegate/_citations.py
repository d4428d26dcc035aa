"""Finds citation ids in a text, for knowledge and for evals."""

import re

_CITATION_ID = re.compile(r"(?<![0-9A-Za-z])src-[0-9a-z]{1,32}(?![0-9A-Za-z])")
_BRACKETED = re.compile(r"[\[【][^\[\]【】]*[\]】]")
_LIKE_A_DIGEST = re.compile(r"[0-9]|-[a-f]{6,}$")
_RECORD_ID = re.compile(r'(?<!\\)"id": ?"(src-[0-9a-f]{10})"')

READ_TOOL = "read_tool_output"
"""Named here, below tool output, since it can bring back a search's reply after that has left the history."""


def find_record_ids(text: str) -> list[str]:
    """The ids of the records in any part of a search tool's reply. Within a chunk's text, quotes are escaped."""
    return _RECORD_ID.findall(text)


def find_citation_ids(text: str) -> list[str]:
    """Everything in `text` that is spelled like a citation id, once each, in order of first use.

    Outside square brackets a plain word, as in `src-layout`, is not taken for one.
    """
    bracketed = set(_CITATION_ID.findall(" ".join(_BRACKETED.findall(text))))
    return [id_ for id_ in dict.fromkeys(_CITATION_ID.findall(text)) if id_ in bracketed or _LIKE_A_DIGEST.search(id_)]
