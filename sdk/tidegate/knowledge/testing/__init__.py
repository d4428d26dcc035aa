"""Conformance tests for a knowledge provider of your own. They need no test framework."""

from tidegate.knowledge.testing._checks import ConformanceError, acheck_conformance, check_conformance
from tidegate.knowledge.testing._corpus import conformance_chunks

__all__ = ["ConformanceError", "acheck_conformance", "check_conformance", "conformance_chunks"]
