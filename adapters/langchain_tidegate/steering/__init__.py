"""Delivers overlays to the model, and keeps them from the client.

`SteeringMiddleware` and `steer` write overlays into a request in one of two ways:

| Overlay | `delivery="portable"`, the default | `"native"` |
|---|---|---|
| In the prefix | Joins the leading system message, which is made if there is none | A message in its role |
| Anchored on a user turn | An `<operator_instruction>` block at the end of that turn | A message in its role |
| Anchored on tool results or a reply | The same block, in a user message after them | A message in its role |

**Forged blocks.** With portable delivery, imitations of the block's tags in user and tool text are defused in every
request: `<operator_instruction>` becomes `<quoted:operator_instruction>`. That covers other cases, spacing, invisible
characters and common homoglyphs. A line in your system prompt that says what the block is can help the model give it
weight.

**After tool results.** Nothing but tool results may follow a tool call on Bedrock Converse and Mistral, or while an
Anthropic server tool or programmatic call is unresolved. (Only some Converse and Mistral models refuse text there, but
all are treated alike.) The block then goes at the end of the batch's last result, and stays there even when a bounded
history shrinks that result. A model may give less weight to an instruction inside a tool result, so say in your system
prompt that the block can appear there, or use `stable_prefix`.

Search results and tool references allow no text beside them, and the result of a programmatic call goes to Claude's
code and not to Claude. After those, the block goes in the nearest earlier result or user turn that can take it. If that
was already sent, the prompt cache misses once from there, and Claude's thinking after it is dropped.

**Native delivery** keeps an overlay's role where the provider accepts it, with `developer` counted as `system`. In the
prefix, any other overlay takes the system role. An anchored one is sent portably, with the others on its anchor, and
forged blocks in that request are defused.

- Anthropic keeps every role in the prefix, with `system` first. When anchored, it keeps `user`, and also `system` if
  the model's profile has `mid_conversation_system_messages` and no user message comes next. It keeps none while a
  server tool is unresolved.
- Bedrock Converse keeps `system` and `user` in the prefix. When anchored, it keeps `user` except after tool results,
  and `system`, which the client may move to the top.
- Mistral keeps `system` in the prefix. When anchored, it keeps `user` between two replies or after the last.

**The provider** is recognised from the client, also inside `bind`, `with_fallbacks` and `configurable_fields` or when
other middleware swaps it in, and from the provider named to a configurable `init_chat_model`. Under `with_fallbacks`,
the request suits all the models. A Mistral model behind another client is recognised by its name. The metadata of the
last reply before the overlay counts too, which covers a wrapper that hides its client, unless the history is resent
without metadata.

**Three clients need care.**

- `ChatAnthropic` takes system messages in one place only, for most models. Put your own first: if one stands in
  mid-conversation, a prefix overlay makes a second, and the client raises.
- Gemini's client moves a later system message to the top, and drops it if there is no system prompt. The middleware
  raises `OverlayLostError` if native delivery would lose an overlay that way.
- OpenAI's client sends only new messages under `use_previous_response_id`. While a conversation has overlays, the
  middleware warns and sends the whole history. Turn the option off, since OpenAI's copy of the conversation still holds
  the last overlay after it is deactivated.

The checks for Gemini and OpenAI see through `bind`, `with_config`, `with_fallbacks` and the `configurable_` methods to
the first model, and OpenAI's also sees its fallbacks. Neither sees a model that `init_chat_model` builds at each call.
For fallbacks that get both checks, use `ModelFallbackMiddleware`.

The tests call no hosted service. They drive these clients:

| Client | Tested against |
|---|---|
| `ChatOpenAI`, chat and Responses | Recorded replies, and the requests that it builds |
| `ChatAnthropic` | The same, and a local server that enforces the rules above |
| `ChatBedrockConverse`, `ChatMistralAI` | Local servers that enforce the rules above: sync, async and streaming |
| `ChatGoogleGenerativeAI` | The requests that it builds |
"""

from langchain_tidegate.steering._filter import hide_overlays
from langchain_tidegate.steering._middleware import SteeringMiddleware
from langchain_tidegate.steering._steer import asteer, steer

__all__ = ["SteeringMiddleware", "asteer", "hide_overlays", "steer"]
