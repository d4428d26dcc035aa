"""`tidegate steer`, on SQLite and on PostgreSQL."""

import getpass
import io
import json
import os
import re
import shlex
import sqlite3
import subprocess
import sys
from contextlib import closing
from datetime import UTC, datetime, timedelta, timezone
from pathlib import Path
from typing import get_args

import psycopg
import pytest
from langchain.agents import create_agent

from langchain_tidegate import SteeringMiddleware
from langchain_tidegate.testing import ScriptedChatModel, call_tool
from tests.cli.test_knowledge import HOSTILE, TIDEGATE, address_of, data_of, refusal
from tests.stored.conftest import restore  # noqa: F401
from tidegate import Principal
from tidegate.cli import _overlays, _steer, main
from tidegate.knowledge import SqliteKnowledgeStore
from tidegate.steering import (
    MAX_ACTIVE_OVERLAYS,
    AnchorMissingPolicy,
    Message,
    PlacementKind,
    PostgresSteeringStore,
    PutRequest,
    SqliteSteeringStore,
)

# ruff: noqa: F811, for the fixture above

ACME = "--account=acme"
SCOPES = {
    "global": ["--global"],
    "account": [ACME],
    "user": [ACME, "--user=u1"],
    "thread": [ACME, "--thread=t1"],
}
COMMANDS = [["put", "rule", "Be brief."], ["list"], ["deactivate", "rule"], ["history"]]
NOTICE = "Remboursements suspendus jusqu’à 18 h.\n\n  - Même au-delà de 500 €."
NOW = datetime(2999, 1, 31, 22, 30, tzinfo=UTC)

each_command = pytest.mark.parametrize("command", COMMANDS, ids=lambda command: command[0])
on_sqlite = pytest.mark.parametrize("location", ["sqlite"], indirect=True)


@pytest.fixture(params=["sqlite", "postgres"])
def location(request, tmp_path):
    if request.param == "sqlite":
        return tmp_path / "steering.db"
    return request.getfixturevalue("postgres_url"), request.getfixturevalue("postgres_schema")


@pytest.fixture
def store(location):
    on_server = isinstance(location, tuple)
    with (
        PostgresSteeringStore(location[0], schema=location[1]) if on_server else SqliteSteeringStore(location) as store
    ):
        yield store


@pytest.fixture
def tidegate(capsys, monkeypatch):
    """Runs a command line, and gives its exit code, output and error output."""

    def run(*arguments, piped=b""):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(piped)))
        capsys.readouterr()
        try:
            code = main(arguments)
        except SystemExit as stop:
            code = stop.code
        return code, *capsys.readouterr()

    return run


@pytest.fixture
def run_at(tidegate):
    return lambda at, command, *rest, **options: tidegate("steer", command, *address_of(at), *rest, **options)


@pytest.fixture
def run(run_at, location, store):
    return lambda *arguments, **options: run_at(location, *arguments, **options)


@pytest.fixture
def every_scope(run):
    for kind, flags in SCOPES.items():
        assert run("put", "rule", f"Rule of the {kind} scope.", *flags)[0] == 0


@pytest.fixture
def clock(monkeypatch):
    """Sets the command's clock to `NOW`, which for the store lies in the future."""

    class Fixed(datetime):
        @classmethod
        def now(cls, tz):
            return NOW

    monkeypatch.setattr(_steer, "datetime", Fixed)
    monkeypatch.setattr(_overlays, "datetime", Fixed)


def stored(store):
    return [*store.global_writer().overlays(), *store.overlays(account_id="acme")]


def request(overlay_id="rule", text="Be brief.", **fields):
    return PutRequest(overlay_id=overlay_id, message=Message(text=text), reason="policy", **fields)


def last_error(result):
    code, output, errors = result
    assert (code, output) == (2, "")
    return errors.splitlines()[-1]


