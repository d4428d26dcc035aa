import re
from collections import Counter

import pytest

from tests.tool_output.outputs import WORDS, assert_under_own_headings, counts, joined, notes, salient, shown_lines

HITS = {f"src/{WORDS[n % 29]}{n}.py": 300 if n == 0 else n % 9 + 3 for n in range(62)}
# What stands above a file's hits, and one hit.
SEARCHES = {
    "grep -rn": ("", "{path}:{line}:    total = fetch(order, {line})\n"),
    "grep -r": ("", "{path}:    total = fetch(order, {line})\n"),
    "grep -C1": (
        "",
        "{path}-{above}-    begin()\n{path}:{line}:    total = fetch(order)\n{path}-{below}-    end()\n--\n",
    ),
    "rg --vimgrep": ("", "{path}:{line}:13:    total = fetch(order)\n"),
    "rg --heading": ("\n{path}\n", "{line}:    total = fetch(order, {line})\n"),
    "rg --heading -C1": ("\n{path}\n", "{above}-    begin()\n{line}:    total = fetch(order)\n{below}-    end()\n--\n"),
    "colour": ("", "\x1b[35m\x1b[K{path}\x1b[m\x1b[K:\x1b[32m\x1b[K{line}\x1b[m\x1b[K:    total = fetch(order)\n"),
}
# What stands above a file's findings, one finding, and the name of a rule.
LINTERS = {
    "ruff concise": ("", "{path}:{line}:5: {rule} Name is not in the agreed form\n", "N{}"),
    "ruff full": (
        "",
        "{rule} Name is not in the agreed form\n  --> {path}:{line}:5\n   |\n"
        "{line:2} |     Total = 1\n   |     ^^^^^\n   |\n"
        "help: Rename it\n\n",
        "N{}",
    ),
    "mypy": ("", '{path}:{line}: error: Argument 1 has incompatible type "str"  [{rule}]\n', "arg-type{}"),
    "tsc": ("", "{path}({line},5): error {rule}: Type 'string' is not assignable to type 'number'.\n", "TS2{}"),
    "eslint": ("\n/app/{path}\n", "  {line}:5  error  'total' is never used  {rule}\n", "no-unused{}"),
    "pylint": ("", "{path}:{line}:4: {rule}: Name is not in the agreed form (invalid-name)\n", "C0{}"),
}


def search(tool):
    heading, hit = SEARCHES[tool]
    return "".join(
        heading.format(path=path)
        + "".join(hit.format(path=path, above=n - 1, line=n, below=n + 1) for n in range(9, 9 + 9 * count, 9))
        for path, count in HITS.items()
    ).lstrip("\n")


@pytest.mark.parametrize("tool", SEARCHES)
def test_hits_are_counted_by_file_and_spread_over_the_files(tool):
    result = salient(search(tool), 6000)
    assert counts(result) == HITS
    body = result.replace(notes(result), "")
    assert sum(path in body for path in HITS) >= 20


