import json
import math
import random
import re
import struct

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.reports.helpers import GOLDEN, assessment, check_any_bytes, report
from tests.reports.mutations import mutate_bytes, mutate_tree
from tests.reports.strategies import valid_reports
from tidegate.reports import Report, decode, encode


def shuffled(model, dice, *fields):
    parts = {field: list(getattr(model, field)) for field in fields}
    return model.model_copy(update={field: tuple(dice.sample(part, len(part))) for field, part in parts.items()})


def disordered(original, dice):
    samples = []
    for sample in original.samples:
        parts = [shuffled(each, dice, "measurements", "findings", "evidence") for each in sample.assessments]
        samples.append(shuffled(sample.model_copy(update={"assessments": parts}), dice, "assessments"))
    update = {"samples": samples, "summary": shuffled(original.summary, dice, "assessments")}
    return shuffled(original.model_copy(update=update), dice, "samples")


@settings(max_examples=80)
@given(valid_reports(), st.integers())
def test_a_report_is_a_fixed_point_in_any_order_and_any_layout(original, seed):
    canonical = encode(original)
    assert decode(canonical) == original
    assert encode(decode(canonical)) == canonical

    mixed = disordered(original, random.Random(seed))
    assert encode(mixed) == canonical
    heading = {name: getattr(original, name) for name in ("id", "suite", "target", "started_at", "ended_at")}
    assert Report.build(mixed.samples, **heading) == original
    assert decode(json.dumps(json.loads(canonical), indent=1, sort_keys=True).encode()) == original


@given(st.binary(max_size=60) | st.text('{}[]",:\\u0d8 -.eN1', max_size=30).map(str.encode))
def test_any_bytes_give_a_typed_error(data):
    assert isinstance(check_any_bytes(data), Exception)


@pytest.mark.parametrize("name", ["evidence", "outcomes", "spelling"])
def test_a_damaged_document_gives_a_report_or_an_error_that_repeats_none_of_it(name):
    dice, data = random.Random(name), (GOLDEN / f"{name}.json").read_bytes()
    tree = json.loads(data)
    damaged = [mutate_bytes(data, dice) for _ in range(500)]
    damaged += [json.dumps(mutate_tree(tree, dice)).encode() for _ in range(500)]
    kinds = {type(check_any_bytes(each)).__name__ for each in damaged}
    assert kinds >= {"Report", "MalformedReportError", "InvalidReportError"}


def test_every_float_is_written_in_its_shortest_form():
    dice = random.Random(6)
    values = [struct.unpack("d", dice.randbytes(8))[0] for _ in range(1000)]
    values += [round(dice.random(), dice.randrange(17)) * 10.0 ** dice.randint(-9, 23) for _ in range(3000)]
    values += [math.nextafter(10.0**power, way) for power in range(-8, 23) for way in (0, 10.0**power, math.inf)]
    for value in filter(math.isfinite, values):
        document = encode(report({"a": assessment(score=value)}))
        text = re.search(r'"value":([^,]+)', document.decode())[1]
        assert decode(document).samples[0].assessments[0].measurements[0].value == float(text) == value
        plain = value == 0 or 1e-6 <= abs(value) < 1e21
        assert re.fullmatch(r"-?\d+(\.\d*[1-9])?" if plain else r"-?\d(\.\d*[1-9])?e[+-][1-9]\d*", text)
        assert significant(text) == significant(repr(value))


def significant(number):
    return number.partition("e")[0].replace(".", "").strip("-0")