class TestAnAgent:
    def agent(self, store, script, tools=()):
        model = ScriptedChatModel(script=script)
        agent = create_agent(model, tools, middleware=[SteeringMiddleware(store)], context_schema=Principal)

        def ask(account_id="acme", user_id="u1", thread_id="t1"):
            caller = Principal(account_id=account_id, user_id=user_id)
            agent.invoke({"messages": ["Hi"]}, {"configurable": {"thread_id": thread_id}}, context=caller)
            return "\n".join(message.text for message in model.requests[-1])

        return model, ask

    def test_a_put_from_another_process_reaches_the_next_call_of_a_run(self, store, location):
        address, *schema = address_of(location)

        def operate(words: str) -> str:
            """Run the command."""
            command, *rest = shlex.split(words)
            line = [TIDEGATE, "steer", command, "env:STORE", *rest, *schema]
            subprocess.run(line, env=os.environ | {"STORE": address}, capture_output=True, check=True)
            return "Done."

        lines = ["put refunds 'Refunds are paused.' --account acme --for 1h", "deactivate refunds --account acme"]
        model, ask = self.agent(store, [*(call_tool("operate", words=line) for line in lines), "Bye."], [operate])
        ask()
        told = [any("Refunds are paused." in message.text for message in sent) for sent in model.requests]
        assert told == [False, True, False]

    def test_each_scope_reaches_its_own_conversations(self, store, every_scope):
        _, ask = self.agent(store, lambda _: "Bye.")
        for caller, kinds in [
            ({}, "global account user thread"),
            ({"thread_id": "t2"}, "global account user"),
            ({"user_id": "u2", "thread_id": "t2"}, "global account"),
            ({"account_id": "globex"}, "global"),
        ]:
            assert re.findall(r"Rule of the (\w+)", ask(**caller)) == kinds.split()

    def test_an_anchored_overlay_follows_the_last_turn(self, store, run):
        run("put", "fraud", "Promise nothing.", *SCOPES["thread"], "--placement=after_ingress_tail")
        _, ask = self.agent(store, lambda _: "Bye.")
        assert ask() == "Hi\n\n<operator_instruction>\nPromise nothing.\n</operator_instruction>"


class TestPut:
    def test_the_defaults(self, run, store, monkeypatch):
        monkeypatch.setenv("LOGNAME", "oncall")
        assert run("put", "refunds", "Refunds are paused.", ACME) == (
            0,
            "refunds: revision 1 is active for the account 'acme' until it is deactivated\n",
            "",
        )
        [overlay] = stored(store)
        assert (overlay.scope, overlay.text, overlay.expires_at) == ("account", "Refunds are paused.", None)
        assert (overlay.author, overlay.reason, overlay.role) == ("oncall", "operator", "system")
        assert (overlay.placement, overlay.anchor_missing_policy) == ("stable_prefix", "stable_prefix_fallback")

    def test_every_option_is_stored_and_listed(self, run, store, clock):
        flags = "--placement after_ingress_tail --anchor-missing-policy fail_closed --role developer --for 26h5m"
        change = ["--author=night shift", "--reason=risk", "--format=json"]
        assert data_of(run("put", "fraud", *SCOPES["thread"], *flags.split(), *change, "Promise nothing.")) == {
            "scope": "thread",
            "account_id": "acme",
            "user_id": None,
            "thread_id": "t1",
            "overlay_id": "fraud",
            "revision": 1,
            "slot_ordinal": 1,
            "active": True,
            "expires_at": "2999-02-02T00:35:00Z",
        }
        assert run("list", ACME)[1] == (
            "fraud: for the thread 't1' of the account 'acme' until 2999-02-02T00:35:00Z (in 1d 2h 5m)\n"
            f"   revision 1, put {stored(store)[0].put_at:%Y-%m-%dT%H:%M:%SZ}, by 'night shift', reason risk, "
            "after_ingress_tail with fail_closed, role developer\n"
            "   | Promise nothing.\n"
        )

    def test_a_user_with_no_name_can_put(self, run, store, monkeypatch):
        monkeypatch.setattr(getpass, "getuser", lambda: {}["uid"])
        assert run("put", "rule", "Be brief.", ACME)[0] == 0
        assert stored(store)[0].author is None

    def test_a_replacement_replaces_the_expiry_too(self, run, store):
        run("put", "rule", "Be brief.", ACME, "--for=1h")
        assert re.search("revision 2 .* until it is deactivated", run("put", "rule", "Be kind.", ACME)[1])
        assert [(each.text, each.expires_at) for each in stored(store)] == [("Be kind.", None)]

    def test_it_says_that_a_wider_overlay_is_not_replaced(self, run):
        run("put", "rule", "Be brief.", ACME)
        errors = run("put", "rule", "Be thorough.", *SCOPES["user"])[2]
        assert errors == "tidegate: another overlay named 'rule' stays active for the account 'acme'\n"

    def test_a_full_scope(self, run, store):
        for number in range(MAX_ACTIVE_OVERLAYS):
            store.writer(account_id="acme", thread_id="t1").put(request(f"rule-{number}"))
        assert str(MAX_ACTIVE_OVERLAYS) in refusal(run("put", "more", "Be brief.", *SCOPES["thread"]))

    def test_the_choices_are_the_contracts(self):
        assert (tuple(PlacementKind), tuple(AnchorMissingPolicy)) == (_steer.PLACEMENTS, _steer.POLICIES)
        assert get_args(Message.model_fields["role"].annotation) == _steer.ROLES


