"""Logs: `kind` cuts them, `lines` measures them, `ranking` and `standouts` order them, `signs` recognises them."""
