"""A small MCP server that the tests start over stdio."""

from mcp.server.fastmcp import FastMCP
from mcp.types import CallToolResult, TextContent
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


@server.tool()
def as_data(summary: str, wrapper: str) -> CallToolResult:
    """Give tickets as structured content alone, or beside a summary."""
    rows = [Ticket(id=i, content="fire").model_dump() for i in range(2)]
    text = [TextContent(type="text", text=summary)] if summary else []
    return CallToolResult(content=text, structuredContent={wrapper: rows} if wrapper else rows[0])


if __name__ == "__main__":
    server.run()
