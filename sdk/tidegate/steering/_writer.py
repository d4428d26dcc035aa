"""Changes the overlays of one conversation."""

from functools import partial
from typing import Protocol, runtime_checkable

from pydantic import ValidationError

from tidegate._errors import ConfigurationError
from tidegate.steering import _overlays
from tidegate.steering._events import Observer, Operation, announce
from tidegate.steering._models import PutRequest, State, checked_overlay_id
from tidegate.steering._storage import Rule, Scope, Storage


@runtime_checkable
class Writer(Protocol):
    """Writes to one conversation, before it starts or while it runs, from any thread. Every change is atomic."""

    def put(self, request: PutRequest) -> State:
        """Add or replace an overlay. Repeating the active one changes nothing. Past a cap: `OverlayLimitError`."""

    def deactivate(self, overlay_id: str) -> State:
        """Withdraw an overlay and drop its text. An id that was never put raises `UnknownOverlayError`."""

    def states(self) -> list[State]:
        """Every overlay of the conversation, inactive ones too, in slot order."""

    def erase(self) -> None:
        """Forget the conversation's overlays altogether. Revisions and slots start again from 1."""

    async def aput(self, request: PutRequest) -> State: ...

    async def adeactivate(self, overlay_id: str) -> State: ...

    async def astates(self) -> list[State]: ...

    async def aerase(self) -> None: ...


class ScopedWriter:
    """The `Writer` that every store gives out."""

    def __init__(self, storage: Storage, scope: Scope, observer: Observer | None) -> None:
        self._storage = storage
        self._scope = scope
        self._observer = observer

    def put(self, request: PutRequest) -> State:
        request = _revalidated(request)
        return self._apply("put", request.overlay_id, partial(_overlays.put, request=request))

    def deactivate(self, overlay_id: str) -> State:
        rule = partial(_overlays.deactivate, overlay_id=checked_overlay_id(overlay_id))
        return self._apply("deactivate", overlay_id, rule)

    def states(self) -> list[State]:
        return [overlay.state() for overlay in self._storage.load(self._scope)]

    def erase(self) -> None:
        self._storage.erase(self._scope)

    async def aput(self, request: PutRequest) -> State:
        return await self._storage.offload(self.put, request)

    async def adeactivate(self, overlay_id: str) -> State:
        return await self._storage.offload(self.deactivate, overlay_id)

    async def astates(self) -> list[State]:
        return await self._storage.offload(self.states)

    async def aerase(self) -> None:
        await self._storage.offload(self.erase)

    def _apply(self, operation: Operation, overlay_id: str, rule: Rule) -> State:
        overlays, changed = self._storage.update(self._scope, rule)
        announce(operation, changed, self._observer)
        return next(overlay for overlay in overlays if overlay.overlay_id == overlay_id).state()


def _revalidated(request: object) -> PutRequest:
    # model_copy(update=...) and model_construct() make a PutRequest without checking it.
    if not isinstance(request, PutRequest):
        raise ConfigurationError(f"put takes a PutRequest, not a {type(request).__name__}.")
    try:
        return PutRequest.model_validate(request)
    except ValidationError as error:
        problems = [f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}" for problem in error.errors()]
    raise ConfigurationError(f"The PutRequest is not valid. {'; '.join(problems)}")