@on_sqlite
class TestExpiry:
    @pytest.mark.parametrize(
        ("flag", "expected"),
        [
            ("--for=45s", "2999-01-31T22:30:45Z (in 45s)"),
            ("--for=90m", "2999-02-01T00:00:00Z (in 1h 30m)"),
            ("--for=1h 30m", "2999-02-01T00:00:00Z (in 1h 30m)"),
            ("--for=1.5h", "2999-02-01T00:00:00Z (in 1h 30m)"),
            ("--for=1w1d", "2999-02-08T22:30:00Z (in 8d)"),
            ("--until=23:00Z", "2999-01-31T23:00:00Z (in 30m)"),
            ("--until=23:00 utc", "2999-01-31T23:00:00Z (in 30m)"),
            ("--until=18:00-05:00", "2999-01-31T23:00:00Z (in 30m)"),
            ("--until=6:00+05:30", "2999-02-01T00:30:00Z (in 2h)"),  # It is already February there.
            ("--until=2999-02-01T18:00+01", "2999-02-01T17:00:00Z (in 18h 30m)"),
            ("--until=2999-02-01 18:00:00 +0100", "2999-02-01T17:00:00Z (in 18h 30m)"),
            ("--until=2999-02-01T17:00:00.000Z", "2999-02-01T17:00:00Z (in 18h 30m)"),
        ],
    )
    def test_as_people_type_it(self, run, store, clock, flag, expected):
        assert run("put", "rule", "Be brief.", ACME, flag)[1].endswith(f" until {expected}\n")
        assert stored(store)[0].expires_at == datetime.fromisoformat(expected.split()[0])

    @pytest.mark.parametrize(
        ("flag", "advice"),
        [
            *((f"--for={value}", "such as 30m") for value in ["", " ", "6", "0s", "-1h", "1M", "1y", "1,5h", "1m1h"]),
            ("--for=9999999d", "too long"),
            ("--for=99999999999999w", "too long"),
            ("--until=23:00", "no offset"),
            ("--until=2999-02-01T18:00", "no offset"),
            ("--until=22:30Z", "in the past"),
            ("--until=18:00+00:00", "2999-01-31T18:00:00+00:00 is in the past, as it is now 2999-01-31T22:30:00+00:00"),
            ("--until=2020-01-01T00:00Z", "in the past"),
            *(
                (f"--until={value}", "24-hour time with an offset")
                for value in [
                    *["", "six", "6pm", "2h", "2359-01", "2999-02-01", "2999-02-30T18:00Z", "25:00Z", "23:00 CET"],
                    *["23:00 UTC+1", "23:00+25:00", "23:00-01:99", "01/02/2999 18:00Z", "9999-12-31T23:00-05:00"],
                ]
            ),
        ],
    )
    def test_what_is_unclear_or_past_is_refused(self, run, store, clock, flag, advice):
        assert advice in last_error(run("put", "rule", "Be brief.", ACME, flag))
        assert stored(store) == []

    def test_an_expiry_that_passes_on_the_way_is_no_success(self, run):
        assert "expiry passed" in refusal(run("put", "rule", "Be brief.", ACME, "--for=0.000001s"))

    def test_times_are_shown_in_utc(self, run, store):
        later = datetime(2999, 1, 1, 18, tzinfo=timezone(timedelta(hours=2)))
        store.global_writer().put(request(expires_at=later))
        assert all("2999-01-01T16:00:00Z" in run(command, "--global")[1] for command in ["list", "history"])


