"""Turns records into a JSON reply that shows only allowed fields and fits a byte budget."""

from tidegate.projection._metadata import NexusMetadata

__all__ = ["NexusMetadata"]
