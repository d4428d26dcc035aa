"""Seeded outputs of every kind. `SAMPLES[name](size)` is well formed, and at most one item longer than `size` bytes."""

import json
import random
import textwrap
from functools import partial
from itertools import accumulate, count, product

from tests.tool_output.outputs import WORDS

# As in real text, a few words are common and a longer text keeps bringing new ones.
VOCABULARY = [
    *("the", "of", "and", "to", "in", "a", "is", "that", "for", "with"),
    *WORDS,
    *map("".join, product("bdgklmprstv", "aeiou", ("ll", "n", "r", "st", "nd", "m"), "aeio", ("n", "t", "r", "ck"))),
]
ZIPF = list(accumulate(1 / rank for rank in range(1, len(VOCABULARY) + 1)))


class Chance(random.Random):
    def phrase(self, least, most):
        return " ".join(self.choices(VOCABULARY, cum_weights=ZIPF, k=self.randint(least, most)))

    def title(self):
        return self.phrase(2, 5).capitalize()

    def paragraph(self):
        return " ".join(f"{self.phrase(7, 22).capitalize()}." for _ in range(self.randint(2, 6)))

    def name(self, joint="_"):
        return joint.join(self.sample(WORDS, 2))

    def path(self, number):
        return f"src/{WORDS[number // 40 % len(WORDS)]}/{WORDS[number // 8 % len(WORDS)]}/{self.name()}_{number}.py"

    def statement(self):
        return f"{self.name()} = {self.name()}({self.choice(WORDS)}, limit={self.randrange(100)})"

    def service(self, number):
        return {
            "id": number,
            "name": f"{self.name('-')}-{self.getrandbits(20):05x}",
            "region": self.choice(("eu", "us", "asia")),
            "status": "CrashLoopBackOff" if number % 97 == 41 else "Running",
            "memory": self.randrange(64, 4096),
            "note": self.phrase(3, 8),
        }


def clock(number):
    return f"{number // 3600 % 24:02}:{number // 60 % 60:02}:{number % 60:02}"


def repeat(item, size, *, start="", joint="", end=""):
    """Items from `item(chance, number)` until there are `size` bytes. A larger sample begins with a smaller one's."""
    chance, items, length = Chance(0), [], len(start) + len(end) - len(joint)
    for number in count():
        items.append(item(chance, number))
        length += len(items[-1]) + len(joint)
        if length >= size:
            break
    return start + joint.join(items) + end


def prose(chance, number):
    return f"{chance.paragraph()}\n\n"


def markdown(chance, number):
    blocks = [f"{'###' if number % 4 else '##'} {chance.title()}", chance.paragraph(), chance.paragraph()]
    if number % 3 == 1:
        blocks.append("\n".join(f"- {chance.phrase(3, 9)}" for _ in range(4)))
    if number % 5 == 2:
        blocks.append(f"```python\n{chance.statement()}\n{chance.statement()}\n```")
    return "\n\n".join(blocks) + "\n\n"


PAGE_START = (
    '<!DOCTYPE html>\n<html lang="en">\n<head>\n<meta charset="utf-8">\n<title>Harbour handbook</title>\n'
    "<style>body { margin: 0 }</style>\n</head>\n<body>\n<nav><ul>"
    + "".join(f'<li><a href="/{word}">{word.title()}</a></li>' for word in WORDS[:8])
    + "</ul></nav>\n<main>\n<h1>Harbour handbook</h1>\n"
)
PAGE_END = "</main>\n<footer><p>Published by the harbour office.</p></footer>\n</body>\n</html>\n"


def html(chance, number):
    link = f'<a class="link" href="/guide/{chance.name("-")}">{chance.phrase(1, 3)}</a>'
    state = json.dumps({"slot": number, "services": [chance.service(at) for at in range(3)]})
    rows = "".join(f"<tr><td>{chance.name(' ')}</td><td>{chance.randrange(999)}</td></tr>" for _ in range(4))
    table = f"<table><tr><th>Berth</th><th>Length</th></tr>{rows}</table>\n" if number % 5 == 2 else ""
    return (
        f'<section class="chapter chapter--wide" id="part-{number}">\n<h2>{chance.title()}</h2>\n'
        f'<p class="body-text">{chance.paragraph()} See {link}.</p>\n<p class="body-text">{chance.paragraph()}</p>\n'
        f'{table}<img src="/images/{number}.jpg" alt="" loading="lazy">\n<script>show({state})</script>\n</section>\n'
    )


def code(chance, number):
    lines = [f"\n\nclass {chance.name(' ').title().replace(' ', '')}{number}:", f'    """{chance.title()}."""']
    for _ in range(chance.randint(2, 5)):
        word = chance.choice(WORDS)
        lines += ["", f"    def {chance.name()}(self, {word}):", f"        if {word} is None:"]
        lines.append(f'            raise ValueError("{chance.phrase(3, 6)}")')
        lines += [f"        {chance.statement()}" for _ in range(chance.randint(1, 8))]
        lines.append(f"        return self.{chance.name()}")
    return "\n".join(lines) + "\n"


