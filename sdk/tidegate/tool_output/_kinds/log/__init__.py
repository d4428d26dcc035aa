"""Logs. `kind` chooses the lines to rank, `lines` measures them and `ranking` orders them. The last two use numpy."""
