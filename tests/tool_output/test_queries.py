import json
import pprint
import re
from datetime import UTC, date, datetime
from decimal import Decimal

import jmespath
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.tool_output.reading import ask
from tidegate.tool_output import Rule
from tidegate.tool_output._budget import fits

ITEMS = [{"name": f"pod-{n}", "restarts": n % 7, "phase": "Pending" if n == 41 else "Running"} for n in range(300)]
PODS = json.dumps({"kind": "List", "items": ITEMS}, indent=2)
ROWS = [
    ("id", "zip", "region", "total"),
    ("12345678901234567890123", "007", "eu", "0.10"),
    ("12345678901234567890124", "120", "eu", "0.20"),
    ("3", "130", "us", "1500"),
    ("4", "140", "eu", "N/A"),
    *((str(n), "150", "apac", "2.5") for n in range(5, 30)),
]
CSV = "".join(",".join(row) + "\n" for row in ROWS)
TABLES = {
    "csv": CSV,
    "tsv": CSV.replace(",", "\t"),
    "markdown": "".join(f"| {' | '.join(row)} |\n" for row in [ROWS[0], ["---"] * 4, *ROWS[1:]]),
    "aligned": "".join("".join(cell.ljust(26) for cell in row).rstrip() + "\n" for row in ROWS),
    "python": repr([dict(zip(ROWS[0], row, strict=True)) for row in ROWS[1:]]),
}
DOUBLED = "|[@,@]" * 60


@pytest.mark.parametrize(
    "text",
    [json.dumps(ITEMS), f"<output>\n{json.dumps(ITEMS, indent=1)}\n</output>", "\n".join(map(json.dumps, ITEMS))],
    ids=["json", "wrapped", "lines"],
)
def test_json_is_queried_however_it_comes(text):
    assert ask(text, jmespath="[?phase!='Running'].name") == '["pod-41"]'


@pytest.mark.parametrize("table", TABLES.values(), ids=TABLES)
def test_a_table_is_records_with_exact_numbers(table):
    assert ask(table, jmespath="sum([?region=='eu'].total)") == "0.3"
    assert ask(table, jmespath="[?id==`12345678901234567890123`]") == (
        '[{"id":12345678901234567890123,"zip":"007","region":"eu","total":0.10}]'
    )


@pytest.mark.parametrize("test", ["total>`1000`", "total>'1000'", "id=='3'", "zip==`130`"])
def test_a_cell_compares_as_a_number_however_it_is_quoted(test):
    assert ask(CSV, jmespath=f"[?{test}].region") == '["us"]'


def test_json_and_tables_inside_strings_are_opened():
    text = json.dumps({"pods": PODS, "orders": CSV, "code": 0})
    assert ask(text, jmespath="parse(pods).items[?phase!='Running'].name") == '["pod-41"]'
    assert ask(text, jmespath="sum(parse(orders)[?region=='eu'].total)") == "0.3"
    assert "{pods: string for parse(), orders: string, code: number}" in ask(text, jmespath="pods.items")
    assert ask(text, jmespath="[parse(code), parse(''), parse('{'), `1`]") == "[null,null,null,1]"


def test_rows_as_python_writes_them_give_their_numbers():
    rows = [{"day": date(2025, 3, 1), "total": Decimal("0.10") if n % 2 else None, "n": n} for n in range(30)]
    assert ask(repr(rows), jmespath="[sum([].total), sum([].n)]") == "[1.5,435]"


ORDERS = [{"id": n, "region": "us" if n % 3 else "eu", "total": 2, "note": "ok"} for n in range(90)]
SHEET = "id,region,total,note\n" + "".join(",".join(map(str, order.values())) + "\n" for order in ORDERS)
DATED = [{**order, "total": Decimal(2), "on": date.min} for order in ORDERS]
EU_TOTAL = "sum([?region=='eu'].total)"


@pytest.mark.parametrize(
    "text",
    [
        *(SHEET.replace("\n45,", f"\n{stray * 6}45,") for stray in ("\n", "warning: slow\n", "# page 2\n")),
        SHEET.replace("\n45,", "\nid,region,total,note\n45,"),
        SHEET.replace(",", ", "),
        SHEET.replace(",2,", ",$2,"),
        f"Orders, by id\n\n{SHEET},,,\nTotal,,180,\n(90 rows)\n",
        json.dumps([{**order, "total": "2"} for order in ORDERS]),
        "\n".join(json.dumps(order, indent=2) for order in ORDERS),
        "\n".join(map(repr, DATED)),
        "Rows: " + repr(DATED).replace("'ok'", "<Note: <it's>>"),
        pprint.pformat([{**order, "note": "a few words " * 20} for order in DATED]),
    ],
    ids=range(12),
)
def test_a_sum_is_whole_however_the_rows_come(text):
    assert ask(text, jmespath=EU_TOTAL) == "60"


def test_a_quote_inside_a_cell_changes_no_sum():
    text = SHEET.replace("44,us,2,ok", '44,us,2,5" disk').replace("50,us,2,ok", '50,us,2,7" disk')
    assert ask(text, jmespath=EU_TOTAL) == "60"


