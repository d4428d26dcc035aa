"""How much of a tool's output to keep, and which part."""

from typing import Any, Literal

from pydantic import ConfigDict, NonNegativeInt, field_validator

from tidegate._model import Model
from tidegate.tool_output._tokens import Tokenizer, load_encoding

Truncation = Literal["head", "tail", "head_tail", "salient"]


class Rule(Model):
    """Limits on one tool's output. 0 means no limit, so `Rule()` changes nothing."""

    model_config = ConfigDict(arbitrary_types_allowed=True)

    max_lines: NonNegativeInt = 0
    """Lines of the output to keep, as `tail -n` counts them. Notices are extra."""

    max_tokens: NonNegativeInt = 0
    """Ceiling on the tokens of the whole result, notices included."""

    max_bytes: NonNegativeInt = 0
    """Ceiling on the UTF-8 size of the whole result, notices included."""

    truncation: Truncation = "tail"
    """What is kept: the beginning, the end, both, or what a person diagnosing the output would want."""

    truncation_message: str = ""
    """Replaces the closing notice. `{line_count}` and `{token_count}` are the original's; other braces stay."""

    tokenizer: Tokenizer | None = None
    """A tiktoken encoding, its name or a counting function. Unset, 4 UTF-8 bytes count as a token."""

    @field_validator("tokenizer")
    @classmethod
    def _load_now(cls, tokenizer: Tokenizer | None) -> Tokenizer | None:
        # tiktoken downloads a vocabulary on first use, which must not fall within a request.
        if isinstance(tokenizer, str):
            load_encoding(tokenizer)
        return tokenizer

    def __setstate__(self, state: dict[Any, Any]) -> None:
        """Unpickling builds a rule without validating it, and often in a process that has loaded nothing."""
        super().__setstate__(state)
        self._load_now(self.tokenizer)
