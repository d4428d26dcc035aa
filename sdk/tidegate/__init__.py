"""Controls what reaches an agent's model and what leaves a run. Each contract is a subpackage, usable alone."""

from tidegate._errors import (
    ConfigurationError,
    PrincipalError,
    StoreBusyError,
    StoreDamagedError,
    StoreError,
    StoreFormatError,
    StoreUnavailableError,
    TidegateError,
)
from tidegate._principal import Principal

__all__ = [
    "ConfigurationError",
    "Principal",
    "PrincipalError",
    "StoreBusyError",
    "StoreDamagedError",
    "StoreError",
    "StoreFormatError",
    "StoreUnavailableError",
    "TidegateError",
]