def test_rows_of_numbers_after_a_break_stay_under_their_header():
    rows = "1,2,3\n" * 30
    assert ask("a,b,c\n" + rows + 'warning "slow"\n' * 5 + rows, jmespath="sum([].b)") == "120"
    assert "5 lines could not be read" in ask("a,b,c\n" + rows + "slow, wait\n" * 5 + rows, jmespath="sum([].b)")


@pytest.mark.parametrize(
    "text",
    [
        SHEET.replace("45,eu,2,ok", "45,eu"),
        SHEET.replace("45,eu", "4,5,eu"),
        "\n".join(map(json.dumps, ORDERS)).replace('"id": 45,', '"id": 45'),
        "\n".join(map(repr, DATED))[:-200],
    ],
    ids=["short", "long", "lines", "python"],
)
@pytest.mark.parametrize("more", [{}, {"start_line": 1}])
@pytest.mark.parametrize("max_bytes", [100, 256, 2_000])
def test_a_sum_is_never_short_without_notice(text, more, max_bytes):
    reply = ask(text, Rule(max_bytes=max_bytes), jmespath=EU_TOTAL, **more)
    assert ("could not be read" in reply, len(reply) <= max_bytes) == (True, True)


@pytest.mark.parametrize(
    ("expression", "notice"),
    [
        ("sum([?region=='EU'].id)", "0\n[Nothing matched. The data has 90 rows"),
        ("sum([].amount)", '0\n[No such field: "amount". The data has 90 rows'),
        ("length([?Region!='eu'])", '90\n[No such field: "Region". '),
        ("sum([].to_number(total))", "178\n[The result may be short. Passed over 1 text in place of a number.]"),
        ("length([?total>`1`])", "89\n[The result may be short. Passed over 1 text "),
    ],
)
def test_a_result_that_may_mislead_says_so(expression, notice):
    assert ask(SHEET.replace("45,eu,2", "45,eu,two"), jmespath=expression).startswith(notice)


def test_a_value_as_python_writes_it_keeps_its_types_and_its_shape():
    at = datetime(2025, 3, 1, 9, tzinfo=UTC)
    pods = [{"name": f"p{n}\n", "status": {"ready": n != 7, "at": at, 1: None}} for n in range(20)]
    assert json.loads(ask(repr({"items": pods}), jmespath="items[?!(status.ready)]")) == [
        {"name": "p7\n", "status": {"ready": False, "at": "2025-03-01T09:00:00+00:00", "1": None}}
    ]
    rows = repr([tuple(order.values()) for order in DATED])
    assert ask(rows, jmespath="""[sum([?[1]=='eu'].[@[2]][]), sum([]."column 3")]""") == "[60,180]"


def test_keys_that_nest_do_not_grow():
    nested = "(" + "{" * 300 + '"\'"' + ":1}" * 300 + ",)"
    assert len(ask(PODS, jmespath=f"parse(`{json.dumps(nested)}`)")) < 1_000


def test_a_table_in_a_page_is_queried_through_its_text():
    assert ask("<html><table></table></html>", view=CSV, jmespath="length(@)") == "29"


def test_selected_numbers_keep_their_spelling():
    numbers = "[1.50,1e999,0.12345678901234567890123,123456789012345678901234567890]"
    assert ask(f'{{"n": {numbers}}}', jmespath="n") == numbers
    assert ask(f'{{"n": {numbers}}}', jmespath="sum([n[3], `1`])") == "123456789012345678901234567891"


steps = st.sampled_from(
    [
        *["[@,@]", "[]", "[*]", "[0]", "[::-1]", "[?@]", "{a:@,b:`1`}", "*", "a", "@==@", "@<`2`", "[?@!=`1`]", "!@"],
        *["length(@)", "to_string(@)", "to_array(@)", "reverse(@)", "sort(@)", "sum(@)", "join('-',@)", "map(&[@],@)"],
    ]
)
values = st.recursive(
    st.none() | st.integers(0, 3) | st.sampled_from(["x", ""]),
    lambda inner: st.lists(inner, max_size=3) | st.fixed_dictionaries({"a": inner}),
)


@given(st.lists(values, min_size=1, max_size=3), st.lists(steps, min_size=1, max_size=4).map("|".join))
def test_results_are_the_librarys_own(value, expression):
    reply = ask(json.dumps(value), jmespath=expression).split("\n")[0]
    try:
        expected = jmespath.search(expression, value)
    except jmespath.exceptions.JMESPathTypeError:
        assert reply.startswith("[In the jmespath, ")
    except TypeError:  # It cannot order text against a number.
        assert "<" in expression
    else:
        assert json.loads(reply) == expected


