"""Writes a `Page` for a terminal, a pull request, a CI system or a browser. Each module has one `render`."""
