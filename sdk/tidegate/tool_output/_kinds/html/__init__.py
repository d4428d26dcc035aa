"""Fetched pages: parsed within limits, read as blocks of text, and cut with the main content first."""
