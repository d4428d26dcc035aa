"""One thing to ask an agent."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from tidegate._model import Model
from tidegate.evals._arguments import checked_name


def _scenario_id(value: object) -> str:
    return checked_name(str(value) if type(value) is int else value, "A scenario's id")


class Scenario(Model):
    """A case to run. Only its id reaches a report."""

    id: Annotated[str, BeforeValidator(_scenario_id)]
    """Text of at most 256 bytes, or a whole number. Reports are compared by it: keep it stable and content-free."""
    input: Any = Field(repr=False)
    """What the agent is given: for a LangChain agent a question, a list of messages or a whole input state."""
    expected: Any = Field(default=None, repr=False)
    """The reference that evaluators compare with. openevals and agentevals get it as `reference_outputs`."""
    metadata: dict[str, Any] = Field(default_factory=dict, repr=False)
    """Anything else that your evaluators or your context function need."""
