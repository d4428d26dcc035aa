"""What a paused graph is asking, and which of a scenario's answers it gets.

Each answer is used once, on one `interrupt()` or one tool call that awaits approval. So a scenario does not depend on
whether the model makes its calls together or one by one, and it never approves more than it says.
"""

from dataclasses import dataclass, replace
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langgraph.errors import GraphInterrupt
from langgraph.types import Command

from langchain_tidegate._compat import AGENT_NAME_KEY, nodes_of

_DECISIONS = ("approve", "edit", "reject", "respond")


@dataclass(repr=False)
class Question:
    """An interrupt that waits for its answer."""

    id: str
    value: Any
    names: set[str]
    """The tools, nodes and agents that it was raised in."""
    position: list[list[str]]
    """The place in its step of each node around it, outermost first. Threads finish in any order, and this does not."""


class QuestionListener(BaseCallbackHandler):
    """Notes each interrupt of one run, with the tools and nodes around it."""

    run_inline = True

    def __init__(self) -> None:
        self._runs: dict[UUID | None, tuple[UUID | None, str | None, dict[str, Any]]] = {}
        self._questions: dict[str, Question] = {}

    def questions(self, waiting: set[object]) -> list[Question]:
        """Those whose ids are `waiting`, in the order of the model's tool calls, or else of the nodes' names."""
        return sorted((each for each in self._questions.values() if each.id in waiting), key=lambda each: each.position)

    def on_chain_start(self, serialized: Any, inputs: Any, *, run_id: UUID, **kwargs: Any) -> None:
        self._runs[run_id] = kwargs.get("parent_run_id"), None, kwargs.get("metadata") or {}

    def on_tool_start(self, serialized: Any, input_str: str, *, run_id: UUID, **kwargs: Any) -> None:
        self._runs[run_id] = kwargs.get("parent_run_id"), serialized["name"], kwargs.get("metadata") or {}

    def on_chain_error(self, error: BaseException, *, run_id: UUID, **kwargs: Any) -> None:
        for interrupt in error.args[0] if isinstance(error, GraphInterrupt) else ():
            if interrupt.id not in self._questions:  # The innermost run fails first.
                self._questions[interrupt.id] = Question(interrupt.id, interrupt.value, *self._place(run_id))

    def _place(self, run_id: UUID | None) -> tuple[set[str], list[list[str]]]:
        names: set[str] = set()
        paths: dict[int, list[str]] = {}
        while run_id in self._runs:
            run_id, tool, metadata = self._runs[run_id]
            nodes, path = nodes_of(metadata), metadata.get("langgraph_path", ())
            names.update(nodes, filter(None, [tool, metadata.get(AGENT_NAME_KEY)]))
            paths[len(nodes)] = [f"{part:09}" if isinstance(part, int) else str(part) for part in path]
        return names, [paths[depth] for depth in sorted(paths)]

    on_tool_error = on_chain_error


@dataclass(repr=False, eq=False)
class _Answer:
    value: Any
    name: str | None = None
    command: Command[Any] | None = None
    """The command that it came in, if that also changes the state or the route."""
    optional: bool = False

    def is_for(self, names: set[str]) -> bool:
        return self.name is None or self.name in names


class Answers:
    """The answers that follow one turn of a scenario and have not been used."""

    def __init__(self) -> None:
        self._left: list[_Answer] = []
        self.used = 0

    def __len__(self) -> int:
        return len(self._left)

    @property
    def unused(self) -> int:
        """How many are left that are not optional."""
        return sum(not each.optional for each in self._left)

    def add(self, turn: Any) -> None:
        if isinstance(turn, Command):
            self._left.append(_Answer(turn.resume, command=turn))
        else:
            self._left.append(_Answer(turn["resume"], turn.get("for"), optional=turn.get("optional", False)))

    def resume(self, questions: list[Question]) -> Command[Any] | None:
        """The command that answers as many of `questions` as there are answers for, or None if that is none."""
        values = {}
        command: Command[Any] = Command()
        for question in questions:
            if reply := self._reply(question):
                values[question.id], command = reply.value, reply.command or command
        # Only by its id can one of several interrupts be answered, or any with None or {}.
        return replace(command, resume=values) if values else None

    def pass_breakpoint(self) -> bool:
        """Whether to go on from `interrupt_before` or `interrupt_after`. Nothing reads the answer, so a no stops."""
        first = self._left[0] if self._left else None
        if first is None or first.command or first.name or first.value not in (None, True, "approve"):
            return False
        self._use([first], self._left)
        return True

    def _reply(self, question: Question) -> _Answer | None:
        request = question.value if isinstance(question.value, dict) else {}
        if "action_requests" in request and "review_configs" in request:
            taken = self._decisions([action["name"] for action in request["action_requests"]], question)
            command = next((each.command for each in taken if each.command), None)
            return _Answer({"decisions": [_decision(each.value) for each in taken]}, None, command) if taken else None
        if request.get("type") == "tool_approval" and "tool_call_id" in request:
            taken = self._decisions([request["name"]], question)
            return replace(taken[0], value=_decision(taken[0].value)) if taken else None
        if answer := _choose(self._left, question.names):
            self._use([answer], self._left)
        return answer

    def _decisions(self, tools: list[str], question: Question) -> list[_Answer]:
        """A decision for each of the calls that `HumanInTheLoopMiddleware` asks about, or none at all."""
        pool = [single for answer in self._left for single in _one_by_one(answer)]
        taken: list[_Answer] = []
        for tool in tools:
            free = [each for each in pool if each not in taken and _decision(each.value)]
            if (answer := _choose(free, {tool, *question.names})) is None:
                return []
            taken.append(answer)
        self._use(taken, pool)
        return taken

    def _use(self, taken: list[_Answer], pool: list[_Answer]) -> None:
        self._left = [each for each in pool if each not in taken]
        self.used += len(taken)


def _choose(answers: list[_Answer], names: set[str]) -> _Answer | None:
    """The first answer that is for one of `names`, or else the first that is for anything."""
    return min((each for each in answers if each.is_for(names)), key=lambda each: each.name is None, default=None)


def _one_by_one(answer: _Answer) -> list[_Answer]:
    """The decisions in LangChain's own reply to a batch of calls. Its command is sent once."""
    decisions = answer.value.get("decisions") if isinstance(answer.value, dict) else None
    if not isinstance(decisions, list | tuple):
        return [answer]
    return [replace(answer, value=each, command=None if at else answer.command) for at, each in enumerate(decisions)]


def _decision(value: Any) -> dict[str, Any] | None:
    if isinstance(value, str):
        return {"type": value} if value in ("approve", "reject") else None
    return value if isinstance(value, dict) and value.get("type") in _DECISIONS else None
