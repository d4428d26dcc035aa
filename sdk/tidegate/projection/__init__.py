"""Turns records into a JSON reply that shows only allowed fields and fits a byte budget."""

from tidegate.projection._fit import fit_json
from tidegate.projection._json import encoded_size
from tidegate.projection._policy import NexusMetadata, Policy, Response, apply, fit_budget
from tidegate.projection._strings import truncate_on_word_boundary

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
