"""Asks read-back about a text, and follows its footers as a model would."""

import re

from tidegate._steps import run
from tidegate.tool_output import Rule
from tidegate.tool_output._engine import Originals, Owner, Query, Redactor, read_original
from tidegate.tool_output._originals import handle_for, pack

OWNER = Owner.of("acme", "t1")


def ask(text, rule=None, view=None, *, redact=None, **query):
    originals, handle = Originals(1 << 30), handle_for(OWNER, text)
    run(originals.save(None, OWNER, {handle: pack(text, view)}))
    return run(
        read_original(originals.load(None, OWNER, handle), Query(**query), rule or Rule(), redact and Redactor(redact))
    )


def replies(read):
    """Each reply and its body, following the footers to the end."""
    offset = 0
    while offset is not None:
        reply = read(offset)
        body, _, footer = reply.rpartition("\n")
        following = re.search(r"next offset=(\d+)", footer)
        assert following is None or int(following[1]) > offset
        offset = following and int(following[1])
        yield reply, body
