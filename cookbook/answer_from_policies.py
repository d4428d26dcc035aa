"""A support agent for many tenants, with cited answers from a folder of Markdown policies.

The folder has one subfolder for each account. A file's front matter gives its `permissions` ([] for none) and
`sensitivity`, and may give `title`, `effective_from` and `effective_to`. One agent serves every caller, and each sees
only what they may read today. Needs langchain-text-splitters.
"""

import re
import sys
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

import yaml
from _shared import SAMPLES, choose_model, quote, recipe_parser, search_and_cite
from langchain.agents import create_agent
from langchain_core.documents import Document
from langchain_core.messages import BaseMessage, HumanMessage
from langchain_text_splitters import RecursiveCharacterTextSplitter
from markdown_it import MarkdownIt

from langchain_tidegate import Principal, knowledge_tool
from langchain_tidegate.knowledge import number_citations, sync_documents
from langchain_tidegate.testing import ScriptedChatModel
from tidegate import TidegateError
from tidegate.knowledge import SqliteKnowledgeStore
from tidegate.tool_output import decode_output

INSTRUCTIONS = "Answer from the policies that you find, and cite them. If they do not say, say so."
FRONT_MATTER = re.compile(r"\s*---+[^\S\n]*\n(.*?)^(?:---+|\.\.\.)[^\S\n]*$", re.DOTALL | re.MULTILINE)
QUESTIONS = [
    (Principal(account_id="acme"), "When can I ask for a refund?"),
    (Principal(account_id="globex"), "When can I ask for a refund?"),
    (Principal(account_id="acme"), "Who may grant an exception?"),
    (Principal(account_id="acme", permissions={"manager"}), "Who may grant an exception?"),
]


def main() -> None:
    parser = recipe_parser(__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=SAMPLES / "policies", help="holds ACCOUNT/*.md")
    parser.add_argument("--ask", nargs=2, metavar=("ACCOUNT", "QUESTION"), help="in place of the sample questions")
    parser.add_argument("--permissions", nargs="*", default=[], metavar="TAG", help="what the caller of --ask holds")
    options = parser.parse_args()
    model = choose_model(options.model, ScriptedChatModel(script=search_and_cite))

    # With a path in place of ":memory:", each start writes only what changed, and removes deleted files.
    with SqliteKnowledgeStore(":memory:") as store:
        try:
            accounts = index_folder(options.folder, store)
        except (OSError, ValueError, TidegateError) as error:
            sys.exit(f"Cannot index {options.folder}: {error}")
        questions = QUESTIONS
        if options.ask:
            account_id, question = options.ask
            if account_id not in accounts:
                sys.exit(f"There is no account {account_id!r}. The folder has: {', '.join(accounts)}.")
            questions = [(Principal(account_id=account_id, permissions=options.permissions), question)]

        search = knowledge_tool(store, description="Search the company's policies.")
        agent = create_agent(model, [search], system_prompt=INSTRUCTIONS, context_schema=Principal)
        for caller, question in questions:
            print(f"\n{' '.join([caller.account_id, *sorted(caller.permissions)])}: {question}")
            quote(with_sources(agent.invoke({"messages": [HumanMessage(question)]}, context=caller)["messages"]))


def with_sources(messages: list[BaseMessage]) -> str:
    """The answer with numbered sources, or a refusal if it cites something that was never retrieved."""
    answer = number_citations(messages)
    if answer.removed:
        return "I could not back that answer with a policy. Please ask a member of staff."
    lines = [answer.text]
    for source in answer.sources:
        place = ", ".join(filter(None, [source.label, source.locator]))
        lines.append(f"[{source.number}] {place} ({source.source_id})")
    return "\n".join(lines)


def index_folder(folder: Path, store: SqliteKnowledgeStore) -> list[str]:
    """Index every account's files, and give the accounts."""
    files: dict[str, dict[str, Path]] = {}
    for path in sorted(folder.rglob("*")):
        parts = path.relative_to(folder).parts
        if len(parts) > 1 and path.suffix.lower() in (".md", ".markdown") and not any(p[0] == "." for p in parts):
            files.setdefault(parts[0], {})["/".join(parts)] = path
    if not files:
        raise ValueError("it has no policies. Put each account's in a subfolder, as in acme/refunds.md.")
    failures = []
    for account_id, paths in files.items():
        try:
            sync_documents(read_policies(paths), store, account_id=account_id, defaults={"trust": "authoritative"})
        except (ValueError, TidegateError) as error:  # one account's fault must not hold up another's restrictions
            failures.append(str(error))
    if failures:
        raise ValueError("\n".join(failures))
    return list(files)


def read_policies(paths: dict[str, Path]) -> Iterator[Document]:
    """It fails only after the last file, so that the sync still applies the others' restrictions."""
    failures = []
    for source, path in paths.items():
        try:
            yield from read_policy(path, source)
        except (OSError, ValueError) as error:
            failures.append(str(error))
    if failures:
        raise ValueError("\n".join(failures))


def read_policy(path: Path, source: str) -> list[Document]:
    text = decode_output(path.read_bytes())
    if not text.strip():
        return []
    header = FRONT_MATTER.match(text)
    if header is None:
        raise ValueError(f"{source} must start with its permissions and sensitivity, between two lines of ---.")
    metadata = {**read_front_matter(header[1], source), "source": source}
    sections = [Document(body, metadata={**metadata, "locator": name}) for name, body in split(text[header.end() :])]
    return RecursiveCharacterTextSplitter(chunk_size=2_000, chunk_overlap=200).split_documents(sections)


def read_front_matter(text: str, source: str) -> dict[str, Any]:
    text = text.expandtabs().replace("\N{NO-BREAK SPACE}", " ")
    try:
        # BaseLoader leaves values as text, so that version 1.10 is not 1.1 and the tag "no" is not False.
        fields, written = yaml.load(text, yaml.BaseLoader), yaml.compose(text, yaml.BaseLoader)
    except yaml.YAMLError as error:
        where = f" at its line {mark.line + 1}" if (mark := getattr(error, "problem_mark", None)) else ""
        raise ValueError(f"{source}: the front matter is not YAML{where}. Quote any value that has a colon.") from None
    if not isinstance(fields, dict):
        raise ValueError(f"{source}: write the front matter as lines of `key: value`.")
    if written and len(fields) < len(written.value):
        raise ValueError(f"{source}: the front matter repeats a key. Keep one, since YAML would drop the other.")
    return fields


def split(markdown: str) -> Iterator[tuple[str, str]]:
    """Each heading and the text under it."""
    lines = markdown.replace("\r", "\n").split("\n")
    heading, start = "", 0
    for token, following in pairwise(MarkdownIt().parse("\n".join(lines))):
        if token.type == "heading_open" and token.map:
            yield heading, "\n".join(lines[start : token.map[0]])
            heading, start = following.content, token.map[1]
    yield heading, "\n".join(lines[start:])


if __name__ == "__main__":
    main()
