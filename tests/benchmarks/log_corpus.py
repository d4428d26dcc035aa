"""The LogChunks logs, the same failures as other sources would show them, and evidence recall."""

import json
import lzma
import random
import re
import zlib
from functools import lru_cache
from typing import NamedTuple

from tests.benchmarks.measure import data_folder

ESCAPE = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
CONTROL = dict.fromkeys([*range(0x09), *range(0x0E, 0x20), 0x7F])
VERDICT = re.compile(r'The command ".*(?:exited with (\d+)|failed and exited with (\d+))')
SHORT_TASK_CHARS = 250
TRAVIS_ONLY = re.compile(r"travis_(?:time|fold):|Done\. Your build|Your build has been stopped")


class Case(NamedTuple):
    project: str
    log: str
    evidence: list[str]


def load_cases():
    with lzma.open(data_folder() / "logs" / "logchunks.jsonl.xz") as rows:
        return [Case(row["project"], row["log"], row["evidence"]) for row in map(json.loads, rows)]


def normalise(text):
    """Each line without escapes or control characters, and with its white space collapsed."""
    return "\n".join([" ".join(line.split()) for line in ESCAPE.sub("", text).translate(CONTROL).split("\n")])


def recall(output, evidence):
    """The share of the evidence lines that lie within some line of the output."""
    kept = normalise(output)
    return sum(line in kept for line in evidence) / len(evidence)


@lru_cache(maxsize=1)
def steps(log):
    """Each command of a Travis log with its output and its exit code, without colours or Travis's own lines."""
    found = [["set up job", [], 0]]
    for raw in ESCAPE.sub("", log).split("\n"):
        line = raw.rstrip("\r").rpartition("\r")[2]
        if verdict := VERDICT.match(line):
            found[-1][2] = int(verdict[1] or verdict[2])
            found.append([None, [], 0])
        elif line.startswith("$ "):
            found.append([line[2:], [], 0])
        elif not TRAVIS_ONLY.match(line):
            found[-1][1].append(line)
    return found


def restated(case, log):
    """The case with another log, or None if that has lost most of the evidence."""
    text = normalise(log)
    evidence = [line for line in case.evidence if line in text]
    return Case(case.project, log, evidence) if 2 * len(evidence) > len(case.evidence) else None


def as_command_output(case):
    """Only the command that printed the evidence, as an agent's shell tool returns it: no colours, no exit status."""
    outputs = ["\n".join(lines) + "\n" for _, lines, _ in steps(case.log)]
    return restated(case, max(reversed(outputs), key=lambda output: recall(output, case.evidence)))


def as_github_actions(case):
    """A simulation of the job on GitHub Actions: timestamps, echoed scripts, and clean-up after the failure."""
    chance = random.Random(len(case.log))
    lines = []
    for command, output, code in steps(case.log):
        if command:
            lines += [f"##[group]Run {command}", f"\x1b[36;1m{command}\x1b[0m", "shell: /usr/bin/bash -e {0}", "env:"]
            lines += ["  CI: true", "  FAIL_FAST: false", "  LOG_LEVEL: error", "##[endgroup]"]
        lines += output
        if code:
            lines.append(f"##[error]Process completed with exit code {code}.")
    if not any(line.startswith("##[error]") for line in lines):
        lines.append("##[error]The operation was canceled.")
    lines += clean_up(chance)
    stamped = (f"2025-03-04T10:{i // 6000 % 60:02}:{i // 100 % 60:02}.{i:07}Z {line}\n" for i, line in enumerate(lines))
    return restated(case, "\ufeff" + "".join(stamped))


def clean_up(chance):
    def word():
        return "".join(chance.choices("abcdefghiklmnoprstuvw", k=chance.randint(4, 9)))

    lines = []
    if chance.random() < 0.5:
        lines += ["##[group]Run actions/upload-artifact@v4", "with:", "  if-no-files-found: warn", "##[endgroup]"]
        lines += ["##[warning]No files were found with the provided path: reports. No artifacts will be uploaded."]
    for _ in range(chance.randint(1, 4)):
        lines += ["Post job cleanup.", "[command]/usr/bin/git version", "git version 2.48.1"]
        for _ in range(chance.choice((4, 10, 60))):
            lines += [f"[command]/usr/bin/git config --local --unset-all {word()}", f"Entering '{word()}/{word()}'"]
    if chance.random() < 0.3:
        lines += ["Print service container logs: database", "[command]/usr/bin/docker logs --details database"]
        for _ in range(chance.choice((5, 40, 200))):
            lines += [f' UTC [71] ERROR:  relation "{word()}" does not exist', f" UTC [71] STATEMENT:  SELECT {word()}"]
    if chance.random() < 0.3:
        lines += ["##[warning]Failed to save: unable to reserve cache, another job may be creating this cache."]
    return [*lines, "Cleaning up orphan processes", f"Terminate orphan process: pid (2114) ({word()})"]


SOURCES = {"Travis CI": lambda case: case, "command output": as_command_output, "simulated Actions": as_github_actions}


def cases_by_source(every=1):
    """Pairs of a source's name and a case, for every failure that the source can show."""
    for case in load_cases()[::every]:
        for source, restate in SOURCES.items():
            if shown := restate(case):
                yield source, shown


def unrelated_tasks():
    """Short questions and long issues that are about no log here, each in an order that mixes their sources."""
    tasks = set()
    for path in [*data_folder().glob("cuts/*.xz"), *data_folder().glob("runs/*.xz")]:
        with lzma.open(path) as rows:
            tasks.update(json.loads(row)["task"] for row in rows)
    mixed = sorted(tasks, key=lambda task: (zlib.crc32(task.encode()), task))
    return {
        "short": [task for task in mixed if len(task) <= SHORT_TASK_CHARS],
        "long": [task for task in mixed if len(task) > SHORT_TASK_CHARS],
    }
