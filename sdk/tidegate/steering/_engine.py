"""All that an adapter needs to steer a model call.

The adapter loads a conversation's active overlays from the store's `Storage`, presents the request as a `History`, and
writes the overlays where `lay_out` says. Those that go inside the history are `marked`, and all other text `defused`.
"""

from tidegate._errors import ConfigurationError
from tidegate.steering._models import Observer, checked_observer
from tidegate.steering._overlays import Overlay
from tidegate.steering._placement import History, Layout, defused, defused_together, lay_out, marked
from tidegate.steering._scopes import Conversation, ThreadId
from tidegate.steering._storage import Storage
from tidegate.steering._stores import SteeringStore

__all__ = [
    "Conversation",
    "History",
    "Layout",
    "Observer",
    "Overlay",
    "ThreadId",
    "checked_observer",
    "defused",
    "defused_together",
    "lay_out",
    "marked",
    "storage_of",
]


def storage_of(store: SteeringStore) -> Storage:
    if not isinstance(store, SteeringStore):
        raise ConfigurationError(
            "Steering needs a MemorySteeringStore, SqliteSteeringStore or PostgresSteeringStore, "
            f"not a {type(store).__name__}."
        )
    return store._storage
