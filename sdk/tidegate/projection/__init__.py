"""Turns records into a JSON reply that shows only allowed fields and fits a byte budget."""

from tidegate.projection._apply import apply
from tidegate.projection._budget import fit_budget
from tidegate.projection._fit_json import fit_json
from tidegate.projection._metadata import NexusMetadata
from tidegate.projection._policy import Policy
from tidegate.projection._response import Response
from tidegate.projection._values import encoded_size
from tidegate.projection._words import truncate_on_word_boundary

__all__ = [
    "NexusMetadata",
    "Policy",
    "Response",
    "apply",
    "encoded_size",
    "fit_budget",
    "fit_json",
    "truncate_on_word_boundary",
]