@on_sqlite
class TestText:
    @pytest.mark.parametrize("ending", ["\n", "\r\n", "\r", "\r\r\n", " \t\n"], ids=ascii)
    @pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32", "cp1252"])
    def test_a_file_or_a_pipe_as_people_save_it(self, run, store, tmp_path, encoding, ending):
        data = f"{NOTICE}\n\n".replace("\n", ending).encode(encoding)
        (file := tmp_path / "notice.txt").write_bytes(data)
        results = [
            run("put", "a", f"--file={file}", ACME),
            run("put", "b", "-", ACME, piped=data),
            run("put", "c", "--file=-", ACME, piped=data),
        ]
        assert [overlay.text for overlay in stored(store)] == [NOTICE] * 3
        assert {"Windows-1252" in errors for _, _, errors in results} == {encoding == "cp1252"}

    def test_a_file_that_the_shell_pasted_in(self, run, store):
        run("put", "rule", "\ufeff" + NOTICE.replace("\n", "\r\n") + "\r", ACME)
        assert stored(store)[0].text == NOTICE

    def test_another_encoding_must_be_named(self, run, store):
        data = "Возвраты приостановлены.".encode("cp1251")
        assert "--encoding" in refusal(run("put", "rule", "-", ACME, piped=data))
        run("put", "rule", "-", ACME, "--encoding=cp1251", piped=data)
        assert [overlay.text for overlay in stored(store)] == ["Возвраты приостановлены."]

    def test_the_longest_text_fits_in_the_widest_encoding(self, run, store):
        run("put", "rule", "-", ACME, piped=("a\r\n" * 32_767 + "aa\r\n").encode("utf-32"))
        assert len(stored(store)[0].text) == 65_536

    def test_bad_input_is_refused_with_the_fix_and_without_the_text(self, run, store, tmp_path):
        (file := tmp_path / "notice.txt").write_text("Secret.")
        for arguments, piped, advice in [
            (["rule"], b"Secret.", "in one way"),
            (["rule", "Secret.", f"--file={file}"], b"", "in one way"),
            (["rule", str(file)], b"", "put --file before it"),
            (["rule", ""], b"Secret.", "blank"),
            (["rule", "-"], b"\xef\xbb\xbf\r\n", "blank"),
            (["rule", "-"], b"Secret." * 10_000, "65,536 bytes"),
            (["rule", "-"], b"Secret." * 200_000, "65,536 bytes"),
            (["rule", "-"], b"Secret. One \0 in a long line of text.", "NUL"),
            (["rule", "-"], b"PK\x03\x04Secret.", "zip archive"),
            (["rule", "Secret\udcff"], b"", "Unicode"),
            (["rule", "-", "--encoding=hex"], b"Secret.", "not a text encoding"),
            (["rule", "Secret.", "--encoding=utf-8"], b"", "remove it"),
            (["rule", f"--file={tmp_path}"], b"", "cannot read"),
            (["rule", "--file="], b"Secret.", "cannot read"),
            (["rule", "Keep", "this", "Secret."], b"", "Put quotes"),
            (["Secret words."], b"", "after STORE comes the overlay's id"),
            (["rule", "Secret.", "--reason=two words"], b"", "reason must be"),
            (["rule", "Secret.", "--author="], b"", "not blank"),
            (["rule", "Secret.", "--for=1h", "--until=2999-01-01T00:00Z"], b"", "not allowed with"),
            (["rule", "Secret.", "--placement=after_ingress_tail"], b"", "add --thread"),
            (["rule", "Secret.", "--thread=t1", "--anchor-missing-policy=fail_closed"], b"", "add --placement"),
        ]:
            result = run("put", *arguments, ACME, piped=piped)
            assert advice in last_error(result)
            assert "Secret" not in result[2]
        assert stored(store) == []


