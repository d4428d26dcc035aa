"""Turns runs and comparisons into a `Page`, which each format then writes in its own way."""
