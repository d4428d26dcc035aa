"""A case to run: its input or its turns, and what is expected."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from tidegate import ConfigurationError
from tidegate._model import Model, is_unset
from tidegate.evals._errors import checked_name

_ANSWER_KEYS: dict[str, type] = {"resume": object, "for": str, "optional": bool}


def _scenario_id(value: object) -> str:
    return checked_name(str(value) if type(value) is int else value, "A scenario's id")


class Scenario(Model):
    """A case to run: one `input`, or several `turns` on one thread. Only its id reaches a report.

    After the first, a turn `{"resume": value}` answers one interrupt of the turn before it. LangGraph's
    `Command(resume=value)` is stored in that form. With `"for": name`, the answer is kept for the tool, node or
    subagent of that name. `ObservedAgent` says how answers are matched to interrupts.

    A trial must play every turn and use every answer, except those with `"optional": True`. If the agent does not
    interrupt, the trial goes on and `tidegate.run` fails with `interrupt_missing`. If no answer fits an interrupt, the
    trial ends there as a pause, and fails with `interrupt_unanswered` if that leaves a turn or an answer unused.

    Example:
        >>> scenario = Scenario(id="deadline", input="How long do I have?", expected="30 days")
        >>> has_expected_text = required_text(lambda scenario: scenario.expected)
        >>> Scenario(id="refund", turns=["Refund order 7.", {"resume": "approve"}, "When will I have it?"]).input
        ['Refund order 7.', 'When will I have it?']
    """

    id: Annotated[str, BeforeValidator(_scenario_id)]
    """Text of at most 256 bytes, or a whole number. Reports are compared by it: keep it stable and content-free."""
    input: Any = Field(default=None, repr=False)
    """What the agent is given: for a LangChain agent a question, a list of messages or a whole input state.

    With `turns`, it is set to the list of those that answer no interrupt, or to the only one, so that a judge sees all
    that was asked. An agent that is a function must play `turns` itself.
    """
    expected: Any = Field(default=None, repr=False)
    """The reference that evaluators compare with. openevals and agentevals get it as `reference_outputs`."""
    metadata: dict[str, Any] = Field(default_factory=dict, repr=False)
    """Anything else that your evaluators or your context function need. It is not hashed, so edits do not show."""
    turns: tuple[Any, ...] = Field(default=(), repr=False, exclude_if=is_unset)
    """In place of `input`: what the agent is given, one after another. Each is an input or answers an interrupt."""

    if TYPE_CHECKING:

        def __init__(
            self,
            *,
            id: str | int,
            input: Any = ...,
            expected: Any = ...,
            metadata: Mapping[str, Any] = ...,
            turns: Sequence[Any] | None = ...,
        ) -> None: ...

    @model_validator(mode="before")
    @classmethod
    def _fill_input(cls, given: Any) -> Any:
        if not isinstance(given, Mapping):
            return given
        turns = checked_turns(given.get("turns"))
        if not turns:
            if "input" not in given:
                raise ConfigurationError('A scenario needs "input", or "turns" with at least one turn.')
            return {key: value for key, value in given.items() if key != "turns"}
        asked = _input_of(turns)
        if given.get("input") is not None and given["input"] != asked:  # A dump holds both.
            raise ConfigurationError('A scenario has "input" or "turns", not both. Make the input the first turn.')
        return {**given, "input": asked, "turns": turns}

    def model_copy(self, *, update: Mapping[str, Any] | None = None, deep: bool = False) -> Self:
        """A copy, in which `input` follows any new `turns`."""
        if update and (turns := checked_turns(update.get("turns"))):
            update = {**update, "input": _input_of(turns), "turns": turns}
        return super().model_copy(update=update, deep=deep)


def definition(scenario: Scenario) -> dict[str, Any]:
    """What a scenario asks and expects: its input or its turns, and its reference if it has one."""
    asked = {"turns": scenario.turns} if len(scenario.turns) > 1 else {"input": scenario.input}
    return asked if scenario.expected is None else {**asked, "expected": scenario.expected}


def checked_turns(turns: object) -> tuple[Any, ...]:
    """The turns as a scenario keeps them, or a `ConfigurationError` that quotes none of them."""
    if turns is None:
        return ()
    if not isinstance(turns, list | tuple):
        raise ConfigurationError('"turns" must be a list, such as ["Hello", "Thanks"].')
    for number, turn in enumerate(turns, 1):
        if turn is None:
            raise ConfigurationError(f'Turn {number} is null. Give it text, or write {{"resume": null}} to resume.')
        if number == 1 and _is_command(turn) and is_resume(turn):
            raise ConfigurationError("Turn 1 answers an interrupt, and there can be none yet. Begin with an input.")
        answer = turn if number > 1 and isinstance(turn, dict) and is_resume(turn) else {}
        if not all(isinstance(value, _ANSWER_KEYS.get(key, ())) for key, value in answer.items()):
            raise ConfigurationError(
                f'Turn {number} may hold only "resume", a name in "for", and true or false in "optional".'
            )
    return tuple([{"resume": turn.resume} if _only_resumes(turn) else turn for turn in turns])


def is_resume(turn: Any) -> bool:
    """Whether a turn after the first answers an interrupt. An input state may have a key "resume" beside messages."""
    if isinstance(turn, dict):
        return "resume" in turn and "messages" not in turn
    return _is_command(turn) and turn.resume is not None


def _is_command(turn: object) -> bool:
    """Whether `turn` is LangGraph's `Command`, which the SDK does not import."""
    return type(turn).__name__ == "Command" and type(turn).__module__.startswith("langgraph.")


def _only_resumes(turn: Any) -> bool:
    return _is_command(turn) and is_resume(turn) and turn.update is None and not turn.goto and turn.graph is None


def _input_of(turns: tuple[Any, ...]) -> Any:
    later = [turn for turn in turns[1:] if not is_resume(turn)]
    return [turns[0], *later] if later else turns[0]
