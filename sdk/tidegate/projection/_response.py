"""A projected reply and its wire form."""

from typing import Any

from pydantic import SkipValidation

from tidegate._model import Model
from tidegate.projection._json import dumps
from tidegate.projection._metadata import NexusMetadata


class Response(Model):
    """The records that a policy let through, and what there is to say about them."""

    records: SkipValidation[list[dict[str, Any]]]
    """Copies that hold only JSON's types: a date or a Decimal has become text."""
    nexus: NexusMetadata | None = None
    """None when the policy strips metadata."""

    def to_json(self) -> bytes:
        """`{"records":[…],"_nexus":{…}}`, compact and in UTF-8."""
        if self.nexus is None:
            return dumps({"records": self.records})
        return dumps({"records": self.records, "_nexus": self.nexus.model_dump()})
