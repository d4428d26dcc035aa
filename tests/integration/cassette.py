"""Records and replays a model's HTTP traffic with vcrpy."""

import difflib
import json
from collections.abc import Callable
from contextlib import contextmanager
from types import SimpleNamespace
from typing import NamedTuple
from unittest.mock import patch

from pytest_recording.network import blocking_context
from vcr import VCR

from tests.integration.cassette_files import dump, load, scrub_request, scrub_response, to_yaml
from tests.integration.clients import Endpoint


class CassetteError(Exception):
    """The traffic and the cassette disagree. It is no `AssertionError`, so that tests can tell the two apart."""


class Tape(NamedTuple):
    endpoint: Endpoint
    sent: Callable[[], list[dict]]
    """The bodies that the client has sent so far: its own, not the cassette's."""


@contextmanager
def record(path, endpoint):
    """Talk to `endpoint`. The file is replaced only if the block ends without an error."""
    with _use(path, ([], []), record_mode="all") as (cassette, sent):
        yield Tape(endpoint, sent)
    text = dump(cassette.requests, cassette.responses)
    if endpoint.key in text:
        raise CassetteError(f"{path.name} was not written: a body holds the key.")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")


@contextmanager
def replay(path, *, match_body=True):
    """Answer from the file with the network blocked. Every request needs an entry, and every entry a request."""
    if not path.exists():
        raise CassetteError(f"There is no cassette {path}. Run `make record`.")
    entries = load(path.read_text(encoding="utf-8"))
    recorded = [json.loads(request.body) for request in entries[0]]
    match_on = ["method", "path", "json"] if match_body else ["method", "path"]
    with blocking_context(), _use(path, entries, record_mode="none", match_on=match_on) as (cassette, sent):
        try:
            yield Tape(Endpoint.from_request(recorded[0]), sent)
        finally:
            # The clients report a refused request as a connection error, and a caller may swallow that.
            if len(sent()) > cassette.play_count:
                raise CassetteError(_mismatch(path, recorded, sent())) from None
    if unplayed := len(recorded) - cassette.play_count:
        raise CassetteError(f"{unplayed} of the {len(recorded)} entries of {path} went unplayed.")


@contextmanager
def _use(path, entries, **options):
    vcr = VCR(
        before_record_request=scrub_request, before_record_response=scrub_response, decode_compressed_response=True
    )
    vcr.register_matcher("json", lambda one, other: _comparable(one) == _comparable(other))
    vcr.register_persister(
        SimpleNamespace(load_cassette=lambda *_, **__: entries, save_cassette=lambda *_, **__: None)  # ours do the I/O
    )
    with (
        vcr.use_cassette(str(path), **options) as cassette,
        patch.object(cassette, "can_play_response_for", wraps=cassette.can_play_response_for) as asked,
    ):
        yield cassette, lambda: [json.loads(call.args[0].body) for call in asked.call_args_list]


def _comparable(request):
    """The whole body, but for one difference between the two locks: only the newer ChatOpenAI sends `strict: false`."""
    body = json.loads(request.body)
    for tool in body.get("tools", ()):
        if tool.get("strict") is False:
            del tool["strict"]
    return body


def _mismatch(path, recorded, sent):
    before, after = (to_yaml(bodies, sort_keys=True).splitlines() for bodies in (recorded[: len(sent)], sent))
    changes = difflib.unified_diff(before, after, "recorded", "sent", lineterm="")
    return "\n".join([f"A request is not in {path}. If the change is meant, run `make record`.", *changes])