@pytest.mark.parametrize("tool", [tool for tool in SEARCHES if tool != "colour"])
def test_the_relevant_hit_is_kept_under_its_own_file(tool):
    text = search(tool)
    at = text.index("fetch", len(text) * 3 // 4)
    text = f"{text[:at]}levy_surcharge{text[at + 5 :]}"
    result = salient(text, 2000, "levy_surcharge")
    assert "total = levy_surcharge(order" in result
    assert_under_own_headings(result, text, r"src/\w+\.py$")


def test_a_giant_line_does_not_crowd_out_the_rest():
    result = salient(f"dist/app.min.js:1:{'fetch(a);' * 20_000}\n{search('grep -rn')}", 4000, "fetch")
    assert max(len(line) for line in result.split("\n") if not line.startswith("[tidegate's")) < 500
    assert len(set(re.findall(r"(?m)^(src/\S+?):", result))) >= 20


def test_an_error_among_hits_is_kept_and_not_counted():
    lines = search("grep -rn").splitlines()
    result = salient(joined([*lines[:400], "grep: src/private: Permission denied", *lines[400:]]), 4000)
    assert "grep: src/private: Permission denied" in result
    assert f"all {len(lines)} hits" in notes(result)


@pytest.mark.parametrize("tool", LINTERS)
def test_findings_are_counted_by_rule_and_a_rare_rule_survives(tool):
    heading, finding, name = LINTERS[tool]
    rules = [name.format(999 if n == 1234 else 100 + n % 12) for n in range(2311)]
    text = "".join(
        (heading * (n % 30 == 0) + finding).format(path=f"src/part{n // 30}.ts", line=n % 30 + 1, rule=rule)
        for n, rule in enumerate(rules)
    )
    text = text.lstrip("\n") + "\nFound 2311 errors.\n"
    result = salient(text, 4000)
    assert Counter(rules).items() <= counts(result).items()
    body = result.replace(notes(result), "")
    assert name.format(999) in body
    assert "src/part41.ts" in body
    assert "Found 2311 errors." in body
    assert_under_own_headings(result, text, r"/app/|Found")


def test_counts_of_more_rules_than_fit_still_add_up():
    text = joined(f"src/part{n // 30}.py:{n}:5: N{100 + n % 136} Name is not in the agreed form" for n in range(2311))
    by_rule = notes(salient(text, 1500)).split("\n")[0]
    assert "by rule" in by_rule
    assert sum(map(int, re.findall(r"×(\d+)", by_rule))) == 2311


PATHS = [f"{WORDS[n // 400]}/{WORDS[n // 100 % 4]}/file_{n}.py" for n in range(2779)]


@pytest.mark.parametrize("form", ["./{}", "{}", "/srv/app/{}", " M {}", "4.0K\t./{}", "C:\\app\\{}"])
def test_paths_are_counted_by_folder_and_the_relevant_and_the_rare_are_kept(form):
    paths = [*PATHS[:900], "market/stone/schema.proto", *PATHS[900:]]
    text = joined(form.format(path.replace("/", "\\") if "\\" in form else path) for path in paths)
    result = salient(text, 4000, "Where is file_1777?")
    assert sum(counts(result).values()) == 2780
    assert len(counts(result)) >= 7
    assert "file_1777.py\n" in result
    assert "schema.proto\n" in result
    assert len({paths[index].partition("/")[0] for index in shown_lines(result, text)}) == 7


@pytest.mark.parametrize(
    ("total", "entry"), [("", "{}\n"), ("total 400\n", "-rw-r--r-- 1 app app 4096 Mar  1 10:00 {}\n")], ids=["R", "lR"]
)
@pytest.mark.parametrize("budget", [900, 4000])
def test_a_recursive_listing_keeps_names_under_their_own_folder(total, entry, budget):
    text = "\n".join(
        f"./src/{word}:\n{total}" + "".join(entry.format(f"{word}_{n}.py") for n in range(60)) for word in WORDS
    )
    result = salient(text, budget, "Where is bridge_41.py?")
    assert "bridge_41.py\n" in result
    assert_under_own_headings(result, text, r"\./src/\w+:")
    assert sum(counts(result).values()) == 60 * len(WORDS)


def test_context_that_looks_like_a_hit_is_not_counted():
    text = "".join(f"src/m{n // 10}.py-{n}-total: int = 1\nsrc/m{n // 10}.py:{n + 1}:fetch()\n--\n" for n in range(300))
    assert "all 300 hits in 30 files" in notes(salient(text, 4000))


def test_counts_from_grep_are_not_taken_for_hits():
    assert "all 900 paths" in notes(salient(joined(f"src/m{n % 9}/file{n}.py:{n % 7}" for n in range(900)), 4000))


def test_a_rare_status_in_version_control_is_kept_and_counted():
    result = salient(joined(f"{'UU' if n == 700 else ' M'} src/m{n % 9}/file{n}.py" for n in range(1200)), 4000)
    assert "UU src/m7/file700.py" in result
    assert "M ×1199, UU ×1" in notes(result)


def test_a_recursive_listing_shows_the_names_in_a_folder_that_the_focus_names():
    apps = [f"./tests/{word}{n}:\n__init__.py  tests.py\n" for word in WORDS for n in range(20)]
    sought = "./shop/core/ledger/sql:\nwriter.py  where.py\nplanner.py  joins.py\n"
    assert sought in salient("\n".join([*apps[:100], sought, *apps[100:]]), 1500, "The ledger is out of order.")
