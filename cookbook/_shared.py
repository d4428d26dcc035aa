"""What the recipes have in common: the `--model` flag, a stand-in's usual steps, and printing."""

import argparse
import json
import re
import sys
import textwrap
from collections.abc import Sequence
from pathlib import Path

from langchain.chat_models import init_chat_model
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage, ToolMessage

from langchain_tidegate.testing import call_tool
from tidegate.reports import Report

SAMPLES = Path(__file__).parent / "samples"


def recipe_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", metavar="PROVIDER:NAME", help="a live model, in place of the scripted stand-in")
    return parser


def choose_model(name: str | None, stand_in: BaseChatModel) -> BaseChatModel:
    """The live model that `--model` names, or else the recipe's stand-in. Says which it is."""
    print(f"Model: {name or 'a scripted stand-in that builds its replies from what it is sent (see --model)'}")
    if name is None:
        return stand_in
    try:
        return init_chat_model(name)
    except Exception as error:  # Each provider has its own error for a missing package or key.
        sys.exit(f"Cannot use --model {name}: {error}")


def result_of(name: str, messages: Sequence[BaseMessage]) -> str:
    """The latest result of a tool, or "" if the model never called it."""
    return next((message.text for message in reversed(messages) if message.name == name), "")


def handle_in(cut: str) -> str:
    """The handle that a cut result names, with which a model reads the original."""
    return re.findall(r"\b[0-9a-f]{24}\b", cut)[-1]


def search_and_cite(request: list[BaseMessage]) -> AIMessage | str:
    """A stand-in's script: search for the user's words, then answer with the best passage and its id."""
    last = request[-1]
    if not isinstance(last, ToolMessage):
        return call_tool("search_knowledge", query=last.text)
    records = json.loads(last.text)["records"] if last.status == "success" else []
    return f"{records[0]['content']} [{records[0]['id']}]" if records else "I found nothing on that."


def numbers_in(report: Report) -> str:
    """What a report measured of its first run."""
    measurements = report.samples[0].assessments[0].measurements
    return ", ".join(f"{each.name}={round(each.value, 2):.15g}" for each in measurements)


def quote(text: str, *, most_lines: int = 30) -> None:
    """Print a tool's or a model's text, wrapped, and without the control characters that a terminal would obey."""
    encoding = sys.stdout.encoding or "utf-8"  # A pipe on Windows, for one, cannot take every character.
    text = text.encode(encoding, "backslashreplace").decode(encoding)
    lines = ["".join(char if char.isprintable() else " " for char in line) for line in text.splitlines()]
    wrapped = [part for line in lines for part in textwrap.wrap(line, 110, break_on_hyphens=False)]
    for line in wrapped[:most_lines]:
        print(f"   | {line}")
    if len(wrapped) > most_lines:
        print(f"   ({len(wrapped) - most_lines:,} more lines)")
