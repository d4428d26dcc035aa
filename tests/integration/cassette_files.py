"""What a cassette keeps, and how it is laid out for a reader."""

import json
import re

import yaml
from vcr.request import Request

from tests.integration.clients import NOWHERE

HEADER = "# Written by `make record`. Do not edit: see docs/contributing.md.\n"
# The server's build and speed, and who asked.
PRIVATE_FIELDS = {"system_fingerprint", "timings", "safety_identifier", "user"}


def scrub_request(request):
    """No header is kept, since any may hold a key, and of the address only the API's own path."""
    path = request.path[request.path.rindex("/v1/") :]
    return Request(request.method, NOWHERE + path, request.body, {})


def scrub_response(response):
    headers = {name.lower(): values for name, values in response["headers"].items()}
    text = response["body"]["string"].decode()
    if _is_json(headers["content-type"][0]):
        text = _scrub_json(text)
    else:
        text = re.sub(r"^(data: ?)(\{.*\})", lambda line: line[1] + _scrub_json(line[2]), text, flags=re.MULTILINE)
    return {**response, "headers": {"content-type": headers["content-type"]}, "body": {"string": text.encode()}}


def _scrub_json(text):
    reply = json.loads(text)
    for level in (reply, reply.get("response", {})):
        for name in PRIVATE_FIELDS:
            level.pop(name, None)
    return json.dumps(reply, ensure_ascii=False, separators=(",", ":"))


def _is_json(content_type):
    return content_type.startswith("application/json")


class _Dumper(yaml.SafeDumper):
    def represent_str(self, text):
        return self.represent_scalar("tag:yaml.org,2002:str", text, style="|" if "\n" in text else None)


_Dumper.add_representer(str, _Dumper.represent_str)


def to_yaml(value, *, sort_keys=False):
    return yaml.dump(value, Dumper=_Dumper, allow_unicode=True, sort_keys=sort_keys, width=120)


def dump(requests, responses):
    """JSON bodies are written out as YAML, and event streams line by line."""
    entries = []
    for request, response in zip(requests, responses, strict=True):
        [content_type], text = response["headers"]["content-type"], response["body"]["string"].decode()
        body = json.loads(text) if _is_json(content_type) else text
        entries.append(
            {
                "request": {"method": request.method, "path": request.path, "body": json.loads(request.body)},
                "response": {"status": response["status"]["code"], "content_type": content_type, "body": body},
            }
        )
    return HEADER + to_yaml(entries)


def load(text):
    """The requests and responses that `dump` was given, as vcrpy holds them."""
    requests, responses = [], []
    for entry in yaml.load(text, Loader=getattr(yaml, "CSafeLoader", yaml.SafeLoader)):
        request, response = entry["request"], entry["response"]
        body = json.dumps(response["body"]) if _is_json(response["content_type"]) else response["body"]
        requests.append(Request(request["method"], NOWHERE + request["path"], json.dumps(request["body"]), {}))
        responses.append(
            {
                "status": {"code": response["status"], "message": None},
                "headers": {"content-type": [response["content_type"]]},
                "body": {"string": body.encode()},
            }
        )
    return requests, responses
