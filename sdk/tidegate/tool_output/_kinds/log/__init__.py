"""Logs. `kind` cuts them, `lines` measures them, `ranking` and `standouts` order them, and `signs` tells one."""
