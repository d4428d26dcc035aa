import io
import json
import sys

import pytest

from tidegate.cli import main


@pytest.fixture
def replay(capsys, monkeypatch):
    """Pipes bytes, text or a JSON value to `tidegate replay`, and gives its exit code, output and error output."""

    def run(saved, *arguments):
        saved = saved if isinstance(saved, str | bytes) else json.dumps(saved)
        data = saved if isinstance(saved, bytes) else saved.encode()
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))
        return main(["replay", *map(str, arguments)]), *capsys.readouterr()

    return run


@pytest.fixture
def figures(replay):
    """The figures of a replay that succeeds."""

    def run(saved, *arguments):
        code, output, errors = replay(saved, "--format=json", *arguments)
        assert (code, errors) == (0, "")
        return json.loads(output)

    return run
