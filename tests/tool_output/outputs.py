"""Outputs for tests to cut, and ways to read what is left of them."""

import random
import re

from tidegate.tool_output import Rule, process

MODES = ("head", "tail", "head_tail", "salient")
GAP = re.compile(r"\[(\d+) lines? omitted\]")
WORDS = (  # noqa: SIM905
    "river stone market window garden silver morning letter harbour winter yellow quiet simple travel bridge "
    "forest number little moment system public notion period stream pocket lumber violin thirty mirror"
).split()


def size(text):
    return len(text.encode())


def salient(text, max_bytes=0, **fields):
    return process(text, Rule(max_bytes=max_bytes, truncation="salient", **fields))


def steps(start, stop):
    return "".join(f"step {number} ok\n" for number in range(start, stop))


def chatter(count, seed=0):
    """Lines that report nothing and do not repeat."""
    chance = random.Random(seed)
    return "".join(f"{'/'.join(chance.choices(WORDS, k=4))} {chance.randrange(999)} ms\n" for _ in range(count))


def sentence(chance):
    return " ".join(chance.choices(WORDS, k=chance.randint(8, 14))).capitalize() + "."


def assert_faithful(result, text):
    """Every line but the closing notice is the original's own, and the gap markers account for all the others."""
    original = text.removesuffix("\n").split("\n")
    position = 0
    for line in result.split("\n")[:-1]:
        if gap := GAP.fullmatch(line):
            position += int(gap[1])
        else:
            assert line == original[position]
            position += 1
    assert position == len(original)
