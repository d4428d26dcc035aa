"""Hooks and a handler that do nothing: the peers that show what LangChain itself charges for having them."""

from langchain.agents.middleware import AgentMiddleware
from langchain_core.callbacks import BaseCallbackHandler


class IdleToolHook(AgentMiddleware):
    def wrap_tool_call(self, request, handler):
        return handler(request)

    async def awrap_tool_call(self, request, handler):
        return await handler(request)


class IdleModelHook(AgentMiddleware):
    def wrap_model_call(self, request, handler):
        return handler(request)

    async def awrap_model_call(self, request, handler):
        return await handler(request)


class IdleHandler(BaseCallbackHandler):
    run_inline = True

    def on_chat_model_start(self, *args, **kwargs):
        """Without it, LangChain would render every prompt as text for `on_llm_start`."""
