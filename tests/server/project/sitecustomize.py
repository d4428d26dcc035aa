"""Stops the server's process from reaching any other host, and notes that it tried."""

import sys
from pathlib import Path


def stay_on_loopback(event, arguments):
    if event == "socket.getaddrinfo":
        host = arguments[0]
    elif event in ("socket.connect", "socket.sendto") and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    else:
        return
    if host not in (None, "127.0.0.1", "::1", "localhost"):
        Path("left_loopback").touch()
        raise OSError(f"{host} is not this machine")


sys.addaudithook(stay_on_loopback)