@on_sqlite
@each_command
@pytest.mark.parametrize(
    "flags",
    [
        *["", "--g", "--glob", "--globa", "-g", "--global=", "--global=false", "--user u1", "--thread t1"],
        *["--account", "--account ''", "--account ' '", "--account --global", "--account '' --global"],
        *["--account acme --user", "--account acme --user ''", "--account acme --thread=", "--account acme --use u1"],
        *["--account acme --global", "--global --user u1", "--global --thread t1", "--global --account-only"],
        *["--account acme --user u1 --thread t1", "--account oak --account acme", "--account acme --user a --user b"],
    ],
)
def test_a_scope_is_never_guessed(run, store, command, flags):
    for writer in (store.global_writer(), store.account_writer(account_id="acme")):
        writer.put(request(text="As it was."))
    before = stored(store)
    assert run(*command, *shlex.split(flags))[:2] == (2, "")
    assert stored(store) == before


class TestList:
    @pytest.mark.parametrize(
        ("flags", "listed", "wider"),
        [
            (["--global"], "global", ""),
            ([ACME], "account user thread", "global"),
            ([ACME, "--account-only"], "account", "global"),
            (SCOPES["user"], "user", "global account"),
            (SCOPES["thread"], "thread", "global account"),
            (["--account=globex"], "", "global"),
        ],
        ids=str,
    )
    def test_what_is_listed_and_what_also_applies(self, run, every_scope, flags, listed, wider):
        data = data_of(run("list", *flags, "--format=json"))
        assert sorted(each["scope"] for each in data["overlays"]) == sorted(listed.split())
        assert [each["scope"] for each in data["wider"]] == wider.split()
        code, output, errors = run("list", *flags)
        assert code == (0 if listed else 1)
        assert sorted(re.findall(r"\| Rule of the (\w+)", output)) == sorted(listed.split())
        assert re.findall(r"1 (global|account)(?:-wide)? overlay also applies", errors) == wider.split()

    def test_json_has_every_field(self, run, store):
        store.account_writer(account_id="acme").put(request(text=NOTICE))
        [listed], [overlay] = data_of(run("list", ACME, "--format=json"))["overlays"], stored(store)
        assert type(overlay).model_validate(listed) == overlay
        assert listed.keys() == type(overlay).model_fields.keys()

    def test_it_goes_through_every_page(self, run, store, monkeypatch):
        monkeypatch.setattr(_overlays, "_PAGE_SIZE", 2)
        for thread_id in "abcdefg":
            store.writer(account_id="acme", thread_id=thread_id).put(request())
        assert re.findall(r"the thread '(\w)'", run("list", ACME)[1]) == list("abcdefg")

    def test_what_expired_or_was_withdrawn_is_not_listed(self, run, store):
        writer = store.account_writer(account_id="acme")
        writer.put(request("old", expires_at=datetime(2020, 1, 1, tzinfo=UTC)))
        writer.put(request())
        writer.deactivate("rule")
        assert run("list", ACME) == (1, "", "tidegate: there is no active overlay for the account 'acme'\n")

    def test_long_text_is_cut_unless_all_is_asked_for(self, run):
        run("put", "rule", "Be brief. " * 100 + "\nThe end.", "--global")
        assert run("list", "--global")[1].endswith("...\n")
        assert run("list", "--global", "--full")[1].endswith("brief.\n   | The end.\n")


