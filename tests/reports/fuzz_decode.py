"""Fuzzes `decode` with atheris, which is not among the test dependencies.

    pip install atheris
    mkdir corpus && python -m tests.reports.fuzz_decode corpus tests/reports/golden -max_total_time=600

Keep whatever it finds as a case in test_codec_decode.py.
"""

import json
import random
import sys

import atheris

with atheris.instrument_imports(include=["tidegate"]):
    from tests.reports.helpers import check_any_bytes
    from tests.reports.mutations import mutate_bytes, mutate_tree


def mutate(data, max_size, seed):
    """Mostly changes that leave the JSON well-formed, since random bytes seldom get past the parser."""
    dice = random.Random(seed)
    choice = dice.random()
    if choice < 0.5:
        try:
            return json.dumps(mutate_tree(json.loads(data), dice), separators=(",", ":")).encode()[:max_size]
        except (ValueError, RecursionError):
            pass
    if choice < 0.75:
        return mutate_bytes(data, dice)[:max_size]
    return atheris.Mutate(data, max_size)


def try_one(data):
    check_any_bytes(data)


if __name__ == "__main__":
    atheris.Setup(sys.argv, try_one, custom_mutator=mutate)
    atheris.Fuzz()
