"""Keeps the overlays in a request on its way through the middleware further in, or raises."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, Self

from langchain.agents.middleware import ModelRequest
from langchain_core.messages import BaseMessage, SystemMessage

from langchain_tidegate.steering._clients import check_not_dropped, sending_everything
from langchain_tidegate.steering._defusing import defuse
from langchain_tidegate.steering._delivery import Steered, extended
from tidegate.steering import OverlayLostError

_CARRIERS = frozenset(("messages", "system_message", "system_prompt"))


class GuardedRequest(ModelRequest[Any]):
    """A steered request. Inner middleware changes a request through `override` or by assignment, so both check."""

    _steered = Steered([], [], [])
    _unsteered: Sequence[BaseMessage] = ()

    @classmethod
    def of(cls, request: ModelRequest[Any], steered: Steered, unsteered: Sequence[BaseMessage], **changes: Any) -> Self:
        """A copy of `request` with `changes`, which must go on holding what `steered` added to `unsteered`."""
        guarded = cls.__new__(cls)
        vars(guarded).update(vars(request), _steered=steered, _unsteered=unsteered, **changes)
        guarded._suit_client()
        return guarded

    def override(self, **overrides: Any) -> ModelRequest[Any]:
        request = self.of(super().override(**overrides), self._steered, self._unsteered)
        if overrides.keys() & _CARRIERS:
            request._keep_overlays()
        return request

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, value)
        self._suit_client()
        if name in _CARRIERS:
            self._keep_overlays()

    def _suit_client(self) -> None:
        if self._steered.texts:
            vars(self)["model"] = sending_everything(self.model)
            check_not_dropped(self, self._steered.texts)

    def _keep_overlays(self) -> None:
        if not self._steered.texts:
            return
        # A message that was there before steering, defused or not, can only be quoting an overlay.
        given = _tally(self._unsteered) | _tally(defuse(self._unsteered))
        # A new system prompt has a place for the prefix. A new history may have none for an anchor.
        if missing := self._absent(self._steered.in_prompt, given | _tally(self._steered.history)):
            vars(self)["system_message"] = extended(self.system_message or SystemMessage(""), missing)
        if missing := self._absent(self._steered.texts, given):
            raise OverlayLostError(
                f"A middleware listed after SteeringMiddleware removed or changed {len(missing)} overlay(s). List "
                "SteeringMiddleware after any that trims, rewrites or summarises the request's messages."
            )

    def _absent(self, texts: Sequence[str], given: Counter[tuple[str, str]]) -> list[str]:
        if not texts:
            return []
        changed = _tally([*filter(None, [self.system_message]), *self.messages]) - given
        whole = "\0".join(text for _, text in changed)
        return [text for text in texts if text.strip() not in whole]


def _tally(messages: Sequence[BaseMessage]) -> Counter[tuple[str, str]]:
    return Counter((each.type, each.content if isinstance(each.content, str) else each.text) for each in messages)