class TestDeactivate:
    @pytest.mark.parametrize("kind", SCOPES)
    def test_it_touches_one_scope_and_can_be_repeated(self, run, store, every_scope, kind):
        code, output, _ = run("deactivate", "rule", *SCOPES[kind])
        assert (code, output.startswith("rule: deactivated for ")) == (0, True)
        assert {overlay.scope for overlay in stored(store)} == SCOPES.keys() - {kind}
        code, output, _ = run("deactivate", "rule", *SCOPES[kind])
        assert (code, output.startswith("rule: was already inactive for ")) == (0, True)
        data = data_of(run("deactivate", "rule", *SCOPES[kind], "--format=json"))
        assert (data["scope"], data["revision"], data["active"]) == (kind, 2, False)

    def test_a_mistaken_id_or_scope_is_pointed_out(self, run):
        run("put", "refunds", "No refunds.", ACME)
        run("put", "refund", "One refund.", *SCOPES["user"])
        assert run("deactivate", "refund", ACME) == (
            1,
            "",
            "tidegate: there is no overlay 'refund' for the account 'acme'; active in that scope: refunds\n"
            "tidegate: another overlay named 'refund' stays active for the user 'u1' of the account 'acme'\n",
        )
        assert data_of(run("deactivate", "refund", ACME, "--format=json"))["revision"] is None

    def test_a_bad_reason_changes_nothing(self, run, store):
        run("put", "rule", "Be brief.", ACME)
        assert "reason must be" in refusal(run("deactivate", "rule", ACME, "--reason=two words"))
        assert len(stored(store)) == 1


class TestHistory:
    @pytest.mark.parametrize("kind", SCOPES)
    def test_who_changed_what_and_why(self, run, kind):
        flags = SCOPES[kind]
        run("put", "rule", "Secret.", *flags, "--author=day", "--reason=incident-7", "--until=2999-01-01T00:00Z")
        run("deactivate", "rule", *flags, "--author=night", "--reason=resolved")
        code, output, errors = run("history", *flags)
        heading, _, *rows = (line.split() for line in output.splitlines())
        assert (code, errors) == (0, "")
        assert heading == ["Time", "Change", "Overlay", "Author", "Reason", "Expires", "Revision"]
        assert [row[1:] for row in rows] == [
            ["put", "rule", "day", "incident-7", "2999-01-01T00:00:00Z", "1"],
            ["deactivate", "rule", "night", "resolved", "-", "2"],
        ]
        result = run("history", *flags, "--format=json")
        changes = data_of(result)["changes"]
        assert [(each["at"][:19], each["author"]) for each in changes] == [(row[0][:19], row[3]) for row in rows]
        assert "Secret" not in result[1]

    def test_an_account_does_not_show_its_threads_and_says_so(self, run):
        run("put", "rule", "Be brief.", *SCOPES["thread"])
        code, output, errors = run("history", ACME)
        assert (code, output, "add --user or --thread" in errors) == (1, "", True)

    @on_sqlite
    def test_it_says_when_older_changes_may_be_gone(self, run, store):
        for number in range(201):
            store.global_writer().put(request(text=f"Rule {number}."))
        assert "only its last 200" in run("history", "--global")[2]


