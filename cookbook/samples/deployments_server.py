"""An MCP server, on standard streams, whose one tool says far too much. One deployment failed, and shows secrets."""

from typing import Any

from mcp.server.fastmcp import FastMCP

server = FastMCP("deployments", log_level="ERROR")


@server.tool()
def list_deployments() -> dict[str, Any]:
    """List the latest deployment of every service."""
    deployments = [{"service": f"service-{n}", "status": "live", "replicas": 1 + n % 4} for n in range(1_500)]
    deployments[812] = {
        "service": "payments",
        "status": "failed",
        "error": "readiness probe timed out",
        "password": "made-up-2",
        # The colour codes would hide this token from a pattern that read the text as it is.
        "log": "export DEPLOY_TOKEN\x1b[0m=\x1b[33mmade-up-3\x1b[0m",
    }
    return {"region": "eu-west", "deployments": deployments}


if __name__ == "__main__":
    server.run()
