import csv
import io
import pprint
import re
from datetime import date
from decimal import Decimal

import pytest

from tests.tool_output.outputs import WORDS, assert_under_own_headings, counts, joined, notes, salient, shown_lines

NAMES = ("order", "region", "status", "total")
FAILED = ("A00411", "A00977", "A01603")


def orders(odd="failed"):
    rows = ((f"A{n:05}", ("eu", "us")[n % 4 > 0], f"{n * 37 % 1000}.50") for n in range(2000))
    return [(order, region, odd if order in FAILED else "paid", total) for order, region, total in rows]


def written(rows, form, rule=None):
    return joined([form.format(*NAMES), *[rule] * bool(rule), *(form.format(*row) for row in rows)])


def boxed(rows):
    rule = "+--------+--------+--------+--------+"
    return f"{rule}\n{written(rows, '| {:6} | {:6} | {:6} | {:>6} |', rule)}{rule}\n"


def data_frame(rows):
    return joined("{:<4}  {:>6} {:>6} {:>7}  {:>6}".format(n, *row) for n, row in [("", NAMES), *enumerate(rows)])


TABLES = {
    "CSV": lambda rows: written(rows, "{},{},{},{}"),
    "quoted CSV": lambda rows: written(rows, '"{}","{}","{}","{}"'),
    "TSV": lambda rows: written(rows, "{}\t{}\t{}\t{}"),
    "Excel": lambda rows: "\ufeffOrders;;;\r\nMarch 2026;;;\r\n\r\n" + written(rows, "{};{};{};{}\r").replace(".", ","),
    "Markdown": lambda rows: written(rows, "| {} | {} | {} | {} |", "|---|:--|---|--:|"),
    "psql": lambda rows: (
        written(rows, " {:6} | {:6} | {:6} | {:>6}", "--------+--------+--------+-------") + "(2000 rows)\n"
    ),
    "mysql": boxed,
    "sqlite": lambda rows: written(rows, "{}|{}|{}|{}"),
    "sqlite columns": lambda rows: written(rows, "{:6}  {:6}  {:6}  {:6}", "------  ------  ------  ------"),
    "pandas": data_frame,
}
REPRS = {
    "tuples": repr,
    "tuples with Decimals": lambda rows: repr([(*row[:3], Decimal(row[3])) for row in rows]),
    "dicts with dates": lambda rows: repr([dict(zip(NAMES, row, strict=True), on=date(2026, 3, 1)) for row in rows]),
    "pprint": pprint.pformat,
    "a tuple a line": joined,
}


@pytest.mark.parametrize("form", TABLES | REPRS)
@pytest.mark.parametrize("odd", ["failed", "storno"])
def test_odd_and_relevant_rows_are_kept_and_columns_are_counted(form, odd):
    result = salient((TABLES | REPRS)[form](orders(odd)), 2500, "What was the total of A01250?")
    for order in FAILED:
        assert re.search(f"{order}.{{1,40}}{odd}", result)
    assert re.search(r"A01250.{1,60}250[.,]50", result)
    assert counts(result).items() >= {"paid": 1997, odd: 3, "eu": 500, "us": 1500}.items()
    if form in TABLES:
        assert re.search(r"order\W+region\W+status\W+total", result.partition("A0")[0])


@pytest.mark.parametrize("form", [form for form in TABLES if form != "Excel"])
def test_rows_stay_whole(form):
    text = TABLES[form](orders())
    for budget in (700, 1500):
        result = salient(text, budget)
        assert all(text.split("\n")[index] in result.split("\n") for index in shown_lines(result, text))


@pytest.mark.parametrize(
    ("header", "usual", "odd", "count"),
    [
        (
            "NAME         READY   STATUS             RESTARTS       AGE",
            "web-{:06x}   1/1     Running            0              4d2h",
            "web-{:06x}   0/1     CrashLoopBackOff   14 (2m ago)    4d2h",
            "Running ×599",
        ),
        (
            "CONTAINER ID   IMAGE     COMMAND        STATUS                     PORTS      NAMES",
            '{0:012x}   web:1.4   "npm start"    Up 3 hours                 80/tcp     web_{0}',
            '{0:012x}   web:1.4   "npm start"    Exited (137) 2 hours ago              web_{0}',
            "Up 3 hours ×599",
        ),
        (
            "USER         PID %CPU %MEM    VSZ   RSS TTY      STAT START   TIME COMMAND",
            "app      {:7}  0.0  0.1  22340  5120 ?        S    10:00   0:00 python worker.py --queue mail",
            "app      {:7}  0.0  0.0      0     0 ?        Z    10:00   0:00 [python] <defunct>",
            "S ×599",
        ),
    ],
    ids=["kubectl", "docker ps", "ps aux"],
)
def test_the_odd_one_of_600_is_shown(header, usual, odd, count):
    rows = [(odd if n == 371 else usual).format(n * 7919) for n in range(600)]
    result = salient(joined([header, *rows]), 2000)
    assert f"{header}\n" in result
    assert f"\n{rows[371]}\n" in result
    assert count in result


