import random
import re

import pytest

from tests.tool_output.outputs import WORDS, assert_under_own_parents, numbered, outline, salient

# What opens a group of definitions, one definition, a statement, and what closes the group.
LANGUAGES = {
    "Python": ("class {}:\n", "    def {}(self, order):\n{}        return order\n\n", "        {} = {}(order)\n", "\n"),
    "TypeScript": (
        "export class {} {{\n",
        "  async {}(order: Order): Promise<Order> {{\n{}    return order;\n  }}\n\n",
        "    const {} = await {}(order);\n",
        "}\n\n",
    ),
    "Java": (
        "public class {} {{\n",
        "    @Override\n    public Order {}(Order order) {{\n{}        return order;\n    }}\n\n",
        "        int {} = {}(order);\n",
        "}\n\n",
    ),
    "C#": (
        "public class {}\n{{\n",
        "    public Order {}(Order order)\n    {{\n{}        return order;\n    }}\n\n",
        "        var {} = {}(order);\n",
        "}\n\n",
    ),
    "Go": (
        "type {} struct{{}}\n\n",
        "func (s *Shop) {}(o Order) error {{\n{}\treturn nil\n}}\n\n",
        "\t{} := {}(o)\n",
        "",
    ),
    "Rust": (
        "impl {} {{\n",
        "    pub fn {}(&self, order: Order) -> Order {{\n{}        order\n    }}\n\n",
        "        let {} = {}(&order);\n",
        "}\n\n",
    ),
    "Ruby": ("class {}\n", "  def {}(order)\n{}    order\n  end\n\n", "    {} = {}(order)\n", "end\n\n"),
    "C": ("/* {} */\n", "static int {}(struct order *o)\n{{\n{}\treturn 0;\n}}\n\n", "\tint {} = {}(o);\n", ""),
    "shell": ("# {}\n", "{}() {{\n{}  return 0\n}}\n\n", '  local {}="$({} "$1")"\n', ""),
}
NUMBERINGS = {"cat -n": "{:6}\t{}", "arrow": "{:6}→{}", "colon": "{}: {}", "bar": "{:4} | {}"}


def source(language):
    """A file, and the definition in its middle that refunds a deposit."""
    opening, definition, statement, closing = LANGUAGES[language]
    chance, text, wanted = random.Random(0), "", ""
    for group in range(20):
        text += opening.format(f"{WORDS[group].title()}Service")
        for place in range(6):
            calls = [(word, "_".join(chance.sample(WORDS, 2))) for word in chance.sample(WORDS, 6)]
            name = f"{WORDS[group]}_{WORDS[place]}"
            if is_wanted := (group, place) == (11, 3):
                name, calls[3] = "refund_deposit", ("fee", "levy_surcharge")
            written = definition.format(name, "".join(statement.format(*call) for call in calls))
            text, wanted = text + written, written.rstrip("\n") if is_wanted else wanted
        text += closing
    return text, wanted


@pytest.mark.parametrize("language", LANGUAGES)
@pytest.mark.parametrize("focus", ["Fix refund_deposit", "Who calls levy_surcharge?", "How are deposits refunded?"])
def test_the_relevant_definition_is_whole_under_its_signatures(language, focus):
    text, wanted = source(language)
    result = salient(text, 2000, focus)
    assert wanted in result
    assert_under_own_parents(result, text)
    if language not in ("Go", "C", "shell"):
        assert "QuietService" in result.partition(wanted)[0]


@pytest.mark.parametrize("language", LANGUAGES)
def test_the_outline_names_definitions_at_their_lines(language):
    text, _ = source(language)
    entries = outline(salient(text, 4000, "refund_deposit"))
    assert len(entries) >= 8
    for number, title in entries:
        assert title in text.split("\n")[number - 1]
        assert "Service" in title or "_" in title


@pytest.mark.parametrize("form", NUMBERINGS.values(), ids=NUMBERINGS)
@pytest.mark.parametrize("language", ["Python", "Java"])
@pytest.mark.parametrize("start", [1, 501])
def test_numbered_source_is_outlined_by_its_own_numbers(language, form, start):
    plain, wanted = source(language)
    text = numbered(plain, form, start)
    result = salient(text, 3000, "levy_surcharge")
    assert numbered(wanted, form, start + plain.partition(wanted)[0].count("\n")) in result
    assert ("[output line" in result) == (start != 1)
    assert_under_own_parents(result, text, plain)
    for number, title in outline(result):
        assert title in plain.split("\n")[number - start]


def test_a_signature_of_several_lines_stays_whole_above_part_of_a_long_body():
    signature = "def settle(\n    order,\n    account,\n) -> Receipt:\n"
    body = [f"    step_{n} = advance(order, {n})\n" for n in range(300)]
    body[170] = "    if account.overdrawn:\n        levy_surcharge(account)\n"
    text = source("Python")[0].replace("levy_", "")
    result = salient(text + signature + "".join(body) + "\n\n" + text, 1500, "levy_surcharge")
    assert signature in result.partition(body[170])[0]
    assert body[170] in result


def test_a_definition_keeps_its_decorator_and_comment():
    text, _ = source("Python")
    above = "    # Runs once a day.\n    @retry(times=3)\n    def refund_deposit"
    assert above in salient(text.replace("    def refund_deposit", above), 1500, "levy_surcharge")


def test_minified_code_shows_the_part_that_matches():
    text = "".join(f"function f{n}(a){{return a*{n}}};" for n in range(3000)).replace("f1700(", "refundDeposit(")
    assert "function refundDeposit(a){return a*1700}" in salient(text, 1000, "refundDeposit")


@pytest.mark.parametrize(
    "odd_line",
    [
        """        quotes = '\"\"\"'""",
        '        text = """\nclass Example:\n    pass\n"""',
        "        text = '''\ndef f():\n'''",
    ],
)
def test_quotes_and_code_inside_strings_do_not_move_a_method_to_another_class(odd_line):
    methods = "".join(f"    def step_{n}(self):\n        return self.next({n})\n\n" for n in range(200))
    first = f"class First:\n    def opening(self):\n{odd_line}\n\n{methods}"
    text = f"{first}\nclass Second:\n{methods}    def levy_surcharge(self):\n        return 7\n\n{methods}"
    above = salient(text, 2000, "levy_surcharge").partition("def levy_surcharge")[0]
    assert re.findall(r"(?m)^class (\w+)", above)[-1] == "Second"


def test_code_from_several_files_stays_under_its_own_file():
    body = "".join(f"def step_{n}():\n    return fetch({n})\n\n" for n in range(200))
    text = f"==> a.py <==\n{body}==> b.py <==\n{body}def levy_surcharge():\n    return 7\n\n==> c.py <==\n{body}"
    above = salient(text, 2000, "levy_surcharge").partition("def levy_surcharge")[0]
    assert re.findall(r"==> (\S+) <==", above)[-1] == "b.py"
