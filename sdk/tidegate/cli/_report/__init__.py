"""`tidegate report show | diff | check`."""
