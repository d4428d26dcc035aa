from tests.steering.helpers import any_store, location

__all__ = ["any_store", "location"]
