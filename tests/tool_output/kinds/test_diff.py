import re

import pytest

from tests.adapters.tool_output.helpers import Runner, handle_in, returning
from tests.tool_output.outputs import WORDS, assert_under_own_headings, joined, notes, salient
from tests.tool_output.samples import SAMPLES


def hunk(removed, added, at=1):
    header = f"@@ -{at},{len(removed) + 2} +{at},{len(added) + 2} @@"
    return joined([header, " begin", *(f"-{line}" for line in removed), *(f"+{line}" for line in added), " end"])


def change(path, *hunks):
    return f"diff --git a/{path} b/{path}\nindex 1a2b3c4..5d6e7f8 100644\n--- a/{path}\n+++ b/{path}\n{''.join(hunks)}"


def lines(count, word="value"):
    return [f"  {word}_{n} = compute({n})" for n in range(count)]


FILES = {f"src/{WORDS[n % 29]}{n}.py": (n % 7 + 9, n % 5 + 6) for n in range(40)}
MANY = [change(path, hunk(lines(removed), lines(added, "new"))) for path, (added, removed) in FILES.items()]


def among_many(text):
    return "".join([*MANY[:20], text, *MANY[20:]])


def coloured(text):
    colours = {"+": 32, "-": 31, "@": 36, "d": 1, "i": 1}
    return joined(f"\x1b[{colours.get(line[0], '')}m{line}\x1b[m" for line in text.splitlines())


def without_git(text):
    text = re.sub(r"(?m)^(?:diff --git|index) .*\n", "", text)
    return re.sub(r"(?m)^(?:---|\+\+\+) .*", r"\g<0>\t2026-03-01 10:00:00.000000000 +0000", text)


@pytest.mark.parametrize(
    "dress",
    [str, coloured, without_git, lambda text: re.sub(r" [ab]/", " ", text), lambda text: text.replace("\n", "\r\n")],
    ids=["git", "colour", "diff -u", "no prefix", "CRLF"],
)
def test_every_path_is_named_with_its_counts(dress):
    result = salient(dress("".join(MANY)), 4000)
    assert [path for path, (plus, minus) in FILES.items() if f"{path} +{plus} -{minus}" not in notes(result)] == []
    assert "\n@@ -" in result
    assert "\x1b" not in result


@pytest.mark.parametrize("generated", ["package-lock.json", "yarn.lock", "go.sum", "dist/app.min.js"])
def test_a_small_change_outlasts_generated_files(generated):
    fix = change("src/auth.js", hunk(["  if (token) {"], ["  if (token && !expired(token)) {"]))
    lock = change(generated, *(hunk(lines(3, "pinned"), lines(3, "pinned"), 20 * n + 1) for n in range(200)))
    tests = change("test/auth.test.js", hunk([], lines(400, "check")))
    result = salient(lock + fix + tests, 3000)
    assert fix in result
    assert f"{generated} +600 -600" in notes(result)
    assert result.count("pinned") < result.count("check")


@pytest.mark.parametrize(
    ("text", "entry"),
    [
        ("diff --git a/old.py b/new.py\nsimilarity index 100%\nrename from old.py\nrename to new.py\n", r"new\.py"),
        (
            "diff --git a/logo.png b/logo.png\nindex 1a2b3c4..5d6e7f8 100644\n"
            "Binary files a/logo.png and b/logo.png differ\n",
            r"logo\.png",
        ),
        ("diff --git a/run.sh b/run.sh\nold mode 100644\nnew mode 100755\n", r"run\.sh"),
        (
            "diff --git a/gone.py b/gone.py\ndeleted file mode 100644\n"
            "--- a/gone.py\n+++ /dev/null\n@@ -1,2 +0,0 @@\n-a\n-b\n",
            r"gone\.py \+0 -2",
        ),
        (change("q.sql", hunk(["-- a/comment"], ["++ b/counter", "x"])), r"q\.sql \+2 -1"),
        (change("my notes.txt", hunk(["a"], ["b"])), r"my notes\.txt \+1 -1"),
        (change("end.txt", "@@ -1 +1 @@\n-a\n\\ No newline at end of file\n+a\n"), r"end\.txt \+1 -1"),
        (
            re.sub(r"[ab]/cafe", lambda path: f'"{path[0][:-1]}\\303\\251"', change("cafe", hunk(["a"], ["b"]))),
            r"caf(é|\\303\\251) \+1 -1",
        ),
    ],
    ids=["rename", "binary", "mode", "deleted", "lines like headers", "spaces", "no newline", "quoted"],
)
def test_each_sort_of_change_counts_as_one_file(text, entry):
    counted = notes(salient(among_many(text), 4000))
    assert re.search(f" {entry}", counted)
    assert "all 41 file" in counted


@pytest.mark.parametrize("count", [352, 2000])
def test_a_change_of_line_endings_stays_visible(count):
    text = change("a.py", hunk([f"{line}\r" for line in lines(count)], lines(count)))
    message = Runner()(returning(text))
    assert "-  value_0 = compute(0)\r\n" in message.text
    assert handle_in(message)


@pytest.mark.parametrize("budget", [2500, 6000])
def test_the_relevant_hunk_is_whole_under_its_own_file(budget):
    wanted = hunk(["  fee = 0"], ["  fee = levy_surcharge(order)"], 700)
    others = [hunk(lines(9), lines(9), 30 * n + 1) for n in range(20)]
    text = among_many(change("billing.py", *others, wanted))
    result = salient(text, budget, "Why was levy_surcharge added?")
    assert wanted in result
    assert_under_own_headings(result, text, "diff --git")
    assert_under_own_headings(result, text, "diff --git|@@ ")


def test_a_log_names_every_commit_and_file_and_keeps_hunks_under_their_own():
    text = SAMPLES["diff"](40_000)
    result = salient(text, 8000, "violin_harbour")
    for name in re.findall(r"(?m)^commit (\w{7})", text) + re.findall(r"(?m)^\+\+\+ b/(.*)", text):
        assert name in notes(result)
    assert_under_own_headings(result, text, "commit ")
    assert_under_own_headings(result, text, "commit |diff --git")


def test_the_line_given_for_a_file_is_where_it_starts():
    text = "".join(MANY)
    places = re.findall(r"(\S+) \+\d+ -\d+ at (\d+)", notes(salient(text, 8000)))
    assert len(places) == 40
    assert all(text.split("\n")[int(line) - 1] == f"diff --git a/{path} b/{path}" for path, line in places)


def test_totals_stay_exact_when_the_paths_do_not_fit():
    text = "".join(change(f"pkg{n % 9}/file{n}.py", hunk(["a"], ["b", "c"])) for n in range(900))
    assert "900 file changes (+1800 -900)" in notes(salient(text, 1500))


@pytest.mark.parametrize("stat", ["", " cart.py | 2 +-\n 1 file changed\n\n"])
def test_a_log_without_hunks_keeps_the_newest_subjects(stat):
    commit = "commit {0:040x}\nAuthor: dev <dev@example.com>\nDate:   Mon Mar 3 2025\n\n    Change {0}\n\n{1}"
    result = salient("".join(commit.format(n, "    And why.\n\n" * (9 - n % 9) + stat) for n in range(300)), 4000)
    assert all(f"    Change {n}\n" in result for n in range(5))


def test_files_in_many_folders_are_named_as_far_as_they_fit():
    text = "".join(change(f"services/{'long' * 12}{n}/main.py", hunk(lines(9), lines(9))) for n in range(40))
    assert notes(salient(text, 4000)).count("/main.py +9 -9") > 30
