"""Reads the shape of a conversation."""

from collections.abc import Sequence

from langchain_core.messages import BaseMessage, HumanMessage

# A summary that has been through a client has lost its tag, and is known by how LangChain and deepagents open it.
_SUMMARY_OPENINGS = (
    "Here is a summary of the conversation to date",
    "You are in the middle of a conversation that has been summarized",
)


def is_summary(message: BaseMessage) -> bool:
    return message.additional_kwargs.get("lc_source") == "summarization" or message.text.startswith(_SUMMARY_OPENINGS)


def turn_start(messages: Sequence[BaseMessage]) -> int:
    """The index of the user's last message, or 0. Those that middleware wrote in the user's role do not count."""
    turns = (
        index
        for index, message in enumerate(messages)
        if isinstance(message, HumanMessage) and "lc_source" not in message.additional_kwargs
    )
    return max(turns, default=0)
