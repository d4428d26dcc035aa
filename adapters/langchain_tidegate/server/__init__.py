"""Keeps overlays, allowlists and reports safe on LangGraph's server.

The set-up has three parts: `guard_auth` on your `Auth`, `authenticated_principal` on each adapter, and `app` or
`guard_app` in langgraph.json. Only the last two need Starlette, which the server brings.

The set-up does not cover:

- **The production server.** The tests drive `langgraph dev`, with langgraph-api 0.16.7 and its blocking-call detector
  on, on SQLite and on PostgreSQL.
- **Deletions with no authenticated user:** a thread's TTL, and `get_client()` in a background task or in a route of
  your app that asks for no token. Give overlays an `expires_at` and originals a `ttl_minutes`, or erase them yourself.
- **A fresh start.** A client can paste a history into a new thread, or edit away the message that an overlay is
  anchored to. Put what must always hold in the scope of the user or the account.
- **What your graph streams itself:** `custom` events, a tool's artifact or unhandled exception, a model or subgraph
  that runs inside a tool, and a model that quotes its overlay.
- **Traces.** LangSmith gets overlays and raw results, in whichever of your projects a run's `langsmith_tracer` names.
- **Scenario names.** A client can set `tidegate_scenario` in a run's metadata, and that text is written to the report.
  To keep clients' text out, overwrite it in your `create_run` handler.
- **Crons under `langgraph dev`.** Their runs have the user's identity and no account, so they are refused.
- **`langgraph dev` on a network.** Its `/internal` and `/deploy` routes ask for no token, so keep it on loopback.
"""

from typing import TYPE_CHECKING

from tidegate._imports import lazy_exports

if TYPE_CHECKING:
    from langchain_tidegate.server._app import app, guard_app
    from langchain_tidegate.server._auth import authenticated_principal, guard_auth
else:
    __getattr__ = lazy_exports(__name__, _app=["app", "guard_app"], _auth=["authenticated_principal", "guard_auth"])

__all__ = ["app", "authenticated_principal", "guard_app", "guard_auth"]