@pytest.mark.parametrize("expression", ["@", "items", "items[].name", "to_string(@)"])
@pytest.mark.parametrize("max_bytes", [128, 700, 4_000])
def test_a_large_result_is_cut_says_so_and_parses(expression, max_bytes):
    reply = ask(PODS.replace("pod-", "a-long-name-"), Rule(max_bytes=max_bytes), jmespath=expression)
    assert json.loads(reply)
    assert len(reply.encode()) <= max_bytes
    assert "Cut by tidegate" in reply


def test_a_result_fits_an_exact_token_ceiling(o200k):
    rule = Rule(max_tokens=200, tokenizer=o200k)
    reply = ask(PODS, rule, jmespath="items")
    assert (fits(reply, rule), json.loads(reply)[0]) == (True, ITEMS[0])


@pytest.mark.parametrize("expression", ["pods", "items[].Name", "items[?phase=='Failed']", "items[].{n: Name}"])
def test_an_empty_result_shows_what_there_is_to_ask_for(expression):
    result, advice = ask(PODS, Rule(max_bytes=1_000), jmespath=expression).split("\n")
    json.loads(result)
    assert advice == (
        "[Nothing matched. The data looks like "
        "{kind: string, items: [{name: string, restarts: number, phase: string}]}]"
    )


def test_an_empty_result_names_a_tables_columns_as_a_query_must():
    assert ask(CSV.replace("total", "unit price"), jmespath="[].price").endswith(
        'has 29 rows and looks like [{id: number, zip: string, region: string, "unit price": number}]]'
    )


def test_the_other_arguments_apply_to_the_result():
    text = json.dumps({"out": "".join(f"step {n}\n" for n in range(1, 5_001)), "items": ITEMS})
    assert ask(text, jmespath="out", start_line=5, max_lines=1) == "step 5\n[lines 5-5 of 5000; next start_line=6]"
    assert ask(text, jmespath="out", offset=-5).startswith("5000\n\n[characters ")
    assert ask(text, jmespath="out", regex="^step 4000$").startswith("[line 3998, ")
    assert ask(text, jmespath="items[].name", start_line=-1) == '"pod-299"\n[lines 300-300 of 300; end]'


def test_a_redacted_result_still_parses():
    def hide(text):
        return re.sub(r"sk-\S+|4111\d+", '"gone"', text)

    text = '{"a": ["sk", "x"], "b": ["41", "119"]}'
    assert json.loads(ask(text, redact=hide, jmespath="[join('-', a), `1`]")) == ['"gone"', 1]
    assert json.loads(ask(text, redact=hide, jmespath="to_number(join('', b))")) == '"gone"'


@pytest.mark.parametrize(
    ("expression", "reason"),
    [
        ("@" + DOUBLED, "too much data"),
        ("@" + "|{a:@,b:@}" * 60, "too much data"),
        ("@" + DOUBLED + "|to_string(@)", "too much data"),
        (f"[@{DOUBLED},@{DOUBLED}]|[0]==[1]", "too much data"),
        (f"[@{DOUBLED},@{DOUBLED}]|contains([[0]],@[1])", "too much data"),
        ("items" + f"|[{'@,' * 99}@]" * 2 + "|[][]", "too much data"),
        ("'ab'" + "|join('',[@,@])" * 60, "too much data"),
        ("'a'" + "|to_string(to_array(@))" * 60, "too much data"),
        ("join(to_string([@,@,@]),items[].name)", "too much data"),
        ("to_string(@)" + "|[@,@][]" * 12 + "|sort(@)|length(@)", "too much data"),
        ("`" + "9" * 1_500 + "`" + "|[@,@]" * 16, "too much data"),
        ("@" + DOUBLED + "|" + "[*]" * 60, "takes too long"),
        ("to_string(@)" + "|[@,@][]" * 12 + "|[].parse(@)", "too much data|too long"),
        ("[" * 900 + "@" + "]" * 900, "nests too deeply"),
        ("a" * 2_001, "too long"),
        ("items[::0]", "cannot be applied"),
        ("ceil(`1e999`)", "cannot be applied"),
        ("items[?restarts > 5]", "numbers as `5`"),
        ("count(items)", "length, map"),
        ("sum(items)", "sum() takes array-number, and got object"),
        ("length()", "Expected 1 argument"),
    ],
    ids=lambda value: value[-24:],
)
def test_a_query_that_cannot_be_answered_gets_a_short_reason(expression, reason):
    reply = ask(PODS, jmespath=expression)
    assert any(each in reply for each in reason.split("|"))
    assert len(reply) < 500


def test_huge_slices_and_deep_data_are_harmless():
    assert ask(PODS, jmespath=f"length(items[-{'9' * 99}:{'9' * 99}])") == "300"
    assert "nested too deeply" in ask("[" * 600 + "1" + "]" * 600, jmespath="@")


def test_other_text_is_told_to_search():
    assert "neither JSON nor a table" in ask("one line\nand another\n", jmespath="@")


def test_the_librarys_cache_keeps_no_expression():
    jmespath.compile("kept")
    ask(PODS, jmespath="canary")
    assert {"kept", "canary"} & set(jmespath.parser.Parser._CACHE) == {"kept"}
