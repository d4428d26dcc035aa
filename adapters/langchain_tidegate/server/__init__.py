"""The safe set-up on LangGraph's server. Only `app` and `guard_app` need Starlette, which the server brings."""

from typing import TYPE_CHECKING

from tidegate._imports import lazy_exports

if TYPE_CHECKING:
    from langchain_tidegate.server._app import app, guard_app
    from langchain_tidegate.server._auth import authenticated_principal, guard_auth
else:
    __getattr__ = lazy_exports(__name__, _app=["app", "guard_app"], _auth=["authenticated_principal", "guard_auth"])

__all__ = ["app", "authenticated_principal", "guard_app", "guard_auth"]
