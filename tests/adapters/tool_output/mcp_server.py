"""A small MCP server that the tests start over stdio."""

from mcp.server.fastmcp import FastMCP
from pydantic import BaseModel

server = FastMCP("tickets", log_level="CRITICAL")


class Ticket(BaseModel):
    id: int
    content: str
    secret: str = "CANARY"


@server.tool()
def tickets() -> list[Ticket]:
    """List tickets."""
    return [Ticket(id=i, content="the printer is on fire " * 5) for i in range(200)]


@server.tool()
def broken() -> Ticket:
    """Fail."""
    raise RuntimeError("CANARY")


if __name__ == "__main__":
    server.run()
