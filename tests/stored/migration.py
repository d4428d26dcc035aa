"""Processes to run around a migration. Each opens the store with `open_at`, which its `setup` code defines."""

import json
import signal
import subprocess
import sys
from contextlib import contextmanager

from tests.stored.release import ROOT

_LOCATION = """
import json, sys
location = json.loads(sys.argv[1])
location = tuple(location) if isinstance(location, list) else location
"""

_ANSWER = """
for line in sys.stdin:
    try:
        print(json.dumps(eval(line)), flush=True)
    except Exception as error:
        print(json.dumps({"raised": [kind.__name__ for kind in type(error).__mro__]}), flush=True)
"""

_DIE = """
import os, signal
from tidegate._sql.database import Format

class Dying:
    def __init__(self, session):
        self.session, self.left = session, int(sys.argv[2])

    def execute(self, *arguments):
        rows = self.session.execute(*arguments)
        self.left -= 1
        if not self.left:
            os.kill(os.getpid(), signal.SIGKILL)
        return rows

migrate = Format.migrate
Format.migrate = lambda self, session: migrate(self, Dying(session))
open_at(location).close()
"""


@contextmanager
def worker(setup, location, environment):
    """A process that has run `setup`, as a function from an expression to its value."""
    command = [sys.executable, "-c", _LOCATION + setup + _ANSWER, json.dumps(location)]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, cwd=ROOT, env=environment, text=True, **pipes) as process:

        def ask(expression):
            print(expression, file=process.stdin, flush=True)
            return json.loads(process.stdout.readline())

        yield ask


def killed_migrations(setup, location):
    """Kill a migration after its first statement, then after its second and so on, until one gets through."""
    for statements in range(1, 30):
        command = [sys.executable, "-c", _LOCATION + setup + _DIE, json.dumps(location), str(statements)]
        if (code := subprocess.run(command, cwd=ROOT).returncode) != -signal.SIGKILL:
            break
        yield statements
    assert (code, statements > 4) == (0, True)
