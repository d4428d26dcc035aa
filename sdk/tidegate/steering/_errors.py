"""Steering's errors. They may hold counts and a reason code, never text, a digest or an overlay id."""

from tidegate._errors import TidegateError


class SteeringError(TidegateError):
    """The base of steering's own errors. A store that fails raises `StoreError`."""


class OverlayLimitError(SteeringError):
    """A put would pass a scope's cap on active overlays or text. Nothing changed."""


class UnknownOverlayError(SteeringError, LookupError):
    """The writer's scope has never had an overlay with that id."""


class AnchorMissingError(SteeringError):
    """The message that a `fail_closed` overlay is pinned to is not in the request. The model was not called.

    To anchor the overlay afresh, deactivate it and put it again.
    """


class OverlayLostError(SteeringError):
    """Later middleware removed an overlay, or the model's client would drop it. The model was not called."""