def test_a_row_with_quoted_newlines_is_one_row():
    file = io.StringIO()
    rows = [(*row, f'Rang twice,\nsaid "{WORDS[n % 29]}"\nand left') for n, row in enumerate(orders())]
    csv.writer(file, lineterminator="\n").writerows([(*NAMES, "note"), *rows])
    result = salient(file.getvalue(), 2000)
    assert "all 2000 rows" in result
    kept = list(csv.reader(line + "\n" for line in result.split("\n") if not line.startswith("[")))
    assert set(map(tuple, kept[1:])) <= set(rows)
    assert tuple(row[0] for row in kept if row[2] == "failed") == FAILED


@pytest.mark.parametrize(
    ("form", "rule", "between"),
    [
        ("{},{},{},{}", None, "\n"),
        ("| {} | {} | {} | {} |", "|---|---|---|---|", "\n"),
        ("| {} | {} | {} | {} |", "|---|---|---|---|", "\nThe depots follow.\n\n"),
        ("{:9}{:9}{:9}{}", None, "\n"),
    ],
    ids=["CSV", "Markdown", "Markdown with text", "aligned"],
)
def test_rows_of_a_second_table_stand_under_their_own_header(form, rule, between):
    depots = [(f"D{n:04}", WORDS[n % 29], "shut" if n == 300 else "open", n * 3) for n in range(600)]
    second = written(depots, form, rule).replace(form.format(*NAMES), form.format("depot", "town", "state", "stock"))
    text = written(orders(), form, rule) + between + second
    result = salient(text, 2500, "D0123")
    assert all(name in result for name in (*FAILED, "D0300", "D0123"))
    assert counts(result).items() >= {"paid": 1997, "open": 599}.items()
    assert_under_own_headings(result, text, r"\W*(order|depot)\b")


@pytest.mark.parametrize("second", ["sku,weight,state", "id,total,status"])
def test_a_second_header_with_no_break_opens_another_table(second):
    rows = "".join(f"{n},{n * 7 % 90},{'failed' if n == 300 else 'ok'}\n" for n in range(600))
    result = salient(f"id,total,status\n{rows.replace('failed', 'ok')}{second}\n{rows}", 4000)
    assert f"\n{second}\n" in result.partition("failed")[0]
    assert "all 600 rows" in notes(result)


def test_a_question_that_names_a_column_of_figures_gets_its_top_and_its_bottom():
    sizes = {f"node-{n}": n * 7919 % 10_007 for n in range(900)}
    result = salient(
        "name,memory\n" + "".join(f"{name},{size}\n" for name, size in sizes.items()), 2000, "Most memory?"
    )
    ranked = sorted(sizes, key=sizes.get)
    assert all(f"\n{name},{sizes[name]}\n" in result for name in ranked[:3] + ranked[-3:])


def test_spacers_and_a_total_are_not_counted_as_rows():
    rows = "".join(f"{n}, {'failed' if n == 300 else 'ok'}, {n % 90}\n" + ",,\n" * (n % 200 == 50) for n in range(600))
    result = salient(f"id, status, size\n{rows}Total,,25800\n", 2000)
    assert "all 600 rows: status: ok ×599, failed ×1" in notes(result)
    assert "Total,,25800" in result


def test_a_quote_inside_a_cell_swallows_no_rows():
    parts = {100: '5" disk', 130: '7" disk'}
    rows = "".join(f"{n},{parts.get(n, 'cable')},{'failed' if n == 115 else 'ok'}\n" for n in range(600))
    assert "all 600 rows" in notes(salient(f"id,part,status\n{rows}", 2000))


def test_a_very_wide_table_keeps_its_header():
    header = ",".join(f"c{n}" for n in range(900))
    rows = [f"row{n}," + ",".join(str(n * k % 97) for k in range(899)) for n in range(200)]
    result = salient("\n".join([header, *rows]), 16_000, "row150")
    assert result.startswith(header + "\n")
    assert f"\n{rows[150]}\n" in result