class TestStoredTextStaysText:
    @pytest.mark.parametrize("terminal", [False, True])
    def test_no_output_holds_a_control_a_forged_line_or_a_ci_command(self, run, monkeypatch, terminal):
        if terminal:  # As in a CI job that asks for colour, where long lines are folded.
            monkeypatch.setenv("FORCE_COLOR", "1")
            monkeypatch.setenv("COLUMNS", "20")
        name = f"{HOSTILE}\n::error::forged ##[error] ###vso[task.complete]"
        scope = [f"--account={name}", f"--user={name}"]
        commands = [["put", "rule", name, f"--author={name}"], ["list"], ["list", "--full"], ["history"]]
        commands += [["deactivate", "other"], ["deactivate", "rule"]]
        for style in ("terminal", "json"):
            for command in commands:
                _, output, errors = run(*command, *scope, f"--format={style}")
                shown = re.sub(r"\x1b\[[012]m", "", output) if terminal else output
                assert "[bold]x[/bold]:smile:" in "".join((shown + errors).split())
                for line in (shown + errors).split("\n"):
                    assert line.isprintable()
                    assert not re.search(r"^\s*::|##\w*\[", line)
                    assert terminal or not line.startswith("forged")
                if style == "json" and command[0] == "list":
                    [overlay] = json.loads(output)["overlays"]
                    assert (overlay["author"], overlay["text"]) == (name, name.replace("\r\n", "\n"))

    def test_a_terminal_that_lacks_the_letters(self, store, location):
        for command in [["put", "rule", "数据", "--author=数据"], *COMMANDS[1:]]:
            line = [TIDEGATE, "steer", command[0], *address_of(location), *command[1:], "--account=数据"]
            done = subprocess.run(line, capture_output=True, env=os.environ | {"PYTHONIOENCODING": "ascii"}, check=True)
            assert (rb"\u6570\u636e" in done.stdout, done.stderr) == (True, b"")


class TestOpening:
    @each_command
    @pytest.mark.parametrize(
        ("make", "cause"),
        [
            pytest.param(lambda _: None, "No such file", id="missing"),
            pytest.param(Path.touch, "no steering store", id="empty"),
            pytest.param(lambda path: path.symlink_to("gone.db"), "No such file", id="dangling link"),
            pytest.param(lambda path: SqliteKnowledgeStore(path).close(), "no steering store", id="knowledge"),
        ],
    )
    def test_a_path_with_no_store_is_left_as_it_was(self, run_at, tmp_path, command, make, cause):
        def contents():
            return {file: file.is_file() and file.read_bytes() for file in tmp_path.rglob("*")}

        make(path := tmp_path / "steering.db")
        before = contents()
        assert cause in refusal(run_at(path, *command, ACME))
        assert contents() == before

    @each_command
    def test_a_mistyped_schema_is_not_created(self, run_at, postgres_url, postgres_schema, command):
        assert "no steering store in the schema" in refusal(run_at((postgres_url, postgres_schema), *command, ACME))
        with psycopg.connect(postgres_url) as admin:
            assert not admin.execute("SELECT 1 FROM pg_namespace WHERE nspname = %s", [postgres_schema]).fetchall()

    def test_an_older_format_is_left_to_its_workers_and_read_once_they_migrate_it(self, run_at, restore):
        old = restore("steering")
        for command in COMMANDS:
            assert re.search("format version 1.*Upgrade those workers", refusal(run_at(old, *command, ACME)))
        on_server = isinstance(old, tuple)
        with closing(psycopg.connect(old[0]) if on_server else sqlite3.connect(old)) as connection:
            table = f"{old[1]}.tidegate_formats" if on_server else "tidegate_formats"
            assert connection.execute(f"SELECT version FROM {table}").fetchall() == [(1,)]
        (PostgresSteeringStore(old[0], schema=old[1]) if on_server else SqliteSteeringStore(old)).close()
        code, output, _ = run_at(old, "list", "--account=globex")
        assert (code, "| Be formal." in output, "None" in output) == (0, True, False)

    @pytest.mark.parametrize(
        "line",
        [
            "steer URL list --global",
            "URL steer list --global",
            "steer list steering.db URL --global",
            "steer list steering.db --global --url URL",
            "steer list steering.db --global --url=URL",
            "steer list --timeout URL --global",
            "steer list --format=URL --global",
            "steer list steering.db --global=URL",
            "steer list env:URL --global",
            "steer list mysql+URL --global",
            "steer put rule URL text --global",
            "steer put steering.db rule --file URL --global",
            "steer list host=127.0.0.1 password=my hunter2 --global",
            "knowledge URL sources --account acme",
            "knowledge sources --account acme --timeout URL",
        ],
    )
    def test_no_error_shows_a_password(self, tidegate, tmp_path, monkeypatch, line):
        monkeypatch.chdir(tmp_path)
        result = tidegate(*line.replace("URL", "postgresql://ops:hunter2\\@127.0.0.1/db").split())
        assert last_error(result)
        assert "hunter" not in result[2]

    def test_a_login_that_the_server_refuses_does_not_show_the_password(self, run_at, postgres_url):
        url = psycopg.conninfo.make_conninfo(postgres_url, user="nobody", password="hunter2")
        assert "hunter" not in refusal(run_at(url, "list", "--global", "--timeout=1"))


