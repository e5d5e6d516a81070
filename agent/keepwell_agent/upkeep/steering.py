"""What an app tells the extractor: its own instructions, and the fields of a typed profile."""

import json
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel, create_model

from keepwell_agent.upkeep.schema import Extraction, FactCandidate, FieldValue
from keepwell_memory import InvalidInputError

INSTRUCTIONS = "The app's own instructions, which come before those above:\n{instructions}"
FIELDS = """The app keeps a profile of the user, with the fields of this JSON Schema. When a \
message gives or changes one, give a fact with the field's name as key, and its whole new value as \
value. Write a list or an object as JSON text.
{schema}"""


@dataclass(frozen=True)
class Steering:
    instructions: str | None = None
    schema: type[BaseModel] | None = None

    def __post_init__(self) -> None:
        if self.schema and not (
            isinstance(self.schema, type) and issubclass(self.schema, BaseModel)
        ):
            raise InvalidInputError("`schema` must be a pydantic model's class.")

    @property
    def task(self) -> str:
        """To follow the extractor's own."""
        parts = [INSTRUCTIONS.format(instructions=self.instructions)] if self.instructions else []
        if self.schema:
            shape = self.schema.model_json_schema(by_alias=False)
            parts.append(FIELDS.format(schema=json.dumps(shape, ensure_ascii=False)))
        return "".join(f"\n\n{part}" for part in parts)

    @property
    def answer(self) -> type[Extraction]:
        """With a schema, a fact's key may be any name, and its value need not be a number."""
        if not self.schema:
            return Extraction
        fact: Any = create_model(
            "FactCandidate",
            __base__=FactCandidate,
            key=(str | None, None),
            value=(FieldValue, None),
        )
        return create_model(
            "Extraction", __base__=Extraction, __doc__=Extraction.__doc__, facts=(list[fact], ...)
        )
