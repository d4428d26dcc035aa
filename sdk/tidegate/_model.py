"""The base of every public model."""

from pydantic import BaseModel, ConfigDict


class Model(BaseModel):
    """Frozen, strict about field names, and silent about the values that it refuses."""

    model_config = ConfigDict(frozen=True, extra="forbid", hide_input_in_errors=True, use_attribute_docstrings=True)