def test_help_imports_no_store():
    script = """
import sys
from contextlib import suppress
from tidegate.cli import main
for line in (["--help"], ["steer", "put", "--help"]):
    with suppress(SystemExit):
        main(line)
print({"tidegate.steering", "tidegate._sql", "psycopg", "rich", "jinja2"} & sys.modules.keys())
"""
    output = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert ("--until" in output, output.splitlines()[-1]) == (True, "set()")


LONGER_SESSION = """
$ tidegate steer put steering.db refunds "Refunds are paused." --account acme --for 2h --reason incident-4711
refunds: revision 1 is active for the account 'acme' until 2031-01-31T17:00:00Z (in 2h)

$ tidegate steer put steering.db tone "Be brief." --global
tone: revision 1 is active for every account until it is deactivated

$ tidegate steer list steering.db --account acme
refunds: for the account 'acme' until 2031-01-31T17:00:00Z (in 2h)
   revision 1, put 2031-01-31T15:00:00Z, by 'oncall', reason incident-4711
   | Refunds are paused.
tidegate: 1 global overlay also applies: see tidegate steer list with --global

$ tidegate steer deactivate steering.db refunds --account acme --reason resolved
refunds: deactivated for the account 'acme'

$ tidegate steer history steering.db --account acme
Time                   Change       Overlay   Author   Reason          Expires                Revision
──────────────────────────────────────────────────────────────────────────────────────────────────────
2031-01-31T15:00:00Z   put          refunds   oncall   incident-4711   2031-01-31T17:00:00Z          1
2031-01-31T15:00:20Z   deactivate   refunds   oncall   resolved        -                             2
"""


def the_manuals_session():
    page = (Path(__file__).parents[2] / "docs/steering.md").read_text("utf-8")
    [session] = re.findall(r"```console\n(\$ tidegate steer .*?)```", page, re.DOTALL)
    return session


@pytest.mark.parametrize("session", [the_manuals_session(), LONGER_SESSION], ids=["the manual's", "with history"])
def test_a_session_prints_what_is_shown(tidegate, tmp_path, monkeypatch, session):
    def without_times(text):
        return re.sub(r"\d{4}-\d\d-\d\dT[\d:]{8}Z", "TIME", text).strip()

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LOGNAME", "oncall")
    SqliteSteeringStore("steering.db").close()
    for step in session.split("$ tidegate ")[1:]:
        line, _, expected = step.partition("\n")
        code, output, errors = tidegate(*shlex.split(line))
        assert (code, without_times(output + errors)) == (0, without_times(expected))