def diff(chance, number):
    path, lines = chance.path(number), []
    if number % 4 == 0:
        lines += [f"commit {chance.getrandbits(160):040x}", "Author: Ada <ada@example.com>"]
        lines += [f"Date:   Mon Mar 3 {clock(number)} 2025 +0000", "", f"    {chance.title()}", ""]
    lines += [f"diff --git a/{path} b/{path}", f"index {chance.getrandbits(28):07x}..{number:07x} 100644"]
    lines += [f"--- a/{path}", f"+++ b/{path}"]
    for hunk in range(chance.randint(1, 3)):
        lines.append(f"@@ -{40 * hunk + 9},7 +{41 * hunk + 9},8 @@ def {chance.name()}():")
        lines += [f"{sign}    {chance.statement()}" for sign in "   -++   "]
    return "\n".join(lines) + "\n" + "\n" * (number % 4 == 3)


def grep_hits(chance, number):
    path, lines = chance.path(number), sorted(chance.sample(range(1, 900), chance.randint(1, 9)))
    return "".join(f"{path}:{line}:    {chance.statement()}\n" for line in lines)


def paths(chance, number):
    return f"./{chance.path(number)}\n"


def csv(chance, number):
    return ",".join(map(str, chance.service(number).values())) + "\n"


ALIGNED = "{name:<26}{region:<9}{status:<19}{memory:<9}{id}\n"
ALIGNED_HEADER = ALIGNED.format(name="NAME", region="REGION", status="STATUS", memory="MEMORY", id="ID")


def aligned_table(chance, number):
    return ALIGNED.format(**chance.service(number))


def record(chance, number):
    return json.dumps({**chance.service(number), "limits": {"cpu": chance.randint(1, 8), "ports": [80, 443]}})


def yaml(chance, number):
    fields = "\n  ".join(f"{key}: {value}" for key, value in chance.service(number).items())
    return f"- {fields}\n  limits:\n    cpu: {chance.randint(1, 8)}\n    ports:\n    - 80\n    - 443\n"


def xml(chance, number):
    cases = []
    for at in range(8):
        case = f'<testcase name="test_{chance.name()}" time="{chance.random():.3f}"'
        failure = f'>\n  <failure message="assert 3 == 4">{chance.statement()}</failure>\n</testcase>\n'
        cases.append(case + (failure if (8 * number + at) % 97 == 41 else "/>\n"))
    body = textwrap.indent("".join(cases), "    ")
    return f'  <testsuite name="{chance.name(".")}" tests="8">\n{body}  </testsuite>\n'


def browser_snapshot(chance, number):
    ref = 5 * number + 3
    return (
        f'    - listitem [ref=e{ref}]:\n      - heading "{chance.title()}" [level=3] [ref=e{ref + 1}]\n'
        f"      - paragraph [ref=e{ref + 2}]: {chance.phrase(6, 16)}\n"
        f'      - link "{chance.title()}" [ref=e{ref + 3}] [cursor=pointer]:\n        - /url: /items/{number}\n'
        f'      - button "Add to basket"{" [disabled]" * (number % 97 == 41)} [ref=e{ref + 4}]\n'
    )


def log(chance, number):
    event = f"INFO  {chance.name('.')}: {chance.phrase(3, 7)} in {chance.randrange(999)} ms"
    if number % 397 == 41:
        event = f"ERROR {chance.name('.')}: cannot reach db-{number % 7}:5432"
    return f"2025-03-04T{clock(number)}Z {event}\n"


def access_log(chance, number):
    status = 502 if number % 397 == 41 else chance.choice((200, 200, 200, 304))
    return (
        f"192.0.2.{chance.randrange(255)} - - [04/Mar/2025:{clock(number)} +0000] "
        f'"GET /{chance.name("/")} HTTP/1.1" {status} {chance.randrange(9999)} "-" "Mozilla/5.0 (X11; Linux x86_64)"\n'
    )


def nested_arrays(depth, size):
    """An array of towers of arrays, `depth` levels deep in all."""
    return repeat(lambda _, at: f"{'[' * (depth - 1)}{at}{']' * (depth - 1)}", size, start="[", joint=",", end="]")


SAMPLES = {
    "prose": partial(repeat, prose),
    "Markdown": partial(repeat, markdown, start="# Harbour handbook\n\n"),
    "HTML": partial(repeat, html, start=PAGE_START, end=PAGE_END),
    "code": partial(repeat, code, start='"""Berths and tides."""\n\nimport math\n'),
    "diff": partial(repeat, diff),
    "grep hits": partial(repeat, grep_hits),
    "paths": partial(repeat, paths),
    "CSV": partial(repeat, csv, start="id,name,region,status,memory,note\n"),
    "aligned table": partial(repeat, aligned_table, start=ALIGNED_HEADER),
    "JSON": partial(repeat, record, start='{"kind": "ServiceList", "items": [', joint=", ", end="]}"),
    "JSON Lines": partial(repeat, record, joint="\n", end="\n"),
    "YAML": partial(repeat, yaml, start="kind: ServiceList\nitems:\n"),
    "XML": partial(repeat, xml, start='<?xml version="1.0" encoding="utf-8"?>\n<testsuites>\n', end="</testsuites>\n"),
    "browser snapshot": partial(repeat, browser_snapshot, start="- main [ref=e1]:\n  - list [ref=e2]:\n"),
    "log": partial(repeat, log),
    "access log": partial(repeat, access_log),
    "arrays 99 deep": partial(nested_arrays, 99),
    "arrays 101 deep": partial(nested_arrays, 101),
}
